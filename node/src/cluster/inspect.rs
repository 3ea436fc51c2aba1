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
/// A broker that is starting may deny that a topic exists, so damage counts only if it is seen twice.
const SECOND_LOOK_AFTER: Duration = Duration::from_secs(2);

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
            let (damaged, mut commands): (Vec<_>, Vec<_>) =
                self.inspect_each(specs).await.into_iter().partition(|(_, found)| matches!(found, Command::Broken(..)));
            if !damaged.is_empty() {
                tokio::time::sleep(SECOND_LOOK_AFTER).await;
                commands.extend(self.inspect_each(damaged.into_iter().map(|(spec, _)| spec).collect()).await);
            }
            let commands: Vec<_> = commands.into_iter().map(|(_, command)| command).collect();
            if !commands.is_empty() && self.consensus.propose(commands.clone()).await.is_ok() {
                commands.iter().for_each(log);
            }
        }
    }

    async fn inspect_each(&self, specs: Vec<TopologySpec>) -> Vec<(TopologySpec, Command)> {
        self.off_thread(move |node| {
            let Ok(existing) = node.kafka().topics() else { return Vec::new() };
            let inspect = |spec: TopologySpec| node.inspect(&spec, &existing).ok()?.map(|command| (spec, command));
            specs.into_iter().filter_map(inspect).collect()
        })
        .await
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
            Inspection::Broken(cause) => Some(Command::Broken(Revision::of(deployment), cause)),
        })
    }
}

fn log(command: &Command) {
    match command {
        Command::Established(Revision { name, revision, .. }, _) => {
            tracing::debug!(topology = name.as_str(), revision = *revision, "recorded a baseline");
        }
        Command::Broken(Revision { name, .. }, cause) => {
            tracing::error!(topology = name.as_str(), cause = cause.as_str(), "a topology cannot go on");
        }
        _ => {}
    }
}
