use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Epoch;

/// A topology with the facts about Kafka that its plan rests on, so that every worker derives the same plan.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Deployment {
    pub name: String,
    /// New at each creation; part of every internal topic, group and store name.
    pub incarnation: String,
    /// Rises whenever anything below changes. Tasks are released before it does.
    pub revision: u64,
    /// The topology as JSON text.
    pub definition: String,
    pub sources: BTreeMap<String, SourceTopic>,
    /// Topics that an edit took from a source. `starts` says where it goes on if it gets them back.
    pub former_sources: BTreeMap<String, SourceTopic>,
    /// One entry for each sub-topology, in the plan's order.
    pub task_groups: Vec<TaskGroup>,
    pub standbys: u32,
    /// The topics that go when the topology does.
    pub internal_topics: Vec<String>,
    /// For each node that was added or reset by an edit, the revision at which that happened. It is part of the names
    /// of the node's stores and internal topics, so that such a node never meets older state.
    pub born: BTreeMap<String, u64>,
    /// Positions that an operator has set, at most one for each partition.
    pub moves: Vec<OffsetMove>,
    /// The digest of each function module that the topology calls, by module name.
    pub modules: BTreeMap<String, String>,
    /// The latest request to replay dead letters, which covers all earlier ones.
    pub replay: Option<Replay>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Replay {
    pub topic: String,
    pub topic_id: String,
    /// For each partition, the offset before which letters are replayed.
    pub ends: Vec<i64>,
    /// The revision that was deployed when it was asked for.
    pub requested_at: u64,
    /// Letters of earlier revisions are passed over.
    pub since_revision: u64,
}

/// Replaces a partition's position, unless that was committed under epoch `at` or a later one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OffsetMove {
    pub topic: String,
    pub partition: u32,
    pub offset: i64,
    pub at: Epoch,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SourceTopic {
    pub partitions: u32,
    /// Kafka's id for the topic, which tells a recreated topic from the one that was deployed on.
    pub topic_id: String,
    /// A sample held keys that lie where Java's partitioner would not put them.
    pub misplaced_keys: bool,
    /// For each source node that reads the topic, its first offset in each partition.
    pub starts: BTreeMap<String, Vec<i64>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TaskGroup {
    pub partitions: u32,
    /// Its tasks have stores or global tables to load before they can run.
    pub stateful: bool,
}
