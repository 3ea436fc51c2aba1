use std::collections::HashSet;

use super::{document_builtin, document_function};
use crate::builtins::{self, Builtin, Known, Owner, Prepared, Type};
use crate::check::{Checked, check, may_be_window};
use crate::diagnostic::Span;
use crate::error::quote;
use crate::functions::{Callee, Functions};
use crate::scope::{Scope, Shapes, Var};
use crate::shape::{Knowledge, Shape};
use crate::syntax::{Binary, Expr, ExprKind, Name, TokenKind, is_operator_word, parse, tokenize, unquote};
use crate::value::{Kind, Value};

#[derive(Clone, Debug, PartialEq)]
pub struct Completion {
    /// A field's is `get('name')`.
    pub label: String,
    /// Takes the place of `span`.
    pub insert_text: String,
    pub span: Span,
    /// `field`, `method`, `constant`, `variable`, `function` or `type`.
    pub kind: &'static str,
    pub shape: Shape,
    /// Where a field is known from.
    pub knowledge: Option<Knowledge>,
    /// Markdown.
    pub documentation: Option<String>,
}

/// What can be written at `offset`, best first, as far as it fits what is typed there already.
pub fn complete(text: &str, offset: usize, scope: &Scope, shapes: &Shapes, functions: &Functions) -> Vec<Completion> {
    let (tree, offset) = (parse(text), text.floor_char_boundary(offset));
    let checked = check(&tree, scope, shapes, functions);
    let mut completer = Completer {
        text,
        offset,
        scope,
        shapes,
        functions,
        checked,
        span: Span::new(offset, offset),
        items: Vec::new(),
    };
    let mut innermost = None;
    tree.root.walk(&mut |expr| innermost = place(expr, offset).or(innermost));
    match innermost {
        Some(Place::FieldName(target, literal)) => completer.field_names(target, literal),
        Some(Place::Member(expr, name)) => completer.members(expr, name),
        Some(Place::Hashed(name)) => completer.over(name.span, Completer::variables_and_functions),
        Some(Place::Type(name)) => completer.over(name.span, |completer| completer.types(|name| name.to_owned())),
        None if expects_operand(text, offset) => completer.operands(),
        None => {}
    }
    completer.finish()
}

#[derive(Clone, Copy)]
enum Place<'a> {
    /// In the text of `target.get('…')` or `target['…']`.
    FieldName(&'a Expr, Span),
    Member(&'a Expr, &'a Name),
    Hashed(&'a Name),
    Type(&'a Name),
}

fn place(expr: &Expr, offset: usize) -> Option<Place<'_>> {
    let in_text = || {
        let literal = expr.children.get(1).filter(|arg| matches!(arg.kind, ExprKind::Literal(Value::Str(_))))?.span;
        (literal.start < offset && offset <= literal.end).then(|| Place::FieldName(&expr.children[0], literal))
    };
    match &expr.kind {
        ExprKind::Property(name, link) | ExprKind::Method(name, link)
            if (link.span.end..=name.span.end).contains(&offset) =>
        {
            Some(Place::Member(expr, name))
        }
        ExprKind::Method(name, _)
            if matches!(&*name.text, "get" | "getOrDefault" | "containsKey" | "with" | "without") =>
        {
            in_text()
        }
        ExprKind::Index(_) => in_text(),
        ExprKind::Variable(name) | ExprKind::Function(name) if name.span.touches(offset) => Some(Place::Hashed(name)),
        ExprKind::Type(name) if name.span.touches(offset) => Some(Place::Type(name)),
        _ => None,
    }
}

fn expects_operand(text: &str, offset: usize) -> bool {
    tokenize(&text[..offset]).last().is_none_or(|last| match last.kind {
        TokenKind::Name => is_operator_word(last.span.of(text)),
        TokenKind::Number | TokenKind::Text | TokenKind::UnclosedText | TokenKind::Dot | TokenKind::SafeDot => false,
        kind => !matches!(kind, TokenKind::CloseParen | TokenKind::CloseBracket | TokenKind::CloseBrace),
    })
}

struct Completer<'a> {
    text: &'a str,
    offset: usize,
    scope: &'a Scope,
    shapes: &'a Shapes,
    functions: &'a Functions,
    checked: Checked,
    /// What the completions replace.
    span: Span,
    items: Vec<Completion>,
}

impl Completer<'_> {
    fn over(&mut self, word: Span, offer: impl FnOnce(&mut Self)) {
        if word.touches(self.offset) {
            self.span = word;
        }
        offer(self);
    }

    fn offer(
        &mut self,
        label: String,
        kind: &'static str,
        shape: Shape,
        documentation: Option<String>,
    ) -> &mut Completion {
        let insert_text = label.clone();
        self.items.push_mut(Completion {
            label,
            insert_text,
            span: self.span,
            kind,
            shape,
            knowledge: None,
            documentation,
        })
    }

    /// A call is labelled with its parameters, and written up to where its first argument goes.
    fn offer_call(&mut self, name: &str, params: &[&str], kind: &'static str, shape: Shape, documentation: String) {
        let has_arguments = self.text[self.span.end..].starts_with('(');
        let item = self.offer(format!("{name}({})", params.join(", ")), kind, shape, Some(documentation));
        item.insert_text = format!(
            "{name}{}",
            if has_arguments {
                ""
            } else if params.is_empty() {
                "()"
            } else {
                "("
            }
        );
    }

    fn offer_builtin(&mut self, builtin: &Builtin, target: &Shape) {
        let known = [target, &Shape::Unknown, &Shape::Unknown].map(|shape| Known { shape, constant: None });
        let (shape, documentation) = (builtin.result(&known, &Prepared::default()), document_builtin(builtin));
        let params: Vec<&str> = builtin.params.iter().map(|param| param.name).collect();
        match builtin.owner {
            _ if builtin.is_constant() => {
                self.offer(builtin.name().to_owned(), "constant", shape, Some(documentation));
            }
            Owner::Function => self.offer_call(&builtin.written_name(), &params, "function", shape, documentation),
            _ => self.offer_call(builtin.name(), &params, "method", shape, documentation),
        }
    }

    fn shape_of(&self, expr: &Expr) -> Shape {
        self.checked.shape_at(expr.span).cloned().unwrap_or_default()
    }

    fn fields(&mut self, target: &Shape, insert: impl Fn(String) -> String) {
        for (name, field) in target.as_map().iter().flat_map(|map| &map.fields) {
            let documentation = field.documentation.as_ref().map(ToString::to_string);
            let item = self.offer(format!("get({})", quote(name)), "field", field.shape.clone(), documentation);
            (item.insert_text, item.knowledge) = (insert(quote(name)), Some(field.knowledge));
        }
    }

    fn field_names(&mut self, target: &Expr, literal: Span) {
        let is_closed = tokenize(literal.of(self.text))[0].kind == TokenKind::Text;
        if is_closed && self.offset == literal.end {
            return;
        }
        self.span = Span::new(literal.start, if is_closed { literal.end } else { self.offset });
        self.fields(&self.shape_of(target), |quoted| quoted);
    }

    fn members(&mut self, expr: &Expr, name: &Name) {
        self.over(name.span, |completer| match &expr.children[0].kind {
            ExprKind::Subject => completer.operands(),
            ExprKind::Variable(owner) if owner.text == "root" => completer.roots(""),
            ExprKind::Type(owner) => Type::named(&owner.text)
                .into_iter()
                .flat_map(builtins::statics_of)
                .for_each(|member| completer.offer_builtin(member, &Shape::Unknown)),
            _ => completer.members_of(&completer.shape_of(&expr.children[0]), Some(expr)),
        });
    }

    /// `written` is the access being typed, whose arguments a field replaces too.
    fn members_of(&mut self, target: &Shape, written: Option<&Expr>) {
        let first_field = self.items.len();
        self.fields(target, |quoted| format!("get({quoted})"));
        if let Some(call) =
            written.filter(|call| matches!(call.kind, ExprKind::Method(..)) && self.span.start < self.span.end)
        {
            let last = call.children.last().map_or(0, |last| last.span.end).max(self.span.end);
            let end = self.text[last..].find(')').map_or(last, |at| last + at + 1);
            self.items[first_field..].iter_mut().for_each(|field| field.span.end = end);
        }
        let likely = [Kind::Map, Kind::Str, Kind::List, Kind::Double].map(Shape::of_kind);
        for shape in if target.is_unknown() { &likely } else { target.alternatives() } {
            let is_window =
                !target.is_unknown() && may_be_window(shape) && shape.as_map().is_some_and(|map| map.fields.len() == 2);
            for method in shape.kind().into_iter().flat_map(builtins::methods_of) {
                if method.owner != Owner::Window || is_window {
                    self.offer_builtin(method, shape);
                }
            }
        }
    }

    /// The element of the innermost loop around the cursor.
    fn element(&self) -> Option<Shape> {
        let is_open = |inside: &Span| self.offset < inside.end || !inside.of(self.text).ends_with(']');
        let around = self
            .checked
            .loops
            .iter()
            .rfind(|(inside, _)| inside.start < self.offset && self.offset <= inside.end && is_open(inside));
        around.map(|(_, element)| element.clone())
    }

    fn operands(&mut self) {
        let element = self.element();
        if let Some(Shape::Entry(entry)) = &element {
            self.offer("key".to_owned(), "variable", entry.0.clone(), Some("The entry's key.".to_owned()));
            self.offer("value".to_owned(), "variable", entry.1.clone(), Some("The entry's value.".to_owned()));
        }
        match element {
            Some(element) if !element.is_unknown() => self.members_of(&element, None),
            Some(_) => {}
            None => self.roots(""),
        }
        self.variables_and_functions();
        self.types(|name| format!("T({name})"));
    }

    fn offer_var(&mut self, var: Var, prefix: &str) {
        let documentation = Some(var.documentation().to_owned());
        self.offer(format!("{prefix}{}", var.name()), "variable", self.shapes.get(var).clone(), documentation);
    }

    fn roots(&mut self, prefix: &str) {
        let scope = *self.scope;
        [Var::Value, Var::Key]
            .into_iter()
            .filter(|root| scope.contains(*root))
            .for_each(|root| self.offer_var(root, prefix));
    }

    fn variables_and_functions(&mut self) {
        if let Some(element) = self.element() {
            self.offer("#this".to_owned(), "variable", element, Some("The element.".to_owned()));
            self.roots("#root.");
        }
        self.scope.vars().filter(|var| var.name().starts_with('#')).for_each(|var| self.offer_var(var, ""));
        let functions = self.functions;
        for (name, callee) in functions.names().filter_map(|name| Some((name, functions.callee(name)?))) {
            let (params, shape): (Vec<&str>, _) = match callee {
                Callee::Builtin(builtin) => {
                    self.offer_builtin(builtin, &Shape::Unknown);
                    continue;
                }
                Callee::Named(routine) => {
                    (routine.params.iter().map(|param| &**param).collect(), routine.result.clone())
                }
                Callee::Custom(function) => {
                    let signature = function.signature();
                    (signature.params.iter().map(|param| &*param.name).collect(), signature.result.shape())
                }
            };
            self.offer_call(&format!("#{name}"), &params, "function", shape, document_function(callee));
        }
    }

    fn types(&mut self, write: impl Fn(&str) -> String) {
        for each in Type::all() {
            self.offer(write(each.name()), "type", Shape::Unknown, Some(format!("`{}`", each.full_name())));
        }
    }

    /// Keeps what contains the typed text, with what begins with it first.
    fn finish(mut self) -> Vec<Completion> {
        let typed = &self.text[self.span.start..self.offset];
        let typed = if typed.starts_with(['\'', '"']) { unquote(typed) } else { typed.trim_start_matches('#').into() };
        let typed = typed.to_lowercase();
        let rank = |item: &Completion| {
            let label = item.label.to_lowercase();
            let name = match item.kind {
                "field" | "type" => {
                    label.split_once('(').map_or(&*label, |(_, inside)| inside.trim_start_matches('\''))
                }
                _ => label.split('(').next().unwrap_or_default().trim_start_matches('#'),
            };
            let begins = name.starts_with(&typed) || label.starts_with(&typed);
            (begins || name.contains(&typed)).then_some(!begins)
        };
        let mut seen = HashSet::new();
        self.items.retain(|item| rank(item).is_some() && seen.insert(item.label.clone()));
        self.items.sort_by_cached_key(rank);
        self.items
    }
}

/// A cursor where a literal is to be compared with something.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Compared {
    /// What the literal is compared with. Its values in the samples are worth offering.
    pub subject: Span,
    /// What an offered literal replaces.
    pub span: Span,
}

/// Finds the `subject` in `subject == '…'` or `subject.equals('…')`, where the cursor is at the literal or its place.
pub fn compared(text: &str, offset: usize) -> Option<Compared> {
    let mut found = None;
    parse(text).root.walk(&mut |expr| {
        let compares = match &expr.kind {
            ExprKind::Binary(Binary::Comparison(op)) => op.is_equality(),
            ExprKind::Method(name, _) => matches!(&*name.text, "equals" | "equalsIgnoreCase"),
            _ => false,
        };
        let ([subject, other], true) = (&expr.children[..], compares) else { return };
        let is_blank = text.get(other.span.end..offset).is_some_and(|between| between.trim().is_empty());
        let span = match other.kind {
            ExprKind::Broken if is_blank => Span::new(offset, offset),
            ExprKind::Literal(_) if other.span.touches(offset) => other.span,
            _ => return,
        };
        found = Some(Compared { subject: subject.span, span });
    });
    found
}
