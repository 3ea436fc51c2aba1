//! How records reach a task.

/// The records of a task's inputs, each input in offset order.
pub trait Feed {
    /// The input's next record, which stays the same until [`Feed::advance`]. Called more than once a record.
    fn peek(&mut self, input: usize) -> Head<'_>;

    /// Moves past the record that [`Feed::peek`] gave.
    fn advance(&mut self, input: usize);

    /// The keys of the next records of an input, as far as they are at hand. It serves only for speed.
    fn coming_keys(&self, _input: usize) -> impl Iterator<Item = &[u8]> {
        std::iter::empty()
    }

    /// The read-committed end offset of a partition of any source topic of the topology, from a listing that began at
    /// or after the wall time `since_ms`. `None` while there is no such listing: the feed then starts one without
    /// blocking, and runs the task again once it has it. This is how a task tells a quiet writer from a slow one.
    fn source_end(&mut self, topic: &str, partition: u32, since_ms: i64) -> Option<i64>;
}

pub enum Head<'a> {
    Record(RawRecord<'a>),
    /// The partition has nothing more. `next_offset` lies past any transaction markers and aborted records at its end.
    CaughtUp {
        next_offset: i64,
    },
    /// The partition has, or may have, records that have not been fetched yet.
    Lagging,
}

#[derive(Clone, Copy)]
pub struct RawRecord<'a> {
    pub offset: i64,
    pub timestamp: i64,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    pub headers: &'a dyn RawHeaders,
}

/// Gets a header's name and value.
pub type HeaderVisitor<'a> = dyn FnMut(&[u8], Option<&[u8]>) + 'a;

/// A record's headers, read only when something needs them. `()` has none.
pub trait RawHeaders {
    /// Visits them in order.
    fn for_each(&self, visit: &mut HeaderVisitor);
}

impl RawHeaders for () {
    fn for_each(&self, _visit: &mut HeaderVisitor) {}
}

/// Where a task goes on in one input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Position {
    pub offset: i64,
    /// The entries already done in the packed repartition record at `offset`.
    pub skip: u32,
}

/// What one call to a task's `run` did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    /// Each entry of a packed record counts as one.
    pub records: usize,
    /// Nothing more can be done until new records are produced. False while an input lags or the limit was reached.
    pub drained: bool,
}
