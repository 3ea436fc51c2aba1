//! Creating, reading, deleting, pausing and restarting topologies.

use std::sync::Arc;

use millrace_coordinator::state::{Change, Command, Refusal, Target, TopologySpec, TopologyState};
use millrace_protocol::Deployment;
use millrace_topology::{Plan, Topology};
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::{LEADER_PATIENCE, RETRY_PAUSE, find};
use crate::{Error, Node, Result, State, TopologyInfo, VersionInfo, wall_ms};

const INCARNATION_DIGITS: usize = 8;

pub(super) fn parse_definition(text: &str) -> Value {
    serde_json::from_str(text).expect("a stored definition was written from JSON")
}

pub(super) fn info(spec: &TopologySpec) -> TopologyInfo {
    TopologyInfo { version: spec.version(), definition: parse_definition(&spec.deployment.definition) }
}

pub(super) fn is_ready(topology: &TopologyState) -> bool {
    topology.spec.change.is_none() && (topology.spec.provisioned || topology.spec.broken.is_some())
}

impl Node {
    pub async fn list(&self) -> Result<Vec<String>> {
        Ok(self.current().await?.topologies.keys().cloned().collect())
    }

    pub async fn get(&self, name: &str) -> Result<TopologyInfo> {
        Ok(info(&find(&*self.current().await?, name)?.spec))
    }

    /// The plan that a topology's tasks run.
    pub async fn plan_of(&self, name: &str) -> Result<Arc<Plan>> {
        let deployment = find(&*self.current().await?, name)?.spec.deployment.clone();
        self.off_thread(move |node| node.plan_for(&deployment)).await
    }

    /// Oldest first.
    pub async fn versions(&self, name: &str) -> Result<Vec<VersionInfo>> {
        let state = self.current().await?;
        let versions = find(&state, name)?.spec.versions.iter().map(|version| VersionInfo {
            version: version.number,
            created_at: version.created_ms,
            definition: parse_definition(&version.definition),
        });
        Ok(versions.collect())
    }

    pub(super) async fn validate(&self, definition: &Value) -> Result<Topology> {
        self.catch_up_on_modules().await;
        let definition = definition.clone();
        let load = move |node: &Node| Topology::load_for_deployment(&definition, &node.functions(), node.codecs());
        self.off_thread(load).await.map_err(Error::Invalid)
    }

    /// Looks at Kafka, and changes nothing.
    pub(super) async fn prepare(&self, topology: Topology, draft: Deployment) -> Result<Arc<Deployment>> {
        self.require_kafka()?;
        let prepare = move |node: &Node| {
            node.kafka().prepare(&topology, Deployment { modules: node.modules_for(&topology), ..draft })
        };
        Ok(Arc::new(self.off_thread(prepare).await?))
    }

    pub(super) async fn prepare_new(&self, topology: Topology, definition: &Value) -> Result<Arc<Deployment>> {
        let draft = Deployment {
            name: topology.name.clone(),
            incarnation: uuid::Uuid::new_v4().simple().to_string()[..INCARNATION_DIGITS].to_owned(),
            revision: 1,
            definition: definition.to_string(),
            ..Deployment::default()
        };
        self.prepare(topology, draft).await
    }

    pub async fn create(&self, definition: Value) -> Result<TopologyInfo> {
        let topology = self.validate(&definition).await?;
        let name = topology.name.clone();
        let is_free = async {
            match self.current().await?.topologies.get(&name).map(|existing| &existing.spec.change) {
                None => Ok(()),
                Some(Some(Change::Delete)) => Err(Refusal::Deleting(name.clone()).into()),
                Some(_) => Err(Error::from(Refusal::Exists(name.clone()))),
            }
        };
        let prepare = async { Ok(self.prepare_new(topology, &definition).await) };
        let ((), deployment) = tokio::try_join!(is_free, prepare)?;
        self.change(&name, Command::Create { deployment: deployment?, now_ms: wall_ms() }, is_ready).await?;
        Ok(TopologyInfo { version: 1, definition })
    }

    pub async fn delete(&self, name: &str) -> Result<()> {
        let incarnation = find(&*self.current().await?, name)?.spec.deployment.incarnation.clone();
        let is_gone = |topology: &TopologyState| topology.spec.deployment.incarnation != incarnation;
        self.change(name, Command::Delete { name: name.to_owned() }, is_gone).await.map(drop)
    }

    pub async fn pause(&self, name: &str) -> Result<()> {
        self.set_target(name, Target::Paused).await?;
        let deadline = Instant::now() + LEADER_PATIENCE;
        while Instant::now() < deadline
            && self.status(name).await?.tasks.iter().any(|task| task.state == State::Running)
        {
            sleep(RETRY_PAUSE).await;
        }
        Ok(())
    }

    pub async fn resume(&self, name: &str) -> Result<()> {
        self.set_target(name, Target::Running).await
    }

    pub async fn stop(&self, name: &str) -> Result<()> {
        self.set_target(name, Target::Stopped).await
    }

    async fn set_target(&self, name: &str, target: Target) -> Result<()> {
        find(&*self.current().await?, name)?;
        let is_done = |topology: &TopologyState| topology.spec.runs() || topology.is_released();
        self.change(name, Command::SetTarget { name: name.to_owned(), target }, is_done).await.map(drop)
    }

    pub async fn restart(&self, name: &str, only_failed: bool) -> Result<()> {
        let state = self.current().await?;
        let topology = find(&state, name)?;
        if topology.spec.broken.is_some() && topology.spec.provisioned {
            self.require_kafka()?;
            let spec = topology.spec.clone();
            let finding = self.off_thread(move |node| node.inspect(&spec, &node.kafka().topics()?)).await?;
            if let Some(Command::Broken(_, cause)) = finding {
                return Err(Error::Conflict(format!("topology '{name}' still cannot run: {cause}")));
            }
        }
        let only = match only_failed {
            true => Some(self.failed_tasks(&state, topology).await),
            false => None,
        };
        self.change(name, Command::Restart { name: name.to_owned(), only }, |_| true).await.map(drop)
    }
}
