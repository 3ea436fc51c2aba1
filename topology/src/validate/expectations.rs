//! What operators need of their keys and of their expressions' results. Only what the shapes prove is reported.

use millrace_expr::{self as expr, Kind as Sort, Shape, Span};

use super::shapes::Inference;
use crate::names::unknown;
use crate::{AggregateField, Expression, Gives, Op, join_path};

const NUMBERS: [Sort; 4] = [Sort::Int, Sort::Float, Sort::Double, Sort::Decimal];

fn whole(expression: &Expression) -> Span {
    Span::new(0, expression.text.len())
}

fn may_be_any(shape: &Shape, sorts: &[Sort]) -> bool {
    *shape == Shape::Never || sorts.iter().any(|sort| shape.may_be(*sort))
}

pub fn result(expression: &Expression, shape: &Shape) -> Option<expr::Diagnostic> {
    let (sorts, wanted): (&[Sort], _) = match expression.gives {
        Gives::Anything => return None,
        Gives::Boolean => (&[Sort::Bool], "true or false; compare it with something"),
        Gives::List => (&[Sort::List, Sort::Set], "a list, such as `{a, b}`"),
        Gives::Map => (&[Sort::Map, Sort::Null], "a map, such as `{'name': …}`"),
        Gives::Text => (&[Sort::Str, Sort::Char], "text"),
        Gives::Time => (&[Sort::Int, Sort::Str], "whole epoch milliseconds, or ISO-8601 text with an offset"),
    };
    let message = format!("this gives {shape}, but must give {wanted}");
    (!may_be_any(shape, sorts)).then(|| expr::Diagnostic::error("wrong-result", whole(expression), message))
}

/// Whether keys of these shapes could be equal, as their JSON is. A shape that is only null proves nothing.
pub fn may_be_equal(a: &Shape, b: &Shape) -> bool {
    let family = |shape: &Shape| match shape.kind() {
        Some(Sort::Char | Sort::Uuid | Sort::Bytes) => Some(Sort::Str),
        Some(sort) if NUMBERS.contains(&sort) => Some(Sort::Int),
        Some(Sort::Set) => Some(Sort::List),
        Some(Sort::Windowed | Sort::Entry) => Some(Sort::Map),
        other => other,
    };
    let alike = |a: &Shape, b: &Shape| match (a, b) {
        (Shape::Windowed(a), Shape::Windowed(b)) => may_be_equal(a, b),
        _ => a.is_unknown() || b.is_unknown() || family(a) == family(b),
    };
    let (a, b) = (a.without_null(), b.without_null());
    [&a, &b].contains(&&Shape::Never) || a.alternatives().iter().any(|a| b.alternatives().iter().any(|b| alike(a, b)))
}

impl Inference<'_> {
    fn refuse(&mut self, expression: &Expression, message: String) {
        let problem = expr::Diagnostic::error("wrong-result", whole(expression), message);
        (self.report)(self.node.in_expression(expression, &problem));
    }

    pub fn expect_keys(&mut self, key: &Shape) {
        if *key == Shape::Null {
            let (field, way) = match self.node.op {
                Op::Table { .. } | Op::GlobalTable(_) => ("keyFormat", "name the format that its keys have"),
                _ => ("from", "give them one first, with `selectKey` or `groupBy`"),
            };
            let message = format!("this node works by key, but its records have none; {way}");
            (self.report)(self.node.warning("null-keys", field, message));
        }
    }

    pub fn expect_equal_keys(&mut self, field: &str, left: &Shape, right: &Shape) {
        if !may_be_equal(left, right) {
            let message = format!(
                "one side's keys are {left} and the other's {right}, so none can match; \
                 convert one side's, as with `selectKey`, or correct a `keyFormat`"
            );
            (self.report)(self.node.error("key-mismatch", field, message));
        }
    }

    pub fn expect_numbers(&mut self, field: &AggregateField, of: &Shape) {
        if !may_be_any(of, &NUMBERS) && *of != Shape::Null {
            let message = format!("this function takes numbers, but `of` gives {of}; give it a number");
            let path = format!("{}/of", join_path("fields", &field.name));
            (self.report)(self.node.error("wrong-result", &path, message));
        }
    }

    /// `shape` must be a map with no members but `allowed`.
    pub fn expect_members(&mut self, expression: &Expression, shape: &Shape, allowed: &[&'static str]) {
        if !may_be_any(shape, &[Sort::Map, Sort::Null]) && expression.gives != Gives::Map {
            let members = crate::names::quoted(allowed.iter().copied());
            self.refuse(expression, format!("each item must be a map of {members}, not {shape}"));
        }
        let names = shape.as_map().into_iter().flat_map(|map| map.fields.keys());
        for name in names.filter(|name| !allowed.contains(&name.as_str())) {
            self.refuse(expression, unknown("the result cannot have the member", name, allowed.iter().copied()).0);
        }
    }

    /// The result of `onRecord` or `onTimer`.
    pub fn expect_outcome(&mut self, expression: &Expression, shape: &Shape, has_on_timer: bool) {
        self.expect_members(expression, shape, &["state", "emit", "timer"]);
        let member = |name| Some(shape.as_map()?.fields.get(name)?.shape.without_null()).filter(|s| *s != Shape::Never);
        if let Some(emit) = member("emit").filter(|emit| !may_be_any(emit, &[Sort::List, Sort::Set])) {
            self.refuse(expression, format!("`emit` must be a list, not {emit}; write `{{x}}` to emit one value"));
        }
        match member("timer") {
            Some(timer) if !timer.may_be(Sort::Int) => {
                self.refuse(expression, format!("`timer` must be whole epoch milliseconds, not {timer}"));
            }
            Some(_) if !has_on_timer => {
                let message = "a timer is set, but nothing runs when it is due; add `onTimer`";
                (self.report)(self.node.warning("missing-field", "onTimer", message));
            }
            _ => {}
        }
    }
}
