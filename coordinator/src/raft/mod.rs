//! openraft around the state machine. Nothing outside this module names an openraft type.

pub mod journal;
mod log_store;
mod network;
mod reserve;
mod state_machine;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

pub use log_store::LogStore;
pub use network::{Message, Transport};
use openraft::async_runtime::WatchReceiver;
use openraft::{ChangeMembers, Config, EmptyNode, Instant, Raft, ReadPolicy, SnapshotPolicy};
use serde::{Deserialize, Serialize};
pub use state_machine::StateMachine;
use tokio::sync::watch;

use crate::NodeId;
use crate::leader::{RaftChange, RaftView};
use crate::state::{ClusterState, Command, Refusal};

/// A node this few entries behind may be given a vote.
const CAUGHT_UP_WITHIN: u64 = 16;
/// A leader that has not heard from a quorum for this long says that there is none.
const QUORUM_TIMEOUT: Duration = Duration::from_secs(2);
pub const SNAPSHOT_EVERY: u64 = 1000;

openraft::declare_raft_types!(pub Types: D = Proposal, R = Result<(), Refusal>, Node = EmptyNode);

/// The commands of one log entry.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Proposal(pub Vec<Command>);

/// Leaves the commands out: they hold users' definitions and code, and Raft logs its entries.
impl fmt::Debug for Proposal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} commands", self.0.len())
    }
}

impl fmt::Display for Proposal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Committed {
    pub index: u64,
    pub outcome: Result<(), Refusal>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Leadership {
    /// The last leader that this node knew of, which may since have died.
    pub leader: Option<NodeId>,
    pub term: u64,
}

/// One node's part in the Raft group. An `Err(String)` says why it could not act as the leader.
#[derive(Clone)]
pub struct Consensus {
    raft: Raft<Types, StateMachine>,
    state: watch::Receiver<Arc<ClusterState>>,
}

async fn blocking(work: impl FnOnce() -> io::Result<()> + Send + 'static) -> io::Result<()> {
    tokio::task::spawn_blocking(work).await?
}

impl Consensus {
    pub async fn open(id: NodeId, folder: &Path, transport: impl Transport) -> io::Result<Self> {
        // A follower campaigns after the leader's lease, which is the longest election timeout, plus its own timeout.
        let config = Config {
            heartbeat_interval: 150,
            election_timeout_min: 400,
            election_timeout_max: 750,
            enable_pre_vote: Some(true),
            install_snapshot_timeout: 60_000,
            max_payload_entries: 32,
            snapshot_policy: SnapshotPolicy::LogsSinceLast(SNAPSHOT_EVERY),
            max_in_snapshot_log_to_keep: 100,
            ..Config::default()
        };
        let (log, machine) = (LogStore::open(folder)?, StateMachine::open(folder)?);
        let state = machine.subscribe();
        let raft = Raft::new(id, Arc::new(config), network::Network(transport), log, machine).await;
        Ok(Self { raft: raft.map_err(io::Error::other)?, state })
    }

    /// Makes this node a cluster of one, unless it has a log already.
    pub async fn found(&self) -> io::Result<()> {
        if !self.raft.is_initialized().await.map_err(io::Error::other)? {
            self.raft.initialize(nodes([*self.raft.node_id()].into())).await.map_err(io::Error::other)?;
        }
        Ok(())
    }

    pub fn state(&self) -> Arc<ClusterState> {
        self.state.borrow().clone()
    }

    pub fn watch_state(&self) -> watch::Receiver<Arc<ClusterState>> {
        self.state.clone()
    }

    pub fn leadership(&self) -> Leadership {
        let metrics = self.raft.metrics();
        let metrics = metrics.borrow_watched();
        Leadership { leader: metrics.current_leader, term: metrics.current_term }
    }

    /// Waits until the leadership is no longer `known`.
    pub async fn leadership_change(&self, known: Leadership) -> Leadership {
        let mut metrics = self.raft.metrics();
        while self.leadership() == known {
            if metrics.changed().await.is_err() {
                std::future::pending::<()>().await;
            }
        }
        self.leadership()
    }

    /// Whether this node leads, and a quorum still answers it.
    pub fn leads_a_quorum(&self) -> bool {
        let metrics = self.raft.metrics();
        let metrics = metrics.borrow_watched();
        let alone = metrics.membership_config.voter_ids().eq([metrics.id]);
        let acked = metrics.last_quorum_acked.as_ref().is_some_and(|at| at.elapsed() < QUORUM_TIMEOUT);
        metrics.state.is_leader() && (alone || acked)
    }

    /// How long ago this node last heard from a leader.
    pub fn leader_silence(&self) -> Option<Duration> {
        self.raft.metrics().borrow_watched().last_leader_contact.as_ref().map(|at| at.elapsed())
    }

    pub fn view(&self) -> RaftView {
        let metrics = self.raft.metrics();
        let metrics = metrics.borrow_watched();
        let membership = &metrics.membership_config;
        let last = metrics.last_log_index.unwrap_or(0);
        let matched = metrics.replication.iter().flatten().filter_map(|(node, at)| Some((*node, at.as_ref()?.index)));
        RaftView {
            nodes: membership.nodes().map(|(node, _)| *node).collect(),
            voters: membership.voter_ids().collect(),
            is_joint: membership.get_joint_config().len() > 1,
            caught_up: matched.filter(|(_, index)| index + CAUGHT_UP_WITHIN >= last).map(|(node, _)| node).collect(),
        }
    }

    /// Returns once the commands are committed and applied here.
    pub async fn propose(&self, commands: Vec<Command>) -> Result<Committed, String> {
        let response = self.raft.client_write(Proposal(commands)).await.map_err(|error| error.to_string())?;
        Ok(Committed { index: response.log_id.index, outcome: response.data })
    }

    /// The index of a state that holds every write acknowledged before this call. This node has applied it.
    pub async fn read_index(&self) -> Result<u64, String> {
        let read = self.raft.ensure_linearizable(ReadPolicy::ReadIndex).await.map_err(|error| error.to_string())?;
        Ok(read.index())
    }

    pub async fn change(&self, change: RaftChange) -> Result<(), String> {
        let members = match change {
            RaftChange::HandOver(to) => {
                return self.raft.trigger().transfer_leader(to).await.map_err(|e| e.to_string());
            }
            RaftChange::AddLearners(ids) => ChangeMembers::AddNodes(nodes(ids)),
            RaftChange::RemoveLearners(ids) => ChangeMembers::RemoveNodes(ids),
            RaftChange::SetVoters(ids) => ChangeMembers::ReplaceAllVoters(ids),
        };
        self.raft.change_membership(members, true).await.map(drop).map_err(|error| error.to_string())
    }

    /// Waits until Raft stops, as it does on a disk fault, and says why.
    pub async fn stopped(&self) -> String {
        let mut metrics = self.raft.metrics();
        loop {
            let closed = metrics.changed().await.is_err();
            match &metrics.borrow_watched().running_state {
                Err(fatal) => return fatal.to_string(),
                Ok(()) if closed => return "it was shut down".into(),
                Ok(()) => {}
            }
        }
    }

    pub async fn shutdown(&self) {
        if let Err(error) = self.raft.shutdown().await {
            tracing::warn!(%error, "Raft did not stop cleanly");
        }
    }
}

fn nodes(ids: BTreeSet<NodeId>) -> BTreeMap<NodeId, EmptyNode> {
    ids.into_iter().map(|id| (id, EmptyNode::default())).collect()
}
