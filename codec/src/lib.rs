//! Bytes to values and back, and the Schema Registry client.

mod format;

pub use format::{
    Direction, FORMATS, Format, FormatProblem, Reference, SchemaIdPlace, SchemaOptions, SchemaType, Side,
    SubjectStrategy, WindowedOptions,
};
