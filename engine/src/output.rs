//! What a task hands over for one commit.

use millrace_statestore::Changes;

use crate::{HeaderIter, NodeCounts, Position};

/// Everything that a task did between two seals. It commits as a whole or not at all.
#[derive(Debug, Default)]
pub struct Sealed {
    pub output: Output,
    /// One for each of the sub-topology's stores.
    pub changes: Vec<Changes>,
    /// One for each of the sub-topology's inputs.
    pub positions: Vec<Position>,
    pub counts: Vec<NodeCounts>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Destination {
    /// An index into the plan's sinks, for one with a fixed topic.
    Sink(u32),
    /// An index into [`Output::computed_topics`].
    Computed(u32),
    /// An index into the plan's repartitions.
    Repartition(u32),
    DeadLetter,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// The partition is this number modulo the topic's partition count: Java's murmur2 of the key, made positive.
    Hash(u32),
    Exact(u32),
    Any,
}

#[derive(Clone, Copy, Debug)]
pub struct OutputRecord<'a> {
    pub destination: Destination,
    pub placement: Placement,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    pub headers: HeaderIter<'a>,
    pub timestamp: i64,
}

impl OutputRecord<'_> {
    /// As [`SinkRules`] count them.
    pub fn bytes(&self) -> usize {
        self.key.map_or(0, <[u8]>::len) + self.value.map_or(0, <[u8]>::len) + self.headers.0.len()
    }
}

/// Encoded records in the order written, in one arena.
#[derive(Debug, Default)]
pub struct Output {
    pub(crate) arena: Vec<u8>,
    pub(crate) entries: Vec<OutputEntry>,
    pub(crate) computed_topics: Vec<ComputedTopic>,
}

/// What a sink's topic takes. A record that it would refuse fails by itself, and not with its whole commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SinkRules {
    /// Of key, value and headers together.
    pub max_bytes: usize,
    /// The topic is compacted.
    pub needs_key: bool,
    /// How far past the wall clock a timestamp may lie.
    pub max_ahead_ms: i64,
}

pub enum Refusal {
    TooLarge,
    NoKey,
    TooFarAhead,
}

impl SinkRules {
    pub const fn of_size(max_bytes: usize) -> Self {
        Self { max_bytes, needs_key: false, max_ahead_ms: i64::MAX }
    }

    #[inline]
    pub fn refusal(&self, bytes: usize, has_key: bool, ahead_ms: impl FnOnce() -> i64) -> Option<Refusal> {
        if bytes > self.max_bytes {
            Some(Refusal::TooLarge)
        } else if self.needs_key && !has_key {
            Some(Refusal::NoKey)
        } else {
            (self.max_ahead_ms < i64::MAX && ahead_ms() > self.max_ahead_ms).then_some(Refusal::TooFarAhead)
        }
    }
}

/// A topic that a sink's `topicExpression` named.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ComputedTopic {
    pub name: String,
    /// An index into the plan's sinks.
    pub sink: u32,
}

/// A record whose key, value and headers lie one after the other from `start`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct OutputEntry {
    pub destination: Destination,
    pub placement: Placement,
    pub start: usize,
    pub key_len: Option<u32>,
    pub value_len: Option<u32>,
    pub headers_len: u32,
    pub timestamp: i64,
    /// The key is a string, which the bytes of a new key do not tell.
    pub text_key: bool,
}

impl Output {
    pub fn get(&self, index: usize) -> OutputRecord<'_> {
        let entry = &self.entries[index];
        let (key, rest) = self.arena[entry.start..].split_at(entry.key_len.unwrap_or(0) as usize);
        let (value, rest) = rest.split_at(entry.value_len.unwrap_or(0) as usize);
        OutputRecord {
            destination: entry.destination,
            placement: entry.placement,
            key: entry.key_len.map(|_| key),
            value: entry.value_len.map(|_| value),
            headers: HeaderIter(&rest[..entry.headers_len as usize]),
            timestamp: entry.timestamp,
        }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = OutputRecord<'_>> {
        (0..self.len()).map(|index| self.get(index))
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub(crate) fn clear(&mut self) {
        self.arena.clear();
        self.entries.clear();
        self.computed_topics.clear();
    }

    /// The memory that the records take.
    pub fn bytes(&self) -> usize {
        self.arena.len() + self.entries.len() * size_of::<OutputEntry>()
    }

    /// The topics that [`Destination::Computed`] refers to, in this batch only.
    pub fn computed_topics(&self) -> &[ComputedTopic] {
        &self.computed_topics
    }
}
