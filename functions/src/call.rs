//! Calling a function. Each thread keeps an instance of each module that it calls, so calls never wait for each other.

use std::cell::RefCell;
use std::sync::{Arc, Weak};

use millrace_expr::limits::Budget;
use millrace_expr::{CustomFunction, EvalError, Signature, Value};

use crate::module::Compiled;
use crate::sandbox::Sandbox;
use crate::wire;

/// How many of a module's instructions count as one of an expression's steps.
const FUEL_PER_STEP: u64 = 10;
/// What replacing an instance costs the evaluation that broke it.
const STEPS_PER_FAULT: usize = 50_000;
const MAX_KEPT_ARGUMENT_BYTES: usize = 1 << 20;

#[derive(Default)]
struct Local {
    instances: Vec<(Weak<Compiled>, Sandbox)>,
    arguments: Vec<u8>,
}

thread_local! {
    static LOCAL: RefCell<Local> = RefCell::default();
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
        LOCAL.with_borrow_mut(|Local { instances, arguments }| {
            arguments.clear();
            arguments.shrink_to(MAX_KEPT_ARGUMENT_BYTES);
            for (arg, param) in args.iter().zip(&self.signature().params) {
                wire::write_argument(arg, param.value_type, arguments)
                    .map_err(|wire::NotUtf8| self.failure("cannot take text that is not UTF-8"))?;
            }
            let at = self.instance_in(instances)?;
            let (answer, fuel) = instances[at].1.call(self.index, arguments);
            let outcome = answer.map(wire::read_answer);
            if outcome.is_err() || !instances[at].1.is_worth_keeping() {
                instances.swap_remove(at);
            }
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
    fn instance_in(&self, instances: &mut Vec<(Weak<Compiled>, Sandbox)>) -> Result<usize, EvalError> {
        if let Some(at) = instances.iter().position(|(module, _)| module.as_ptr() == Arc::as_ptr(&self.module)) {
            return Ok(at);
        }
        instances.retain(|(module, _)| module.strong_count() > 0);
        let names = self.module.signatures.iter().map(|signature| signature.name.as_str());
        let sandbox = Sandbox::start(&self.module.wasm, names).map_err(|fault| self.failure(fault))?;
        instances.push((Arc::downgrade(&self.module), sandbox));
        Ok(instances.len() - 1)
    }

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
