//! The data folder: a lock, who this node is, and a place for its Raft log.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use millrace_coordinator::NodeId;
use millrace_coordinator::raft::journal;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

const NODE_FILE: &str = "node";
const MODULES_FILE: &str = "modules";
const RAFT_FOLDER: &str = "raft";

#[derive(Serialize, Deserialize)]
struct NodeFile {
    id: NodeId,
    /// How many times the node has started.
    session: u64,
    prefix: String,
}

pub struct DataFolder {
    path: PathBuf,
    node: NodeFile,
    _lock: File,
}

impl DataFolder {
    pub fn open(path: &Path, prefix: &str) -> Result<Self> {
        Self::lock_and_read(path, prefix).map_err(|error| unusable(path, error))
    }

    fn lock_and_read(path: &Path, prefix: &str) -> io::Result<Self> {
        fs::create_dir_all(path)?;
        let lock = File::create(path.join("lock"))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => io::Error::other("another node is using it; give each its own --data-dir"),
            TryLockError::Error(error) => error,
        })?;
        let raft = path.join(RAFT_FOLDER);
        // An id and its log belong together: a node that forgot its votes could elect two leaders.
        let node = match journal::load::<NodeFile>(&path.join(NODE_FILE))?.filter(|_| raft.exists()) {
            Some(node) if node.prefix == prefix => NodeFile { session: node.session + 1, ..node },
            Some(node) => {
                let advice =
                    format!("it belongs to a cluster with --prefix {}; use that, or another folder", node.prefix);
                return Err(io::Error::other(advice));
            }
            None => {
                if raft.exists() {
                    fs::remove_dir_all(&raft)?;
                }
                let (high, low) = uuid::Uuid::new_v4().as_u64_pair();
                NodeFile { id: high ^ low, session: 1, prefix: prefix.to_owned() }
            }
        };
        journal::save(&path.join(NODE_FILE), &node)?;
        fs::create_dir_all(raft)?;
        Ok(Self { path: path.to_owned(), node, _lock: lock })
    }

    pub fn node_id(&self) -> NodeId {
        self.node.id
    }

    pub fn session(&self) -> u64 {
        self.node.session
    }

    pub fn raft(&self) -> PathBuf {
        self.path.join(RAFT_FOLDER)
    }

    /// The digest of each function module that this node last registered from its settings, by name.
    pub fn registered_modules(&self) -> Result<BTreeMap<String, String>> {
        let saved = journal::load(&self.path.join(MODULES_FILE));
        saved.map(Option::unwrap_or_default).map_err(|error| unusable(&self.path, error))
    }

    pub fn save_registered_modules(&self, modules: &BTreeMap<String, String>) -> Result<()> {
        journal::save(&self.path.join(MODULES_FILE), modules).map_err(|error| unusable(&self.path, error))
    }

    /// Makes the next start that of a new node, which is free to join any cluster.
    pub fn forget_node(&self) -> io::Result<()> {
        fs::remove_file(self.path.join(NODE_FILE))
    }
}

fn unusable(path: &Path, error: io::Error) -> Error {
    Error::Internal(format!("cannot use the data folder {}: {error}", path.display()))
}
