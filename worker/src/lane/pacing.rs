//! Keeps the writers of one repartition topic near each other in event time.
//!
//! Their readers hold every window open from the slowest writer's time to the fastest's, so without this a sparse
//! partition would race through a backlog and fill the disk with open windows.
//!
//! Writers on one worker see each other's time at once. One on another worker is seen by the note on its committed
//! offsets, seconds late. Waiting for that at each step would cap the speed, so a writer may be some records ahead of it.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use millrace_engine::{Pace, Progress};
use millrace_protocol::TaskId;
use parking_lot::Mutex;

use crate::blueprint::Blueprint;
use crate::chores::Chores;
use crate::worker::Shared;
use crate::{Kafka, positions};

/// A task that has not moved for this long is waiting for something, perhaps for the very task that waits for it.
const PATIENCE: Duration = Duration::from_millis(500);
/// Long enough for a task to fail over.
const REMOTE_PATIENCE: Duration = Duration::from_secs(30);
const LOOK_INTERVAL: Duration = Duration::from_millis(500);
/// A writer may go this many strides past its lead on one elsewhere: two million records.
const TRAIL_STRIDES: usize = 32;
const STRIDE_RECORDS: usize = 62_500;

/// Where the tasks of one sub-topology stand.
#[derive(Default)]
pub struct Pacers(Mutex<Standings>);

#[derive(Default)]
struct Standings {
    here: BTreeMap<u32, Standing>,
    elsewhere: BTreeMap<u32, Standing>,
    is_looking: bool,
    looked_at: Option<Instant>,
}

#[derive(Clone, Copy)]
struct Standing {
    /// `None` once the task has caught up.
    time: Option<i64>,
    moved_at: Instant,
}

impl Standings {
    /// `earlier` is the task's time at the far end of its trail.
    fn is_too_far_ahead(&self, pace: Pace, earlier: Option<i64>, now: Instant) -> bool {
        let trails = |other: &Standing, time: i64, patience| {
            other.time.is_some_and(|other| time.saturating_sub(other) > pace.max_lead_ms)
                && now.saturating_duration_since(other.moved_at) < patience
        };
        let mut elsewhere = self.elsewhere.iter().filter(|(partition, _)| !self.here.contains_key(partition));
        self.here.values().any(|other| trails(other, pace.time, PATIENCE))
            || earlier.is_some_and(|time| elsewhere.any(|(_, other)| trails(other, time, REMOTE_PATIENCE)))
    }

    fn note_committed(&mut self, partition: u32, time: Option<i64>, now: Instant) {
        if self.elsewhere.get(&partition).is_none_or(|known| known.time != time) {
            self.elsewhere.insert(partition, Standing { time, moved_at: now });
        }
    }
}

/// A task's time at each of its last strides.
#[derive(Default)]
struct Trail {
    times: VecDeque<i64>,
    records: usize,
}

impl Trail {
    fn extend(&mut self, records: usize, time: i64) {
        self.records += records;
        if self.records >= STRIDE_RECORDS {
            self.records -= STRIDE_RECORDS;
            self.times.truncate(TRAIL_STRIDES - 1);
            self.times.push_front(time);
        }
    }

    fn far_end(&self) -> Option<i64> {
        self.times.get(TRAIL_STRIDES - 1).copied()
    }
}

/// One task's part in it.
pub struct Pacer {
    blueprint: Arc<Blueprint>,
    sub: usize,
    partition: u32,
    kafka: Kafka,
    chores: Chores,
    trail: Trail,
    /// Its time, until it has caught up.
    time: Option<i64>,
    /// Its last commit told other workers to wait for it.
    is_awaited: bool,
}

impl Pacer {
    pub fn new(shared: &Shared, blueprint: &Arc<Blueprint>, task: &TaskId) -> Self {
        Self {
            blueprint: blueprint.clone(),
            sub: task.sub as usize,
            partition: task.partition,
            kafka: shared.kafka.clone(),
            chores: shared.chores.clone(),
            trail: Trail::default(),
            time: None,
            is_awaited: false,
        }
    }

    pub fn must_wait(&self, pace: Pace, now: Instant) -> bool {
        let mut standings = self.blueprint.pacers[self.sub].0.lock();
        let is_alone = standings.here.len() == self.blueprint.plan.subs[self.sub].partitions as usize;
        let is_fresh = standings.looked_at.is_some_and(|at| now.saturating_duration_since(at) < LOOK_INTERVAL);
        if self.trail.far_end().is_some() && !(is_alone || is_fresh || standings.is_looking) {
            standings.is_looking = true;
            let (kafka, blueprint, sub) = (self.kafka.clone(), self.blueprint.clone(), self.sub);
            self.chores.run(move || look_elsewhere(&kafka, &blueprint, sub));
        }
        standings.is_too_far_ahead(pace, self.trail.far_end(), now)
    }

    pub fn note(&mut self, pace: Pace, progress: Progress, now: Instant) {
        if progress.records > 0 || progress.drained {
            self.trail.extend(progress.records, pace.time);
            self.time = Some(pace.time).filter(|_| !progress.drained);
            let standing = Standing { time: self.time, moved_at: now };
            self.blueprint.pacers[self.sub].0.lock().here.insert(self.partition, standing);
        }
    }

    /// The time to commit with the task's offsets, if other workers are to wait for it.
    pub fn publish(&mut self, has_backlog: bool) -> Option<i64> {
        self.is_awaited = has_backlog && self.time.is_some();
        self.time.filter(|_| has_backlog)
    }

    /// It has caught up, which takes a commit to tell.
    pub fn has_news(&self) -> bool {
        self.is_awaited && self.time.is_none()
    }
}

impl Drop for Pacer {
    fn drop(&mut self) {
        self.blueprint.pacers[self.sub].0.lock().here.remove(&self.partition);
    }
}

fn look_elsewhere(kafka: &Kafka, blueprint: &Blueprint, sub: usize) {
    let planned = &blueprint.plan.subs[sub];
    let widest = planned.inputs.iter().max_by_key(|input| input.partitions).expect("a task has an input");
    let topic = blueprint.names.input_topic(&blueprint.plan, widest);
    let partitions: Vec<_> = (0..planned.partitions).map(|partition| (topic.as_str(), partition)).collect();
    // During an outage nothing commits, so there is nothing to learn.
    let committed = kafka.group_offsets(&blueprint.names.stem, &partitions).unwrap_or_default();
    let (mut standings, now) = (blueprint.pacers[sub].0.lock(), Instant::now());
    for (partition, offset) in (0..).zip(&committed) {
        standings.note_committed(partition, positions::read(offset).and_then(|(_, note)| note.backlog_time), now);
    }
    (standings.is_looking, standings.looked_at) = (false, Some(now));
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(time: i64) -> Pace {
        Pace { time, max_lead_ms: 100 }
    }

    #[test]
    fn only_a_moving_task_with_a_backlog_holds_others_back() {
        let (mut standings, now) = (Standings::default(), Instant::now());
        standings.here.insert(0, Standing { time: Some(1_000), moved_at: now });
        assert!(!standings.is_too_far_ahead(at(1_100), None, now));
        assert!(standings.is_too_far_ahead(at(1_101), None, now));
        assert!(!standings.is_too_far_ahead(at(1_101), None, now + PATIENCE));
        standings.here.insert(0, Standing { time: None, moved_at: now });
        assert!(!standings.is_too_far_ahead(at(1_101), None, now));
    }

    #[test]
    fn a_task_on_another_worker_lets_a_bounded_number_of_records_pass_it() {
        let (mut standings, mut trail, now) = (Standings::default(), Trail::default(), Instant::now());
        standings.note_committed(0, Some(1_000_000), now);
        // One record a millisecond.
        let mut time = 0;
        while time < 9_000_000 && !standings.is_too_far_ahead(at(time), trail.far_end(), now) {
            time += 2_000;
            trail.extend(2_000, time);
        }
        assert!((2_900_000..=3_010_000).contains(&time), "{time}");

        let waits = |standings: &Standings, now| standings.is_too_far_ahead(at(time), trail.far_end(), now);
        standings.note_committed(0, Some(1_000_000), now + REMOTE_PATIENCE);
        assert!(!waits(&standings, now + REMOTE_PATIENCE), "it has not moved");
        for moved_on in [Some(1_100_000), None] {
            standings.note_committed(0, moved_on, now);
            assert!(!waits(&standings, now));
        }
    }
}
