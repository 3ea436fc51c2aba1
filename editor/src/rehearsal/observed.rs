//! What each node did with the samples.

use std::collections::BTreeMap;

use millrace_engine::files::FileRecord;
use millrace_engine::{Driver, DropReason, Event, Traced, TracedRecord};
use millrace_expr::{EvalError, Var};
use millrace_topology::{Node, Op, OutputId, Port, Validated};

use super::Context;
use super::cast::{Cast, Standing};
use super::doubts::Doubts;
use crate::PreviewPair;
use crate::outside::SAMPLES_PER_SOURCE;

/// Of each kind, for each node.
const MAX_KEPT_RECORDS: usize = 10_000;

#[derive(Clone)]
pub struct Seen {
    pub record: TracedRecord,
    /// The index of the sample that led to it.
    pub sample: usize,
    /// It proves nothing, as it was carried on or is in [doubt](super::doubts).
    pub assumed: bool,
    /// It follows from a record that was carried on, not from a sample that came this far.
    pub carried: bool,
}

pub struct Arrival {
    pub seen: Seen,
    pub from: Option<OutputId>,
    pub dropped: Option<&'static str>,
}

/// Something that a node gave or stored, with the index of the arrival that led to it.
pub struct Effect {
    pub seen: Seen,
    pub port: Port,
    /// Where a sink wrote it.
    pub topic: Option<String>,
    pub cause: Option<usize>,
    pub undone: bool,
    pub pair: Option<Box<PreviewPair>>,
}

impl Effect {
    fn new(seen: Seen, port: Port, cause: Option<usize>, undone: bool) -> Self {
        Self { seen, port, topic: None, cause, undone, pair: None }
    }
}

pub struct Failure {
    pub seen: Seen,
    pub cause: Option<usize>,
    pub message: String,
    pub field: Option<String>,
    pub error: Option<EvalError>,
    pub pair: Option<Box<PreviewPair>>,
}

#[derive(Default)]
pub struct Observed {
    pub standing: Standing,
    pub arrivals: Vec<Arrival>,
    pub outputs: Vec<Effect>,
    pub states: Vec<Effect>,
    pub failures: Vec<Failure>,
    pub dropped: BTreeMap<&'static str, u64>,
    /// By field.
    pub evaluations: BTreeMap<String, Vec<Context>>,
    /// What its twin gave.
    pub twin: Vec<Effect>,
    /// What a join's joiner was last given, until the result or the failure takes it.
    pub pair: Option<Box<PreviewPair>>,
}

impl Observed {
    /// What left by one output, tombstones aside.
    pub fn given(&self, port: Port) -> impl DoubleEndedIterator<Item = &Seen> {
        let effects = self.outputs.iter().filter(move |effect| effect.port == port);
        effects.map(|effect| &effect.seen).filter(|seen| !seen.record.value.is_null())
    }

    /// What a filter or a branch let through. From a stream a tombstone passes like any record; from a table it also
    /// stands for a row that did not.
    pub fn passed(&self, port: Port, takes_stream: bool) -> impl Iterator<Item = &Seen> {
        let effects = self.outputs.iter().filter(move |effect| effect.port == port);
        effects.map(|effect| &effect.seen).filter(move |seen| takes_stream || !seen.record.value.is_null())
    }

    pub fn evaluations(&self, field: &str) -> &[Context] {
        self.evaluations.get(field).map_or(&[], Vec::as_slice)
    }

    /// The latest arrival, if the same sample brought it.
    fn cause(&self, seen: &Seen) -> Option<usize> {
        let last =
            self.arrivals.last().filter(|last| (last.seen.sample, last.seen.carried) == (seen.sample, seen.carried));
        last.map(|_| self.arrivals.len() - 1)
    }

    fn note(&mut self, node: &Node, event: Event, seen: Seen, from: Option<OutputId>, undone: bool) {
        let cause = self.cause(&seen);
        match event {
            Event::In { .. } => {
                self.pair = None;
                keep(&mut self.arrivals, Arrival { seen, from, dropped: None });
            }
            Event::Out(_) if matches!(node.op, Op::To(_)) => {}
            Event::Out(port) => {
                keep(&mut self.outputs, Effect { pair: self.pair.take(), ..Effect::new(seen, port, cause, undone) })
            }
            Event::State => keep(&mut self.states, Effect::new(seen, Port::Main, cause, undone)),
            Event::Evaluated { field, bindings, .. } => {
                let context = Context { sample: seen.sample, assumed: seen.assumed, values: bindings };
                if matches!(&node.op, Op::Join(join) if join.joiner.field == field) {
                    let [left, right] = [Var::LeftValue, Var::RightValue].map(|side| context.get(side).clone());
                    self.pair = Some(Box::new(PreviewPair { left, right }));
                }
                keep(self.evaluations.entry(field).or_default(), context);
            }
            Event::Dropped(DropReason::Skipped) => {}
            Event::Dropped(reason) => {
                *self.dropped.entry(reason.name()).or_default() += 1;
                cause.into_iter().for_each(|cause| self.arrivals[cause].dropped = Some(reason.name()));
            }
            Event::Failed { cause: message, field, error } => {
                // A result that its operator cannot use is reported after the field's name.
                let mut fields = node.op.expressions().into_iter().map(|expression| &expression.field);
                let field = field.or_else(|| fields.find(|field| message.starts_with(&format!("{field}: "))).cloned());
                let cause = cause.or_else(|| {
                    keep(&mut self.arrivals, Arrival { seen: seen.clone(), from, dropped: None });
                    self.cause(&seen)
                });
                keep(&mut self.failures, Failure { seen, cause, message, field, error, pair: self.pair.take() });
            }
        }
    }
}

fn keep<T>(list: &mut Vec<T>, item: T) {
    if list.is_empty() {
        list.reserve(SAMPLES_PER_SOURCE);
    }
    if list.len() < MAX_KEPT_RECORDS {
        list.push(item);
    }
}

/// Files all that the driver has done since the last call under the nodes of the real topology.
pub fn file(
    nodes: &mut [Observed],
    validated: &Validated,
    cast: &Cast,
    driver: &mut Driver,
    sample: usize,
    assumed: bool,
) {
    let (events, plan) = (driver.take_trace(), driver.plan().clone());
    let sub_of = |node: usize| plan.subs.iter().rposition(|sub| sub.steps.iter().any(|step| step.node == node));
    let failures = events.iter().enumerate().filter(|(_, traced)| matches!(traced.event, Event::Failed { .. }));
    let last_failures: BTreeMap<_, _> = failures.map(|(at, traced)| (sub_of(traced.node), at)).collect();
    let mut doubts = Doubts::new(validated, cast);
    for (at, Traced { node, record, event }) in events.into_iter().enumerate() {
        let undone = !last_failures.is_empty() && last_failures.get(&sub_of(node)).is_some_and(|failed| at < *failed);
        let from = match event {
            Event::In { from: Some((node, port)) } => Some(OutputId { node: cast.roles[node], port }),
            _ => None,
        };
        let doubted = doubts.covers(cast.roles[node], &event);
        let (observed, seen) =
            (&mut nodes[cast.roles[node]], Seen { record, sample, assumed: assumed || doubted, carried: assumed });
        match event {
            _ if node < cast.first_twin => observed.note(&cast.topology.nodes[node], event, seen, from, undone),
            Event::Out(port) => {
                let cause = observed.cause(&seen);
                keep(&mut observed.twin, Effect::new(seen, port, cause, undone));
            }
            _ => {}
        }
    }
    // A sink shows what it wrote, read back from the bytes.
    for produced in driver.take_output() {
        let Some(sink) = produced.sink.map(|sink| &mut nodes[cast.roles[plan.sinks[sink].node]]) else { continue };
        let FileRecord { topic, key, value, timestamp, headers } = FileRecord::of(&plan, produced);
        let written = sink.outputs.last().and_then(|last| last.cause).map_or(0, |cause| cause + 1);
        let cause = (written..sink.arrivals.len()).find(|&cause| sink.arrivals[cause].seen.sample == sample);
        let doubted = cause.is_some_and(|cause| sink.arrivals[cause].seen.assumed);
        let record = TracedRecord { key, value, timestamp: timestamp.unwrap_or(0), headers };
        let seen = Seen { record, sample, assumed: assumed || doubted, carried: assumed };
        keep(&mut sink.outputs, Effect { topic: Some(topic), ..Effect::new(seen, Port::Main, cause, false) });
    }
}
