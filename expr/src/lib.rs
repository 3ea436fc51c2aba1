//! Values and the expression language.

mod diagnostic;
pub mod json;
mod reads;
mod scope;
mod shape;
mod value;

pub use bigdecimal::BigDecimal;
pub use smol_str::SmolStr;

pub use diagnostic::{Diagnostic, Fix, Position, Severity, Span, byte_offset, closest};
pub use reads::Reads;
pub use scope::{Bindings, Scope, Shapes, Var};
pub use shape::{Field, Knowledge, MapShape, Rest, Shape};
pub use value::{Bytes, Digits, Encoding, Kind, Layout, List, Map, NULL, Origin, Value, Windowed};
