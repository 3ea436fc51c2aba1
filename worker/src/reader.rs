//! Reading one partition, through consumers that many readers share.
//!
//! A consumer has one fetch in flight for each broker, and a fetch of quiet partitions waits. So partitions with a
//! backlog use a consumer that hardly waits, and move to a patient one, which costs nothing when idle, once caught up.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::Thread;
use std::time::{Duration, Instant};

use millrace_engine::Head;
use parking_lot::Mutex;
use rdkafka::error::RDKafkaErrorCode as Code;

use crate::kafka::{Consumer, is_refusal};
use crate::raw::{self, Fetch};
use crate::trouble::Trouble;
use crate::{Kafka, KafkaError};

/// In place of an offset: wherever the partition begins.
pub const OLDEST: i64 = -2;
const BATCH_RECORDS: usize = 512;
const BACKLOG_BYTES: i64 = 1 << 20;
const MAX_PREFETCH_BYTES: usize = 8 << 20;
/// How long a reader goes without a backlog before it counts as live.
const SETTLING_TIME: Duration = Duration::from_millis(500);
const RETRY_PAUSE: Duration = Duration::from_secs(1);

/// Tells a thread that one of its readers has something new.
pub struct Signal {
    raised: AtomicBool,
    thread: Thread,
}

impl Signal {
    /// A raised signal that wakes the current thread.
    pub fn new() -> Arc<Self> {
        Arc::new(Self { raised: AtomicBool::new(true), thread: std::thread::current() })
    }

    pub fn raise(&self) {
        self.raised.store(true, Ordering::SeqCst);
        self.thread.unpark();
    }

    pub fn is_raised(&self) -> bool {
        self.raised.load(Ordering::Relaxed)
    }

    pub fn take(&self) -> bool {
        self.is_raised() && self.raised.swap(false, Ordering::SeqCst)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Kind {
    live: bool,
    prefetch_bytes: usize,
}

struct Pooled {
    kind: Kind,
    consumer: Arc<Consumer>,
    held: HashSet<(String, u32)>,
}

/// The consumers of one thread.
pub struct Consumers {
    kafka: Kafka,
    budget_bytes: usize,
    pool: Mutex<Pool>,
}

struct Pool {
    prefetch_bytes: usize,
    members: Vec<Pooled>,
}

impl Consumers {
    pub fn new(kafka: Kafka, budget_bytes: usize) -> Arc<Self> {
        let pool = Mutex::new(Pool { prefetch_bytes: 0, members: Vec::new() });
        let consumers = Self { kafka, budget_bytes, pool };
        consumers.share_among(1);
        Arc::new(consumers)
    }

    /// Divides the budget. Shares come in a few sizes, since a change moves every reader to another consumer.
    pub fn share_among(&self, readers: usize) {
        let share = (self.budget_bytes / readers.max(1)).clamp(64 << 10, MAX_PREFETCH_BYTES);
        self.pool.lock().prefetch_bytes = 1 << share.ilog2();
    }

    /// Serves the consumers' own events, and closes those that are no longer of use.
    pub fn tend(&self) {
        let Pool { prefetch_bytes, members } = &mut *self.pool.lock();
        let mut spare_kinds = Vec::new();
        members.retain(|member| {
            while member.consumer.poll(Duration::ZERO).is_some() {}
            let first_spare = member.kind.prefetch_bytes == *prefetch_bytes && !spare_kinds.contains(&member.kind);
            if member.held.is_empty() {
                spare_kinds.push(member.kind);
            }
            !member.held.is_empty() || first_spare
        });
    }

    fn kind(&self, live: bool) -> Kind {
        Kind { live, prefetch_bytes: self.pool.lock().prefetch_bytes }
    }

    fn hold(&self, kind: Kind, partition: &(String, u32)) -> Result<Arc<Consumer>, KafkaError> {
        let members = &mut self.pool.lock().members;
        if let Some(member) = members.iter_mut().find(|member| member.kind == kind && !member.held.contains(partition))
        {
            member.held.insert(partition.clone());
            return Ok(member.consumer.clone());
        }
        let wait = Duration::from_millis(if kind.live { 100 } else { 5 });
        let consumer = Arc::new(self.kafka.consumer(kind.prefetch_bytes, wait)?);
        members.push(Pooled { kind, consumer: consumer.clone(), held: HashSet::from([partition.clone()]) });
        Ok(consumer)
    }

    fn let_go(&self, consumer: &Arc<Consumer>, partition: &(String, u32)) {
        for member in self.pool.lock().members.iter_mut().filter(|member| Arc::ptr_eq(&member.consumer, consumer)) {
            member.held.remove(partition);
        }
    }
}

/// The committed records of one partition, in order, from an offset on. It never skips any.
pub struct Reader {
    consumers: Arc<Consumers>,
    partition: (String, u32),
    fetch: Option<Fetch<Consumer>>,
    holder: Option<(Arc<Consumer>, Kind)>,
    /// Raised when the queue may hold something.
    arrived: Arc<Signal>,
    owner: Arc<Signal>,
    next: i64,
    /// The high watermark, once this reader has heard from the broker.
    end: Option<i64>,
    /// The broker had nothing after `next`, perhaps because a transaction is open.
    at_stable_end: bool,
    record_bytes: i64,
    last_backlog: Instant,
    trouble: Option<(Trouble, Instant)>,
}

impl Reader {
    pub fn new(consumers: &Arc<Consumers>, topic: &str, partition: u32, offset: i64, owner: &Arc<Signal>) -> Self {
        let mut reader = Self {
            consumers: consumers.clone(),
            partition: (topic.to_owned(), partition),
            fetch: None,
            holder: None,
            arrived: Signal::new(),
            owner: owner.clone(),
            next: offset,
            end: None,
            at_stable_end: false,
            record_bytes: 0,
            last_backlog: Instant::now(),
            trouble: None,
        };
        reader.tend(Instant::now());
        reader
    }

    #[inline]
    pub fn peek(&mut self) -> Head<'_> {
        if !self.head().is_some_and(raw::Message::is_record) {
            self.fill();
        }
        match self.head() {
            Some(message) => Head::Record(message.record()),
            None if self.is_caught_up() => Head::CaughtUp { next_offset: self.next },
            None => Head::Lagging,
        }
    }

    #[inline]
    pub fn advance(&mut self) {
        if let Some(passed) = self.fetch.as_mut().and_then(|fetch| fetch.messages.pop()) {
            self.next = passed.offset() + 1;
            self.at_stable_end = false;
        }
    }

    pub fn coming_keys(&self) -> impl Iterator<Item = &[u8]> {
        self.fetch.iter().flat_map(|fetch| fetch.messages.iter().rev()).filter_map(raw::Message::key)
    }

    /// Everything before this offset has been passed.
    pub fn next_offset(&self) -> i64 {
        self.next
    }

    pub fn topic(&self) -> &str {
        &self.partition.0
    }

    /// `None` until the broker has answered.
    pub fn lag_from(&self, offset: i64) -> Option<u64> {
        let end = self.fetch.as_ref().map_or(-1, Fetch::high_watermark).max(self.end.unwrap_or(-1));
        (end >= 0).then(|| (end - offset).max(0) as u64)
    }

    /// Whether enough is waiting that throughput matters more than latency.
    pub fn has_backlog(&self) -> bool {
        let behind = self.end.map_or(0, |end| end - self.next);
        (!self.at_stable_end || self.head().is_some()) && behind.saturating_mul(self.record_bytes) > BACKLOG_BYTES
    }

    pub fn trouble(&self) -> Option<&Trouble> {
        self.trouble.as_ref().map(|(trouble, _)| trouble)
    }

    /// Starts fetching, again after trouble, and on the consumer that suits the reader now.
    pub fn tend(&mut self, now: Instant) {
        if self.has_backlog() {
            self.last_backlog = now;
        }
        let kind = self.consumers.kind(now.saturating_duration_since(self.last_backlog) > SETTLING_TIME);
        let wanted = match (&self.holder, &self.trouble) {
            (Some((_, held)), _) => *held != kind,
            (None, Some((Trouble::Passing(_), since))) => now.saturating_duration_since(*since) > RETRY_PAUSE,
            (None, trouble) => trouble.is_none(),
        };
        if wanted && let Err(error) = self.start(kind) {
            self.give_up(error.into());
        }
    }

    fn start(&mut self, kind: Kind) -> Result<(), KafkaError> {
        self.stop();
        let consumer = &self.holder.insert((self.consumers.hold(kind, &self.partition)?, kind)).0;
        let signals = [self.arrived.clone(), self.owner.clone()];
        let wake = Box::new(move || signals.iter().for_each(|signal| signal.raise()));
        self.fetch = Some(Fetch::start(consumer, &self.partition.0, self.partition.1 as i32, self.next, wake)?);
        Ok(())
    }

    fn stop(&mut self) {
        if self.head().is_some() || self.fetch.as_ref().is_some_and(|fetch| fetch.queued() > 0) {
            self.at_stable_end = false;
        }
        self.fetch = None;
        if let Some((consumer, _)) = self.holder.take() {
            self.consumers.let_go(&consumer, &self.partition);
        }
    }

    fn give_up(&mut self, trouble: Trouble) {
        self.stop();
        self.trouble = Some((trouble, Instant::now()));
    }

    #[inline]
    fn head(&self) -> Option<&raw::Message> {
        self.fetch.as_ref()?.messages.last()
    }

    fn is_caught_up(&self) -> bool {
        self.trouble.is_none() && (self.at_stable_end || self.end.is_some_and(|end| self.next >= end))
    }

    /// Brings a record to the head, if there is one.
    fn fill(&mut self) {
        while let Some(fetch) = &mut self.fetch {
            if let Some(head) = fetch.messages.last() {
                if head.is_record() {
                    return;
                }
                let (error, offset) = (head.error(), head.offset());
                fetch.messages.pop();
                if error.code != Code::PartitionEOF {
                    let trouble = self.explain(error);
                    return self.give_up(trouble);
                }
                (self.next, self.at_stable_end) = (self.next.max(offset), true);
                continue;
            }
            if !self.arrived.take() {
                return;
            }
            fetch.refill(BATCH_RECORDS);
            match fetch.messages.last() {
                Some(head) => {
                    // The queue only signals when it was empty.
                    self.arrived.raised.store(true, Ordering::Relaxed);
                    if head.is_record() {
                        self.record_bytes = head.size() as i64 + 64;
                    }
                    if head.is_record() || head.error().code == Code::PartitionEOF {
                        (self.end, self.trouble) = (Some(fetch.high_watermark()), None);
                    }
                }
                None => {
                    self.next = self.next.max(fetch.position());
                    self.end = self.end.map(|end| end.max(fetch.high_watermark()));
                }
            }
        }
    }

    fn explain(&self, error: raw::Error) -> Trouble {
        let ((topic, partition), next) = (&self.partition, self.next);
        let lasting = |cause: String| Trouble::at(topic, *partition, next, cause);
        match error.code {
            // librdkafka had remembered an earlier beginning, or retention has just moved it.
            Code::AutoOffsetReset | Code::OffsetOutOfRange if next == OLDEST => {
                Trouble::Passing(format!("the beginning of topic '{topic}' partition {partition} has just moved"))
            }
            Code::AutoOffsetReset | Code::OffsetOutOfRange | Code::LogTruncation => lasting(format!(
                "offset {next} is no longer in the partition: retention or someone deleted records that were not read yet, \
                 or the topic was recreated. Nothing was skipped. To go on without them, stop the topology and move its offsets"
            )),
            // librdkafka would go on with the next batch.
            Code::BadMessage | Code::BadCompression | Code::NotImplemented => lasting(format!(
                "a batch of records cannot be read ({error}). Restart the topology to retry, or move its offsets past the batch"
            )),
            code if is_refusal(code) => {
                lasting(format!("Kafka refuses to let us read ({error}). Grant it, then restart the topology"))
            }
            _ => Trouble::Passing(format!("cannot read topic '{topic}' partition {partition}: {error}")),
        }
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.stop();
    }
}
