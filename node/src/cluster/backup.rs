//! The leader's writes to the control topic.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use millrace_coordinator::backup::{Changes, Denied, Mirror};
use millrace_coordinator::state::{ClusterState, Command, TopologyState};
use millrace_worker::{ControlTopic, KafkaError};

use crate::{Node, blocking};

const RETRY_PAUSE: Duration = Duration::from_millis(500);
/// Kafka expires the offsets of a group that has not committed for a week.
const KEEP_OFFSETS_EVERY: Duration = Duration::from_secs(3600);
const CHECK_INTERVAL: Duration = Duration::from_secs(15);
/// Some of librdkafka's transaction calls ignore their timeout.
const STUCK_AFTER: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
enum Setback {
    #[error(transparent)]
    Kafka(#[from] KafkaError),
    #[error(transparent)]
    Denied(#[from] Denied),
    #[error("{0}")]
    Raft(String),
}

impl Node {
    pub(super) async fn back_up(&self, term: u64) {
        let mut kept = HashMap::new();
        loop {
            let Err(setback) = self.hold_control_topic(term, &mut kept).await;
            let message = format!("cannot use the control topic '{}': {setback}", self.kafka.control_topic());
            match setback {
                Setback::Denied(Denied::LaterLeader) | Setback::Raft(_) => tracing::debug!("{message}"),
                Setback::Denied(denied) => {
                    if matches!(denied, Denied::OtherCluster(_))
                        && let Err(error) = self.folder.forget_node()
                    {
                        tracing::warn!(%error, "empty the data folder before using --join");
                    }
                    self.fail(message);
                }
                Setback::Kafka(_) => {
                    if self.backup_error.lock().replace(message.clone()).is_none() {
                        tracing::warn!("{message}; retrying");
                    }
                }
            }
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }

    async fn hold_control_topic(
        &self,
        term: u64,
        kept: &mut HashMap<String, Instant>,
    ) -> Result<std::convert::Infallible, Setback> {
        // Opening the topic fences its writer, which a deposed leader must not keep doing.
        self.consensus.read_index().await.map_err(Setback::Raft)?;
        let (mut topic, entries) = self.off_thread(|node| ControlTopic::open(node.kafka())).await?;
        let mut states = self.consensus.watch_state();
        let state = self.consensus.state();
        let mut mirror = Mirror::open(entries, &state, self.id, term, self.settings.recover)?;
        if state.identity.is_none() {
            let (identity, backup) = (mirror.identity(), mirror.backup().map_err(Denied::from)?);
            // What was read is final only once the claim stands. An empty topic is claimed by the first write below.
            if identity.generation > 1 {
                topic = write(topic, mirror.claim()).await?;
                tracing::info!(topologies = backup.topologies.len(), "recovered the cluster from its control topic");
            } else if self.settings.recover {
                let topic = self.kafka.control_topic();
                tracing::warn!(
                    topic,
                    "there is nothing to recover, so this is a new cluster; check --prefix and --bootstrap-servers"
                );
            }
            self.consensus.propose(vec![Command::Found { identity, backup }]).await.map_err(Setback::Raft)?;
        }
        let (mut is_first, mut check_at) = (true, tokio::time::Instant::now() + CHECK_INTERVAL);
        loop {
            let state = states.borrow_and_update().clone();
            if std::mem::take(&mut is_first) || state.backup_due > state.backed_up {
                let index = state.index;
                topic = write(topic, mirror.catch_up(&state)).await?;
                *self.backup_error.lock() = None;
                self.consensus.propose(vec![Command::BackedUp { index }]).await.map_err(Setback::Raft)?;
            } else if let Some(resting) = next_to_keep(&state, kept) {
                topic = unless_stuck(self.off_thread(move |node| node.keep_offsets(topic, &resting))).await?;
            } else {
                drop(state);
                if tokio::time::timeout_at(check_at, states.changed()).await.is_err() {
                    topic = blocking(move || topic.check_intact().map(|()| topic)).await?;
                    check_at = tokio::time::Instant::now() + CHECK_INTERVAL;
                }
            }
        }
    }

    fn keep_offsets(&self, mut topic: ControlTopic, resting: &TopologyState) -> Result<ControlTopic, KafkaError> {
        let deployment = &resting.spec.deployment;
        if let Ok(plan) = self.plan_for(deployment) {
            topic.keep_offsets(deployment, &plan)?;
        }
        Ok(topic)
    }
}

async fn write(mut topic: ControlTopic, changes: Changes) -> Result<ControlTopic, KafkaError> {
    unless_stuck(blocking(move || topic.write(&changes).map(|()| topic))).await
}

/// Opening the topic again fences the producer that is left behind.
async fn unless_stuck<T>(work: impl Future<Output = Result<T, KafkaError>>) -> Result<T, KafkaError> {
    let stuck = |_| KafkaError::Unavailable("a commit got no answer".into());
    tokio::time::timeout(STUCK_AFTER, work).await.map_err(stuck)?
}

/// A topology at rest whose offsets this leader has not tried to commit within the hour.
fn next_to_keep(state: &ClusterState, kept: &mut HashMap<String, Instant>) -> Option<Arc<TopologyState>> {
    kept.retain(|_, at| at.elapsed() < KEEP_OFFSETS_EVERY);
    let is_due = |topology: &&Arc<TopologyState>| {
        topology.spec.change.is_none()
            && topology.is_at_rest()
            && !kept.contains_key(&topology.spec.deployment.incarnation)
    };
    let due = state.topologies.values().find(is_due).filter(|_| !state.has_inherited_lanes())?;
    kept.insert(due.spec.deployment.incarnation.clone(), Instant::now());
    Some(due.clone())
}
