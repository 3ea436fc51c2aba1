//! The records that went into and came out of each node.

use indexmap::IndexMap;
use millrace_codec::{Decoder, Format, NoHeaders, Side};
use millrace_expr::{Knowledge, Reads, Shape, Value};
use millrace_topology::*;

use crate::analysis::Analysis;
use crate::rehearsal::{Effect, Observed, Seen, Trust};
use crate::*;

/// In each list of each node.
const MAX_SHOWN_RECORDS: usize = 1_000;
/// By [`Value::weight`], shared evenly by all lists.
const MAX_SHOWN_BYTES: usize = 48 << 20;
const MAX_SHOWN_FIELDS: usize = 12;

pub fn preview(analysis: &Analysis<'_>, only: Option<&[String]>, diagnostics: Vec<Diagnostic>) -> Preview {
    let nodes = &analysis.validated.topology.nodes;
    let knowledge = analysis.knowledge();
    let bytes_per_list = MAX_SHOWN_BYTES / 3 / only.map_or(nodes.len(), <[String]>::len).max(1);
    let show = |(index, node): (usize, &Node)| {
        let (observed, limit) = (&analysis.rehearsal.nodes[index], records_that_fit(analysis, index, bytes_per_list));
        let view = View { analysis, knowledge: &knowledge, index, node, observed, limit };
        (node.id.clone(), if only.is_none_or(|ids| ids.contains(&node.id)) { view.in_full() } else { view.summary() })
    };
    let sources =
        analysis.samples.sources.iter().map(|(index, sampled)| (nodes[*index].id.clone(), sampled.preview.clone()));
    Preview {
        sources: Some(sources.collect()),
        nodes: Some(nodes.iter().enumerate().map(show).collect()),
        value: None,
        diagnostics: Some(diagnostics),
        notes: analysis.notes.clone(),
    }
}

/// How many records each list of a node may show.
fn records_that_fit(analysis: &Analysis<'_>, index: usize, bytes: usize) -> usize {
    let fit = |records: &mut dyn Iterator<Item = &Seen>| {
        let mut totals = records.take(MAX_SHOWN_RECORDS).scan(0, |total, Seen { record, .. }| {
            *total += record.key.weight() + record.value.weight();
            Some(*total)
        });
        totals.position(|total| total > bytes).unwrap_or(MAX_SHOWN_RECORDS)
    };
    let Observed { arrivals, outputs, states, twin, .. } = &analysis.rehearsal.nodes[index];
    let effects = [outputs, states, twin].map(|effects| fit(&mut effects.iter().map(|effect| &effect.seen)));
    let inputs = analysis.validated.graph.inputs[index].iter().map(|input| fit(&mut analysis.rehearsal.given(*input)));
    inputs.chain(effects).fold(fit(&mut arrivals.iter().map(|arrival| &arrival.seen)), usize::min)
}

struct View<'a> {
    analysis: &'a Analysis<'a>,
    knowledge: &'a Inferred,
    index: usize,
    node: &'a Node,
    observed: &'a Observed,
    /// Of records in each list.
    limit: usize,
}

impl View<'_> {
    fn summary(&self) -> NodePreview {
        let (observed, graph) = (self.observed, &self.analysis.validated.graph);
        let main = self.node.ports().first().map(|&port| OutputId { node: self.index, port });
        let out = if observed.standing.gives.is_some() { observed.outputs.len() } else { 0 };
        NodePreview {
            counts: PreviewCounts { input: observed.arrivals.len(), out },
            takes: graph.inputs[self.index].iter().flatten().map(|input| self.types(*input)).collect(),
            gives: main.map(|main| self.types(main)),
            dropped: observed.dropped.iter().map(|(reason, count)| ((*reason).into(), *count)).collect(),
            ..Default::default()
        }
    }

    fn in_full(&self) -> NodePreview {
        let observed = self.observed;
        let (input, earlier) = self.arrivals();
        let meaningful = observed.standing.gives.is_some();
        let effects = |effects: &[Effect]| -> Vec<_> {
            effects.iter().filter(|_| meaningful).take(self.limit).map(|effect| self.effect(effect, earlier)).collect()
        };
        let windowed = matches!(self.node.op, Op::Aggregate(Aggregate { window: Some(_), .. }));
        let held_back = matches!(self.node.op, Op::Aggregate(Aggregate { emit: Emit::Final, .. }));
        let keeps_state = matches!(self.node.op, Op::Aggregate(_) | Op::Process { .. }) || !observed.states.is_empty();
        let failures = observed.failures.iter().filter(|failure| self.is_certain(&failure.seen)).take(self.limit);
        NodePreview {
            input,
            out: effects(&observed.outputs),
            state: keeps_state.then(|| effects(if held_back { &observed.twin } else { &observed.states })),
            windows: (windowed && meaningful).then(|| match held_back {
                true => windows(&observed.twin, &observed.outputs, self.limit),
                false => windows(&observed.outputs, &observed.twin, self.limit),
            }),
            failures: failures
                .map(|failure| PreviewFailure {
                    sample: failure.seen.sample,
                    record: self.analysis.samples.name(failure.seen.sample),
                    field: failure.field.clone(),
                    message: failure.message.clone(),
                })
                .collect(),
            truncated: observed.arrivals.len().max(observed.outputs.len()) > self.limit,
            ..self.summary()
        }
    }

    fn is_certain(&self, seen: &Seen) -> bool {
        self.observed.standing.takes == Trust::Exact && !seen.assumed
    }

    fn record(&self, seen: &Seen, trust: Option<Trust>) -> PreviewRecord {
        let record = &seen.record;
        let fed = self.analysis.samples.fed(seen.sample).filter(|_| self.node.op.source().is_some());
        let place = fed.and_then(|fed| fed.provenance.position());
        PreviewRecord {
            key: record.key.clone(),
            value: record.value.clone(),
            timestamp: record.timestamp,
            headers: if record.headers.is_empty() { Value::Null } else { record.headers.to_value() },
            sample: seen.sample,
            partition: place.map(|(partition, _)| partition),
            offset: place.map(|(_, offset)| offset),
            topic: fed.map(|fed| fed.topic.clone()),
            assumed: seen.assumed || trust == Some(Trust::Assumed),
            ..Default::default()
        }
    }

    fn change_event(&self, seen: &Seen) -> Option<Value> {
        let Format::Debezium(inner) = &self.node.op.source()?.value_format else { return None };
        let fed = self.analysis.samples.fed(seen.sample)?;
        let mut decoder = Decoder::new(inner, &Reads::All, &fed.topic, Side::Value, self.analysis.codecs);
        decoder.decode(fed.message.value.as_deref(), &NoHeaders).ok()
    }

    /// `earlier` records stand before the arrivals in `in`.
    fn effect(&self, effect: &Effect, earlier: usize) -> PreviewRecord {
        let name = (effect.port != Port::Main).then(|| self.node.output_name(effect.port));
        let shown = self.record(&effect.seen, self.observed.standing.gives);
        PreviewRecord {
            output: name.map(|name| name[self.node.id.len() + 1..].to_owned()),
            cause: effect.cause.filter(|cause| *cause < self.limit).map(|cause| earlier + cause),
            topic: effect.topic.clone().or(shown.topic.clone()),
            undone: effect.undone,
            pair: effect.pair.as_deref().cloned(),
            ..shown
        }
    }

    /// The records of `in`, and how many of them, at the start, were never sent to the node.
    fn arrivals(&self) -> (Vec<PreviewRecord>, usize) {
        let inputs = &self.analysis.validated.graph.inputs[self.index];
        let show = |seen: &Seen, side: Option<usize>| {
            let input = side.filter(|_| inputs.len() > 1).map(|side| match self.node.op {
                Op::Join(_) => if side == 0 { "left" } else { "right" }.into(),
                _ => self.node.from[side].to_string(),
            });
            PreviewRecord {
                input,
                event: self.change_event(seen),
                ..self.record(seen, Some(self.observed.standing.takes))
            }
        };
        let arrivals = self.observed.arrivals.iter().take(self.limit);
        let mut shown: Vec<_> = arrivals
            .map(|arrival| PreviewRecord {
                dropped: arrival.dropped,
                ..show(&arrival.seen, inputs.iter().position(|input| input.is_some() && *input == arrival.from))
            })
            .collect();
        for failure in self.observed.failures.iter().filter(|failure| self.is_certain(&failure.seen)) {
            if let Some(record) = failure.cause.and_then(|cause| shown.get_mut(cause)) {
                (record.error, record.pair) = (Some(failure.message.clone()), failure.pair.as_deref().cloned());
            }
        }
        // A table that is only looked up sends the join nothing, and a node that cannot run is sent nothing.
        let mut unsent = Vec::new();
        for (side, input) in inputs.iter().enumerate() {
            if !self.observed.arrivals.iter().any(|arrival| arrival.from == *input)
                && (side > 0 || !self.observed.standing.runs)
            {
                unsent
                    .extend(self.analysis.rehearsal.given(*input).take(self.limit).map(|seen| show(seen, Some(side))));
            }
        }
        let earlier = unsent.len();
        unsent.append(&mut shown);
        (unsent, earlier)
    }

    fn types(&self, output: OutputId) -> EdgeTypes {
        let Validated { topology, graph, shapes, .. } = &self.analysis.validated;
        let (known, proven) = (self.knowledge.output(Some(output)), shapes.output(Some(output)));
        let node = &topology.nodes[output.node];
        let describe = |shape: &Shape, proven: &Shape, declares: bool| {
            let from_format = (declares || node.op.source().is_some()) && !proven.is_unknown();
            let fields = shape.as_map().and_then(|map| map.fields.values().map(|field| field.knowledge).min());
            let knowledge = fields.unwrap_or(if from_format { Knowledge::Declared } else { Knowledge::Inferred });
            KnownType { type_name: type_name(shape), origin: knowledge.into() }
        };
        EdgeTypes {
            from: node.output_name(output.port),
            kind: graph.flow(output).map(|flow| flow.kind.to_string()),
            key: describe(&known.key, &proven.key, node.output.key_format.is_some()),
            value: describe(&known.value, &proven.value, node.output.value_format.is_some()),
        }
    }
}

/// As a shape names itself, but with the fields of a map.
pub fn type_name(shape: &Shape) -> String {
    if shape.is_unknown() {
        return "unknown".into();
    }
    let Some(map) = shape.as_map().filter(|map| !map.fields.is_empty()) else { return shape.to_string() };
    let fields = map.fields.iter().take(MAX_SHOWN_FIELDS).map(|(name, field)| format!("{name}: {}", field.shape));
    let more = (map.fields.len() > MAX_SHOWN_FIELDS).then(|| "…".into());
    format!("{{{}}}", fields.chain(more).collect::<Vec<_>>().join(", "))
}

fn windows(updates: &[Effect], closings: &[Effect], limit: usize) -> Vec<PreviewWindow> {
    let mut windows = IndexMap::new();
    let all = updates.iter().map(|effect| (effect, false)).chain(closings.iter().map(|effect| (effect, true)));
    for (effect, closed) in
        all.filter(|(effect, closed)| effect.port == Port::Main && !effect.undone && !(*closed && effect.seen.carried))
    {
        if let Value::Windowed(window) = &effect.seen.record.key {
            windows.insert(&**window, (&effect.seen.record.value, closed));
        }
    }
    let live = windows.into_iter().filter(|(_, (value, _))| !value.is_null()).take(limit);
    live.map(|(window, (value, closed))| PreviewWindow {
        key: window.key.clone(),
        start: window.start,
        end: window.end,
        value: value.clone(),
        closed,
    })
    .collect()
}

impl From<Knowledge> for KnowledgeOrigin {
    fn from(knowledge: Knowledge) -> Self {
        match knowledge {
            Knowledge::Declared => Self::Declared,
            Knowledge::Inferred => Self::Inferred,
            Knowledge::Hint => Self::Hint,
        }
    }
}
