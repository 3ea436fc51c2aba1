//! Why a task stops.

use millrace_statestore::StoreError;
use millrace_topology::Topology;

use crate::fault::{Cause, Fault};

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

/// Why a task cannot be built.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SetupError {
    #[error("node '{node}' has an invalid {field}: {cause}")]
    Expression { node: String, field: String, cause: String },
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl Halt {
    pub(crate) fn new(fault: Fault, topology: &Topology, at: Option<(usize, i64)>) -> Self {
        let node = fault.0.culprit.as_ref().map(|(node, _)| topology.nodes[*node].id.clone()).unwrap_or_default();
        match fault.0.cause {
            Cause::Outage(reason) => Self::Outage(reason),
            Cause::Store(error) => Self::Store(error),
            cause => Self::Record(RecordFailure { node, at, cause: cause.to_string() }),
        }
    }
}
