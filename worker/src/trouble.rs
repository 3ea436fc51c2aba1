//! Whether a problem is worth waiting out.

use millrace_protocol::Failure;
use millrace_statestore::StoreError;

use crate::KafkaError;

#[derive(Clone, Debug)]
pub enum Trouble {
    /// The work is tried again; meanwhile the task shows this reason.
    Passing(String),
    /// The task fails until someone restarts it.
    Lasting(Box<Failure>),
    /// Local state cannot be read, and is rebuilt from the changelog.
    Damaged(String),
    /// Local state cannot be written. It passes if that ends soon, and lasts otherwise.
    Disk(String),
}

impl Trouble {
    pub fn lasting(cause: impl Into<String>) -> Self {
        Self::Lasting(Box::new(Failure { cause: cause.into(), ..Failure::default() }))
    }

    pub fn in_topic(topic: &str, cause: impl Into<String>) -> Self {
        Self::Lasting(Box::new(Failure { cause: cause.into(), topic: Some(topic.to_owned()), ..Failure::default() }))
    }

    pub fn at(topic: &str, partition: u32, offset: i64, cause: impl Into<String>) -> Self {
        let (topic, partition, offset) = (Some(topic.to_owned()), Some(partition), Some(offset));
        Self::Lasting(Box::new(Failure { cause: cause.into(), node: None, topic, partition, offset }))
    }
}

impl From<KafkaError> for Trouble {
    fn from(error: KafkaError) -> Self {
        match error {
            KafkaError::Unavailable(_) => Self::Passing(error.to_string()),
            KafkaError::Rejected(_) => Self::lasting(format!("{error}. Mend that, then restart the topology")),
        }
    }
}

impl From<StoreError> for Trouble {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Corrupt(reason) => Self::Damaged(reason),
            StoreError::Lost => Self::Passing(error.to_string()),
            StoreError::Io(_) => Self::Disk(error.to_string()),
        }
    }
}
