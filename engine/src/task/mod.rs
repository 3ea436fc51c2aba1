//! One partition of one sub-topology.

mod assemble;
mod foresight;
mod input;
mod merge;
mod replay;
pub(crate) mod source;

use std::collections::BTreeMap;
use std::sync::Arc;

use millrace_codec::Codecs;
use millrace_expr::Functions;
use millrace_statestore::Backend;
use millrace_topology::{Action, Plan, Port};

use self::foresight::Foresight;
use self::input::Input;
use self::merge::{Merge, Next};
use crate::fault::Outcome;
use crate::flow::{Evidence, Flow};
use crate::record::Record;
use crate::time::{Pass, Timeline};
use crate::{ClockStatus, Feed, Halt, Head, Pace, Position, Progress, Sealed, SetupError, SinkRules};

pub struct TaskSetup<'a> {
    /// One for each of the sub-topology's stores.
    pub stores: Vec<Arc<dyn Backend>>,
    /// One for each of the plan's global tables.
    pub globals: Vec<Arc<dyn Backend>>,
    /// One for each of the sub-topology's inputs.
    pub positions: Vec<Position>,
    /// The first offset that a source node reads of a topic, in this partition.
    pub starts: &'a dyn Fn(&str, &str) -> i64,
    pub codecs: &'a Codecs,
    /// The task adds the topology's named expressions to these.
    pub functions: &'a Functions,
    pub cache_bytes: usize,
    /// The most that the key, value and headers of a record in one of our own topics may take.
    pub max_record_bytes: usize,
    /// One for each of the plan's sinks.
    pub sink_rules: Vec<SinkRules>,
}

pub struct Task {
    plan: Arc<Plan>,
    sub: usize,
    partition: u32,
    flow: Flow,
    timeline: Timeline,
    inputs: Vec<Input>,
    merge: Merge,
    foresight: Foresight,
    positions: Vec<Position>,
    sealed_positions: Vec<Position>,
    /// The buffers of the last batch that was committed.
    spare: Sealed,
    /// A failure in a seal, for the next run to report.
    halt: Option<Halt>,
    is_halted: bool,
    is_draining: bool,
    cache_bytes: usize,
    /// A seal leaves changed state in the open batch while it takes less than this.
    pub(crate) deferred_state_bytes: usize,
}

impl Task {
    pub fn new(plan: &Arc<Plan>, sub: usize, partition: u32, setup: TaskSetup) -> Result<Self, SetupError> {
        Self::assemble(plan, sub, partition, setup, None)
    }

    /// Processes up to `max_records`, in order of timestamp across the inputs.
    pub fn run(&mut self, feed: &mut impl Feed, wall_ms: i64, max_records: usize) -> Result<Progress, Halt> {
        let outcome = self.halt.take().map_or_else(|| self.process(feed, wall_ms, max_records), Err);
        self.is_halted = outcome.is_err();
        outcome
    }

    /// Whether a seal would have anything to commit.
    pub fn has_changes(&self) -> bool {
        self.positions != self.sealed_positions
            || self.output_bytes() + self.flow.batch.join_memory.unflushed_bytes > 0
            || self.flow.state.dirty_bytes() > self.deferred_state_bytes
            || !self.is_halted
                && (self.flow.batch.owes_flush || self.timeline.has_news(&self.flow.state, &self.positions))
    }

    /// The memory that the open batch's records take.
    pub fn output_bytes(&self) -> usize {
        self.flow.batch.output.bytes() + self.flow.batch.packs.bytes()
    }

    /// The memory that the open batch's changed state takes.
    pub fn dirty_bytes(&self) -> usize {
        self.flow.state.dirty_bytes() + self.flow.batch.join_memory.unflushed_bytes
    }

    pub fn set_cache_bytes(&mut self, bytes: usize) {
        let joins = self.plan.subs[self.sub].steps.iter().filter(|step| step.action == Action::StreamJoin).count();
        let join_memory = &mut self.flow.batch.join_memory;
        (self.cache_bytes, join_memory.share_bytes) = (bytes, bytes / 4 * 3 / joins.max(1));
        self.flow.state.set_budget(bytes.saturating_sub(join_memory.taken_bytes));
    }

    /// What topics that are not the plan's own take: the dead letters', and any that a `topicExpression` names.
    pub fn set_topic_rules(&mut self, dead_letters: Option<SinkRules>, computed: BTreeMap<String, SinkRules>) {
        (self.flow.batch.dead_letter_rules, self.flow.batch.computed_rules) = (dead_letters, computed);
    }

    /// While its sources are held back, a task neither waits for their records nor takes their silence for idleness.
    pub fn set_draining(&mut self, draining: bool) {
        self.is_draining = draining;
    }

    /// Ends the open batch. The task can go on at once, but cannot seal again until [`Task::committed`].
    pub fn seal(&mut self, wall_ms: i64) -> Sealed {
        self.flow.batch.wall_ms = wall_ms;
        self.flow.batch.join_memory.taken_bytes = 0;
        let flushed = self.pass(Pass::Seal);
        self.flow.batch.owes_flush = flushed.is_err();
        if let Err(halt) = flushed {
            (self.halt, self.is_halted) = (Some(halt), true);
            for step in 0..self.flow.stages.len() {
                let (operator, mut cx) = self.flow.enter(step);
                assert!(operator.spill(&mut cx).is_ok(), "what is held in memory fits a record");
            }
        }
        self.flow.stages.iter_mut().for_each(|stage| stage.operator.sealed());
        self.flow.batch.join_memory.unflushed_bytes = 0;
        let (mut sealed, Flow { state, batch, .. }) = (self.take_output(wall_ms), &mut self.flow);
        sealed.changes.resize_with(self.plan.subs[self.sub].stores.len(), Default::default);
        if state.dirty_bytes() >= self.deferred_state_bytes {
            state.seal(&mut sealed.changes);
        }
        sealed.positions.clone_from(&self.positions);
        self.sealed_positions.clone_from(&self.positions);
        batch.take_counts(&self.plan.subs[self.sub], &mut sealed.counts);
        sealed
    }

    /// Hands over the open batch's records so far, and nothing else. They must commit together with the next seal.
    pub fn take_output(&mut self, wall_ms: i64) -> Sealed {
        let (batch, mut part) = (&mut self.flow.batch, std::mem::take(&mut self.spare));
        batch.packs.forget_undo();
        batch.packs.seal(self.partition, wall_ms, &mut batch.output);
        std::mem::swap(&mut part.output, &mut batch.output);
        part
    }

    /// The sealed batch is committed, and its changes are in the back ends.
    pub fn committed(&mut self, sealed: Sealed) {
        self.flow.state.committed();
        self.set_cache_bytes(self.cache_bytes);
        self.recycle(sealed);
    }

    /// Takes back the buffers of what was handed over.
    pub fn recycle(&mut self, mut sealed: Sealed) {
        sealed.output.clear();
        sealed.changes.iter_mut().for_each(|changes| changes.clear());
        self.spare = sealed;
    }

    /// The wall time at which [`Task::run`] is due even if no record arrives.
    pub fn wake_at(&self) -> Option<i64> {
        let wall_ms = self.flow.batch.wall_ms;
        if self.flow.batch.unfinished || self.halt.is_some() {
            return Some(wall_ms);
        }
        self.timeline.idleness.as_ref().filter(|_| !self.is_draining)?.wake_at(wall_ms)
    }

    pub fn clocks(&self) -> Vec<ClockStatus> {
        self.timeline.clocks(&self.plan, self.sub, self.partition, &self.flow.state)
    }

    pub fn pace(&self) -> Option<Pace> {
        self.timeline.pace(&self.flow.state)
    }

    /// Sends a record on as if the node had given it, if the node's last step is in this task.
    pub(crate) fn inject(&mut self, node: usize, port: Port, record: &Record) -> Result<(), Halt> {
        // The first step that has the output, so that a store of the node's rows after it sees the record too.
        let steps = self.plan.subs[self.sub].steps.iter().enumerate().filter(|(_, step)| step.node == node);
        let mut outlets = steps.filter_map(|(index, step)| {
            let output = step.outputs.iter().position(|output| output.port == port)?;
            assemble::gives_results(&self.plan.subs[self.sub], index, output).then_some((index, output))
        });
        let Some((step, output)) = outlets.next() else { return Ok(()) };
        let outcome =
            attempt(&mut self.flow, Evidence::default(), |flow| flow.enter(step).1.forward_to(output, record));
        outcome.map(drop).map_err(|fault| Halt::new(fault, &self.plan.topology, None))
    }

    fn process(&mut self, feed: &mut impl Feed, wall_ms: i64, max_records: usize) -> Result<Progress, Halt> {
        self.flow.batch.wall_ms = wall_ms;
        if let Some(idleness) = self.timeline.idleness.as_mut().filter(|_| !self.is_draining) {
            self.flow.batch.unfinished |=
                idleness.check(&self.plan, &mut self.timeline.lanes, &mut self.flow.state, feed, wall_ms);
        }
        self.merge.forget_heads();
        for records in 0..max_records {
            if self.flow.batch.unfinished {
                self.pass(Pass::Advance)?;
                if self.flow.batch.unfinished {
                    return Ok(Progress { records: records + 1, drained: false });
                }
            }
            let index = match self.next_input(feed) {
                Next::Input(index) => index,
                Next::Drained => return Ok(Progress { records, drained: true }),
                Next::Lagging => return Ok(Progress { records, drained: false }),
            };
            self.foresight.look_ahead(index, feed, &self.flow.state);
            let raw = match feed.peek(index) {
                Head::Record(raw) => raw,
                Head::CaughtUp { next_offset } => {
                    self.positions[index].catch_up(next_offset);
                    return Ok(Progress { records, drained: true });
                }
                Head::Lagging => return Ok(Progress { records, drained: false }),
            };
            let (flow, timeline, position) = (&mut self.flow, &mut self.timeline, &mut self.positions[index]);
            match self.inputs[index].take(&raw, position, flow, timeline) {
                Ok(()) if position.offset > raw.offset => feed.advance(index),
                Ok(()) => {}
                Err(fault) => {
                    // Past any markers, so that the position is the offset that the failure names.
                    position.catch_up(raw.offset);
                    return Err(Halt::new(fault, &self.plan.topology, Some((index, raw.offset))));
                }
            }
        }
        Ok(Progress { records: max_records, drained: false })
    }

    fn pass(&mut self, pass: Pass) -> Result<(), Halt> {
        let savepoint = self.flow.checkpoint();
        self.flow.batch.unfinished = false;
        self.timeline.pass(pass, &mut self.flow, &self.positions).map_err(|fault| {
            self.flow.roll_back(savepoint);
            self.flow.batch.unfinished = true;
            Halt::new(fault, &self.plan.topology, None)
        })
    }
}

/// Does one record's work, or none of it, and tells which. A bad record goes to `onError`.
#[inline]
fn attempt(flow: &mut Flow, evidence: Evidence, work: impl FnOnce(&mut Flow) -> Outcome) -> Outcome<bool> {
    let savepoint = flow.checkpoint();
    work(flow).map(|()| true).or_else(|fault| {
        flow.roll_back(savepoint);
        flow.batch.reject(fault, evidence).map(|()| false)
    })
}

impl Position {
    fn catch_up(&mut self, next_offset: i64) {
        if next_offset > self.offset {
            *self = Self { offset: next_offset, skip: 0 };
        }
    }
}
