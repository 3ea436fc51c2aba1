//! Numbers in canonical keys. All kinds share one decimal form, which sorts by value.
//!
//! After the sign's tag come the power of ten, the digits in pairs without trailing zeros, and whether it is an
//! integer, since `7` differs from `7.0`. A negative number has all those bits inverted.

use std::fmt::Write;

use bigdecimal::BigDecimal;
use millrace_expr::Value;
use millrace_expr::json::MAX_DIGITS;
use smallvec::SmallVec;

const NEGATIVE_INFINITY: u8 = 0x10;
const NEGATIVE: u8 = 0x11;
const NEGATIVE_ZERO: u8 = 0x12;
const INTEGER_ZERO: u8 = 0x13;
const FRACTION_ZERO: u8 = 0x14;
const POSITIVE: u8 = 0x15;
const INFINITY: u8 = 0x16;
const NOT_A_NUMBER: u8 = 0x17;

const END_OF_INTEGER: u8 = 0;
const END_OF_FRACTION: u8 = 1;
const FIRST_PAIR: u8 = 2;

pub(super) fn write(number: &Value, out: &mut Vec<u8>) {
    match number {
        Value::Int(integer) => write_digits(itoa::Buffer::new().format(*integer), 0, true, out),
        Value::Decimal(decimal) => {
            let (unscaled, scale) = decimal.as_bigint_and_scale();
            write_digits(&unscaled.to_string(), scale.saturating_neg(), scale <= 0, out);
        }
        _ => match number.as_double().unwrap_or(f64::NAN) {
            f64::INFINITY => out.push(INFINITY),
            f64::NEG_INFINITY => out.push(NEGATIVE_INFINITY),
            double if double.is_nan() => out.push(NOT_A_NUMBER),
            _ => {
                // The shortest digits that tell it from its neighbours, as JSON has them.
                let text = number.to_string();
                let (mantissa, exponent) = text.split_once('E').unwrap_or((&text, "0"));
                let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
                let exponent = exponent.parse().unwrap_or(0) - fraction.len() as i64;
                write_digits(&[whole, fraction].concat(), exponent, false, out);
            }
        },
    }
}

/// Writes `signed` times ten to the `exponent`.
#[inline]
fn write_digits(signed: &str, exponent: i64, is_integer: bool, out: &mut Vec<u8>) {
    let negative = signed.starts_with('-');
    let digits = &signed.as_bytes()[usize::from(negative)..];
    let is_significant = |digit: &u8| *digit != b'0';
    let (Some(first), Some(last)) = (digits.iter().position(is_significant), digits.iter().rposition(is_significant))
    else {
        return out.push(match (is_integer, negative) {
            (true, _) => INTEGER_ZERO,
            (false, true) => NEGATIVE_ZERO,
            (false, false) => FRACTION_ZERO,
        });
    };
    out.push(if negative { NEGATIVE } else { POSITIVE });
    let start = out.len();
    match exponent.saturating_add((digits.len() - first) as i64) {
        magnitude @ -127..=126 => out.push((magnitude + 128) as u8),
        magnitude => {
            out.push(if magnitude < 0 { 0 } else { 0xFF });
            out.extend_from_slice(&magnitude.to_be_bytes());
        }
    }
    let pairs = digits[first..=last].chunks(2);
    out.extend(pairs.map(|pair| FIRST_PAIR + (pair[0] - b'0') * 10 + pair.get(1).map_or(0, |digit| digit - b'0')));
    out.push(if is_integer { END_OF_INTEGER } else { END_OF_FRACTION });
    if negative {
        out[start..].iter_mut().for_each(|byte| *byte = !*byte);
    }
}

pub(super) fn read(tag: u8, input: &mut &[u8]) -> Option<Value> {
    Some(match tag {
        NEGATIVE_INFINITY => Value::Double(f64::NEG_INFINITY),
        NEGATIVE_ZERO => Value::Double(-0.0),
        INTEGER_ZERO => Value::Int(0),
        FRACTION_ZERO => Value::Double(0.0),
        INFINITY => Value::Double(f64::INFINITY),
        NOT_A_NUMBER => Value::Double(f64::NAN),
        NEGATIVE | POSITIVE => read_digits(tag == NEGATIVE, input)?,
        _ => return None,
    })
}

fn read_digits(negative: bool, input: &mut &[u8]) -> Option<Value> {
    let mut next = || input.split_off_first().map(|byte| if negative { !byte } else { *byte });
    let magnitude = match next()? {
        0 | 0xFF => (0..8).try_fold(0, |magnitude: i64, _| Some(magnitude << 8 | i64::from(next()?)))?,
        biased => i64::from(biased) - 128,
    };
    let mut digits = SmallVec::<[u8; 32]>::new();
    let is_integer = loop {
        match next()? {
            end @ (END_OF_INTEGER | END_OF_FRACTION) => break end == END_OF_INTEGER,
            pair @ FIRST_PAIR..102 => digits.extend([(pair - FIRST_PAIR) / 10, (pair - FIRST_PAIR) % 10]),
            _ => return None,
        }
    };
    if digits.last()? == &0 {
        digits.pop();
    }
    if is_integer && (1..=19).contains(&magnitude) {
        let padded = digits.iter().chain(std::iter::repeat(&0)).take(magnitude as usize);
        let size = padded.fold(0, |size, &digit| size * 10 + i128::from(digit));
        if let Ok(integer) = i64::try_from(if negative { -size } else { size }) {
            return Some(Value::Int(integer));
        }
    }

    let mut text = String::from(if negative { "-" } else { "" });
    text.extend(digits.iter().map(|digit| char::from(b'0' + digit)));
    let exponent = magnitude.checked_sub(digits.len() as i64)?;
    write!(text, "e{exponent}").ok()?;
    let exact: BigDecimal = text.parse().ok()?;
    if !is_integer && (-400..400).contains(&magnitude) {
        let double = Value::Double(text.parse().ok()?);
        if double.to_string().parse().is_ok_and(|shortest: BigDecimal| shortest == exact) {
            return Some(double);
        }
    }
    let expands = (0..=MAX_DIGITS as i64).contains(&exponent);
    Some(Value::decimal(if expands { exact.with_scale(i64::from(!is_integer)) } else { exact }))
}
