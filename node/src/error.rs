use millrace_coordinator::state::Refusal;
use millrace_engine::query::QueryError;
use millrace_topology::Diagnostic;
use millrace_worker::{KafkaError, PrepareError};

/// Why a request failed, by what the caller should do next.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The topology has problems: fix them.
    #[error("the topology is not valid")]
    Invalid(Vec<Diagnostic>),
    /// Something else in the request is wrong.
    #[error("{0}")]
    BadRequest(String),
    #[error("{0}")]
    NotFound(String),
    /// The request does not fit the present state.
    #[error("{0}")]
    Conflict(String),
    /// The topology is no longer at the version that the caller read.
    #[error("{0}")]
    VersionMismatch(String),
    /// Kafka, a quorum or a store is out of reach: try again.
    #[error("{0}")]
    Unavailable(String),
    /// A fault of this node, such as its disk.
    #[error("{0}")]
    Internal(String),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        let kind = match refusal {
            Refusal::NotFounded | Refusal::Stale => Self::Unavailable,
            Refusal::NoTopology(_) | Refusal::NoModule(_) => Self::NotFound,
            _ => Self::Conflict,
        };
        kind(refusal.to_string())
    }
}

impl From<KafkaError> for Error {
    fn from(error: KafkaError) -> Self {
        match error {
            KafkaError::Unavailable(_) => Self::Unavailable(error.to_string()),
            KafkaError::Rejected(_) => Self::BadRequest(error.to_string()),
        }
    }
}

impl From<PrepareError> for Error {
    fn from(error: PrepareError) -> Self {
        match error {
            PrepareError::Invalid(diagnostics) => Self::Invalid(diagnostics),
            PrepareError::Kafka(error) => error.into(),
        }
    }
}

impl From<QueryError> for Error {
    fn from(error: QueryError) -> Self {
        let kind = match error {
            QueryError::NoSuchStore { .. } => Self::NotFound,
            QueryError::BadQuery { .. } => Self::BadRequest,
            QueryError::Store { .. } => Self::Unavailable,
        };
        kind(error.to_string())
    }
}
