use std::collections::BTreeMap;
use std::sync::Arc;

use millrace_protocol::{Baseline, Deployment, Epoch, LaneId, TaskId};
use serde::{Deserialize, Serialize};

use super::modules::{MAX_CODE_BYTES, MAX_MODULES};
use super::{Drain, Identity, MemberStatus, NodeInfo, Target};
use crate::NodeId;
use crate::backup::Backup;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Command {
    /// Starts the cluster from what the control topic held.
    Found {
        identity: Identity,
        backup: Backup,
    },
    BackedUp {
        index: u64,
    },

    /// A node has started. The lanes of its earlier sessions are retired.
    Join {
        node: NodeId,
        info: NodeInfo,
    },
    /// `Down` retires the node's lanes.
    SetStatus {
        node: NodeId,
        session: u64,
        status: MemberStatus,
    },
    /// Removes a member that is down.
    Forget {
        node: NodeId,
    },

    OpenLane {
        node: NodeId,
        session: u64,
        lane: LaneId,
    },
    Retire {
        node: NodeId,
        session: u64,
        lane: LaneId,
    },
    /// Kafka no longer accepts a retired lane's commits, so its tasks are free.
    Fenced {
        lane: LaneId,
    },

    Place {
        task: TaskId,
        home: NodeId,
        standbys: Vec<NodeId>,
    },
    Grant {
        task: TaskId,
        lane: LaneId,
    },
    /// Asks the owner to give the task up.
    Release {
        task: TaskId,
        epoch: Epoch,
    },
    Released {
        task: TaskId,
        epoch: Epoch,
    },

    Create {
        deployment: Arc<Deployment>,
        now_ms: i64,
    },
    /// `next` was derived from the revision just before its own.
    Edit {
        next: Arc<Deployment>,
        kind: EditKind,
    },
    SetTarget {
        name: String,
        target: Target,
    },
    /// Starts the given tasks afresh, or all of them, and lets a broken topology try again.
    Restart {
        name: String,
        only: Option<Vec<TaskId>>,
    },
    Delete {
        name: String,
    },

    Provisioned(Revision),
    /// Every task of this revision has committed.
    Established(Revision, Baseline),
    Broken(Revision, String),
    /// The drain towards this revision is over.
    Drained(Revision),
    AbandonEdit(Revision, String),
    /// Deploys the pending revision, with the offsets that were worked out once every task was released.
    Switch(Arc<Deployment>),
    Deleted(Revision),

    PutModule {
        name: String,
        digest: String,
        code: Arc<[u8]>,
        /// The cluster's modules when its functions' names were found to be free. It is stale if they have changed.
        checked_against: BTreeMap<String, String>,
    },
    DeleteModule {
        name: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum EditKind {
    /// A new definition.
    Version { now_ms: i64, drain: Option<Drain>, fresh_sources: Vec<String> },
    /// The same definition, on topics that have changed.
    Topics,
    /// Moves offsets of a stopped topology, at once.
    Offsets,
}

/// Names one deployment among all that ever bore its name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Revision {
    pub name: String,
    pub incarnation: String,
    pub revision: u64,
}

impl Revision {
    pub fn of(deployment: &Deployment) -> Self {
        Self {
            name: deployment.name.clone(),
            incarnation: deployment.incarnation.clone(),
            revision: deployment.revision,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Refusal {
    #[error("the cluster has not reached Kafka yet")]
    NotFounded,
    #[error("there is no topology named '{0}'")]
    NoTopology(String),
    #[error("a topology named '{0}' already exists; use PUT to change it")]
    Exists(String),
    #[error("topology '{0}' is being deleted; try again when it is gone")]
    Deleting(String),
    #[error("topology '{0}' is being changed by another request; read it again and retry")]
    Changing(String),
    #[error("topology '{0}' is not stopped; stop it first")]
    NotStopped(String),
    #[error("there is no function module named '{0}'")]
    NoModule(String),
    #[error("function module '{name}' is used by {}; edit or delete those topologies first", .topologies.join(", "))]
    ModuleInUse { name: String, topologies: Vec<String> },
    #[error(
        "the cluster's function modules would pass the limit of {MAX_MODULES} versions or {} MiB in all; delete a \
         module, or put the topologies that GET /functions lists as outdated",
        MAX_CODE_BYTES >> 20
    )]
    TooMuchCode,
    #[error("the node at {0} is running; stop it first")]
    MemberUp(String),
    #[error("the cluster has changed since this was decided; try again")]
    Stale,
}
