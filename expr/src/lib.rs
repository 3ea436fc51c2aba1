//! Values and the expression language: Spring's SpEL, restricted to what is safe to run on a stream.
//!
//! Text is parsed into a tree (`syntax`), whose names are resolved into nodes (`lower`). The checker (`check`) and the
//! evaluator (`eval`) both work on those nodes, and both take every method and function from one table (`builtins`).

mod advice;
mod assist;
mod builtins;
mod check;
mod diagnostic;
mod error;
mod eval;
mod functions;
pub mod json;
pub mod limits;
mod lower;
pub mod ops;
mod outline;
mod pattern;
mod program;
mod reads;
mod scope;
mod shape;
mod syntax;
pub mod time;
mod value;

pub use bigdecimal::BigDecimal;
pub use smol_str::SmolStr;

pub use assist::{Compared, Completion, Hover, SemanticToken, Tracer, compared, complete, hover, tokens};
pub use builtins::reference_page;
pub use check::{Checked, check};
pub use diagnostic::{Diagnostic, Fix, Position, Severity, Span, byte_offset, closest};
pub use error::{EvalError, quote};
pub use functions::{CustomFunction, Functions, NamedExpression, Parameter, Signature, ValueType};
pub use outline::{Member, Operation, Outline};
pub use program::{Program, compile};
pub use reads::Reads;
pub use scope::{Bindings, Scope, Shapes, Var};
pub use shape::{Field, Knowledge, MapShape, Rest, Shape};
pub use syntax::{Tree, parse};
pub use value::{Bytes, Digits, Encoding, Kind, Layout, List, Map, NULL, Origin, Value, Windowed};
