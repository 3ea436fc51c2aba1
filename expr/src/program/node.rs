//! An expression with every name resolved: what the checker reads and the evaluator runs.

use std::sync::Arc;

use super::site::{FieldSite, Reshape};
use crate::builtins::{Builtin, Overloads, Prepared, Type};
use crate::diagnostic::Span;
use crate::functions::{CustomFunction, Routine};
use crate::scope::Var;
use crate::syntax::{Arithmetic, Comparison, Link, Loop, Name, Unary};
use crate::value::{Layout, Value};

pub(crate) struct Node {
    pub op: Op,
    /// The operands. The target of an access or a loop comes first.
    pub args: Box<[Node]>,
    pub span: Span,
}

#[repr(u8)]
pub(crate) enum Op {
    Const(Value),
    Var(Var),
    /// A parameter of a named expression.
    Param(usize),
    /// The element of the innermost loop.
    This,
    /// An access by a constant name, which is quick if the target is a map.
    Field(FieldSite, Box<Access>),
    /// `with` or `without` of a constant name.
    Reshape(Box<Reshape>, Box<Access>),
    Access(Box<Access>),
    /// A bare `key` or `value` inside a loop.
    EntryPart(Var),
    /// A static method, a built-in function, or `matches`.
    Call(&'static Builtin, Box<Prepared>),
    Named(Arc<Routine>),
    Custom(Arc<dyn CustomFunction>),
    Try,
    Loop(Loop, Box<Iteration>),
    Unary(Unary),
    Arithmetic(Arithmetic),
    /// A run of `+` that is known to give text.
    Concat,
    Compare(Comparison),
    Between,
    InstanceOf(Type),
    And,
    Or,
    Ternary,
    Elvis,
    List,
    /// An inline map whose keys are constant; the operands are its values.
    Record(Layout),
    /// Any other inline map; the operands alternate keys and values.
    Map,
    /// Its one operand, with the result noted for the editor.
    Traced,
    /// Something that could not be resolved.
    Invalid,
    /// The body of a named expression that has an error.
    Broken,
}

pub(crate) struct Access {
    pub how: How,
    /// For an index, the bare name in its brackets if there is one.
    pub name: Name,
    pub link: Link,
    pub prepared: Prepared,
}

pub(crate) enum How {
    Method(&'static Overloads),
    /// On anything but a map, a property is a method with no arguments.
    Property(&'static Overloads),
    Index,
}

pub(crate) struct Iteration {
    pub link: Link,
    pub steps_per_element: usize,
}

impl Node {
    pub fn new(op: Op, args: Vec<Node>, span: Span) -> Node {
        Node { op, args: args.into(), span }
    }

    pub fn leaf(op: Op, span: Span) -> Node {
        Node::new(op, Vec::new(), span)
    }

    pub fn take(&mut self) -> Node {
        std::mem::replace(self, Node::leaf(Op::Invalid, self.span))
    }

    pub fn constant(&self) -> Option<&Value> {
        if let Op::Const(value) = &self.op { Some(value) } else { None }
    }

    /// Visits this node and then all inside it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Node)) {
        visit(self);
        self.args.iter().for_each(|arg| arg.walk(visit));
    }

    pub fn any(&self, test: &impl Fn(&Node) -> bool) -> bool {
        test(self) || self.args.iter().any(|arg| arg.any(test))
    }

    pub fn count(&self) -> usize {
        1 + self.args.iter().map(Node::count).sum::<usize>()
    }

    /// How deep its evaluation recurses, through named expressions too.
    pub fn height(&self) -> usize {
        let called = if let Op::Named(routine) = &self.op { routine.height } else { 0 };
        1 + self.args.iter().map(Node::height).fold(called, usize::max)
    }
}
