//! Warnings that samples give. They never block, and rest only on records that exist.

mod fields;
mod reach;

use indexmap::IndexMap;
use millrace_expr::{self as expr, Span, Value};
use millrace_topology::limits::MAX_DIAGNOSTICS;
use millrace_topology::names::clipped;
use millrace_topology::*;

use crate::analysis::Analysis;
use crate::rehearsal::{Failure, Observed, Trust};

/// A field that fails in more ways than this is reported for the first few.
const MAX_FAILURE_KINDS: usize = 3;

/// The errors that need no sample and the warnings that do, in document order.
pub fn diagnostics(analysis: &Analysis<'_>) -> Vec<Diagnostic> {
    let mut all = analysis.validated.diagnostics.clone();
    let limit = all.len() + MAX_DIAGNOSTICS;
    all.extend(analysis.samples.diagnostics.iter().cloned());
    for (index, node) in analysis.validated.topology.nodes.iter().enumerate() {
        let mut judge = Judge { analysis, index, node, observed: &analysis.rehearsal.nodes[index], found: &mut all };
        if judge.observed.standing.runs && judge.observed.standing.takes == Trust::Exact {
            judge.failures();
            judge.expressions();
            judge.reach();
        }
    }
    all.truncate(limit);
    all.sort_by_key(|diagnostic| diagnostic.place().map(|(position, _)| position));
    all
}

struct Judge<'a> {
    analysis: &'a Analysis<'a>,
    index: usize,
    node: &'a Node,
    observed: &'a Observed,
    found: &'a mut Vec<Diagnostic>,
}

impl Judge<'_> {
    fn warn(&mut self, code: &str, field: &str, message: String) {
        self.found.push(self.node.warning(code, field, message));
    }

    fn warn_in(&mut self, expression: &Expression, problem: &expr::Diagnostic) {
        self.found.push(Diagnostic { severity: Severity::Warning, ..self.node.in_expression(expression, problem) });
    }

    /// What has been said about a field so far.
    fn said(&self, field: &str) -> impl Iterator<Item = &Diagnostic> {
        self.found
            .iter()
            .filter(move |known| known.node.as_ref() == Some(&self.node.id) && known.field.as_deref() == Some(field))
    }

    /// Such as "1 of 100: partition 0, offset 30".
    fn tally(&self, count: usize, of: usize, first_sample: usize) -> String {
        let first = if count > 1 { ", the first being " } else { ": " };
        format!("{count} of {of}{first}{}", self.analysis.samples.name(first_sample))
    }

    fn failures(&mut self) {
        let mut kinds: IndexMap<(Option<&str>, _), Vec<&Failure>> = IndexMap::new();
        for failure in self.observed.failures.iter().filter(|failure| !failure.seen.assumed) {
            let kind = (failure.field.as_deref(), failure.error.as_ref().map(|error| (error.code(), error.span())));
            if kinds.contains_key(&kind) || kinds.keys().filter(|known| known.0 == kind.0).count() < MAX_FAILURE_KINDS {
                kinds.entry(kind).or_default().push(failure);
            }
        }
        let arrived = self.observed.arrivals.iter().filter(|arrival| !arrival.seen.assumed).count();
        for failures in kinds.values() {
            let first = failures[0];
            let evaluations = first.field.as_ref().map(|field| self.observed.evaluations(field));
            let tried = evaluations.map_or(arrived, |all| all.iter().filter(|context| !context.assumed).count());
            let lead = format!("fails on {}", self.tally(failures.len(), tried.max(failures.len()), first.seen.sample));
            let expressions = self.node.op.expressions();
            match (
                expressions.into_iter().find(|expression| Some(&expression.field) == first.field.as_ref()),
                &first.error,
            ) {
                (Some(expression), Some(error)) => {
                    let message = format!("{lead}: {}", error.message());
                    self.warn_in(
                        expression,
                        &expr::Diagnostic { code: "fails-on-sample", message, ..error.to_diagnostic() },
                    );
                }
                (Some(expression), None) => {
                    let cause = first.message.trim_start_matches(&format!("{}: ", expression.field));
                    self.warn_in(
                        expression,
                        &expr::Diagnostic::warning("fails-on-sample", whole(expression), format!("{lead}: {cause}")),
                    );
                }
                (None, _) if self.said(format_at_fault(first)).any(|known| known.code == "schema-mismatch") => {}
                (None, _) => self.warn("fails-on-sample", format_at_fault(first), format!("{lead}: {}", first.message)),
            }
        }
    }
}

/// The format field that a failure to read or write names, if it is one.
fn format_at_fault(failure: &Failure) -> &'static str {
    match failure.message.split_once(':').map(|(doing, _)| doing) {
        Some("cannot read the key" | "cannot write the key") => "keyFormat",
        Some("cannot read the value" | "cannot write the value") => "valueFormat",
        _ => "",
    }
}

fn whole(expression: &Expression) -> Span {
    Span::new(0, expression.text.len())
}

/// A value as an expression would write it, cut short if it is long.
pub fn literal(value: &Value) -> String {
    match value {
        Value::Str(text) => expr::quote(&clipped(text)),
        _ => clipped(&value.to_string()).into_owned(),
    }
}

/// Values that an expression treats alike are of one family.
fn family(value: &Value) -> &'static str {
    if value.kind().is_number() { "number" } else { value.kind().name() }
}
