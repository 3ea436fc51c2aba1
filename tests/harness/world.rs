use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Display,
    sync::{
        LazyLock, Mutex,
        atomic::{AtomicU32, Ordering},
    },
    time::{Duration, Instant},
};

use futures::executor::block_on;
use millrace_localkafka::{LocalKafka, Options};
use rdkafka::{
    ClientConfig, ClientContext, Message, Offset, TopicPartitionList,
    admin::{AdminClient, AdminOptions, AlterConfig, ConfigSource, NewTopic, ResourceSpecifier, TopicReplication},
    client::DefaultClientContext,
    consumer::{BaseConsumer, Consumer},
    error::KafkaError,
    message::Headers,
    producer::{BaseProducer, BaseRecord, DeliveryResult, Producer, ProducerContext},
};
use serde_json::Value;

use super::{Node, PATIENCE, eventually, such_that};

static SHARED_KAFKA: LazyLock<LocalKafka> = LazyLock::new(|| LocalKafka::start(Options::default()).unwrap());

/// One test's part of a Kafka cluster: a prefix and topic names that no other test has.
pub struct World {
    pub brokers: String,
    pub prefix: String,
    pub admin: AdminClient<DefaultClientContext>,
    producer: BaseProducer<Failures>,
}

#[derive(Default)]
struct Failures(Mutex<Vec<KafkaError>>);

impl ClientContext for Failures {}

impl ProducerContext for Failures {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        self.0.lock().unwrap().extend(result.as_ref().err().map(|(error, _)| error.clone()));
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub partition: i32,
    pub offset: i64,
    pub timestamp: i64,
    pub key: Option<String>,
    /// Parsed if it is JSON, and otherwise as text.
    pub value: Value,
    pub headers: BTreeMap<String, String>,
}

impl World {
    /// On the broker that tests share, which none may stop or reconfigure.
    pub fn new() -> Self {
        Self::on(&SHARED_KAFKA)
    }

    pub fn on(kafka: &LocalKafka) -> Self {
        static WORLDS: AtomicU32 = AtomicU32::new(0);
        let brokers = kafka.bootstrap_servers();
        let mut producer = client_config(&brokers);
        producer
            .set("partitioner", "murmur2_random")
            .set("enable.idempotence", "true")
            .set("queue.buffering.max.messages", "0");
        Self {
            prefix: format!("m{}", WORLDS.fetch_add(1, Ordering::Relaxed)),
            admin: client_config(&brokers).create().unwrap(),
            producer: producer.create_with_context(Failures::default()).unwrap(),
            brokers,
        }
    }

    pub fn client_config(&self) -> ClientConfig {
        client_config(&self.brokers)
    }

    /// A node with these further flags, once it is healthy.
    pub fn node(&self, flags: &[&str]) -> Node {
        let node = self.launch(flags);
        node.await_healthy();
        node
    }

    /// A node that may not come up.
    pub fn launch(&self, flags: &[&str]) -> Node {
        Node::launch(&[&["--bootstrap-servers", &self.brokers, "--prefix", &self.prefix], flags].concat())
    }

    /// This test's name for a topic, which is not created.
    pub fn name(&self, topic: &str) -> String {
        format!("{topic}.{}", self.prefix)
    }

    /// Creates a topic, and gives its full name.
    pub fn topic(&self, topic: &str, partitions: i32) -> String {
        self.topic_with(topic, partitions, &[])
    }

    pub fn topic_with(&self, topic: &str, partitions: i32, settings: &[(&str, &str)]) -> String {
        let name = self.name(topic);
        self.create_topic(&name, partitions, settings);
        name
    }

    /// Under exactly this name.
    pub fn create_topic(&self, name: &str, partitions: i32, settings: &[(&str, &str)]) {
        let new =
            NewTopic { config: settings.to_vec(), ..NewTopic::new(name, partitions, TopicReplication::Fixed(-1)) };
        block_on(self.admin.create_topics([&new], &AdminOptions::new())).unwrap().remove(0).unwrap();
        eventually("the new topic", || self.partitions(name).ok_or("none"));
    }

    /// Every topic on the broker, other tests' too, with its partition count.
    pub fn topics(&self) -> BTreeMap<String, usize> {
        let metadata = self.admin.inner().fetch_metadata(None, PATIENCE).unwrap();
        metadata.topics().iter().map(|topic| (topic.name().to_owned(), topic.partitions().len())).collect()
    }

    pub fn partitions(&self, topic: &str) -> Option<usize> {
        self.topics().remove(topic)
    }

    /// The topics that this world's nodes made for themselves.
    pub fn internal_topics(&self) -> Vec<String> {
        self.topics().into_keys().filter(|name| name.starts_with(&format!("{}-", self.prefix))).collect()
    }

    pub fn topic_setting(&self, topic: &str, setting: &str) -> String {
        let answer = block_on(self.admin.describe_configs([&ResourceSpecifier::Topic(topic)], &AdminOptions::new()));
        answer.unwrap().remove(0).unwrap().get(setting).unwrap().value.clone().unwrap()
    }

    /// The topic's other settings stay.
    pub fn set_topic_setting(&self, topic: &str, setting: &str, value: &str) {
        let (resource, options) = (ResourceSpecifier::Topic(topic), AdminOptions::new());
        let before = block_on(self.admin.describe_configs([&resource], &options)).unwrap().remove(0).unwrap();
        let own = before.entries.iter().filter(|entry| entry.source == ConfigSource::DynamicTopic);
        let entries = own.filter_map(|entry| Some((entry.name.as_str(), entry.value.as_deref()?))).collect();
        let change = AlterConfig { specifier: resource, entries }.set(setting, value);
        block_on(self.admin.alter_configs([&change], &options)).unwrap().remove(0).unwrap();
        eventually("the new setting", || such_that(self.topic_setting(topic, setting), |now| now == value));
    }

    /// Writes keys and values as text, placed as Java's producer would place them, and waits for the broker.
    pub fn produce(&self, topic: &str, records: impl IntoIterator<Item = (impl Display, impl Display)>) {
        let records: Vec<_> = records.into_iter().map(|(key, value)| (key.to_string(), value.to_string())).collect();
        self.send(
            records.iter().map(|(key, value)| BaseRecord::to(topic).key(key.as_bytes()).payload(value.as_bytes())),
        );
    }

    /// For records with a partition, a timestamp, headers or no value.
    pub fn send<'a>(&self, records: impl IntoIterator<Item = BaseRecord<'a, [u8], [u8]>>) {
        for record in records {
            self.producer.send(record).map_err(|(error, _)| error).unwrap();
        }
        // A test may be restarting the brokers meanwhile.
        self.producer.flush(PATIENCE * 3).unwrap();
        assert_eq!(*self.producer.context().0.lock().unwrap(), []);
    }

    /// What a read-committed consumer sees now, by partition and offset. A missing topic has nothing.
    pub fn read(&self, topic: &str) -> Vec<Record> {
        let consumer: BaseConsumer = (self.client_config())
            .set("group.id", "tests")
            .set("enable.auto.commit", "false")
            .set("enable.partition.eof", "true")
            .set("isolation.level", "read_committed")
            .set("fetch.wait.max.ms", "10")
            .set("fetch.queue.backoff.ms", "10")
            .create()
            .unwrap();
        let mut unfinished: BTreeSet<i32> = (0..self.partitions(topic).unwrap_or(0) as i32).collect();
        let mut assignment = TopicPartitionList::new();
        for &partition in &unfinished {
            assignment.add_partition_offset(topic, partition, Offset::Beginning).unwrap();
        }
        consumer.assign(&assignment).unwrap();
        let (mut records, began) = (Vec::new(), Instant::now());
        while !unfinished.is_empty() {
            assert!(began.elapsed() < PATIENCE, "partitions {unfinished:?} of {topic} did not end");
            match consumer.poll(Duration::from_millis(100)) {
                Some(Ok(message)) => records.push(Record::of(&message)),
                Some(Err(KafkaError::PartitionEOF(partition))) => _ = unfinished.remove(&partition),
                // The client retries by itself.
                Some(Err(_)) | None => {}
            }
        }
        records.sort_by_key(|record| (record.partition, record.offset));
        records
    }

    /// All that is committed, once that is at least `count` records.
    #[track_caller]
    pub fn await_records(&self, topic: &str, count: usize) -> Vec<Record> {
        let enough = || such_that(self.read(topic), |records| records.len() >= count).map_err(|records| records.len());
        eventually(&format!("{count} records in {topic}"), enough)
    }
}

impl Record {
    fn of(message: &impl Message) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let parse = |bytes| serde_json::from_slice(bytes).unwrap_or_else(|_| text(bytes).into());
        let headers = message.headers().into_iter().flat_map(Headers::iter);
        Self {
            partition: message.partition(),
            offset: message.offset(),
            timestamp: message.timestamp().to_millis().unwrap_or(-1),
            key: message.key().map(text),
            value: message.payload().map_or(Value::Null, parse),
            headers: headers.map(|header| (header.key.to_owned(), text(header.value.unwrap_or_default()))).collect(),
        }
    }
}

fn client_config(brokers: &str) -> ClientConfig {
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", brokers).set("reconnect.backoff.max.ms", "500").set("retry.backoff.ms", "20");
    config
}
