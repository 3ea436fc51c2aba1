//! The driver's stand-in for Kafka: partitions in memory, of which only the uncommitted part is kept.

use std::collections::VecDeque;

use millrace_topology::{Origin, Plan};

use crate::{Feed, Head, Headers, Position, RawRecord};

/// A record as a topic holds it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Message {
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    pub timestamp: i64,
    pub headers: Headers,
}

impl Message {
    pub(super) fn at(&self, offset: i64) -> RawRecord<'_> {
        let Self { key, value, timestamp, headers } = self;
        RawRecord { offset, timestamp: *timestamp, key: key.as_deref(), value: value.as_deref(), headers }
    }
}

#[derive(Default)]
pub(super) struct Log {
    /// The messages from `committed` on.
    messages: VecDeque<Message>,
    pub committed: Position,
    /// How many of them the task has moved past.
    read: usize,
}

impl Log {
    pub fn push(&mut self, message: Message) {
        self.messages.push_back(message);
    }

    pub fn commit(&mut self, position: Position) {
        let done = (position.offset - self.committed.offset) as usize;
        self.messages.drain(..done);
        (self.committed, self.read) = (position, self.read - done);
    }

    pub fn resumed(committed: Position, messages: Vec<Message>) -> Self {
        Self { messages: messages.into(), committed, read: 0 }
    }

    pub fn uncommitted(&self) -> Vec<Message> {
        self.messages.iter().cloned().collect()
    }

    pub fn rewind(&mut self) {
        self.read = 0;
    }

    fn end(&self) -> i64 {
        self.committed.offset + self.messages.len() as i64
    }
}

/// Each partition of each input of each sub-topology.
pub(super) type Logs = Vec<Vec<Vec<Log>>>;

pub(super) struct LogFeed<'a> {
    pub plan: &'a Plan,
    pub logs: &'a mut Logs,
    pub sub: usize,
    pub partition: usize,
}

impl Feed for LogFeed<'_> {
    fn peek(&mut self, input: usize) -> Head<'_> {
        let log = &self.logs[self.sub][input][self.partition];
        let offset = log.committed.offset + log.read as i64;
        log.messages
            .get(log.read)
            .map_or(Head::CaughtUp { next_offset: offset }, |message| Head::Record(message.at(offset)))
    }

    fn advance(&mut self, input: usize) {
        self.logs[self.sub][input][self.partition].read += 1;
    }

    fn source_end(&mut self, topic: &str, partition: u32, _since_ms: i64) -> Option<i64> {
        let mut inputs = self.plan.subs.iter().flat_map(|sub| &sub.inputs).zip(self.logs.iter().flatten());
        let found = inputs.find(|(input, _)| match &input.origin {
            Origin::Topic(name) => name == topic,
            Origin::Pattern(pattern) => pattern.as_str() == topic,
            Origin::Repartition(_) => false,
        });
        found.map(|(_, partitions)| partitions[partition as usize].end())
    }
}
