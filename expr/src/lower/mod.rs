//! Resolves the names in a tree, and refuses what no record could make right: a root out of scope, an unknown
//! function, a type that is not allowed.

mod access;
mod calls;
mod names;

use smol_str::SmolStr;

use crate::builtins;
use crate::diagnostic::Diagnostic;
use crate::functions::Functions;
use crate::limits::MAX_NESTING_LEVELS;
use crate::pattern::PatternMemory;
use crate::program::{Iteration, Node, Op};
use crate::scope::Scope;
use crate::syntax::{Binary, Expr, ExprKind, Tree, nested_too_deeply};
use crate::value::{Layout, List, Value};

/// Gives a node for any tree, with the tree's own diagnostics and those found here.
pub(crate) fn lower(tree: &Tree, scope: Scope, params: &[SmolStr], functions: &Functions) -> (Node, Vec<Diagnostic>) {
    let mut lowering = Lowering {
        scope,
        params,
        functions,
        patterns: PatternMemory::default(),
        diagnostics: tree.diagnostics().to_vec(),
    };
    let root = lowering.node(&tree.root, Subject::Record);
    let mut diagnostics = lowering.diagnostics;
    if root.height() > MAX_NESTING_LEVELS + 1 {
        diagnostics.push(nested_too_deeply(root.span));
    }
    diagnostics.sort_by_key(|diagnostic| diagnostic.span.start);
    (root, diagnostics)
}

struct Lowering<'a> {
    scope: Scope,
    params: &'a [SmolStr],
    functions: &'a Functions,
    patterns: PatternMemory,
    diagnostics: Vec<Diagnostic>,
}

/// What a bare name belongs to.
#[derive(Clone, Copy, PartialEq)]
enum Subject {
    Record,
    Element,
    /// In the brackets of an index inside a loop, where Spring gives bare `key` and `value` back to the record.
    ElementInIndex,
}

impl Lowering<'_> {
    fn node(&mut self, expr: &Expr, subject: Subject) -> Node {
        let op = match &expr.kind {
            ExprKind::Subject => return self.subject(expr, subject),
            ExprKind::Variable(name) => return self.variable(expr, name, subject),
            ExprKind::Function(name) => return self.function(expr, name, subject),
            ExprKind::Type(name) => return self.lone_type(expr, name),
            ExprKind::Property(name, link) => return self.property(expr, name, *link, subject),
            ExprKind::Method(name, link) => return self.method(expr, name, *link, subject),
            ExprKind::Index(link) => return self.index(expr, *link, subject),
            ExprKind::Binary(Binary::InstanceOf) => return self.instance_of(expr, subject),
            ExprKind::Binary(Binary::Matches) => {
                let args = self.nodes(&expr.children, subject);
                return self.builtin_call(builtins::matches_operator(), args, expr.span);
            }
            ExprKind::Map => return self.inline_map(expr, subject),
            ExprKind::Loop(mode, link) => {
                let args = vec![self.node(&expr.children[0], subject), self.node(&expr.children[1], Subject::Element)];
                let iteration = Iteration { link: *link, steps_per_element: args[1].count() };
                return Node::new(Op::Loop(*mode, Box::new(iteration)), args, expr.span);
            }
            ExprKind::Broken => Op::Invalid,
            ExprKind::Literal(value) => Op::Const(value.clone()),
            ExprKind::Unary(op) => Op::Unary(*op),
            ExprKind::Binary(Binary::Arithmetic(op)) => Op::Arithmetic(*op),
            ExprKind::Binary(Binary::Comparison(op)) => Op::Compare(*op),
            ExprKind::Binary(Binary::Between) => Op::Between,
            ExprKind::And => Op::And,
            ExprKind::Or => Op::Or,
            ExprKind::Ternary => Op::Ternary,
            ExprKind::Elvis => Op::Elvis,
            ExprKind::List => Op::List,
        };
        Node::new(op, self.nodes(&expr.children, subject), expr.span)
    }

    fn nodes(&mut self, exprs: &[Expr], subject: Subject) -> Vec<Node> {
        let mut nodes = Vec::with_capacity(exprs.len());
        for expr in exprs {
            nodes.push(self.node(expr, subject));
        }
        nodes
    }

    /// Reports a fault of `expr`, and keeps its operands for the checker and the editor.
    fn refuse(&mut self, diagnostic: Diagnostic, expr: &Expr, args: Vec<Node>) -> Node {
        self.diagnostics.push(diagnostic);
        Node::new(Op::Invalid, args, expr.span)
    }

    /// A bare name as a key is literal text.
    fn inline_map(&mut self, expr: &Expr, subject: Subject) -> Node {
        let mut args = Vec::with_capacity(expr.children.len());
        for (at, child) in expr.children.iter().enumerate() {
            args.push(match child.bare_name().filter(|_| at % 2 == 0) {
                Some(name) => Node::leaf(Op::Const(Value::Str(name.text.clone())), child.span),
                None => self.node(child, subject),
            });
        }
        let keys = List::distinct(args.iter().step_by(2).filter_map(Node::constant).cloned());
        if keys.len() * 2 < args.len() {
            return Node::new(Op::Map, args, expr.span);
        }
        Node::new(Op::Record(Layout::open(keys.iter())), args.into_iter().skip(1).step_by(2).collect(), expr.span)
    }
}
