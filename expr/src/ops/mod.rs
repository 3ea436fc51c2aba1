//! What the operators do to values.

pub(crate) mod arithmetic;
pub(crate) mod bounds;
pub(crate) mod comparison;
pub(crate) mod convert;
pub(crate) mod decimal;
pub(crate) mod utf16;

use crate::error::{EvalError, Result};
use crate::syntax::Arithmetic;
use crate::value::Value;

pub use comparison::compare;

/// `left + right` for two numbers. Anything else is an error.
#[inline]
pub fn add(left: &Value, right: &Value) -> Result {
    on_numbers(Arithmetic::Add, left, right)
}

/// `left - right` for two numbers. Anything else is an error.
#[inline]
pub fn subtract(left: &Value, right: &Value) -> Result {
    on_numbers(Arithmetic::Subtract, left, right)
}

#[inline]
fn on_numbers(op: Arithmetic, left: &Value, right: &Value) -> Result {
    arithmetic::on_numbers(op, left, right).unwrap_or_else(|| {
        let other = if left.kind().is_number() { right } else { left };
        Err(EvalError::new("type-mismatch", format!("a sum needs numbers, not {}", crate::error::describe(other))))
    })
}
