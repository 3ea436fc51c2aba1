//! Roots, variables and parameters.

use super::{Lowering, Subject};
use crate::builtins::Type;
use crate::diagnostic::{Diagnostic, Span, closest};
use crate::error::{enumerate, quote, suggest};
use crate::program::{Node, Op};
use crate::scope::Var;
use crate::syntax::{Expr, ExprKind, Name};
use crate::value::Layout;

const ROOTS: [Var; 2] = [Var::Key, Var::Value];

pub(super) fn root_named(name: &str) -> Option<Var> {
    ROOTS.into_iter().find(|root| root.name() == name)
}

/// Whether `expr` stands for the record, whose members are the roots.
pub(super) fn is_record(expr: &Expr, subject: Subject) -> bool {
    match &expr.kind {
        ExprKind::Subject => subject == Subject::Record,
        ExprKind::Variable(name) => name.text == "root" || name.text == "this" && subject == Subject::Record,
        _ => false,
    }
}

impl Lowering<'_> {
    pub(super) fn subject(&mut self, expr: &Expr, subject: Subject) -> Node {
        if subject != Subject::Record {
            return Node::leaf(Op::This, expr.span);
        }
        if self.diagnostics.iter().any(|known| known.span.start == expr.span.start) {
            return Node::leaf(Op::Invalid, expr.span);
        }
        let span = Span::new(expr.span.start, expr.span.start + 1);
        let message = "write what this applies to before it, as in `value[0]`; a list is written in braces: `{1, 2}`";
        self.refuse(Diagnostic::error("syntax", span, message), expr, Vec::new())
    }

    pub(super) fn variable(&mut self, expr: &Expr, name: &Name, subject: Subject) -> Node {
        let written = format!("#{}", name.text);
        let op = if let Some(index) = self.params.iter().position(|param| *param == name.text) {
            Op::Param(index)
        } else if let Some(var) = self.scope.vars().find(|var| var.name() == written) {
            Op::Var(var)
        } else if name.text == "this" && subject != Subject::Record {
            Op::This
        } else if is_record(expr, subject) && ROOTS.iter().any(|root| self.scope.contains(*root)) {
            return self.whole_record(expr.span);
        } else if name.text.is_empty() {
            Op::Invalid
        } else {
            return self.refuse(self.out_of_scope(&written, name.span, true), expr, Vec::new());
        };
        Node::leaf(op, expr.span)
    }

    fn whole_record(&self, span: Span) -> Node {
        let roots = || ROOTS.into_iter().filter(|root| self.scope.contains(*root));
        let members = roots().map(|root| Node::leaf(Op::Var(root), span)).collect();
        Node::new(Op::Record(Layout::closed(roots().map(Var::name))), members, span)
    }

    /// A member of the record: `name` alone, or `#root.name`.
    pub(super) fn root(&mut self, expr: &Expr, name: &Name) -> Node {
        match root_named(&name.text).filter(|root| self.scope.contains(*root)) {
            Some(root) => Node::leaf(Op::Var(root), expr.span),
            None if name.text.is_empty() => Node::leaf(Op::Invalid, expr.span),
            None => {
                let diagnostic = self.out_of_scope(&name.text, expr.span, expr.bare_name().is_some());
                self.refuse(diagnostic, expr, Vec::new())
            }
        }
    }

    fn out_of_scope(&self, written: &str, span: Span, stands_alone: bool) -> Diagnostic {
        let params = self.params.iter().map(|param| format!("#{param}"));
        let visible: Vec<String> = self.scope.vars().map(|var| var.name().to_owned()).chain(params).collect();
        let names = || visible.iter().map(String::as_str);
        let bare = written.trim_start_matches('#');
        let exists_elsewhere = Var::ALL.iter().any(|var| var.name().trim_start_matches('#') == bare);
        let fix = if let Some(respelt) = names().find(|name| name.trim_start_matches('#') == bare) {
            Some(respelt.to_owned())
        } else if exists_elsewhere {
            None
        } else if stands_alone && Type::named(written).is_some() {
            Some(format!("T({written})"))
        } else if bare != written && self.functions.names().any(|function| function == bare) {
            Some(format!("{written}()"))
        } else {
            let field = || format!("value.get({})", quote(written));
            let may_be_field = bare == written && self.scope.contains(Var::Value);
            closest(written, names()).map(str::to_owned).or_else(|| may_be_field.then(field))
        };
        let in_scope = match visible.len() {
            0 => "this expression sees no record and no variables".to_owned(),
            1 => format!("only {} is", enumerate(names())),
            _ => format!("{} are", enumerate(names())),
        };
        let message = format!("`{written}` is not in scope here: {in_scope}{}", suggest(fix.as_deref()));
        fix.into_iter().fold(Diagnostic::error("out-of-scope", span, message), |error, fix| error.with_fix(span, fix))
    }
}
