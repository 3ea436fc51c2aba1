//! What a task has given and counted since its last seal.

use std::collections::BTreeMap;
use std::mem::take;

use millrace_topology::{OnError, SubTopology, Topology};

use crate::fault::Fault;
use crate::fault::Outcome;
use crate::output::{Output, OutputEntry};
use crate::pack::{self, Packs};
use crate::trace::Trace;
use crate::{Destination, Refusal, Signature, SinkRules};
use crate::{Headers, NodeCounts};

/// How much one record, or one step of time, may set off before the task gets to seal.
const BURST_FIRINGS: usize = 4096;
const BURST_BYTES: usize = 4 << 20;

pub(crate) struct Batch {
    pub output: Output,
    pub packs: Packs,
    /// One for each node of the topology.
    pub counts: Vec<NodeCounts>,
    pub trace: Option<Trace>,
    /// An operator has due work left, which comes before the next record.
    pub unfinished: bool,
    /// An operator holds updates for the next seal.
    pub owes_flush: bool,
    pub join_memory: JoinMemory,
    pub wall_ms: i64,
    pub on_error: OnError,
    pub signature: Option<Signature>,
    pub dead_letter_rules: Option<SinkRules>,
    pub computed_rules: BTreeMap<String, SinkRules>,
    max_record_bytes: usize,
    sink_rules: Vec<SinkRules>,
    /// How many firings the current burst has had, and the size of the output at the first.
    burst: (usize, usize),
}

/// Joins of streams keep their newest records outside the cache, but within its budget.
#[derive(Default)]
pub(crate) struct JoinMemory {
    /// What each may take.
    pub share_bytes: usize,
    /// What all took at the last seal.
    pub taken_bytes: usize,
    pub unflushed_bytes: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Savepoint {
    arena: usize,
    entries: usize,
    computed_topics: usize,
    pack_writes: usize,
}

impl Batch {
    pub fn new(topology: &Topology, max_record_bytes: usize, sink_rules: Vec<SinkRules>, trace: Option<Trace>) -> Self {
        Self {
            output: Output::default(),
            packs: Packs::new(max_record_bytes),
            counts: topology.nodes.iter().map(NodeCounts::of).collect(),
            trace,
            unfinished: true,
            owes_flush: false,
            join_memory: JoinMemory::default(),
            wall_ms: 0,
            on_error: topology.config.on_error,
            signature: None,
            dead_letter_rules: None,
            computed_rules: BTreeMap::new(),
            max_record_bytes,
            sink_rules,
            burst: (0, 0),
        }
    }

    #[inline]
    pub(super) fn begin_burst(&mut self) {
        self.burst.0 = 0;
    }

    /// Counts a timer or the like, and tells whether that ends the burst.
    #[inline]
    pub fn count_firing(&mut self) -> bool {
        let bytes = self.output.arena.len() + self.packs.bytes();
        self.burst = (self.burst.0 + 1, if self.burst.0 == 0 { bytes } else { self.burst.1 });
        self.burst.0 >= BURST_FIRINGS || bytes >= self.burst.1 + BURST_BYTES
    }

    /// Completes the record whose key and value end the arena.
    #[inline]
    pub fn send(&mut self, mut entry: OutputEntry, headers: &Headers) -> Outcome {
        self.output.arena.extend_from_slice(headers.as_bytes());
        entry.headers_len = headers.as_bytes().len() as u32;
        let bytes = self.output.arena.len() - entry.start;
        let rules = match entry.destination {
            Destination::Sink(sink) => self.sink_rules[sink as usize],
            Destination::Computed(topic) => {
                let topic = &self.output.computed_topics[topic as usize];
                self.computed_rules.get(&topic.name).copied().unwrap_or(self.sink_rules[topic.sink as usize])
            }
            Destination::DeadLetter if let Some(rules) = self.dead_letter_rules => rules,
            Destination::Repartition(_) | Destination::DeadLetter => SinkRules::of_size(self.max_record_bytes),
        };
        let refusal = match rules
            .refusal(bytes, entry.key_len.is_some(), || entry.timestamp.saturating_sub(self.wall_ms))
        {
            None => {
                self.output.entries.push(entry);
                return Ok(());
            }
            Some(Refusal::TooLarge) => pack::too_large(bytes, rules.max_bytes),
            Some(Refusal::NoKey) => {
                Fault::record("the record has no key, and its topic is compacted; give it one with selectKey")
            }
            Some(Refusal::TooFarAhead) => Fault::record(format!(
                "the record's timestamp, {}, is further ahead than its topic's message.timestamp.after.max.ms allows; \
                 set the sink's timestamp, or raise that limit and restart the topology",
                entry.timestamp
            )),
        };
        self.output.arena.truncate(entry.start);
        Err(refusal)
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
            taken.branches.iter_mut().zip(&mut counts.branches).for_each(|((_, to), (_, from))| *to = take(from));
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
