use std::cell::RefCell;

use crate::diagnostic::{Diagnostic, Span};
use crate::error::EvalError;
use crate::eval::Frame;
use crate::functions::Functions;
use crate::limits::Budget;
use crate::program::{Node, Op, Program, resolve};
use crate::scope::{Bindings, Scope};
use crate::value::Value;

/// An expression compiled to report the value of each of its parts. The evaluator is the one that deployments use.
pub struct Tracer(Program);

impl Tracer {
    pub fn new(text: &str, scope: &Scope, functions: &Functions) -> Result<Tracer, Vec<Diagnostic>> {
        let mut root = resolve(text, *scope, functions)?;
        instrument(&mut root);
        Ok(Tracer(Program::new(text, root)))
    }

    /// Evaluates, calling `observe` with each part that gives a value: inner parts first, and in a loop once for
    /// each element.
    pub fn eval(&self, bindings: &Bindings, observe: impl FnMut(Span, &Value)) -> Result<Value, EvalError> {
        let (observe, budget) = (RefCell::new(observe), Budget::default());
        let trace = |span, value: &Value| observe.borrow_mut()(span, value);
        self.0.run(&Frame::new(bindings, &budget).traced(&trace))
    }
}

fn instrument(node: &mut Node) {
    node.args.iter_mut().for_each(instrument);
    *node = Node::new(Op::Traced, vec![node.take()], node.span);
}
