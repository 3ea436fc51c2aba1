//! Strings are stored as UTF-8 and measured, as in Java, in UTF-16 units. Half of a surrogate pair becomes U+FFFD.

use std::cmp::Ordering;

use super::bounds::{out_of_range, range};
use crate::error::Result;

#[inline]
pub(crate) fn length(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.chars().map(char::len_utf16).sum() }
}

/// The byte offset of the first character at or after `units`, or the end.
pub(crate) fn to_byte(text: &str, units: usize) -> usize {
    if text.is_ascii() {
        return units.min(text.len());
    }
    let mut passed = 0;
    let found = text.char_indices().find(|(_, character)| {
        passed += character.len_utf16();
        passed - character.len_utf16() >= units
    });
    found.map_or(text.len(), |(at, _)| at)
}

pub(crate) fn substring(text: &str, begin: i64, end: i64) -> Result {
    let length = length(text);
    let range = range(begin, end, length, "a string")?;
    if length == text.len() {
        return Ok(text[range].into());
    }
    let units: Vec<u16> = text.encode_utf16().take(range.end).skip(range.start).collect();
    Ok(String::from_utf16_lossy(&units).into())
}

pub(crate) fn unit_at(text: &str, index: i64) -> Result<u16> {
    let unit = usize::try_from(index).ok().and_then(|index| text.encode_utf16().nth(index));
    unit.ok_or_else(|| out_of_range(index, length(text), "a string"))
}

pub(crate) fn char_of(unit: u16) -> char {
    char::from_u32(unit.into()).unwrap_or(char::REPLACEMENT_CHARACTER)
}

pub(crate) fn order(a: &str, b: &str) -> Ordering {
    // UTF-8 sorts as UTF-16 does, except among the characters from U+E000 up.
    match a.bytes().zip(b.bytes()).find(|(x, y)| x != y) {
        Some((0xEE.., 0xEE..)) => a.encode_utf16().cmp(b.encode_utf16()),
        Some((x, y)) => x.cmp(&y),
        None => a.len().cmp(&b.len()),
    }
}

/// Java's `compareTo`: the difference of the first units that differ, or else of the lengths.
pub(crate) fn difference(a: &str, b: &str) -> i64 {
    match a.encode_utf16().zip(b.encode_utf16()).find(|(x, y)| x != y) {
        Some((x, y)) => i64::from(x) - i64::from(y),
        None => length(a) as i64 - length(b) as i64,
    }
}
