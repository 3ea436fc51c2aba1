use std::ops::{Add, Div, Mul, Rem, Sub};

use super::{convert, decimal};
use crate::error::{EvalError, Result, describe};
use crate::limits::{TextBuilder, check_bytes};
use crate::syntax::{Arithmetic, Unary};
use crate::value::{Kind, Value};

/// Two numbers, promoted to the wider of their types.
pub(crate) enum Pair<'a> {
    Ints(i64, i64),
    Floats(f32, f32),
    Doubles(f64, f64),
    /// At least one is a decimal.
    Decimals(&'a Value, &'a Value),
}

#[inline]
pub(crate) fn promote<'a>(left: &'a Value, right: &'a Value) -> Option<Pair<'a>> {
    Some(match (left.plain(), right.plain()) {
        (Value::Int(a), Value::Int(b)) => Pair::Ints(*a, *b),
        (Value::Float(a), Value::Float(b)) => Pair::Floats(*a, *b),
        (Value::Float(a), Value::Int(b)) => Pair::Floats(*a, *b as f32),
        (Value::Int(a), Value::Float(b)) => Pair::Floats(*a as f32, *b),
        (Value::Decimal(_), other) | (other, Value::Decimal(_)) if other.kind().is_number() => {
            Pair::Decimals(left.plain(), right.plain())
        }
        (a, b) => Pair::Doubles(a.as_double()?, b.as_double()?),
    })
}

/// One of the two common kinds of number, which unlike a `Value` travels in registers.
#[derive(Clone, Copy)]
pub(crate) enum Quick {
    Int(i64),
    Double(f64),
}

impl Quick {
    #[inline(always)]
    pub fn of(value: &Value) -> Option<Quick> {
        match value.plain() {
            Value::Int(number) => Some(Quick::Int(*number)),
            Value::Double(number) => Some(Quick::Double(*number)),
            _ => None,
        }
    }

    /// The result, unless it is a failure or a power.
    #[inline(always)]
    pub fn apply(self, op: Arithmetic, right: Quick) -> Option<Quick> {
        let (a, b) = match (self, right) {
            (Quick::Int(a), Quick::Int(b)) => return checked(op, a, b).map(Quick::Int),
            (Quick::Double(a), Quick::Double(b)) => (a, b),
            (Quick::Int(a), Quick::Double(b)) => (a as f64, b),
            (Quick::Double(a), Quick::Int(b)) => (a, b as f64),
        };
        floating(op, a, b).map(Quick::Double)
    }

    #[inline(always)]
    pub fn into_value(self) -> Value {
        match self {
            Quick::Int(number) => Value::Int(number),
            Quick::Double(number) => Value::Double(number),
        }
    }
}

#[inline(always)]
fn checked(op: Arithmetic, a: i64, b: i64) -> Option<i64> {
    match op {
        Arithmetic::Add => a.checked_add(b),
        Arithmetic::Subtract => a.checked_sub(b),
        Arithmetic::Multiply => a.checked_mul(b),
        Arithmetic::Divide => a.checked_div(b),
        Arithmetic::Remainder => (b != 0).then(|| a.wrapping_rem(b)),
        Arithmetic::Power => None,
    }
}

#[inline(always)]
fn floating<F>(op: Arithmetic, a: F, b: F) -> Option<F>
where
    F: Add<Output = F> + Sub<Output = F> + Mul<Output = F> + Div<Output = F> + Rem<Output = F>,
{
    match op {
        Arithmetic::Add => Some(a + b),
        Arithmetic::Subtract => Some(a - b),
        Arithmetic::Multiply => Some(a * b),
        Arithmetic::Divide => Some(a / b),
        Arithmetic::Remainder => Some(a % b),
        Arithmetic::Power => None,
    }
}

/// The result if both operands are numbers.
#[inline]
pub(crate) fn on_numbers(op: Arithmetic, left: &Value, right: &Value) -> Option<Result> {
    Some(match promote(left, right)? {
        Pair::Ints(a, b) => integers(op, a, b).map(Value::Int),
        Pair::Floats(a, b) => Ok(floating(op, a, b).map_or_else(|| power(a.into(), b.into()).into(), Value::Float)),
        Pair::Doubles(a, b) => Ok(Value::Double(floating(op, a, b).unwrap_or_else(|| power(a, b)))),
        Pair::Decimals(a, b) if op == Arithmetic::Power && a.kind() != Kind::Decimal => {
            Ok(Value::Double(power(a.as_double()?, b.as_double()?)))
        }
        Pair::Decimals(a, b) => decimal::apply(op, a, b),
    })
}

#[inline]
pub(crate) fn integers(op: Arithmetic, a: i64, b: i64) -> Result<i64> {
    match op {
        // Spring raises integers as doubles and cuts the fraction off, so `2 ^ -1` is 0.
        Arithmetic::Power if a == 0 && b < 0 => Err(division_by_zero()),
        Arithmetic::Power => convert::truncate(power(a as f64, b as f64)).ok_or_else(EvalError::overflow),
        Arithmetic::Divide | Arithmetic::Remainder if b == 0 => Err(division_by_zero()),
        _ => checked(op, a, b).ok_or_else(EvalError::overflow),
    }
}

/// Java's `pow`, which unlike C's gives NaN for 1 to an infinite or NaN power.
pub(crate) fn power(base: f64, exponent: f64) -> f64 {
    if base.abs() == 1.0 && !exponent.is_finite() { f64::NAN } else { base.powf(exponent) }
}

#[cold]
pub(crate) fn division_by_zero() -> EvalError {
    EvalError::new("division-by-zero", "division by zero; test the divisor first: `n == 0 ? 0 : total / n`")
}

pub(crate) fn apply(op: Arithmetic, left: &Value, right: &Value) -> Result {
    if let Some(result) = on_numbers(op, left, right) {
        return result;
    }
    match (op, left, right.plain()) {
        (Arithmetic::Add, Value::Str(_), _) | (Arithmetic::Add, _, Value::Str(_)) => {
            let mut text = TextBuilder::default();
            convert::append(left, &mut text)?;
            convert::append(right, &mut text)?;
            Ok(text.finish())
        }
        (Arithmetic::Add, Value::List(a), Value::List(b)) => Ok(Value::list(a.iter().chain(b.iter()).cloned())),
        (Arithmetic::Multiply, Value::Str(text), Value::Int(count)) => repeat(text, *count),
        (Arithmetic::Subtract, Value::Str(text), Value::Int(by)) if super::utf16::length(text) == 1 => {
            let unit = text.encode_utf16().next().unwrap_or_default().wrapping_sub(*by as u16);
            Ok(String::from_utf16_lossy(&[unit]).into())
        }
        _ => Err(unsupported(op, left, right)),
    }
}

pub(crate) fn repeat(text: &str, count: i64) -> Result {
    let count = usize::try_from(count).map_err(|_| EvalError::invalid(format!("cannot repeat text {count} times")))?;
    check_bytes(text.len().saturating_mul(count))?;
    Ok(text.repeat(count).into())
}

#[cold]
fn unsupported(op: Arithmetic, left: &Value, right: &Value) -> EvalError {
    let symbol = op.symbol();
    let operands = [left, right];
    match operands.iter().position(|operand| matches!(operand.kind(), Kind::Null | Kind::BadText)) {
        Some(index) => EvalError::mismatch(index, operands[index], &format!("`{symbol}` needs a value")),
        None => {
            let advice = advice(op, left.kind(), right.kind());
            let message = format!("`{symbol}` cannot combine {} with {}{advice}", describe(left), describe(right));
            EvalError::new("type-mismatch", message)
        }
    }
}

pub(crate) fn advice(op: Arithmetic, left: Kind, right: Kind) -> &'static str {
    match (op, left, right) {
        (Arithmetic::Add, Kind::List, _) => "; add an item with `list.plus(item)`",
        (Arithmetic::Add, Kind::Map, _) => "; add a member with `map.with(key, value)`",
        (_, Kind::Str, _) | (_, _, Kind::Str) => "; read a number from text with `T(Double).parseDouble(text)`",
        _ => "",
    }
}

pub(crate) fn unary(op: Unary, operand: &Value) -> Result {
    match (op, operand.plain()) {
        (Unary::Not, _) => Ok(Value::Bool(!convert::to_bool(0, operand, "`not`")?)),
        (Unary::Plus, number) if number.kind().is_number() => Ok(number.clone()),
        (Unary::Minus, Value::Int(number)) => number.checked_neg().map(Value::Int).ok_or_else(EvalError::overflow),
        // Spring subtracts from zero, so `-0.0` is 0.0.
        (Unary::Minus, Value::Float(number)) => Ok(Value::Float(0.0 - number)),
        (Unary::Minus, Value::Double(number)) => Ok(Value::Double(0.0 - number)),
        (Unary::Minus, Value::Decimal(number)) => Ok(Value::decimal(-&**number)),
        _ => Err(EvalError::mismatch(0, operand, "a sign needs a number")),
    }
}
