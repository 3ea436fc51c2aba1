//! Fields that no sample has, that are sometimes null, or whose type varies; and conditions that nothing meets.

use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};
use millrace_expr::{self as expr, Operation, Outline, Position, Rest, Span, Tracer, Value, Var, closest};
use millrace_topology::names::quoted;
use millrace_topology::{Expression, Gives, Kind, Op, Port};

use super::{Judge, family, literal, whole};

const MAX_VALUES_LISTED: usize = 5;

/// The values that each part of an expression had, with the sample of each.
struct Trace(HashMap<Span, Vec<(usize, Value)>>);

impl Trace {
    fn of(&self, span: Span) -> &[(usize, Value)] {
        self.0.get(&span).map_or(&[], Vec::as_slice)
    }
}

impl Judge<'_> {
    pub(super) fn expressions(&mut self) {
        let validated = &self.analysis.validated;
        for expression in self.node.op.expressions() {
            let Ok(tracer) = Tracer::new(&expression.text, &expression.sees.scope(), &validated.functions) else {
                continue;
            };
            let outline = expr::parse(&expression.text).outline();
            let operands =
                outline.operations.iter().flat_map(|operation| [operation.span, operation.left, operation.right]);
            let watched = outline.members.iter().flat_map(|member| [member.span, member.target]).chain(operands);
            let mut trace = Trace(watched.map(|span| (span, Vec::new())).collect());
            let contexts: Vec<_> =
                self.observed.evaluations(&expression.field).iter().filter(|context| !context.assumed).collect();
            for context in if trace.0.is_empty() { &[][..] } else { &contexts } {
                if self.analysis.rehearsal.second_look.is_spent() {
                    return;
                }
                // Failures are the engine's to report.
                let _ = tracer.eval(&context.bindings(), |span, value| {
                    trace.0.get_mut(&span).into_iter().for_each(|values| values.push((context.sample, value.clone())));
                });
            }
            if self.said(&expression.field).any(|known| known.is_error()) {
                continue;
            }
            let any_missing = self.missing_members(expression, &outline, &trace);
            self.unsteady_members(expression, &outline, &trace);
            let tried = contexts.iter().filter(|context| !context.get(Var::Value).is_null()).count();
            if expression.gives == Gives::Boolean && tried > 0 {
                self.unmet_condition(expression, tried, (!any_missing).then_some((&outline, &trace)));
            }
        }
    }

    /// Whether something has been said about this part already.
    fn covered(&self, expression: &Expression, span: Span) -> bool {
        let [start, end] = [span.start, span.end].map(|at| Some(Position::of(&expression.text, at).offset));
        self.said(&expression.field).any(|known| known.start < end && known.end > start)
    }

    fn missing_members(&mut self, expression: &Expression, outline: &Outline, trace: &Trace) -> bool {
        let validated = &self.analysis.validated;
        let mut any = false;
        for member in &outline.members {
            let maps = || trace.of(member.target).iter().filter_map(|(_, target)| target.as_map());
            if maps().next().is_none() || maps().any(|map| map.get(&member.name).is_some()) {
                continue;
            }
            let shapes = validated.shapes.seen_by(self.index, &expression.field);
            let checked =
                expr::check(&expr::parse(&expression.text), &expression.sees.scope(), &shapes, &validated.functions);
            let target = checked.shape_at(member.target);
            let declared = target.and_then(|shape| shape.as_map());
            let known: IndexSet<_> = maps().flat_map(|map| map.keys()).filter_map(Value::as_str).collect();
            let near = closest(&member.name, known.iter().copied());
            // Headers and state gain members as they go, and a guard shows that a field is known to be rare, so there
            // only a near miss is suspect.
            let may_lack = ["#headers", "#state", "#aggValue"].contains(&member.target.of(&expression.text))
                || outline.may_be_null.contains(&member.span)
                || outline.is_tried(member.span);
            let checked_already = self.said(&expression.field).any(|known| known.code == "unknown-field");
            if declared.is_some_and(|map| {
                map.fields.contains_key(&member.name) || checked_already && !matches!(map.rest, Rest::Any(_))
            }) || may_lack && near.is_none()
            {
                continue;
            }
            let advice = near.map(|near| format!("; did you mean `{near}`?")).unwrap_or(".".into());
            let names = if known.is_empty() { "no fields".into() } else { quoted(known.iter().copied()) };
            let message = format!("no sample has the field `{}`{advice} They have {names}", member.name);
            let mut problem = expr::Diagnostic::warning("unknown-field", member.name_span, message);
            if let Some(near) = near {
                let in_quotes = member.name_span.of(&expression.text).starts_with(['\'', '"']);
                problem = problem.with_fix(member.name_span, if in_quotes { expr::quote(near) } else { near.into() });
            }
            self.warn_in(expression, &problem);
            any = true;
        }
        any
    }

    /// A guard keeps its operation from being reached, so whatever an operand held here, it held unguarded.
    fn unsteady_members(&mut self, expression: &Expression, outline: &Outline, trace: &Trace) {
        let operands =
            outline.operations.iter().flat_map(|op| [(op.left, !op.is_equality), (op.right, !op.is_equality)]);
        let is_key = matches!(&*expression.field, "key" | "lookupKey" | "foreignKey" | "by");
        let as_key = outline
            .members
            .iter()
            .filter(|member| is_key && member.span.of(&expression.text) == expression.text.trim());
        let groups = matches!(self.node.op, Op::GroupBy { .. });
        for (span, minds_null) in operands.chain(as_key.map(|member| (member.span, groups))) {
            let values = trace.of(span);
            if !outline.members.iter().any(|member| member.span == span)
                || outline.is_tried(span)
                || self.covered(expression, span)
            {
                continue;
            }
            let mut families: IndexMap<_, Vec<usize>> = IndexMap::new();
            values.iter().for_each(|(sample, value)| families.entry(family(value)).or_default().push(*sample));
            let (text, nulls) = (span.of(&expression.text), families.shift_remove("null").filter(|_| minds_null));
            families.sort_by(|_, a, _, b| b.len().cmp(&a.len()));
            let problem = match (nulls, families.first(), families.get_index(1)) {
                (Some(nulls), ..) => {
                    let tally = self.tally(nulls.len(), values.len(), nulls[0]);
                    let message =
                        format!("`{text}` is null on {tally}; test it for null first, or give it a default with `?:`");
                    expr::Diagnostic::warning("sometimes-null", span, message)
                }
                (None, Some((usual, _)), Some((other, samples))) => {
                    let tally = self.tally(samples.len(), values.len(), samples[0]);
                    let message = format!(
                        "the type of `{text}` varies: it is mostly {usual}, but {other} on {tally}; convert it, or test it with `instanceof`"
                    );
                    expr::Diagnostic::warning("varying-type", span, message)
                }
                _ => continue,
            };
            self.warn_in(expression, &problem);
        }
    }

    fn unmet_condition(&mut self, expression: &Expression, tried: usize, clues: Option<(&Outline, &Trace)>) {
        let (port, clues) = match &self.node.op {
            Op::Filter { negate, .. } => (Port::Main, clues.filter(|_| !negate)),
            Op::Split { branches } => (
                Port::Branch(
                    branches.iter().position(|branch| branch.predicate.as_ref() == Some(expression)).unwrap_or(0),
                ),
                clues,
            ),
            _ => return,
        };
        let failed =
            self.observed.failures.iter().filter(|failure| failure.field.as_ref() == Some(&expression.field)).count();
        let takes_stream = self.analysis.validated.graph.input_kind(self.index, 0) == Some(Kind::Stream);
        if self.observed.passed(port, takes_stream).any(|seen| !seen.carried)
            || failed >= tried
            || self.observed.standing.gives != Some(crate::rehearsal::Trust::Exact)
        {
            return;
        }
        let what = if port == Port::Main { "passes this filter" } else { "takes this branch" };
        let lead = format!("no sample {what} ({tried} tried)");
        let clue = clues.and_then(|(outline, trace)| {
            outline.operations.iter().find_map(|operation| nearest(expression, operation, trace))
        });
        let problem = match clue {
            // Then only a likely slip of the pen tells against it.
            _ if self.observed.standing.lacks_values && clue.as_ref().is_none_or(|clue| clue.fix.is_none()) => return,
            Some(clue) => expr::Diagnostic { message: format!("{lead}: {}", clue.message), ..clue },
            None => expr::Diagnostic::warning("no-sample-passes", whole(expression), lead),
        };
        self.warn_in(expression, &problem);
    }
}

/// For a comparison with a constant that never held, the value seen that came closest.
fn nearest(expression: &Expression, operation: &Operation, trace: &Trace) -> Option<expr::Diagnostic> {
    let (constant_span, wanted) = operation.constant.clone()?;
    let results = trace.of(operation.span);
    if results.is_empty() || results.iter().any(|(_, result)| result.as_bool() != Some(false)) {
        return None;
    }
    let subject = if constant_span == operation.left { operation.right } else { operation.left };
    let seen: IndexSet<_> = trace.of(subject).iter().map(|(_, value)| value).collect();
    let retyped =
        seen.iter().copied().find(|value| family(value) != family(&wanted) && value.to_string() == wanted.to_string());
    let near = retyped.or_else(|| match (wanted.as_str(), wanted.as_double()) {
        (Some(text), _) => {
            let same_letters = seen
                .iter()
                .copied()
                .find(|value| value.as_str().is_some_and(|other| other.trim().eq_ignore_ascii_case(text)));
            let near = closest(text, seen.iter().filter_map(|value| value.as_str()));
            same_letters.or_else(|| seen.iter().copied().find(|value| near.is_some() && value.as_str() == near))
        }
        (_, Some(number)) => {
            let distances = seen.iter().filter_map(|value| Some(((value.as_double()? - number).abs(), *value)));
            distances.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, value)| value)
        }
        _ => None,
    });
    let text = subject.of(&expression.text);
    let warning = |message| expr::Diagnostic::warning("no-sample-passes", operation.span, message);
    Some(match near.filter(|near| **near != wanted) {
        Some(near) if operation.is_equality && (retyped.is_some() || near.as_str().is_some()) => {
            let fix = near.as_str().map_or_else(|| near.to_string(), expr::quote);
            warning(format!("the nearest `{text}` seen is {}", literal(near))).with_fix(constant_span, fix)
        }
        Some(near) => warning(format!("the nearest `{text}` seen is {}", literal(near))),
        None => {
            let listed: Vec<_> = seen.iter().take(MAX_VALUES_LISTED).map(|value| literal(value)).collect();
            warning(format!("`{text}` is {}{}", listed.join(", "), if seen.len() > listed.len() { ", …" } else { "" }))
        }
    })
}
