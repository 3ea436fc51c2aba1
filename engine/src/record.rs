//! What passes between operators.

use millrace_expr::{Bytes, NULL, Value};

use crate::Headers;

/// A stream's record or a table's change.
#[derive(Clone, Copy)]
pub(crate) struct Record<'a> {
    pub key: &'a Value,
    /// The key as its source had it, if encoding `key` again might give other bytes.
    pub key_bytes: Option<&'a [u8]>,
    /// Null deletes a table's row.
    pub value: &'a Value,
    pub timestamp: i64,
    pub headers: &'a Headers,
    /// The row that a table's change replaces, or null. It is known only where the plan needs it.
    pub old: &'a Value,
    pub old_timestamp: i64,
    /// A version of a row that is older than the latest.
    pub outdated: bool,
    /// The value is to be completed by the step that keeps its key's state. For a table it is a row that lacks some
    /// columns, and for an aggregate an encoded accumulator, which stands for all the records in it.
    pub partial: bool,
    /// A delete that a filter does not give, on its way to the stores of versions alone.
    pub withheld: bool,
    /// A second canonical key, across a repartition: that of a grouped row in its table, or the `by` of a `deduplicate`.
    pub member: Option<&'a [u8]>,
    pub place: Option<&'a Place>,
}

/// Where a source record lies.
#[derive(Clone)]
pub(crate) struct Place {
    pub topic: Value,
    pub partition: Value,
    pub offset: Value,
}

/// A record that waits in a store or came through a repartition topic.
#[derive(Clone, Default)]
pub(crate) struct Held {
    pub key: Value,
    pub key_bytes: Option<Bytes>,
    pub value: Value,
    pub timestamp: i64,
    pub headers: Headers,
    pub old: Value,
    pub old_timestamp: i64,
    pub outdated: bool,
    pub partial: bool,
    pub withheld: bool,
    pub member: Option<Bytes>,
}

impl<'a> Record<'a> {
    #[inline]
    pub fn new(key: &'a Value, value: &'a Value, timestamp: i64) -> Self {
        let (headers, old) = (Headers::NONE, &NULL);
        Self {
            key,
            key_bytes: None,
            value,
            timestamp,
            headers,
            old,
            old_timestamp: 0,
            outdated: false,
            partial: false,
            withheld: false,
            member: None,
            place: None,
        }
    }

    #[inline]
    pub fn with_key(self, key: &'a Value) -> Self {
        Self { key, key_bytes: None, ..self }
    }

    #[inline]
    pub fn with_value(self, value: &'a Value) -> Self {
        Self { value, ..self }
    }

    /// A record with this one's key, and nothing else of it.
    #[inline]
    pub fn succeeded_by(&self, value: &'a Value, timestamp: i64) -> Self {
        Self { key_bytes: self.key_bytes, ..Self::new(self.key, value, timestamp) }
    }

    /// The row that this change replaces. It has no headers or place, so only a repeatable expression may see it.
    pub fn previous(&self) -> Self {
        self.succeeded_by(self.old, self.old_timestamp)
    }

    pub fn to_held(self) -> Held {
        Held {
            key: self.key.clone(),
            key_bytes: self.key_bytes.map(Bytes::from),
            value: self.value.clone(),
            timestamp: self.timestamp,
            headers: self.headers.clone(),
            old: self.old.clone(),
            old_timestamp: self.old_timestamp,
            outdated: self.outdated,
            partial: self.partial,
            withheld: self.withheld,
            member: self.member.map(Bytes::from),
        }
    }
}

impl Held {
    #[inline]
    pub fn as_record(&self) -> Record<'_> {
        Record {
            key: &self.key,
            key_bytes: self.key_bytes.as_deref(),
            value: &self.value,
            timestamp: self.timestamp,
            headers: &self.headers,
            old: &self.old,
            old_timestamp: self.old_timestamp,
            outdated: self.outdated,
            partial: self.partial,
            withheld: self.withheld,
            member: self.member.as_deref(),
            place: None,
        }
    }
}
