//! What the leader decides: from the state and the latest heartbeats, the commands to propose and the work to do in
//! Kafka.
//!
//! A step looks at how things are, not at what happened, so it may be repeated and any of its results may be lost. A
//! new leader needs nothing from the old one.

mod lanes;
mod lifecycle;
mod members;
mod placement;
mod voters;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

pub use members::{Heartbeat, Presence};
use millrace_protocol::{Deployment, LaneId, TaskId};
pub use voters::{RaftChange, RaftView, is_needed_for_quorum};

use crate::NodeId;
use crate::state::{ClusterState, Command};

/// A leader that did not run for this long was itself frozen, and blames nobody for the silence.
const MAX_STEP_GAP: Duration = Duration::from_secs(1);

/// Time since any fixed moment.
pub type Time = Duration;

#[derive(Debug, Default)]
pub struct Step {
    pub commands: Vec<Command>,
    /// Listed at each step until a command records that they are done. Each can safely be repeated.
    pub effects: Vec<Effect>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Then [`Command::Fenced`].
    Fence(LaneId),
    /// Create the deployment's topics and delete the obsolete ones, then [`Command::Provisioned`].
    Provision { deployment: Arc<Deployment>, obsolete_topics: Vec<String> },
    /// Work out where the fresh sources of `next` begin, then [`Command::Switch`].
    Switch { deployment: Arc<Deployment>, next: Arc<Deployment>, fresh_sources: Vec<String> },
    /// Delete its topics and group, then [`Command::Deleted`].
    Remove { deployment: Arc<Deployment>, obsolete_topics: Vec<String> },
}

#[derive(Debug)]
pub struct Leader {
    me: NodeId,
    worker_timeout: Duration,
    last_step: Time,
    peers: BTreeMap<NodeId, members::Peer>,
    drains: HashMap<String, lifecycle::QuietDrain>,
    /// Since when each drain has had a task that failed or stalled.
    stuck_drains: HashMap<String, Time>,
    loads: lanes::Loads,
    /// The index and the workers that the placements were last found right for.
    placed_for: Option<(u64, Vec<NodeId>)>,
    moving_since: HashMap<TaskId, Time>,
}

impl Leader {
    pub fn new(me: NodeId, worker_timeout: Duration, now: Time) -> Self {
        Self {
            me,
            worker_timeout,
            last_step: now,
            peers: BTreeMap::new(),
            drains: HashMap::new(),
            stuck_drains: HashMap::new(),
            loads: lanes::Loads::new(now),
            placed_for: None,
            moving_since: HashMap::new(),
        }
    }

    pub fn step(&mut self, state: &ClusterState, now: Time) -> Step {
        let gap = now.saturating_sub(std::mem::replace(&mut self.last_step, now));
        if gap > MAX_STEP_GAP {
            self.peers.values_mut().for_each(|peer| peer.forgive(now));
        }
        let mut step = Step::default();
        if state.identity.is_none() {
            return step;
        }
        self.watch_members(state, now, &mut step.commands);
        // The rest reads the members and lanes, so it waits for the step after they have changed.
        let members_are_current = step.commands.is_empty();
        let retired = state.lanes.iter().filter(|(_, lane)| lane.retired);
        step.effects.extend(retired.map(|(id, _)| Effect::Fence(id.clone())));
        self.advance_topologies(state, now, &mut step);
        if members_are_current {
            self.direct_tasks(state, now, &mut step.commands);
        }
        step
    }
}
