//! The topology definition, its validation and its plan.

mod diagnostic;
mod diff;
mod document;
mod graph;
pub mod limits;
mod model;
pub mod names;
mod parse;
mod plan;
pub mod spec;
mod validate;

pub use diagnostic::{Diagnostic, Severity, join_path};
pub use diff::{Difference, Reset, diff};
pub use document::{Document, DocumentError};
pub use graph::{Flow, Graph, OutputId};
pub use model::*;
pub use parse::{is_topic_name, parse_duration};
pub use plan::*;
pub use spec::json_schema;
pub use validate::{Declared, Described, FormatUse, Inferred, Parsed, RecordShape, Validated, may_be_equal};
