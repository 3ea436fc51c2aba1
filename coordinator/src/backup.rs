//! What the control topic holds, so that a cluster that loses every disk loses nothing: the leader's claim, and one
//! entry for each topology, lane and piece of function code.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::Arc;

use millrace_protocol::LaneId;
use serde::{Deserialize, Serialize};

use crate::state::{ClusterState, Identity, TopologySpec};
use crate::{NodeId, wire};

const CLAIM: &str = "claim";
const MODULES: &str = "modules";
const TOPOLOGY: &str = "topology/";
const LANE: &str = "lane/";
const CODE: &str = "code/";

pub type Entries = BTreeMap<String, Vec<u8>>;
/// `None` deletes the key.
pub type Changes = Vec<(String, Option<Vec<u8>>)>;

/// Says which leader may write the topic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claim {
    pub identity: Identity,
    pub term: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Backup {
    pub topologies: Vec<TopologySpec>,
    pub lanes: Vec<LaneId>,
    pub modules: BTreeMap<String, String>,
    pub code: BTreeMap<String, Arc<[u8]>>,
}

/// Why a leader may not write the control topic.
#[derive(Debug, thiserror::Error)]
pub enum Denied {
    #[error("a later leader holds it")]
    LaterLeader,
    #[error(
        "it belongs to cluster {0:016x}, which this data folder does not know. If that cluster is running, join it with \
         --join HOST:PORT. If its data folders are lost, start one node with --recover. For a separate cluster, choose \
         another --prefix"
    )]
    OtherCluster(u64),
    #[error(
        "cluster {0:016x} has taken it over since this data folder was last used. Empty the data folder, then start with \
         --join HOST:PORT, or with --recover if that cluster is gone"
    )]
    Superseded(u64),
    #[error("it cannot be read: {0}")]
    Unreadable(#[from] io::Error),
}

/// Keeps the control topic level with the state, for one leader while it holds the topic.
#[derive(Debug)]
pub struct Mirror {
    claim: Claim,
    /// What the topic held when it was opened, until the first write.
    found: Entries,
    held: BTreeSet<String>,
    written: Option<u64>,
}

impl Mirror {
    /// Decides whether the leader `node` may take over a topic that holds `entries`.
    pub fn open(
        entries: Entries,
        state: &ClusterState,
        node: NodeId,
        term: u64,
        recover: bool,
    ) -> Result<Self, Denied> {
        let held = entries.get(CLAIM).map(|bytes| wire::decode::<Claim>(bytes)).transpose()?;
        let identity = match (state.identity, held) {
            (Some(own), None) => own,
            (Some(own), Some(held)) if held.identity != own => return Err(Denied::Superseded(held.identity.cluster)),
            (Some(_), Some(held)) if held.term > term => return Err(Denied::LaterLeader),
            (Some(own), Some(_)) => own,
            (None, None) => Identity { cluster: node, generation: 1 },
            // This node claimed the topic, and stopped before it had recorded that.
            (None, Some(held)) if held.identity.cluster == node => held.identity,
            (None, Some(held)) if recover => Identity { cluster: node, generation: held.identity.generation + 1 },
            (None, Some(held)) => return Err(Denied::OtherCluster(held.identity.cluster)),
        };
        let held = entries.keys().cloned().collect();
        Ok(Self { claim: Claim { identity, term }, found: entries, held, written: None })
    }

    pub fn identity(&self) -> Identity {
        self.claim.identity
    }

    /// The write that must be committed before a cluster is founded on the topic.
    pub fn claim(&self) -> Changes {
        vec![(CLAIM.to_owned(), Some(wire::encode(&self.claim)))]
    }

    /// What the topic held when it was opened.
    pub fn backup(&self) -> io::Result<Backup> {
        let mut backup = Backup::default();
        for (key, bytes) in &self.found {
            if key.starts_with(TOPOLOGY) {
                backup.topologies.push(wire::decode(bytes)?);
            } else if key.starts_with(LANE) {
                backup.lanes.push(wire::decode(bytes)?);
            } else if let Some(digest) = key.strip_prefix(CODE) {
                backup.code.insert(digest.to_owned(), wire::decode(bytes)?);
            } else if key == MODULES {
                backup.modules = wire::decode(bytes)?;
            }
        }
        Ok(backup)
    }

    /// The write that brings the topic up to `state`. If it fails, the mirror must be opened afresh.
    pub fn catch_up(&mut self, state: &ClusterState) -> Changes {
        let mut changes = Changes::new();
        let mut wanted = BTreeSet::new();
        let found = std::mem::take(&mut self.found);
        let mut keep = |key: String, changed_at: u64, encode: &dyn Fn() -> Vec<u8>| {
            if self.written.is_none_or(|written| changed_at > written) || !self.held.contains(&key) {
                let bytes = encode();
                if found.get(&key) != Some(&bytes) {
                    changes.push((key.clone(), Some(bytes)));
                }
            }
            wanted.insert(key);
        };
        keep(CLAIM.to_owned(), 0, &|| wire::encode(&self.claim));
        keep(MODULES.to_owned(), state.backup_due, &|| wire::encode(&state.modules));
        for (name, topology) in &state.topologies {
            keep(format!("{TOPOLOGY}{name}"), topology.changed_at, &|| wire::encode(&topology.spec));
        }
        for lane in state.lanes.keys() {
            keep(format!("{LANE}{lane}"), 0, &|| wire::encode(lane));
        }
        for (digest, code) in &state.code {
            keep(format!("{CODE}{digest}"), 0, &|| wire::encode(code));
        }
        changes.extend(self.held.difference(&wanted).map(|key| (key.clone(), None)));
        (self.held, self.written) = (wanted, Some(state.index));
        changes
    }
}
