//! Values as they cross into and out of a module: a tag, then little-endian content.

use millrace_expr::limits::{MAX_DECIMAL_DIGITS, MAX_VALUE_BYTES, MAX_VALUE_LEVELS};
use millrace_expr::{Value, ValueType};

const NULL: u8 = 0;
const FALSE: u8 = 1;
const TRUE: u8 = 2;
const INTEGER: u8 = 3;
const DOUBLE: u8 = 4;
const STRING: u8 = 5;
const BYTES: u8 = 6;
const LIST: u8 = 7;
const MAP: u8 = 8;
const DECIMAL: u8 = 9;
const UUID: u8 = 10;
const ERROR: u8 = 255;

/// Text that is not UTF-8 is never handed to a module.
pub struct NotUtf8;

pub fn write_argument(value: &Value, declared: ValueType, out: &mut Vec<u8>) -> Result<(), NotUtf8> {
    match value.as_double().filter(|_| declared.is_double()) {
        Some(number) => write(&Value::Double(number), out),
        None => write(value, out),
    }
}

fn write(value: &Value, out: &mut Vec<u8>) -> Result<(), NotUtf8> {
    match value {
        Value::Null => out.push(NULL),
        Value::Bool(flag) => out.push(if *flag { TRUE } else { FALSE }),
        Value::Int(number) => fixed(INTEGER, &number.to_le_bytes(), out),
        Value::Float(number) => fixed(DOUBLE, &f64::from(*number).to_le_bytes(), out),
        Value::Double(number) => fixed(DOUBLE, &number.to_le_bytes(), out),
        Value::Str(_) | Value::Char(_) => sized(STRING, value.to_text().as_bytes(), out),
        Value::Decimal(_) => sized(DECIMAL, value.to_text().as_bytes(), out),
        Value::Bytes(bytes) => sized(BYTES, bytes, out),
        Value::Uuid(id) => fixed(UUID, id.as_bytes(), out),
        Value::List(items) | Value::Set(items) => {
            counted(LIST, items.len(), out);
            items.iter().try_for_each(|item| write(item, out))?;
        }
        Value::Map(map) => {
            counted(MAP, map.len(), out);
            map.iter().try_for_each(|(key, member)| write(key, out).and_then(|()| write(member, out)))?;
        }
        Value::Entry(entry) => write(&Value::map([(**entry).clone()]), out)?,
        Value::Windowed(windowed) => {
            let window = Value::map([("start", windowed.start.into()), ("end", windowed.end.into())]);
            write(&Value::map([("key", windowed.key.clone()), ("window", window)]), out)?;
        }
        Value::Digits(digits) => write(&digits.number, out)?,
        Value::BadText(_) => return Err(NotUtf8),
    }
    Ok(())
}

#[inline]
fn fixed(tag: u8, content: &[u8], out: &mut Vec<u8>) {
    out.push(tag);
    out.extend_from_slice(content);
}

#[inline]
fn counted(tag: u8, count: usize, out: &mut Vec<u8>) {
    fixed(tag, &(count as u32).to_le_bytes(), out);
}

#[inline]
fn sized(tag: u8, content: &[u8], out: &mut Vec<u8>) {
    counted(tag, content.len(), out);
    out.extend_from_slice(content);
}

/// What is wrong with the bytes that a module gave.
pub type Malformed = &'static str;

/// A function's answer: a value, or its own error message.
pub fn read_answer(bytes: &[u8]) -> Result<Result<Value, String>, Malformed> {
    let mut reader = Reader { rest: bytes, room: MAX_VALUE_BYTES };
    if let Some(message) = bytes.strip_prefix(&[ERROR]) {
        reader.rest = message;
        return Ok(Err(message_text(reader.sized()?)));
    }
    let value = reader.value(0)?;
    if reader.rest.is_empty() { Ok(Ok(value)) } else { Err("bytes follow the value") }
}

/// A message from a module, cut to a length that suits a status or a log line.
pub fn message_text(bytes: &[u8]) -> String {
    const MAX_MESSAGE_BYTES: usize = 500;
    String::from_utf8_lossy(&bytes[..bytes.len().min(MAX_MESSAGE_BYTES)]).replace(char::is_control, " ")
}

struct Reader<'a> {
    rest: &'a [u8],
    /// How many more bytes of values may be built.
    room: usize,
}

impl<'a> Reader<'a> {
    const CUT_SHORT: Malformed = "it is cut short";

    fn array<const N: usize>(&mut self) -> Result<[u8; N], Malformed> {
        let (first, rest) = self.rest.split_first_chunk().ok_or(Self::CUT_SHORT)?;
        self.rest = rest;
        Ok(*first)
    }

    /// A count of things that take `bytes_each` once built.
    fn count(&mut self, bytes_each: usize) -> Result<usize, Malformed> {
        let count = u32::from_le_bytes(self.array()?) as usize;
        if count > self.rest.len() {
            return Err(Self::CUT_SHORT);
        }
        self.room = self.room.checked_sub(count * bytes_each).ok_or("it is larger than a value may be")?;
        Ok(count)
    }

    fn sized(&mut self) -> Result<&'a [u8], Malformed> {
        let length = self.count(1)?;
        self.rest.split_off(..length).ok_or(Self::CUT_SHORT)
    }

    fn text(&mut self) -> Result<&'a str, Malformed> {
        str::from_utf8(self.sized()?).map_err(|_| "a string is not UTF-8")
    }

    fn value(&mut self, depth: usize) -> Result<Value, Malformed> {
        let [tag] = self.array()?;
        Ok(match tag {
            NULL => Value::Null,
            FALSE | TRUE => Value::Bool(tag == TRUE),
            INTEGER => Value::Int(i64::from_le_bytes(self.array()?)),
            DOUBLE => Value::Double(f64::from_le_bytes(self.array()?)),
            STRING => self.text()?.into(),
            BYTES => Value::bytes(self.sized()?),
            UUID => uuid::Uuid::from_bytes(self.array()?).into(),
            DECIMAL => {
                let text = Some(self.text()?).filter(|text| text.len() <= MAX_DECIMAL_DIGITS);
                let number = text.and_then(|text| text.parse::<millrace_expr::BigDecimal>().ok());
                let in_range =
                    number.filter(|number| number.fractional_digit_count().unsigned_abs() <= MAX_DECIMAL_DIGITS as u64);
                in_range.ok_or("a decimal is malformed or too long")?.into()
            }
            LIST | MAP if depth == MAX_VALUE_LEVELS => return Err("it is nested deeper than a value may be"),
            LIST => {
                let items = (0..self.count(size_of::<Value>())?).map(|_| self.value(depth + 1));
                Value::List(items.collect::<Result<_, _>>()?)
            }
            MAP => {
                let members = (0..self.count(2 * size_of::<Value>())?)
                    .map(|_| Ok::<_, Malformed>((self.value(depth + 1)?, self.value(depth + 1)?)));
                Value::Map(members.collect::<Result<_, _>>()?)
            }
            _ => return Err("it has an unknown tag"),
        })
    }
}
