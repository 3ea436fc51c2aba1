//! The formats, through the crate's public API and a real registry.

mod avro;
mod connect;
mod editor;
mod internal;
mod json_schema;
mod plain;
mod protobuf;
mod registry;
mod sinks;
mod support;
