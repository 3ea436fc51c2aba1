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
    /// The parts that are tested for null: before `?:` or `?.`, or compared with it.
    pub may_be_null: Vec<Span>,
    /// The first arguments of `#try`.
    tried: Vec<Span>,
}

impl Outline {
    pub fn is_tried(&self, part: Span) -> bool {
        self.tried.iter().any(|tried| tried.start <= part.start && part.end <= tried.end)
    }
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
        let (root, _) = lower(self, Scope::ALL, &[], &Functions::default());
        root.walk(&mut |node| match (&node.op, &*node.args) {
            (Op::Field(_, access) | Op::Access(access), [target, ..]) if access.link.safe => {
                outline.may_be_null.push(target.span)
            }
            (Op::Elvis, [left, ..]) => outline.may_be_null.push(left.span),
            (Op::Try, [first, ..]) => outline.tried.push(first.span),
            _ => {}
        });
        root.walk(&mut |node| match (&node.op, &*node.args) {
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
                if is_equality && constant.as_ref().is_some_and(|(_, value)| value.is_null()) {
                    outline.may_be_null.extend([left.span, right.span]);
                }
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
