//! Reads a bounded page of committed records. Each partition keeps its order; timestamps decide between partitions.

use std::collections::VecDeque;
use std::ops::{ControlFlow, Range};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rdkafka::error::RDKafkaErrorCode as Code;

use super::{Browser, Cursor, Error, Page, Record};
use crate::kafka::Consumer;
use crate::raw::{Fetch, Message};
use crate::{Kafka, KafkaError};

/// What one request holds at once, shared among its partitions. Each may hold one record whatever its size.
const MAX_HELD_RECORDS: usize = 40_000;
const MAX_HELD_BYTES: usize = 16 << 20;
const PARTITIONS_AT_ONCE: usize = 32;
const PREFETCH_BYTES: usize = 2 << 20;
const TIMEOUT: Duration = Duration::from_secs(10);

/// Consecutive records of one partition.
#[derive(Default)]
struct Run {
    records: VecDeque<Record>,
    bytes: usize,
}

#[derive(Clone, Copy)]
struct Share {
    records: usize,
    bytes: usize,
}

impl Share {
    fn of(limit: usize, partitions: usize) -> Self {
        let partitions = partitions.max(1);
        Self { records: limit.min(MAX_HELD_RECORDS / partitions).max(1), bytes: MAX_HELD_BYTES / partitions }
    }
}

impl Run {
    fn push(&mut self, record: Record) {
        self.bytes += size(&record);
        self.records.push_back(record);
    }

    fn is_full(&self, share: Share) -> bool {
        self.records.len() >= share.records || self.bytes >= share.bytes
    }

    /// Drops the oldest records that a full run can do without.
    fn keep_newest(&mut self, share: Share) {
        while let Some(oldest) = self.records.front().map(size)
            && (self.records.len() > share.records || self.bytes - oldest >= share.bytes)
        {
            self.bytes -= oldest;
            self.records.pop_front();
        }
    }
}

impl Browser {
    /// [`Browser::after`] with a cursor, and [`Browser::newest`] without.
    pub fn page(
        &self,
        topic: &str,
        partition: Option<u32>,
        after: Option<&Cursor>,
        limit: usize,
    ) -> Result<Page, Error> {
        after.map_or_else(|| self.newest(topic, partition, limit), |cursor| self.after(topic, partition, cursor, limit))
    }

    /// Up to `limit` of the last records, the newest first.
    pub fn newest(&self, topic: &str, partition: Option<u32>, limit: usize) -> Result<Page, Error> {
        let extents = self.extents(topic, partition)?;
        let share = Share::of(limit, extents.iter().filter(|extent| extent.start < extent.end).count());
        let mut runs: Vec<Run> = extents.iter().map(|_| Run::default()).collect();
        let mut reader = Reader::new(&self.kafka, topic);
        // Markers, aborted records and compaction leave gaps, so each round looks further back.
        let (mut seen, mut depth) = (0, share.records as i64 + 16);
        loop {
            let ranges: Vec<_> = (extents.iter().zip(&runs))
                .map(|(extent, run)| {
                    let end = if run.is_full(share) { extent.start } else { extent.end - seen };
                    (extent.partition, (extent.end - depth).max(extent.start)..end)
                })
                .collect();
            if ranges.iter().all(|(_, range)| range.is_empty()) {
                break;
            }
            let mut earlier: Vec<Run> = extents.iter().map(|_| Run::default()).collect();
            reader.read(&ranges, |index, record| {
                earlier[index].push(record);
                earlier[index].keep_newest(share);
                ControlFlow::Continue(())
            })?;
            for (run, mut earlier) in runs.iter_mut().zip(earlier) {
                run.records.drain(..).for_each(|record| earlier.push(record));
                earlier.keep_newest(share);
                *run = earlier;
            }
            (seen, depth) = (depth, depth.saturating_mul(8));
        }
        let newest = || runs.iter_mut().max_by_key(|run| run.records.back().map(|r| r.timestamp))?.records.pop_back();
        let records = std::iter::from_fn(newest).take(limit).collect();
        Ok(Page { records, next: extents.iter().map(|extent| (extent.partition, extent.end)).collect() })
    }

    /// Up to `limit` records from `cursor` on, the oldest first. A partition that it lacks is read from its start.
    pub fn after(&self, topic: &str, partition: Option<u32>, cursor: &Cursor, limit: usize) -> Result<Page, Error> {
        let ranges: Vec<_> = (self.extents(topic, partition)?.into_iter())
            .map(|extent| {
                let from = cursor.get(&extent.partition).map_or(extent.start, |&from| from.max(extent.start));
                (extent.partition, from..extent.end)
            })
            .collect();
        let share = Share::of(limit, ranges.iter().filter(|(_, range)| !range.is_empty()).count());
        let mut runs: Vec<Run> = ranges.iter().map(|_| Run::default()).collect();
        let mut next: Cursor = ranges.iter().map(|(partition, range)| (*partition, range.end)).collect();
        Reader::new(&self.kafka, topic).read(&ranges, |index, record| {
            if runs[index].is_full(share) {
                next.insert(record.partition, record.offset);
                return ControlFlow::Break(());
            }
            runs[index].push(record);
            ControlFlow::Continue(())
        })?;
        let oldest = || {
            let waiting = runs.iter_mut().filter(|run| !run.records.is_empty());
            waiting.min_by_key(|run| run.records[0].timestamp)?.records.pop_front()
        };
        let records = std::iter::from_fn(oldest).take(limit).collect();
        next.extend(runs.iter().filter_map(|run| run.records.front()).map(|record| (record.partition, record.offset)));
        Ok(Page { records, next })
    }
}

struct Reader<'a> {
    kafka: &'a Kafka,
    topic: &'a str,
    deadline: Instant,
}

impl<'a> Reader<'a> {
    fn new(kafka: &'a Kafka, topic: &'a str) -> Self {
        Self { kafka, topic, deadline: Instant::now() + TIMEOUT }
    }

    /// Shows `visit` the records of each range, with the range's index, until it breaks that range off.
    fn read(
        &mut self,
        ranges: &[(u32, Range<i64>)],
        mut visit: impl FnMut(usize, Record) -> ControlFlow<()>,
    ) -> Result<(), KafkaError> {
        let wanted: Vec<_> = ranges.iter().enumerate().filter(|(_, (_, range))| !range.is_empty()).collect();
        if wanted.is_empty() {
            return Ok(());
        }
        let consumer = Arc::new(self.kafka.consumer(PREFETCH_BYTES, Duration::from_millis(10))?);
        let (wake, woken) = crossbeam_channel::bounded(1);
        for group in wanted.chunks(PARTITIONS_AT_ONCE) {
            let mut open: Vec<(usize, Fetch<Consumer>)> = Vec::new();
            for (index, (partition, range)) in group {
                let wake = wake.clone();
                let wake = Box::new(move || wake.try_send(()).unwrap_or(()));
                open.push((*index, Fetch::start(&consumer, self.topic, *partition as i32, range.start, wake)?));
            }
            while let Some((index, mut fetch)) = open.pop() {
                let (partition, range) = &ranges[index];
                while self.pass_on(&mut fetch, *partition, range.end, |record| visit(index, record))?.is_continue() {
                    if Instant::now() > self.deadline {
                        return Err(KafkaError::Unavailable(format!("reading '{}' took too long", self.topic)));
                    }
                    if fetch.queued() == 0 {
                        let _ = woken.recv_timeout(Duration::from_millis(100));
                        // Serves the client's own events, such as the request for an OAuth token.
                        consumer.poll(Duration::ZERO);
                    }
                }
            }
        }
        Ok(())
    }

    fn pass_on(
        &self,
        fetch: &mut Fetch<Consumer>,
        partition: u32,
        end: i64,
        mut visit: impl FnMut(Record) -> ControlFlow<()>,
    ) -> Result<ControlFlow<()>, KafkaError> {
        fetch.refill(500);
        while let Some(message) = fetch.messages.pop() {
            if !message.is_record() {
                return match message.error() {
                    // The second: retention has just taken what was to be read.
                    error if matches!(error.code, Code::PartitionEOF | Code::AutoOffsetReset) => {
                        Ok(ControlFlow::Break(()))
                    }
                    error => Err(KafkaError::about(&format!("topic '{}'", self.topic), error.code)),
                };
            }
            if message.offset() >= end || visit(copy(&message, partition)).is_break() || message.offset() == end - 1 {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(()))
    }
}

fn copy(message: &Message, partition: u32) -> Record {
    let raw = message.record();
    let mut headers = Vec::new();
    raw.headers.for_each(&mut |name, value| {
        headers.push((String::from_utf8_lossy(name).into_owned(), value.map(<[u8]>::to_vec)));
    });
    let (key, value) = (raw.key.map(<[u8]>::to_vec), raw.value.map(<[u8]>::to_vec));
    Record { partition, offset: raw.offset, timestamp: raw.timestamp, key, value, headers }
}

fn size(record: &Record) -> usize {
    let parts = [&record.key, &record.value].into_iter().chain(record.headers.iter().map(|(_, value)| value));
    parts.flatten().map(Vec::len).sum()
}
