//! Keys as bytes that are equal exactly when the keys' JSON is, whatever the order of members.
//!
//! No key's bytes start another's, so anything may follow one. Strings sort by code point and numbers by value.
//! Bytes and windowed keys equal only their own kind, and not the string or the map that JSON shows for them.

use millrace_expr::Value;
use smallvec::SmallVec;

use super::{Corrupt, MAX_DEPTH, number};
use crate::varint::{take, take_array};

/// Ends a string, a list or a map. It sorts before anything that could follow in its place.
const END: u8 = 0;
/// Inside a string, stands before 1 for a zero byte and before 2 for itself.
const ESCAPE: u8 = 1;

const NULL: u8 = 0x01;
const FALSE: u8 = 0x02;
const TRUE: u8 = 0x03;
const STR: u8 = 0x20;
const BAD_TEXT: u8 = 0x21;
const BYTES: u8 = 0x22;
const LIST: u8 = 0x30;
const MAP: u8 = 0x31;
const WINDOWED: u8 = 0x32;

/// Appends the key's canonical bytes.
#[inline]
pub fn canonical_key(key: &Value, out: &mut Vec<u8>) {
    match key {
        Value::Str(text) => canonical_string(text.as_bytes(), out),
        _ => write_other(key, out),
    }
}

/// Appends the canonical bytes of the string key that is `utf8`.
#[inline]
pub fn canonical_string(utf8: &[u8], out: &mut Vec<u8>) {
    write_string(STR, utf8, out);
}

/// Appends what the bytes of exactly those string keys start with that start with `prefix`.
pub fn canonical_prefix(prefix: &str, out: &mut Vec<u8>) {
    write_string(STR, prefix.as_bytes(), out);
    out.pop();
}

/// Takes a key off the front of `input`. It has the JSON of the key that was written, with members sorted by name,
/// but not always its type: a UUID comes back as a string, a set as a list, and a short decimal as a double.
pub fn read_canonical_key(input: &mut &[u8]) -> Result<Value, Corrupt> {
    read(input, 0).ok_or(Corrupt::Damaged)
}

/// The length of the key that `bytes` start with.
#[inline]
pub fn canonical_key_len(bytes: &[u8]) -> Result<usize, Corrupt> {
    if bytes.first() == Some(&STR) {
        return memchr::memchr(END, bytes).map(|end| end + 1).ok_or(Corrupt::Damaged);
    }
    let mut rest = bytes;
    read_canonical_key(&mut rest).map(|_| bytes.len() - rest.len())
}

fn write_other(key: &Value, out: &mut Vec<u8>) {
    match key.plain() {
        Value::Null => out.push(NULL),
        Value::Bool(flag) => out.push(if *flag { TRUE } else { FALSE }),
        Value::Str(_) | Value::Char(_) | Value::Uuid(_) => write_string(STR, key.to_text().as_bytes(), out),
        Value::BadText(bytes) => write_string(BAD_TEXT, bytes, out),
        Value::Bytes(bytes) => write_string(BYTES, bytes, out),
        Value::List(items) | Value::Set(items) => {
            out.push(LIST);
            items.iter().for_each(|item| canonical_key(item, out));
            out.push(END);
        }
        Value::Map(map) => write_members(map.iter(), out),
        Value::Entry(entry) => write_members([(&entry.0, &entry.1)].into_iter(), out),
        Value::Windowed(windowed) => {
            out.push(WINDOWED);
            canonical_key(&windowed.key, out);
            for time in [windowed.start, windowed.end] {
                out.extend_from_slice(&(time ^ i64::MIN).to_be_bytes());
            }
        }
        number @ (Value::Int(_) | Value::Float(_) | Value::Double(_) | Value::Decimal(_) | Value::Digits(_)) => {
            number::write(number, out);
        }
    }
}

fn write_members<'a>(members: impl Iterator<Item = (&'a Value, &'a Value)>, out: &mut Vec<u8>) {
    let mut members: SmallVec<[_; 4]> = members.map(|(name, value)| (name.to_text(), value)).collect();
    members.sort_by(|a, b| a.0.cmp(&b.0));
    out.push(MAP);
    for (name, value) in members {
        write_string(STR, name.as_bytes(), out);
        canonical_key(value, out);
    }
    out.push(END);
}

#[inline]
fn write_string(tag: u8, bytes: &[u8], out: &mut Vec<u8>) {
    out.reserve(bytes.len() + 2);
    out.push(tag);
    if bytes.iter().all(|&byte| byte > ESCAPE) {
        out.extend_from_slice(bytes);
    } else {
        for &byte in bytes {
            if byte > ESCAPE { out.push(byte) } else { out.extend_from_slice(&[ESCAPE, byte + 1]) }
        }
    }
    out.push(END);
}

fn read(input: &mut &[u8], depth: usize) -> Option<Value> {
    Some(match *input.split_off_first().filter(|_| depth < MAX_DEPTH)? {
        NULL => Value::Null,
        FALSE => Value::Bool(false),
        TRUE => Value::Bool(true),
        STR => Value::str(str::from_utf8(&read_string(input)?).ok()?),
        BAD_TEXT => Value::BadText(read_string(input)?[..].into()),
        BYTES => Value::bytes(&read_string(input)?[..]),
        LIST => read_items(input, depth)?.into(),
        MAP => match read_items(input, depth)?.as_chunks() {
            (members, []) => Value::map(members.iter().cloned().map(|[name, value]| (name, value))),
            _ => return None,
        },
        WINDOWED => {
            let key = read(input, depth + 1)?;
            let mut time = || Some(i64::from_be_bytes(take_array(input)?) ^ i64::MIN);
            Value::windowed(key, time()?, time()?)
        }
        tag => number::read(tag, input)?,
    })
}

fn read_items(input: &mut &[u8], depth: usize) -> Option<Vec<Value>> {
    let mut items = Vec::new();
    while *input.first()? != END {
        items.push(read(input, depth + 1)?);
    }
    input.split_off_first().map(|_| items)
}

fn read_string(input: &mut &[u8]) -> Option<SmallVec<[u8; 64]>> {
    let (_, mut escaped) = take(input, memchr::memchr(END, input)? + 1)?.split_last()?;
    let mut bytes = SmallVec::new();
    while let Some(at) = memchr::memchr(ESCAPE, escaped) {
        bytes.extend_from_slice(&escaped[..at]);
        bytes.push(escaped.get(at + 1)? - 1);
        escaped = &escaped[at + 2..];
    }
    bytes.extend_from_slice(escaped);
    Some(bytes)
}
