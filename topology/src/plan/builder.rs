//! Turns each node into steps. Until they are assembled, steps and stores are named by their index in the draft.

use std::collections::HashMap;

use millrace_codec::{Format, WindowedOptions};

use super::placement::Placement;
use super::types::*;
use crate::*;

#[derive(Default)]
pub struct Draft {
    /// A step's `store`, and the `rows` in its action, hold the index of the step that keeps the store.
    pub steps: Vec<Step>,
    pub stores: HashMap<usize, Store>,
    pub inputs: Vec<Input>,
    pub repartitions: Vec<Repartition>,
    pub sinks: Vec<Sink>,
    pub globals: Vec<Global>,
    /// Every step, after those that feed it.
    pub order: Vec<usize>,
}

/// Where the records of an output leave the draft so far, and what is known about them.
#[derive(Clone)]
pub struct Tail {
    pub step: usize,
    pub port: Port,
    pub kind: Kind,
    pub placement: Placement,
    /// The source's format, while the key is still the one that it read.
    pub key_format: Option<Format>,
    /// The nearest step of a table that cannot work out again what it gave before.
    pub forgetful: Option<usize>,
}

pub struct Builder<'a> {
    pub topology: &'a Topology,
    pub graph: &'a Graph,
    pub sources: &'a Sources,
    pub draft: Draft,
    tails: HashMap<OutputId, Tail>,
    /// For a step whose rows are kept by an [`Action::Materialize`] after it, that step.
    materialized: HashMap<usize, usize>,
    /// Where the records that each step takes lie.
    pub spreads: HashMap<usize, (Layout, u32)>,
    /// The node whose steps are being added.
    pub node: usize,
}

impl<'a> Builder<'a> {
    pub fn new(topology: &'a Topology, graph: &'a Graph, sources: &'a Sources) -> Self {
        let (draft, tails, materialized, spreads) = Default::default();
        Self { topology, graph, sources, draft, tails, materialized, spreads, node: 0 }
    }

    pub fn build(mut self) -> Draft {
        let mut rank = vec![0; self.topology.nodes.len()];
        for (place, &node) in self.graph.order.iter().enumerate() {
            rank[node] = place;
            self.node = node;
            self.add_node();
        }
        let mut draft = self.draft;
        draft.order = (0..draft.steps.len()).collect();
        draft.order.sort_by_key(|&step| rank[draft.steps[step].node]);
        let nodes: Vec<_> = draft.steps.iter().map(|step| step.node).collect();
        for output in draft.steps.iter_mut().flat_map(|step| &mut step.outputs) {
            output.targets.sort_by_key(|target| nodes[target.step]);
        }
        draft
    }

    pub fn id(&self) -> &'a str {
        &self.topology.nodes[self.node].id
    }

    pub fn input(&self, side: usize) -> Tail {
        self.tails[&self.graph.input(self.node, side).expect("the wiring is valid")].clone()
    }

    fn inputs(&self) -> Vec<Tail> {
        (0..self.graph.inputs[self.node].len()).map(|side| self.input(side)).collect()
    }

    fn add_node(&mut self) {
        let node = &self.topology.nodes[self.node];
        let tail = match &node.op {
            Op::Stream(source) => self.source(source),
            Op::Table { source, history, ttl } => {
                let records = self.source(source);
                let records = self.settle_table(records);
                self.table(records, *history, *ttl)
            }
            Op::GlobalTable(source) => return self.global(source),
            Op::To(to) => return self.sink(to),
            Op::ToTable { ttl } => {
                let records = self.grouped(self.input(0));
                self.table(records, None, *ttl)
            }
            Op::Repartition { partitions } => {
                let input = self.input(0);
                let to = Placement::hashed(Hashing::Canonical, partitions.unwrap_or(input.placement.partitions));
                let moved = self.repartition(input, self.id().into(), to, PartitionBy::Key);
                self.step(Action::Apply, &[moved])
            }
            Op::Aggregate(aggregate) => self.aggregate(aggregate),
            Op::Suppress(_) => {
                let window = self.graph.input_flow(self.node, 0).and_then(|flow| flow.window);
                let tail = self.step(Action::Suppress { window }, &[self.input(0)]);
                self.keep(tail, "", StoreKind::Suppression, true)
            }
            Op::Join(join) => self.join(join),
            Op::Deduplicate { by, .. } => self.deduplicate(by.is_some()),
            Op::Process { on_timer, grace, .. } => {
                let records = self.grouped(self.input(0));
                let tail = self.step(Action::Apply, &[records]);
                self.keep(tail, "", StoreKind::Process, on_timer.is_some() || grace.is_some())
            }
            op => self.stateless(op),
        };
        // A filter deletes only the rows that it gave, so it keeps them if it cannot work that out again.
        let forgetful_filter = tail.forgetful.filter(|_| matches!(node.op, Op::Filter { .. }));
        self.offer(node, tail);
        if let Some(step) = forgetful_filter {
            self.rows(step, self.history_of(step));
        }
    }

    /// Makes the node's last step the place where each of its outputs leaves.
    fn offer(&mut self, node: &Node, tail: Tail) {
        let mut outputs = Vec::new();
        for port in node.ports() {
            let id = OutputId { node: self.node, port };
            let kind = self.graph.flow(id).expect("the wiring is valid").kind;
            let mut tail = Tail { port, kind, ..tail.clone() };
            match (port, &node.op) {
                (Port::Late, _) if !self.graph.is_read(id) => continue,
                (Port::Late, _) => tail.key_format = self.common_key_format(),
                (_, Op::Aggregate(Aggregate { window: Some(_), .. })) => tail.key_format = None,
                _ => {}
            }
            outputs.push(Output { port, edge: Edge::unread(kind), targets: Vec::new() });
            self.tails.insert(id, tail);
        }
        self.draft.steps[tail.step].outputs = outputs;
    }

    /// Adds a step of the current node. What it gives lies where its first input does, and is of the same kind.
    pub fn step(&mut self, action: Action, inputs: &[Tail]) -> Tail {
        let step = self.detached(action, inputs.iter().map(|input| input.kind).collect());
        for (side, input) in inputs.iter().enumerate() {
            let from = self.materialized.get(&input.step).filter(|_| input.port == Port::Main).unwrap_or(&input.step);
            let output = self.draft.steps[*from].outputs.iter_mut().find(|output| output.port == input.port);
            output.expect("a tail names an output").targets.push(Target { step, side });
        }
        self.spreads.insert(step, (inputs[0].placement.layout.clone(), inputs[0].placement.partitions));
        Tail { step, port: Port::Main, ..inputs[0].clone() }
    }

    /// Adds a step that no other step feeds.
    pub fn detached(&mut self, action: Action, kinds: Vec<Kind>) -> usize {
        let output = Output { port: Port::Main, edge: Edge::unread(kinds[0]), targets: Vec::new() };
        let outputs = if matches!(action, Action::Write { .. } | Action::Sink { .. }) { vec![] } else { vec![output] };
        let inputs = kinds.into_iter().map(Edge::unread).collect();
        self.draft.steps.push(Step { node: self.node, action, inputs, outputs, store: None, clocked: false });
        self.draft.steps.len() - 1
    }

    /// Gives the tail's step a store, named by the node's id and `suffix`.
    pub fn keep(&mut self, tail: Tail, suffix: &str, kind: StoreKind, clocked: bool) -> Tail {
        self.draft.keep(tail.step, format!("{}{suffix}", self.id()), kind, self.spreads.get(&tail.step).cloned());
        self.draft.steps[tail.step].clocked = clocked;
        tail
    }

    /// The step that keeps the rows which `step` gives. One is added if there is none.
    pub fn rows(&mut self, step: usize, history: Option<Millis>) -> usize {
        let store = self.draft.stores.get(&step).map(|store| store.kind);
        if matches!(store, Some(StoreKind::Rows | StoreKind::Versions)) {
            return step;
        }
        if let Some(&keeper) = self.materialized.get(&step) {
            return keeper;
        }
        let keeper = self.detached(Action::Materialize { history }, vec![Kind::Table]);
        let steps = &mut self.draft.steps;
        let readers = std::mem::replace(&mut steps[step].outputs[0].targets, vec![Target { step: keeper, side: 0 }]);
        steps[keeper].outputs[0].targets = readers;
        steps[keeper].node = steps[step].node;
        steps[keeper].clocked = history.is_some();
        let owner = match steps[step].action {
            Action::Read { repartition } => &self.draft.repartitions[repartition].name,
            _ => &self.topology.nodes[steps[step].node].id,
        };
        self.draft.keep(keeper, format!("{owner}.rows"), rows_kind(history), self.spreads.get(&step).cloned());
        self.materialized.insert(step, keeper);
        keeper
    }

    fn source(&mut self, source: &Source) -> Tail {
        let step = self.detached(Action::Source { check_placement: false }, vec![Kind::Stream]);
        let topics: Vec<_> = match &source.topics {
            Topics::Pattern(pattern) if self.sources.open_patterns => {
                vec![(Origin::Pattern(pattern.clone()), TopicFacts { partitions: 1, misplaced_keys: false })]
            }
            topics => {
                let known = self.sources.topics.iter().filter(|(name, _)| topics.matches(name));
                known.map(|(name, facts)| (Origin::Topic(name.clone()), *facts)).collect()
            }
        };
        let facts: Vec<_> = topics.iter().map(|(_, facts)| *facts).collect();
        for (origin, facts) in topics {
            self.draft.inputs.push(Input { origin, partitions: facts.partitions, steps: vec![step] });
        }
        let placement = Placement::of_source(source, &facts, step);
        let key_format = Some(source.key_format.clone());
        Tail { step, port: Port::Main, kind: Kind::Stream, placement, key_format, forgetful: None }
    }

    fn global(&mut self, source: &Source) {
        let found = self.sources.topics.iter().find(|(name, _)| source.topics.matches(name));
        let (topic, facts) = found.expect("missing topics were reported");
        self.draft.globals.push(Global { node: self.node, topic: topic.clone(), partitions: facts.partitions });
    }

    fn table(&mut self, records: Tail, history: Option<Millis>, ttl: Option<Millis>) -> Tail {
        let tail = self.step(Action::Table { history, ttl }, &[records]);
        self.keep(tail, "", rows_kind(history), history.is_some() || ttl.is_some())
    }

    fn stateless(&mut self, op: &Op) -> Tail {
        let inputs = self.inputs();
        let on_table = inputs[0].kind == Kind::Table;
        let forgets = on_table && !self.topology.can_repeat(op.expressions());
        let keeps_groups = forgets && matches!(op, Op::GroupBy { .. });
        let reads_old_rows = on_table && !keeps_groups && matches!(op, Op::Filter { .. } | Op::GroupBy { .. });
        if let Some(step) = inputs[0].forgetful.filter(|_| reads_old_rows) {
            self.rows(step, self.history_of(step));
        }
        let mut tail = self.step(Action::Apply, &inputs);
        match op {
            Op::SelectKey { .. } | Op::Map { .. } | Op::FlatMap { .. } | Op::GroupBy { .. } => {
                tail.placement = Placement::new(Layout::Scattered, tail.placement.partitions);
                tail.key_format = None;
            }
            Op::Merge => {
                tail.placement = Placement::merged(inputs.iter().map(|input| &input.placement));
                tail.key_format = self.common_key_format();
            }
            _ => {}
        }
        tail.forgetful = match op {
            Op::Filter { .. } | Op::MapValues { .. } if forgets => Some(tail.step),
            Op::MapValues { .. } => tail.forgetful,
            _ => None,
        };
        if keeps_groups { self.keep(tail, ".groups", StoreKind::Rows, false) } else { tail }
    }

    fn history_of(&self, step: usize) -> Option<Millis> {
        self.graph.flow(OutputId { node: self.draft.steps[step].node, port: Port::Main })?.history
    }

    fn aggregate(&mut self, aggregate: &Aggregate) -> Tail {
        let inputs = match self.inputs().as_slice() {
            [only] => vec![self.grouped(only.clone())],
            several => {
                let names = self.topology.nodes[self.node].from.iter().enumerate().map(|(side, name)| {
                    let earlier = &self.topology.nodes[self.node].from[..side];
                    // Named by the input where that is unique and short, so that adding an input renames no topic.
                    let name = Some(name.to_string()).filter(|text| text.len() <= 24 && !earlier.contains(name));
                    name.map_or(side.to_string(), |name| format!("from.{name}"))
                });
                self.together(several.iter().cloned().zip(names).collect())
            }
        };
        let tail = Tail { key_format: self.common_key_format(), ..self.step(Action::Apply, &inputs) };
        self.keep(tail, "", StoreKind::Aggregate, aggregate.window.is_some() || aggregate.ttl.is_some())
    }

    fn deduplicate(&mut self, has_by: bool) -> Tail {
        let input = self.input(0);
        let records = if has_by {
            let to = Placement::new(Layout::Scattered, input.placement.partitions);
            self.repartition(input, self.id().into(), to, PartitionBy::DeduplicateBy)
        } else {
            self.grouped(input)
        };
        let tail = self.step(Action::Apply, &[records]);
        self.keep(tail, "", StoreKind::Deduplication, true)
    }

    fn sink(&mut self, to: &To) {
        let input = self.input(0);
        let window = self.graph.input_flow(self.node, 0).and_then(|flow| flow.window);
        self.draft.sinks.push(Sink {
            node: self.node,
            topic: if let Destination::Topic(topic) = &to.destination { Some(topic.clone()) } else { None },
            key: match (&to.key_format, &input.key_format) {
                (Some(format), _) => SinkKey::Declared(self.with_source(&for_keys_of(window.as_ref(), format))),
                (None, Some(format)) => SinkKey::Unchanged(self.with_source(format)),
                (None, None) => SinkKey::New,
            },
            value_format: self.with_source(&to.value_format),
            partitions: input.placement.partitions,
            from_table: input.kind == Kind::Table,
        });
        self.step(Action::Sink { sink: self.draft.sinks.len() - 1 }, &[input]);
    }

    /// A sink's format, told of the topic at the head of its first inputs, whose schema it may fall back on.
    fn with_source(&self, format: &Format) -> Format {
        let upstream = std::iter::successors(Some(self.node), |&node| Some(self.graph.input(node, 0)?.node));
        let source = upstream.last().and_then(|node| self.topology.nodes[node].op.source());
        match source.map(|source| &source.topics) {
            Some(Topics::Named(names)) if let Some(topic) = names.first() => format.read_from(topic),
            _ => format.clone(),
        }
    }

    /// The format in which sources read the keys of all the node's inputs, if there is one.
    fn common_key_format(&self) -> Option<Format> {
        let inputs = self.inputs();
        inputs[0].key_format.clone().filter(|first| inputs.iter().all(|input| input.key_format.as_ref() == Some(first)))
    }
}

impl Draft {
    pub fn keep(&mut self, step: usize, name: String, kind: StoreKind, spread: Option<(Layout, u32)>) {
        self.steps[step].store = Some(step);
        self.stores.insert(step, Store { name, node: self.steps[step].node, kind, spread });
    }
}

/// A `windowed` format with what its bytes leave out, so that `run` and the preview can read a key back.
fn for_keys_of(window: Option<&Window>, format: &Format) -> Format {
    use WindowKind::{Hopping, Session, Sliding, Tumbling};
    match (window.map(|window| &window.kind), format) {
        (Some(Session { .. }), _) => format.for_session_keys().into_owned(),
        (Some(Tumbling { size } | Hopping { size, .. } | Sliding { size }), Format::Windowed(options))
            if !options.session =>
        {
            Format::Windowed(Box::new(WindowedOptions { size_ms: Some(*size), ..(**options).clone() }))
        }
        _ => format.clone(),
    }
}

fn rows_kind(history: Option<Millis>) -> StoreKind {
    if history.is_some() { StoreKind::Versions } else { StoreKind::Rows }
}
