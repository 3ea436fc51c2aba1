//! Indexes and ranges that must lie within a list or a string.

use crate::error::{EvalError, Result};
use crate::value::Value;

/// `begin..end`, if it lies within `what` of `length`.
pub(crate) fn range(begin: i64, end: i64, length: usize, what: &str) -> Result<std::ops::Range<usize>> {
    if 0 <= begin && begin <= end && end <= length as i64 {
        return Ok(begin as usize..end as usize);
    }
    Err(EvalError::new("out-of-range", format!("{begin} to {end} is not a range in {what} of length {length}")))
}

#[cold]
pub(crate) fn out_of_range(index: i64, length: usize, what: &str) -> EvalError {
    EvalError::new("out-of-range", format!("index {index} is outside {what} of length {length}; the first is 0"))
}

/// The item at `index`.
#[inline]
pub(crate) fn item_at(items: &[Value], index: i64) -> Result<&Value> {
    let item = usize::try_from(index).ok().and_then(|index| items.get(index));
    item.ok_or_else(|| out_of_range(index, items.len(), "a list"))
}
