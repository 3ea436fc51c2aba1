//! Conditions, which are evaluated to a plain `bool`.

use super::Frame;
use crate::error::{EvalError, Result};
use crate::ops::{comparison, convert};
use crate::program::{Node, Op};
use crate::syntax::{Comparison, Unary};
use crate::value::Value;

impl Node {
    /// An operand of `user`. As in Spring, text such as `'true'` counts.
    pub(super) fn condition(&self, frame: &Frame, user: &str) -> Result<bool> {
        match &self.op {
            Op::Compare(op) => self.compare(*op, frame),
            Op::And => self.run_until(false, "`and`", frame),
            Op::Or => self.run_until(true, "`or`", frame),
            Op::Unary(Unary::Not) => Ok(!self.args[0].condition(frame, "`not`")?),
            Op::Between => self.between(frame),
            Op::InstanceOf(wanted) => Ok(wanted.instances().contains(self.args[0].borrowed(frame, &mut None)?.kind())),
            _ => self.converted(frame, user),
        }
    }

    /// A result that `user` needs to be a boolean, with no conversion.
    #[inline]
    pub(crate) fn predicate(&self, frame: &Frame, user: &str) -> Result<bool> {
        match &self.op {
            Op::Compare(op) => self.compare(*op, frame),
            Op::And | Op::Or | Op::Unary(Unary::Not) => self.condition(frame, user),
            _ => match self.borrowed(frame, &mut None)? {
                Value::Bool(flag) => Ok(*flag),
                other => Err(self.blame(EvalError::mismatch(0, other, &format!("{user} must give true or false")))),
            },
        }
    }

    #[inline(never)]
    fn converted(&self, frame: &Frame, user: &str) -> Result<bool> {
        match self.borrowed(frame, &mut None)? {
            Value::Bool(flag) => Ok(*flag),
            other => convert::to_bool(0, other, user).map_err(|error| self.blame(error)),
        }
    }

    /// Places an error that this node's result caused.
    #[cold]
    fn blame(&self, error: EvalError) -> EvalError {
        error.located(self.span, |_| Some(self.span))
    }

    #[inline]
    fn run_until(&self, decisive: bool, user: &str, frame: &Frame) -> Result<bool> {
        for operand in &self.args {
            if operand.condition(frame, user)? == decisive {
                return Ok(decisive);
            }
        }
        Ok(!decisive)
    }

    #[inline(never)]
    fn compare(&self, op: Comparison, frame: &Frame) -> Result<bool> {
        let (mut left_slot, mut right_slot) = (None, None);
        let left = self.args[0].borrowed(frame, &mut left_slot)?;
        let right = self.args[1].borrowed(frame, &mut right_slot)?;
        comparison::quick(op, left, right).map_or_else(
            || {
                let paid = frame.budget.read(left.weight().min(right.weight()));
                paid.and_then(|()| comparison::apply(op, left, right)).map_err(|error| self.fault(error))
            },
            Ok,
        )
    }

    #[inline(never)]
    fn between(&self, frame: &Frame) -> Result<bool> {
        let (mut value_slot, mut bounds_slot) = (None, None);
        let value = self.args[0].borrowed(frame, &mut value_slot)?;
        let bounds = self.args[1].borrowed(frame, &mut bounds_slot)?;
        let paid = frame.budget.read(value.weight());
        paid.and_then(|()| comparison::between(value, bounds)).map_err(|error| self.fault(error))
    }
}
