//! Properties, methods and indexes.

use super::names::{is_record, root_named};
use super::{Lowering, Subject};
use crate::advice::missing_method;
use crate::builtins::{self, Prepared};
use crate::diagnostic::{Diagnostic, closest};
use crate::error::suggest;
use crate::program::{Access, FieldSite, How, Node, Op, Reshape};
use crate::syntax::{Expr, ExprKind, Link, Name};
use crate::value::{Kind, Value};

impl Lowering<'_> {
    pub(super) fn property(&mut self, expr: &Expr, name: &Name, link: Link, subject: Subject) -> Node {
        let target = &expr.children[0];
        let bare_root = root_named(&name.text).filter(|_| expr.bare_name().is_some());
        if is_record(target, subject) || bare_root.is_some() && subject == Subject::ElementInIndex {
            return self.root(expr, name);
        }
        if let ExprKind::Type(owner) = &target.kind {
            return self.static_member(expr, owner, name, subject);
        }
        let args = vec![self.node(target, subject)];
        let op = match bare_root {
            Some(part) => Op::EntryPart(part),
            None if name.text.is_empty() => Op::Invalid,
            None => {
                let access = Access::new(How::Property(builtins::property(&name.text)), name, link);
                Op::Field(FieldSite::new(name.text.clone()), access)
            }
        };
        Node::new(op, args, expr.span)
    }

    pub(super) fn method(&mut self, expr: &Expr, name: &Name, link: Link, subject: Subject) -> Node {
        let (target, arguments) = (&expr.children[0], &expr.children[1..]);
        if let ExprKind::Type(owner) = &target.kind {
            return self.static_member(expr, owner, name, subject);
        }
        if is_record(target, subject) {
            return self.method_of_record(expr, name, subject);
        }
        let mut args = vec![self.node(target, subject)];
        args.extend(self.arguments(arguments, subject));
        let overloads = builtins::method(&name.text, arguments.len());
        let mut access = Access::new(How::Method(overloads), name, link);
        if let Some(builtin) = overloads.on(Kind::Str) {
            access.prepared = self.prepare(builtin, &args[1..]);
        }
        if overloads.is_empty() && !name.text.is_empty() && !matches!(args[0].op, Op::Invalid) {
            self.diagnostics.push(missing_method(None, &Kind::ALL, &access, arguments.len()).to_diagnostic());
        }
        let op = match (name.text.as_str(), args.get(1).and_then(Node::constant), arguments.len()) {
            ("get", Some(Value::Str(field)), 1) => Op::Field(FieldSite::new(field.clone()), access),
            ("with", Some(key), 2) | ("without", Some(key), 1) => {
                Op::Reshape(Box::new(Reshape::new(key.clone())), access)
            }
            _ => Op::Access(access),
        };
        Node::new(op, args, expr.span)
    }

    pub(super) fn arguments(&mut self, arguments: &[Expr], subject: Subject) -> Vec<Node> {
        self.nodes(arguments, if subject == Subject::Record { subject } else { Subject::Element })
    }

    /// `name(…)` with nothing before it, outside any loop.
    fn method_of_record(&mut self, expr: &Expr, name: &Name, subject: Subject) -> Node {
        if root_named(&name.text).is_some() && expr.children.len() == 1 {
            return self.root(expr, name);
        }
        let text = &name.text;
        let is_method = builtins::all_methods().any(|method| method.name() == text);
        let function = closest(text, self.functions.names()).filter(|near| near == text || !is_method);
        let fix = function.map_or_else(|| format!("value.{text}"), |function| format!("#{function}"));
        let message = format!("`{text}(…)` needs a value and a dot before it, or a `#` if it is a function");
        let diagnostic = match function.is_some() || is_method {
            true => Diagnostic::error("unknown-function", name.span, message + &suggest(Some(&fix)))
                .with_fix(name.span, fix),
            false => Diagnostic::error("unknown-function", name.span, message),
        };
        let args = self.arguments(&expr.children[1..], subject);
        self.refuse(diagnostic, expr, args)
    }

    pub(super) fn index(&mut self, expr: &Expr, link: Link, subject: Subject) -> Node {
        let (target, position) = (self.node(&expr.children[0], subject), &expr.children[1]);
        let reported = self.diagnostics.len();
        let key = self.node(position, if subject == Subject::Record { subject } else { Subject::ElementInIndex });
        let unnamed = Name { text: "".into(), span: position.span };
        let access = Access::new(How::Index, position.bare_name().unwrap_or(&unnamed), link);
        let op = match (position.bare_name(), key.constant()) {
            (Some(name), _) => {
                // On a map the name is literal text, so it need not be in scope.
                self.diagnostics.truncate(reported);
                Op::Field(FieldSite::new(name.text.clone()), access)
            }
            (None, Some(Value::Str(field))) => Op::Field(FieldSite::new(field.clone()), access),
            _ => Op::Access(access),
        };
        Node::new(op, vec![target, key], expr.span)
    }
}

impl Access {
    fn new(how: How, name: &Name, link: Link) -> Box<Access> {
        Box::new(Access { how, name: name.clone(), link, prepared: Prepared::default() })
    }
}
