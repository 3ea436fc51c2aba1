//! Gives each task a home, and brings it there: warm up, release, grant.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

use millrace_protocol::{TaskId, TaskState};

use super::lanes::LanePicker;
use super::members::Peer;
use super::{Leader, Time};
use crate::NodeId;
use crate::assignor::{self, Task, Worker};
use crate::state::{Change, ClusterState, Command, MemberStatus, Slot, Target, TopologyState};

/// A standby this few changelog offsets behind takes over with no pause to speak of.
const WARM_LAG: u64 = 10_000;
/// Under heavy writes a standby may never come that close, so after [`WARM_UP_PATIENCE`] this will do.
const ACCEPTABLE_LAG: u64 = 200_000;
/// After this long a leaving node's tasks move, however cold their new home.
const WARM_UP_PATIENCE: Duration = Duration::from_secs(10);
/// Grants wait this long for a node to have a lane on each thread, so that the first lane does not take them all.
const ALL_LANES_PATIENCE: Duration = Duration::from_secs(2);
/// A node with no lane keeps its place for this long.
const ANY_LANE_PATIENCE: Duration = Duration::from_secs(5);

/// The workers that can be homes, and those of them that can be granted a task now.
struct Workers {
    available: Vec<NodeId>,
    ready: BTreeSet<NodeId>,
}

impl Leader {
    pub(super) fn direct_tasks(&mut self, state: &ClusterState, now: Time, commands: &mut Vec<Command>) {
        let workers = self.workers(state, now);
        let remeasured = self.measure(state, now);
        let inputs = Some((state.index, workers.available.clone()));
        let mut homes = HashMap::new();
        // Placing before everyone has reported would overlook state that they hold.
        let all_reported = workers.available.iter().all(|node| self.peers[node].has_reported());
        if (remeasured || self.placed_for != inputs) && all_reported {
            homes = self.place(state, &workers.available, commands);
            self.placed_for = inputs.filter(|_| homes.is_empty());
        }

        let mut lanes = LanePicker::new(state, &self.loads);
        let mut moving_since = HashMap::new();
        let may_grant = !state.has_inherited_lanes();
        for topology in state.topologies.values() {
            for (task, slot) in topology.slots() {
                let home = homes.get(&task).copied().or(slot.home);
                let stateful = topology.spec.deployment.task_groups[task.sub as usize].stateful;
                let Some(owner) = &slot.owner else {
                    let node = home.filter(|_| may_grant && state.is_grantable(topology));
                    let node = node.and_then(|home| self.node_for(&task, slot, home, stateful, &workers));
                    if let Some(lane) = node.and_then(|node| lanes.pick(node, &task)) {
                        commands.push(Command::Grant { task, lane });
                    }
                    continue;
                };
                let epoch = owner.epoch;
                if self.report_of(state, &task, slot).is_some_and(|report| report.state == TaskState::Released) {
                    commands.push(Command::Released { task, epoch });
                } else if let (Some(runner), Some(home), false) = (state.runner(slot), home, owner.releasing)
                    && runner != home
                    && workers.ready.contains(&home)
                {
                    let since = self.moving_since.get(&task).copied().unwrap_or(now);
                    let tolerated = match (now.saturating_sub(since) < WARM_UP_PATIENCE, state.members[&runner].status)
                    {
                        (true, _) => WARM_LAG,
                        (false, MemberStatus::Leaving) => u64::MAX,
                        (false, _) => ACCEPTABLE_LAG,
                    };
                    // A leaving node cannot wait for a cold home when a warm standby could take over meanwhile.
                    let stand_ins = slot.standbys.iter().filter(|_| !workers.available.contains(&runner));
                    let mut takers = stand_ins.chain([&home]).filter(|node| workers.ready.contains(node));
                    if !stateful || takers.any(|node| self.standby_lag(*node, &task) <= tolerated) {
                        commands.push(Command::Release { task: task.clone(), epoch });
                    }
                    moving_since.insert(task, since);
                }
            }
        }
        if remeasured && moving_since.is_empty() && commands.is_empty() {
            commands.extend(lanes.relieve_busy_threads());
        }
        self.moving_since = moving_since;
    }

    fn workers(&mut self, state: &ClusterState, now: Time) -> Workers {
        let mut lanes = BTreeMap::<NodeId, u32>::new();
        for node in state.lanes.values().filter(|lane| state.takes_tasks(lane)).filter_map(|lane| lane.node) {
            *lanes.entry(node).or_default() += 1;
        }
        let mut workers = Workers { available: Vec::new(), ready: BTreeSet::new() };
        for (&node, member) in &state.members {
            let Some(peer) = self.peers.get_mut(&node) else { continue };
            let count = lanes.get(&node).copied().unwrap_or(0);
            let is_worker = member.status == MemberStatus::Up && member.info.threads > 0;
            // While nobody has a lane, Kafka is at fault and no node's time runs.
            let since = peer.short_of_lanes.filter(|_| !lanes.is_empty()).unwrap_or(now);
            peer.short_of_lanes = (is_worker && count < member.info.threads).then_some(since);
            let waited = now.saturating_sub(since);
            let has_place = || {
                let mut slots = state.topologies.values().flat_map(|topology| topology.tasks.iter().flatten());
                slots.any(|slot| slot.home == Some(node) || slot.standbys.contains(&node))
            };
            if is_worker && (count > 0 || (waited < ANY_LANE_PATIENCE && has_place())) {
                workers.available.push(node);
            }
            if is_worker && (count >= member.info.threads || (count > 0 && waited >= ALL_LANES_PATIENCE)) {
                workers.ready.insert(node);
            }
        }
        workers
    }

    /// Runs the assignor, and returns the home of each task whose placement changes.
    fn place(&self, state: &ClusterState, nodes: &[NodeId], commands: &mut Vec<Command>) -> HashMap<TaskId, NodeId> {
        let index_of = |node: &NodeId| nodes.binary_search(node).ok();
        let workers = nodes.iter().map(|node| &state.members[node].info);
        let workers: Vec<_> = workers.map(|info| Worker { threads: info.threads, rack: info.rack.clone() }).collect();
        let mut holders = HashMap::<&TaskId, Vec<(u64, usize)>>::new();
        // In a rolling restart, the node that came back last has newer copies than the standbys begun in its absence.
        let last_back = nodes.iter().filter_map(|node| Some((self.peers[node].just_back()?, node))).min();
        for (index, node) in nodes.iter().enumerate() {
            let peer = &self.peers[node];
            let dormant_lag = if last_back.is_some_and(|(_, last)| last == node) { ACCEPTABLE_LAG } else { u64::MAX };
            let warm = peer.standby_lags.iter().map(|(task, lag)| (task, lag.unwrap_or(u64::MAX)));
            for (task, lag) in warm.chain(peer.dormant.iter().map(|task| (task, dormant_lag))) {
                holders.entry(task).or_default().push((lag, index));
            }
        }

        let (mut slots, mut tasks, mut group) = (Vec::new(), Vec::new(), 0);
        for topology in state.topologies.values().filter(|topology| needs_workers(topology)) {
            let deployment = &topology.spec.deployment;
            for (task, slot) in topology.slots() {
                group += u32::from(task.partition == 0);
                let stateful = deployment.task_groups[task.sub as usize].stateful;
                let runner = state.runner(slot).as_ref().and_then(index_of);
                let mut held = holders.remove(&task).unwrap_or_default();
                held.extend(runner.map(|runner| (0, runner)));
                held.sort_unstable();
                // A cold standby keeps its place only as a holder, so a warmer one can take it.
                let is_cold = |index: &usize| {
                    held.iter().any(|(lag, at)| at == index && (ACCEPTABLE_LAG + 1..u64::MAX).contains(lag))
                };
                tasks.push(Task {
                    group,
                    load_micros: self.loads.of(&task),
                    standbys_wanted: if stateful { deployment.standbys } else { 0 },
                    current: slot.home.as_ref().and_then(index_of).or(runner),
                    current_standbys: slot
                        .standbys
                        .iter()
                        .filter_map(index_of)
                        .filter(|index| !is_cold(index))
                        .collect(),
                    holders: held.into_iter().map(|(_, index)| index).collect(),
                });
                slots.push((task, slot));
            }
        }

        let mut homes = HashMap::new();
        for ((task, slot), placement) in slots.into_iter().zip(assignor::assign(&workers, &tasks)) {
            let home = nodes[placement.active];
            let standbys: Vec<_> = placement.standbys.into_iter().map(|index| nodes[index]).collect();
            if slot.home != Some(home) || slot.standbys != standbys {
                homes.insert(task.clone(), home);
                commands.push(Command::Place { task, home, standbys });
            }
        }
        homes
    }

    fn standby_lag(&self, node: NodeId, task: &TaskId) -> u64 {
        self.peers.get(&node).and_then(|peer| *peer.standby_lags.get(task)?).unwrap_or(u64::MAX)
    }

    /// Where an unowned task runs next: at home, unless its state is cold there and warmer elsewhere.
    fn node_for(&self, task: &TaskId, slot: &Slot, home: NodeId, stateful: bool, workers: &Workers) -> Option<NodeId> {
        // A node that has restarted may have thrown a damaged database away.
        let kept_it = |peer: &Peer| peer.just_back().is_none() || peer.dormant.contains(task);
        let had_it = |node: NodeId| slot.last_node == Some(node) && self.peers.get(&node).is_some_and(kept_it);
        let lag = |node: NodeId| if had_it(node) { 0 } else { self.standby_lag(node, task) };
        let warmest = || workers.ready.iter().copied().min_by_key(|node| lag(*node));
        let stand_in = (stateful && lag(home) > ACCEPTABLE_LAG).then(warmest).flatten();
        stand_in.filter(|node| lag(*node) < lag(home)).or(workers.ready.contains(&home).then_some(home))
    }
}

fn needs_workers(topology: &TopologyState) -> bool {
    let spec = &topology.spec;
    spec.runs() || (spec.target != Target::Stopped && spec.broken.is_none() && spec.change != Some(Change::Delete))
}
