//! Conversions from Rust's types, and to and from serde.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::ser::{Serialize, SerializeMap, Serializer};
use smol_str::SmolStr;

use super::{List, Map, Value};

macro_rules! value_from {
    ($($source:ty => $variant:ident),* $(,)?) => {$(
        impl From<$source> for Value {
            #[inline]
            fn from(source: $source) -> Value {
                Value::$variant(source.into())
            }
        }
    )*};
}

value_from! {
    bool => Bool, i32 => Int, i64 => Int, f32 => Float, f64 => Double, char => Char,
    &str => Str, String => Str, &String => Str, SmolStr => Str,
    uuid::Uuid => Uuid, List => List, Vec<Value> => List, Map => Map,
}

impl From<bigdecimal::BigDecimal> for Value {
    fn from(number: bigdecimal::BigDecimal) -> Value {
        Value::decimal(number)
    }
}

impl From<usize> for Value {
    #[inline]
    fn from(count: usize) -> Value {
        Value::Int(count as i64)
    }
}

impl From<&Value> for Value {
    #[inline]
    fn from(value: &Value) -> Value {
        value.clone()
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(option: Option<T>) -> Value {
        option.map_or(Value::Null, Into::into)
    }
}

impl From<&serde_json::Value> for Value {
    fn from(json: &serde_json::Value) -> Value {
        use serde_json::Value as Json;
        match json {
            Json::Null => Value::Null,
            Json::Bool(flag) => Value::Bool(*flag),
            Json::Number(number) => match (number.as_i64(), number.as_u64()) {
                (Some(integer), _) => Value::Int(integer),
                (None, Some(large)) => Value::decimal(large.into()),
                (None, None) => number.as_f64().into(),
            },
            Json::String(text) => text.into(),
            Json::Array(items) => Value::list(items.iter().map(Value::from)),
            Json::Object(members) => Value::map(members.iter().map(|(name, member)| (name, member.into()))),
        }
    }
}

/// For showing a value in an API's answer. Bytes are base64, and what JSON has no number for is text.
/// Decimals keep their digits only when written straight to text by `serde_json`.
impl Serialize for Value {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Value::Null => out.serialize_unit(),
            Value::Bool(flag) => out.serialize_bool(*flag),
            Value::Int(number) => out.serialize_i64(*number),
            Value::Float(number) if number.is_finite() => serialize_number(self.to_string(), out),
            Value::Double(number) if number.is_finite() => out.serialize_f64(*number),
            Value::Decimal(_) => serialize_number(self.to_string(), out),
            Value::Digits(digits) => serialize_number(digits.text.to_string(), out),
            Value::Str(text) => out.serialize_str(text),
            Value::Float(_) | Value::Double(_) | Value::Char(_) | Value::Uuid(_) | Value::BadText(_) => {
                out.collect_str(self)
            }
            Value::Bytes(bytes) => out.serialize_str(&BASE64_STANDARD.encode(&**bytes)),
            Value::List(items) | Value::Set(items) => out.collect_seq(items.iter()),
            Value::Map(map) => out.collect_map(map.iter().map(|(key, value)| (key.to_text(), value))),
            Value::Entry(entry) => out.collect_map([(entry.0.to_text(), &entry.1)]),
            Value::Windowed(windowed) => {
                let mut map = out.serialize_map(Some(2))?;
                map.serialize_entry("key", &windowed.key)?;
                map.serialize_entry("window", &serde_json::json!({"start": windowed.start, "end": windowed.end}))?;
                map.end()
            }
        }
    }
}

fn serialize_number<S: Serializer>(digits: String, out: S) -> Result<S::Ok, S::Error> {
    serde_json::value::RawValue::from_string(digits).map_err(serde::ser::Error::custom)?.serialize(out)
}
