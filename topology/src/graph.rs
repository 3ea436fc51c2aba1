//! How nodes are wired, and what kind of flow each one gives.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::diagnostic::Problems;
use crate::names::{clipped, unknown};
use crate::*;

/// One output of one node, which is an index into [`Topology::nodes`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct OutputId {
    pub node: usize,
    pub port: Port,
}

/// What is known of a node's output from the wiring alone.
#[derive(Clone, Debug, PartialEq)]
pub struct Flow {
    pub kind: Kind,
    /// The window of the aggregate that made its keys, while they are unchanged.
    pub window: Option<Window>,
    /// That of the versioned table whose rows these are.
    pub history: Option<Millis>,
}

#[derive(Clone, Debug)]
pub struct Graph {
    /// For each node, what each entry of its `from` names, if that exists.
    pub inputs: Vec<Vec<Option<OutputId>>>,
    /// For each node, those that read it, in document order.
    pub readers: Vec<Vec<usize>>,
    /// Each node after its inputs, and otherwise in document order. Nodes on or behind a cycle are left out.
    pub order: Vec<usize>,
    /// `None` for a sink, and where a mistake hides it.
    flows: Vec<Option<Flow>>,
}

impl Graph {
    pub(crate) fn new(topology: &Topology, unreadable: &HashSet<String>, problems: &mut Problems) -> Self {
        let nodes = &topology.nodes;
        let by_id: HashMap<_, _> = nodes.iter().enumerate().map(|(index, node)| (node.id.as_str(), index)).collect();
        let mut resolve = |node: &Node, side: usize, name: &OutputName| {
            let found = match by_id.get(name.node.as_str()) {
                Some(&index) => port(&nodes[index], name).map(|port| OutputId { node: index, port }),
                None if unreadable.contains(&name.node) || problems.is_full() => return None,
                None => {
                    let others = nodes.iter().map(|other| other.id.as_str()).filter(|id| *id != node.id);
                    let (message, fix) = unknown("there is no node", &name.node, others);
                    Err((message, fix.map(|fix| OutputName { node: fix.into(), ..name.clone() }.to_string())))
                }
            };
            let report = |(message, fix)| node.error("unknown-input", &node.input_field(side), message).with_fix(fix);
            found.map_err(|wrong| problems.push(report(wrong))).ok()
        };
        let inputs: Vec<Vec<_>> = nodes
            .iter()
            .map(|node| node.from.iter().enumerate().map(|(side, name)| resolve(node, side, name)).collect())
            .collect();
        let mut readers = vec![Vec::new(); nodes.len()];
        for (reader, inputs) in inputs.iter().enumerate() {
            inputs.iter().flatten().for_each(|input| readers[input.node].push(reader));
        }
        let mut graph = Graph { inputs, readers, order: Vec::new(), flows: vec![None; nodes.len()] };
        graph.sort();
        graph.report_cycles(nodes, problems);
        for index in graph.order.clone() {
            graph.flows[index] = graph.infer(index, &nodes[index]);
        }
        graph
    }

    pub fn flow(&self, output: OutputId) -> Option<Flow> {
        match output.port {
            Port::Late => {
                let window = self.input_flow(output.node, 0).and_then(|flow| flow.window);
                Some(Flow { kind: Kind::Stream, window, history: None })
            }
            _ => self.flows[output.node].clone(),
        }
    }

    pub fn input(&self, node: usize, side: usize) -> Option<OutputId> {
        *self.inputs[node].get(side)?
    }

    pub fn input_flow(&self, node: usize, side: usize) -> Option<Flow> {
        let input = self.input(node, side)?;
        // On a cycle, a late output could lead back here.
        self.flows[input.node].as_ref().and_then(|_| self.flow(input))
    }

    pub fn input_kind(&self, node: usize, side: usize) -> Option<Kind> {
        self.input_flow(node, side).map(|flow| flow.kind)
    }

    pub fn is_read(&self, output: OutputId) -> bool {
        self.readers[output.node].iter().any(|&reader| self.inputs[reader].contains(&Some(output)))
    }

    /// For each node, whether it is `node` or feeds it.
    pub fn upstream(&self, node: usize) -> Vec<bool> {
        let (mut found, mut pending) = (vec![false; self.inputs.len()], vec![node]);
        while let Some(node) = pending.pop() {
            if !std::mem::replace(&mut found[node], true) {
                pending.extend(self.inputs[node].iter().flatten().map(|input| input.node));
            }
        }
        found
    }

    fn sort(&mut self) {
        let mut waiting: Vec<_> = self.inputs.iter().map(|inputs| inputs.iter().flatten().count()).collect();
        let mut ready: BTreeSet<_> = (0..waiting.len()).filter(|&node| waiting[node] == 0).collect();
        while let Some(node) = ready.pop_first() {
            self.order.push(node);
            for &reader in &self.readers[node] {
                waiting[reader] -= 1;
                if waiting[reader] == 0 {
                    ready.insert(reader);
                }
            }
        }
    }

    /// Each node that the sort left out has an input that it left out too, so walking upstream finds a cycle.
    fn report_cycles(&self, nodes: &[Node], problems: &mut Problems) {
        let sorted: HashSet<_> = self.order.iter().copied().collect();
        let mut seen = sorted.clone();
        for start in 0..nodes.len() {
            let (mut walk, mut at) = (Vec::new(), start);
            while seen.insert(at) {
                walk.push(at);
                let mut upstream = self.inputs[at].iter().flatten().map(|input| input.node);
                at = upstream.find(|node| !sorted.contains(node)).unwrap_or(at);
            }
            if let Some(first) = walk.iter().position(|&node| node == at) {
                let round = [at].into_iter().chain(walk[first..].iter().copied().rev());
                let ids: Vec<_> = round.map(|node| clipped(&nodes[node].id)).collect();
                let message = format!(
                    "these nodes form a cycle: {}. Remove one link; to feed results back, write them to a topic",
                    ids.join(" → ")
                );
                problems.push(nodes[at].error("cycle", "from", message));
            }
        }
    }

    fn infer(&self, index: usize, node: &Node) -> Option<Flow> {
        let input = self.input_flow(index, 0);
        let fresh = |kind| Some(Flow { kind, window: None, history: None });
        let same_keys = |kind| Some(Flow { kind, window: input.clone().and_then(|flow| flow.window), history: None });
        let stream_or_table =
            input.as_ref().map(|flow| flow.kind).filter(|kind| matches!(kind, Kind::Stream | Kind::Table));
        match &node.op {
            Op::Stream(_) | Op::SelectKey { .. } | Op::Map { .. } | Op::FlatMap { .. } => fresh(Kind::Stream),
            Op::Table { history, .. } => Some(Flow { kind: Kind::Table, window: None, history: *history }),
            Op::GlobalTable(_) => fresh(Kind::GlobalTable),
            Op::Filter { .. } | Op::MapValues { .. } => stream_or_table.and(input),
            Op::Join(_) => same_keys(stream_or_table?),
            Op::GroupBy { .. } if stream_or_table? == Kind::Table => fresh(Kind::GroupedTable),
            Op::GroupBy { .. } => fresh(Kind::GroupedStream),
            Op::GroupByKey => same_keys(Kind::GroupedStream),
            Op::Aggregate(Aggregate { window: Some(window), .. }) => {
                Some(Flow { kind: Kind::Table, window: Some(window.clone()), history: None })
            }
            Op::Aggregate(_) | Op::ToTable { .. } | Op::Suppress(_) => same_keys(Kind::Table),
            Op::Merge if (1..node.from.len()).any(|side| self.input_flow(index, side) != input) => fresh(Kind::Stream),
            Op::Merge
            | Op::FlatMapValues { .. }
            | Op::Peek { .. }
            | Op::Split { .. }
            | Op::Repartition { .. }
            | Op::ToStream
            | Op::Deduplicate { .. }
            | Op::Process { .. } => same_keys(Kind::Stream),
            Op::To(_) => None,
        }
    }
}

/// The port that `name` names, or why there is none and the closest name.
fn port(node: &Node, name: &OutputName) -> Result<Port, (String, Option<String>)> {
    let ports = node.ports();
    let wanted = name.to_string();
    let names: Vec<_> = ports.iter().map(|&port| node.output_name(port)).collect();
    if let Some(found) = names.iter().position(|known| *known == wanted) {
        return Ok(ports[found]);
    }
    let id = clipped(&node.id);
    if ports.is_empty() {
        return Err((format!("`{id}` gives nothing to read; read from the node before it"), None));
    }
    if name.port.as_deref() == Some("late") && !matches!(node.op, Op::Split { .. }) {
        let those = "windowed aggregates, joins of two streams or to a versioned table, and `process` with `grace`";
        return Err((format!("no record is ever late for `{id}`; only these have a `late` output: {those}"), None));
    }
    let (message, fix) = unknown(&format!("`{id}` has no output"), &wanted, names.iter().map(String::as_str));
    Err((message, fix.map(Into::into)))
}
