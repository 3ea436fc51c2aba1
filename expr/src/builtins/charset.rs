//! The character sets that every Java has.

use crate::error::{EvalError, Result, shorten};

/// A character that the set lacks becomes `?`.
pub(super) fn encode(text: &str, charset: &str) -> Result<Vec<u8>> {
    let narrow = |limit: u32| text.chars().map(|one| if u32::from(one) <= limit { one as u8 } else { b'?' }).collect();
    let big_endian = || text.encode_utf16().flat_map(u16::to_be_bytes);
    Ok(match charset.to_ascii_uppercase().replace(['-', '_'], "").as_str() {
        "UTF8" => text.into(),
        "ISO88591" | "LATIN1" => narrow(0xff),
        "USASCII" | "ASCII" => narrow(0x7f),
        "UTF16" if text.is_empty() => Vec::new(),
        "UTF16" => [0xfe, 0xff].into_iter().chain(big_endian()).collect(),
        "UTF16BE" => big_endian().collect(),
        "UTF16LE" => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        _ => {
            let known = "UTF-8, ISO-8859-1, US-ASCII, UTF-16, UTF-16BE or UTF-16LE";
            return Err(EvalError::invalid(format!("'{}' is not a character set; use {known}", shorten(charset))));
        }
    })
}
