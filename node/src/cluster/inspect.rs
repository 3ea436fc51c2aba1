//! The leader's watch on the topics underneath each topology.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use millrace_coordinator::state::{Command, EditKind, Revision, TopologySpec};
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
            let specs: Vec<_> = settled.cloned().collect();
            if specs.is_empty() || self.kafka_outage().is_some() {
                continue;
            }
            let commands: Vec<_> = self
                .off_thread(move |node| {
                    let Ok(existing) = node.kafka().topics() else { return Vec::new() };
                    specs.iter().filter_map(|spec| node.inspect(spec, &existing).ok()?).collect()
                })
                .await;
            if commands.is_empty() || self.consensus.propose(commands.clone()).await.is_err() {
                continue;
            }
            for command in commands {
                if let Command::Established(Revision { name, revision, .. }, _) = command {
                    tracing::debug!(topology = name, revision, "recorded a baseline");
                }
            }
        }
    }

    /// The command that what has become of a deployment's topics calls for.
    pub(crate) fn inspect(
        &self,
        TopologySpec { deployment, baseline, .. }: &TopologySpec,
        existing: &BTreeMap<String, u32>,
    ) -> Result<Option<Command>> {
        let (topology, plan) = (&deployment.name, self.plan_for(deployment)?);
        Ok(match self.kafka.inspect(deployment, baseline, &plan, existing)? {
            Inspection::Unchanged if baseline.revision != deployment.revision => {
                let baseline = self.kafka.baseline(deployment, &plan).ok().flatten();
                baseline.map(|baseline| Command::Established(Revision::of(deployment), baseline))
            }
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
