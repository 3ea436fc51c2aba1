//! Who belongs to the Raft group, who votes in it and who leads it.
//!
//! Every member receives the log. The number of voters is odd, since one more adds a way to fail and no tolerance.

use std::collections::BTreeSet;
use std::time::Duration;

use super::{Leader, Time};
use crate::NodeId;
use crate::state::{ClusterState, MemberStatus};

/// A voter that is silent for this long gives its vote to a spare coordinator.
const REPLACE_AFTER: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, Default)]
pub struct RaftView {
    pub nodes: BTreeSet<NodeId>,
    pub voters: BTreeSet<NodeId>,
    /// A change of voters was left half done.
    pub is_joint: bool,
    /// The nodes that hold nearly all of the log.
    pub caught_up: BTreeSet<NodeId>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RaftChange {
    AddLearners(BTreeSet<NodeId>),
    RemoveLearners(BTreeSet<NodeId>),
    SetVoters(BTreeSet<NodeId>),
    HandOver(NodeId),
}

fn is_up(state: &ClusterState, node: &NodeId) -> bool {
    state.members.get(node).is_some_and(|member| member.status == MemberStatus::Up && member.info.coordinator)
}

fn has_majority(state: &ClusterState, voters: &BTreeSet<NodeId>) -> bool {
    voters.iter().filter(|node| is_up(state, node)).count() * 2 > voters.len()
}

/// Whether a leaving node should wait for its vote to be handed on, lest those that stay lose their quorum.
pub fn is_needed_for_quorum(state: &ClusterState, voters: &BTreeSet<NodeId>, node: NodeId) -> bool {
    voters.contains(&node) && !has_majority(state, voters) && state.members.keys().any(|other| is_up(state, other))
}

fn odd_at_most(count: usize) -> usize {
    count.saturating_sub(1) | 1
}

impl Leader {
    /// The next change to make to the Raft group, if any.
    pub fn steer_raft(
        &self,
        state: &ClusterState,
        raft: &RaftView,
        voters_wanted: usize,
        now: Time,
    ) -> Option<RaftChange> {
        let members: BTreeSet<_> = state.members.keys().copied().collect();
        if !members.contains(&self.me) {
            return None;
        }
        if !members.is_subset(&raft.nodes) {
            return Some(RaftChange::AddLearners(&members - &raft.nodes));
        }
        let is_fit = |node: &NodeId| {
            let answers =
                *node == self.me || (raft.caught_up.contains(node) && self.silence(*node, now) < self.worker_timeout);
            is_up(state, node) && answers && !self.is_cut_off(*node, now)
        };
        if let Some(heir) = raft.voters.iter().copied().find(is_fit).filter(|_| !is_fit(&self.me)) {
            return Some(RaftChange::HandOver(heir));
        }

        let mut candidates: Vec<_> =
            members.iter().copied().filter(|node| raft.voters.contains(node) || is_fit(node)).collect();
        candidates.sort_by_key(|node| {
            let member = &state.members[node];
            let is_going = member.status == MemberStatus::Leaving
                || !member.info.coordinator
                || self.silence(*node, now) > REPLACE_AFTER;
            (is_going, !raft.voters.contains(node), !is_fit(node), *node != self.me, member.joined_at)
        });
        let take = |nodes: &[NodeId]| nodes.iter().copied().take(odd_at_most(nodes.len().min(voters_wanted))).collect();
        let mut voters: BTreeSet<_> = take(&candidates);
        let is_shrinking = voters.len() < raft.voters.len();
        if is_shrinking && members.iter().any(|node| is_up(state, node) && !raft.voters.contains(node) && !is_fit(node))
        {
            // A replacement is still catching up.
            return None;
        }
        if !has_majority(state, &voters) {
            let someone_leaves = raft
                .voters
                .iter()
                .any(|node| state.members.get(node).is_some_and(|m| m.status == MemberStatus::Leaving));
            candidates.retain(is_fit);
            if candidates.is_empty() || !someone_leaves {
                return None;
            }
            voters = take(&candidates);
        }
        if voters != raft.voters || raft.is_joint {
            return Some(RaftChange::SetVoters(voters));
        }
        let forgotten = &raft.nodes - &members;
        (!forgotten.is_empty()).then_some(RaftChange::RemoveLearners(forgotten))
    }
}
