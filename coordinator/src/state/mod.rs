//! The replicated state machine.
//!
//! It alone keeps the rule of ownership: a task is granted only while it has no owner, and loses its owner only when
//! that owner has released it or its lane has been fenced. Every command is checked when it is applied, so one that
//! was decided on stale knowledge is refused or harmless.

mod apply;
mod command;
mod modules;
mod topology;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

pub use command::{Command, EditKind, Refusal, Revision};
use millrace_protocol::{Assignment, Epoch, Grant, LaneId, TaskId};
use serde::{Deserialize, Serialize};
pub use topology::{Change, Drain, Owner, Slot, Target, TopologySpec, TopologyState, Version};

use crate::NodeId;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClusterState {
    /// `None` until the control topic has been claimed. Nothing else happens before that.
    pub identity: Option<Identity>,
    /// The Raft index of the last entry applied.
    pub index: u64,
    pub members: BTreeMap<NodeId, Member>,
    /// Every lane that may still commit.
    pub lanes: BTreeMap<LaneId, Lane>,
    pub topologies: BTreeMap<String, Arc<TopologyState>>,
    /// The digest of each function module's newest code, by name.
    pub modules: BTreeMap<String, String>,
    /// By digest: the newest code of each module, and older code that a deployment still names.
    pub code: BTreeMap<String, Arc<[u8]>>,
    /// The index of the last change that belongs in the control topic.
    pub backup_due: u64,
    /// The control topic holds every change up to this index.
    pub backed_up: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    /// The id of the node that founded or recovered the cluster.
    pub cluster: u64,
    pub generation: u64,
}

/// What a node says of itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NodeInfo {
    pub address: String,
    /// Rises with each start of the node.
    pub session: u64,
    pub coordinator: bool,
    /// Zero on a node that runs no tasks.
    pub threads: u32,
    pub rack: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Member {
    pub info: NodeInfo,
    pub status: MemberStatus,
    pub joined_at: u64,
    /// The latest of this session's lanes to be retired, so that the node hears of them however late it wakes.
    pub retired_lanes: VecDeque<LaneId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum MemberStatus {
    Up,
    Leaving,
    Down,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lane {
    /// `None` for a lane of the cluster that this one was recovered from.
    pub node: Option<NodeId>,
    pub opened_at: u64,
    /// Final: the lane now only waits to be fenced.
    pub retired: bool,
}

impl ClusterState {
    pub fn epoch(&self) -> Epoch {
        Epoch { generation: self.identity.map_or(0, |identity| identity.generation), index: self.index }
    }

    pub fn slot(&self, task: &TaskId) -> Option<&Slot> {
        self.topologies.get(&task.topology)?.tasks.get(task.sub as usize)?.get(task.partition as usize)
    }

    /// The node that runs a task, unless its lane has been given up on.
    pub fn runner(&self, slot: &Slot) -> Option<NodeId> {
        self.lanes.get(&slot.owner.as_ref()?.lane).filter(|lane| !lane.retired)?.node
    }

    /// The nodes that keep a task's state warm: its standbys, and its home while it runs elsewhere.
    pub fn warm_nodes<'a>(
        &self,
        topology: &TopologyState,
        sub: u32,
        slot: &'a Slot,
    ) -> impl Iterator<Item = NodeId> + use<'a> {
        let spec = &topology.spec;
        let wanted = spec.deployment.task_groups[sub as usize].stateful
            && spec.provisioned
            && spec.broken.is_none()
            && spec.change != Some(Change::Delete);
        let runner = self.runner(slot);
        slot.home.iter().chain(&slot.standbys).copied().filter(move |node| wanted && Some(*node) != runner)
    }

    /// A lane takes tasks only once a recovery would know to fence it.
    pub fn takes_tasks(&self, lane: &Lane) -> bool {
        !lane.retired && lane.opened_at <= self.backed_up
    }

    /// After a recovery, the old cluster's lanes may own any task until the last of them is fenced.
    pub fn has_inherited_lanes(&self) -> bool {
        self.lanes.values().any(|lane| lane.node.is_none())
    }

    pub fn is_grantable(&self, topology: &TopologyState) -> bool {
        topology.spec.runs() && topology.effective_at <= self.backed_up
    }

    /// The index of this state, if it knows of that start of the node.
    pub fn applied_by(&self, node: NodeId, session: u64) -> Option<u64> {
        self.members.get(&node).filter(|member| member.info.session == session).map(|_| self.index)
    }

    /// What a node's worker should do. `None` until this copy of the state has caught up with the node's start.
    pub fn assignment(&self, node: NodeId, session: u64) -> Option<Assignment> {
        let member = self.members.get(&node).filter(|member| member.info.session == session)?;
        let mut assignment = Assignment {
            as_of: self.epoch(),
            retired_lanes: member.retired_lanes.iter().cloned().collect(),
            modules: self.code.clone(),
            ..Assignment::default()
        };
        for topology in self.topologies.values() {
            assignment.deployments.push(topology.spec.deployment.clone());
            assignment.baselines.insert(topology.spec.deployment.name.clone(), topology.spec.baseline.clone());
            for (task, slot) in topology.slots() {
                if let Some(owner) = slot.owner.as_ref().filter(|_| self.runner(slot) == Some(node)) {
                    let mode = topology.spec.mode(owner);
                    assignment.grants.push(Grant { task, lane: owner.lane.clone(), epoch: owner.epoch, mode });
                } else if self.warm_nodes(topology, task.sub, slot).any(|warm| warm == node) {
                    assignment.standbys.push(task);
                }
            }
        }
        Some(assignment)
    }
}
