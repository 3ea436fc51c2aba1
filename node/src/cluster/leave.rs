//! A graceful stop: hand over the tasks, the lead and, if the others need it, the vote.

use std::time::Duration;

use millrace_coordinator::leader::{Presence, is_needed_for_quorum};
use millrace_coordinator::state::{ClusterState, MemberStatus};
use tokio::time::{Instant, sleep};

use crate::Node;

const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// The longest that the worker gets to commit, and the cluster to take note that this node is gone.
const STOP_TIME: Duration = Duration::from_secs(4);
const FAREWELL_TIME: Duration = Duration::from_secs(1);

impl Node {
    /// Returns within `deadline`, whatever the state of Kafka and the cluster. Other nodes must reach this one until then.
    pub async fn shutdown(&self, deadline: Duration) {
        let (stop_time, farewell_time) = (STOP_TIME.min(deadline / 4), FAREWELL_TIME.min(deadline / 4));
        let has_company = |state: &ClusterState| self.others_up(state).next().is_some();
        if has_company(&self.consensus.state()) {
            self.announce(Presence::Leaving);
            self.wait_while(deadline - stop_time - farewell_time, |state| self.has_something_to_hand_over(state)).await;
        }
        let stop_time = if self.kafka_outage().is_some() { stop_time / 4 } else { stop_time };
        self.off_thread(move |node| node.worker.iter().for_each(|worker| worker.stop(stop_time))).await;
        if has_company(&self.consensus.state()) {
            self.announce(Presence::Gone);
            self.wait_while(farewell_time, |state| {
                has_company(state) && self.status_in(state) != Some(MemberStatus::Down)
            })
            .await;
        }
    }

    fn announce(&self, presence: Presence) {
        *self.presence.lock() = presence;
        self.report_now.notify_one();
    }

    fn status_in(&self, state: &ClusterState) -> Option<MemberStatus> {
        state.members.get(&self.id).map(|member| member.status)
    }

    /// The number of threads of each.
    fn others_up(&self, state: &ClusterState) -> impl Iterator<Item = u32> {
        let others =
            state.members.iter().filter(|(node, member)| **node != self.id && member.status == MemberStatus::Up);
        others.map(|(_, member)| member.info.threads)
    }

    fn has_something_to_hand_over(&self, state: &ClusterState) -> bool {
        let mut slots = state.topologies.values().flat_map(|topology| topology.tasks.iter().flatten());
        let tasks_can_move = self.kafka_outage().is_none() && self.others_up(state).any(|threads| threads > 0);
        let voters = self.consensus.view().voters;
        let has_heir =
            voters.iter().any(|node| state.members.get(node).is_some_and(|member| member.status == MemberStatus::Up));
        self.status_in(state) == Some(MemberStatus::Up)
            || (tasks_can_move && slots.any(|slot| state.runner(slot) == Some(self.id)))
            || (has_heir && self.consensus.leadership().leader == Some(self.id))
            || is_needed_for_quorum(state, &voters, self.id)
    }

    /// Gives up early when there is no leader, since nothing can change then.
    async fn wait_while(&self, limit: Duration, condition: impl Fn(&ClusterState) -> bool) {
        let deadline = Instant::now() + limit;
        while Instant::now() < deadline && self.reaches_leader() && condition(&self.consensus.state()) {
            sleep(POLL_INTERVAL).await;
        }
    }
}
