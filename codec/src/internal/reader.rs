use std::sync::Arc;

use bigdecimal::BigDecimal;
use bigdecimal::num_bigint::BigInt;
use millrace_expr::{Layout, List, Map, Origin, Value};

use super::{Corrupt, MAX_DEPTH, VERSION, remember, tag};
use crate::framing::WrittenWith;
use crate::varint::{self, take, take_array};

/// Reads what a [`Writer`](super::Writer) wrote. Maps with the same keys come back with the same layout.
#[derive(Default)]
pub struct Reader {
    layouts: Vec<(Box<[u8]>, Layout)>,
    layouts_added: usize,
    /// The origin, with no bytes, of the last map that named its schema.
    origin: Option<Origin>,
    /// The items of the lists and maps that are being read.
    stack: Vec<Value>,
}

impl Reader {
    pub fn new() -> Reader {
        Reader::default()
    }

    /// Takes one value off the front of `input`.
    #[inline]
    pub fn read(&mut self, input: &mut &[u8]) -> Result<Value, Corrupt> {
        match input.split_off_first() {
            Some(&VERSION) => self.value(input, 0).ok_or_else(|| {
                self.stack.clear();
                Corrupt::Damaged
            }),
            Some(&version) => Err(Corrupt::Version(version)),
            None => Err(Corrupt::Damaged),
        }
    }

    #[inline(always)]
    fn value(&mut self, input: &mut &[u8], depth: usize) -> Option<Value> {
        Some(match *input.split_off_first()? {
            first @ tag::SHORT_STR.. => text(take(input, usize::from(first - tag::SHORT_STR))?)?,
            first @ tag::SMALL_INT.. => Value::Int(i64::from(first - tag::SMALL_INT)),
            tag::INT => Value::Int(varint::read_signed(input)?),
            tag::DOUBLE => Value::Double(f64::from_le_bytes(take_array(input)?)),
            tag::NULL => Value::Null,
            _ if depth >= MAX_DEPTH => return None,
            tag::MAP => Value::Map(self.map(input, depth + 1, None)?),
            first => self.other(first, input, depth + 1)?,
        })
    }

    #[inline(never)]
    fn map(&mut self, input: &mut &[u8], depth: usize, origin: Option<Origin>) -> Option<Map> {
        let bytes = varint::read_bytes(input)?;
        let layout = match self.layouts.iter().find(|(known, _)| **known == *bytes) {
            Some((_, layout)) => layout.clone(),
            None => self.layout(bytes, depth)?,
        };
        let base = self.push_values(layout.len() as u64, input, depth)?;
        let values = self.stack.drain(base..);
        Some(match origin {
            Some(origin) => Map::with_origin(layout, values, origin),
            None => Map::new(layout, values),
        })
    }

    #[cold]
    fn layout(&mut self, bytes: &[u8], depth: usize) -> Option<Layout> {
        let (&closed, mut rest) = bytes.split_first()?;
        let mut keys = Vec::new();
        while !rest.is_empty() {
            keys.push(self.value(&mut rest, depth)?);
        }
        let layout = if closed == 0 { Layout::open(keys) } else { Layout::closed(keys) };
        remember(&mut self.layouts, &mut self.layouts_added, (bytes.into(), layout.clone()));
        Some(layout)
    }

    /// Gives where on the stack they start.
    #[inline(always)]
    fn push_values(&mut self, count: u64, input: &mut &[u8], depth: usize) -> Option<usize> {
        let base = self.stack.len();
        for _ in 0..count {
            let value = self.value(input, depth)?;
            self.stack.push(value);
        }
        Some(base)
    }

    #[inline(never)]
    fn inner(&mut self, input: &mut &[u8], depth: usize) -> Option<Value> {
        self.value(input, depth)
    }

    #[inline(never)]
    fn other(&mut self, first: u8, input: &mut &[u8], depth: usize) -> Option<Value> {
        Some(match first {
            tag::LIST | tag::SET => {
                let base = self.push_values(varint::read(input)?, input, depth)?;
                let items = List::take(&mut self.stack[base..]);
                self.stack.truncate(base);
                if first == tag::LIST { Value::List(items) } else { Value::Set(items) }
            }
            tag::ENTRY => Value::entry(self.inner(input, depth)?, self.inner(input, depth)?),
            tag::WINDOWED => {
                Value::windowed(self.inner(input, depth)?, varint::read_signed(input)?, varint::read_signed(input)?)
            }
            tag::DIGITS => Value::digits(str::from_utf8(varint::read_bytes(input)?).ok()?, self.inner(input, depth)?),
            tag::WITH_SCHEMA => {
                let origin = self.origin(varint::read_bytes(input)?);
                input.split_off_first().filter(|next| **next == tag::MAP)?;
                Value::Map(self.map(input, depth, Some(origin))?)
            }
            _ => scalar(first, input)?,
        })
    }

    fn origin(&mut self, name: &[u8]) -> Origin {
        let is_it = |origin: &Origin| origin.encoding::<WrittenWith>().is_some_and(|known| known.name() == name);
        let known = self.origin.take().filter(is_it);
        self.origin.insert(known.unwrap_or_else(|| Origin::new(&[], Arc::new(WrittenWith::named(name))))).clone()
    }
}

#[inline(never)]
fn scalar(first: u8, input: &mut &[u8]) -> Option<Value> {
    Some(match first {
        tag::FALSE | tag::TRUE => Value::Bool(first == tag::TRUE),
        tag::FLOAT => Value::Float(f32::from_le_bytes(take_array(input)?)),
        tag::DECIMAL => {
            let unscaled = BigInt::from_signed_bytes_le(varint::read_bytes(input)?);
            Value::decimal(BigDecimal::new(unscaled, varint::read_signed(input)?))
        }
        tag::STR => text(varint::read_bytes(input)?)?,
        tag::CHAR => Value::Char(char::from_u32(u32::from_le_bytes(take_array(input)?))?),
        tag::BYTES => Value::bytes(varint::read_bytes(input)?),
        tag::BAD_TEXT => Value::BadText(varint::read_bytes(input)?.into()),
        tag::UUID => Value::Uuid(uuid::Uuid::from_bytes(take_array(input)?)),
        _ => return None,
    })
}

#[inline(always)]
fn text(bytes: &[u8]) -> Option<Value> {
    simdutf8::basic::from_utf8(bytes).ok().map(Value::str)
}
