//! Heartbeats, and what follows from them for members and lanes.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::mem::discriminant;
use std::time::Duration;

use millrace_protocol::{LaneId, LaneState, Report, TaskId, TaskReport};
use serde::{Deserialize, Serialize};

use super::{Leader, Time};
use crate::NodeId;
use crate::state::{ClusterState, Command, Member, MemberStatus, NodeInfo, Slot};

/// A lane whose thread shows no progress for this long is retired.
const STUCK_AFTER: Duration = Duration::from_secs(30);
/// A node that cannot reach Kafka for this long, while another can, loses its lanes.
const CUT_OFF_AFTER: Duration = Duration::from_secs(10);
/// A node that is this far behind the log cannot hear of its tasks, and loses its lanes.
const DEAF_AFTER: Duration = Duration::from_secs(10);
/// For this long after a restart, what a node has on disk is taken to be recent but is not taken for granted.
const JUST_BACK_FOR: Duration = Duration::from_secs(30);
/// A member that stays down for this long is removed. It may join again.
const FORGET_AFTER: Duration = Duration::from_secs(24 * 3600);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Heartbeat {
    pub node: NodeId,
    pub info: NodeInfo,
    /// Rises with each heartbeat of a session.
    pub sequence: u64,
    pub uptime: Duration,
    /// How far the node has followed the log. `None` until it has seen this session join.
    pub applied: Option<u64>,
    pub presence: Presence,
    pub reaches_kafka: bool,
    pub report: Report,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Presence {
    Staying,
    /// Asks for its tasks to be moved.
    Leaving,
    /// Its worker has stopped.
    Gone,
}

/// What the leader has heard from one node.
#[derive(Debug, Default)]
pub(super) struct Peer {
    heard_at: Time,
    /// With its tasks, standbys and dormant tasks taken out, into the fields below.
    last: Option<Heartbeat>,
    tasks: HashMap<TaskId, TaskReport>,
    pub standby_lags: HashMap<TaskId, Option<u64>>,
    pub dormant: HashSet<TaskId>,
    /// Each lane's progress, and when it last rose.
    progress: BTreeMap<LaneId, (u64, Time)>,
    kafka_changed_at: Time,
    /// An index of the log that it has yet to reach, and since when.
    awaited: Option<(u64, Time)>,
    /// Since when it has had fewer usable lanes than threads.
    pub short_of_lanes: Option<Time>,
}

impl Peer {
    fn new(now: Time) -> Self {
        Self { heard_at: now, kafka_changed_at: now, ..Self::default() }
    }

    pub fn forgive(&mut self, now: Time) {
        (self.heard_at, self.awaited) = (now, None);
        self.progress.values_mut().for_each(|(_, since)| *since = now);
    }

    pub fn heard_at(&self) -> Time {
        self.heard_at
    }

    pub fn has_reported(&self) -> bool {
        self.last.is_some()
    }

    /// How long ago it restarted, if that was a moment ago.
    pub fn just_back(&self) -> Option<Duration> {
        self.last.as_ref().filter(|last| last.info.session > 1 && last.uptime < JUST_BACK_FOR).map(|last| last.uptime)
    }

    /// Only the first index that it lacks is timed, so a node that keeps up with a busy log is never late.
    fn expect(&mut self, index: u64, now: Time) {
        let applied = self.last.as_ref().and_then(|last| last.applied);
        let unmet = |(index, _): &(u64, Time)| applied.is_some_and(|applied| applied < *index);
        self.awaited = self.awaited.filter(unmet).or(Some((index, now)).filter(unmet));
    }

    fn has_long_had_kafka(&self, reachable: bool, now: Time) -> bool {
        self.last.as_ref().is_some_and(|last| last.reaches_kafka == reachable)
            && now.saturating_sub(self.kafka_changed_at) > CUT_OFF_AFTER
    }
}

impl Leader {
    /// Takes in a heartbeat, and says whether it calls for a step at once.
    pub fn heard(&mut self, mut beat: Heartbeat, now: Time) -> bool {
        let peer = self.peers.entry(beat.node).or_insert_with(|| Peer::new(now));
        let order = |beat: &Heartbeat| (beat.info.session, beat.sequence);
        if peer.last.as_ref().is_some_and(|last| order(last) >= order(&beat)) {
            return false;
        }
        let lanes =
            |beat: &Heartbeat| beat.report.lanes.iter().map(|lane| (lane.id.clone(), lane.state)).collect::<Vec<_>>();
        let is_known = |task: &TaskReport| {
            let known = peer.tasks.get(&task.task);
            known.is_some_and(|known| {
                known.epoch == task.epoch && discriminant(&known.state) == discriminant(&task.state)
            })
        };
        let is_routine = beat.report.tasks.iter().all(is_known)
            && peer.last.as_ref().is_some_and(|last| {
                last.info == beat.info
                    && last.presence == beat.presence
                    && last.applied.is_some() == beat.applied.is_some()
                    && lanes(last) == lanes(&beat)
            });

        if peer.last.as_ref().is_none_or(|last| last.reaches_kafka != beat.reaches_kafka) {
            peer.kafka_changed_at = now;
        }
        peer.progress = (beat.report.lanes.iter())
            .map(|lane| {
                let unchanged = peer.progress.get(&lane.id).filter(|(progress, _)| *progress == lane.progress);
                (lane.id.clone(), unchanged.copied().unwrap_or((lane.progress, now)))
            })
            .collect();
        peer.tasks = beat.report.tasks.drain(..).map(|task| (task.task.clone(), task)).collect();
        peer.standby_lags = beat.report.standbys.drain(..).map(|standby| (standby.task, standby.lag)).collect();
        peer.dormant = beat.report.dormant.drain(..).collect();
        (peer.heard_at, peer.last) = (now, Some(beat));
        !is_routine
    }

    /// Starts a node's timer in the past. The former leader's silence is why this one was elected, so it counts.
    pub fn presume_silent(&mut self, node: NodeId, since: Time) {
        self.peers.entry(node).or_insert_with(|| Peer::new(since));
    }

    /// What a task's owner says of it under the present grant.
    pub(super) fn report_of(&self, state: &ClusterState, task: &TaskId, slot: &Slot) -> Option<&TaskReport> {
        let owner = slot.owner.as_ref()?;
        let peer = self.peers.get(&state.lanes.get(&owner.lane)?.node?)?;
        peer.tasks.get(task).filter(|report| report.epoch == owner.epoch)
    }

    pub(super) fn silence(&self, node: NodeId, now: Time) -> Duration {
        self.peers.get(&node).map_or(Duration::ZERO, |peer| now.saturating_sub(peer.heard_at))
    }

    fn is_silent(&self, node: NodeId, now: Time) -> bool {
        node != self.me && self.silence(node, now) > self.worker_timeout
    }

    pub(super) fn is_cut_off(&self, node: NodeId, now: Time) -> bool {
        self.peers.get(&node).is_some_and(|peer| peer.has_long_had_kafka(false, now))
            && self.peers.iter().any(|(id, peer)| peer.has_long_had_kafka(true, now) && !self.is_silent(*id, now))
    }

    pub(super) fn watch_members(&mut self, state: &ClusterState, now: Time, commands: &mut Vec<Command>) {
        for node in state.members.keys() {
            self.presume_silent(*node, now);
        }
        let timeout = self.worker_timeout;
        self.peers
            .retain(|node, peer| state.members.contains_key(node) || now.saturating_sub(peer.heard_at) <= timeout);
        self.peers.values_mut().for_each(|peer| peer.expect(state.index, now));
        let running = state.members.values().filter(|member| member.status != MemberStatus::Down);
        let addresses_in_use: BTreeSet<&str> = running.map(|member| member.info.address.as_str()).collect();

        for (&node, peer) in &self.peers {
            let member = state.members.get(&node);
            let beat = peer.last.as_ref().filter(|_| !self.is_silent(node, now));
            match (member, beat) {
                (_, Some(beat)) if member.is_none_or(|member| member.info.session < beat.info.session) => {
                    let joins = beat.presence != Presence::Gone;
                    commands.extend(joins.then(|| Command::Join { node, info: beat.info.clone() }));
                }
                (Some(member), Some(beat)) if member.info.session == beat.info.session => {
                    self.watch_member(state, member, beat, now, commands);
                }
                (Some(member), _) if self.is_silent(node, now) => {
                    let is_replaced = addresses_in_use.contains(member.info.address.as_str());
                    if member.status != MemberStatus::Down {
                        commands.push(Command::SetStatus {
                            node,
                            session: member.info.session,
                            status: MemberStatus::Down,
                        });
                    } else if is_replaced || self.silence(node, now) > FORGET_AFTER {
                        commands.push(Command::Forget { node });
                    }
                }
                _ => {}
            }
        }
    }

    fn watch_member(
        &self,
        state: &ClusterState,
        member: &Member,
        beat: &Heartbeat,
        now: Time,
        commands: &mut Vec<Command>,
    ) {
        let (node, session) = (beat.node, beat.info.session);
        let status = match beat.presence {
            Presence::Staying => MemberStatus::Up,
            Presence::Leaving => MemberStatus::Leaving,
            Presence::Gone => MemberStatus::Down,
        };
        if status != member.status {
            commands.push(Command::SetStatus { node, session, status });
        }
        // Grants travel in the log, so a node that the leader cannot call must have no lanes.
        if status == MemberStatus::Down || beat.applied.is_none() {
            return;
        }
        let peer = &self.peers[&node];
        let is_deaf = peer.awaited.is_some_and(|(_, since)| peer.heard_at.saturating_sub(since) > DEAF_AFTER);
        let cut_off = is_deaf || self.is_cut_off(node, now);
        for report in beat.report.lanes.iter().filter(|lane| !member.retired_lanes.contains(&lane.id)) {
            let lane = report.id.clone();
            let stuck = now.saturating_sub(peer.progress[&lane].1) > STUCK_AFTER;
            if report.state == LaneState::Closed {
                commands.extend(releases_of(state, &lane));
            }
            if report.state != LaneState::Ready || stuck || cut_off {
                commands.push(Command::Retire { node, session, lane });
            } else if !state.lanes.contains_key(&lane) {
                commands.push(Command::OpenLane { node, session, lane });
            }
        }
    }
}

/// Fencing an id may not finish while a partition that it wrote to has no leader.
fn releases_of<'a>(state: &'a ClusterState, lane: &'a LaneId) -> impl Iterator<Item = Command> + 'a {
    state.topologies.values().flat_map(|topology| topology.slots()).filter_map(move |(task, slot)| {
        let owner = slot.owner.as_ref().filter(|owner| owner.lane == *lane)?;
        Some(Command::Released { task, epoch: owner.epoch })
    })
}
