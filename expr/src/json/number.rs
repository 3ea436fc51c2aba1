//! JSON numbers as values.

use bigdecimal::BigDecimal;

use super::error::{Fault, Problem};
use super::scan;
use crate::Value;

/// A double holds any decimal of this many digits, and is written back with the same ones.
const EXACT_DIGITS: usize = 15;
const POWERS_OF_TEN: [f64; EXACT_DIGITS] =
    [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14];

/// Reads the number at `start` of the padded text into `into`, and gives its end.
#[inline(always)]
pub(super) fn read(padded: &[u8], text: &str, start: usize, into: &mut Value) -> Result<usize, Fault> {
    let negative = padded[start] == b'-';
    let first = start + usize::from(negative);
    let (whole, point) = add_digits(padded, first, 0);
    let whole_digits = point - first;
    let well_formed = whole_digits == 1 || (whole_digits > 1 && padded[first] != b'0');

    if padded[point] == b'.' {
        let (digits, end) = add_digits(padded, point + 1, whole);
        let scale = end - point - 1;
        let written_the_same = scale == 1 || (scale > 1 && padded[end - 1] != b'0' && (whole > 0 || scale <= 4));
        if well_formed && written_the_same && whole_digits + scale <= EXACT_DIGITS && padded[end] | 0x20 != b'e' {
            // Both are exact, so their quotient is the nearest double.
            let size = digits as f64 / POWERS_OF_TEN[scale];
            *into = Value::Double(if negative { -size } else { size });
            return Ok(end);
        }
    } else if well_formed && whole_digits <= 18 && padded[point] | 0x20 != b'e' && (whole != 0 || !negative) {
        *into = Value::Int(if negative { -whole } else { whole });
        return Ok(point);
    }
    read_unusual(padded, text, start, into)
}

#[inline(always)]
fn add_digits(padded: &[u8], mut at: usize, mut number: i64) -> (i64, usize) {
    while padded[at].is_ascii_digit() {
        number = number.wrapping_mul(10).wrapping_add(i64::from(padded[at] - b'0'));
        at += 1;
    }
    (number, at)
}

#[inline(never)]
fn read_unusual(padded: &[u8], text: &str, start: usize, into: &mut Value) -> Result<usize, Fault> {
    let end = scan::number(padded, start)?;
    let digits = &text[start..end];
    *into = if digits.bytes().any(|byte| matches!(byte, b'.' | b'e' | b'E')) {
        let number: f64 = fast_float2::parse(digits).map_err(|_| Problem::Digit.at(start))?;
        let written_the_same = number.is_finite() && zmij::Buffer::new().format_finite(number) == digits;
        if written_the_same { Value::Double(number) } else { Value::digits(digits, Value::Double(number)) }
    } else {
        match digits.parse() {
            Ok(0) if digits == "-0" => Value::digits(digits, Value::Int(0)),
            Ok(number) => Value::Int(number),
            Err(_) => Value::decimal(digits.parse::<BigDecimal>().map_err(|_| Problem::Digit.at(start))?),
        }
    };
    Ok(end)
}
