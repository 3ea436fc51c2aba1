//! Values as text, the way Java's `toString` writes them.

use std::borrow::Cow;
use std::fmt::{self, Write};

use bigdecimal::BigDecimal;

use super::Value;

impl Value {
    /// The `Display` text, borrowed if the value is a string. This is also a map key's name in JSON.
    #[inline]
    pub fn to_text(&self) -> Cow<'_, str> {
        match self {
            Value::Str(text) => Cow::Borrowed(text),
            other => Cow::Owned(other.to_string()),
        }
    }

    /// Writes the `Display` text without going through a formatter.
    pub fn write_text(&self, out: &mut impl Write) -> fmt::Result {
        match self {
            Value::Null => out.write_str("null"),
            Value::Bool(flag) => out.write_str(if *flag { "true" } else { "false" }),
            Value::Int(number) => out.write_str(itoa::Buffer::new().format(*number)),
            Value::Float(number) => {
                write_floating(f64::from(*number), f32::MANTISSA_DIGITS, zmij::Buffer::new().format(*number), out)
            }
            Value::Double(number) => {
                write_floating(*number, f64::MANTISSA_DIGITS, zmij::Buffer::new().format(*number), out)
            }
            Value::Decimal(number) => write_decimal(number, out),
            Value::Str(text) => out.write_str(text),
            Value::Char(character) => out.write_char(*character),
            Value::Bytes(bytes) => write_bytes(bytes, out),
            Value::BadText(bytes) => out.write_str(&String::from_utf8_lossy(bytes)),
            Value::Uuid(id) => write!(out, "{id}"),
            Value::List(items) | Value::Set(items) => {
                out.write_char('[')?;
                for (at, item) in items.iter().enumerate() {
                    out.write_str(if at == 0 { "" } else { ", " })?;
                    item.write_text(out)?;
                }
                out.write_char(']')
            }
            Value::Map(map) => {
                out.write_char('{')?;
                for (at, (key, value)) in map.iter().enumerate() {
                    write!(out, "{}{key}={value}", if at == 0 { "" } else { ", " })?;
                }
                out.write_char('}')
            }
            Value::Entry(entry) => write!(out, "{}={}", entry.0, entry.1),
            Value::Windowed(windowed) => write!(out, "[{}@{}/{}]", windowed.key, windowed.start, windowed.end),
            Value::Digits(digits) => digits.number.write_text(out),
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_text(f)
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Value::Null | Value::Bool(_) | Value::Int(_) | Value::Double(_) => self.write_text(f),
            Value::Str(text) => write!(f, "{text:?}"),
            Value::List(items) => write!(f, "{items:?}"),
            Value::Map(map) => write!(f, "{map:?}"),
            Value::Digits(digits) => f.write_str(&digits.text),
            _ => write!(f, "{:?}({self})", self.kind()),
        }
    }
}

/// Java writes plain digits from 0.001 up to ten million, and `1.0E7` beyond.
fn write_floating(number: f64, mantissa_bits: u32, shortest: &str, out: &mut impl Write) -> fmt::Result {
    if number.is_nan() {
        return out.write_str("NaN");
    }
    if number.is_infinite() {
        return out.write_str(if number < 0.0 { "-Infinity" } else { "Infinity" });
    }
    if number == 0.0 || (1e-3..1e7).contains(&number.abs()) {
        return out.write_str(shortest);
    }
    let longer = longer_digits(number.abs(), mantissa_bits, shortest);
    let digits = longer.as_deref().unwrap_or(shortest);
    let (mantissa, exponent) = digits.split_once('e').unwrap_or((digits, "0"));
    let mantissa = mantissa.trim_start_matches('-');
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let all_digits = [whole, fraction].concat();
    let digits = all_digits.trim_start_matches('0');
    let leading_zeros = all_digits.len() - digits.len();
    let exponent = exponent.parse().unwrap_or(0) + whole.len() as i32 - 1 - leading_zeros as i32;
    let (first, rest) = digits.trim_end_matches('0').split_at(1);
    let sign = if number < 0.0 { "-" } else { "" };
    write!(out, "{sign}{first}.{}E{exponent}", if rest.is_empty() { "0" } else { rest })
}

/// Java 17 writes more than the shortest digits for whole numbers below 2^63, and two for the least numbers of all.
fn longer_digits(magnitude: f64, mantissa_bits: u32, shortest: &str) -> Option<String> {
    if magnitude < 1e-40 && !shortest.contains('.') {
        return Some(format!("{magnitude:.1e}"));
    }
    let whole = (magnitude.fract() == 0.0 && magnitude < i64::MAX as f64).then_some(magnitude as u64)?;
    let insignificant = 10u64.pow((1u64 << whole.ilog2().saturating_sub(mantissa_bits + 1)).ilog10());
    Some(((whole + insignificant / 2) / insignificant * insignificant).to_string())
}

/// Plain digits, unless the scale is negative or the number is below a millionth.
fn write_decimal(number: &BigDecimal, out: &mut impl Write) -> fmt::Result {
    let (unscaled, scale) = number.as_bigint_and_scale();
    let exponent = number.digits() as i64 - 1 - scale;
    if scale >= 0 && exponent >= -6 {
        return out.write_str(&number.to_plain_string());
    }
    let digits = unscaled.magnitude().to_string();
    let (first, rest) = digits.split_at(1);
    let sign = if number.sign() == bigdecimal::num_bigint::Sign::Minus { "-" } else { "" };
    write!(out, "{sign}{first}{}{rest}E{exponent:+}", if rest.is_empty() { "" } else { "." })
}

/// As Kafka's `Bytes` prints itself.
fn write_bytes(bytes: &[u8], out: &mut impl Write) -> fmt::Result {
    bytes.iter().try_for_each(|&byte| match byte {
        b' '..=b'~' if byte != b'\\' => out.write_char(char::from(byte)),
        _ => write!(out, "\\x{byte:02X}"),
    })
}
