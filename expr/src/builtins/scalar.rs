//! Booleans, UUIDs and bytes.

use uuid::Uuid;

use super::Type;
use super::entry::{Owner, Section, section};
use crate::error::{EvalError, Result, shorten};
use crate::ops::convert;
use crate::value::{Kind, Kinds, Value};

pub(super) static BOOLEAN_METHODS: Section = section! { "Booleans", Owner::Values(Kinds::of(&[Kind::Bool]));
    /// The boolean itself.
    "booleanValue() -> boolean" ["true.booleanValue()" => "true"] |c| c.this;
};

pub(super) static BOOLEAN_STATICS: Section = section! { "T(Boolean)", Owner::Types(&[Type::Boolean]);
    /// Whether the text is `true`, in any letter case. Null is false.
    "parseBoolean(text: any) -> boolean" ["T(Boolean).parseBoolean('TRUE')" => "true"] |c| says_true(c.arg(0));
    /// The same as `parseBoolean`.
    "valueOf(text: any) -> boolean" ["T(Boolean).valueOf('yes')" => "false"] |c| says_true(c.arg(0));
    /// As text.
    "toString(x: boolean) -> string" ["T(Boolean).toString(true)" => r#""true""#] |c| c.flag(0).to_string();
    /// -1, 0 or 1, with false before true.
    "compare(x: boolean, y: boolean) -> integer" ["T(Boolean).compare(true, false)" => "1"] |c| c.flag(0).cmp(&c.flag(1)) as i64;
    /// Whether both are true.
    "logicalAnd(x: boolean, y: boolean) -> boolean" ["T(Boolean).logicalAnd(true, false)" => "false"] |c| c.flag(0) && c.flag(1);
    /// Whether either is true.
    "logicalOr(x: boolean, y: boolean) -> boolean" ["T(Boolean).logicalOr(true, false)" => "true"] |c| c.flag(0) || c.flag(1);
    /// Whether exactly one is true.
    "logicalXor(x: boolean, y: boolean) -> boolean" ["T(Boolean).logicalXor(true, true)" => "false"] |c| c.flag(0) != c.flag(1);
    /// The same as `x.hashCode()`.
    "hashCode(x: boolean) -> integer" ["T(Boolean).hashCode(true)" => "1231"] |c| super::object::hash_code(c.arg(0));
    /// True.
    "TRUE -> boolean" ["T(Boolean).TRUE.equals(null)" => "false"] |_| true;
    /// False.
    "FALSE -> boolean" ["T(Boolean).FALSE" => "false"] |_| false;
};

pub(super) static UUID_METHODS: Section = section! { "UUIDs", Owner::Values(Kinds::of(&[Kind::Uuid]));
    /// The first 64 bits.
    "getMostSignificantBits() -> integer" ["T(UUID).fromString('0-0-1-0-2').getMostSignificantBits()" => "1"]
        |c| halves(c.this).0 as i64;
    /// The last 64 bits.
    "getLeastSignificantBits() -> integer" ["T(UUID).fromString('0-0-1-0-2').getLeastSignificantBits()" => "2"]
        |c| halves(c.this).1 as i64;
    /// The version number.
    "version() -> integer" ["T(UUID).randomUUID().version()" => "4"] |c| (halves(c.this).0 >> 12 & 0xf) as i64;
    /// The variant number; 2 is the usual one.
    "variant() -> integer" ["T(UUID).randomUUID().variant()" => "2"]
        |c| match halves(c.this).1 >> 61 { 0..4 => 0, 4..6 => 2, variant => variant as i64 };
};

pub(super) static UUID_STATICS: Section = section! { "T(UUID)", Owner::Types(&[Type::Uuid]);
    /// The UUID that the text spells.
    "fromString(text: string) -> UUID" ["T(UUID).fromString('1-2-3-4-5')" => r#""00000001-0002-0003-0004-000000000005""#]
        |c| parse_uuid(c.str(0))?;
    /// The version 3 UUID of the bytes: the same each time.
    "nameUUIDFromBytes(name: bytes) -> UUID"
        ["T(UUID).nameUUIDFromBytes('a'.getBytes())" => r#""0cc175b9-c0f1-36a8-b1c3-99e269772661""#]
        |c| uuid::Builder::from_md5_bytes(<md5::Md5 as md5::Digest>::digest(c.bytes(0)).into()).into_uuid();
    /// A random UUID. A record that is processed again gets another.
    "randomUUID() -> UUID" ["T(UUID).randomUUID().toString().length()" => "36"].random() |_| Uuid::new_v4();
};

pub(super) static BYTES_METHODS: Section = section! { "Bytes", Owner::Values(Kinds::of(&[Kind::Bytes]));
    /// The number of bytes.
    "length() -> integer" ["'ab'.getBytes().length" => "2"].free()
        |c| if let Value::Bytes(bytes) = c.this { bytes.len() } else { 0 };
    /// The bytes themselves, as Kafka's `Bytes` gives them.
    "get() -> bytes" ["T(Bytes).wrap('ab'.getBytes()).get()[0]" => "97"].free() |c| c.this;
};

pub(super) static BYTES_STATICS: Section = section! { "T(Bytes)", Owner::Types(&[Type::Bytes]);
    /// The bytes themselves, or those of a list of integers.
    "wrap(bytes: any) -> bytes" ["T(Bytes).wrap({97, 10}).toString()" => r#""a\\x0A""#] |c| wrap(c.arg(0))?;
    /// No bytes.
    "EMPTY -> bytes" ["T(Bytes).EMPTY.length" => "0"] |_| Value::bytes(Vec::new());
};

fn says_true(value: &Value) -> bool {
    convert::to_string(value).is_some_and(|text| text.to_text().eq_ignore_ascii_case("true"))
}

fn halves(value: &Value) -> (u64, u64) {
    if let Value::Uuid(id) = value { id.as_u64_pair() } else { (0, 0) }
}

/// Like Java, it takes five groups of any length, and keeps the low bits of each.
fn parse_uuid(text: &str) -> Result<Uuid> {
    let groups: Vec<&str> = text.splitn(6, '-').collect();
    let bits = groups.iter().zip([32, 16, 16, 16, 48]).try_fold(0u128, |all, (group, width)| {
        Some(all << width | i64::from_str_radix(group, 16).ok()? as u128 & ((1 << width) - 1))
    });
    let id = bits.filter(|_| groups.len() == 5 && text.len() <= 36).map(Uuid::from_u128);
    id.ok_or_else(|| EvalError::invalid(format!("'{}' is not a UUID", shorten(text))))
}

fn wrap(value: &Value) -> Result {
    let byte = |item: &Value| Some(i8::try_from(item.as_int()?).ok()? as u8);
    match value {
        Value::Bytes(_) | Value::Null => Some(value.clone()),
        _ => value.as_items().and_then(|items| items.iter().map(byte).collect::<Option<Vec<u8>>>()).map(Value::bytes),
    }
    .ok_or_else(|| EvalError::mismatch(0, value, "`wrap` needs bytes, or a list of integers from -128 to 127"))
}
