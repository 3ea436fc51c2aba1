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
    pub place: Option<&'a Place>,
}

/// Where a source record lies.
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

    /// The row that this change replaces. Rows keep no headers or place, so it has the change's, as in Kafka Streams.
    pub fn previous(&self) -> Self {
        Self { headers: self.headers, place: self.place, ..self.succeeded_by(self.old, self.old_timestamp) }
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
            place: None,
        }
    }
}
