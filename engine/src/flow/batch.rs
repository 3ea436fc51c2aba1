//! What a task has given and counted since its last seal.

use std::mem::take;

use millrace_topology::{OnError, SubTopology, Topology};

use crate::fault::Outcome;
use crate::output::{Output, OutputEntry};
use crate::pack::{self, Packs};
use crate::trace::Trace;
use crate::{Headers, NodeCounts};

pub(crate) struct Batch {
    pub output: Output,
    pub packs: Packs,
    /// One for each node of the topology.
    pub counts: Vec<NodeCounts>,
    pub trace: Option<Trace>,
    /// An operator has due work left, which comes before the next record.
    pub unfinished: bool,
    pub wall_ms: i64,
    pub on_error: OnError,
    max_record_bytes: usize,
    max_sink_bytes: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Savepoint {
    arena: usize,
    entries: usize,
    computed_topics: usize,
    pack_writes: usize,
}

impl Batch {
    pub fn new(topology: &Topology, max_record_bytes: usize, max_sink_bytes: usize, trace: Option<Trace>) -> Self {
        let counts = topology.nodes.iter().map(|node| NodeCounts { node: node.id.clone(), ..NodeCounts::default() });
        Self {
            output: Output::default(),
            packs: Packs::new(max_record_bytes),
            counts: counts.collect(),
            trace,
            unfinished: true,
            wall_ms: 0,
            on_error: topology.config.on_error,
            max_record_bytes,
            max_sink_bytes,
        }
    }

    /// Completes the record whose key and value end the arena.
    #[inline]
    pub fn send(&mut self, mut entry: OutputEntry, headers: &Headers) -> Outcome {
        self.output.arena.extend_from_slice(headers.as_bytes());
        entry.headers_len = headers.as_bytes().len() as u32;
        let bytes = self.output.arena.len() - entry.start;
        let is_dead_letter = entry.destination == crate::Destination::DeadLetter;
        let max_bytes = if is_dead_letter { self.max_record_bytes } else { self.max_sink_bytes };
        if bytes > max_bytes {
            self.output.arena.truncate(entry.start);
            return Err(pack::too_large(bytes, max_bytes));
        }
        self.output.entries.push(entry);
        Ok(())
    }

    /// Moves the counts of the sub-topology's nodes to `taken`, which is empty or was filled here before.
    pub fn take_counts(&mut self, sub: &SubTopology, taken: &mut Vec<NodeCounts>) {
        for (place, steps) in sub.steps.chunk_by(|a, b| a.node == b.node).enumerate() {
            let counts = &mut self.counts[steps[0].node];
            if place == taken.len() {
                taken.push(counts.clone());
            }
            let taken = &mut taken[place];
            (taken.records_in, taken.records_out) = (take(&mut counts.records_in), take(&mut counts.records_out));
            taken.dropped = take(&mut counts.dropped);
        }
    }

    #[inline]
    pub(super) fn savepoint(&self) -> Savepoint {
        Savepoint {
            arena: self.output.arena.len(),
            entries: self.output.entries.len(),
            computed_topics: self.output.computed_topics.len(),
            pack_writes: self.packs.writes(),
        }
    }

    pub(super) fn roll_back(&mut self, savepoint: Savepoint) {
        self.output.arena.truncate(savepoint.arena);
        self.output.entries.truncate(savepoint.entries);
        self.output.computed_topics.truncate(savepoint.computed_topics);
        self.packs.undo_to(savepoint.pack_writes);
    }
}
