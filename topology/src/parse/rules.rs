//! Rules between the fields of one node, which hold whatever its inputs are.

use std::collections::HashSet;

use serde_json::Value as Json;

use super::Fields;
use crate::diagnostic::{Problems, join_path};
use crate::limits::MAX_OVERLAPPING_WINDOWS;
use crate::names::{clipped, unknown};
use crate::*;

pub fn node(node: &Node, fields: &Fields<'_>, problems: &mut Problems) {
    let mut rules = Rules { node, fields, problems };
    match &node.op {
        Op::Stream(_) => rules.one_of("topic", "pattern"),
        Op::To(_) => rules.one_of("topic", "topicExpression"),
        Op::Table { .. } => rules.not_both("history", "ttl"),
        Op::Split { branches } => rules.branches(branches),
        Op::Aggregate(aggregate) => rules.aggregate(aggregate),
        _ => {}
    }
}

struct Rules<'a> {
    node: &'a Node,
    fields: &'a Fields<'a>,
    problems: &'a mut Problems,
}

impl Rules<'_> {
    fn has(&self, field: &str) -> bool {
        self.fields.get(field).is_some()
    }

    fn error(&mut self, code: &str, field: &str, message: impl Into<String>) {
        self.problems.push(self.node.error(code, field, message));
    }

    fn need(&mut self, field: &str, message: impl Into<String>) {
        if !self.has(field) && !self.problems.suggests(self.node, field) {
            self.error("missing-field", field, message);
        }
    }

    fn one_of(&mut self, usual: &str, other: &str) {
        if !self.has(other) && !self.problems.suggests(self.node, other) {
            self.need(usual, format!("`{}` needs `{usual}` or `{other}`", self.node.operator.name));
        }
        self.not_both(usual, other);
    }

    fn not_both(&mut self, first: &str, second: &str) {
        if self.has(first) && self.has(second) {
            self.error(
                "conflicting-fields",
                second,
                format!("`{second}` cannot go with `{first}`; remove one of them"),
            );
        }
    }

    fn branches(&mut self, branches: &[Branch]) {
        if self.fields.get("branches").is_some_and(|branches| branches.as_array().is_some_and(Vec::is_empty)) {
            self.error(
                "missing-field",
                "branches",
                "`split` needs at least one branch, with a `name` and a `predicate`",
            );
        }
        let mut seen = HashSet::new();
        for (index, branch) in branches.iter().enumerate() {
            if !branch.name.is_empty() && !seen.insert(&branch.name) {
                let message = format!("two branches are named `{}`; give each its own name", clipped(&branch.name));
                self.error("duplicate-id", &format!("branches/{index}/name"), message);
            }
            if branch.predicate.is_none() && index + 1 < branches.len() {
                let message = "a branch with no `predicate` takes every record; give it one, or move it to the end";
                self.error("missing-field", &format!("branches/{index}/predicate"), message);
            }
        }
    }

    fn aggregate(&mut self, aggregate: &Aggregate) {
        self.not_both("window", "ttl");
        let window = aggregate.window.as_ref().map(|window| &window.kind);
        if aggregate.emit == Emit::Final && window.is_none() {
            let message = "`final` gives a result when its window closes; add a `window`, or use `every` or `latest`";
            self.error("conflicting-fields", "emit", message);
        }
        if let Some(&WindowKind::Hopping { size, advance }) = window {
            if advance > size {
                let message = "`advance` must be at most `size`, or records between windows would be lost";
                self.error("invalid-value", "window/advance", message);
            } else if size / advance > MAX_OVERLAPPING_WINDOWS {
                let message = format!(
                    "each record would fall in {} windows and the limit is {MAX_OVERLAPPING_WINDOWS}; raise `advance`",
                    size / advance
                );
                self.error("limit", "window/advance", message);
            }
        }
        match &aggregate.fold {
            Fold::Count | Fold::Reduce { .. } => return,
            Fold::Fields(fields) => {
                if fields.is_empty() {
                    let message = r#"`fields` needs at least one member, such as {"n": {"fn": "count"}}"#;
                    self.error("missing-field", "fields", message);
                }
                return ["initializer", "adder", "subtractor", "merger"]
                    .iter()
                    .for_each(|f| self.not_both("fields", f));
            }
            Fold::Aggregate { .. } if self.problems.suggests(self.node, "fields") => return,
            Fold::Aggregate { .. } => {
                self.need("initializer", "`aggregate` needs `initializer`, the result before any record, or `fields`");
                self.need("adder", "`aggregate` needs `adder`, which adds a record to `#aggValue`, or `fields`");
            }
            Fold::Cogroup { .. } => self.adders(),
        }
        if matches!(window, Some(WindowKind::Session { .. })) {
            self.need("merger", "sessions need `merger`, which makes one result of `#leftValue` and `#rightValue`");
        } else if self.has("merger") {
            let message = "`merger` runs only for session windows; remove it";
            self.problems.push(self.node.warning("unused-field", "merger", message));
        }
    }

    fn adders(&mut self) {
        let Some(adders) = self.fields.get("adders").and_then(Json::as_object) else { return };
        let inputs = self.fields.names("from");
        let mut misspelt = Vec::new();
        for name in adders.keys().filter(|name| !inputs.contains(&name.as_str())) {
            if self.problems.is_full() {
                return;
            }
            let (message, fix) = unknown("`from` has no input", name, inputs.iter().copied());
            misspelt.extend(fix);
            self.problems.push(self.node.error("unknown-input", &join_path("adders", name), message).with_fix(fix));
        }
        for input in inputs.iter().filter(|input| !adders.contains_key(**input) && !misspelt.contains(input)) {
            let message = format!("`adders` needs an adder for the input `{}`", clipped(input));
            self.error("missing-field", &join_path("adders", input), message);
        }
    }
}
