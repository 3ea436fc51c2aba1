//! Topics as a person looks at them: listed, read a page at a time, and written to. Every call blocks.

mod read;

use std::collections::BTreeMap;
use std::time::Duration;

use parking_lot::Mutex;
use rdkafka::error::{KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseProducer, BaseRecord, DeliveryResult, Producer, ProducerContext};
use rdkafka::{ClientContext, Message};

use crate::{Kafka, KafkaError, NewTopicSpec, OffsetQuery};

const MAX_TOPIC_NAME_BYTES: usize = 249;
const PRODUCE_TIMEOUT_MS: &str = "10000";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there is no topic '{0}'; GET /topics lists them, and POST /topics creates one")]
    NoSuchTopic(String),
    #[error("the topic '{0}' already exists")]
    TopicExists(String),
    #[error("'{0}' is the name of an internal topic; choose another")]
    Internal(String),
    #[error("{0}")]
    Rejected(String),
    #[error("{0}")]
    Unavailable(String),
}

impl From<KafkaError> for Error {
    fn from(error: KafkaError) -> Self {
        match error {
            KafkaError::Unavailable(_) => Self::Unavailable(error.to_string()),
            KafkaError::Rejected(_) => Self::Rejected(error.to_string()),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Record {
    pub partition: u32,
    pub offset: i64,
    pub timestamp: i64,
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    pub headers: Vec<(String, Option<Vec<u8>>)>,
}

#[derive(Clone, Debug, Default)]
pub struct NewRecord {
    /// Without it, where Java's partitioner puts the key.
    pub partition: Option<u32>,
    pub timestamp: Option<i64>,
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    pub headers: Vec<(String, Option<Vec<u8>>)>,
}

/// For each partition, the next offset to read.
pub type Cursor = BTreeMap<u32, i64>;

#[derive(Clone, Debug, Default)]
pub struct Page {
    pub records: Vec<Record>,
    /// Where [`Browser::after`] finds the records that follow these.
    pub next: Cursor,
}

/// The offsets of a partition that a reader of committed records can reach.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    pub partition: u32,
    pub start: i64,
    pub end: i64,
}

#[derive(Clone)]
pub struct Browser {
    kafka: Kafka,
}

impl Browser {
    pub fn new(kafka: Kafka) -> Self {
        Self { kafka }
    }

    /// The users' topics, with their partition counts.
    pub fn topics(&self) -> Result<BTreeMap<String, u32>, Error> {
        let mut topics = self.kafka.topics()?;
        topics.retain(|name, _| !self.kafka.is_internal(name));
        Ok(topics)
    }

    pub fn is_internal(&self, topic: &str) -> bool {
        self.kafka.is_internal(topic)
    }

    pub fn create(&self, topic: &str, partitions: u32, compacted: bool) -> Result<(), Error> {
        if !is_legal(topic) {
            let rule = format!("a topic's name is 1 to {MAX_TOPIC_NAME_BYTES} letters, digits, '.', '_' or '-'");
            return Err(Error::Rejected(rule));
        }
        match self.partitions(topic) {
            Ok(_) => Err(Error::TopicExists(topic.to_owned())),
            Err(Error::NoSuchTopic(name)) => {
                let config = Vec::from_iter(compacted.then(|| ("cleanup.policy", "compact".to_owned())));
                Ok(self.kafka.ensure_topics(&[NewTopicSpec { name, partitions, config }])?)
            }
            Err(other) => Err(other),
        }
    }

    /// Of one partition, or of all.
    pub fn extents(&self, topic: &str, only: Option<u32>) -> Result<Vec<Extent>, Error> {
        let count = self.partitions(topic)?;
        check_partition(topic, only, count)?;
        let asked: Vec<_> = only.map_or(0..count, |only| only..only + 1).map(|partition| (topic, partition)).collect();
        let starts = self.kafka.list_offsets(&asked, OffsetQuery::Start)?;
        let ends = self.kafka.list_offsets(&asked, OffsetQuery::StableEnd)?;
        let bounds = asked.into_iter().zip(starts).zip(ends);
        Ok(bounds.map(|(((_, partition), start), end)| Extent { partition, start, end }).collect())
    }

    /// Writes the records in order, and gives each one's partition and offset.
    pub fn produce(&self, topic: &str, records: &[NewRecord]) -> Result<Vec<(u32, i64)>, Error> {
        let count = self.partitions(topic)?;
        records.iter().try_for_each(|record| check_partition(topic, record.partition, count))?;
        let producer: BaseProducer<Deliveries> = (self.kafka.client_config())
            .set("partitioner", "murmur2_random")
            .set("enable.idempotence", "true")
            .set("message.timeout.ms", PRODUCE_TIMEOUT_MS)
            .create_with_context(Deliveries::default())
            .map_err(KafkaError::from)?;
        for (index, record) in records.iter().enumerate() {
            if let Err((error, _)) = producer.send(to_send(topic, record, index)) {
                producer.context().0.lock().insert(index, Err(error));
            }
        }
        while producer.context().0.lock().len() < records.len() {
            producer.poll(Duration::from_millis(2));
        }
        let outcomes = producer.context().0.lock();
        let written: Vec<_> = outcomes.values().flatten().copied().collect();
        match outcomes.iter().find_map(|(index, outcome)| Some((index, outcome.as_ref().err()?))) {
            None => Ok(written),
            Some((index, error)) => {
                let subject = format!("{} of {} records were written; record {index}", written.len(), records.len());
                Err(KafkaError::about(&subject, error.rdkafka_error_code().unwrap_or(Code::Unknown)).into())
            }
        }
    }

    fn partitions(&self, topic: &str) -> Result<u32, Error> {
        if self.kafka.is_internal(topic) {
            return Err(Error::Internal(topic.to_owned()));
        }
        let found = if is_legal(topic) { self.kafka.describe(&[topic])?.remove(topic) } else { None };
        found.map(|info| info.partitions).ok_or_else(|| Error::NoSuchTopic(topic.to_owned()))
    }
}

fn is_legal(topic: &str) -> bool {
    (1..=MAX_TOPIC_NAME_BYTES).contains(&topic.len())
        && topic.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
        && !matches!(topic, "." | "..")
}

fn check_partition(topic: &str, partition: Option<u32>, count: u32) -> Result<(), Error> {
    match partition {
        Some(partition) if partition >= count => {
            Err(Error::Rejected(format!("'{topic}' has no partition {partition}; it has {count}, counted from 0")))
        }
        _ => Ok(()),
    }
}

/// By each record's index, where it was written. Every record gets an entry within the produce timeout.
#[derive(Default)]
struct Deliveries(Mutex<BTreeMap<usize, KafkaResult<(u32, i64)>>>);

impl ClientContext for Deliveries {}

impl ProducerContext for Deliveries {
    type DeliveryOpaque = usize;

    fn delivery(&self, result: &DeliveryResult<'_>, index: usize) {
        let outcome = result.as_ref().map(|message| (message.partition() as u32, message.offset()));
        self.0.lock().insert(index, outcome.map_err(|(error, _)| error.clone()));
    }
}

fn to_send<'a>(topic: &'a str, record: &'a NewRecord, index: usize) -> BaseRecord<'a, [u8], [u8], usize> {
    let add = |headers: OwnedHeaders, (key, value): &(String, Option<Vec<u8>>)| {
        headers.insert(Header { key, value: value.as_deref() })
    };
    BaseRecord {
        topic,
        partition: record.partition.map(|partition| partition as i32),
        payload: record.value.as_deref(),
        key: record.key.as_deref(),
        timestamp: record.timestamp,
        headers: Some(record.headers.iter().fold(OwnedHeaders::new(), add)),
        delivery_opaque: index,
    }
}
