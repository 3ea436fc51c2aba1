//! Functions, and the static members of types.

use std::sync::Arc;

use super::{Lowering, Subject};
use crate::builtins::{self, Builtin, Prepared, Role, Type};
use crate::diagnostic::{Diagnostic, Span, closest};
use crate::error::{EvalError, enumerate, suggest};
use crate::functions::Callee;
use crate::pattern::Pattern;
use crate::program::{Node, Op};
use crate::syntax::{Expr, ExprKind, Name};
use crate::time;
use crate::value::Value;

impl Lowering<'_> {
    pub(super) fn function(&mut self, expr: &Expr, name: &Name, subject: Subject) -> Node {
        let args = self.arguments(&expr.children, subject);
        let Some(callee) = self.functions.callee(&name.text) else {
            let near = closest(&name.text, self.functions.names()).map(|near| format!("#{near}"));
            let diagnostic = unknown("unknown-function", name, format!("there is no function `#{}`", name.text), near);
            return self.refuse(diagnostic, expr, args);
        };
        if !callee.takes(args.len()) {
            let error = builtins::arity_error(&format!("#{}", name.text), &[callee.signature()], args.len());
            return self.refuse(error.at(expr.span).to_diagnostic(), expr, args);
        }
        let op = match callee {
            Callee::Builtin(builtin) if builtin.name() == "try" => Op::Try,
            Callee::Builtin(builtin) => return self.builtin_call(builtin, args, expr.span),
            Callee::Named(routine) => Op::Named(routine.clone()),
            Callee::Custom(function) => Op::Custom(function.clone()),
        };
        Node::new(op, args, expr.span)
    }

    pub(super) fn builtin_call(&mut self, builtin: &'static Builtin, args: Vec<Node>, span: Span) -> Node {
        Node::new(Op::Call(builtin, Box::new(self.prepare(builtin, &args))), args, span)
    }

    /// Compiles or looks up, once, the arguments that are literal regexes, zones and secrets' names.
    pub(super) fn prepare(&mut self, builtin: &Builtin, args: &[Node]) -> Prepared {
        let mut prepared = Prepared::default();
        for (param, arg) in builtin.params.iter().zip(args) {
            let outcome = match (param.takes.role, arg.constant().and_then(Value::as_str)) {
                (Role::Regex, Some(source)) => Pattern::literal(source, &mut self.patterns)
                    .map(|pattern| prepared.pattern = Some(Arc::new(pattern))),
                (Role::Zone, Some(name)) => {
                    time::zone(name).map(|zone| prepared.zone = Some(zone)).map_err(EvalError::invalid)
                }
                (Role::Secret, name) => self.functions.secret(name).map(|secret| prepared.secret = Some(secret)),
                _ => Ok(()),
            };
            self.diagnostics.extend(outcome.err().map(|error| error.at(arg.span).to_diagnostic()));
        }
        prepared
    }

    fn allowed_type(&mut self, name: &Name) -> Option<Type> {
        let found = Type::named(&name.text);
        if found.is_none() && !name.text.is_empty() {
            let allowed = || Type::all().map(Type::name);
            let advice = match name.text.rsplit('.').next().unwrap_or_default() {
                "BigDecimal" | "RoundingMode" => "; for decimals there is `#decimal(x, scale)`",
                "Base64" => "; there are `#base64(x)` and `#unbase64(text)`",
                "System" => "; the record's time is `#timestamp`",
                _ if name.text.starts_with("java.time.") => "; for times there are `#parseTime` and `#formatTime`",
                _ => "",
            };
            let message = format!("the type `{}` is not allowed: only {} are{advice}", name.text, enumerate(allowed()));
            let near = closest(&name.text, allowed()).filter(|_| advice.is_empty());
            self.diagnostics.push(unknown("not-allowed", name, message, near.map(str::to_owned)));
        }
        found
    }

    /// `T(owner).name`, with or without arguments.
    pub(super) fn static_member(&mut self, expr: &Expr, owner: &Name, name: &Name, subject: Subject) -> Node {
        let args = self.arguments(&expr.children[1..], subject);
        let Some(owner) = self.allowed_type(owner).filter(|_| !name.text.is_empty()) else {
            return Node::new(Op::Invalid, args, expr.span);
        };
        let meant = match (owner, name.text.as_str(), maker(&expr.children[1..]), args.len()) {
            (Type::List | Type::Set, "of", Some("split" | "toArray"), 1) => "copyOf",
            (Type::String, "valueOf", Some("toCharArray" | "toChars"), 1 | 3) => "copyValueOf",
            (_, written, ..) => written,
        };
        let named = || builtins::statics_of(owner).filter(|member| member.name() == meant);
        let is_call = matches!(expr.kind, ExprKind::Method(..));
        if let Some(builtin) = named().find(|member| member.takes(args.len()) && !(is_call && member.is_constant())) {
            return self.builtin_call(builtin, args, expr.span);
        }
        let diagnostic = match builtins::wrong_arity(named(), args.len()) {
            Some(error) => error.at(name.span).to_diagnostic(),
            None => {
                let near = closest(&name.text, builtins::statics_of(owner).map(Builtin::name)).map(str::to_owned);
                unknown("unknown-method", name, format!("`T({})` has no `{}`", owner.name(), name.text), near)
            }
        };
        self.refuse(diagnostic, expr, args)
    }

    pub(super) fn lone_type(&mut self, expr: &Expr, name: &Name) -> Node {
        if self.allowed_type(name).is_some() {
            let message = "a type is not a value; call one of its methods, or put it after `instanceof`";
            self.diagnostics.push(Diagnostic::error("not-allowed", expr.span, message));
        }
        Node::leaf(Op::Invalid, expr.span)
    }

    pub(super) fn instance_of(&mut self, expr: &Expr, subject: Subject) -> Node {
        let (args, right) = (vec![self.node(&expr.children[0], subject)], &expr.children[1]);
        match &right.kind {
            ExprKind::Type(name) => {
                Node::new(self.allowed_type(name).map_or(Op::Invalid, Op::InstanceOf), args, expr.span)
            }
            ExprKind::Broken => Node::new(Op::Invalid, args, expr.span),
            _ => {
                let diagnostic =
                    Diagnostic::error("syntax", right.span, "`instanceof` needs a type, such as `T(String)`");
                let meant = right.bare_name().and_then(|name| Type::named(&name.text));
                let fixes = meant.map(|meant| format!("T({})", meant.name())).into_iter();
                self.refuse(fixes.fold(diagnostic, |diagnostic, fix| diagnostic.with_fix(right.span, fix)), expr, args)
            }
        }
    }
}

/// The method that gave the first argument. Java has overloads for arrays, which are lists here, so only that can tell.
fn maker(args: &[Expr]) -> Option<&str> {
    if let ExprKind::Method(name, _) = &args.first()?.kind { Some(name.text.as_str()) } else { None }
}

fn unknown(code: &'static str, name: &Name, message: String, near: Option<String>) -> Diagnostic {
    let diagnostic = Diagnostic::error(code, name.span, message + &suggest(near.as_deref()));
    near.into_iter().fold(diagnostic, |diagnostic, near| diagnostic.with_fix(name.span, near))
}
