use std::collections::VecDeque;
use std::sync::Arc;

use millrace_protocol::{Baseline, Deployment, LaneId, TaskId};

use super::{
    Change, ClusterState, Command, EditKind, Identity, Lane, Member, MemberStatus, NodeInfo, Owner, Refusal, Revision,
    Slot, Target, TopologySpec, TopologyState, Version,
};
use crate::NodeId;
use crate::backup::Backup;

/// Reopening a lane that fell off this list is safe: it has been fenced, so it is lost again at its first commit.
const MAX_RETIRED_LANES: usize = 512;

pub(super) type Applied = Result<(), Refusal>;

fn require(condition: bool) -> Applied {
    if condition { Ok(()) } else { Err(Refusal::Stale) }
}

impl ClusterState {
    /// Applies the commands of the Raft entry at `index`. A refused command changes nothing and does not stop the
    /// others; the first refusal is returned.
    pub fn apply(&mut self, index: u64, commands: Vec<Command>) -> Applied {
        self.index = index;
        let mut outcome = Ok(());
        for command in commands {
            let applied = self.apply_one(command);
            outcome = outcome.and(applied);
        }
        if self.backup_due == index && !self.code.is_empty() {
            self.drop_unused_code();
        }
        outcome
    }

    fn apply_one(&mut self, command: Command) -> Applied {
        let (index, epoch) = (self.index, self.epoch());
        match command {
            Command::Found { identity, backup } => self.found(identity, backup)?,
            _ if self.identity.is_none() => return Err(Refusal::NotFounded),
            Command::BackedUp { index } => self.backed_up = self.backed_up.max(index),

            Command::Join { node, info } => self.join(node, info)?,
            Command::SetStatus { node, session, status } => {
                self.member(node, session)?.status = status;
                if status == MemberStatus::Down {
                    self.retire_lanes_of(node);
                }
            }
            Command::Forget { node } => {
                let member = self.members.get(&node).ok_or(Refusal::Stale)?;
                if member.status != MemberStatus::Down {
                    return Err(Refusal::MemberUp(member.info.address.clone()));
                }
                self.members.remove(&node);
            }

            Command::OpenLane { node, session, lane } => {
                let member = self.member(node, session)?;
                require(member.status != MemberStatus::Down && !member.retired_lanes.contains(&lane))?;
                require(!self.lanes.contains_key(&lane))?;
                self.lanes.insert(lane, Lane { node: Some(node), opened_at: index, retired: false });
                self.backup_due = index;
            }
            Command::Retire { node, session, lane } => {
                self.member(node, session)?;
                self.retire(node, lane);
            }
            Command::Fenced { lane } => self.fenced(&lane)?,

            Command::Place { task, home, standbys } => {
                let slot = self.slot_mut(&task)?;
                (slot.home, slot.standbys) = (Some(home), standbys);
            }
            Command::Grant { task, lane } => {
                let node = self.lanes.get(&lane).filter(|lane| self.takes_tasks(lane)).ok_or(Refusal::Stale)?.node;
                require(self.topologies.get(&task.topology).is_some_and(|topology| self.is_grantable(topology)))?;
                require(!self.has_inherited_lanes())?;
                let slot = self.slot_mut(&task)?;
                require(slot.owner.is_none())?;
                (slot.owner, slot.last_node) = (Some(Owner { lane, epoch, releasing: false }), node);
            }
            Command::Release { task, epoch } => {
                let owner = self.slot_mut(&task)?.owner.as_mut();
                owner.filter(|owner| owner.epoch == epoch).ok_or(Refusal::Stale)?.releasing = true;
            }
            Command::Released { task, epoch } => {
                self.slot_mut(&task)?.owner.take_if(|owner| owner.epoch == epoch).ok_or(Refusal::Stale)?;
            }

            Command::Create { deployment, now_ms } => self.create(deployment, now_ms)?,
            Command::Edit { next, kind } => self.edit(next, kind)?,
            Command::SetTarget { name, target } => self.change_live(&name, |topology| {
                if target == Target::Stopped && topology.spec.drain().is_some() {
                    topology.spec.change = None;
                    topology.spec.abandoned_edit = Some("the topology was stopped while it drained".into());
                }
                topology.spec.target = target;
                Ok(())
            })?,
            Command::Restart { name, only } => self.restart(&name, only)?,
            Command::Delete { name } => self.change(&name, |topology| {
                (topology.spec.change, topology.effective_at) = (Some(Change::Delete), index);
                Ok(())
            })?,

            Command::Provisioned(revision) => self.change_deployed(&revision, |spec| {
                spec.provisioned = true;
                spec.obsolete_topics.clear();
            })?,
            Command::Established(revision, baseline) => self.change_deployed(&revision, |spec| {
                spec.baseline = Arc::new(Baseline { as_of: epoch, ..baseline });
            })?,
            Command::Broken(revision, cause) => self.change_deployed(&revision, |spec| spec.broken = Some(cause))?,
            Command::Drained(next) => self.change_switching(&next, |topology| {
                if let Some(Change::Switch { drain, .. }) = &mut topology.spec.change {
                    *drain = None;
                }
                Ok(())
            })?,
            Command::AbandonEdit(next, reason) => self.change_switching(&next, |topology| {
                (topology.spec.change, topology.spec.abandoned_edit) = (None, Some(reason));
                Ok(())
            })?,
            Command::Switch(next) => self.change_switching(&Revision::of(&next), |topology| {
                require(topology.spec.drain().is_none() && topology.is_released())?;
                if let Some(Change::Switch { version, .. }) = topology.spec.change.take() {
                    topology.switch(next, version, epoch);
                }
                Ok(())
            })?,
            Command::Deleted(revision) => {
                let topology = self.topologies.get(&revision.name).ok_or(Refusal::Stale)?;
                require(topology.spec.revision() == revision && topology.spec.change == Some(Change::Delete))?;
                require(topology.is_released())?;
                self.topologies.remove(&revision.name);
                self.backup_due = index;
            }

            Command::PutModule { name, digest, code, checked_against } => {
                require(self.modules == checked_against)?;
                self.put_module(name, digest, code)?;
            }
            Command::DeleteModule { name } => self.delete_module(name)?,
        }
        Ok(())
    }

    fn found(&mut self, identity: Identity, backup: Backup) -> Applied {
        require(self.identity.is_none())?;
        let index = self.index;
        self.identity = Some(identity);
        let inherited = Lane { node: None, opened_at: index, retired: true };
        self.lanes = backup.lanes.into_iter().map(|lane| (lane, inherited.clone())).collect();
        for spec in backup.topologies {
            self.topologies.insert(spec.deployment.name.clone(), Arc::new(TopologyState::new(spec, index)));
        }
        (self.modules, self.code) = (backup.modules, backup.code);
        (self.backup_due, self.backed_up) = (index, index);
        Ok(())
    }

    fn member(&mut self, node: NodeId, session: u64) -> Result<&mut Member, Refusal> {
        self.members.get_mut(&node).filter(|member| member.info.session == session).ok_or(Refusal::Stale)
    }

    fn join(&mut self, node: NodeId, info: NodeInfo) -> Applied {
        let known = self.members.get(&node);
        require(known.is_none_or(|member| member.info.session < info.session))?;
        let joined_at = known.map_or(self.index, |member| member.joined_at);
        self.retire_lanes_of(node);
        self.members.insert(node, Member { info, status: MemberStatus::Up, joined_at, retired_lanes: VecDeque::new() });
        Ok(())
    }

    fn retire_lanes_of(&mut self, node: NodeId) {
        let open = self.lanes.iter().filter(|(_, lane)| lane.node == Some(node) && !lane.retired);
        for lane in open.map(|(id, _)| id.clone()).collect::<Vec<_>>() {
            self.retire(node, lane);
        }
    }

    /// The lane may have been lost before it was ever opened, in which case it needs no fence.
    fn retire(&mut self, node: NodeId, id: LaneId) {
        if let Some(lane) = self.lanes.get_mut(&id) {
            lane.retired = true;
        }
        if let Some(member) = self.members.get_mut(&node).filter(|member| !member.retired_lanes.contains(&id)) {
            member.retired_lanes.push_front(id);
            member.retired_lanes.truncate(MAX_RETIRED_LANES);
        }
    }

    fn fenced(&mut self, id: &LaneId) -> Applied {
        require(self.lanes.get(id).is_some_and(|lane| lane.retired))?;
        self.lanes.remove(id);
        self.backup_due = self.index;
        let owned = |slot: &Slot| slot.owner.as_ref().is_some_and(|owner| owner.lane == *id);
        for topology in self.topologies.values_mut().filter(|topology| topology.tasks.iter().flatten().any(owned)) {
            let slots = Arc::make_mut(topology).tasks.iter_mut().flatten();
            slots.filter(|slot| owned(slot)).for_each(|slot| slot.owner = None);
        }
        Ok(())
    }

    fn slot_mut(&mut self, task: &TaskId) -> Result<&mut Slot, Refusal> {
        let topology = Arc::make_mut(self.topologies.get_mut(&task.topology).ok_or(Refusal::Stale)?);
        let slots = topology.tasks.get_mut(task.sub as usize);
        slots.and_then(|slots| slots.get_mut(task.partition as usize)).ok_or(Refusal::Stale)
    }

    fn create(&mut self, deployment: Arc<Deployment>, now_ms: i64) -> Applied {
        let name = deployment.name.clone();
        match self.topologies.get(&name).map(|topology| &topology.spec) {
            Some(spec) if spec.change == Some(Change::Delete) => return Err(Refusal::Deleting(name)),
            // The same request again, after its answer was lost.
            Some(spec) if spec.deployment.incarnation == deployment.incarnation => return Ok(()),
            Some(_) => return Err(Refusal::Exists(name)),
            None => self.require_code(&deployment)?,
        }
        self.topologies.insert(name, Arc::new(TopologyState::new(TopologySpec::new(deployment, now_ms), self.index)));
        self.backup_due = self.index;
        Ok(())
    }

    fn edit(&mut self, next: Arc<Deployment>, kind: EditKind) -> Applied {
        self.require_code(&next)?;
        let (name, epoch) = (next.name.clone(), self.epoch());
        self.change_live(&name, |topology| {
            let spec = &topology.spec;
            if spec.deployments().any(|deployment| *deployment == next) {
                return Ok(());
            }
            let follows =
                spec.deployment.incarnation == next.incarnation && spec.deployment.revision + 1 == next.revision;
            if !follows || spec.change.is_some() {
                return Err(Refusal::Changing(name.clone()));
            }
            match kind {
                EditKind::Version { now_ms, drain, fresh_sources } => {
                    let definition = next.definition.as_str().into();
                    let version = Some(Version {
                        number: spec.version() + 1,
                        created_ms: now_ms,
                        definition,
                        modules: next.modules.clone(),
                    });
                    topology.spec.change = Some(Change::Switch { next, version, drain, fresh_sources });
                }
                EditKind::Topics => {
                    topology.spec.change =
                        Some(Change::Switch { next, version: None, drain: None, fresh_sources: Vec::new() });
                }
                EditKind::Offsets if spec.target == Target::Stopped && topology.is_released() => {
                    topology.switch(next, None, epoch);
                }
                EditKind::Offsets => return Err(Refusal::NotStopped(name.clone())),
            }
            topology.spec.abandoned_edit = None;
            Ok(())
        })
    }

    fn restart(&mut self, name: &str, only: Option<Vec<TaskId>>) -> Applied {
        self.change_live(name, |topology| {
            topology.spec.broken = None;
            if only.is_none() {
                topology.release_all();
            }
            Ok(())
        })?;
        for task in only.iter().flatten() {
            if let Ok(Slot { owner: Some(owner), .. }) = self.slot_mut(task) {
                owner.releasing = true;
            }
        }
        Ok(())
    }

    /// Changes a topology's spec, and asks for its tasks back if it should no longer run.
    fn change(&mut self, name: &str, change: impl FnOnce(&mut TopologyState) -> Applied) -> Applied {
        let topology = Arc::make_mut(self.topologies.get_mut(name).ok_or_else(|| Refusal::NoTopology(name.into()))?);
        let rested = topology.is_at_rest();
        change(topology)?;
        if !topology.spec.runs() {
            topology.release_all();
        } else if rested {
            topology.effective_at = self.index;
        }
        (topology.changed_at, self.backup_due) = (self.index, self.index);
        Ok(())
    }

    fn change_live(&mut self, name: &str, change: impl FnOnce(&mut TopologyState) -> Applied) -> Applied {
        self.change(name, |topology| match topology.spec.change {
            Some(Change::Delete) => Err(Refusal::Deleting(name.into())),
            _ => change(topology),
        })
    }

    fn change_deployed(&mut self, revision: &Revision, change: impl FnOnce(&mut TopologySpec)) -> Applied {
        self.change(&revision.name, |topology| {
            require(topology.spec.revision() == *revision).map(|()| change(&mut topology.spec))
        })
    }

    fn change_switching(&mut self, to: &Revision, change: impl FnOnce(&mut TopologyState) -> Applied) -> Applied {
        self.change(&to.name, |topology| match &topology.spec.change {
            Some(Change::Switch { next, .. }) if Revision::of(next) == *to => change(topology),
            _ => Err(Refusal::Stale),
        })
    }

    fn require_code(&self, deployment: &Deployment) -> Applied {
        require(
            deployment
                .modules
                .iter()
                .all(|(name, digest)| self.modules.contains_key(name) && self.code.contains_key(digest)),
        )
    }
}
