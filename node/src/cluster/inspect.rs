//! The leader's watch on the topics underneath each topology.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use millrace_coordinator::state::{Command, EditKind, Revision};
use millrace_protocol::Deployment;
use millrace_worker::Inspection;

use crate::{Node, Result};

const INTERVAL: Duration = Duration::from_secs(5);
/// Added to the interval for each topology, so that a large idle cluster stays idle.
const PAUSE_PER_TOPOLOGY: Duration = Duration::from_millis(20);
const MAX_INTERVAL: Duration = Duration::from_secs(30);

impl Node {
    pub(super) async fn inspect_topics(&self) {
        loop {
            let count = self.consensus.state().topologies.len() as u32;
            tokio::time::sleep((INTERVAL + PAUSE_PER_TOPOLOGY * count).min(MAX_INTERVAL)).await;
            let state = self.consensus.state();
            let specs = state.topologies.values().map(|topology| &topology.spec);
            let settled = specs.filter(|spec| spec.provisioned && spec.change.is_none() && spec.broken.is_none());
            let deployments: Vec<_> = settled.map(|spec| spec.deployment.clone()).collect();
            if deployments.is_empty() || self.kafka_outage().is_some() {
                continue;
            }
            let commands: Vec<_> = self
                .off_thread(move |node| {
                    let Ok(existing) = node.kafka().topics() else { return Vec::new() };
                    deployments.iter().filter_map(|deployment| node.inspect(deployment, &existing).ok()?).collect()
                })
                .await;
            if !commands.is_empty() {
                self.consensus.propose(commands).await.ok();
            }
        }
    }

    /// The command that what has become of a deployment's topics calls for.
    pub(crate) fn inspect(
        &self,
        deployment: &Arc<Deployment>,
        existing: &BTreeMap<String, u32>,
    ) -> Result<Option<Command>> {
        let topology = &deployment.name;
        Ok(match self.kafka.inspect(deployment, &*self.plan_for(deployment)?, existing)? {
            Inspection::Unchanged => None,
            Inspection::Revised(next) => {
                tracing::info!(topology, "taking in new topics or partitions");
                let next = Arc::new(Deployment { revision: deployment.revision + 1, ..*next });
                Some(Command::Edit { next, kind: EditKind::Topics })
            }
            Inspection::Broken(cause) => {
                tracing::error!(topology, cause, "a topology cannot go on");
                Some(Command::Broken(Revision::of(deployment), cause))
            }
        })
    }
}
