//! The immutable values that records, expressions and stores share.

mod convert;
mod equality;
mod kind;
mod layout;
mod list;
mod map;
mod measure;
mod origin;
mod text;

use bigdecimal::BigDecimal;
use smol_str::SmolStr;
use triomphe::Arc;
use uuid::Uuid;

pub use kind::Kind;
pub(crate) use kind::Kinds;
pub use layout::Layout;
pub use list::List;
pub use map::Map;
pub use origin::{Encoding, Origin};

/// Shared bytes. Build them with `Bytes::from(&[u8])` or `Bytes::from(Vec<u8>)`.
pub type Bytes = Arc<[u8]>;

/// A null to borrow for as long as needed.
pub static NULL: Value = Value::Null;

/// Any value: 32 bytes, and cheap to clone.
///
/// `==` and `Hash` are Java's `equals` with one integer type: `1` differs from `1.0`, and the order of a map's or a
/// set's members does not count. `Display` is Java's `toString`.
// With a one-byte tag it would take 24 bytes, but be moved in overlapping pieces, which stall the processor.
#[derive(Clone, Default)]
#[repr(u64)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Int(i64),
    Float(f32),
    Double(f64),
    Decimal(Arc<BigDecimal>),
    Str(SmolStr),
    /// What `charAt` gives. Formats and keys treat it as a string of one character.
    Char(char),
    Bytes(Bytes),
    Uuid(Uuid),
    List(List),
    /// Distinct items in order of insertion.
    Set(List),
    Map(Map),
    Entry(Arc<(Value, Value)>),
    Windowed(Arc<Windowed>),
    /// A JSON number whose text is not what we would write for its value, such as `1.50`.
    Digits(Arc<Digits>),
    /// A `string` that is not UTF-8. It passes through, and fails whatever reads it.
    BadText(Bytes),
}

const _: () = assert!(size_of::<Value>() == 32);

/// A key with its window, in epoch milliseconds.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Windowed {
    pub key: Value,
    pub start: i64,
    pub end: i64,
}

/// A number together with the text that it was read from.
#[derive(Clone, Debug)]
pub struct Digits {
    pub text: SmolStr,
    /// An `Int`, a `Double` or a `Decimal`.
    pub number: Value,
}

impl Value {
    pub fn str(text: impl AsRef<str>) -> Value {
        Value::Str(SmolStr::new(text))
    }

    pub fn bytes(bytes: impl Into<Bytes>) -> Value {
        Value::Bytes(bytes.into())
    }

    pub fn decimal(number: BigDecimal) -> Value {
        Value::Decimal(Arc::new(number))
    }

    pub fn digits(text: &str, number: Value) -> Value {
        Value::Digits(Arc::new(Digits { text: text.into(), number }))
    }

    pub fn list(items: impl IntoIterator<Item = Value>) -> Value {
        Value::List(items.into_iter().collect())
    }

    /// A set of the first occurrences in `items`.
    pub fn set(items: impl IntoIterator<Item = Value>) -> Value {
        Value::Set(List::distinct(items))
    }

    /// A map with a layout of its own. Per record, prefer [`Map::new`] with a shared layout.
    pub fn map<K: Into<Value>>(members: impl IntoIterator<Item = (K, Value)>) -> Value {
        Value::Map(members.into_iter().collect())
    }

    pub fn entry(key: Value, value: Value) -> Value {
        Value::Entry(Arc::new((key, value)))
    }

    pub fn windowed(key: Value, start: i64, end: i64) -> Value {
        Value::Windowed(Arc::new(Windowed { key, start, end }))
    }

    /// The number inside [`Value::Digits`], and any other value as it is.
    #[inline]
    pub fn plain(&self) -> &Value {
        match self {
            Value::Digits(digits) => &digits.number,
            other => other,
        }
    }

    #[inline]
    pub fn is_null(&self) -> bool {
        matches!(self, Value::Null)
    }

    #[inline]
    pub fn as_bool(&self) -> Option<bool> {
        if let Value::Bool(flag) = self { Some(*flag) } else { None }
    }

    #[inline]
    pub fn as_int(&self) -> Option<i64> {
        if let Value::Int(number) = self.plain() { Some(*number) } else { None }
    }

    /// Any number, as the nearest double.
    #[inline]
    pub fn as_double(&self) -> Option<f64> {
        match self.plain() {
            Value::Int(number) => Some(*number as f64),
            Value::Float(number) => Some(f64::from(*number)),
            Value::Double(number) => Some(*number),
            Value::Decimal(number) => num_traits::ToPrimitive::to_f64(&**number),
            _ => None,
        }
    }

    #[inline]
    pub fn as_str(&self) -> Option<&str> {
        if let Value::Str(text) = self { Some(text) } else { None }
    }

    /// The items of a list or a set.
    #[inline]
    pub fn as_items(&self) -> Option<&[Value]> {
        if let Value::List(items) | Value::Set(items) = self { Some(items) } else { None }
    }

    #[inline]
    pub fn as_map(&self) -> Option<&Map> {
        if let Value::Map(map) = self { Some(map) } else { None }
    }
}
