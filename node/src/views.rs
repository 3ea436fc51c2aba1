//! What a node tells its users, and what they ask of it.

pub use millrace_topology::Reset;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct TopologyInfo {
    /// Rises with each edit.
    pub version: u64,
    /// The topology as it was posted.
    pub definition: Value,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct VersionInfo {
    pub version: u64,
    /// Epoch milliseconds.
    pub created_at: i64,
    pub definition: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum State {
    /// Waiting for a worker, or moving between two.
    Unassigned,
    Restoring,
    Running,
    /// Held up by an outage, and retrying.
    Stalled,
    Paused,
    /// Switching to a new version.
    Restarting,
    Stopped,
    Failed,
    Deleting,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct TopologyStatus {
    pub name: String,
    pub state: State,
    pub version: u64,
    /// Why the topology is failed or held up, and the way out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trace: Option<String>,
    pub tasks: Vec<TaskStatus>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct TaskStatus {
    /// The sub-topology and the partition, as in `0_3`.
    pub id: String,
    pub state: State,
    /// The address of the node that runs the task.
    pub worker_id: Option<String>,
    /// Offsets between the committed position and the end of the task's inputs.
    pub lag: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trace: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<TaskFailure>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restore: Option<RestoreProgress>,
    pub standbys: Vec<StandbyStatus>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub clocks: Vec<ClockStatus>,
}

/// A node's event time in one task.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ClockStatus {
    pub node: String,
    /// Epoch milliseconds; null until the clock first moves.
    pub time: Option<i64>,
    /// The partition that holds the clock back, if one does.
    pub waiting_for: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct TaskFailure {
    pub cause: String,
    pub node: Option<String>,
    pub topic: Option<String>,
    pub partition: Option<u32>,
    pub offset: Option<i64>,
}

/// In changelog offsets.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct RestoreProgress {
    pub done: u64,
    pub total: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct StandbyStatus {
    pub worker_id: String,
    /// Changelog offsets still to apply; null until that is known.
    pub lag: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ClusterInfo {
    /// Null until the cluster has first reached Kafka.
    pub id: Option<String>,
    /// Rises with each `--recover`.
    pub generation: u64,
    /// The leader's address; null without a quorum.
    pub leader: Option<String>,
    pub members: Vec<MemberInfo>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct MemberInfo {
    pub id: String,
    /// The `worker_id` of its tasks.
    pub address: String,
    pub state: MemberState,
    pub roles: Vec<String>,
    pub voter: bool,
    pub rack: Option<String>,
    pub threads: u32,
    /// How many threads' worth of time its tasks take.
    pub load: f64,
    /// As in `orders/0_3`.
    pub tasks: Vec<String>,
    pub standbys: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum MemberState {
    Up,
    Leaving,
    Down,
}

/// Each part is `Err` with the reason while it is out of order.
#[derive(Clone, Debug)]
pub struct Health {
    pub kafka: Result<(), String>,
    /// This node is a member of a cluster that has a leader.
    pub cluster: Result<(), String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct StoreInfo {
    /// The id of the node that keeps the store.
    pub name: String,
    pub kind: String,
    pub partitions: u32,
}

/// The conditions of an edit.
#[derive(Clone, Debug, Default)]
pub struct EditOptions {
    /// The version that the caller last read.
    pub if_match: Option<u64>,
    /// The nodes whose state the caller agrees to lose.
    pub reset: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Edited {
    pub created: bool,
    pub topology: TopologyInfo,
}

/// What an edit would do to state.
#[derive(Clone, Debug, Default, Serialize, ToSchema)]
pub struct EditPlan {
    /// The version that would be replaced; null for a new topology.
    pub version: Option<u64>,
    pub changed: bool,
    /// Nodes that keep their state or position.
    pub kept: Vec<String>,
    pub added: Vec<String>,
    pub dropped: Vec<String>,
    /// Nodes whose state would be lost. The edit is refused unless it names each of them.
    pub resets: Vec<Reset>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Offsets {
    pub offsets: Vec<PartitionOffset>,
    /// After a move, what it means for state.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct PartitionOffset {
    pub topic: String,
    pub partition: u32,
    /// The next offset to read.
    pub offset: i64,
    pub start: i64,
    pub end: i64,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct MoveOffsets {
    pub offsets: Vec<OffsetChange>,
    /// Empty every store too. By default state is kept, so records that are read again count again.
    #[serde(default)]
    pub reset_state: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct OffsetChange {
    /// Every source topic by default.
    pub topic: Option<String>,
    /// Every partition by default.
    pub partition: Option<u32>,
    pub to: OffsetTarget,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub enum OffsetTarget {
    Earliest,
    Latest,
    /// The first record stamped at or after this epoch millisecond.
    Timestamp(i64),
    Offset(i64),
    /// Just past the record at this offset, as a failure names it.
    Past(i64),
}
