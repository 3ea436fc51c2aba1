//! What every value answers.

use super::entry::{Owner, Section, section};
use crate::error::{EvalError, Result};
use crate::limits::TextBuilder;
use crate::ops::compare;
use crate::value::{Kind, Kinds, Value};

pub(super) static COMPARABLE_METHODS: Section = section! {
    "Booleans, UUIDs and bytes", Owner::Values(Kinds::of(&[Kind::Bool, Kind::Uuid, Kind::Bytes]));
    /// -1, 0 or 1 as it sorts before, with or after `other`.
    "compareTo(other: value) -> integer" ["false.compareTo(true)" => "-1"] |c| compare(c.this, c.arg(0))? as i64;
};

pub(super) static METHODS: Section = section! { "Every value", Owner::Values(Kinds::NOT_NULL.without(Kind::BadText));
    /// Whether both are of one type and the same. Unlike `==`, it tells 1 from 1.0.
    "equals(other: any) -> boolean" ["{1, 'a'}.equals({1, 'a'})" => "true"] |c| c.this == c.arg(0);
    /// The text that Java gives for it.
    "toString() -> string" ["{'a': {1, 2}}.toString()" => r#""{a=[1, 2]}""#] |c| to_string(c.this)?;
    /// The hash that Java gives for it, with an integer as a `Long`.
    "hashCode() -> integer" ["'hello'.hashCode()" => "99162322"] |c| hash_code(c.this);
};

pub(super) fn to_string(value: &Value) -> Result {
    match value {
        Value::Str(_) => Ok(value.clone()),
        Value::BadText(_) => Err(EvalError::bad_text()),
        _ => {
            let mut text = TextBuilder::default();
            text.push_value(value).map(|()| text.finish())
        }
    }
}

pub(super) fn hash_code(value: &Value) -> i32 {
    let halves = |bits: u64| (bits ^ bits >> 32) as i32;
    let mix = |hash: i32, next: i32| hash.wrapping_mul(31).wrapping_add(next);
    match value {
        Value::Null => 0,
        Value::Bool(flag) => {
            if *flag {
                1231
            } else {
                1237
            }
        }
        Value::Int(number) => halves(*number as u64),
        Value::Float(number) => (if number.is_nan() { f32::NAN } else { *number }).to_bits() as i32,
        Value::Double(number) => halves((if number.is_nan() { f64::NAN } else { *number }).to_bits()),
        Value::Decimal(number) => {
            let (digits, scale) = number.as_bigint_and_scale();
            let magnitude = digits.iter_u32_digits().rev().fold(0, |hash, word| mix(hash, word as i32));
            mix(
                if num_traits::Signed::is_negative(&*digits) { magnitude.wrapping_neg() } else { magnitude },
                scale as i32,
            )
        }
        Value::Str(text) => text.encode_utf16().fold(0, |hash, unit| mix(hash, unit.into())),
        Value::Char(character) => *character as i32,
        Value::Bytes(bytes) | Value::BadText(bytes) => {
            bytes.iter().fold(1, |hash, &byte| mix(hash, (byte as i8).into()))
        }
        Value::Uuid(id) => halves(id.as_u64_pair().0 ^ id.as_u64_pair().1),
        Value::List(items) => items.iter().map(hash_code).fold(1, mix),
        Value::Set(items) => items.iter().map(hash_code).fold(0, i32::wrapping_add),
        Value::Map(map) => map.iter().map(|(key, value)| hash_code(key) ^ hash_code(value)).fold(0, i32::wrapping_add),
        Value::Entry(entry) => hash_code(&entry.0) ^ hash_code(&entry.1),
        Value::Windowed(windowed) => [windowed.start, windowed.end]
            .map(|bound| halves(bound as u64))
            .into_iter()
            .fold(hash_code(&windowed.key), mix),
        Value::Digits(digits) => hash_code(&digits.number),
    }
}
