//! Operators. Their types are found by running them on one value of each kind, so they cannot differ from evaluation.

use std::sync::LazyLock;

use super::guard::holds_for_null;
use super::{Checker, described};
use crate::diagnostic::Diagnostic;
use crate::error::Result;
use crate::ops::{arithmetic, comparison};
use crate::program::Node;
use crate::shape::Shape;
use crate::syntax::{Arithmetic, Comparison, Unary};
use crate::value::{Kind, Kinds, Map, Value};

/// A value of each kind that an operator takes, on which it fails only if it fails on all of that kind.
static SPECIMENS: LazyLock<[Value; 15]> = LazyLock::new(|| {
    [
        Value::Null,
        true.into(),
        1.into(),
        1f32.into(),
        1f64.into(),
        Value::decimal(1.into()),
        "a".into(),
        'a'.into(),
        Value::bytes(Vec::new()),
        uuid::Uuid::nil().into(),
        Value::list([]),
        Value::set([]),
        Map::default().into(),
        Value::entry(Value::Null, Value::Null),
        Value::windowed(Value::Null, 0, 0),
    ]
});

/// The shape of all that `operate` gives for operands of these shapes: `Never` if it always fails.
fn outcomes(left: &Shape, right: &Shape, operate: impl Fn(&Value, &Value) -> Result) -> Shape {
    let specimens = |shape| SPECIMENS.iter().filter(move |specimen| Shape::may_be(shape, specimen.kind()));
    let results = specimens(left).flat_map(|a| specimens(right).filter_map(|b| operate(a, b).ok()).collect::<Vec<_>>());
    Shape::union_of(results.map(|result| Shape::of_kind(result.kind())))
}

fn has_values(shape: &Shape) -> bool {
    !matches!(shape, Shape::Null | Shape::Never)
}

impl Checker<'_> {
    /// Checks that `operand` can be of one of `kinds`. `need` says what it must be.
    pub(super) fn require(&mut self, operand: &Node, shape: &Shape, kinds: Kinds, need: &str) {
        if has_values(shape) && !kinds.without(Kind::Null).iter().any(|kind| shape.may_be(kind)) {
            self.misfit(Diagnostic::error("type-mismatch", operand.span, format!("{need}, not {}", described(shape))));
        } else if shape.is_optional() && !kinds.contains(Kind::Null) {
            self.warn_of_null(operand, shape, &format!("but {need}; give it a default with `?:`"));
        }
    }

    pub(super) fn unary(&mut self, node: &Node, op: Unary, operand: &Shape) -> Shape {
        if op == Unary::Not {
            self.require_condition(&node.args[0], operand, "`not`");
            return Shape::Bool;
        }
        self.require(&node.args[0], operand, Kinds::NUMBER, "a sign needs a number");
        match outcomes(operand, &Shape::Null, |operand, _| arithmetic::unary(op, operand)) {
            numbers if numbers == Shape::Never || operand.is_unknown() => Shape::Unknown,
            numbers => numbers,
        }
    }

    pub(super) fn arithmetic(&mut self, node: &Node, op: Arithmetic, operands: &[Shape]) -> Shape {
        let [left, right] = operands else { return Shape::Unknown };
        let symbol = op.symbol();
        let joins_text = op == Arithmetic::Add && (left.may_be(Kind::Str) || right.may_be(Kind::Str));
        for (operand, shape) in node.args.iter().zip(operands).filter(|(_, shape)| !joins_text && shape.is_optional()) {
            self.warn_of_null(operand, shape, &format!("but `{symbol}` needs a value; give it a default with `?:`"));
        }
        if left.is_unknown() && right.is_unknown() {
            return Shape::Unknown;
        }
        if op == Arithmetic::Divide && left.without_null() == Shape::Int && right.without_null() == Shape::Int {
            self.warn_of_integer_division(node);
        }
        match outcomes(left, right, |a, b| arithmetic::apply(op, a, b)) {
            Shape::Never if has_values(left) && has_values(right) => {
                let advice = left.kind().zip(right.kind()).map_or("", |(a, b)| arithmetic::advice(op, a, b));
                let message =
                    format!("`{symbol}` cannot combine {} with {}{advice}", described(left), described(right));
                self.misfit(Diagnostic::error("type-mismatch", node.span, message));
                Shape::Unknown
            }
            Shape::Never => Shape::Unknown,
            Shape::List(_) => Shape::list(left.item().union(&right.item())),
            Shape::Union(_) if left.is_unknown() || right.is_unknown() => Shape::Unknown,
            shape => shape,
        }
    }

    fn warn_of_integer_division(&mut self, node: &Node) {
        let [dividend, divisor] = [0, 1].map(|side| node.args[side].constant().and_then(Value::as_int));
        if divisor == Some(0) || dividend.zip(divisor).is_some_and(|(a, b)| a.wrapping_rem(b) == 0) {
            return;
        }
        let span = node.args[1].span;
        let as_double =
            divisor.map_or_else(|| format!("({} * 1.0)", span.of(self.text)), |divisor| format!("{divisor}.0"));
        let message = "dividing two integers drops the fraction, so 7 / 2 is 3; make one a double to keep it, or write \
                       `T(Math).floorDiv(a, b)` if that is meant";
        self.warn(Diagnostic::warning("integer-division", node.span, message).with_fix(span, as_double));
    }

    pub(super) fn comparison(&mut self, node: &Node, op: Comparison, operands: &[Shape]) -> Shape {
        let [left, right] = operands else { return Shape::Bool };
        if op.is_equality() {
            self.warn_of_unlike(node, op, left, right);
            return Shape::Bool;
        }
        for (side, (operand, shape)) in node.args.iter().zip(operands).enumerate() {
            let passes = holds_for_null(op, &Value::Int(0), side == 0);
            if *shape == Shape::Null || passes && self.is_known_to_be_optional(operand, shape) {
                let part = self.quote(operand);
                let rule = "null is less than any number, so `null < 10` is true";
                let message = match shape {
                    Shape::Null => format!("`{part}` is always null, and {rule}"),
                    _ => format!("`{part}` can be null, and {rule}; test `{part} != null` first, or use `?:`"),
                };
                self.warn(Diagnostic::warning("null-comparison", operand.span, message));
            }
        }
        let order = |a: &Value, b: &Value| comparison::apply(op, a, b).map(Value::Bool);
        let known = [left, right].iter().all(|shape| has_values(shape) && !shape.is_unknown());
        if known && outcomes(&left.without_null(), &right.without_null(), order) == Shape::Never {
            let message = format!("{} cannot be compared with {}", described(left), described(right));
            let diagnostic = Diagnostic::error("type-mismatch", node.span, message);
            if left.is_optional() || right.is_optional() { self.warn(diagnostic) } else { self.misfit(diagnostic) }
        }
        Shape::Bool
    }

    fn warn_of_unlike(&mut self, node: &Node, op: Comparison, left: &Shape, right: &Shape) {
        let Some((a, b)) = left.without_null().kind().zip(right.without_null().kind()) else { return };
        if a != b && !(a.is_number() && b.is_number()) {
            let advice = if a == Kind::Char || b == Kind::Char { "; `text[index]` gives a string" } else { "" };
            let (a, b, outcome) = (a.described(), b.described(), op == Comparison::NotEqual);
            let message = format!("{a} never equals {b}, so this is always {outcome}{advice}");
            self.warn(Diagnostic::warning("never-equal", node.span, message));
        }
    }

    pub(super) fn between(&mut self, node: &Node, operands: &[Shape]) -> Shape {
        self.require(&node.args[1], &operands[1], Kinds::of(&[Kind::List]), comparison::BETWEEN_NEEDS);
        Shape::Bool
    }
}
