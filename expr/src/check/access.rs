//! Fields, methods and indexes on what is known of their target.

use super::{Checker, Meaning, described};
use crate::advice::{cannot_index, missing_field, missing_method, refusal};
use crate::builtins::{Builtin, Overloads, Owner};
use crate::diagnostic::{Diagnostic, Span};
use crate::error::quote;
use crate::eval::ambiguous_root;
use crate::program::{Access, How, Node, Op};
use crate::scope::Var;
use crate::shape::{MapShape, Rest, Shape};
use crate::value::Kind;

impl Checker<'_> {
    pub(super) fn access(&mut self, node: &Node, access: &Access, operands: &[Shape]) -> Shape {
        let target = &operands[0];
        self.dereference(node, target, access.link, &access.purpose());
        if matches!(access.how, How::Index) && !access.name.text.is_empty() && target.may_be(Kind::Map) {
            self.warn_of_bare_name(node, access, target);
        }
        let present = target.without_null();
        if present == Shape::Never {
            return if access.link.safe { target.clone() } else { Shape::Unknown };
        }
        let shape = match &access.how {
            _ if present.is_unknown() => self.on_unknown(node, access, operands),
            _ => {
                let alone = present.alternatives().len() == 1;
                let results: Vec<Shape> = present
                    .alternatives()
                    .iter()
                    .filter_map(|one| self.on_known(node, access, one, operands, alone))
                    .collect();
                if results.is_empty() {
                    self.report_inapplicable(node, access, &present);
                    return Shape::Unknown;
                }
                Shape::union_of(results)
            }
        };
        if access.link.safe && target.may_be(Kind::Null) { shape.optional() } else { shape }
    }

    /// A method's name alone often tells its result: `length()` gives an integer, whatever has it.
    fn on_unknown(&mut self, node: &Node, access: &Access, operands: &[Shape]) -> Shape {
        let (How::Method(overloads), Op::Access(_) | Op::Reshape(..)) = (&access.how, &node.op) else {
            return Shape::Unknown;
        };
        // Only a decimal has `add`. With no sign of one, a change to a list is far likelier to be meant.
        if let Some(error) =
            refusal(&access.name.text).filter(|_| !overloads.is_empty() && !operands.contains(&Shape::Decimal))
        {
            self.missing(error.at(access.name.span).to_diagnostic());
        }
        let candidates: Vec<(Kind, &Builtin)> =
            Kind::ALL.into_iter().filter_map(|kind| Some((kind, overloads.on(kind)?))).collect();
        let alone = candidates.len() == 1;
        let results = candidates
            .into_iter()
            .rev()
            .map(|(kind, builtin)| self.method(node, access, builtin, &Shape::of_kind(kind), operands, alone));
        match Shape::union_of(results) {
            Shape::Never => Shape::Unknown,
            shape => shape,
        }
    }

    /// The result on a target of one kind, if the access applies to that.
    fn on_known(
        &mut self,
        node: &Node,
        access: &Access,
        target: &Shape,
        operands: &[Shape],
        alone: bool,
    ) -> Option<Shape> {
        match (&node.op, target, &access.how) {
            (Op::Field(site, _), Shape::Map(map), _) => Some(self.field(node, access, map, &site.name)),
            (_, _, How::Method(overloads) | How::Property(overloads)) => {
                let builtin = applicable(overloads, target)?;
                let reads_list_by_name = matches!(&node.op, Op::Field(site, _) if builtin.name() == "get" && site.name.trim().parse::<i64>().is_err());
                (!reads_list_by_name || operands.len() == 1)
                    .then(|| self.method(node, access, builtin, target, operands, alone))
            }
            (_, Shape::Map(map), How::Index) => Some(map.member().optional()),
            (_, Shape::List(item) | Shape::Set(item), How::Index) => Some((**item).clone()),
            (_, Shape::Str, How::Index) => Some(Shape::Str),
            (_, Shape::Bytes, How::Index) => Some(Shape::Int),
            (_, _, How::Index) => None,
        }
    }

    /// The arguments are judged only if `alone`: when no other method could be meant.
    fn method(
        &mut self,
        node: &Node,
        access: &Access,
        builtin: &'static Builtin,
        target: &Shape,
        operands: &[Shape],
        alone: bool,
    ) -> Shape {
        let operands = [std::slice::from_ref(target), &operands[1..]].concat();
        match alone {
            true => self.builtin(node, builtin, &access.prepared, &operands),
            false => self.result(node, builtin, &access.prepared, &operands),
        }
    }

    fn field(&mut self, node: &Node, access: &Access, map: &MapShape, name: &str) -> Shape {
        if let Some(field) = map.fields.get(name) {
            self.meaning = Meaning::Field(field.clone());
            return field.shape.clone();
        }
        if matches!(map.rest, Rest::Any(_)) {
            return map.get(name);
        }
        if !map.fields.is_empty() && !self.is_present(node) {
            let known: Vec<&str> = map.fields.keys().map(|name| name.as_str()).collect();
            let (message, near) = missing_field(name, &known);
            let literal = node.args.get(1).filter(|arg| arg.constant().is_some());
            let span = literal.map_or(access.name.span, |literal| literal.span);
            let fix = near.filter(|near| literal.is_some() || crate::syntax::is_name(near));
            let fix = fix.map(|near| if literal.is_some() { quote(near) } else { near.to_owned() });
            self.warn(
                fix.into_iter().fold(Diagnostic::warning("unknown-field", span, message), |warning, fix| {
                    warning.with_fix(span, fix)
                }),
            );
        }
        // One warning is enough: what is done with the null is not reported too.
        Shape::Unknown
    }

    fn report_inapplicable(&mut self, node: &Node, access: &Access, target: &Shape) {
        let subject = described(target);
        let kinds: Vec<Kind> = target.alternatives().iter().filter_map(Shape::kind).collect();
        let (error, span) = match &access.how {
            How::Index => (cannot_index(&subject), node.span),
            How::Method(_) if matches!(node.op, Op::Field(..)) && target.may_be(Kind::List) => {
                let message = "a list has no fields; read one from each item with `list.![get('name')]`";
                return self.missing(Diagnostic::error("unknown-field", access.name.span, message));
            }
            _ => (missing_method(Some(&subject), &kinds, access, node.args.len() - 1), access.name.span),
        };
        let diagnostic = error.at(span).to_diagnostic();
        // A name that no type has is reported already, and the known type may offer a better one.
        match self.found.diagnostics.iter_mut().find(|known| known.span == span && known.is_error()) {
            Some(known) => *known = diagnostic,
            None => self.missing(diagnostic),
        }
    }

    fn warn_of_bare_name(&mut self, node: &Node, access: &Access, target: &Shape) {
        let name = &access.name.text;
        let evaluated = match node.args[1].op {
            Op::Var(root) => Some(format!("#root.{}", root.name())),
            Op::Field(..) => Some(format!("#this.{name}")),
            _ => None,
        };
        let is_field = target.as_map().is_some_and(|map| map.fields.contains_key(name));
        let other =
            evaluated.as_ref().map_or_else(String::new, |spelling| format!(", or `[{spelling}]` for its value"));
        let message = format!(
            "on a map, the bare name in `[{name}]` is literal text; write `[{}]` to say so{other}",
            quote(name)
        );
        let fix = evaluated.filter(|_| !is_field).unwrap_or_else(|| quote(name));
        self.warn(Diagnostic::warning("bare-map-key", access.name.span, message).with_fix(access.name.span, fix));
    }

    pub(super) fn entry_part(&mut self, node: &Node, part: Var, element: &Shape) -> Shape {
        let entry = element
            .alternatives()
            .iter()
            .find_map(|shape| if let Shape::Entry(entry) = shape { Some(entry) } else { None });
        if let Some(entry) = entry {
            return if part == Var::Key { &entry.0 } else { &entry.1 }.clone();
        }
        let diagnostic = ambiguous_root(part, node.span).at(node.span).to_diagnostic();
        if !element.is_unknown() {
            self.missing(diagnostic);
        } else if self.loops_over_list(node.span) {
            self.warn(diagnostic);
        }
        Shape::Unknown
    }

    /// Whether the innermost loop around `span` is known to go over a list, whatever its items are.
    fn loops_over_list(&self, span: Span) -> bool {
        let Some((inside, _)) = self.found.loops.iter().rfind(|(inside, _)| inside.touches(span.start)) else {
            return false;
        };
        let target = self.found.parts.iter().rfind(|part| part.span.end == inside.start);
        target.is_some_and(|target| !target.shape.may_be(Kind::Map))
    }
}

/// The method that a target of one kind has.
fn applicable(overloads: &Overloads, target: &Shape) -> Option<&'static Builtin> {
    overloads.on(target.kind()?).filter(|builtin| builtin.owner != Owner::Window || may_be_window(target))
}

pub(crate) fn may_be_window(shape: &Shape) -> bool {
    shape.as_map().is_some_and(|map| ["start", "end"].iter().any(|bound| map.get(bound).may_be(Kind::Int)))
}
