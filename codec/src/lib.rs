//! Bytes to values and back, and the Schema Registry client.

mod codecs;
#[allow(dead_code)]
mod coerce;
mod connect;
mod debezium;
mod decoder;
mod encoder;
mod error;
mod format;
#[allow(dead_code)]
mod framing;
pub mod internal;
pub mod partition;
pub mod plain;
mod plain_json;
mod primitive;
mod registered;
mod registry;
mod varint;

pub use codecs::Codecs;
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
pub use registry::RegistrySettings;
