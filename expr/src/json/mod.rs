//! The one JSON reader and writer for values.
//!
//! Reading is strict (RFC 8259, after one optional byte order mark) and checks all of the text, even the members
//! that it does not build. A number keeps its digits, and a repeated name keeps its first place and its last value.

use std::cell::RefCell;

mod error;
mod number;
mod reader;
mod scan;
mod templates;
#[cfg(test)]
mod tests;
mod writer;

pub use error::JsonError;
pub use reader::Reader;
pub(crate) use writer::MemberPrefixes;
pub use writer::write;

use crate::{Reads, Value};

/// How deeply lists and objects may nest.
pub const MAX_DEPTH: usize = 128;
/// The most digits in a row in a number: converting them takes quadratic time.
pub const MAX_DIGITS: usize = 100_000;

/// Reads one whole value. For a stream of records, keep a [`Reader`].
pub fn parse(text: &[u8]) -> Result<Value, JsonError> {
    thread_local! {
        static READER: RefCell<Reader> = RefCell::new(Reader::new(&Reads::All));
    }
    READER.with_borrow_mut(|reader| reader.read(text))
}

/// The value as compact JSON.
pub fn to_string(value: &Value) -> Result<String, JsonError> {
    let mut text = Vec::new();
    write(value, &mut text)?;
    Ok(String::from_utf8(text).expect("the writer writes UTF-8"))
}

/// The text after its byte order mark, if it has one.
#[inline]
pub fn without_byte_order_mark(text: &[u8]) -> &[u8] {
    text.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(text)
}
