use std::sync::Arc;

use millrace_coordinator::backup::Backup;
use millrace_coordinator::state::{Command, Identity, NodeInfo};
use millrace_protocol::{Deployment, TaskGroup};

/// A stateless sub-topology feeding a stateful one.
pub fn deployment(name: &str, incarnation: &str, partitions: u32) -> Arc<Deployment> {
    Arc::new(Deployment {
        name: name.into(),
        incarnation: incarnation.into(),
        definition: "{}".into(),
        task_groups: vec![TaskGroup { partitions, stateful: false }, TaskGroup { partitions, stateful: true }],
        standbys: 1,
        ..Deployment::default()
    })
}

pub fn revised(deployment: &Deployment) -> Arc<Deployment> {
    Arc::new(Deployment { revision: deployment.revision + 1, ..deployment.clone() })
}

pub fn info(address: usize, session: u64, threads: u32) -> NodeInfo {
    NodeInfo { address: format!("node{address}:8083"), session, coordinator: true, threads, rack: None }
}

pub fn found() -> Command {
    Command::Found { identity: Identity { cluster: 1, generation: 1 }, backup: Backup::default() }
}
