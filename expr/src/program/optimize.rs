//! Work done once instead of for each record: folding constants and merging runs of text.

use super::node::{Node, Op};
use crate::error::EvalError;
use crate::eval::Frame;
use crate::limits::Budget;
use crate::scope::Bindings;
use crate::syntax::Arithmetic;
use crate::value::Value;

/// Past this, constants are left to the evaluation, so that compiling stays quick and programs small.
const MAX_FOLDING_STEPS: usize = 100_000;

/// Rewrites `root`, and gives the failures of its constant parts, which stay to fail if they are reached.
pub(crate) fn optimize(root: &mut Node) -> Vec<EvalError> {
    let mut failures = Vec::new();
    rewrite(root, &Budget::new(MAX_FOLDING_STEPS), &mut failures);
    failures
}

fn rewrite(node: &mut Node, budget: &Budget, failures: &mut Vec<EvalError>) {
    let known_failures = failures.len();
    node.args.iter_mut().for_each(|arg| rewrite(arg, budget, failures));
    if matches!(node.op, Op::Try) {
        failures.truncate(known_failures);
    }
    if is_pure(&node.op) && node.args.iter().all(|arg| arg.constant().is_some()) && budget.spend(1).is_ok() {
        match node.eval(&Frame::new(&Bindings::EMPTY, budget)) {
            Ok(value) => *node = Node::leaf(Op::Const(value), node.span),
            Err(error) if error.code() == EvalError::TOO_MANY_STEPS => {}
            Err(error) => failures.push(error),
        }
    }
    if matches!(node.op, Op::Arithmetic(Arithmetic::Add)) && node.args.iter().any(gives_text) {
        let parts = node.args.iter_mut().map(Node::take).flat_map(|part| match part.op {
            Op::Concat => part.args.into_vec(),
            _ => vec![part],
        });
        *node = Node::new(Op::Concat, parts.collect(), node.span);
    }
}

/// Whether the result depends on the operands alone.
pub(crate) fn is_pure(op: &Op) -> bool {
    match op {
        Op::Const(_)
        | Op::Var(_)
        | Op::Param(_)
        | Op::This
        | Op::Named(_)
        | Op::Custom(_)
        | Op::Invalid
        | Op::Broken => false,
        Op::Call(builtin, _) => builtin.is_pure(),
        _ => true,
    }
}

fn gives_text(node: &Node) -> bool {
    matches!(node.op, Op::Concat | Op::Const(Value::Str(_)))
}
