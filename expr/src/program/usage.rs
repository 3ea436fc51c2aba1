//! What an expression reads of each root and variable.

use super::node::{Node, Op};
use crate::diagnostic::Span;
use crate::functions::Functions;
use crate::lower::lower;
use crate::reads::Reads;
use crate::scope::{Scope, Var};
use crate::syntax::Tree;
use crate::value::Value;

impl Node {
    pub(super) fn is_var(&self, var: Var) -> bool {
        matches!(self.op, Op::Var(own) if own == var)
    }

    pub(crate) fn reads(&self, var: Var) -> Reads {
        let is_null = |node: &Node| node.constant().is_some_and(Value::is_null);
        let of_all = |nodes: &[Node]| nodes.iter().fold(Reads::Nothing, |all, node| all.union(&node.reads(var)));
        match (&self.op, &*self.args) {
            (Op::Var(own), _) if *own == var => Reads::All,
            (Op::Field(site, _), [target, rest @ ..]) if target.is_var(var) => {
                Reads::fields([site.name.clone()]).union(&of_all(rest))
            }
            (Op::Compare(_), [a, b]) if a.is_var(var) && is_null(b) || is_null(a) && b.is_var(var) => Reads::Nothing,
            (_, args) => of_all(args),
        }
    }

    /// The roots and variables that are read within `span`.
    pub(super) fn vars_in(&self, span: Span) -> Scope {
        let mut vars = Scope::EMPTY;
        self.walk(&mut |node| match node.op {
            Op::Var(var) if span.start <= node.span.start && node.span.end <= span.end => vars = vars.with(var),
            _ => {}
        });
        vars
    }
}

/// The same answers as a [`Program`](super::Program) gives, for a caller that has no functions at hand.
impl Tree {
    pub fn reads(&self, var: Var) -> Reads {
        self.resolved().reads(var)
    }

    pub fn uses(&self, var: Var) -> bool {
        self.resolved().any(&|node| node.is_var(var))
    }

    fn resolved(&self) -> Node {
        lower(self, Scope::ALL, &[], &Functions::default()).0
    }
}
