//! Why a task stops.

use millrace_statestore::StoreError;

/// The task stays before the record that it could not process, and can still seal all earlier work.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Halt {
    #[error("{0}")]
    Record(RecordFailure),
    /// Something outside is down. Running the task again retries the record.
    #[error("{0}")]
    Outage(String),
    #[error(transparent)]
    Store(#[from] StoreError),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("node '{node}' failed: {cause}")]
pub struct RecordFailure {
    pub node: String,
    /// The index of the task's input, and the offset in it. Absent when time alone set off the work that failed.
    pub at: Option<(usize, i64)>,
    pub cause: String,
}
