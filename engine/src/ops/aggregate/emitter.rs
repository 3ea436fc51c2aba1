//! When an aggregate's results go out: at every update, once a commit, or once the window closes.

use std::borrow::Cow;

use millrace_expr::{NULL, Value};
use millrace_statestore::{Key, Order, Register, Space, State, StoreError, Stored};
use millrace_topology::{Aggregate, Emit};

use super::{Bounds, Declared};
use crate::Event;
use crate::fault::Outcome;
use crate::flow::Context;
use crate::ops::Workshop;
use crate::record::Record;
use crate::stored::{KeyBuffer, Row, Spelling, tag};
use crate::wire::{self, Decoded, RecordCodec};

pub(super) struct Emitter {
    mode: Mode,
    declared: Option<Declared>,
    pub needs_old: bool,
    key: KeyBuffer,
}

enum Mode {
    Every,
    /// Updates wait in the store, so one that fails when it is flushed is not lost. The others never reach the changelog.
    Latest {
        unsent: Space<Unsent>,
        arrivals: Register,
    },
    Final,
}

#[derive(Clone)]
struct Unsent {
    arrival: i64,
    row: Row,
    /// What was last given for the key.
    old: Option<Row>,
}

impl Emitter {
    pub fn new(shop: &mut Workshop, aggregate: &Aggregate) -> Result<Self, StoreError> {
        let mode = match aggregate.emit {
            Emit::Every => Mode::Every,
            Emit::Final => Mode::Final,
            Emit::Latest => Mode::Latest {
                unsent: shop.space(tag::UNSENT, Order::Sorted)?,
                arrivals: shop.state.register(None, "", 0),
            },
        };
        let needs_old = aggregate.emit == Emit::Latest || aggregate.emit == Emit::Every && shop.needs_old_values();
        Ok(Self { mode, declared: Declared::of(aggregate), needs_old, key: KeyBuffer::default() })
    }

    pub fn is_final(&self) -> bool {
        matches!(self.mode, Mode::Final)
    }

    /// Whether [`Emitter::update`] would do anything.
    #[inline]
    pub fn wants_updates(&self, cx: &Context) -> bool {
        !self.is_final() || cx.is_tracing()
    }

    /// Tells of a change to the row of `cause`'s key. A null content is a delete.
    #[inline]
    pub fn update(
        &mut self,
        cause: &Record,
        window: Option<Bounds>,
        row: &Row,
        old: Option<&Row>,
        cx: &mut Context,
    ) -> Outcome {
        if !self.wants_updates(cx) {
            return Ok(());
        }
        let key = window.map(|(start, end)| Value::windowed(cause.key.clone(), start, end));
        let change = cause.succeeded_by(&NULL, row.timestamp);
        let change = key.as_ref().map_or(change, |key| change.with_key(key));
        if cx.is_tracing() {
            cx.trace(&change.with_value(&row.content.result(self.declared.as_ref())), || Event::State);
        }
        match self.mode {
            Mode::Every => {
                let value = row.content.result(self.declared.as_ref());
                self.with_old(change.with_value(&value), old, |change| cx.forward(change))
            }
            Mode::Final => Ok(()),
            Mode::Latest { unsent, arrivals } => {
                cx.batch.owes_flush = true;
                let slot = cx.state.slot(unsent, self.key.encode(change.key)?)?;
                let (arrival, old) = match cx.state.value(slot) {
                    Some(first) => (first.arrival, first.old.clone()),
                    None => (cx.state.raise(arrivals, cx.state.read(arrivals) + 1), old.cloned()),
                };
                let row = Row { spelling: Spelling::of(&change), ..row.clone() };
                Ok(cx.state.set(slot, Some(Unsent { arrival, row, old }))?)
            }
        }
    }

    /// Tells that a window has closed. `key` begins with its canonical key.
    pub fn close(&self, key: &[u8], (start, end): Bounds, row: &Row, cx: &mut Context) -> Outcome {
        if !self.is_final() || row.content.is_null() {
            return Ok(());
        }
        let key = Value::windowed(row.spelling.key(key)?, start, end);
        cx.forward_final(&Record::new(&key, &row.content.result(self.declared.as_ref()), row.timestamp))
    }

    pub fn flush(&self, cx: &mut Context) -> Outcome {
        let Mode::Latest { unsent, .. } = self.mode else { return Ok(()) };
        let mut updates = Vec::new();
        while let Some(slot) = cx.state.first(unsent)? {
            updates.extend(cx.state.value(slot).map(|update| (update.clone(), Key::of(cx.state.key(slot)))));
            cx.state.set(slot, None)?;
        }
        updates.retain(|(update, _)| update.old.is_some() || !update.row.content.is_null());
        updates.sort_by_key(|(update, _)| update.arrival);
        for (Unsent { row, old, .. }, key) in &updates {
            let (key, value) = (row.spelling.key(key)?, row.content.result(self.declared.as_ref()));
            let change = row.spelling.record(&key, &value, row.timestamp);
            self.with_old(change, old.as_ref(), |change| cx.forward_held(change))?;
        }
        Ok(())
    }

    pub fn has_unsent(&self, state: &mut State) -> Outcome<bool> {
        let Mode::Latest { unsent, .. } = self.mode else { return Ok(false) };
        Ok(state.first(unsent)?.is_some())
    }

    #[inline]
    fn with_old(&self, change: Record, old: Option<&Row>, give: impl FnOnce(&Record) -> Outcome) -> Outcome {
        let old_value = old.map_or(Cow::Borrowed(&NULL), |old| old.content.result(self.declared.as_ref()));
        give(&Record { old: &old_value, old_timestamp: old.map_or(0, |old| old.timestamp), ..change })
    }
}

impl Stored for Unsent {
    type Codec = RecordCodec;

    fn encode(&self, codec: &mut RecordCodec, out: &mut Vec<u8>) {
        wire::put_i64(self.arrival, out);
        [&self.row].into_iter().chain(&self.old).for_each(|row| row.write(codec, out));
    }

    fn decode(codec: &mut RecordCodec, mut bytes: &[u8]) -> Decoded<Self> {
        let (arrival, row) = (wire::take_i64(&mut bytes)?, Row::read(codec, &mut bytes)?);
        Ok(Self { arrival, row, old: (!bytes.is_empty()).then(|| Row::read(codec, &mut bytes)).transpose()? })
    }

    fn heap_bytes(&self) -> usize {
        self.old.as_ref().map_or(0, Row::heap_bytes)
    }

    fn max_encoded_bytes(&self) -> usize {
        size_of::<i64>() + self.row.max_encoded_bytes() + self.old.as_ref().map_or(0, Row::max_encoded_bytes)
    }
}
