//! The control topic as a map from names to bytes, with one writer at a time.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use millrace_engine::Head;
use millrace_protocol::{Deployment, LaneId};
use millrace_topology::Plan;
use rdkafka::producer::{BaseRecord, Producer as _};

use crate::kafka::Producer;
use crate::reader::{Consumers, Reader, Signal};
use crate::trouble::Trouble;
use crate::{Kafka, KafkaError, NewTopicSpec, OffsetQuery, raw};

/// A value is stored in chunks keyed `name#0`, `name#1` and so on, which fit a broker's default size limit.
const CHUNK_BYTES: usize = 512 << 10;
const BUFFER_BYTES: usize = 16 << 20;
const TIMEOUT: Duration = Duration::from_secs(10);

/// The topic's id and first offset, unless it is missing.
type Origin = Option<(String, i64)>;
type Chunks = BTreeMap<(String, usize), Vec<u8>>;

/// After any error it must be opened afresh.
pub struct ControlTopic {
    kafka: Kafka,
    producer: Producer,
    chunk_counts: BTreeMap<String, usize>,
    origin: Origin,
}

impl ControlTopic {
    /// Creates the topic if need be, fences its last writer, and reads all that it holds.
    pub fn open(kafka: &Kafka) -> Result<(Self, BTreeMap<String, Vec<u8>>), KafkaError> {
        let name = kafka.control_topic();
        // The only transactional id that is used again, so that each writer fences the one before.
        let producer = kafka.producer(&LaneId(name.clone()), BUFFER_BYTES)?;
        let config = [("cleanup.policy", "compact"), ("segment.bytes", "8388608")];
        let config = config.map(|(key, value)| (key, value.to_owned())).into();
        kafka.ensure_topics(&[NewTopicSpec { name: name.clone(), partitions: 1, config }])?;
        producer.init_transactions(TIMEOUT)?;

        let origin = origin(kafka)?;
        let (mut entries, mut chunk_counts) = (BTreeMap::<_, Vec<u8>>::new(), BTreeMap::new());
        for ((name, index), chunk) in read_chunks(kafka, &name)? {
            chunk_counts.insert(name.clone(), index + 1);
            entries.entry(name).or_default().extend(chunk);
        }
        Ok((Self { kafka: kafka.clone(), producer, chunk_counts, origin }, entries))
    }

    /// Fails if someone has deleted or trimmed the topic since it was opened.
    pub fn check_intact(&self) -> Result<(), KafkaError> {
        match origin(&self.kafka) {
            Ok(now) if now != self.origin => Err(KafkaError::Unavailable("it was deleted or trimmed".into())),
            _ => Ok(()),
        }
    }

    /// Makes all the changes or none. `None` deletes a name.
    pub fn write(&mut self, changes: &[(String, Option<Vec<u8>>)]) -> Result<(), KafkaError> {
        let topic = self.kafka.control_topic();
        self.producer.begin_transaction()?;
        let mut queued_bytes = 0;
        for (name, value) in changes {
            let chunks: Vec<_> = value.iter().flat_map(|value| value.chunks(CHUNK_BYTES)).collect();
            let before = self.chunk_counts.remove(name).unwrap_or(0);
            self.chunk_counts.extend(value.as_ref().map(|_| (name.clone(), chunks.len())));
            for index in 0..before.max(chunks.len()) {
                let (key, payload) = (format!("{name}#{index}"), chunks.get(index).copied());
                let record = BaseRecord { payload, ..BaseRecord::to(&topic).partition(0).key(&key) };
                self.producer.send(record).map_err(|(error, _)| error)?;
                queued_bytes += payload.map_or(0, <[u8]>::len) + 1024;
                if queued_bytes > BUFFER_BYTES / 2 {
                    self.flush()?;
                    queued_bytes = 0;
                }
            }
        }
        self.commit()
    }

    /// Commits a deployment's offsets again, so that Kafka does not expire them. None of its tasks may run until this
    /// returns or this writer has been fenced.
    pub fn keep_offsets(&mut self, deployment: &Deployment, plan: &Plan) -> Result<(), KafkaError> {
        let offsets = self.kafka.offsets_to_keep(deployment, plan)?;
        self.producer.begin_transaction()?;
        raw::send_offsets(&self.producer, &self.kafka.group_of(deployment), &offsets, TIMEOUT)?;
        self.commit()
    }

    fn flush(&self) -> Result<(), KafkaError> {
        if raw::flush(&self.producer, TIMEOUT) {
            return Ok(());
        }
        self.producer.poll(Duration::from_millis(10));
        Err(match self.producer.context().undelivered.lock().take() {
            Some((topic, code)) => KafkaError::about(&format!("writing to '{topic}'"), code),
            None => KafkaError::Unavailable("writing to the control topic timed out".into()),
        })
    }

    fn commit(&self) -> Result<(), KafkaError> {
        self.producer.poll(Duration::ZERO);
        self.flush()?;
        Ok(raw::end_transaction(&self.producer, true, TIMEOUT)?)
    }
}

fn origin(kafka: &Kafka) -> Result<Origin, KafkaError> {
    let name = kafka.control_topic();
    let Some(info) = kafka.describe(&[&name])?.remove(&name) else { return Ok(None) };
    Ok(Some((info.id, kafka.list_offsets(&[(&name, 0)], OffsetQuery::Start)?[0])))
}

fn read_chunks(kafka: &Kafka, topic: &str) -> Result<Chunks, KafkaError> {
    let offset = |query| kafka.list_offsets(&[(topic, 0)], query).map(|offsets| offsets[0]);
    let (end, mut chunks) = (offset(OffsetQuery::End)?, Chunks::new());
    if end == 0 {
        return Ok(chunks);
    }
    let (consumers, signal) = (Consumers::new(kafka.clone(), BUFFER_BYTES), Signal::new());
    let mut reader = Reader::new(&consumers, topic, 0, offset(OffsetQuery::Start)?, &signal);
    let mut progressed_at = Instant::now();
    while reader.next_offset() < end {
        if let Head::Record(record) = reader.peek() {
            let key = record.key.and_then(|key| std::str::from_utf8(key).ok()?.rsplit_once('#'));
            let Some(key) = key.and_then(|(name, index)| Some((name.to_owned(), index.parse().ok()?))) else {
                let problem = format!("topic '{topic}' holds records that are not Millrace's; choose another --prefix");
                return Err(KafkaError::Rejected(problem));
            };
            match record.value {
                Some(value) => chunks.insert(key, value.to_vec()),
                None => chunks.remove(&key),
            };
            reader.advance();
            progressed_at = Instant::now();
        } else if let Some(Trouble::Lasting(failure)) = reader.trouble() {
            return Err(KafkaError::Rejected(failure.cause.clone()));
        } else if progressed_at.elapsed() > TIMEOUT {
            return Err(KafkaError::Unavailable("reading the control topic timed out".into()));
        } else if reader.next_offset() < end {
            std::thread::park_timeout(Duration::from_millis(20));
        }
    }
    // Closing a consumer takes a while, and every grant waits for this read.
    crate::spawn("close", move || drop((reader, consumers)));
    Ok(chunks)
}
