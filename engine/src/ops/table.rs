//! Tables: rows by key, perhaps with a history or a time to live.

use millrace_codec::{Format, fill_unavailable};
use millrace_expr::{NULL, Value};
use millrace_statestore::{Direction, Key, Slot, Space, State, StoreError};
use millrace_topology::{Action, Op, Source};

use super::{Built, Workshop, line};
use crate::fault::{Outcome, codec_fault};
use crate::flow::{Context, Hold, Operator, Urgency};
use crate::record::Record;
use crate::stored::{KeyBuffer, Row, Timed, tag};
use crate::time::{Clock, Queue, Timers};
use crate::{DropReason, Event};

/// What joins look rows up in.
#[derive(Clone, Copy)]
pub(crate) enum Table {
    Rows(Space<Row>),
    /// A version that deletes its row holds null.
    Versions {
        space: Space<Row>,
        clock: Clock,
        history: i64,
    },
}

impl Table {
    #[inline]
    pub fn latest<'a>(&self, state: &'a mut State, key: &[u8]) -> Outcome<Option<&'a Row>> {
        self.as_of(state, key, i64::MAX)
    }

    /// The row as it was at `time`, if the table keeps versions. Past the history, only a latest version is known.
    #[inline]
    pub fn as_of<'a>(&self, state: &'a mut State, key: &[u8], time: i64) -> Outcome<Option<&'a Row>> {
        let space = match *self {
            Self::Rows(space) => return Ok(state.get(space, key)?),
            Self::Versions { space, .. } => space,
        };
        let through = if self.is_past_history(state, time) { i64::MAX } else { time };
        let version = last_version(state, space, key, through)?;
        Ok(version.and_then(|slot| state.value(slot)).filter(|row| row.timestamp <= time && !row.content.is_null()))
    }

    #[inline]
    pub fn is_past_history(&self, state: &State, time: i64) -> bool {
        matches!(self, Self::Versions { clock, history, .. } if time < clock.now(state).saturating_sub(*history))
    }
}

fn last_version(state: &mut State, space: Space<Row>, key: &[u8], through: i64) -> Outcome<Option<Slot<Row>>> {
    Ok(state.scan(space, key, &Key::of(key).time(through).successor(), Direction::Backward, 1)?.pop())
}

pub(super) fn build(shop: &mut Workshop, ttl: Option<i64>) -> Built {
    let key = KeyBuffer::default();
    let table = shop.table(shop.store())?;
    let of_filter = matches!(shop.node().op, Op::Filter { .. });
    let mut keeper: Box<dyn Operator> = match table {
        Table::Rows(_) => {
            let table = PlainTable { rows: Rows::open(shop)?, expiry: Expiry::open(shop, ttl)?, of_filter, key };
            if ttl.is_some() { line::before(shop, table)? } else { Box::new(table) }
        }
        Table::Versions { space, clock, history } => {
            let (written, is_copy) =
                (shop.queue(tag::AGENDA)?, matches!(shop.step().action, Action::Materialize { .. }));
            Box::new(VersionedTable { space, clock, history, written, of_filter, is_copy, key })
        }
    };
    if matches!(shop.node().op.source(), Some(Source { value_format: Format::Debezium(_), .. })) {
        keeper = Box::new(Completing { table, keeper, key: KeyBuffer::default() });
    }
    Ok(keeper)
}

/// Takes the columns that Debezium left out of a change from the stored row.
struct Completing {
    table: Table,
    keeper: Box<dyn Operator>,
    key: KeyBuffer,
}

impl Operator for Completing {
    fn process(&mut self, side: usize, record: &Record, cx: &mut Context) -> Outcome {
        if !record.partial {
            return self.keeper.process(side, record, cx);
        }
        let stored = self.table.latest(cx.state, self.key.encode(record.key)?)?;
        let value = fill_unavailable(record.value, stored.map(Row::value))
            .map_err(|error| codec_fault("read the value", error))?;
        self.keeper.process(side, &Record { value: &value, partial: false, ..*record }, cx)
    }

    fn work_off(&mut self, cx: &mut Context) -> Outcome<bool> {
        self.keeper.work_off(cx)
    }

    fn catch_up(&mut self, cx: &mut Context) -> Outcome {
        self.keeper.catch_up(cx)
    }

    fn hold(&self, state: &mut State, time: i64) -> Outcome<Hold> {
        self.keeper.hold(state, time)
    }
}

/// The rows of a step that passes each change on with the row that it replaces.
pub(super) struct Rows {
    pub space: Space<Row>,
    needs_old: bool,
}

impl Rows {
    pub fn open(shop: &mut Workshop) -> Result<Self, StoreError> {
        let Table::Rows(space) = shop.table(shop.store())? else { unreachable!("the step keeps no versions") };
        Ok(Self { space, needs_old: shop.needs_old_values() })
    }

    #[inline]
    pub fn write(&self, key: &[u8], change: &Record, cx: &mut Context) -> Outcome {
        let old = if self.needs_old { cx.state.get(self.space, key)?.cloned() } else { None };
        cx.state.put(self.space, key, (!change.value.is_null()).then(|| Row::of(change)))?;
        cx.trace(change, || Event::State);
        cx.forward(&replacing(old.as_ref(), change))
    }

    fn expire(&self, expiry: &Expiry, before: Option<Arrival>, cx: &mut Context) -> Outcome {
        expiry.expire(self.space, before, cx, |tombstone, row, cx| {
            cx.trace(tombstone, || Event::State);
            cx.forward_held(&replacing(Some(row), tombstone))
        })
    }
}

fn replacing<'a>(old: Option<&'a Row>, change: &Record<'a>) -> Record<'a> {
    let (old, old_timestamp) = old.map_or((&NULL, 0), |old| (old.value(), old.timestamp));
    Record { old, old_timestamp, ..*change }
}

/// The canonical key and the timestamp of a record that is about to be taken.
pub(super) type Arrival<'a> = (&'a [u8], i64);

/// The `ttl` of a table or an aggregate.
pub(super) struct Expiry {
    clock: Clock,
    ttl: i64,
    timers: Timers<()>,
}

impl Expiry {
    pub fn open(shop: &mut Workshop, ttl: Option<i64>) -> Result<Option<Self>, StoreError> {
        ttl.map(|ttl| Ok(Self { clock: shop.clock(), ttl, timers: shop.timers()? })).transpose()
    }

    /// Notes that the row was written at `timestamp`, or with `None` that it was deleted.
    pub fn touch(&self, state: &mut State, key: &[u8], timestamp: Option<i64>) -> Outcome {
        let old = self.timers.get(state, key)?.map(|timer| timer.time);
        let new = timestamp.and_then(|timestamp| old.max(Some(timestamp.saturating_add(self.ttl))));
        self.timers.set(state, key, new.map(|time| Timed { time, value: () }))
    }

    /// Deletes the rows whose time is up, and has `tell` release each one's tombstone, given the row.
    pub fn expire(
        &self,
        rows: Space<Row>,
        before: Option<Arrival>,
        cx: &mut Context,
        mut tell: impl FnMut(&Record, &Row, &mut Context) -> Outcome,
    ) -> Outcome {
        let (now, urgency) = match before {
            Some((_, timestamp)) => (self.clock.observe(cx.state, timestamp), Urgency::Now),
            None => (self.clock.now(cx.state), Urgency::MayWait),
        };
        cx.fire_due(urgency, |cx| {
            let due = match (self.timers.pop(cx.state, now)?, before) {
                (None, Some((key, time))) if self.clock.trails_records() => self.timers.take(cx.state, key, time)?,
                (due, _) => due,
            };
            let Some(due) = due else { return Ok(false) };
            if let Some(row) = cx.state.get(rows, &due.key)?.cloned() {
                cx.state.put(rows, &due.key, None)?;
                let key: Value = row.spelling.key(&due.key)?;
                let tombstone = row.spelling.record(&key, &NULL, due.time);
                tell(&tombstone, &row, cx)?;
            }
            Ok(true)
        })
    }

    pub fn hold(expiry: Option<&Self>, state: &mut State, time: i64) -> Outcome<Hold> {
        Ok(Hold::new(time, !expiry.map_or(Ok(true), |expiry| expiry.timers.agenda.is_empty(state))?))
    }
}

struct PlainTable {
    rows: Rows,
    expiry: Option<Expiry>,
    /// A filter gives no delete for a row that it did not give.
    of_filter: bool,
    key: KeyBuffer,
}

impl Operator for PlainTable {
    fn process(&mut self, _: usize, record: &Record, cx: &mut Context) -> Outcome {
        if record.key.is_null() {
            return cx.discard(DropReason::NullKey, record);
        }
        let key = self.key.encode(record.key)?;
        if self.of_filter && record.value.is_null() && cx.state.get(self.rows.space, key)?.is_none() {
            return cx.discard(DropReason::Filtered, record);
        }
        let Some(expiry) = &self.expiry else { return self.rows.write(key, record, cx) };
        self.rows.expire(expiry, Some((key, record.timestamp)), cx)?;
        expiry.touch(cx.state, key, (!record.value.is_null()).then_some(record.timestamp))?;
        self.rows.write(key, record, cx)?;
        self.rows.expire(expiry, None, cx)
    }

    fn catch_up(&mut self, cx: &mut Context) -> Outcome {
        self.expiry.iter().try_for_each(|expiry| self.rows.expire(expiry, None, cx))
    }

    fn hold(&self, state: &mut State, time: i64) -> Outcome<Hold> {
        Expiry::hold(self.expiry.as_ref(), state, time)
    }
}

struct VersionedTable {
    space: Space<Row>,
    clock: Clock,
    history: i64,
    /// Each version's timestamp and key. Once that is past the history, no lookup reaches the versions before it.
    written: Queue<()>,
    /// A filter gives no delete for a row that it did not give, but keeps it, to end older versions that come late.
    of_filter: bool,
    /// It keeps the versions of a table that is derived from another.
    is_copy: bool,
    key: KeyBuffer,
}

impl Operator for VersionedTable {
    fn process(&mut self, _: usize, record: &Record, cx: &mut Context) -> Outcome {
        if record.key.is_null() {
            return cx.discard(DropReason::NullKey, record);
        }
        if record.timestamp < self.clock.observe(cx.state, record.timestamp).saturating_sub(self.history) {
            return cx.discard(DropReason::Late, record);
        }
        let key = self.key.encode(record.key)?;
        // What is the latest version of its table is the latest here, though a copy keeps deletes that its table forgets.
        while self.is_copy
            && !record.outdated
            && let Some(slot) = last_version(cx.state, self.space, key, i64::MAX)?
            && let Some(time) = cx.state.value(slot).map(|row| row.timestamp).filter(|&time| time > record.timestamp)
        {
            cx.state.set(slot, None)?;
            self.written.remove(cx.state, time, key)?;
        }
        let mut version_at = |time| -> Outcome<Option<Row>> {
            Ok(last_version(cx.state, self.space, key, time)?.and_then(|slot| cx.state.value(slot).cloned()))
        };
        let latest = version_at(i64::MAX)?;
        let outdated = latest.as_ref().is_some_and(|latest| latest.timestamp > record.timestamp);
        let old = if outdated { version_at(record.timestamp)? } else { latest };
        // As in Kafka Streams, a row that is deleted in the millisecond in which it began leaves no trace.
        let undoes = |old: &Row| old.timestamp == record.timestamp && !old.content.is_null();
        let erases = !(self.is_copy || outdated)
            && record.value.is_null()
            && old.as_ref().is_some_and(undoes)
            && version_at(record.timestamp - 1)?.is_none_or(|earlier| earlier.content.is_null());
        cx.state.put(self.space, &Key::of(key).time(record.timestamp), (!erases).then(|| Row::of(record)))?;
        if erases {
            self.written.remove(cx.state, record.timestamp, key)?;
        } else {
            self.written.push(cx.state, record.timestamp, key, ())?;
        }
        if !record.withheld {
            cx.trace(record, || Event::State);
        }
        let change = Record { outdated: outdated || record.outdated, ..replacing(old.as_ref(), record) };
        if self.of_filter && change.value.is_null() && change.old.is_null() {
            cx.withhold(&change)?;
        } else {
            cx.forward(&change)?;
        }
        self.catch_up(cx)
    }

    fn catch_up(&mut self, cx: &mut Context) -> Outcome {
        let through = self.clock.now(cx.state).saturating_sub(self.history).saturating_sub(1);
        cx.fire_due(Urgency::MayWait, |cx| {
            let Some(due) = self.written.pop(cx.state, through)? else { return Ok(false) };
            let end = Key::of(&due.key).time(due.time).successor();
            // Earlier versions were visited in their turn, so at most one is left before this one.
            for slot in cx.state.scan(self.space, &due.key, &end, Direction::Backward, 2)? {
                if cx.state.value(slot).is_some_and(|row| row.timestamp < due.time || row.content.is_null()) {
                    cx.state.set(slot, None)?;
                }
            }
            Ok(true)
        })
    }
}
