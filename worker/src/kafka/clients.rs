//! How each librdkafka client is set up.

use std::time::Duration;

use millrace_protocol::LaneId;
use parking_lot::Mutex;
use rdkafka::admin::AdminClient;
use rdkafka::client::{Client, DefaultClientContext};
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer as _, ConsumerContext};
use rdkafka::error::RDKafkaErrorCode as Code;
use rdkafka::producer::{BaseProducer, DeliveryResult, Producer as _, ProducerContext};
use rdkafka::{ClientConfig, ClientContext, Message};

use super::{Kafka, KafkaError, KafkaSettings, is_refusal};
use crate::raw::Native;

/// The largest record that we write, where the topic allows it.
pub const MAX_RECORD_BYTES: usize = 8 << 20;
/// Just under what a topic takes by default.
pub const BATCH_BYTES: usize = 1_000_000;
/// Few enough that a partition's share is usually one batch, and that they are still in the processor's cache.
const MAX_QUEUED_RECORDS: usize = 16_000;
/// What librdkafka keeps beside a queued record's own bytes, and a usual record, together.
const QUEUED_RECORD_BYTES: usize = 600;

pub type Consumer = BaseConsumer<Events>;
pub type Producer = BaseProducer<Events>;

/// Keeps the delivery failure that says most, and logs the rest of what a client reports.
#[derive(Default)]
pub struct Events {
    pub undelivered: Mutex<Option<(String, Code)>>,
}

impl ClientContext for Events {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        // Only this line tells why there is no token. The endpoint's URL, which comes first, may hold a secret.
        match message.split_once("\": ").filter(|_| facility == "OIDC") {
            Some((_, reason)) => tracing::warn!(reason, "the OAUTHBEARER token endpoint gave no token"),
            None => tracing::debug!(target: "librdkafka", facility, message),
        }
    }

    fn error(&self, error: rdkafka::error::KafkaError, reason: &str) {
        tracing::debug!(target: "librdkafka", %error, reason);
    }
}

impl ConsumerContext for Events {}

impl ProducerContext for Events {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        let Err((error, message)) = result else { return };
        let code = error.rdkafka_error_code().unwrap_or(Code::Unknown);
        let mut kept = self.undelivered.lock();
        let bystander = matches!(code, Code::PurgeQueue | Code::PurgeInflight);
        if !bystander && kept.as_ref().is_none_or(|(_, earlier)| !is_refusal(*earlier) && is_refusal(code)) {
            *kept = Some((message.topic().to_owned(), code));
        }
    }
}

impl Native for Consumer {
    type Context = Events;

    fn native(&self) -> &Client<Events> {
        self.client()
    }
}

impl Native for Producer {
    type Context = Events;

    fn native(&self) -> &Client<Events> {
        self.client()
    }
}

impl Native for AdminClient<DefaultClientContext> {
    type Context = DefaultClientContext;

    fn native(&self) -> &Client {
        self.inner()
    }
}

/// Our defaults, then `tuning`, then the user's settings, then what correctness needs.
fn config(settings: &KafkaSettings, tuning: &[(&str, usize)], fixed: &[(&str, &str)]) -> ClientConfig {
    let mut config = ClientConfig::new();
    config
        .set("bootstrap.servers", &settings.bootstrap_servers)
        .set("client.id", &settings.prefix)
        .set("message.max.bytes", (MAX_RECORD_BYTES * 2).to_string())
        .set("retry.backoff.ms", "5")
        .set("retry.backoff.max.ms", "250")
        .set("reconnect.backoff.ms", "50")
        .set("reconnect.backoff.max.ms", "1000")
        .set("socket.nagle.disable", "true")
        .set("socket.keepalive.enable", "true")
        .set("enable.metrics.push", "false")
        .set_log_level(RDKafkaLogLevel::Error);
    config.extend(tuning.iter().map(|(key, value)| (key.to_string(), value.to_string())));
    config.extend(settings.overrides.clone());
    config.extend(fixed.iter().map(|(key, value)| (key.to_string(), value.to_string())));
    config.set("allow.auto.create.topics", "false");
    config
}

pub fn common_config(settings: &KafkaSettings) -> ClientConfig {
    config(settings, &[], &[])
}

/// For admin requests about groups. It has a group of its own, which it never joins, because librdkafka follows a null
/// pointer when a client without one is told that a coordinator is loading or has moved.
pub fn group_client(settings: &KafkaSettings) -> Result<Consumer, KafkaError> {
    let group = format!("{}-control", settings.prefix);
    let fixed = [("group.id", group.as_str()), ("enable.auto.commit", "false")];
    Ok(config(settings, &[], &fixed).create_with_context(Events::default())?)
}

impl Kafka {
    /// What any client of this cluster starts from.
    pub fn client_config(&self) -> ClientConfig {
        common_config(&self.0.settings)
    }

    /// A consumer of committed records that keeps about `prefetch_bytes` for each partition.
    pub(crate) fn consumer(&self, prefetch_bytes: usize, fetch_wait: Duration) -> Result<Consumer, KafkaError> {
        // A queue may be just under its limit when a fetch arrives, and a fetch grows as it is decompressed.
        let tuning = [
            ("queued.min.messages", (prefetch_bytes / 2 / QUEUED_RECORD_BYTES).max(16)),
            ("queued.max.messages.kbytes", (prefetch_bytes / 4 / 1024).max(16)),
            ("max.partition.fetch.bytes", (prefetch_bytes / 32).max(16 << 10)),
            ("fetch.wait.max.ms", fetch_wait.as_millis() as usize),
            ("fetch.queue.backoff.ms", 5),
            ("fetch.error.backoff.ms", 50),
        ];
        let fixed = [
            ("isolation.level", "read_committed"),
            ("auto.offset.reset", "error"),
            ("enable.auto.commit", "false"),
            ("enable.auto.offset.store", "false"),
            ("enable.partition.eof", "true"),
            ("check.crcs", "true"),
        ];
        let mut config = config(&self.0.settings, &tuning, &fixed);
        Ok(config.remove("group.id").create_with_context(Events::default())?)
    }

    pub(crate) fn producer(&self, lane: &LaneId, queue_bytes: usize) -> Result<Producer, KafkaError> {
        let tuning = [
            ("transaction.timeout.ms", 60_000),
            // Only a flush or a full batch sends: librdkafka spins while a batch that has lingered waits for its turn.
            ("linger.ms", 5_000),
            ("batch.num.messages", MAX_QUEUED_RECORDS),
            ("batch.size", BATCH_BYTES),
            ("queue.buffering.max.messages", (queue_bytes / QUEUED_RECORD_BYTES).clamp(1_000, MAX_QUEUED_RECORDS)),
            ("queue.buffering.max.kbytes", queue_bytes.max(MAX_RECORD_BYTES * 2) / 1024),
        ];
        let fixed = [
            ("transactional.id", lane.0.as_str()),
            ("delivery.report.only.error", "true"),
            // Starting over from the bootstrap servers can leave a transaction waiting on a connection that is gone.
            // A producer whose brokers have all moved is replaced instead.
            ("metadata.recovery.strategy", "none"),
        ];
        Ok(config(&self.0.settings, &tuning, &fixed).create_with_context(Events::default())?)
    }
}
