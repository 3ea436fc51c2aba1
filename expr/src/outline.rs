//! Where an expression reads members and where it compares or computes, for judging it on samples.

use smol_str::SmolStr;

use crate::diagnostic::Span;
use crate::functions::Functions;
use crate::lower::lower;
use crate::program::{Node, Op};
use crate::scope::Scope;
use crate::syntax::{Comparison, Tree};
use crate::value::Value;

/// Spans are those that a [`Tracer`](crate::Tracer) reports.
#[derive(Clone, Debug, Default)]
pub struct Outline {
    pub members: Vec<Member>,
    pub operations: Vec<Operation>,
}

/// A read by a constant name: `target.get('name')`, `target.name` or `target['name']`.
#[derive(Clone, Debug)]
pub struct Member {
    pub span: Span,
    pub target: Span,
    pub name: SmolStr,
    /// With its quotes, if it has any.
    pub name_span: Span,
}

/// A comparison, `equals`, or arithmetic.
#[derive(Clone, Debug)]
pub struct Operation {
    pub span: Span,
    pub left: Span,
    pub right: Span,
    /// It asks whether the two are equal or unequal, so that null is as good an operand as any.
    pub is_equality: bool,
    /// An operand that is a literal.
    pub constant: Option<(Span, Value)>,
}

impl Tree {
    pub fn outline(&self) -> Outline {
        let mut outline = Outline::default();
        lower(self, Scope::ALL, &[], &Functions::default()).0.walk(&mut |node| match (&node.op, &*node.args) {
            (Op::Field(site, access), [target, rest @ ..]) => {
                let name_span = rest.first().map_or(access.name.span, |name| name.span);
                outline.members.push(Member {
                    span: node.span,
                    target: target.span,
                    name: site.name.clone(),
                    name_span,
                });
            }
            (op, [left, right]) => {
                let is_equality = match op {
                    Op::Compare(comparison) => matches!(comparison, Comparison::Equal | Comparison::NotEqual),
                    Op::Access(access) if access.name.text == "equals" => true,
                    Op::Arithmetic(_) | Op::Between => false,
                    _ => return,
                };
                let literal = |operand: &Node| Some((operand.span, operand.constant()?.clone()));
                let constant = literal(right).or_else(|| literal(left));
                outline.operations.push(Operation {
                    span: node.span,
                    left: left.span,
                    right: right.span,
                    is_equality,
                    constant,
                });
            }
            _ => {}
        });
        outline
    }
}
