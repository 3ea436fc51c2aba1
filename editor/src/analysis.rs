//! One request's topology, checked and rehearsed: what every route answers from.

use millrace_codec::Codecs;
use millrace_expr::{Knowledge, Shape, Shapes, Value, Var};
use millrace_topology::*;
use serde_json::Value as Json;

use crate::fetch::Haste;
use crate::outside::Facts;
use crate::profile::{Profile, blend};
use crate::rehearsal::{Context, Rehearsal, Stage, Trust, initial};
use crate::samples::{SampleSet, Typed};
use crate::{Refusal, Request, Session};

pub struct Analysis<'a> {
    pub validated: Validated,
    pub facts: Facts,
    pub samples: SampleSet,
    pub rehearsal: Rehearsal,
    pub notes: Vec<String>,
    pub codecs: &'a Codecs,
    request: &'a Request,
}

impl<'a> Analysis<'a> {
    /// With a `focus`, only that node and those that feed it are rehearsed, on whatever samples are at hand.
    pub fn new(session: &Session<'a>, request: &'a Request, focus: Option<&str>) -> Result<Self, Refusal> {
        let json = &*crate::focus::document(request);
        let Session { editor, functions, cancel } = *session;
        let outside = &editor.outside;
        let mut parsed = Parsed::new(json);
        if outside.has_kafka() && !outside.codecs.has_registry() {
            parsed.forbid_registry();
        }
        let mut typed = Typed::new(&parsed.topology, request)?;
        let wanted = match focus.and_then(|id| parsed.topology.nodes.iter().position(|node| node.id == id)) {
            Some(node) => parsed.graph.upstream(node),
            None => vec![true; parsed.topology.nodes.len()],
        };
        let from_kafka =
            |index: usize| wanted[index] && typed.count(&parsed.topology.nodes[index]) == 0 && !request.is_standalone;
        let haste = if focus.is_some() { Haste::TakeStale } else { Haste::WaitForFresh };
        let facts = outside.facts(&parsed.topology, from_kafka, request.resample, haste);
        cancel.check()?;
        let mut validated = parsed.validate(functions, &editor.rehearsal, &|used| facts.described(used));
        validated.diagnostics.extend(validated.topology.internal_topics_named(|topic| outside.is_internal(topic)));
        let mut notes: Vec<_> = facts.notes.iter().cloned().chain(std::mem::take(&mut typed.notes)).collect();
        let samples = SampleSet::new(&validated.topology, typed, &facts, request);
        let stage = Stage {
            json,
            wanted: &wanted,
            validated: &validated,
            samples: &samples,
            codecs: &editor.rehearsal,
            functions,
            cancel,
        };
        let rehearsal = stage.rehearse()?;
        notes.extend(rehearsal.cut_short.clone());
        Ok(Self { validated, facts, samples, rehearsal, notes, codecs: &editor.rehearsal, request })
    }

    /// What is declared or follows from expressions; where that is silent, what the samples show; and then the hints.
    pub fn knowledge(&self) -> Inferred {
        let Validated { topology, graph, functions, .. } = &self.validated;
        let refine = |output: OutputId, known: RecordShape| {
            let real = self.rehearsal.nodes[output.node].standing.gives > Some(Trust::MadeUp);
            let records = || self.rehearsal.given(Some(output).filter(|_| real)).map(|seen| &seen.record);
            let hint = self.request.hints.get(&topology.nodes[output.node].id);
            let side = |known: &Shape, sampled: Profile, hint: Option<&Json>| {
                let hinted = Profile::of(&hint.filter(|json| !json.is_null()).map(Value::from));
                blend(&blend(known, &sampled.shape(Knowledge::Inferred)), &hinted.shape(Knowledge::Hint))
            };
            RecordShape {
                key: side(
                    &known.key,
                    Profile::of(records().map(|r| &r.key).filter(|key| !key.is_null())),
                    hint.map(|h| &h.key),
                ),
                value: side(
                    &known.value,
                    Profile::of(records().map(|record| &record.value)),
                    hint.map(|hint| &hint.value),
                ),
            }
        };
        Inferred::new(topology, graph, functions, &|used| self.facts.described(used), &refine, &mut drop)
    }

    /// All that is known of what one expression sees.
    pub fn shapes(&self, index: usize, expression: &Expression, contexts: &[Context]) -> Shapes {
        let shapes = self.knowledge().seen_by(index, &expression.field);
        let node = &self.rehearsal.nodes[index];
        let stored = node
            .states
            .iter()
            .filter(|_| node.standing.takes > Trust::MadeUp)
            .map(|state| state.seen.record.value.clone());
        let accumulators: Vec<_> = match &self.validated.topology.nodes[index].op {
            Op::Aggregate(aggregate) => initial(&self.validated, &aggregate.fold).into_iter().chain(stored).collect(),
            _ => Vec::new(),
        };
        expression.sees.scope().vars().fold(shapes, |shapes, var| {
            let values: Vec<_> = match var {
                Var::AggValue | Var::LeftValue | Var::RightValue if !accumulators.is_empty() => {
                    accumulators.iter().collect()
                }
                _ => contexts.iter().map(|context| context.get(var)).collect(),
            };
            let sampled = Profile::of(values.into_iter().filter(|value| !value.is_null())).shape(Knowledge::Inferred);
            let blended = blend(shapes.get(var), &sampled);
            shapes.with(var, blended)
        })
    }
}
