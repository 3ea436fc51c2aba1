//! Exact decimals with the scales of Java's `BigDecimal`, kept small enough to compute with quickly.

use std::borrow::Cow;

use bigdecimal::num_bigint::BigInt;
use bigdecimal::{BigDecimal, RoundingMode};
use num_traits::{Signed, ToPrimitive, Zero};

use super::arithmetic::division_by_zero;
use super::convert;
use crate::error::{EvalError, Result, describe, shorten};
use crate::limits::MAX_DECIMAL_DIGITS;
use crate::syntax::Arithmetic;
use crate::value::Value;

const MAX_BITS: u64 = MAX_DECIMAL_DIGITS as u64 * 3322 / 1000;

/// Any number as a decimal. A double counts as its text does, so 0.1 is exactly a tenth.
pub(crate) fn of(number: &Value) -> Result<Cow<'_, BigDecimal>> {
    match number.plain() {
        Value::Decimal(number) => check(number).map(|()| Cow::Borrowed(&**number)),
        Value::Int(number) => Ok(Cow::Owned((*number).into())),
        Value::Float(_) | Value::Double(_) => parse(&number.to_string()).map(Cow::Owned),
        other => Err(EvalError::new("type-mismatch", format!("{} is not a number", describe(other)))),
    }
}

pub(crate) fn parse(text: &str) -> Result<BigDecimal> {
    if text.len() > 2 * MAX_DECIMAL_DIGITS {
        return Err(too_long());
    }
    let well_formed = convert::parse_floating::<f64>(text).is_some();
    let number: Option<BigDecimal> = if well_formed { text.parse().ok() } else { None };
    let number = number.ok_or_else(|| EvalError::invalid(format!("'{}' is not a decimal number", shorten(text))))?;
    check(&number).map(|()| number)
}

fn check(number: &BigDecimal) -> Result<()> {
    let (digits, scale) = number.as_bigint_and_scale();
    if digits.bits() > MAX_BITS { Err(too_long()) } else { check_scale(scale) }
}

pub(crate) fn check_scale(scale: i64) -> Result<()> {
    if scale.unsigned_abs() > MAX_DECIMAL_DIGITS as u64 { Err(too_long()) } else { Ok(()) }
}

#[cold]
fn too_long() -> EvalError {
    let message =
        format!("a decimal has more than the limit of {MAX_DECIMAL_DIGITS} digits; round it: `#decimal(x, 2)`");
    EvalError::new("result-too-large", message)
}

pub(crate) fn finish(number: BigDecimal) -> Result {
    check(&number).map(|()| Value::decimal(number))
}

pub(crate) fn whole_part(number: &BigDecimal) -> Option<i64> {
    check(number).ok().and_then(|()| number.with_scale(0).to_i64())
}

fn ten_to(power: i64) -> BigInt {
    BigInt::from(10).pow(power.max(0) as u32)
}

pub(crate) fn apply(op: Arithmetic, left: &Value, right: &Value) -> Result {
    let (left, right) = (of(left)?, of(right)?);
    let ((a, a_scale), (b, b_scale)) = (left.as_bigint_and_scale(), right.as_bigint_and_scale());
    let scale = a_scale.max(b_scale);
    let aligned = || (&*a * ten_to(scale - a_scale), &*b * ten_to(scale - b_scale));
    finish(match op {
        Arithmetic::Multiply => BigDecimal::new(&*a * &*b, a_scale + b_scale),
        Arithmetic::Divide => divide(&left, &right, scale, Some(RoundingMode::HalfEven))?,
        Arithmetic::Remainder if b.is_zero() => return Err(division_by_zero()),
        Arithmetic::Power => {
            let exponent = whole_part(&right).and_then(|exponent| u32::try_from(exponent).ok());
            let exponent = exponent.ok_or_else(|| EvalError::invalid("the power of a decimal must be 0 or more"))?;
            if a.bits().saturating_sub(1) * u64::from(exponent) > MAX_BITS {
                return Err(too_long());
            }
            BigDecimal::new(a.pow(exponent), a_scale * i64::from(exponent))
        }
        Arithmetic::Add | Arithmetic::Subtract | Arithmetic::Remainder => {
            let (a, b) = aligned();
            match op {
                Arithmetic::Add => BigDecimal::new(a + b, scale),
                Arithmetic::Subtract => BigDecimal::new(a - b, scale),
                _ => shed_zeros(BigDecimal::new(a % b, scale), a_scale),
            }
        }
    })
}

/// Drops trailing zeros, down to `least_scale`.
pub(crate) fn shed_zeros(number: BigDecimal, least_scale: i64) -> BigDecimal {
    let needed = if number.is_zero() { least_scale } else { number.normalized().fractional_digit_count() };
    number.with_scale(needed.max(least_scale))
}

/// The quotient to `scale` places. With no `rounding` it must be exact.
pub(crate) fn divide(
    left: &BigDecimal,
    right: &BigDecimal,
    scale: i64,
    rounding: Option<RoundingMode>,
) -> Result<BigDecimal> {
    check_scale(scale)?;
    let ((a, a_scale), (b, b_scale)) = (left.as_bigint_and_scale(), right.as_bigint_and_scale());
    if b.is_zero() {
        return Err(division_by_zero());
    }
    let shift = scale + 1 + b_scale - a_scale;
    let (dividend, divisor) = (&*a * ten_to(shift), &*b * ten_to(-shift));
    // One more digit, and a last one that says only whether anything remains, decide every rounding.
    let remains = (&dividend % &divisor).signum() * divisor.signum();
    round(&BigDecimal::new(dividend / divisor * 10 + remains, scale + 2), scale, rounding)
}

/// The number to `scale` places. With no `rounding` nothing may be lost.
pub(crate) fn round(number: &BigDecimal, scale: i64, rounding: Option<RoundingMode>) -> Result<BigDecimal> {
    check_scale(scale)?;
    let rounded = number.with_scale_round(scale, rounding.unwrap_or(RoundingMode::Down));
    if rounding.is_none() && rounded != *number {
        return Err(EvalError::invalid("the result is not exact; give a scale and a rounding mode, such as 'HALF_UP'"));
    }
    Ok(rounded)
}
