//! A task that is running: the engine's task, its inputs, and when it wants to commit.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use millrace_engine::{ClockStatus, Halt, Progress, Sealed, SetupError, Task, TaskSetup};
use millrace_protocol::{ClockReport, Failure, Grant, GrantMode, TaskState};
use millrace_statestore::{Backend, Changes};

use super::committer::Batch;
use super::inputs::Inputs;
use super::pacing::Pacer;
use super::replay::Replayer;
use super::room::Size;
use crate::blueprint::Blueprint;
use crate::kafka::MAX_RECORD_BYTES;
use crate::reader::Consumers;
use crate::restore::Opened;
use crate::stores::Claim;
use crate::trouble::Trouble;
use crate::worker::Shared;

/// How many records a task takes before the lane's next task has its turn.
const SLICE_RECORDS: usize = 2048;
/// How many it takes between two looks at the size of its batch.
const STEP_RECORDS: usize = 128;
const LIVE_COMMIT_GAP: Duration = Duration::from_millis(10);
const FIRST_BACKLOG_GAP: Duration = Duration::from_millis(60);
/// Also the longest that a transaction stays open, which holds up the readers of its topics.
const LONGEST_BACKLOG_GAP: Duration = Duration::from_secs(1);
const REFRESH_GAP: Duration = Duration::from_secs(1);
/// Kafka forgets the offsets of a group without members after a week.
pub const RECOMMIT_INTERVAL: Duration = Duration::from_secs(3600);
const PANIC: &str = "Millrace hit a fault of its own, which this worker's log shows. Nothing was lost";
const OUTAGE_PAUSE: Duration = Duration::from_millis(500);

/// Why a task reads no further.
pub enum Ending {
    /// Its earlier work is committed. It stays, to answer queries and to keep its offsets from expiring.
    Failed(Box<Failure>),
    /// It is in an unknown state, so it is dropped with its uncommitted work.
    Broken(Trouble),
}

pub struct Running {
    task: Task,
    pub inputs: Inputs,
    replayer: Replayer,
    blueprint: Arc<Blueprint>,
    stores: Arc<Vec<Claim>>,
    /// For each store, an offset that the next record of its changelog cannot lie below.
    changelog_floors: Vec<i64>,
    checkpoints: Vec<i64>,
    sealed_at: Instant,
    /// `None` until the first commit, which records the grant's epoch and the starting offsets.
    refreshed_at: Option<Instant>,
    backlog_gap: Duration,
    /// The last slice ended at its limit.
    more: bool,
    outage: Option<(String, Instant)>,
    pub ending: Option<Ending>,
    pub in_flight: bool,
    /// When it first handed records to the open transaction, and the topics that they went to.
    opened: Option<(Instant, BTreeSet<String>)>,
    /// It or an earlier sub-topology is far behind, so throughput matters more than latency.
    pub is_behind: bool,
    /// The commit in flight holds work, and not only the same offsets again.
    awaits_last_commit: bool,
    /// It is waiting for slower tasks of its sub-topology.
    pub is_ahead: bool,
    pacer: Pacer,
    pub busy: Duration,
    repartition_commits: u64,
}

impl Running {
    pub fn new(
        shared: &Shared,
        consumers: &Arc<Consumers>,
        grant: &Grant,
        blueprint: &Arc<Blueprint>,
        opened: Opened,
        cache_bytes: usize,
    ) -> Result<Self, Trouble> {
        let Opened { positions, stores, globals, rules, replayed } = opened;
        let partition = grant.task.partition;
        let inputs = Inputs::new(blueprint, &grant.task, &positions, consumers, &shared.source_ends);
        let setup = TaskSetup {
            stores: stores.iter().map(|claim| Arc::new(claim.store.clone()) as Arc<dyn Backend>).collect(),
            globals,
            positions,
            starts: &|node, topic| blueprint.start(node, topic, partition),
            codecs: &shared.codecs,
            functions: &blueprint.functions,
            cache_bytes,
            max_record_bytes: MAX_RECORD_BYTES,
            sink_rules: rules.sinks,
        };
        let mut task =
            Task::new(&blueprint.plan, grant.task.sub as usize, partition, setup).map_err(|error| match error {
                SetupError::Store(error) => error.into(),
                other => Trouble::lasting(other.to_string()),
            })?;
        task.set_topic_rules(rules.dead_letters, rules.computed);
        let replayer = Replayer::new(&mut task, &grant.task, blueprint, replayed, consumers, &inputs.signal);
        let checkpoints: Vec<_> =
            stores.iter().map(|claim| claim.store.checkpoint().offsets.first().copied().unwrap_or(0)).collect();
        Ok(Self {
            task,
            inputs,
            replayer,
            blueprint: blueprint.clone(),
            stores: Arc::new(stores),
            changelog_floors: checkpoints.clone(),
            checkpoints,
            sealed_at: Instant::now(),
            refreshed_at: None,
            backlog_gap: FIRST_BACKLOG_GAP,
            more: true,
            outage: None,
            ending: None,
            in_flight: false,
            opened: None,
            is_behind: false,
            awaits_last_commit: false,
            is_ahead: false,
            pacer: Pacer::new(shared, blueprint, &grant.task),
            busy: Duration::ZERO,
            repartition_commits: 0,
        })
    }

    pub fn set_cache_bytes(&mut self, bytes: usize) {
        self.task.set_cache_bytes(bytes);
    }

    pub fn size(&self) -> Size {
        Size::of(&self.task)
    }

    /// Whether the open transaction holds records of this task, and the task can still commit them.
    pub fn is_in_transaction(&self) -> bool {
        self.opened.is_some() && self.has_uncommitted_work()
    }

    pub fn clocks(&self) -> Vec<ClockReport> {
        let report = |ClockStatus { node, time, waiting_for }| ClockReport { node, time, waiting_for };
        self.task.clocks().into_iter().map(report).collect()
    }

    /// Processes one slice if there is reason to, and tells whether more may be waiting.
    pub fn work(&mut self, grant: &Grant, now: Instant, wall_ms: i64, limit: Size) -> bool {
        self.is_ahead = false;
        let held_back =
            self.outage.as_ref().is_some_and(|(_, since)| now.saturating_duration_since(*since) < OUTAGE_PAUSE);
        if self.ending.is_some() || held_back || matches!(grant.mode, GrantMode::Pause | GrantMode::Release) {
            return false;
        }
        let draining = grant.mode == GrantMode::Drain;
        let changed_mode = std::mem::replace(&mut self.inputs.draining, draining) != draining;
        if changed_mode {
            self.task.set_draining(draining);
        }
        let timer_due = self.task.wake_at().is_some_and(|at| at <= wall_ms);
        if !(self.inputs.signal.take() || self.more || changed_mode || timer_due) {
            return false;
        }
        if !draining && self.task.pace().is_some_and(|pace| self.pacer.must_wait(pace, now)) {
            (self.more, self.is_ahead) = (true, true);
            return false;
        }
        let began = Instant::now();
        let mut has_letters = false;
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            has_letters = !draining && self.replayer.work(&mut self.task, wall_ms, limit)?;
            slice(&mut self.task, &mut self.inputs, wall_ms, limit)
        }));
        self.busy += began.elapsed();
        if let (Some(pace), Ok(Ok(progress))) = (self.task.pace(), &outcome) {
            self.pacer.note(pace, *progress, now);
        }
        (self.more, self.outage) = (false, None);
        match outcome {
            Ok(Ok(progress)) => self.more = has_letters || progress.records > 0 && !progress.drained,
            Ok(Err(Halt::Outage(reason))) => (self.more, self.outage) = (true, Some((reason, Instant::now()))),
            Ok(Err(Halt::Record(failure))) => {
                let topic = failure
                    .at
                    .and_then(|(input, _)| self.inputs.all[input].reader.as_ref())
                    .map(|reader| reader.topic().to_owned());
                let (partition, offset) = (Some(grant.task.partition), failure.at.map(|(_, offset)| offset));
                self.ending = Some(Ending::Failed(Box::new(Failure {
                    cause: failure.cause,
                    node: Some(failure.node),
                    topic,
                    partition,
                    offset,
                })));
            }
            Ok(Err(Halt::Store(error))) => self.break_off(error.into()),
            Err(_) => self.break_off(Trouble::lasting(PANIC)),
        }
        self.more
    }

    fn break_off(&mut self, trouble: Trouble) {
        self.ending = Some(Ending::Broken(trouble));
    }

    pub fn tend(&mut self, now: Instant) {
        self.inputs.tend(now);
        if let Err(lost) = self.stores.iter().try_for_each(|claim| claim.store.check()) {
            return self.break_off(lost.into());
        }
        if let Some(trouble) = self.replayer.tend(now).filter(|_| self.ending.is_none()) {
            return self.break_off(trouble);
        }
        let global = self.blueprint.global_trouble.lock().clone();
        match self.inputs.trouble().filter(|trouble| matches!(trouble, Trouble::Lasting(_))).or(global.as_ref()) {
            Some(Trouble::Lasting(failure)) if self.ending.is_none() => {
                self.ending = Some(Ending::Failed(failure.clone()))
            }
            Some(disk @ Trouble::Disk(_)) => self.ending = Some(Ending::Broken(disk.clone())),
            Some(Trouble::Passing(reason)) => (self.more, self.outage) = (true, Some((reason.clone(), now))),
            _ => {}
        }
    }

    pub fn has_uncommitted_work(&self) -> bool {
        matches!(self.ending, None | Some(Ending::Failed(_))) && self.has_changes()
    }

    fn has_changes(&self) -> bool {
        self.opened.is_some() || self.replayer.has_moved || self.task.has_changes()
    }

    pub fn lag(&mut self, grant: &Grant) -> u64 {
        match self.ending.is_some() || grant.mode == GrantMode::Pause {
            true => self.inputs.listed_lag(grant.task.partition),
            false => self.inputs.lag(0, |_| true),
        }
    }

    /// When the task last sealed, and how long after that it wants to again. `None` if it has no reason to.
    pub fn commit_due(&self, grant: &Grant, now: Instant) -> Option<(Instant, Duration)> {
        let hurried = self.ending.is_some() || grant.mode != GrantMode::Run;
        if !self.has_uncommitted_work() {
            let is_sound = !matches!(self.ending, Some(Ending::Broken(_)));
            return (is_sound && (self.needs_refresh(now) || self.pacer.has_news()))
                .then_some((self.sealed_at, REFRESH_GAP));
        }
        let gap = match self.blueprint.plan.topology.config.commit_interval {
            _ if hurried => LIVE_COMMIT_GAP,
            Some(millis) => Duration::from_millis(millis as u64),
            None if self.is_behind => self.backlog_gap,
            None => LIVE_COMMIT_GAP,
        };
        let longest = self.opened.as_ref().map_or(gap, |(at, _)| *at + LONGEST_BACKLOG_GAP - self.sealed_at);
        Some((self.sealed_at, gap.min(longest)))
    }

    fn needs_refresh(&self, now: Instant) -> bool {
        self.refreshed_at.is_none_or(|at| now.saturating_duration_since(at) > RECOMMIT_INTERVAL)
    }

    /// Hands over the records so far, for a transaction that stays open.
    pub fn part(&mut self, grant: &Grant, now: Instant, wall_ms: i64) -> Batch {
        let topics = std::mem::take(&mut self.opened.get_or_insert_with(|| (now, BTreeSet::new())).1);
        let output = self.task.take_output(wall_ms);
        self.batch(grant, output, topics, false)
    }

    pub fn part_sent(&mut self, batch: Batch, kept_bytes: usize) {
        self.in_flight = false;
        self.opened.iter_mut().zip([batch.topics]).for_each(|((_, topics), so_far)| *topics = so_far);
        self.task.recycle(reusable(batch.sealed, kept_bytes));
    }

    /// `None` if the task broke in doing so.
    pub fn seal(&mut self, grant: &Grant, now: Instant, wall_ms: i64) -> Option<Batch> {
        (self.awaits_last_commit, self.replayer.has_moved) = (self.has_changes(), false);
        let Ok(sealed) = catch_unwind(AssertUnwindSafe(|| self.task.seal(wall_ms))) else {
            self.break_off(Trouble::lasting(PANIC));
            return None;
        };
        // Delivery reports would cost a callback for each record. Counting gives a lower bound, and as replaying a
        // changelog's records a second time changes nothing, that is all that a checkpoint needs.
        for ((floor, checkpoint), changes) in
            self.changelog_floors.iter_mut().zip(&mut self.checkpoints).zip(&sealed.changes)
        {
            if !changes.is_empty() {
                *checkpoint = *floor + changes.len() as i64;
                // The transaction's marker follows.
                *floor = *checkpoint + 1;
            }
        }
        let refresh = self.needs_refresh(now);
        if refresh {
            self.refreshed_at = Some(now);
        }
        self.backlog_gap =
            if self.is_behind { (self.backlog_gap * 4).min(LONGEST_BACKLOG_GAP) } else { FIRST_BACKLOG_GAP };
        // Sealing may have left a failure for the next run to tell.
        (self.sealed_at, self.more) = (now, true);
        let (_, topics) = self.opened.take().unzip();
        let backlog_time = self.pacer.publish(self.is_behind);
        Some(Batch { backlog_time, ..self.batch(grant, sealed, topics.unwrap_or_default(), refresh) })
    }

    fn batch(&mut self, grant: &Grant, sealed: Sealed, topics: BTreeSet<String>, refresh: bool) -> Batch {
        self.in_flight = true;
        Batch {
            grant: grant.clone(),
            blueprint: self.blueprint.clone(),
            sealed,
            stores: Arc::downgrade(&self.stores),
            checkpoints: self.checkpoints.clone(),
            replayed: self.replayer.progress(),
            refresh,
            topics,
            backlog_time: None,
            store_error: None,
        }
    }

    pub fn committed(&mut self, batch: Batch, kept_bytes: usize) {
        (self.in_flight, self.awaits_last_commit) = (false, false);
        if let Some(error) = batch.store_error {
            self.stores.iter().for_each(|claim| claim.set(crate::stores::Freshness::Loading));
            return self.break_off(error.into());
        }
        for (input, position) in self.inputs.all.iter_mut().zip(&batch.sealed.positions) {
            input.committed = *position;
        }
        self.repartition_commits += u64::from(batch.topics.iter().any(|topic| topic.ends_with("-repartition")));
        self.task.committed(reusable(batch.sealed, kept_bytes));
    }

    pub fn state(&self, grant: &Grant) -> TaskState {
        let settled = !self.in_flight && !self.has_uncommitted_work();
        if let Some(Ending::Failed(failure)) =
            self.ending.as_ref().filter(|_| !self.has_uncommitted_work() && !self.awaits_last_commit)
        {
            // With nothing left in its repartition topics, it is not in the way of the edit that mends it.
            return match grant.mode == GrantMode::Drain && self.inputs.lag(1, |input| input.is_repartition) == 0 {
                true => TaskState::Draining { remaining: 0, written: self.repartition_commits },
                false => TaskState::Failed((**failure).clone()),
            };
        }
        match (grant.mode, &self.outage, self.inputs.trouble()) {
            (GrantMode::Pause, ..) if settled => TaskState::Paused,
            (_, Some((reason, _)), _) | (_, _, Some(Trouble::Passing(reason))) => {
                TaskState::Stalled { reason: reason.clone() }
            }
            (GrantMode::Drain, ..) if settled && self.inputs.draining => TaskState::Draining {
                remaining: self.inputs.lag(1, |input| input.is_repartition),
                written: self.repartition_commits,
            },
            _ => TaskState::Running,
        }
    }
}

/// Any task may fill a whole batch once, and all of them together must not keep that much.
fn reusable(sealed: Sealed, kept_bytes: usize) -> Sealed {
    let bytes = sealed.output.bytes() + sealed.changes.iter().map(Changes::memory_bytes).sum::<usize>();
    if bytes <= kept_bytes { sealed } else { Sealed::default() }
}

fn slice(task: &mut Task, inputs: &mut Inputs, wall_ms: i64, limit: Size) -> Result<Progress, Halt> {
    let mut records = 0;
    loop {
        let step = task.run(inputs, wall_ms, STEP_RECORDS)?;
        records += step.records;
        if step.drained || step.records < STEP_RECORDS || records >= SLICE_RECORDS || Size::of(task).reaches(limit) {
            return Ok(Progress { records, drained: step.drained });
        }
    }
}
