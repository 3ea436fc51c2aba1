//! The loop around the leader's pure step.

use std::time::Duration;

use millrace_coordinator::leader::{Leader, Step};
use millrace_coordinator::state::{ClusterState, Command};

use super::effects::Effects;
use crate::Node;

const STEP_INTERVAL: Duration = Duration::from_millis(100);
const IDLE_STEP_INTERVAL: Duration = Duration::from_millis(500);
/// The longest that an election takes after the leader falls silent, but for split votes.
const MAX_ELECTION: Duration = Duration::from_millis(1500);

impl Node {
    pub(super) async fn lead_when_elected(&self) {
        let (mut leadership, mut former) = (self.consensus.leadership(), None);
        loop {
            if leadership.leader == Some(self.id) {
                let now = self.started.elapsed();
                let mut leader = Leader::new(self.id, self.settings.worker_timeout, now);
                if let Some((former, silence)) = former.take().zip(self.consensus.leader_silence()) {
                    // A former leader that is alive still has time to report.
                    let credit = silence.min(MAX_ELECTION).min(self.settings.worker_timeout / 2);
                    leader.presume_silent(former, now.saturating_sub(credit));
                }
                *self.leader.lock() = Some(leader);
                self.report_now.notify_one();
                tracing::info!(term = leadership.term, "leading the cluster");
                tokio::select! {
                    _ = self.consensus.leadership_change(leadership) => {}
                    () = self.step_forever() => {}
                    () = self.steer_raft() => {}
                    () = self.back_up(leadership.term) => {}
                    () = self.inspect_topics() => {}
                }
                (*self.leader.lock(), *self.backup_error.lock()) = (None, None);
            } else {
                former = leadership.leader.or(former);
            }
            leadership = self.consensus.leadership_change(leadership).await;
        }
    }

    async fn step_forever(&self) {
        // The state of an earlier term may lack entries that this leader is about to apply.
        while self.consensus.read_index().await.is_err() {
            tokio::time::sleep(STEP_INTERVAL).await;
        }
        let mut effects = Effects::new(self.clone());
        loop {
            effects.forget_finished();
            let state = self.consensus.state();
            let step = match self.leader.lock().as_mut() {
                Some(leader) if self.consensus.leads_a_quorum() => leader.step(&state, self.started.elapsed()),
                // Without a quorum nothing can be decided, and the leader's timers start again when it is back.
                _ => Step::default(),
            };
            effects.start(step.effects);
            let interval = if state.members.len() > 1 { STEP_INTERVAL } else { IDLE_STEP_INTERVAL };
            if !step.commands.is_empty() {
                step.commands.iter().for_each(|command| log(&state, command));
                drop(state);
                if !self.consensus.propose(step.commands).await.is_ok_and(|committed| committed.outcome.is_ok()) {
                    tokio::time::sleep(STEP_INTERVAL / 4).await;
                }
            }
            tokio::time::timeout(interval, self.step_now.notified()).await.ok();
        }
    }

    async fn steer_raft(&self) {
        let mut states = self.consensus.watch_state();
        loop {
            let (state, view) = (states.borrow_and_update().clone(), self.consensus.view());
            let steer =
                |leader: &Leader| leader.steer_raft(&state, &view, self.settings.voters, self.started.elapsed());
            let change = self.leader.lock().as_ref().filter(|_| self.consensus.leads_a_quorum()).and_then(steer);
            let Some(change) = change else {
                tokio::time::timeout(IDLE_STEP_INTERVAL / 2, states.changed()).await.ok();
                continue;
            };
            tracing::info!(change = format!("{change:x?}"), "changing the Raft group");
            if let Err(error) = self.consensus.change(change).await {
                tracing::debug!(error, "the Raft group was not changed");
            }
            tokio::time::sleep(STEP_INTERVAL / 2).await;
        }
    }
}

fn log(state: &ClusterState, command: &Command) {
    let address = |node| state.members.get(node).map(|member| member.info.address.as_str());
    match command {
        Command::Join { info, .. } => tracing::info!(member = info.address, "a node joins"),
        Command::SetStatus { node, status, .. } => tracing::info!(member = address(node), "a node is {status:?}"),
        Command::Forget { node } => tracing::info!(member = address(node), "a node is removed"),
        Command::Retire { node, lane, .. } => tracing::warn!(member = address(node), %lane, "retiring a lane"),
        Command::Grant { task, lane } => {
            let node = state.lanes.get(lane).and_then(|lane| lane.node.as_ref());
            tracing::debug!(%task, member = node.and_then(address), %lane, "granting a task");
        }
        Command::Release { task, .. } => tracing::info!(%task, "moving a task"),
        // The cause may quote a record, so only the status has it.
        Command::AbandonEdit(edit, _) => tracing::warn!(topology = edit.name, "an edit is given up"),
        _ => {}
    }
}
