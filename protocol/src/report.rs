use serde::{Deserialize, Serialize};

use crate::{Epoch, LaneId, TaskId};

/// Everything that one worker is doing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report {
    pub lanes: Vec<LaneReport>,
    /// One entry for each grant that the worker has seen and that its assignment still holds.
    pub tasks: Vec<TaskReport>,
    pub standbys: Vec<StandbyReport>,
    /// Tasks with state on this worker's disk that it neither runs nor keeps warm.
    pub dormant: Vec<TaskId>,
}

/// A lane is reported only once its producer is initialised, so fencing its id always works.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LaneReport {
    pub id: LaneId,
    pub state: LaneState,
    /// Rises while the lane's thread is alive, with or without records.
    pub progress: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum LaneState {
    Ready,
    /// Its producer is gone and its last commit may or may not stand. Reported until the lane is retired.
    Lost,
    /// Like `Lost`, but no commit is in doubt and none will be asked for, so its tasks need not wait for the fence.
    Closed,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TaskReport {
    pub task: TaskId,
    pub epoch: Epoch,
    pub state: TaskState,
    /// Offsets between the committed position and the end of the task's inputs.
    pub lag: u64,
    /// Processing time in each second of wall time.
    pub load_micros: u32,
    pub clocks: Vec<ClockReport>,
}

/// A node's event time in one task.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClockReport {
    pub node: String,
    pub time: Option<i64>,
    pub waiting_for: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TaskState {
    Restoring {
        done: u64,
        total: u64,
    },
    Running,
    Paused,
    /// Under [`crate::GrantMode::Drain`]: all is committed. `remaining` counts the offsets that its repartition inputs
    /// still held, and `written` rises with each commit that wrote to a repartition topic.
    Draining {
        remaining: u64,
        written: u64,
    },
    /// Held up by an outage; the worker retries by itself.
    Stalled {
        reason: String,
    },
    /// Stopped with all earlier work committed. It writes nothing more under this epoch.
    Failed(Failure),
    /// Dropped with all its work committed. It writes nothing more under this epoch.
    Released,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    /// What went wrong and what to do about it.
    pub cause: String,
    pub node: Option<String>,
    pub topic: Option<String>,
    pub partition: Option<u32>,
    pub offset: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StandbyReport {
    pub task: TaskId,
    /// Changelog offsets still to apply; `None` until that is known.
    pub lag: Option<u64>,
}
