//! Calls of built-ins, named expressions and custom functions.

use smallvec::SmallVec;

use super::{Frame, Slot};
use crate::builtins::{Builtin, Call, Prepared};
use crate::error::{EvalError, Result};
use crate::functions::{CustomFunction, Routine};
use crate::program::Node;
use crate::value::Value;

/// Evaluates `args`, borrowing those that lie somewhere already, and hands them to `then`.
#[inline(always)]
pub(super) fn with_args(args: &[Node], frame: &Frame, then: impl FnOnce(&[&Value]) -> Result) -> Result {
    match args {
        [] => then(&[]),
        [only] => then(&[only.borrowed(frame, &mut None)?]),
        [first, second] => then(&[first.borrowed(frame, &mut None)?, second.borrowed(frame, &mut None)?]),
        _ => {
            let mut slots: SmallVec<[Slot; 4]> = args.iter().map(|_| None).collect();
            let mut values = SmallVec::<[&Value; 4]>::new();
            for (arg, slot) in args.iter().zip(&mut slots) {
                values.push(arg.borrowed(frame, slot)?);
            }
            then(&values)
        }
    }
}

impl Node {
    #[inline(never)]
    pub(super) fn call_builtin(
        &self,
        builtin: &Builtin,
        this: &Value,
        prepared: &Prepared,
        args: &[Node],
        frame: &Frame,
    ) -> Result {
        with_args(args, frame, |args| {
            builtin.invoke(&Call { this, args, prepared, budget: frame.budget }).map_err(|error| self.fault(error))
        })
    }

    #[inline(never)]
    pub(super) fn call_named(&self, routine: &Routine, frame: &Frame) -> Result {
        with_args(&self.args, frame, |params| {
            frame.budget.spend(routine.steps).map_err(|error| self.fault(error))?;
            routine.body.eval(&Frame { params, ..*frame }).map_err(|error| match error.code() {
                EvalError::TOO_MANY_STEPS => error.at(self.span),
                _ => error.inside(&routine.name, &routine.text, self.span),
            })
        })
    }

    #[inline(never)]
    pub(super) fn call_custom(&self, function: &dyn CustomFunction, frame: &Frame) -> Result {
        with_args(&self.args, frame, |args| {
            let paid = frame.budget.read(args.iter().map(|arg| arg.weight()).sum());
            let result =
                paid.and_then(|()| function.signature().check(args)).and_then(|()| function.call(args, frame.budget));
            self.built(result.map_err(|error| self.fault(error))?, frame)
        })
    }

    /// `#try`, which cannot buy an evaluation more steps.
    #[inline(never)]
    pub(super) fn attempt(&self, frame: &Frame) -> Result {
        const STEPS_PER_FAILURE: usize = 50;
        self.args[0].owned(frame).or_else(|error| {
            if error.code() == EvalError::TOO_MANY_STEPS {
                return Err(error);
            }
            frame.budget.spend(STEPS_PER_FAILURE).map_err(|error| self.fault(error))?;
            self.args[1].owned(frame)
        })
    }
}
