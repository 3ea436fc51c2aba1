//! The formats that go through a Schema Registry: which schema a record is read with, and which it is written with.

mod place;
mod reader;
mod rehearsal;
mod writer;

pub(crate) use place::Place;
pub(crate) use reader::RegisteredReader;
pub(crate) use writer::RegisteredWriter;
