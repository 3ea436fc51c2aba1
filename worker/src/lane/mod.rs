//! A processing thread: one transactional producer, and the tasks that commit through it.

mod blame;
mod committer;
mod inputs;
mod pacing;
mod replay;
mod room;
mod running;
mod slot;
mod transaction;
mod watch;

use std::collections::BTreeMap;
use std::mem::discriminant;
use std::sync::Arc;
use std::time::{Duration, Instant};

use millrace_protocol::{Grant, GrantMode, LaneId, LaneReport, LaneState, Report, TaskId};

use self::blame::Verdict;
use self::committer::{Batch, Committer, Event, Job, Then};
pub use self::pacing::Pacers;
use self::room::Size;
use self::running::Running;
use self::slot::{Slot, Surroundings};
use self::transaction::Setback;
use crate::reader::{Consumers, Signal};
use crate::trouble::Trouble;
use crate::wall_ms;
use crate::worker::{Orders, Shared};

/// How often a lane looks after its consumers and renews its report.
const TICK: Duration = Duration::from_millis(100);
const PACING_PAUSE: Duration = Duration::from_millis(2);
const TRIM_INTERVAL: Duration = Duration::from_secs(10);
const SLOW_COMMIT: Duration = Duration::from_secs(5);
/// Long enough for another topology to open its tasks and commit.
const SUSPECT_PAUSE: Duration = Duration::from_secs(3);
/// Some of librdkafka's transaction calls ignore their timeout.
const STUCK_COMMIT: Duration = Duration::from_secs(30);

struct Lane {
    index: usize,
    surroundings: Surroundings,
    orders: Arc<Orders>,
    committer: Committer,
    batch_limit: Size,
    ready: bool,
    /// Earlier ids, which are reported until the cluster has retired them.
    lost: Vec<(LaneId, LaneState)>,
    slots: BTreeMap<TaskId, Slot>,
    /// When the committer was given what it is now sending.
    commit_began: Option<Instant>,
    /// How many tasks have records in the open transaction.
    in_transaction: usize,
    progress: u64,
    round: usize,
    aborts: usize,
    /// How far each repartition partition has been trimmed.
    trimmed: BTreeMap<(String, u32), i64>,
}

pub fn run(shared: Arc<Shared>, index: usize) {
    let consumers = Consumers::new(shared.kafka.clone(), shared.budget.lane_prefetch);
    let mut lane = Lane {
        index,
        committer: Committer::start(&shared),
        batch_limit: Size::limit(&shared.budget),
        surroundings: Surroundings { shared: shared.clone(), consumers, signal: Signal::new(), cache_bytes: 0 },
        orders: Arc::default(),
        ready: false,
        lost: Vec::new(),
        slots: BTreeMap::new(),
        commit_began: None,
        in_transaction: 0,
        progress: 0,
        round: 0,
        aborts: 0,
        trimmed: BTreeMap::new(),
    };
    let (mut ticked, mut trimmed) = (Instant::now(), Instant::now());
    loop {
        let mut changed = lane.take_events();
        if let Some(orders) = shared.orders_after(&lane.orders) {
            lane.obey(orders);
            changed = true;
        }
        if shared.is_stopping() {
            lane.slots.values_mut().for_each(|slot| slot.grant.mode = GrantMode::Release);
            if lane.slots.values().all(Slot::is_over) {
                return;
            }
        }
        let now = Instant::now();
        for slot in lane.slots.values_mut() {
            changed |= slot.advance(&lane.surroundings, now);
        }
        let more = lane.work(now);
        let next_commit = lane.commit_if_due();

        let since_tick = ticked.elapsed();
        if since_tick >= TICK {
            lane.tick(since_tick);
            ticked = Instant::now();
        }
        if changed || since_tick >= TICK {
            lane.publish();
        }
        if trimmed.elapsed() >= TRIM_INTERVAL {
            lane.trim();
            trimmed = Instant::now();
        }
        if !more && !changed {
            let held_back = lane.slots.values_mut().filter_map(Slot::running).any(|(running, _)| running.is_ahead);
            let next_look = if held_back { now + PACING_PAUSE } else { ticked + TICK };
            let wake = next_commit.map_or(next_look, |due| due.min(next_look));
            std::thread::park_timeout(wake.saturating_duration_since(Instant::now()));
        }
    }
}

impl Lane {
    fn obey(&mut self, orders: Arc<Orders>) {
        let assignment = &orders.assignment;
        if assignment.retired_lanes.contains(&self.committer.id) {
            self.replace_producer("the cluster retired it");
        }
        self.lost.retain(|(id, _)| !assignment.retired_lanes.contains(id));

        let mut old = std::mem::take(&mut self.slots);
        for grant in assignment.grants.iter().filter(|grant| grant.lane == self.committer.id) {
            let slot = match old.remove(&grant.task).filter(|slot| slot.grant.epoch == grant.epoch) {
                Some(mut slot) => {
                    slot.grant.mode = grant.mode;
                    slot
                }
                None => Slot::new(grant.clone(), orders.blueprint(&grant.task).cloned()),
            };
            self.slots.insert(grant.task.clone(), slot);
        }
        drop(old);

        let has_state = |task: &TaskId| {
            orders.blueprint(task).is_ok_and(|blueprint| blueprint.store_names(task.sub).next().is_some())
        };
        let stateful = assignment.grants.iter().filter(|grant| has_state(&grant.task)).count();
        let readers = assignment.grants.iter().filter_map(|Grant { task, .. }| {
            Some(orders.blueprint(task).ok()?.plan.subs[task.sub as usize].inputs.len())
        });
        let budget = self.surroundings.shared.budget.with_readers(readers.sum());
        let cache_bytes = budget.caches / stateful.max(1);
        (self.surroundings.cache_bytes, self.batch_limit) = (cache_bytes, Size::limit(&budget));
        self.slots.values_mut().filter_map(Slot::running).for_each(|(running, _)| running.set_cache_bytes(cache_bytes));
        self.surroundings.consumers.share_among(self.slots.values().map(Slot::readers).sum());
        self.orders = orders;
    }

    /// The old id's tasks come back, here or elsewhere, once the cluster has fenced it.
    fn replace_producer(&mut self, reason: &str) {
        tracing::warn!(lane = %self.committer.id, reason, "starting over with a new producer");
        let old = std::mem::replace(&mut self.committer, Committer::start(&self.surroundings.shared));
        self.lost.push((old.id.clone(), if old.watch.give_up() { LaneState::Lost } else { LaneState::Closed }));
        self.slots.clear();
        (self.ready, self.commit_began, self.in_transaction) = (false, None, 0);
    }

    /// Tells whether a report would now show something new.
    fn take_events(&mut self) -> bool {
        let Ok(event) = self.committer.events.try_recv() else { return false };
        let Event::Finished(batches, then, outcome) = event else {
            self.ready = true;
            return true;
        };
        self.commit_began = None;
        if let Err(Setback::Lost(reason)) = &outcome {
            self.replace_producer(reason);
            return true;
        }
        if let Err(Setback::Aborted { culprit, trouble: Trouble::Passing(reason) }) = &outcome {
            tracing::info!(culprit, reason, "a transaction was aborted, and is done again");
        }
        let mut changed = outcome.is_err();
        self.in_transaction = if then == Then::StayOpen && outcome.is_ok() { batches.len() } else { 0 };
        let mut verdicts = match &outcome {
            Err(Setback::Aborted { culprit, trouble }) => {
                self.aborts += 1;
                blame::verdicts(&batches, culprit.as_deref(), trouble, self.aborts).into_iter()
            }
            _ => Default::default(),
        };
        self.slots.values_mut().for_each(|slot| slot.is_keeping_offsets = false);
        let kept_bytes = self.surroundings.shared.budget.lane_buffers / self.slots.len().max(1);
        for batch in batches {
            let verdict = verdicts.next();
            let Some(slot) = self.slots.get_mut(&batch.grant.task).filter(|slot| slot.grant.epoch == batch.grant.epoch)
            else {
                continue;
            };
            changed |= slot.grant.mode != GrantMode::Run;
            match (&outcome, verdict) {
                (Err(Setback::Aborted { trouble, .. }), Some(Verdict::AtFault)) => slot.set_back(trouble.clone()),
                (Err(_), Some(Verdict::Suspect)) => slot.rewind_after(SUSPECT_PAUSE),
                (Err(_), _) => slot.rewind(),
                (Ok(()), _) if then == Then::StayOpen => slot
                    .running()
                    .into_iter()
                    .zip([batch])
                    .for_each(|((running, _), batch)| running.part_sent(batch, kept_bytes)),
                (Ok(()), _) => {
                    slot.note_commit();
                    slot.running()
                        .into_iter()
                        .zip([batch])
                        .for_each(|((running, _), batch)| running.committed(batch, kept_bytes));
                }
            }
        }
        changed
    }

    fn running(&mut self) -> impl Iterator<Item = (&mut Running, &Grant)> {
        self.slots.values_mut().filter_map(Slot::running)
    }

    fn size(&mut self) -> Size {
        self.running().fold(Size::default(), |size, (running, _)| size.plus(running.size()))
    }

    /// Gives each task a turn, unless the open batch is full. Tells whether any has more to do.
    fn work(&mut self, now: Instant) -> bool {
        let (limit, mut size) = (self.batch_limit, self.size());
        let (wall_ms, mut more) = (wall_ms(), false);
        // Turns begin with another task each time, so that a full batch starves none.
        self.round += 1;
        let round = self.round;
        let mut tasks: Vec<_> = self.running().collect();
        let first = round % tasks.len().max(1);
        tasks.rotate_left(first);
        for (running, grant) in tasks {
            if size.reaches(limit) {
                break;
            }
            let others = size.minus(running.size());
            more |= running.work(grant, now, wall_ms, limit.minus(others));
            size = others.plus(running.size());
        }
        if size.reaches(limit) { self.commit_began.is_none() } else { more }
    }

    /// What follows a backlog is as stale as the backlog, so it gains nothing from quick commits.
    fn mark_backlogs(&mut self) {
        let mut first_behind: Option<&TaskId> = None;
        for (running, Grant { task, .. }) in self.running() {
            first_behind = first_behind.filter(|behind| behind.topology == task.topology);
            let has_backlog = running.inputs.has_backlog();
            running.is_behind = has_backlog || first_behind.is_some_and(|behind| behind.sub < task.sub);
            first_behind = first_behind.or(has_backlog.then_some(task));
        }
    }

    /// Gives the time at which a commit will be due, if none is now and the committer is free.
    fn commit_if_due(&mut self) -> Option<Instant> {
        if self.commit_began.is_some() {
            return None;
        }
        let (now, wall_ms) = (Instant::now(), wall_ms());
        if self.running().filter(|(running, _)| running.is_in_transaction()).count() < self.in_transaction {
            return self.abort(now);
        }
        if self.in_transaction == 0
            && let Some((task, blueprint)) = self.slots.values_mut().find_map(|slot| slot.offsets_to_keep(now))
        {
            return self.start(Job::KeepOffsets(task, blueprint), now);
        }
        self.mark_backlogs();
        let dues = self.running().filter_map(|(running, grant)| running.commit_due(grant, now));
        let first_due = dues.map(|(since, gap)| since + gap).min()?;
        let (size, limit) = (self.size(), self.batch_limit);
        let full = size.state >= limit.state;
        if first_due <= now || full {
            let seal = |(running, grant): (&mut Running, _)| {
                // A task that is halfway to its own commit joins this one, so that tasks fall into step.
                let (since, gap) = running.commit_due(grant, now)?;
                let joins = full || running.is_in_transaction() || since + gap / 2 <= now;
                joins.then(|| running.seal(grant, now, wall_ms))
            };
            let batches: Option<Vec<_>> = self.running().filter_map(seal).collect();
            let Some(batches) = batches else { return self.abort(now) };
            return self.send(batches, Then::Commit, now);
        }
        if size.output < limit.output / 2 {
            return Some(first_due);
        }
        let part = |(running, grant): (&mut Running, _)| {
            let joins = running.is_in_transaction() || running.has_uncommitted_work() && running.size().output > 0;
            joins.then(|| running.part(grant, now, wall_ms))
        };
        let batches = self.running().filter_map(part).collect();
        self.send(batches, Then::StayOpen, now)
    }

    /// A task is gone or broken, and its records must not commit without its offsets.
    fn abort(&mut self, now: Instant) -> Option<Instant> {
        let takes_part =
            |slot: &mut Slot| slot.running().is_some_and(|(task, _)| task.in_flight || task.is_in_transaction());
        self.slots.values_mut().filter_map(|slot| takes_part(slot).then_some(slot)).for_each(Slot::rewind);
        self.send(Vec::new(), Then::Abort, now)
    }

    fn send(&mut self, batches: Vec<Batch>, then: Then, now: Instant) -> Option<Instant> {
        self.start(Job::Send(batches, then), now)
    }

    fn start(&mut self, job: Job, now: Instant) -> Option<Instant> {
        self.committer.start_on(job);
        self.commit_began = Some(now);
        self.surroundings.signal.raise();
        None
    }

    fn tick(&mut self, period: Duration) {
        let now = Instant::now();
        self.progress += 1;
        if let Some(reason) = self.commit_began.and_then(|began| self.reason_to_give_up(began)) {
            self.replace_producer(&reason);
        }
        for slot in self.slots.values_mut() {
            slot.measure(period);
            slot.running().into_iter().for_each(|(running, _)| running.tend(now));
        }
        self.surroundings.consumers.tend();
    }

    fn reason_to_give_up(&mut self, commit_began: Instant) -> Option<String> {
        let topics = || {
            let running = self.slots.values_mut().filter_map(Slot::running).map(|(_, grant)| &grant.task);
            let blueprints: BTreeMap<_, _> =
                running.filter_map(|task| Some((&task.topology, self.orders.blueprint(task).ok()?))).collect();
            blueprints.into_values().flat_map(|blueprint| blueprint.written_topics()).collect()
        };
        match commit_began.elapsed() {
            waited if waited > STUCK_COMMIT => Some("a commit got no answer".into()),
            waited if waited > watch::PATIENCE => {
                self.committer.watch.obstacle(&self.surroundings.shared, commit_began, topics)
            }
            _ => None,
        }
    }

    fn publish(&mut self) {
        let lane = |id: &LaneId, state| LaneReport { id: id.clone(), state, progress: self.progress };
        let mut lanes: Vec<_> = self.lost.iter().map(|(id, state)| lane(id, *state)).collect();
        lanes.extend(self.ready.then(|| lane(&self.committer.id, LaneState::Ready)));
        let slow = self
            .commit_began
            .filter(|began| began.elapsed() > SLOW_COMMIT)
            .map(|_| "waiting for Kafka to take a commit");
        let tasks = self.slots.values_mut().map(|slot| slot.report(slow)).collect();
        let report = Report { lanes, tasks, ..Report::default() };

        let shared = &self.surroundings.shared;
        let mut published = shared.lane_reports[self.index].lock();
        let same_lanes = published
            .lanes
            .iter()
            .map(|lane| (&lane.id, lane.state))
            .eq(report.lanes.iter().map(|lane| (&lane.id, lane.state)));
        let stages = |report: &Report| {
            report.tasks.iter().map(|task| (task.epoch, discriminant(&task.state))).collect::<Vec<_>>()
        };
        let same = same_lanes && stages(&published) == stages(&report);
        *published = report;
        drop(published);
        if !same {
            (shared.on_change)();
        }
    }

    /// Deletes what has been consumed of the repartition topics.
    fn trim(&mut self) {
        let before = std::mem::take(&mut self.trimmed);
        for (running, grant) in self.slots.values_mut().filter_map(Slot::running) {
            for input in running.inputs.all.iter().filter(|input| input.is_repartition && input.committed.offset > 0) {
                let partition = input.reader.iter().map(|reader| (reader.topic().to_owned(), grant.task.partition));
                self.trimmed.extend(partition.zip([input.committed.offset]));
            }
        }
        let moved = self.trimmed.iter().filter(|(partition, offset)| before.get(partition) != Some(offset));
        let moved: Vec<_> = moved.map(|((topic, partition), offset)| (topic.clone(), *partition, *offset)).collect();
        if !moved.is_empty() {
            let kafka = self.surroundings.shared.kafka.clone();
            self.surroundings.shared.chores.run(move || {
                if let Err(error) = kafka.trim(&moved) {
                    tracing::warn!(%error, "trimming repartition topics failed");
                }
            });
        }
    }
}
