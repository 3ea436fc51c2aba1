//! Rules that depend on what feeds a node, and on what it feeds.

use crate::diagnostic::Problems;
use crate::limits::MAX_PATHS;
use crate::*;

pub fn check(topology: &Topology, graph: &Graph, problems: &mut Problems) {
    let mut paths = vec![1_u64; topology.nodes.len()];
    for &index in &graph.order {
        let mut wiring = Wiring { topology, graph, index, node: &topology.nodes[index], problems };
        if wiring.inputs_fit() {
            wiring.fields_fit();
        }
        wiring.leads_somewhere();
        wiring.count_paths(&mut paths);
    }
    if topology.config.on_error == OnError::DeadLetter {
        let topic = topology.dead_letter_topic();
        if let Some((source, _)) = topology.sources().find(|(_, source)| source.topics.matches(&topic)) {
            let message = format!(
                "`{}` reads `{topic}`, so a record that fails would come back for ever; set another `deadLetterTopic`",
                source.id
            );
            problems.push(Diagnostic::error("feedback", "/config/deadLetterTopic", message));
        }
    }
}

struct Wiring<'a> {
    topology: &'a Topology,
    graph: &'a Graph,
    index: usize,
    node: &'a Node,
    problems: &'a mut Problems,
}

impl Wiring<'_> {
    fn error(&mut self, code: &str, field: &str, message: impl Into<String>) {
        self.problems.push(self.node.error(code, field, message));
    }

    fn warn(&mut self, code: &str, field: &str, message: impl Into<String>) {
        self.problems.push(self.node.warning(code, field, message));
    }

    fn need(&mut self, field: &str, present: bool, message: &str) {
        if !present && !self.problems.suggests(self.node, field) {
            self.error("missing-field", field, message);
        }
    }

    fn only_for(&mut self, field: &str, misplaced: bool, place: &str) {
        if misplaced {
            self.error("conflicting-fields", field, format!("`{field}` is only for {place}; remove it"));
        }
    }

    /// Whether every input is known and of a kind that the operator takes.
    fn inputs_fit(&mut self) -> bool {
        let (node, count) = (self.node, self.node.from.len());
        let (name, inputs) = (node.operator.name, &node.operator.inputs);
        if count > 0 && !(inputs.min..=inputs.max).contains(&count) {
            let wanted = if inputs.max == 2 {
                "two inputs, as [left, right]"
            } else {
                "one input; `merge` makes one of several streams"
            };
            self.error("wrong-input", "from", format!("`from` names {count}, but `{name}` takes {wanted}"));
            return false;
        }
        let mut fit = count >= inputs.min;
        for (side, input) in node.from.iter().enumerate() {
            let kind = self.graph.input_kind(self.index, side);
            fit &= kind.is_some_and(|kind| inputs.kinds.contains(&kind));
            if let Some(kind) = kind.filter(|kind| !inputs.kinds.contains(kind)) {
                let taken: Vec<_> = inputs.kinds.iter().map(|kind| format!("a {kind}")).collect();
                let way = way_out(kind, inputs.kinds);
                let message = format!("`{name}` takes {}, but `{input}` is a {kind}; {way}", taken.join(" or "));
                self.error("wrong-input", &node.input_field(side), message);
            }
        }
        fit
    }

    fn fields_fit(&mut self) {
        let Some(input) = self.graph.input_flow(self.index, 0) else { return };
        match &self.node.op {
            Op::MapValues { metadata, .. } if input.kind == Kind::Table => {
                self.only_for("headers", metadata.headers.is_some(), "streams");
                self.only_for("timestamp", metadata.timestamp.is_some(), "streams");
            }
            Op::GroupBy { value: Some(_), .. } if input.kind == Kind::Stream => {
                let message = "`value` is only for grouping a table; on a stream, put `mapValues` before this node";
                self.error("conflicting-fields", "value", message);
            }
            Op::Suppress(Until::WindowCloses) if input.window.is_none() => {
                let message =
                    "`windowCloses` needs the table of a windowed aggregate; add a `window`, or give a duration";
                self.error("wrong-input", "until", message);
            }
            Op::ToTable { ttl } => self.frees_rows(&input, *ttl),
            Op::Aggregate(aggregate) if input.kind == Kind::GroupedTable => self.table_aggregate(aggregate),
            Op::Aggregate(aggregate) => {
                if aggregate.fold.subtractor().is_some() {
                    self.warn("unused-field", "subtractor", "`subtractor` runs only on a grouped table; remove it");
                }
                if aggregate.window.is_none() {
                    self.frees_rows(&input, aggregate.ttl);
                }
            }
            Op::Join(join) => self.join(join, &input),
            Op::To(To { destination: Destination::Topic(topic), .. }) => self.feedback(topic),
            _ => {}
        }
    }

    fn table_aggregate(&mut self, aggregate: &Aggregate) {
        self.only_for("window", aggregate.window.is_some(), "aggregates of streams");
        self.only_for("ttl", aggregate.ttl.is_some(), "aggregates of streams");
        match &aggregate.fold {
            Fold::Reduce { subtractor, .. } | Fold::Aggregate { subtractor, .. } => {
                let message =
                    "an aggregate of a table needs `subtractor`, which takes a row's old value out of `#aggValue`";
                self.need("subtractor", subtractor.is_some(), message);
            }
            Fold::Fields(fields) => {
                use AggregateFunction::{Avg, Count, Sum};
                for field in fields.iter().filter(|field| !matches!(field.function, Count | Sum | Avg)) {
                    let message = "rows leave a table's groups, so only `count`, `sum` and `avg` apply; \
                                   use one of them, or aggregate its `toStream`";
                    self.error(
                        "invalid-value",
                        &format!("{}/fn", diagnostic::join_path("fields", &field.name)),
                        message,
                    );
                }
            }
            Fold::Count | Fold::Cogroup { .. } => {}
        }
    }

    fn join(&mut self, join: &Join, left: &Flow) {
        let Some(right) = self.graph.input_flow(self.index, 1) else { return };
        let kinds = (left.kind, right.kind);
        if left.kind == Kind::GlobalTable || left.kind == Kind::Table && right.kind != Kind::Table {
            let way = match right.kind {
                Kind::Stream => "swap them, so that the stream is on the left",
                _ => "put a stream on the left, or make both sides a `table`",
            };
            let message = format!("a {} cannot be joined with a {} on its right; {way}", left.kind, right.kind);
            return self.error("wrong-input", "from", message);
        }
        let streams = kinds == (Kind::Stream, Kind::Stream);
        let tables = kinds == (Kind::Table, Kind::Table);
        let versioned = left.kind == Kind::Stream && right.history.is_some();
        let message = "a join of two streams needs `window`, with `before`, `after` and `grace`";
        self.need("window", join.window.is_some() || !streams, message);
        self.only_for("window", join.window.is_some() && !streams, "a join of two streams");
        self.only_for("grace", join.grace.is_some() && !versioned, "a stream joined with a table that has `history`");
        self.only_for("lookupKey", join.lookup_key.is_some() && right.kind != Kind::GlobalTable, "a global table");
        self.only_for("foreignKey", join.foreign_key.is_some() && !tables, "a join of two tables");
        if join.join_type == JoinType::Outer && !(streams || tables && join.foreign_key.is_none()) {
            let message = "`outer` is only for two streams, or two tables joined by key; use `inner` or `left`";
            self.error("invalid-value", "type", message);
        }
        if join.grace.zip(right.history).is_some_and(|(grace, history)| grace > history) {
            let message = "`grace` is longer than the table's `history`, so a record could outwait its row; shorten it";
            self.error("invalid-value", "grace", message);
        }
        if !streams && !versioned && self.graph.is_read(OutputId { node: self.index, port: Port::Late }) {
            let message = "its `late` output is read, but no record is ever late for this join: \
                           only joins of two streams or to a table with `history` have one";
            self.error("wrong-input", "from", message);
        }
        if right.kind == Kind::Table && (left.window.is_some() && tables || right.window.is_some()) {
            let message = "this join keeps a row for every window, and never frees one; \
                           join the tables' `toStream`s within a `window`, or use `toTable` with a `ttl`";
            self.warn("unbounded-state", "from", message);
        }
    }

    fn frees_rows(&mut self, input: &Flow, ttl: Option<Millis>) {
        if input.window.is_some() && ttl.is_none() {
            let message = "its keys are windows, so it gains rows for ever and never frees one; add a `ttl`";
            self.warn("unbounded-state", "", message);
        }
    }

    fn feedback(&mut self, topic: &str) {
        let mut upstream = vec![false; self.topology.nodes.len()];
        upstream[self.index] = true;
        for &index in self.graph.order.iter().rev() {
            // A node that can drop a record can end the loop.
            let node = &self.topology.nodes[index];
            let passes_all =
                matches!(node.op, Op::To(_) | Op::MapValues { .. } | Op::Map { .. } | Op::SelectKey { .. })
                    || matches!(node.op, Op::Merge | Op::Peek { .. } | Op::Repartition { .. } | Op::ToStream);
            if upstream[index] && passes_all {
                self.graph.inputs[index].iter().flatten().for_each(|input| upstream[input.node] = true);
            }
            if upstream[index] && node.op.source().is_some_and(|source| source.topics.matches(topic)) {
                let message =
                    format!("`{}` reads `{topic}`, so each record goes round for ever; write elsewhere", node.id);
                return self.warn("feedback", "topic", message);
            }
        }
    }

    fn leads_somewhere(&mut self) {
        let queryable = match &self.node.op {
            Op::Join(_) => self.graph.input_kind(self.index, 0) != Some(Kind::Stream),
            Op::Table { .. } | Op::GlobalTable(_) | Op::ToTable { .. } | Op::Aggregate(_) | Op::Process { .. } => true,
            _ => false,
        };
        if self.graph.readers[self.index].is_empty()
            && !queryable
            && !matches!(self.node.op, Op::To(_) | Op::Peek { .. })
        {
            let message =
                format!("nothing reads `{}`, so its records go nowhere; connect it, or remove it", self.node.id);
            self.warn("leads-nowhere", "", message);
        }
    }

    fn count_paths(&mut self, paths: &mut [u64]) {
        let inputs = self.graph.inputs[self.index].iter().flatten();
        // A record takes one branch of a split, so branches that meet again do not multiply it.
        let mut splits = std::collections::HashSet::new();
        let ways = inputs.filter(|input| !matches!(input.port, Port::Branch(_)) || splits.insert(input.node));
        paths[self.index] = ways.map(|input| paths[input.node]).sum::<u64>().max(1);
        if paths[self.index] > MAX_PATHS {
            let message =
                format!("records reach this node by more than {MAX_PATHS} ways; merge fewer copies of a stream");
            self.error("limit", "from", message);
            paths[self.index] = 1;
        }
    }
}

fn way_out(found: Kind, taken: &[Kind]) -> &'static str {
    match found {
        Kind::Table if taken.contains(&Kind::GroupedTable) => "put `groupBy` or `toStream` between them",
        Kind::Table => "put `toStream` between them",
        Kind::Stream => "put `toTable` between them, or leave this node out",
        Kind::GlobalTable => "a global table can only be the right side of a `join`, so read the topic as a `table`",
        Kind::GroupedStream => "follow it with an aggregate, or use `selectKey` in its place",
        Kind::GroupedTable => "follow it with `count`, `reduce` or `aggregate`",
    }
}
