//! Keeps one local store in step with the topic that feeds it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use millrace_engine::{GlobalLoader, Halt, Head, NodeCounts};
use millrace_protocol::Failure;
use millrace_statestore::{Changes, Checkpoint};

use crate::reader::{Consumers, Reader, Signal};
use crate::stores::{Claim, Freshness};
use crate::trouble::Trouble;
use crate::wall_ms;

const HOUR_MS: i64 = 3_600_000;
/// Kafka keeps a tombstone for a day; a copy that has missed some would keep rows that were deleted.
const MAX_AGE_MS: i64 = 20 * HOUR_MS;
const RETRY_PAUSE: Duration = Duration::from_secs(5);
/// How long records are gathered while more are waiting. RocksDB takes one large sorted batch far faster than many small.
const GATHERING_TIME: Duration = Duration::from_secs(1);

pub fn is_too_old(checkpoint: &Checkpoint) -> bool {
    !checkpoint.offsets.is_empty() && wall_ms() - checkpoint.as_of_ms > MAX_AGE_MS
}

pub struct Follower {
    pub claim: Claim,
    topic: String,
    /// A changelog's one partition, or all of a global table's.
    partitions: Vec<u32>,
    /// Made at the first step, since a store that is up to date needs none.
    readers: Vec<Reader>,
    /// Turns a global table's records into rows. A changelog holds store bytes already.
    loader: Option<GlobalLoader>,
    checkpoint: Checkpoint,
    pub caught_up: bool,
    pub trouble: Option<Trouble>,
    /// Read, and not yet in the store.
    changes: Changes,
    applied_at: Instant,
}

impl Follower {
    /// A store with no checkpoint begins at `starts`.
    pub fn new(
        mut claim: Claim,
        topic: String,
        partitions: Vec<u32>,
        starts: &[i64],
        loader: Option<GlobalLoader>,
    ) -> Result<Self, Trouble> {
        if is_too_old(&claim.store.checkpoint()) {
            claim.empty()?;
        }
        let mut checkpoint = claim.store.checkpoint();
        if checkpoint.offsets.is_empty() {
            checkpoint.as_of_ms = wall_ms();
        }
        checkpoint.offsets.extend(starts.iter().skip(checkpoint.offsets.len()));
        Ok(Self {
            claim,
            topic,
            partitions,
            readers: Vec::new(),
            loader,
            checkpoint,
            caught_up: false,
            trouble: None,
            changes: Changes::default(),
            applied_at: Instant::now(),
        })
    }

    /// Everything before this offset of the first partition is in the store.
    pub fn applied(&self) -> i64 {
        self.checkpoint.offsets[0]
    }

    /// A standby that has failed tries again by itself. A global table waits until its tasks are restarted.
    pub fn must_start_over(&self) -> bool {
        let retries = self.loader.is_none() && self.has_failed() && self.applied_at.elapsed() > RETRY_PAUSE;
        retries || is_too_old(&self.checkpoint) || self.claim.store.check().is_err()
    }

    /// The topology of a global table, and what was loaded since this was last called.
    pub fn take_counts(&mut self) -> Option<(&str, NodeCounts)> {
        let loader = self.loader.as_mut()?;
        let counts = loader.take_counts();
        Some((loader.topology(), counts))
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.trouble, Some(Trouble::Lasting(_) | Trouble::Damaged(_) | Trouble::Disk(_)))
    }

    pub fn partitions(&self) -> usize {
        self.partitions.len()
    }

    pub fn lag(&self) -> Option<u64> {
        if self.trouble.is_some() {
            return None;
        }
        if self.caught_up {
            return Some(0);
        }
        let lags = self.readers.iter().zip(&self.checkpoint.offsets).map(|(reader, offset)| reader.lag_from(*offset));
        lags.sum::<Option<u64>>().filter(|_| !self.readers.is_empty())
    }

    /// Reads what has been fetched, up to `max_bytes`, and tells whether there was anything.
    pub fn step(&mut self, consumers: &Arc<Consumers>, signal: &Arc<Signal>, max_bytes: usize) -> bool {
        if self.has_failed() || is_too_old(&self.checkpoint) {
            return false;
        }
        if self.readers.is_empty() {
            let reader =
                |(partition, offset): (&u32, &i64)| Reader::new(consumers, &self.topic, *partition, *offset, signal);
            self.readers = self.partitions.iter().zip(&self.checkpoint.offsets).map(reader).collect();
        }
        let before = self.offsets();
        self.trouble = self.read(max_bytes).err();
        let offsets = self.offsets();
        let moved = offsets != before;
        let is_gathering = !self.caught_up && self.trouble.is_none() && self.applied_at.elapsed() < GATHERING_TIME;
        if !is_gathering || self.changes.memory_bytes() >= max_bytes {
            self.apply(offsets);
        }
        if self.has_failed() {
            tracing::warn!(topic = self.topic, partitions = ?self.partitions, "a local store cannot follow its topic");
            self.claim.set(Freshness::Loading);
        }
        moved
    }

    fn offsets(&self) -> Vec<i64> {
        self.readers.iter().map(Reader::next_offset).collect()
    }

    fn apply(&mut self, offsets: Vec<i64>) {
        let now_ms = wall_ms();
        if offsets != self.checkpoint.offsets || (self.caught_up && now_ms - self.checkpoint.as_of_ms > HOUR_MS) {
            let checkpoint =
                Checkpoint { offsets, as_of_ms: if self.caught_up { now_ms } else { self.checkpoint.as_of_ms } };
            match self.claim.store.apply(&self.changes, checkpoint.clone()) {
                Ok(()) => self.checkpoint = checkpoint,
                // The readers have gone past what was not stored.
                Err(error) => (self.trouble, self.caught_up, self.readers) = (Some(error.into()), false, Vec::new()),
            }
        }
        if self.caught_up {
            self.changes = Changes::default()
        } else {
            self.changes.clear()
        }
        self.applied_at = Instant::now();
    }

    fn read(&mut self, max_bytes: usize) -> Result<(), Trouble> {
        let (now, changes) = (Instant::now(), &mut self.changes);
        self.caught_up = false;
        let mut all_caught_up = true;
        for (reader, &partition) in self.readers.iter_mut().zip(&self.partitions) {
            reader.tend(now);
            all_caught_up &= loop {
                let record = match reader.peek() {
                    Head::Record(record) if changes.memory_bytes() < max_bytes => record,
                    head => break matches!(head, Head::CaughtUp { .. }),
                };
                match &mut self.loader {
                    None => changes.push(record.key.unwrap_or_default(), record.value),
                    Some(loader) => loader.load(&record, partition, changes).map_err(|halt| match halt {
                        Halt::Record(failure) => Trouble::Lasting(Box::new(Failure {
                            cause: failure.cause,
                            node: Some(failure.node),
                            topic: Some(self.topic.clone()),
                            partition: Some(partition),
                            offset: Some(record.offset),
                        })),
                        Halt::Outage(reason) => Trouble::Passing(reason),
                        Halt::Store(error) => error.into(),
                    })?,
                }
                reader.advance();
            };
            if let Some(trouble) = reader.trouble() {
                return Err(trouble.clone());
            }
        }
        self.caught_up = all_caught_up;
        Ok(())
    }
}
