use std::cmp::Ordering;

use super::arithmetic::{Pair, promote};
use super::{decimal, utf16};
use crate::error::{EvalError, Result, describe};
use crate::syntax::Comparison;
use crate::value::{Kind, Value};

impl Comparison {
    #[inline(always)]
    fn holds<T: PartialOrd>(self, a: T, b: T) -> bool {
        match self {
            Comparison::Equal => a == b,
            Comparison::NotEqual => a != b,
            Comparison::Less => a < b,
            Comparison::LessOrEqual => a <= b,
            Comparison::Greater => a > b,
            Comparison::GreaterOrEqual => a >= b,
        }
    }

    #[inline(always)]
    pub(crate) fn is_equality(self) -> bool {
        matches!(self, Comparison::Equal | Comparison::NotEqual)
    }
}

/// The common cases, which take constant time, cannot fail and are inlined into the evaluator.
#[inline(always)]
pub(crate) fn quick(op: Comparison, left: &Value, right: &Value) -> Option<bool> {
    const MAX_QUICK_BYTES: usize = 256;
    Some(match (left.plain(), right.plain()) {
        (Value::Int(a), Value::Int(b)) => op.holds(a, b),
        (Value::Double(a), Value::Double(b)) => op.holds(a, b),
        (Value::Double(a), Value::Int(b)) => op.holds(*a, *b as f64),
        (Value::Int(a), Value::Double(b)) => op.holds(*a as f64, *b),
        (Value::Str(a), Value::Str(b)) if op.is_equality() && b.len() <= MAX_QUICK_BYTES => op.holds(a == b, true),
        (Value::Bool(a), Value::Bool(b)) => op.holds(a, b),
        (Value::Null, _) | (_, Value::Null) => op.holds(!left.is_null(), !right.is_null()),
        _ => return None,
    })
}

pub(crate) fn apply(op: Comparison, left: &Value, right: &Value) -> Result<bool> {
    Ok(match promote(left, right) {
        Some(Pair::Floats(a, b)) => op.holds(a, b),
        Some(Pair::Doubles(a, b)) => op.holds(a, b),
        None if op.is_equality() && !left.is_null() && !right.is_null() => {
            if left.kind() == Kind::BadText || right.kind() == Kind::BadText {
                return Err(EvalError::bad_text());
            }
            op.holds(left == right, true)
        }
        _ => op.holds(compare(left, right)?, Ordering::Equal),
    })
}

/// The order of `<`, `between` and `#sort`: null is least and NaN greatest. Lists, maps and values of unlike types
/// have none.
pub fn compare(left: &Value, right: &Value) -> Result<Ordering> {
    Ok(match (promote(left, right), left, right) {
        (Some(Pair::Ints(a, b)), ..) => a.cmp(&b),
        (Some(Pair::Floats(a, b)), ..) => compare_doubles(a.into(), b.into()),
        (Some(Pair::Doubles(a, b)), ..) => compare_doubles(a, b),
        (Some(Pair::Decimals(a, b)), ..) => decimal::of(a)?.cmp(&decimal::of(b)?),
        (None, Value::Null, _) | (None, _, Value::Null) => right.is_null().cmp(&left.is_null()),
        (None, Value::Str(a), Value::Str(b)) => utf16::order(a, b),
        (None, Value::Bool(a), Value::Bool(b)) => a.cmp(b),
        (None, Value::Char(a), Value::Char(b)) => a.cmp(b),
        (None, Value::Bytes(a), Value::Bytes(b)) => a.cmp(b),
        (None, Value::Uuid(a), Value::Uuid(b)) => {
            let signed = |(high, low): (u64, u64)| (high as i64, low as i64);
            signed(a.as_u64_pair()).cmp(&signed(b.as_u64_pair()))
        }
        (None, Value::BadText(_), _) | (None, _, Value::BadText(_)) => return Err(EvalError::bad_text()),
        _ => {
            let message = format!("{} cannot be compared with {}", describe(left), describe(right));
            return Err(EvalError::new("type-mismatch", message));
        }
    })
}

/// Java's `Double.compare`.
pub(crate) fn compare_doubles(a: f64, b: f64) -> Ordering {
    if a.is_nan() || b.is_nan() { a.is_nan().cmp(&b.is_nan()) } else { a.total_cmp(&b) }
}

pub(crate) const BETWEEN_NEEDS: &str = "`between` needs a list of two bounds, such as `{1, 10}`";

pub(crate) fn between(value: &Value, bounds: &Value) -> Result<bool> {
    match bounds {
        Value::List(list) if list.len() == 2 => {
            Ok(compare(value, &list[0])?.is_ge() && compare(value, &list[1])?.is_le())
        }
        Value::List(list) => Err(EvalError::invalid(format!("{BETWEEN_NEEDS}, but this has {}", list.len()))),
        other => Err(EvalError::mismatch(1, other, BETWEEN_NEEDS)),
    }
}
