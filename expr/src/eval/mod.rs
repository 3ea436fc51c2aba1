//! The evaluator. Operands are borrowed from the record where they lie, so that reading a field copies nothing.

mod access;
mod call;
mod construct;
mod iterate;
mod logic;

pub(crate) use iterate::{ambiguous_root, cannot_iterate};

use crate::diagnostic::Span;
use crate::error::{EvalError, Result};
use crate::limits::Budget;
use crate::ops::arithmetic::{self, Quick};
use crate::program::{Node, Op};
use crate::scope::Bindings;
use crate::syntax::{Arithmetic, Unary};
use crate::value::{NULL, Value};

type Observer<'a> = &'a dyn Fn(Span, &Value);

/// What an evaluation sees at one point.
#[derive(Clone, Copy)]
pub(crate) struct Frame<'a> {
    pub bindings: &'a Bindings<'a>,
    this: &'a Value,
    params: &'a [&'a Value],
    budget: &'a Budget,
    trace: Option<Observer<'a>>,
}

impl<'a> Frame<'a> {
    #[inline]
    pub fn new(bindings: &'a Bindings<'a>, budget: &'a Budget) -> Frame<'a> {
        Frame { bindings, this: &NULL, params: &[], budget, trace: None }
    }

    pub fn traced(self, observe: Observer<'a>) -> Frame<'a> {
        Frame { trace: Some(observe), ..self }
    }
}

/// Room for an operand that had to be computed. While it is empty, dropping it costs nothing.
type Slot = Option<Value>;

impl Node {
    /// Each arm is a call of its own, which keeps this frame small and the recursion shallow.
    pub(crate) fn eval(&self, frame: &Frame) -> Result {
        match &self.op {
            Op::Const(_) | Op::Var(_) | Op::Param(_) | Op::This => Ok(self.place(frame).cloned().unwrap_or_default()),
            Op::Field(site, access) => self.field(site, access, frame),
            Op::Reshape(reshape, access) => self.reshape(reshape, access, frame),
            Op::Access(access) => self.access(access, frame),
            Op::EntryPart(part) => self.entry_part(*part, frame),
            Op::Call(builtin, prepared) => self.call_builtin(builtin, &NULL, prepared, &self.args, frame),
            Op::Named(routine) => self.call_named(routine, frame),
            Op::Custom(function) => self.call_custom(&**function, frame),
            Op::Try => self.attempt(frame),
            Op::Loop(mode, iteration) => self.iterate(*mode, iteration, frame),
            Op::Arithmetic(op) => match self.quick_arithmetic(*op, frame) {
                Some(number) => Ok(number.into_value()),
                None => self.arithmetic(*op, frame),
            },
            Op::Unary(Unary::Not) | Op::Compare(_) | Op::Between | Op::InstanceOf(_) | Op::And | Op::Or => {
                self.condition(frame, "").map(Value::Bool)
            }
            Op::Unary(op) => self.sign(*op, frame),
            Op::Concat => self.concat(frame),
            Op::Ternary => self.args[if self.args[0].condition(frame, "`?`")? { 1 } else { 2 }].owned(frame),
            Op::Elvis => self.elvis(frame),
            Op::List => self.list(frame),
            Op::Record(layout) => self.record(layout, frame),
            Op::Map => self.map(frame),
            Op::Traced => self.traced(frame),
            Op::Broken => Err(EvalError::new("invalid-function", "its body has an error")),
            Op::Invalid => Err(self.not_a_position()),
        }
    }

    /// The value where it already lies, if it can be had without computing or failing.
    #[inline(always)]
    fn place<'a>(&'a self, frame: &Frame<'a>) -> Option<&'a Value> {
        match &self.op {
            Op::Const(value) => Some(value),
            Op::Var(var) => Some(frame.bindings.get(*var)),
            Op::Field(site, _) if let Some(Value::Map(map)) = self.root_target(frame) => site.find(map),
            Op::Field(..) => self.field_place(frame),
            Op::This => Some(frame.this),
            Op::Param(index) => Some(frame.params[*index]),
            _ => None,
        }
    }

    /// What a field is taken from, in the usual case that this is a root or a variable.
    #[inline(always)]
    fn root_target<'a>(&self, frame: &Frame<'a>) -> Option<&'a Value> {
        if let Op::Var(var) = self.args.first()?.op { Some(frame.bindings.get(var)) } else { None }
    }

    fn field_place<'a>(&'a self, frame: &Frame<'a>) -> Option<&'a Value> {
        let Op::Field(site, access) = &self.op else { return None };
        match self.args.first()?.place(frame)? {
            Value::Map(map) => site.find(map),
            Value::Null if access.link.safe && self.args.get(1).is_none_or(|name| name.constant().is_some()) => {
                Some(&NULL)
            }
            _ => None,
        }
    }

    #[inline(always)]
    fn borrowed<'a>(&'a self, frame: &Frame<'a>, slot: &'a mut Slot) -> Result<&'a Value> {
        match self.place(frame) {
            Some(value) => Ok(value),
            None => Ok(slot.insert(self.eval(frame)?)),
        }
    }

    #[inline(always)]
    fn owned(&self, frame: &Frame) -> Result {
        match self.place(frame) {
            Some(value) => Ok(value.clone()),
            None => self.eval(frame),
        }
    }

    /// Places an error of this node's own.
    #[cold]
    fn fault(&self, error: EvalError) -> EvalError {
        error.located(self.span, |index| self.args.get(index).map(|arg| arg.span))
    }

    /// Pays for a value that this node built.
    #[inline]
    fn built(&self, value: Value, frame: &Frame) -> Result {
        frame.budget.built(&value).map_err(|error| self.fault(error))?;
        Ok(value)
    }

    /// Arithmetic on numbers that lie somewhere already. Giving up has no effect, so the general way can start over.
    fn quick_arithmetic(&self, op: Arithmetic, frame: &Frame) -> Option<Quick> {
        let [left, right] = &*self.args else { return None };
        left.quick_number(frame)?.apply(op, right.quick_number(frame)?)
    }

    #[inline(always)]
    fn quick_number(&self, frame: &Frame) -> Option<Quick> {
        match self.op {
            Op::Arithmetic(op) => self.quick_arithmetic(op, frame),
            _ => Quick::of(self.place(frame)?),
        }
    }

    #[inline(never)]
    fn arithmetic(&self, op: Arithmetic, frame: &Frame) -> Result {
        let (mut left_slot, mut right_slot) = (None, None);
        let left = self.args[0].borrowed(frame, &mut left_slot)?;
        let right = self.args[1].borrowed(frame, &mut right_slot)?;
        match Quick::of(left).zip(Quick::of(right)).and_then(|(left, right)| left.apply(op, right)) {
            Some(number) => Ok(number.into_value()),
            None => self.built(arithmetic::apply(op, left, right).map_err(|error| self.fault(error))?, frame),
        }
    }

    #[inline(never)]
    fn sign(&self, op: Unary, frame: &Frame) -> Result {
        arithmetic::unary(op, self.args[0].borrowed(frame, &mut None)?).map_err(|error| self.fault(error))
    }

    #[inline(never)]
    fn elvis(&self, frame: &Frame) -> Result {
        match self.args[0].owned(frame)? {
            Value::Null => self.args[1].owned(frame),
            Value::Str(text) if text.is_empty() => self.args[1].owned(frame),
            value => Ok(value),
        }
    }

    #[inline(never)]
    fn traced(&self, frame: &Frame) -> Result {
        let value = self.args[0].eval(frame)?;
        if let Some(trace) = frame.trace {
            trace(self.span, &value);
        }
        Ok(value)
    }

    /// The one invalid node that a program can hold is the bare name in `x[name]`, which only a map makes sense of.
    #[cold]
    fn not_a_position(&self) -> EvalError {
        self.fault(EvalError::new("type-mismatch", "a bare name can index only a map; a list needs an integer"))
    }
}
