use std::sync::Arc;

use millrace_protocol::{Baseline, Deployment, Epoch, GrantMode, LaneId, TaskId};
use serde::{Deserialize, Serialize};

use super::Revision;
use crate::NodeId;

const MAX_VERSIONS: usize = 20;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TopologyState {
    pub spec: TopologySpec,
    /// The index at which `spec` last changed.
    pub changed_at: u64,
    /// No task is granted, and no topic deleted, until the control topic has reached this index.
    pub effective_at: u64,
    /// By sub-topology, then partition.
    pub tasks: Vec<Vec<Slot>>,
}

/// The part of a topology's state that outlives the cluster, in the control topic.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TopologySpec {
    pub deployment: Arc<Deployment>,
    /// The latest versions, oldest first. The last is the deployed one.
    pub versions: Vec<Version>,
    pub target: Target,
    pub change: Option<Change>,
    /// The deployment's topics exist, and `obsolete_topics` do not.
    pub provisioned: bool,
    pub obsolete_topics: Vec<String>,
    pub baseline: Arc<Baseline>,
    /// Why the topology stopped by itself.
    pub broken: Option<String>,
    /// Why the last edit was given up.
    pub abandoned_edit: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Version {
    pub number: u64,
    pub created_ms: i64,
    pub definition: Arc<str>,
    /// As in its deployment. The code itself is not kept.
    pub modules: std::collections::BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Target {
    Running,
    Paused,
    Stopped,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Change {
    /// Drain if asked to, release every task, then deploy `next`.
    Switch {
        next: Arc<Deployment>,
        version: Option<Version>,
        drain: Option<Drain>,
        /// Source nodes that begin at their own starts, wherever the others on their topics have got to.
        fresh_sources: Vec<String>,
    },
    Delete,
}

/// Whether repartition topics must be empty before a switch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Drain {
    /// The new version can read what is left, so a failure does not hold the switch up.
    Preferred,
    Required,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Slot {
    pub owner: Option<Owner>,
    /// Where the assignor wants the task.
    pub home: Option<NodeId>,
    pub standbys: Vec<NodeId>,
    /// Where it was last granted, and so where its state is newest.
    pub last_node: Option<NodeId>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Owner {
    pub lane: LaneId,
    pub epoch: Epoch,
    /// Never taken back: the worker may have dropped the task already.
    pub releasing: bool,
}

impl TopologySpec {
    pub fn new(deployment: Arc<Deployment>, created_ms: i64) -> Self {
        Self {
            versions: vec![Version {
                number: 1,
                created_ms,
                definition: deployment.definition.as_str().into(),
                modules: deployment.modules.clone(),
            }],
            deployment,
            target: Target::Running,
            change: None,
            provisioned: false,
            obsolete_topics: Vec::new(),
            baseline: Arc::default(),
            broken: None,
            abandoned_edit: None,
        }
    }

    pub fn version(&self) -> u64 {
        self.versions.last().map_or(0, |version| version.number)
    }

    pub fn revision(&self) -> Revision {
        Revision::of(&self.deployment)
    }

    pub fn drain(&self) -> Option<Drain> {
        match self.change {
            Some(Change::Switch { drain, .. }) => drain,
            _ => None,
        }
    }

    /// Whether its tasks should have owners.
    pub fn runs(&self) -> bool {
        let wanted = self.drain().is_some() || (self.change.is_none() && self.target != Target::Stopped);
        wanted && self.provisioned && self.broken.is_none()
    }

    pub fn mode(&self, owner: &Owner) -> GrantMode {
        match self.target {
            _ if owner.releasing => GrantMode::Release,
            _ if self.drain().is_some() => GrantMode::Drain,
            Target::Paused => GrantMode::Pause,
            _ => GrantMode::Run,
        }
    }

    /// The deployed version, and the one being switched to.
    pub fn deployments(&self) -> impl Iterator<Item = &Arc<Deployment>> {
        let next = match &self.change {
            Some(Change::Switch { next, .. }) => Some(next),
            _ => None,
        };
        [&self.deployment].into_iter().chain(next)
    }
}

impl TopologyState {
    pub fn new(spec: TopologySpec, index: u64) -> Self {
        let mut topology = Self { spec, changed_at: index, effective_at: index, tasks: Vec::new() };
        topology.fit_slots();
        topology
    }

    pub fn slots(&self) -> impl Iterator<Item = (TaskId, &Slot)> {
        (0..).zip(&self.tasks).flat_map(move |(sub, slots)| {
            let task = move |partition| TaskId { topology: self.spec.deployment.name.clone(), sub, partition };
            (0..).map(task).zip(slots)
        })
    }

    pub fn is_released(&self) -> bool {
        self.tasks.iter().flatten().all(|slot| slot.owner.is_none())
    }

    /// Stopped or broken, with no owners. It cannot run again before another write to the control topic, so that
    /// topic's producer may safely commit its offsets.
    pub fn is_at_rest(&self) -> bool {
        self.spec.provisioned && !self.spec.runs() && self.is_released()
    }

    pub(super) fn release_all(&mut self) {
        self.tasks.iter_mut().flatten().filter_map(|slot| slot.owner.as_mut()).for_each(|owner| owner.releasing = true);
    }

    /// Deploys `next`. Every task has been released, so its new moves, which have no epoch yet, outrank every grant.
    pub(super) fn switch(&mut self, mut next: Arc<Deployment>, version: Option<Version>, epoch: Epoch) {
        let (spec, moves) = (&mut self.spec, &mut Arc::make_mut(&mut next).moves);
        moves.iter_mut().filter(|moved| moved.at == Epoch::default()).for_each(|moved| moved.at = epoch);
        moves.retain(|moved| moved.at > spec.baseline.as_of);
        Arc::make_mut(&mut spec.baseline).carry_over(&spec.deployment, &next);
        spec.obsolete_topics.extend(spec.deployment.internal_topics.iter().cloned());
        spec.obsolete_topics.retain(|topic| !next.internal_topics.contains(topic));
        spec.versions.extend(version);
        spec.versions.drain(..spec.versions.len().saturating_sub(MAX_VERSIONS));
        spec.deployment = next;
        spec.change = None;
        spec.provisioned = false;
        spec.broken = None;
        self.effective_at = epoch.index;
        self.fit_slots();
    }

    /// Slots that remain keep their placement, since most edits leave state where it was.
    fn fit_slots(&mut self) {
        let groups = &self.spec.deployment.task_groups;
        self.tasks.resize_with(groups.len(), Vec::new);
        for (slots, group) in self.tasks.iter_mut().zip(groups) {
            slots.resize_with(group.partitions as usize, Slot::default);
        }
    }
}
