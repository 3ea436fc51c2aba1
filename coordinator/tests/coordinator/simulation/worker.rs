//! A worker that keeps its side of the protocol, and knows only what its assignments and commits tell it.

use std::collections::BTreeMap;

use millrace_protocol::*;

use super::kafka::{Commit, Kafka, Position};

const COLD_LAG: u64 = 1_000_000;

struct Lane {
    state: LaneState,
    progress: u64,
    commit: Option<u64>,
}

struct Task {
    grant: Grant,
    position: Position,
    /// `None` once it is released.
    offset: Option<u64>,
}

#[derive(Default)]
pub struct Worker {
    lanes: BTreeMap<LaneId, Lane>,
    tasks: BTreeMap<TaskId, Task>,
    standbys: BTreeMap<TaskId, u64>,
}

impl Worker {
    pub fn apply(&mut self, assignment: Assignment, kafka: &mut Kafka) {
        self.lanes.retain(|id, _| !assignment.retired_lanes.contains(id));
        let mut old = std::mem::take(&mut self.tasks);
        for grant in assignment.grants {
            let task = match old.remove(&grant.task).filter(|task| task.grant.epoch == grant.epoch) {
                Some(task) => Task { grant, ..task },
                None if self.lanes.get(&grant.lane).is_some_and(|lane| lane.state == LaneState::Ready) => {
                    let deployment =
                        assignment.deployments.iter().find(|each| each.name == grant.task.topology).unwrap();
                    let position = (deployment.incarnation.clone(), grant.task.clone());
                    Task { offset: kafka.start(&position, grant.epoch), grant, position }
                }
                None => continue,
            };
            self.tasks.insert(task.grant.task.clone(), task);
        }
        let lag = |task: &TaskId| {
            self.standbys.get(task).copied().unwrap_or(if old.contains_key(task) { 0 } else { COLD_LAG })
        };
        self.standbys = assignment.standbys.iter().map(|task| (task.clone(), lag(task))).collect();
    }

    /// Returns the commits to send. `next_id` names new lanes and commits.
    pub fn work(&mut self, threads: u32, kafka: &Kafka, next_id: &mut u64) -> Vec<Commit> {
        let mut fresh = || {
            *next_id += 1;
            *next_id
        };
        if self.lanes.len() < threads as usize {
            let lane = Lane { state: LaneState::Ready, progress: 0, commit: None };
            self.lanes.insert(LaneId(format!("lane-{}", fresh())), lane);
        }
        self.standbys.values_mut().for_each(|lag| *lag /= 4);
        let mut commits = Vec::new();
        for (id, lane) in self.lanes.iter_mut().filter(|(_, lane)| lane.state == LaneState::Ready) {
            lane.progress += 1;
            match lane.commit.map(|commit| kafka.outcomes.get(&commit)) {
                Some(None) => continue,
                Some(Some(false)) => {
                    lane.state = LaneState::Lost;
                    continue;
                }
                _ => lane.commit = None,
            }
            let mut tasks = Vec::new();
            for task in self.tasks.values_mut().filter(|task| task.grant.lane == *id) {
                match (task.grant.mode, &mut task.offset) {
                    (GrantMode::Release, offset) => *offset = None,
                    (GrantMode::Run, Some(offset)) => {
                        tasks.push((task.position.clone(), task.grant.epoch, *offset));
                        *offset += 1;
                    }
                    _ => {}
                }
            }
            if !tasks.is_empty() {
                commits.push(Commit { id: *lane.commit.insert(fresh()), lane: id.clone(), tasks });
            }
        }
        commits
    }

    /// A producer fails, with its last commit still on its way.
    pub fn lose_lane(&mut self) {
        if let Some(lane) = self.lanes.values_mut().next() {
            lane.state = LaneState::Lost;
        }
    }

    /// The worker gives a producer up, and says so if it knows how the last commit ended.
    pub fn give_up_lane(&mut self, kafka: &Kafka) {
        if let Some(lane) = self.lanes.values_mut().next() {
            let in_doubt = lane.commit.is_some_and(|commit| !kafka.outcomes.contains_key(&commit));
            lane.state = if in_doubt { LaneState::Lost } else { LaneState::Closed };
        }
    }

    pub fn report(&self) -> Report {
        let state = |task: &Task| match (task.offset, task.grant.mode) {
            (None, _) => TaskState::Released,
            (_, GrantMode::Pause) => TaskState::Paused,
            (_, GrantMode::Drain) => TaskState::Draining { remaining: 0, written: 0 },
            _ => TaskState::Running,
        };
        Report {
            lanes: (self.lanes.iter())
                .map(|(id, lane)| LaneReport { id: id.clone(), state: lane.state, progress: lane.progress })
                .collect(),
            tasks: (self.tasks.iter())
                .map(|(id, task)| TaskReport {
                    task: id.clone(),
                    epoch: task.grant.epoch,
                    state: state(task),
                    lag: 0,
                    load_micros: 0,
                    clocks: Vec::new(),
                })
                .collect(),
            standbys: self
                .standbys
                .iter()
                .map(|(task, lag)| StandbyReport { task: task.clone(), lag: Some(*lag) })
                .collect(),
            dormant: Vec::new(),
        }
    }
}
