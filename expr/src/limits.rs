//! The bounds on an expression and on one evaluation. Passing one is an error.

use std::cell::Cell;
use std::fmt;

use smol_str::SmolStrBuilder;

use crate::error::{EvalError, Result};
use crate::value::Value;

pub const MAX_EXPRESSION_CHARS: usize = 10_000;
/// Levels of operators, calls and brackets, those of the named expressions that it calls included.
pub const MAX_NESTING_LEVELS: usize = 200;
/// A step is one operation in a loop or a named expression, or a few dozen bytes read or built.
pub const MAX_STEPS: usize = 10_000_000;
/// By [`Value::weight`].
pub const MAX_VALUE_BYTES: usize = 32 << 20;
pub const MAX_VALUE_LEVELS: usize = crate::json::MAX_DEPTH;
pub const MAX_DECIMAL_DIGITS: usize = 1_000;
pub const MAX_REGEX_CHARS: usize = 2_000;
/// Each repetition of a class such as `\p{L}` takes some 50 KB.
pub const MAX_COMPILED_REGEX_BYTES: usize = 16 << 20;
/// Of all the literal ones in one expression.
pub const MAX_TOTAL_REGEX_BYTES: usize = 64 << 20;
/// Lower, since any record can have a pattern compiled, and each thread keeps many.
pub(crate) const MAX_COMPUTED_REGEX_BYTES: usize = 2 << 20;

const READ_BYTES_PER_STEP: usize = 64;
const BUILT_BYTES_PER_STEP: usize = 16;

/// The steps left to one evaluation. They depend on the input alone, so a replay fails or passes alike.
pub struct Budget {
    steps: Cell<usize>,
    /// The hash of the last computed regex, which a loop pays to compile only once.
    pub(crate) last_regex: Cell<u64>,
}

impl Default for Budget {
    #[inline]
    fn default() -> Budget {
        Budget::new(MAX_STEPS)
    }
}

impl Budget {
    #[inline]
    pub(crate) fn new(steps: usize) -> Budget {
        Budget { steps: Cell::new(steps), last_regex: Cell::new(0) }
    }

    #[inline]
    pub fn spend(&self, steps: usize) -> Result<()> {
        self.steps.set(self.steps.get().checked_sub(steps).ok_or_else(out_of_steps)?);
        Ok(())
    }

    #[inline]
    pub(crate) fn read(&self, bytes: usize) -> Result<()> {
        self.spend(bytes / READ_BYTES_PER_STEP)
    }

    /// Pays for a value that was just built, and checks its size and depth.
    #[inline]
    pub(crate) fn built(&self, value: &Value) -> Result<()> {
        check_value(value)?;
        self.spend(value.weight() / BUILT_BYTES_PER_STEP)
    }
}

#[inline(always)]
pub(crate) fn check_value(value: &Value) -> Result<()> {
    check_bytes(value.weight())?;
    if value.depth() > MAX_VALUE_LEVELS { Err(too_deep()) } else { Ok(()) }
}

#[inline]
pub(crate) fn check_bytes(bytes: usize) -> Result<()> {
    if bytes > MAX_VALUE_BYTES { Err(too_large()) } else { Ok(()) }
}

#[cold]
fn out_of_steps() -> EvalError {
    let message = format!(
        "the expression takes more than {} million steps on this record; look for a loop inside a loop",
        MAX_STEPS / 1_000_000
    );
    EvalError::new(EvalError::TOO_MANY_STEPS, message)
}

#[cold]
fn too_large() -> EvalError {
    EvalError::new("result-too-large", format!("the result is larger than the limit of {} MiB", MAX_VALUE_BYTES >> 20))
}

#[cold]
fn too_deep() -> EvalError {
    let message = format!("the result nests lists and maps deeper than the limit of {MAX_VALUE_LEVELS} levels");
    EvalError::new("result-too-deep", message)
}

/// Builds a string, and fails before it outgrows [`MAX_VALUE_BYTES`]. A short one allocates nothing.
#[derive(Default)]
pub(crate) struct TextBuilder(SmolStrBuilder);

impl TextBuilder {
    #[inline]
    pub(crate) fn push(&mut self, text: &str) -> Result<()> {
        check_bytes(self.0.len() + text.len())?;
        self.0.push_str(text);
        Ok(())
    }

    /// Appends the value as `toString()` gives it.
    #[inline]
    pub(crate) fn push_value(&mut self, value: &Value) -> Result<()> {
        value.write_text(self).map_err(|_| too_large())
    }

    #[inline]
    pub(crate) fn finish(self) -> Value {
        Value::Str(self.0.finish())
    }
}

impl fmt::Write for TextBuilder {
    #[inline]
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.push(text).map_err(|_| fmt::Error)
    }
}
