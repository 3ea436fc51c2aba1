//! Our own binary forms, for stores and repartition topics: one that keeps all of a value, and one for keys.

mod canonical;
mod number;
mod reader;
mod writer;

pub use canonical::{canonical_key, canonical_key_len, canonical_prefix, canonical_string, read_canonical_key};
use millrace_expr::Value;
pub use reader::Reader;
pub use writer::Writer;

/// The first byte of every value.
const VERSION: u8 = 1;
/// Deeper than any value that a format or an expression can give, so only damaged bytes reach it.
const MAX_DEPTH: usize = 300;
/// How many layouts a reader or a writer remembers.
const MAX_LAYOUTS: usize = 32;

/// What each value starts with.
mod tag {
    pub const NULL: u8 = 0;
    pub const FALSE: u8 = 1;
    pub const TRUE: u8 = 2;
    pub const INT: u8 = 3;
    pub const FLOAT: u8 = 4;
    pub const DOUBLE: u8 = 5;
    pub const DECIMAL: u8 = 6;
    pub const STR: u8 = 7;
    pub const CHAR: u8 = 8;
    pub const BYTES: u8 = 9;
    pub const UUID: u8 = 10;
    pub const LIST: u8 = 11;
    pub const SET: u8 = 12;
    /// Then the layout's length, whether it is closed, its keys, and a value for each key.
    pub const MAP: u8 = 13;
    pub const ENTRY: u8 = 14;
    pub const WINDOWED: u8 = 15;
    pub const DIGITS: u8 = 16;
    pub const BAD_TEXT: u8 = 17;
    /// Then the name of the registered schema that a map was read with, and the map.
    pub const WITH_SCHEMA: u8 = 18;
    /// Plus an integer below 64.
    pub const SMALL_INT: u8 = 0x40;
    /// Plus the length of a string below 128 bytes.
    pub const SHORT_STR: u8 = 0x80;
}

/// Stored bytes that this version cannot have written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Corrupt {
    #[error("a stored value is damaged")]
    Damaged,
    #[error("a stored value has format version {0}, which only a newer Millrace reads")]
    Version(u8),
}

/// Appends a whole value. For many, keep a [`Writer`].
pub fn write(value: &Value, out: &mut Vec<u8>) {
    Writer::new().write(value, out);
}

/// Takes one value off the front of `input`. For many, keep a [`Reader`].
pub fn read(input: &mut &[u8]) -> Result<Value, Corrupt> {
    Reader::new().read(input)
}

/// Adds to a small cache, over its entries in turn once it is full, and gives the new entry's place.
fn remember<T>(cache: &mut Vec<T>, added: &mut usize, entry: T) -> usize {
    let place = *added % MAX_LAYOUTS;
    *added += 1;
    match cache.get_mut(place) {
        Some(oldest) => *oldest = entry,
        None => cache.push(entry),
    }
    place
}
