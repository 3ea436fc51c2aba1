//! What the coordinator and its workers tell each other.
//!
//! Both directions carry whole states, not changes: a worker sends a [`Report`] and receives an [`Assignment`], so a
//! lost or repeated message does no harm.

mod assignment;
mod baseline;
mod deployment;
mod ids;
mod metrics;
mod report;

pub use assignment::{Assignment, Grant, GrantMode};
pub use baseline::Baseline;
pub use deployment::{Deployment, OffsetMove, Replay, SourceTopic, TaskGroup};
pub use ids::{Epoch, LaneId, TaskId};
pub use metrics::{COMMIT_BUCKETS_SECONDS, Metrics, NodeMetrics, TopologyMetrics};
pub use report::{ClockReport, Failure, LaneReport, LaneState, Report, StandbyReport, TaskReport, TaskState};
