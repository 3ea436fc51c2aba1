//! The binary form of records in stores and repartition topics. Their containers carry the format version.

use millrace_codec::internal::{Reader, Writer};
use millrace_expr::{Bytes, Reads, Value};
use millrace_statestore::StoreError;

use crate::Headers;
use crate::fault::corrupt;
use crate::record::{Held, Record};

const HAS_OLD: u8 = 1;
const HAS_HEADERS: u8 = 2;
const HAS_KEY_BYTES: u8 = 4;
const OUTDATED: u8 = 8;
const PARTIAL: u8 = 16;
const WITHHELD: u8 = 32;
const HAS_MEMBER: u8 = 64;

pub(crate) type Decoded<T> = Result<T, StoreError>;

/// Writes and reads values, remembering the layouts of their maps.
#[derive(Default)]
pub(crate) struct ValueCodec {
    writer: Writer,
    reader: Reader,
}

impl ValueCodec {
    /// One that writes only what `reads` names.
    pub fn projecting(reads: &Reads) -> Self {
        Self { writer: Writer::projecting(reads), reader: Reader::new() }
    }

    #[inline]
    pub fn write(&mut self, value: &Value, out: &mut Vec<u8>) {
        self.writer.write(value, out);
    }

    #[inline]
    pub fn read(&mut self, bytes: &mut &[u8]) -> Decoded<Value> {
        self.reader.read(bytes).map_err(corrupt)
    }
}

/// A record is a byte of flags under 128, its timestamp, its key, its value, and then the parts that the flags name.
#[derive(Default)]
pub(crate) struct RecordCodec {
    pub keys: ValueCodec,
    pub values: ValueCodec,
}

impl RecordCodec {
    #[inline]
    pub fn write(&mut self, record: &Record, out: &mut Vec<u8>) {
        let flag = |flag, set: bool| flag * u8::from(set);
        let (has_old, has_headers) = (!record.old.is_null(), !record.headers.is_empty());
        out.push(
            flag(HAS_OLD, has_old)
                | flag(HAS_HEADERS, has_headers)
                | flag(HAS_KEY_BYTES, record.key_bytes.is_some())
                | flag(OUTDATED, record.outdated)
                | flag(PARTIAL, record.partial)
                | flag(WITHHELD, record.withheld)
                | flag(HAS_MEMBER, record.member.is_some()),
        );
        put_i64(record.timestamp, out);
        self.keys.write(record.key, out);
        self.values.write(record.value, out);
        if has_old {
            put_i64(record.old_timestamp, out);
            self.values.write(record.old, out);
        }
        if has_headers {
            put_bytes(record.headers.as_bytes(), out);
        }
        if let Some(bytes) = record.key_bytes {
            put_bytes(bytes, out);
        }
        if let Some(member) = record.member {
            put_bytes(member, out);
        }
    }

    #[inline]
    pub fn read(&mut self, bytes: &mut &[u8]) -> Decoded<Held> {
        let flags = take_u8(bytes)?;
        let mut held = Held {
            timestamp: take_i64(bytes)?,
            key: self.keys.read(bytes)?,
            value: self.values.read(bytes)?,
            outdated: flags & OUTDATED != 0,
            partial: flags & PARTIAL != 0,
            withheld: flags & WITHHELD != 0,
            ..Held::default()
        };
        if flags & HAS_OLD != 0 {
            (held.old_timestamp, held.old) = (take_i64(bytes)?, self.values.read(bytes)?);
        }
        if flags & HAS_HEADERS != 0 {
            held.headers = Headers::from_bytes(take_bytes(bytes)?);
        }
        if flags & HAS_KEY_BYTES != 0 {
            held.key_bytes = Some(Bytes::from(take_bytes(bytes)?));
        }
        if flags & HAS_MEMBER != 0 {
            held.member = Some(Bytes::from(take_bytes(bytes)?));
        }
        Ok(held)
    }
}

#[inline]
pub(crate) fn put_i64(number: i64, out: &mut Vec<u8>) {
    out.extend_from_slice(&number.to_le_bytes());
}

/// Seven bits a byte, low bits first.
#[inline]
pub(crate) fn put_len(mut len: usize, out: &mut Vec<u8>) {
    while len >= 0x80 {
        out.push(len as u8 | 0x80);
        len >>= 7;
    }
    out.push(len as u8);
}

#[inline]
pub(crate) fn put_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    put_len(bytes.len(), out);
    out.extend_from_slice(bytes);
}

#[inline]
pub(crate) fn take_u8(bytes: &mut &[u8]) -> Decoded<u8> {
    bytes.split_off_first().copied().ok_or_else(cut_short)
}

#[inline]
pub(crate) fn take_i64(bytes: &mut &[u8]) -> Decoded<i64> {
    let (number, rest) = bytes.split_first_chunk().ok_or_else(cut_short)?;
    *bytes = rest;
    Ok(i64::from_le_bytes(*number))
}

#[inline]
pub(crate) fn take_len(bytes: &mut &[u8]) -> Decoded<usize> {
    let mut len = 0;
    for shift in (0..usize::BITS).step_by(7) {
        let byte = take_u8(bytes)?;
        len |= usize::from(byte & 0x7F) << shift;
        if byte < 0x80 {
            return Ok(len);
        }
    }
    Err(cut_short())
}

#[inline]
pub(crate) fn take_bytes<'a>(bytes: &mut &'a [u8]) -> Decoded<&'a [u8]> {
    let len = take_len(bytes)?;
    bytes.split_off(..len).ok_or_else(cut_short)
}

#[cold]
fn cut_short() -> StoreError {
    StoreError::Corrupt("it is cut short".into())
}
