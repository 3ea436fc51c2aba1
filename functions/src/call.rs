//! Calling a function.

use std::cell::RefCell;
use std::sync::Arc;

use millrace_expr::limits::Budget;
use millrace_expr::{CustomFunction, EvalError, Signature, Value};

use crate::module::Compiled;
use crate::wire;

/// How many of a module's instructions count as one of an expression's steps.
const FUEL_PER_STEP: u64 = 10;
/// What replacing an instance costs the evaluation that broke it.
const STEPS_PER_FAULT: usize = 50_000;
const MAX_KEPT_ARGUMENT_BYTES: usize = 1 << 20;

thread_local! {
    static ARGUMENTS: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

pub struct Function {
    pub module: Arc<Compiled>,
    pub index: usize,
}

impl CustomFunction for Function {
    fn signature(&self) -> &Signature {
        &self.module.signatures[self.index]
    }

    fn call(&self, args: &[&Value], budget: &Budget) -> Result<Value, EvalError> {
        ARGUMENTS.with_borrow_mut(|arguments| {
            arguments.clear();
            arguments.shrink_to(MAX_KEPT_ARGUMENT_BYTES);
            for (arg, param) in args.iter().zip(&self.signature().params) {
                wire::write_argument(arg, param.value_type, arguments)
                    .map_err(|wire::NotUtf8| self.failure("cannot take text that is not UTF-8"))?;
            }
            let mut fuel = 0;
            let outcome = self.module.with_instance(|sandbox| {
                let answer;
                (answer, fuel) = sandbox.call(self.index, arguments);
                answer.map(wire::read_answer)
            });
            budget.spend((fuel / FUEL_PER_STEP) as usize + if outcome.is_err() { STEPS_PER_FAULT } else { 0 })?;
            match outcome {
                Ok(Ok(Ok(value))) => self.as_declared(value),
                Ok(Ok(Err(message))) => Err(self.failure(format_args!("failed: {message}"))),
                Ok(Err(malformed)) => Err(self.failure(format_args!("gave a malformed result: {malformed}"))),
                Err(fault) => Err(self.failure(fault)),
            }
        })
    }
}

impl Function {
    /// The checker trusts the declared result, so it is enforced.
    fn as_declared(&self, value: Value) -> Result<Value, EvalError> {
        let declared = self.signature().result;
        if !declared.admits(value.kind()) {
            return Err(self.failure(format_args!("gave {}, but declares `{declared}`", value.kind().described())));
        }
        Ok(if declared.is_double() { value.as_double().into() } else { value })
    }

    #[cold]
    fn failure(&self, what: impl std::fmt::Display) -> EvalError {
        EvalError::new("function-failed", format!("#{} {what}", self.signature().name))
    }
}
