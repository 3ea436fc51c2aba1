//! Bytes to values and back, and the Schema Registry client.

mod avro;
mod codecs;
mod coerce;
mod connect;
mod debezium;
mod decoder;
mod encoder;
mod error;
mod fields;
mod format;
mod framing;
pub mod internal;
mod json_schema;
mod outline;
pub mod partition;
pub mod plain;
mod plain_field;
mod plain_json;
mod primitive;
mod propose;
mod protobuf;
mod registered;
mod registry;
pub mod schema;
mod varint;

pub use codecs::{Codecs, Description};
pub use debezium::fill_unavailable;
pub use decoder::Decoder;
pub use encoder::{Encoded, Encoder};
pub use error::CodecError;
pub use format::{
    Direction, FORMATS, Format, FormatProblem, Reference, SchemaIdPlace, SchemaOptions, SchemaType, Side,
    SubjectStrategy, WindowedOptions,
};
pub use framing::{Headers, NoHeaders};
pub use plain_json::other_format_hint;
pub use primitive::Primitive;
pub use propose::propose_schema;
pub use registry::RegistrySettings;
