//! A task's input partitions, as the engine reads them.

use std::sync::Arc;
use std::time::Instant;

use millrace_engine::{Feed, Head, Position};
use millrace_protocol::TaskId;
use millrace_topology::Origin;

use crate::blueprint::Blueprint;
use crate::chores::SourceEnds;
use crate::reader::{Consumers, Reader, Signal};
use crate::trouble::Trouble;

const LISTING_AGE_MS: i64 = 5_000;

pub struct Input {
    /// `None` if the topic lacks the task's partition.
    pub reader: Option<Reader>,
    pub is_repartition: bool,
    pub committed: Position,
}

pub struct Inputs {
    pub all: Vec<Input>,
    /// Sources give nothing, so that the repartition topics run empty.
    pub draining: bool,
    pub signal: Arc<Signal>,
    blueprint: Arc<Blueprint>,
    source_ends: Arc<SourceEnds>,
}

impl Inputs {
    pub fn new(
        blueprint: &Arc<Blueprint>,
        task: &TaskId,
        positions: &[Position],
        consumers: &Arc<Consumers>,
        source_ends: &Arc<SourceEnds>,
    ) -> Self {
        let signal = Signal::new();
        let planned =
            blueprint.plan.subs[task.sub as usize].inputs.iter().zip(blueprint.input_topics(task.sub, task.partition));
        let all = planned.zip(positions).map(|((input, topic), position)| Input {
            reader: topic.map(|topic| Reader::new(consumers, &topic, task.partition, position.offset, &signal)),
            is_repartition: matches!(input.origin, Origin::Repartition(_)),
            committed: *position,
        });
        Self {
            all: all.collect(),
            draining: false,
            signal,
            blueprint: blueprint.clone(),
            source_ends: source_ends.clone(),
        }
    }

    fn readers(&self) -> impl Iterator<Item = &Reader> {
        self.all.iter().filter_map(|input| input.reader.as_ref())
    }

    pub fn tend(&mut self, now: Instant) {
        self.all.iter_mut().filter_map(|input| input.reader.as_mut()).for_each(|reader| reader.tend(now));
    }

    pub fn has_backlog(&self) -> bool {
        self.readers().any(Reader::has_backlog)
    }

    pub fn trouble(&self) -> Option<&Trouble> {
        self.readers().filter_map(Reader::trouble).max_by_key(|trouble| matches!(trouble, Trouble::Lasting(_)))
    }

    /// For a task that does not read. Its fetching stops once the queues are full, and with that its news of the ends.
    pub fn listed_lag(&mut self, partition: u32) -> u64 {
        let mut lag = 0;
        for index in 0..self.all.len() {
            let Input { reader: Some(reader), committed, .. } = &self.all[index] else { continue };
            let (topic, from, fetched) =
                (reader.topic().to_owned(), committed.offset, reader.lag_from(committed.offset));
            let recent = self.source_end(&topic, partition, crate::wall_ms() - LISTING_AGE_MS);
            let end = recent.or_else(|| self.source_end(&topic, partition, 0));
            lag += fetched.unwrap_or(0).max(end.map_or(0, |end| (end - from).max(0) as u64));
        }
        lag
    }

    /// Of the inputs that `counts` picks; one whose end is not known yet counts as `unknown`.
    pub fn lag(&self, unknown: u64, counts: impl Fn(&Input) -> bool) -> u64 {
        let lag = |input: &Input| Some(input.reader.as_ref()?.lag_from(input.committed.offset).unwrap_or(unknown));
        self.all.iter().filter(|input| counts(input)).filter_map(lag).sum()
    }
}

impl Feed for Inputs {
    #[inline]
    fn peek(&mut self, input: usize) -> Head<'_> {
        let input = &mut self.all[input];
        match &mut input.reader {
            Some(reader) if self.draining && !input.is_repartition => {
                Head::CaughtUp { next_offset: reader.next_offset() }
            }
            Some(reader) => reader.peek(),
            None => Head::CaughtUp { next_offset: 0 },
        }
    }

    #[inline]
    fn advance(&mut self, input: usize) {
        if let Some(reader) = &mut self.all[input].reader {
            reader.advance();
        }
    }

    fn coming_keys(&self, input: usize) -> impl Iterator<Item = &[u8]> {
        self.all[input].reader.iter().flat_map(Reader::coming_keys)
    }

    fn source_end(&mut self, topic: &str, partition: u32, since_ms: i64) -> Option<i64> {
        let partitions = self.blueprint.deployment.sources.get(topic)?.partitions;
        self.source_ends.get(topic, partitions, partition, since_ms, &self.signal)
    }
}
