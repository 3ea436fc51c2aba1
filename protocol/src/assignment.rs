use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Baseline, Deployment, Epoch, LaneId, TaskId};

/// Everything that one worker should be doing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Assignment {
    /// A worker ignores an assignment older than the one that it holds.
    pub as_of: Epoch,
    /// Every topology in the cluster. Local state of any other incarnation is deleted.
    pub deployments: Vec<Arc<Deployment>>,
    /// By topology.
    pub baselines: BTreeMap<String, Arc<Baseline>>,
    pub grants: Vec<Grant>,
    /// Tasks whose state is kept warm here, for fail-over or ahead of a move.
    pub standbys: Vec<TaskId>,
    /// This worker's lanes that the cluster has given up on. The worker drops them and opens others.
    pub retired_lanes: Vec<LaneId>,
    /// The code of every function module that a deployment names, by digest.
    pub modules: BTreeMap<String, Arc<[u8]>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grant {
    pub task: TaskId,
    pub lane: LaneId,
    pub epoch: Epoch,
    pub mode: GrantMode,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum GrantMode {
    Run,
    /// Keep the task and its stores, but read nothing.
    Pause,
    /// Read repartition topics only, so that they empty before an upgrade.
    Drain,
    /// Commit, drop the task and report it as released.
    Release,
}
