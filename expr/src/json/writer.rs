//! Writes values as compact JSON.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::JsonError;
use super::scan::{lanes, special_bytes};
use crate::{Map, Value};

/// Appends the value's JSON. Bytes are base64. After an error, `out` is as it was.
#[inline]
pub fn write(value: &Value, out: &mut Vec<u8>) -> Result<(), JsonError> {
    let start = out.len();
    write_value(value, out).inspect_err(|_| out.truncate(start))
}

/// What comes before each value of a map, such as `{"id":` and `,"total":`, kept with its layout.
pub(crate) struct MemberPrefixes {
    /// Followed by a block of padding, so that a short prefix is copied without asking how long it is.
    text: Box<[u8]>,
    ends: Box<[usize]>,
}

const BLOCK: usize = 32;

impl MemberPrefixes {
    pub(crate) fn of(keys: &[Value]) -> Result<MemberPrefixes, JsonError> {
        let mut text = Vec::with_capacity(keys.len() * 16 + BLOCK);
        let mut ends = Vec::with_capacity(keys.len());
        for key in keys {
            text.push(if ends.is_empty() { b'{' } else { b',' });
            match key {
                Value::BadText(bytes) => write_bad_text(bytes, &mut text)?,
                _ => write_string(&key.to_text(), &mut text),
            }
            text.push(b':');
            ends.push(text.len());
        }
        text.extend_from_slice(&[0; BLOCK]);
        Ok(MemberPrefixes { text: text.into(), ends: ends.into() })
    }
}

#[inline(always)]
fn write_value(value: &Value, out: &mut Vec<u8>) -> Result<(), JsonError> {
    match value {
        Value::Str(text) => write_string(text, out),
        Value::Int(number) => write_integer(*number, out),
        Value::Double(number) if number.is_finite() => write_double(*number, out),
        Value::Map(map) => return write_map(map, out),
        _ => return write_other(value, out),
    }
    Ok(())
}

#[inline(never)]
fn write_map(map: &Map, out: &mut Vec<u8>) -> Result<(), JsonError> {
    let prefixes = map.layout().json_prefixes().as_ref().map_err(JsonError::clone)?;
    let mut start = 0;
    for (slot, (value, &end)) in map.values().iter().zip(&prefixes.ends).enumerate() {
        if end - start <= BLOCK {
            let len = out.len() + end - start;
            out.extend_from_slice(&prefixes.text[start..start + BLOCK]);
            out.truncate(len);
        } else {
            out.extend_from_slice(&prefixes.text[start..end]);
        }
        start = end;
        write_value(value, out).map_err(|error| error.within(format_args!(".{}", map.keys()[slot])))?;
    }
    if start == 0 {
        out.push(b'{');
    }
    out.push(b'}');
    Ok(())
}

#[inline(never)]
fn write_other(value: &Value, out: &mut Vec<u8>) -> Result<(), JsonError> {
    match value {
        Value::Null => out.extend_from_slice(b"null"),
        Value::Bool(flag) => out.extend_from_slice(if *flag { b"true" } else { b"false" }),
        // A float's digits are Java's, since a reader takes them for a double.
        Value::Float(number) if number.is_finite() => out.extend_from_slice(value.to_string().as_bytes()),
        Value::Float(_) | Value::Double(_) => return Err(JsonError::new(format!("JSON has no number for {value}"))),
        Value::Decimal(_) => out.extend_from_slice(value.to_string().as_bytes()),
        Value::Digits(digits) => out.extend_from_slice(digits.text.as_bytes()),
        Value::Char(_) | Value::Uuid(_) => write_string(&value.to_text(), out),
        Value::Bytes(bytes) => write_string(&BASE64_STANDARD.encode(&**bytes), out),
        Value::BadText(bytes) => write_bad_text(bytes, out)?,
        Value::List(items) | Value::Set(items) => {
            out.push(b'[');
            for (index, item) in items.iter().enumerate() {
                if index > 0 {
                    out.push(b',');
                }
                write_value(item, out).map_err(|error| error.within(format_args!("[{index}]")))?;
            }
            out.push(b']');
        }
        Value::Entry(entry) => write_map(&Map::from_iter([(entry.0.clone(), entry.1.clone())]), out)?,
        Value::Windowed(windowed) => {
            out.extend_from_slice(b"{\"key\":");
            write_value(&windowed.key, out).map_err(|error| error.within(format_args!(".key")))?;
            out.extend_from_slice(b",\"window\":{\"start\":");
            write_integer(windowed.start, out);
            out.extend_from_slice(b",\"end\":");
            write_integer(windowed.end, out);
            out.extend_from_slice(b"}}");
        }
        Value::Str(_) | Value::Int(_) | Value::Map(_) => write_value(value, out)?,
    }
    Ok(())
}

#[inline(always)]
fn write_integer(number: i64, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

#[inline(always)]
fn write_double(number: f64, out: &mut Vec<u8>) {
    out.extend_from_slice(zmij::Buffer::new().format_finite(number).as_bytes());
}

#[inline(always)]
fn write_string(text: &str, out: &mut Vec<u8>) {
    let bytes = text.as_bytes();
    out.reserve(bytes.len() + 2);
    out.push(b'"');
    if is_short_and_plain(bytes) {
        out.extend_from_slice(bytes);
    } else {
        write_escaped(bytes, out);
    }
    out.push(b'"');
}

/// Looks at a string of up to 16 bytes all at once, as its overlapping first and last pieces.
#[inline(always)]
fn is_short_and_plain(bytes: &[u8]) -> bool {
    let pieces: [u64; 2] = if let (Some(first), Some(last)) = (bytes.first_chunk(), bytes.last_chunk()) {
        [u64::from_le_bytes(*first), u64::from_le_bytes(*last)]
    } else if let (Some(first), Some(last)) = (bytes.first_chunk(), bytes.last_chunk()) {
        [u64::from(u32::from_le_bytes(*first)) << 32 | u64::from(u32::from_le_bytes(*last)); 2]
    } else {
        return !bytes.iter().copied().any(is_special);
    };
    bytes.len() <= 16 && special_bytes(wide::bytemuck::cast(pieces)) == 0
}

fn is_special(byte: u8) -> bool {
    matches!(byte, b'"' | b'\\' | ..0x20)
}

#[inline(never)]
fn write_escaped(mut bytes: &[u8], out: &mut Vec<u8>) {
    while let Some(at) = first_special(bytes) {
        out.extend_from_slice(&bytes[..at]);
        match bytes[at] {
            byte @ (b'"' | b'\\') => out.extend_from_slice(&[b'\\', byte]),
            b'\n' => out.extend_from_slice(b"\\n"),
            b'\r' => out.extend_from_slice(b"\\r"),
            b'\t' => out.extend_from_slice(b"\\t"),
            0x08 => out.extend_from_slice(b"\\b"),
            0x0C => out.extend_from_slice(b"\\f"),
            byte => write_unit(u16::from(byte), out),
        }
        bytes = &bytes[at + 1..];
    }
    out.extend_from_slice(bytes);
}

#[inline]
fn first_special(bytes: &[u8]) -> Option<usize> {
    let Some(last) = bytes.len().checked_sub(16) else { return bytes.iter().copied().position(is_special) };
    let mut at = 0;
    loop {
        let special = special_bytes(lanes(bytes, at));
        if special != 0 || at == last {
            return (special != 0).then(|| at + special.trailing_zeros() as usize);
        }
        at = last.min(at + 16);
    }
}

fn write_unit(unit: u16, out: &mut Vec<u8>) {
    out.extend_from_slice(format!("\\u{unit:04x}").as_bytes());
}

/// The only such text that JSON can hold is what the reader makes of half a surrogate pair.
#[cold]
fn write_bad_text(mut bytes: &[u8], out: &mut Vec<u8>) -> Result<(), JsonError> {
    out.push(b'"');
    while let Some(chunk) = bytes.utf8_chunks().next() {
        write_escaped(chunk.valid().as_bytes(), out);
        bytes = match &bytes[chunk.valid().len()..] {
            [] => &[],
            [0xED, high @ 0xA0..=0xBF, low @ 0x80..=0xBF, rest @ ..] => {
                write_unit(0xD000 | u16::from(high & 0x3F) << 6 | u16::from(low & 0x3F), out);
                rest
            }
            _ => return Err(JsonError::new("the text is not UTF-8; read it with the `bytes` format".to_owned())),
        };
    }
    out.push(b'"');
    Ok(())
}
