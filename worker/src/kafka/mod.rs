//! The connection to the Kafka cluster, and blocking calls on it.

mod clients;
mod offsets;
mod setting_names;
mod topics;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use millrace_protocol::LaneId;
use parking_lot::Mutex;
use rdkafka::admin::AdminClient;
use rdkafka::client::DefaultClientContext;
use rdkafka::error::RDKafkaErrorCode as Code;
use rdkafka::producer::Producer as _;

pub(crate) use clients::{BATCH_BYTES, Consumer, MAX_RECORD_BYTES, Producer};
pub use offsets::OffsetQuery;
pub use topics::{NewTopicSpec, TopicInfo};

use crate::raw;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
const HEALTH_TIMEOUT: Duration = Duration::from_millis(800);

#[derive(Clone, Default)]
pub struct KafkaSettings {
    pub bootstrap_servers: String,
    /// Begins the name of every topic, group and transactional id that is ours.
    pub prefix: String,
    /// librdkafka settings, which may hold secrets.
    pub overrides: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum KafkaError {
    /// Asking again later may work.
    #[error("Kafka is unavailable: {0}")]
    Unavailable(String),
    #[error("Kafka refused: {0}")]
    Rejected(String),
}

impl KafkaError {
    pub(crate) fn new(code: Code, message: String) -> Self {
        if is_refusal(code) { Self::Rejected(message) } else { Self::Unavailable(message) }
    }

    pub(crate) fn about(subject: &str, code: Code) -> Self {
        Self::new(code, format!("{subject}: {code}"))
    }
}

/// Whether the same request would get the same answer until someone changes a setting or a permission.
pub(crate) fn is_refusal(code: Code) -> bool {
    matches!(
        code,
        Code::TopicAuthorizationFailed
            | Code::GroupAuthorizationFailed
            | Code::ClusterAuthorizationFailed
            | Code::TransactionalIdAuthorizationFailed
            | Code::InvalidTopic
            | Code::InvalidConfig
            | Code::InvalidPartitions
            | Code::InvalidReplicationFactor
            | Code::InvalidArgument
            | Code::InvalidRecord
            | Code::InvalidTimestamp
            | Code::MessageSizeTooLarge
            | Code::MessageBatchTooLarge
            | Code::PolicyViolation
            | Code::TopicDeletionDisabled
    )
}

impl From<raw::Error> for KafkaError {
    fn from(error: raw::Error) -> Self {
        Self::new(error.code, error.message)
    }
}

impl From<rdkafka::error::KafkaError> for KafkaError {
    fn from(error: rdkafka::error::KafkaError) -> Self {
        use rdkafka::error::KafkaError::*;
        match error {
            ClientConfig(result, _, key, _) => Self::Rejected(setting_names::explain(result, &key)),
            ClientCreation(reason) => Self::Rejected(reason),
            AdminOp(code) => Self::new(code, code.to_string()),
            other => Self::new(other.rdkafka_error_code().unwrap_or(Code::Unknown), other.to_string()),
        }
    }
}

#[derive(Clone)]
pub struct Kafka(Arc<Shared>);

struct Shared {
    settings: KafkaSettings,
    admin: AdminClient<DefaultClientContext>,
    /// For requests to the coordinators of groups alone.
    groups: Mutex<Arc<Consumer>>,
    /// A request only times out; this says why.
    connection_error: Mutex<Option<String>>,
}

impl Kafka {
    /// Checks the settings. The brokers need not be up.
    pub fn new(settings: KafkaSettings) -> Result<Self, KafkaError> {
        let admin = clients::common_config(&settings).create()?;
        let groups = Mutex::new(Arc::new(clients::group_client(&settings)?));
        Ok(Self(Arc::new(Shared { settings, admin, groups, connection_error: Mutex::default() })))
    }

    pub fn prefix(&self) -> &str {
        &self.0.settings.prefix
    }

    pub fn control_topic(&self) -> String {
        format!("{}-control", self.prefix())
    }

    /// Whether the topic is Kafka's own, a registry's or any Millrace cluster's, and so not for a topology to name.
    pub fn is_internal(&self, topic: &str) -> bool {
        let is_ours = topic.strip_prefix(self.prefix()).is_some_and(|rest| rest.starts_with('-'));
        let is_incarnation = |part: &str| part.len() == 8 && part.bytes().all(|byte| byte.is_ascii_hexdigit());
        let serves_a_node = topic.ends_with("-changelog") || topic.ends_with("-repartition");
        topic.starts_with("__")
            || topic.starts_with("_confluent")
            || topic == "_schemas"
            || topic == self.control_topic()
            || topic.starts_with("millrace") && topic.ends_with("-control")
            || serves_a_node && (is_ours || topic.split('-').skip(2).any(is_incarnation))
    }

    /// Asks a broker now, and answers within a second.
    pub fn health(&self) -> Result<(), String> {
        let answer = self.0.admin.inner().fetch_metadata(Some(&self.control_topic()), HEALTH_TIMEOUT);
        self.note_connection_errors();
        let mut last_error = self.0.connection_error.lock();
        match answer {
            Ok(_) => {
                *last_error = None;
                Ok(())
            }
            Err(error) => Err(format!(
                "cannot reach Kafka at {}: {}",
                self.0.settings.bootstrap_servers,
                last_error.clone().unwrap_or_else(|| error.to_string())
            )),
        }
    }

    pub(crate) fn note_connection_errors(&self) {
        let telling = raw::take_errors(&self.0.admin).into_iter().rfind(|error| error.code != Code::AllBrokersDown);
        if let Some(error) = telling {
            *self.0.connection_error.lock() = Some(error.message);
        }
    }

    /// Settles the lane's open transaction, and makes sure that its producer commits nothing more.
    pub fn fence(&self, lane: &LaneId) -> Result<(), KafkaError> {
        Ok(self.producer(lane, 1 << 20)?.init_transactions(REQUEST_TIMEOUT * 2)?)
    }
}
