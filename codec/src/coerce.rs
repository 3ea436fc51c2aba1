//! Which values fit which types. Every typed format writes by these rules, and none loses digits.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use bigdecimal::num_bigint::BigInt;
use bigdecimal::{BigDecimal, ToPrimitive};
use millrace_expr::json::MAX_DIGITS;
use millrace_expr::{Map, Value};
use uuid::Uuid;

use crate::error::Flaw;

/// The bytes of a decimal with [`MAX_DIGITS`] digits.
pub(crate) const MAX_DECIMAL_BYTES: usize = MAX_DIGITS * 5 / 12;

#[cold]
pub(crate) fn expected(what: &str, found: &Value) -> Flaw {
    Flaw::new(format!("expected {what}, but found {}", found.kind().described()))
}

/// A value for a message, cut short if it is long.
pub(crate) fn excerpt(value: &Value) -> String {
    let text = value.to_text();
    text.char_indices().nth(60).map_or_else(|| text.to_string(), |(cut, _)| format!("{}…", &text[..cut]))
}

#[cold]
pub(crate) fn unknown_name<'a>(what: &str, name: &Value, known: impl IntoIterator<Item = &'a str>) -> Flaw {
    let hint = millrace_expr::closest(&name.to_text(), known).map(|closest| format!("; did you mean `{closest}`?"));
    Flaw::new(format!("the schema has no {what} `{}`{}", excerpt(name), hint.unwrap_or_default()))
}

#[cold]
pub(crate) fn missing_field(name: &str) -> Flaw {
    Flaw::new("the field is missing and has no default").in_field(name)
}

#[inline]
pub(crate) fn boolean(value: &Value) -> Result<bool, Flaw> {
    value.as_bool().ok_or_else(|| expected("a boolean", value))
}

#[inline]
pub(crate) fn integer<T: TryFrom<i128>>(value: &Value) -> Result<T, Flaw> {
    let number = match value.plain() {
        Value::Int(number) => Some(i128::from(*number)),
        Value::Decimal(number) if number.fractional_digit_count() <= 0 => {
            (number.fractional_digit_count() > -40).then(|| number.to_i128()).flatten()
        }
        other if other.kind().is_number() => {
            return Err(expected("an integer", other).advising("`.longValue()` drops a fraction"));
        }
        other => return Err(expected("an integer", other)),
    };
    number.and_then(|number| T::try_from(number).ok()).ok_or_else(|| {
        let kind = if T::try_from(-1).is_ok() { "a signed" } else { "an unsigned" };
        Flaw::new(format!("{} does not fit {kind} {}-bit integer", excerpt(value), size_of::<T>() * 8))
    })
}

#[inline]
pub(crate) fn double(value: &Value) -> Result<f64, Flaw> {
    value.as_double().ok_or_else(|| expected("a number", value))
}

#[inline]
pub(crate) fn float(value: &Value) -> Result<f32, Flaw> {
    let number = double(value)?;
    if (number as f32).is_infinite() && number.is_finite() {
        return Err(Flaw::new(format!("{value} is too large for a 32-bit float")));
    }
    Ok(number as f32)
}

#[inline]
pub(crate) fn text(value: &Value) -> Result<Cow<'_, str>, Flaw> {
    match value {
        Value::Str(_) | Value::Char(_) | Value::Uuid(_) => Ok(value.to_text()),
        _ => Err(expected("a string", value)),
    }
}

/// Bytes, or the base64 text that JSON holds them as.
pub(crate) fn bytes(value: &Value) -> Result<Cow<'_, [u8]>, Flaw> {
    match value {
        Value::Bytes(bytes) | Value::BadText(bytes) => Ok(Cow::Borrowed(bytes)),
        Value::Str(text) => BASE64_STANDARD
            .decode(text.as_bytes())
            .map(Cow::Owned)
            .map_err(|_| Flaw::new("expected bytes, but found a string that is not base64")),
        _ => Err(expected("bytes", value)),
    }
}

pub(crate) fn uuid(value: &Value) -> Result<Uuid, Flaw> {
    match value {
        Value::Uuid(id) => Ok(*id),
        Value::Str(text) => text.parse().map_err(|_| Flaw::new(format!("`{}` is not a UUID", excerpt(value)))),
        _ => Err(expected("a UUID", value)),
    }
}

#[inline]
pub(crate) fn items(value: &Value) -> Result<&[Value], Flaw> {
    value.as_items().ok_or_else(|| expected("a list", value))
}

/// A map, or the map that JSON shows for an entry or a windowed key.
#[inline]
pub(crate) fn map(value: &Value) -> Result<Cow<'_, Map>, Flaw> {
    match value {
        Value::Map(map) => Ok(Cow::Borrowed(map)),
        Value::Entry(entry) => Ok(Cow::Owned(Map::from_iter([(entry.0.clone(), entry.1.clone())]))),
        Value::Windowed(windowed) => {
            let window = Value::map([("start", windowed.start.into()), ("end", windowed.end.into())]);
            Ok(Cow::Owned(Map::from_iter([("key", windowed.key.clone()), ("window", window)])))
        }
        _ => Err(expected("a map", value)),
    }
}

/// Any finite number, by the digits that it is written with.
pub(crate) fn decimal(value: &Value) -> Result<BigDecimal, Flaw> {
    let number = match value {
        Value::Decimal(number) => Some((**number).clone()),
        Value::Int(number) => Some((*number).into()),
        Value::Digits(digits) => digits.text.parse().ok(),
        Value::Float(_) | Value::Double(_) => value.to_string().parse().ok(),
        _ => return Err(expected("a decimal", value)),
    };
    number
        .filter(|number| number.fractional_digit_count().unsigned_abs() <= MAX_DIGITS as u64)
        .ok_or_else(|| Flaw::new(format!("{} is beyond the range of a decimal", excerpt(value))))
}

/// A number's digits at `scale`, which must hold it exactly, as big-endian two's complement.
pub(crate) fn unscaled(value: &Value, scale: i64, precision: Option<u64>) -> Result<Vec<u8>, Flaw> {
    let number = decimal(value)?;
    let scaled = number.with_scale(scale);
    if scaled != number {
        let value = excerpt(value);
        return Err(Flaw::new(format!(
            "{value} has more than {scale} decimal places; round it with #decimal(x, {scale})"
        )));
    }
    if let Some(precision) = precision.filter(|precision| scaled.digits() > *precision) {
        return Err(Flaw::new(format!("{} does not fit {precision} digits at scale {scale}", excerpt(value))));
    }
    Ok(scaled.into_bigint_and_scale().0.to_signed_bytes_be())
}

/// The inverse of [`unscaled`].
pub(crate) fn from_unscaled(bytes: &[u8], scale: i64) -> Result<Value, Flaw> {
    check_decimal(bytes, scale)?;
    Ok(Value::decimal(BigDecimal::new(BigInt::from_signed_bytes_be(bytes), scale)))
}

pub(crate) fn check_decimal(bytes: &[u8], scale: i64) -> Result<(), Flaw> {
    if bytes.len() > MAX_DECIMAL_BYTES || scale.unsigned_abs() > MAX_DIGITS as u64 {
        return Err(Flaw::new(format!("the decimal has more than {MAX_DIGITS} digits")));
    }
    Ok(())
}
