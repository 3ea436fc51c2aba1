//! Takes topologies through provisioning, upgrade and deletion.

use std::time::Duration;

use millrace_protocol::{Epoch, TaskState};

use super::{Effect, Leader, Step, Time};
use crate::state::{Change, ClusterState, Command, Drain, Revision, TopologyState};

/// A reader learns of a commit a fetch later, so a drain is over only when nothing has changed for this long.
const DRAIN_SETTLES_IN: Duration = Duration::from_secs(1);
/// A failed task with nothing to drain says so once it has heard of the drain.
const FAILED_DRAIN_PATIENCE: Duration = Duration::from_secs(3);
/// The edit may be what ends the stall.
const STALLED_DRAIN_PATIENCE: Duration = Duration::from_secs(10);

/// A drain in which every task has nothing left to read.
#[derive(Debug)]
pub(super) struct QuietDrain {
    /// Each task's grant, and its count of commits to repartition topics.
    written: Vec<(Epoch, u64)>,
    since: Time,
}

impl Leader {
    pub(super) fn advance_topologies(&mut self, state: &ClusterState, now: Time, step: &mut Step) {
        let is_draining = |name: &String| state.topologies.get(name).is_some_and(|it| it.spec.drain().is_some());
        self.drains.retain(|name, _| is_draining(name));
        self.stuck_drains.retain(|name, _| is_draining(name));
        for topology in state.topologies.values() {
            let spec = &topology.spec;
            let (deployment, obsolete_topics) = (spec.deployment.clone(), spec.obsolete_topics.clone());
            let may_delete = topology.effective_at <= state.backed_up && !state.has_inherited_lanes();
            let is_unowned = || topology.is_released() && !state.has_inherited_lanes();
            match &spec.change {
                Some(Change::Delete) if may_delete && is_unowned() => {
                    step.effects.push(Effect::Remove { deployment, obsolete_topics });
                }
                Some(Change::Delete) => {}
                Some(Change::Switch { next, drain: None, fresh_sources, .. }) if is_unowned() => {
                    let (next, fresh_sources) = (next.clone(), fresh_sources.clone());
                    step.effects.push(Effect::Switch { deployment, next, fresh_sources });
                }
                _ if !spec.provisioned && spec.broken.is_none() => {
                    let is_safe = may_delete || obsolete_topics.is_empty();
                    step.effects.extend(is_safe.then_some(Effect::Provision { deployment, obsolete_topics }));
                }
                Some(Change::Switch { next, drain: Some(drain), .. }) => {
                    step.commands.extend(self.watch_drain(state, topology, Revision::of(next), *drain, now));
                }
                _ => {}
            }
        }
    }

    fn watch_drain(
        &mut self,
        state: &ClusterState,
        topology: &TopologyState,
        next: Revision,
        drain: Drain,
        now: Time,
    ) -> Option<Command> {
        let reports: Vec<_> = topology.slots().map(|(task, slot)| self.report_of(state, &task, slot)).collect();
        let obstacles = reports.iter().flatten().filter_map(|report| match (&report.state, drain) {
            (TaskState::Failed(failure), Drain::Preferred) => Some((Duration::ZERO, &failure.cause)),
            (TaskState::Failed(failure), Drain::Required) => Some((FAILED_DRAIN_PATIENCE, &failure.cause)),
            (TaskState::Stalled { reason }, _) => Some((STALLED_DRAIN_PATIENCE, reason)),
            _ => None,
        });
        let broken = topology.spec.broken.iter().map(|cause| (Duration::ZERO, cause));
        let obstacle = obstacles.chain(broken).min().map(|(patience, cause)| (patience, cause.clone()));
        let quiet = reports.iter().map(|report| match (*report)?.state {
            TaskState::Draining { remaining: 0, written } => Some(((*report)?.epoch, written)),
            _ => None,
        });
        let quiet = quiet.collect::<Option<Vec<_>>>();
        match obstacle {
            None => drop(self.stuck_drains.remove(&next.name)),
            Some((patience, _)) if now < *self.stuck_drains.entry(next.name.clone()).or_insert(now) + patience => {}
            Some(_) if drain == Drain::Preferred => return Some(Command::Drained(next)),
            Some((_, cause)) => return Some(Command::AbandonEdit(next, cause)),
        }
        let Some(written) = quiet else {
            self.drains.remove(&next.name);
            return None;
        };
        match self.drains.get(&next.name) {
            Some(drain) if drain.written == written => {
                let settled = drain.since + DRAIN_SETTLES_IN;
                let heard_since = |node| self.peers.get(&node).is_some_and(|peer| peer.heard_at() >= settled);
                let confirmed = topology.tasks.iter().flatten().all(|slot| state.runner(slot).is_some_and(heard_since));
                confirmed.then_some(Command::Drained(next))
            }
            _ => {
                self.drains.insert(next.name, QuietDrain { written, since: now });
                None
            }
        }
    }
}
