//! One running node: a copy of the control state, a worker that follows it, and the requests that users make of both.

mod cluster;
mod data_folder;
mod error;
mod peers;
mod requests;
mod settings;
mod views;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

pub use error::{Error, Result};
use millrace_codec::Codecs;
use millrace_coordinator::NodeId;
use millrace_coordinator::leader::{Leader, Presence};
use millrace_coordinator::raft::Consensus;
use millrace_coordinator::state::NodeInfo;
pub use millrace_engine::query::{Item, Page, Query};
use millrace_protocol::{Deployment, Metrics};
use millrace_topology::Plan;
use millrace_worker::{Kafka, KafkaError, Worker, WorkerSettings};
use parking_lot::Mutex;
pub use requests::{Answer, FunctionInfo, ModuleInfo, ParameterInfo};
pub use settings::NodeSettings;
use tokio::sync::{Notify, watch};
pub use views::*;

use crate::data_folder::DataFolder;
use crate::peers::Peers;

#[derive(Clone)]
pub struct Node(Arc<Shared>);

type Planned = (Arc<Deployment>, Arc<Plan>);

#[doc(hidden)]
pub struct Shared {
    id: NodeId,
    info: NodeInfo,
    settings: NodeSettings,
    folder: DataFolder,
    started: Instant,
    kafka: Kafka,
    worker: Option<Worker>,
    consensus: Consensus,
    peers: Peers,
    /// Present while this node leads.
    leader: Mutex<Option<Leader>>,
    step_now: Notify,
    report_now: Arc<Notify>,
    presence: Mutex<Presence>,
    /// When a leader with a quorum last took a heartbeat.
    leader_reached: Mutex<Option<Instant>>,
    /// `None` until the first check has an answer.
    kafka_health: Mutex<Option<Result<(), String>>>,
    /// Why this node, as the leader, cannot write the control topic.
    backup_error: Mutex<Option<String>>,
    plans: Mutex<HashMap<String, Planned>>,
    modules: requests::Modules,
    fatal: watch::Sender<Option<String>>,
}

impl std::ops::Deref for Node {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

impl Node {
    /// Returns once the node's own disk is ready. Kafka and the other members may come later.
    pub async fn start(mut settings: NodeSettings) -> Result<Self> {
        settings.join.retain(|member| *member != settings.advertise);
        let internal = |error: &dyn std::fmt::Display| Error::Internal(error.to_string());
        let kafka = Kafka::new(settings.kafka.clone())
            .map_err(|(KafkaError::Rejected(reason) | KafkaError::Unavailable(reason))| internal(&reason))?;
        let folder = DataFolder::open(&settings.data_dir, &settings.kafka.prefix)?;
        let info = NodeInfo {
            address: settings.advertise.clone(),
            session: folder.session(),
            coordinator: settings.coordinator,
            threads: if settings.worker { settings.threads as u32 } else { 0 },
            rack: settings.rack.clone(),
        };
        let id = folder.node_id();
        let peers = Peers::new(id, &info, &settings);
        let report_now = Arc::new(Notify::new());

        let worker = WorkerSettings {
            data_dir: settings.data_dir.clone(),
            threads: settings.threads,
            memory_bytes: settings.memory_bytes,
            codecs: settings.codecs.clone(),
            functions: settings.functions.clone(),
        };
        let (client, changed, works) = (kafka.clone(), report_now.clone(), settings.worker);
        let worker = blocking(move || works.then(|| Worker::start(worker, client, move || changed.notify_one())));
        let consensus = async {
            let consensus = Consensus::open(id, &folder.raft(), peers.clone()).await?;
            if settings.join.is_empty() && settings.coordinator {
                consensus.found().await?;
            }
            std::io::Result::Ok(consensus)
        };
        let (worker, consensus) = tokio::join!(worker, consensus);

        let node = Self(Arc::new(Shared {
            id,
            info,
            settings,
            folder,
            started: Instant::now(),
            kafka,
            worker: worker.transpose().map_err(|error| internal(&error))?,
            consensus: consensus.map_err(|error| internal(&error))?,
            peers,
            leader: Mutex::default(),
            step_now: Notify::new(),
            report_now,
            presence: Mutex::new(Presence::Staying),
            leader_reached: Mutex::default(),
            kafka_health: Mutex::default(),
            backup_error: Mutex::default(),
            plans: Mutex::default(),
            modules: requests::Modules::default(),
            fatal: watch::Sender::default(),
        }));
        tracing::info!(node = format!("{id:016x}"), address = node.info.address, "node started");
        node.run_in_background();
        Ok(node)
    }

    /// Waits until the node cannot go on, and says why.
    pub async fn fatal(&self) -> String {
        let mut fatal = self.0.fatal.subscribe();
        fatal.wait_for(Option::is_some).await.ok().and_then(|reason| reason.clone()).unwrap_or_default()
    }

    fn fail(&self, reason: String) {
        self.0.fatal.send_modify(|fatal| *fatal = fatal.take().or(Some(reason)));
    }

    pub fn kafka(&self) -> &Kafka {
        &self.0.kafka
    }

    pub fn codecs(&self) -> &Codecs {
        &self.settings.codecs
    }

    /// What this node's worker has done.
    pub fn metrics(&self) -> Metrics {
        self.worker.as_ref().map(Worker::metrics).unwrap_or_default()
    }

    /// The plan of a deployment. The latest of each topology is kept, since queries need it again and again.
    fn plan_for(&self, deployment: &Arc<Deployment>) -> Result<Arc<Plan>> {
        if let Some((_, plan)) = self.plans.lock().get(&deployment.name).filter(|(known, _)| known == deployment) {
            return Ok(plan.clone());
        }
        let plan = millrace_worker::plan_of(deployment, &self.functions_of(deployment)?).map_err(|problems| {
            let problems: Vec<_> = problems.iter().map(ToString::to_string).collect();
            Error::Internal(format!("this node cannot plan topology '{}': {}", deployment.name, problems.join("; ")))
        })?;
        self.plans.lock().insert(deployment.name.clone(), (deployment.clone(), plan.clone()));
        Ok(plan)
    }

    /// Runs work that may block on Kafka or the disk.
    async fn off_thread<T: Send + 'static>(&self, work: impl FnOnce(&Node) -> T + Send + 'static) -> T {
        let node = self.clone();
        blocking(move || work(&node)).await
    }
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down.
        Err(Err(_)) => std::future::pending().await,
    }
}

fn wall_ms() -> i64 {
    std::time::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as i64)
}
