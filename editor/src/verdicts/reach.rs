//! Joins that pair nothing, and nodes that drop every record for want of a key.

use indexmap::IndexSet;
use millrace_expr::Value;
use millrace_topology::{Expression, Join, Kind, Op};

use super::{Judge, family, literal};
use crate::analysis::Analysis;

const MAX_KEYS_LISTED: usize = 3;

impl Judge<'_> {
    pub(super) fn reach(&mut self) {
        if self.found.iter().any(|known| {
            known.node.as_ref() == Some(&self.node.id) && matches!(&*known.code, "key-mismatch" | "null-keys")
        }) {
            return;
        }
        match &self.node.op {
            Op::Join(join) => self.join(join),
            Op::Table { .. } | Op::GlobalTable(_) | Op::ToTable { .. } | Op::Aggregate(_) | Op::Process { .. } => {
                let mut real = self.observed.arrivals.iter().filter(|arrival| !arrival.seen.assumed).peekable();
                if real.peek().is_some() && real.all(|arrival| arrival.seen.record.key.is_null()) {
                    let way = if self.node.from.is_empty() {
                        "a table needs a topic with keys"
                    } else {
                        "give them one with `groupBy` or `selectKey`"
                    };
                    self.warn("null-keys", "", format!("no sample has a key, so this node drops them all; {way}"));
                }
            }
            _ => {}
        }
    }

    fn join(&mut self, join: &Join) {
        let graph = &self.analysis.validated.graph;
        let side = |side| self.analysis.rehearsal.given(graph.input(self.index, side)).filter(|seen| !seen.assumed);
        let matched = self.observed.evaluations("joiner").iter().any(|context| !context.assumed && context.is_match());
        let finder = join.lookup_key.as_ref().or(join.foreign_key.as_ref());
        if matched {
            return;
        }
        let left = match finder {
            Some(finder) => self.results(finder),
            None => side(0).map(|seen| seen.record.key.clone()).collect(),
        };
        let right: IndexSet<_> = side(1).map(|seen| seen.record.key.clone()).collect();
        if left.is_empty() || right.is_empty() {
            return;
        }
        if let Some(why) = self.why_unmatched(join, &left, &right) {
            let field = finder.map_or("from", |finder| &finder.field);
            self.warn("no-match", field, format!("no sample finds a partner: {why}"));
        }
    }

    /// What an expression gave on the real samples.
    fn results(&self, expression: &Expression) -> IndexSet<Value> {
        let Analysis { validated, rehearsal, .. } = self.analysis;
        let program = millrace_expr::compile(&expression.text, &expression.sees.scope(), &validated.functions);
        let contexts = self.observed.evaluations(&expression.field).iter().filter(|context| !context.assumed);
        let in_time = contexts.take_while(|_| !rehearsal.second_look.is_spent());
        in_time.filter_map(|context| program.as_ref().ok()?.eval(&context.bindings()).ok()).collect()
    }

    /// `None` if the samples do not tell against the join.
    fn why_unmatched(&self, join: &Join, left: &IndexSet<Value>, right: &IndexSet<Value>) -> Option<String> {
        let graph = &self.analysis.validated.graph;
        let is_partial = |side| {
            graph
                .input(self.index, side)
                .is_some_and(|input| self.analysis.rehearsal.nodes[input.node].standing.is_partial)
        };
        // With all of a table at hand, a record that finds no row really has none.
        let may_lack_partners = is_partial(1) || is_partial(0) && graph.input_kind(self.index, 1) == Some(Kind::Stream);
        for (keys, name) in [(left, "left"), (right, "right")] {
            if keys.iter().all(Value::is_null) {
                return Some(format!("every key on the {name} is null; give that side a key, as with `selectKey`"));
            }
        }
        if let Some(shared) = left.iter().find(|key| !key.is_null() && right.contains(*key)) {
            let key = literal(shared);
            return match graph.input_kind(self.index, 1) {
                _ if may_lack_partners => None,
                Some(Kind::Stream) => Some(format!(
                    "both sides have the key {key}, but too far apart in time; widen `window`, or check the sources' `timestamp`"
                )),
                // Records may still be waiting, or rows may have been deleted.
                _ if join.grace.is_some() || graph.input_kind(self.index, 0) == Some(Kind::Table) => None,
                _ => Some(format!(
                    "the table has the key {key}, but not at the time of the record; its row must come first"
                )),
            };
        }
        let loosely = |key: &Value| key.to_string().trim().to_lowercase();
        let loose: std::collections::HashMap<_, _> = right.iter().map(|key| (loosely(key), key)).collect();
        let near = left.iter().filter(|key| !key.is_null()).find_map(|key| Some((key, *loose.get(&loosely(key))?)));
        let first = |keys: &'_ IndexSet<Value>| keys.iter().find(|key| !key.is_null()).cloned().unwrap_or_default();
        let (a, b) = near.map_or_else(|| (first(left), first(right)), |(a, b)| (a.clone(), b.clone()));
        let listed =
            |keys: &IndexSet<Value>| keys.iter().take(MAX_KEYS_LISTED).map(literal).collect::<Vec<_>>().join(", ");
        if family(&a) != family(&b) {
            let (left, right) =
                (format!("{} {}", a.kind().name(), literal(&a)), format!("{} {}", b.kind().name(), literal(&b)));
            Some(format!(
                "the keys differ in type, as the {left} on the left and the {right} on the right; convert one side"
            ))
        } else if near.is_some() {
            Some(format!("the keys differ only in case or spacing, as {} and {}", literal(&a), literal(&b)))
        } else {
            let unlike = pattern_of(left).zip(pattern_of(right)).is_some_and(|(left, right)| left != right);
            (!may_lack_partners || unlike).then(|| {
                format!("the sides share no key; the left has {}, and the right {}", listed(left), listed(right))
            })
        }
    }
}

/// A key without its digits: `customer-7` and `customer-912` are of one kind, and `order-7` of another.
fn shape_of(key: &Value) -> String {
    let text = key.to_string();
    let looks_random = text.len() >= 16 && text.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
    text.chars().filter(|c| !c.is_ascii_digit() && !looks_random).collect()
}

/// The shape that all of several keys have, if they have one. Names and email addresses do not.
fn pattern_of(keys: &IndexSet<Value>) -> Option<String> {
    let mut shapes = keys.iter().filter(|key| !key.is_null()).map(shape_of).peekable();
    let first = shapes.next()?;
    (shapes.peek().is_some() && shapes.all(|shape| shape == first)).then_some(first)
}
