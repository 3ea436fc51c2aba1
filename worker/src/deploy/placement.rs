//! Whether a topic's keys lie where Java's partitioner would put them.

use std::time::{Duration, Instant};

use millrace_codec::partition;
use millrace_engine::Head;

use crate::reader::{Consumers, Reader, Signal};
use crate::trouble::Trouble;
use crate::{Kafka, KafkaError, OffsetQuery};

/// Taken from each end of each partition, since producers come and go.
const SAMPLE_RECORDS: i64 = 200;
const SAMPLE_BYTES: usize = 16 << 20;
const SAMPLE_TIMEOUT: Duration = Duration::from_secs(10);

impl Kafka {
    pub(super) fn has_misplaced_keys(&self, topic: &str, partitions: u32) -> Result<bool, KafkaError> {
        let starts = self.topic_offsets(topic, partitions, OffsetQuery::Start)?;
        let ends = self.topic_offsets(topic, partitions, OffsetQuery::StableEnd)?;
        let (consumers, signal) = (Consumers::new(self.clone(), SAMPLE_BYTES), Signal::new());
        consumers.share_among(partitions as usize * 2);

        let mut samples = Vec::new();
        for (partition, (start, end)) in (0..).zip(starts.into_iter().zip(ends)) {
            let middle = (start + SAMPLE_RECORDS).min(end);
            for (from, to) in
                [(start, middle), (middle.max(end - SAMPLE_RECORDS), end)].into_iter().filter(|(from, to)| from < to)
            {
                samples.push((Reader::new(&consumers, topic, partition, from, &signal), partition, to));
            }
        }
        let (began, mut misplaced) = (Instant::now(), false);
        loop {
            samples.retain_mut(|(reader, lies_in, to)| {
                while reader.next_offset() < *to {
                    match reader.peek() {
                        Head::Record(record) => {
                            misplaced |= record.key.is_some_and(|key| partition::hash(key) % partitions != *lies_in)
                        }
                        Head::CaughtUp { .. } => return false,
                        Head::Lagging => return !matches!(reader.trouble(), Some(Trouble::Lasting(_))),
                    }
                    reader.advance();
                }
                false
            });
            if misplaced || samples.is_empty() {
                return Ok(misplaced);
            }
            if began.elapsed() > SAMPLE_TIMEOUT {
                return Err(KafkaError::Unavailable(format!("reading a sample of topic '{topic}' timed out")));
            }
            std::thread::park_timeout(Duration::from_millis(50));
        }
    }
}
