use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The upper bounds of [`TopologyMetrics::commit_buckets`].
pub const COMMIT_BUCKETS_SECONDS: [f64; 9] = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 5.0];

/// What one worker has committed since it started, by topology.
pub type Metrics = BTreeMap<String, TopologyMetrics>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TopologyMetrics {
    pub nodes: BTreeMap<String, NodeMetrics>,
    /// By task, as `sub_partition`.
    pub lag: BTreeMap<String, u64>,
    pub commits: u64,
    pub commit_seconds: f64,
    /// How many commits took no longer than each bound.
    pub commit_buckets: [u64; COMMIT_BUCKETS_SECONDS.len()],
    pub aborts: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct NodeMetrics {
    pub records_in: u64,
    pub records_out: u64,
    /// What left by each branch of a split.
    pub branches: BTreeMap<String, u64>,
    /// By reason.
    pub dropped: BTreeMap<String, u64>,
    /// On this worker's disk; `None` for a node with no store.
    pub store_bytes: Option<u64>,
}

impl TopologyMetrics {
    pub fn add_commit(&mut self, took: Duration) {
        let seconds = took.as_secs_f64();
        self.commits += 1;
        self.commit_seconds += seconds;
        for (count, bound) in self.commit_buckets.iter_mut().zip(COMMIT_BUCKETS_SECONDS) {
            *count += u64::from(seconds <= bound);
        }
    }
}
