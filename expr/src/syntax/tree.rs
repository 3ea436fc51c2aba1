use smol_str::SmolStr;

use crate::diagnostic::{Diagnostic, Span};
use crate::value::Value;

/// A parsed expression, whole or not.
#[derive(Clone, Debug)]
pub struct Tree {
    pub(super) text: String,
    pub(crate) root: Expr,
    pub(super) diagnostics: Vec<Diagnostic>,
}

impl Tree {
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The name of each `#function` that it calls, as often as it does.
    pub fn calls(&self) -> Vec<&str> {
        let mut names = Vec::new();
        self.root.walk(&mut |expr| {
            if let ExprKind::Function(name) = &expr.kind {
                names.push(name.text.as_str());
            }
        });
        names
    }

    /// The problems of syntax alone.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.diagnostics
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Expr {
    pub kind: ExprKind,
    pub span: Span,
    /// Operands in the order written. The target of a link comes first, and a map alternates keys and values.
    pub children: Vec<Expr>,
    pub height: usize,
}

#[derive(Clone, Debug)]
pub(crate) enum ExprKind {
    /// Something absent or refused, already reported. Its children are the parts that did parse.
    Broken,
    Literal(Value),
    /// The unwritten target of a bare name: the record, or inside a loop the element.
    Subject,
    Variable(Name),
    Function(Name),
    Type(Name),
    Property(Name, Link),
    Method(Name, Link),
    Index(Link),
    Loop(Loop, Link),
    Unary(Unary),
    Binary(Binary),
    And,
    Or,
    Ternary,
    Elvis,
    List,
    Map,
}

#[derive(Clone, Debug)]
pub(crate) struct Name {
    pub text: SmolStr,
    pub span: Span,
}

/// How something is attached to its target.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Link {
    /// It is `?.`.
    pub safe: bool,
    /// Its target is the unwritten subject.
    pub implicit: bool,
    /// The `.` or `?.`, or an empty span where neither is written.
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Loop {
    All,
    First,
    Last,
    Project,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unary {
    Plus,
    Minus,
    Not,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Binary {
    Arithmetic(Arithmetic),
    Comparison(Comparison),
    Matches,
    Between,
    InstanceOf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Power,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Expr {
    /// The name, if this is a name that stands alone.
    pub fn bare_name(&self) -> Option<&Name> {
        match (&self.kind, self.children.first().map(|target| &target.kind)) {
            (ExprKind::Property(name, _), Some(ExprKind::Subject)) => Some(name),
            _ => None,
        }
    }

    /// Visits this expression and then all inside it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        visit(self);
        self.children.iter().for_each(|child| child.walk(visit));
    }
}

impl Loop {
    pub fn symbol(self) -> &'static str {
        match self {
            Loop::All => "?[…]",
            Loop::First => "^[…]",
            Loop::Last => "$[…]",
            Loop::Project => "![…]",
        }
    }
}

impl Arithmetic {
    pub fn symbol(self) -> char {
        match self {
            Arithmetic::Add => '+',
            Arithmetic::Subtract => '-',
            Arithmetic::Multiply => '*',
            Arithmetic::Divide => '/',
            Arithmetic::Remainder => '%',
            Arithmetic::Power => '^',
        }
    }
}
