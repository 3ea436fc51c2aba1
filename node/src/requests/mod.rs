//! What users ask of a node. Any node answers: it reads its own copy of the state, and forwards commands to the leader.

mod dead_letters;
mod edit;
mod functions;
mod members;
mod offsets;
mod status;
mod stores;
mod topologies;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

pub(crate) use functions::Modules;
pub use functions::{FunctionInfo, ModuleInfo, ParameterInfo};
use futures::StreamExt;
use millrace_coordinator::NodeId;
use millrace_coordinator::raft::Committed;
use millrace_coordinator::state::{ClusterState, Command, Refusal, TopologyState};
pub(crate) use offsets::{set_position, source_inputs};
use serde::de::DeserializeOwned;
pub use stores::Answer;
pub(crate) use stores::StoreRead;
use tokio::time::{Instant, sleep, timeout};

use crate::peers::Request;
use crate::{Error, Node, Result};

/// How long a request waits for a node that has just started to find Kafka and its cluster.
const START_PATIENCE: Duration = Duration::from_secs(15);
/// Long enough for an election.
const LEADER_PATIENCE: Duration = Duration::from_secs(5);
/// How long an answer waits for its change to take effect. The change goes on after that.
const EFFECT_PATIENCE: Duration = Duration::from_secs(15);
const PEER_TIMEOUT: Duration = Duration::from_secs(1);
const RETRY_PAUSE: Duration = Duration::from_millis(25);
const MAX_PEER_CALLS_AT_ONCE: usize = 64;

fn find<'a>(state: &'a ClusterState, name: &str) -> Result<&'a Arc<TopologyState>> {
    Ok(state.topologies.get(name).ok_or_else(|| Refusal::NoTopology(name.to_owned()))?)
}

impl Node {
    /// A state that holds every change acknowledged so far or, without a quorum, the latest that this node has.
    pub(crate) async fn current(&self) -> Result<Arc<ClusterState>> {
        let deadline = Instant::now() + START_PATIENCE;
        while self.consensus.state().identity.is_none() {
            if let Some(outage) = self.kafka_outage() {
                return Err(Error::Unavailable(outage));
            }
            if Instant::now() > deadline {
                return Err(Error::Unavailable(self.health().cluster.err().unwrap_or_default()));
            }
            self.wait_until(RETRY_PAUSE, |state| state.identity.is_some()).await;
        }
        let is_starting = self.started.elapsed() < LEADER_PATIENCE;
        if (is_starting || self.reaches_leader())
            && let Ok(index) = self.ask_leader::<u64>(|| Request::ReadIndex, PEER_TIMEOUT).await
        {
            self.wait_until(PEER_TIMEOUT, |state| state.index >= index).await;
        }
        Ok(self.consensus.state())
    }

    /// Commits a command, and waits until this node's copy of the state has it.
    pub(crate) async fn submit(&self, command: Command) -> Result<u64> {
        let committed: Committed = self.ask_leader(|| Request::Propose(vec![command.clone()]), LEADER_PATIENCE).await?;
        self.wait_until(LEADER_PATIENCE, |state| state.index >= committed.index).await;
        committed.outcome?;
        Ok(committed.index)
    }

    /// Submits a change to a topology, and waits a while for the control topic to hold it and for `is_done`.
    async fn change(
        &self,
        name: &str,
        command: Command,
        is_done: impl Fn(&TopologyState) -> bool,
    ) -> Result<Arc<ClusterState>> {
        let index = self.submit(command).await?;
        let patience = if self.kafka_outage().is_some() { Duration::ZERO } else { EFFECT_PATIENCE };
        let is_done = |state: &ClusterState| state.topologies.get(name).is_none_or(|topology| is_done(topology));
        self.wait_until(patience, |state| state.backed_up >= index && is_done(state)).await;
        Ok(self.consensus.state())
    }

    async fn wait_until(&self, limit: Duration, condition: impl Fn(&ClusterState) -> bool) {
        let mut states = self.consensus.watch_state();
        timeout(limit, async { states.wait_for(|state| condition(state)).await.is_ok() }).await.ok();
    }

    async fn ask_leader<A: DeserializeOwned>(&self, request: impl Fn() -> Request, patience: Duration) -> Result<A> {
        let deadline = Instant::now() + patience;
        loop {
            let known = self.consensus.leadership();
            let reason = match known.leader {
                None => "none is elected".to_owned(),
                Some(leader) => tokio::select! {
                    biased;
                    answer = self.ask(leader, request(), patience) => match answer {
                        Ok(answer) => return Ok(answer),
                        Err(reason) => reason,
                    },
                    _ = self.consensus.leadership_change(known) => "it has just changed".to_owned(),
                },
            };
            if Instant::now() + RETRY_PAUSE >= deadline {
                let advice = "running tasks go on, but changes need more than half of the voters";
                return Err(Error::Unavailable(format!("the cluster's leader is out of reach ({reason}); {advice}")));
            }
            sleep(RETRY_PAUSE).await;
        }
    }

    /// The answers of those of the nodes that give one in time.
    async fn ask_all<A: DeserializeOwned>(
        &self,
        nodes: BTreeSet<NodeId>,
        request: impl Fn() -> Request,
    ) -> BTreeMap<NodeId, A> {
        let ask = |node, request| async move { Some((node, self.ask(node, request, PEER_TIMEOUT).await.ok()?)) };
        let calls: Vec<_> = nodes.into_iter().map(|node| ask(node, request())).collect();
        let answers: Vec<_> = futures::stream::iter(calls).buffer_unordered(MAX_PEER_CALLS_AT_ONCE).collect().await;
        answers.into_iter().flatten().collect()
    }

    /// Refuses at once what would only time out.
    fn require_kafka(&self) -> Result<()> {
        self.kafka_outage().map_or(Ok(()), |outage| Err(Error::Unavailable(outage)))
    }
}
