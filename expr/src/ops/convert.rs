//! The conversions that Spring makes unasked: of arguments, conditions, indexes and the operands of text's `+`.

use crate::error::{EvalError, Result};
use crate::limits::TextBuilder;
use crate::value::{Kind, Value};

/// Appends a value as `'' + value` writes it. Unlike `toString()`, that joins a list's items with commas.
#[inline]
pub(crate) fn append(value: &Value, text: &mut TextBuilder) -> Result<()> {
    match value {
        Value::Str(string) => text.push(string),
        Value::Set(items) if matches!(items.first(), Some(Value::Entry(_))) => text.push_value(value),
        Value::List(items) | Value::Set(items) => append_items(items, text),
        Value::Bytes(bytes) => append_items(&signed_bytes(bytes), text),
        Value::BadText(_) => Err(EvalError::bad_text()),
        _ => text.push_value(value),
    }
}

fn append_items(items: &[Value], text: &mut TextBuilder) -> Result<()> {
    for (at, item) in items.iter().enumerate() {
        if matches!(item.kind(), Kind::Map | Kind::Entry) {
            let message = "a list of maps cannot be joined as text; write `#toJson(list)` or `list.toString()`";
            return Err(EvalError::new("type-mismatch", message));
        }
        text.push(if at == 0 { "" } else { "," })?;
        append(item, text)?;
    }
    Ok(())
}

/// Bytes as the integers that Java sees.
pub(crate) fn signed_bytes(bytes: &[u8]) -> Vec<Value> {
    bytes.iter().map(|&byte| Value::Int((byte as i8).into())).collect()
}

pub(crate) fn to_string(value: &Value) -> Option<Value> {
    if value.is_null() || matches!(first_item(value).kind(), Kind::Map | Kind::Entry | Kind::Windowed) {
        return None;
    }
    let mut text = TextBuilder::default();
    append(value, &mut text).ok().map(|()| text.finish())
}

/// A list stands for its first item where one value is wanted.
pub(crate) fn first_item(value: &Value) -> &Value {
    value.as_items().and_then(<[Value]>::first).map_or(value.plain(), first_item)
}

/// The whole part of a double, if it fits.
pub(crate) fn truncate(number: f64) -> Option<i64> {
    num_traits::ToPrimitive::to_i64(&number)
}

pub(crate) fn to_int(value: &Value) -> Option<i64> {
    match first_item(value) {
        Value::Int(number) => Some(*number),
        Value::Char(character) => Some(u32::from(*character).into()),
        Value::Str(text) => decode_int(&text.split_whitespace().collect::<String>(), 10),
        Value::Decimal(number) => super::decimal::whole_part(number),
        other => other.as_double().and_then(|number| if number.is_nan() { Some(0) } else { truncate(number) }),
    }
}

/// An integer in hexadecimal after `0x` or `#`, and otherwise in `radix`.
pub(crate) fn decode_int(text: &str, radix: u32) -> Option<i64> {
    let (sign, unsigned) = text.split_at(usize::from(text.starts_with(['-', '+'])));
    let hex = ["0x", "0X", "#"].iter().find_map(|prefix| unsigned.strip_prefix(prefix));
    let digits = hex.unwrap_or(unsigned);
    let signed = format!("{}{digits}", if sign == "-" { '-' } else { '+' });
    i64::from_str_radix(&signed, if hex.is_some() { 16 } else { radix }).ok()
}

pub(crate) fn to_double(value: &Value) -> Option<f64> {
    match first_item(value) {
        Value::Str(text) => parse_floating(&text.split_whitespace().collect::<String>()),
        Value::Char(character) => Some(u32::from(*character).into()),
        other => other.as_double(),
    }
}

/// As Java's `parseDouble`, less its hexadecimal form.
pub(crate) fn parse_floating<F: std::str::FromStr>(text: &str) -> Option<F> {
    let text = text.trim_matches(|character| character <= ' ');
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    match unsigned {
        "NaN" | "Infinity" => text.parse().ok(),
        _ if unsigned.starts_with(|first: char| first.is_ascii_digit() || first == '.') => {
            text.strip_suffix(['d', 'D', 'f', 'F']).unwrap_or(text).parse().ok()
        }
        _ => None,
    }
}

pub(crate) fn to_char(value: &Value) -> Option<char> {
    match first_item(value) {
        Value::Char(character) => Some(*character),
        Value::Str(text) => text.parse().ok(),
        Value::Int(code) => char::from_u32(u32::try_from(*code).ok()?),
        _ => None,
    }
}

pub(crate) fn as_bool(value: &Value) -> Option<bool> {
    match first_item(value) {
        Value::Bool(flag) => Some(*flag),
        Value::Str(text) => match text.trim().to_ascii_lowercase().as_str() {
            "true" | "on" | "yes" | "1" => Some(true),
            "false" | "off" | "no" | "0" => Some(false),
            _ => None,
        },
        _ => None,
    }
}

/// The operand at `index` of `user` as a condition.
pub(crate) fn to_bool(index: usize, value: &Value, user: &str) -> Result<bool> {
    as_bool(value).ok_or_else(|| EvalError::mismatch(index, value, &format!("{user} needs true or false")))
}
