//! The life of one grant on a lane: opening, running, and its end.

use std::sync::Arc;
use std::time::{Duration, Instant};

use millrace_protocol::{Failure, Grant, GrantMode, TaskId, TaskReport, TaskState};

use super::running::{Ending, RECOMMIT_INTERVAL, Running};
use crate::blueprint::Blueprint;
use crate::reader::{Consumers, Signal};
use crate::restore::{Stage, Ticket};
use crate::trouble::Trouble;
use crate::worker::Shared;

const FIRST_RETRY_PAUSE: Duration = Duration::from_millis(25);
const TELLING_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_RETRY_PAUSE: Duration = Duration::from_secs(5);
/// RocksDB takes writes again some seconds after a full disk has room.
const DISK_PATIENCE: Duration = Duration::from_secs(10);

/// What a slot needs of its lane.
pub struct Surroundings {
    pub shared: Arc<Shared>,
    pub consumers: Arc<Consumers>,
    pub signal: Arc<Signal>,
    pub cache_bytes: usize,
}

enum Phase {
    Waiting { until: Instant },
    Opening(Arc<Ticket>),
    Running(Box<Running>),
    Failed(Box<Failure>),
    Released,
}

pub struct Slot {
    pub grant: Grant,
    blueprint: Result<Arc<Blueprint>, String>,
    phase: Phase,
    /// Why the last attempt ended, until one commits.
    setback: Option<String>,
    retry_pause: Duration,
    rebuild: Rebuild,
    disk_failed_at: Option<Instant>,
    /// When its offsets are to be committed again, if it is not running then.
    keep_offsets_at: Instant,
    pub is_keeping_offsets: bool,
    has_logged_failure: bool,
    lag: u64,
    load_micros: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Rebuild {
    NotTried,
    Due,
    Tried,
}

impl Slot {
    pub fn new(grant: Grant, blueprint: Result<Arc<Blueprint>, String>) -> Self {
        let phase = Phase::Waiting { until: Instant::now() };
        Self {
            grant,
            blueprint,
            phase,
            setback: None,
            retry_pause: FIRST_RETRY_PAUSE,
            rebuild: Rebuild::NotTried,
            disk_failed_at: None,
            keep_offsets_at: Instant::now() + RECOMMIT_INTERVAL,
            is_keeping_offsets: false,
            has_logged_failure: false,
            lag: 0,
            load_micros: 0,
        }
    }

    pub fn running(&mut self) -> Option<(&mut Running, &Grant)> {
        match &mut self.phase {
            Phase::Running(running) => Some((running, &self.grant)),
            _ => None,
        }
    }

    pub fn readers(&self) -> usize {
        self.blueprint.as_ref().map_or(0, |blueprint| blueprint.plan.subs[self.grant.task.sub as usize].inputs.len())
    }

    pub fn is_over(&self) -> bool {
        matches!(self.phase, Phase::Failed(_) | Phase::Released)
    }

    pub fn note_commit(&mut self) {
        (self.setback, self.retry_pause, self.disk_failed_at) = (None, FIRST_RETRY_PAUSE, None);
    }

    /// Drops the task with all that it has not committed. It opens again from what Kafka holds, if that can help.
    pub fn set_back(&mut self, trouble: Trouble) {
        self.phase = match trouble {
            Trouble::Passing(reason) => {
                // A new topic has no leader for its first moments, which is not worth telling.
                if self.retry_pause >= TELLING_PAUSE {
                    tracing::warn!(task = %self.grant.task, reason, "retrying");
                    self.setback = Some(reason);
                }
                let until = Instant::now() + self.retry_pause;
                self.retry_pause = (self.retry_pause * 2).min(LONGEST_RETRY_PAUSE);
                Phase::Waiting { until }
            }
            Trouble::Lasting(failure) => {
                self.keep_offsets_at = Instant::now();
                Phase::Failed(failure)
            }
            Trouble::Disk(reason) if self.disk_failed_at.get_or_insert_with(Instant::now).elapsed() < DISK_PATIENCE => {
                return self.set_back(Trouble::Passing(reason));
            }
            Trouble::Disk(reason) => {
                return self.set_back(Trouble::lasting(format!(
                    "{reason}. Check the disk of this worker's data folder, then restart the topology"
                )));
            }
            Trouble::Damaged(reason) if self.rebuild == Rebuild::NotTried => {
                tracing::warn!(task = %self.grant.task, reason, "rebuilding damaged local state from the changelog");
                self.rebuild = Rebuild::Due;
                Phase::Waiting { until: Instant::now() }
            }
            Trouble::Damaged(reason) => {
                return self.set_back(Trouble::lasting(format!(
                    "the state is unreadable even after a rebuild from its changelog: {reason}. Something else may have \
                     written to the changelog; stop the topology and DELETE its offsets to compute everything again"
                )));
            }
        };
    }

    /// Opens again at once: another topology's trouble aborted the transaction that they shared.
    pub fn rewind(&mut self) {
        self.rewind_after(Duration::ZERO);
    }

    pub fn rewind_after(&mut self, pause: Duration) {
        self.phase = Phase::Waiting { until: Instant::now() + pause };
    }

    /// The task, if it has long committed nothing because it cannot run. It is not released until the lane has done so.
    pub fn offsets_to_keep(&mut self, now: Instant) -> Option<(TaskId, Arc<Blueprint>)> {
        if matches!(self.phase, Phase::Running(_) | Phase::Released) || now < self.keep_offsets_at {
            return None;
        }
        let blueprint = self.blueprint.as_ref().ok()?.clone();
        (self.keep_offsets_at, self.is_keeping_offsets) = (now + RECOMMIT_INTERVAL, true);
        Some((self.grant.task.clone(), blueprint))
    }

    /// Moves to the next phase if it is time to, and tells whether it did.
    pub fn advance(&mut self, lane: &Surroundings, now: Instant) -> bool {
        let releasing = self.grant.mode == GrantMode::Release;
        match &mut self.phase {
            Phase::Released => return false,
            Phase::Running(running) if running.in_flight || running.has_uncommitted_work() => return false,
            _ if self.is_keeping_offsets => return false,
            _ if releasing => self.phase = Phase::Released,
            Phase::Waiting { until } if *until <= now => match &self.blueprint {
                Ok(blueprint) => {
                    let rebuild = self.rebuild == Rebuild::Due;
                    self.phase = Phase::Opening(Ticket::open(
                        &lane.shared,
                        self.grant.clone(),
                        blueprint.clone(),
                        rebuild,
                        lane.signal.clone(),
                    ));
                }
                Err(cause) => self.set_back(Trouble::lasting(cause.clone())),
            },
            Phase::Opening(ticket) => {
                let mut stage = ticket.stage.lock();
                if matches!(*stage, Stage::Loading { .. }) {
                    return false;
                }
                let last = std::mem::replace(&mut *stage, Stage::Loading { done: 0, total: 0 });
                drop(stage);
                self.start(lane, last);
            }
            Phase::Running(running) => match running.ending.take_if(|ending| matches!(ending, Ending::Broken(_))) {
                Some(Ending::Broken(trouble)) => self.set_back(trouble),
                _ => return false,
            },
            Phase::Waiting { .. } | Phase::Failed(_) => return false,
        }
        true
    }

    fn start(&mut self, lane: &Surroundings, stage: Stage) {
        let started = match (stage, &self.blueprint) {
            (Stage::Ready(opened), Ok(blueprint)) => {
                Running::new(&lane.shared, &lane.consumers, &self.grant, blueprint, opened, lane.cache_bytes)
            }
            (Stage::Stopped(trouble), _) => Err(trouble),
            _ => unreachable!("only a planned task opens, and its ticket has ended"),
        };
        match started {
            Ok(running) => self.phase = Phase::Running(Box::new(running)),
            Err(trouble) => return self.set_back(trouble),
        }
        if self.rebuild == Rebuild::Due {
            self.rebuild = Rebuild::Tried;
        }
    }

    /// Folds the processing time of the last `period` into the load.
    pub fn measure(&mut self, period: Duration) {
        let busy = self.running().map_or(Duration::ZERO, |(running, _)| std::mem::take(&mut running.busy));
        let weight = (period.as_secs_f64() / 10.0).min(1.0);
        let latest = busy.div_duration_f64(period) * 1e6;
        self.load_micros = (f64::from(self.load_micros) * (1.0 - weight) + latest * weight) as u32;
    }

    /// `commit_trouble` is what holds up the lane's transaction, if anything does.
    pub fn report(&mut self, commit_trouble: Option<&str>) -> TaskReport {
        let stalled = self.setback.as_deref().map(|reason| TaskState::Stalled { reason: reason.to_owned() });
        let state = match &mut self.phase {
            Phase::Waiting { .. } => stalled.unwrap_or(TaskState::Restoring { done: 0, total: 0 }),
            Phase::Opening(ticket) => match (&*ticket.stage.lock(), stalled) {
                (&Stage::Loading { done, total }, _) if done < total => TaskState::Restoring { done, total },
                (_, stalled) => stalled.unwrap_or(TaskState::Restoring { done: 0, total: 0 }),
            },
            Phase::Running(running) => {
                self.lag = running.lag(&self.grant);
                let held_up = commit_trouble.map(|reason| TaskState::Stalled { reason: reason.to_owned() });
                match running.state(&self.grant) {
                    failed @ TaskState::Failed(_) => failed,
                    state => stalled.or(held_up).unwrap_or(state),
                }
            }
            Phase::Failed(failure) => TaskState::Failed((**failure).clone()),
            Phase::Released => TaskState::Released,
        };
        if let TaskState::Failed(Failure { node, topic, offset, .. }) = &state
            && !std::mem::replace(&mut self.has_logged_failure, true)
        {
            // The cause may quote a record.
            tracing::error!(task = %self.grant.task, node, topic, offset, "a task has failed; its status says why");
        }
        TaskReport {
            task: self.grant.task.clone(),
            epoch: self.grant.epoch,
            state,
            lag: self.lag,
            load_micros: self.load_micros,
            clocks: if let Phase::Running(running) = &self.phase { running.clocks() } else { Vec::new() },
        }
    }
}
