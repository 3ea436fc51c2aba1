//! Sliding windows: one for each start at which the set of records in `[start, start + size]` changes.
//!
//! No record is kept. A new window holds what the window before it holds, unless all of that has left by its start.
//! So a window stays, unseen, for one more `size` after it closes.

use millrace_statestore::{Direction, Key, Order, Slot, Space, State, StoreError};

use super::{Closing, Core, Slicing};
use crate::fault::Outcome;
use crate::flow::{Context, Hold, Urgency};
use crate::ops::Workshop;
use crate::record::Record;
use crate::stored::{Row, tag};
use crate::time::{Clock, Queue};

pub(super) struct Sliding {
    closing: Closing,
    size: i64,
    clock: Clock,
    /// A row's timestamp is the greatest in its window. One whose adder gave null stays, to mark the window.
    windows: Space<Row>,
    /// The start and key of each window that is open.
    open: Queue<()>,
    /// The same of each that is closed.
    closed: Queue<()>,
}

impl Sliding {
    pub fn new(shop: &mut Workshop, closing: Closing, size: i64) -> Result<Self, StoreError> {
        let windows = shop.space(tag::SLIDING_WINDOWS, Order::Sorted)?;
        Ok(Self {
            closing,
            size,
            clock: shop.clock(),
            windows,
            open: shop.queue(tag::AGENDA)?,
            closed: shop.queue(tag::WAITING[0])?,
        })
    }

    /// The greatest start of a window that is closed at `now`.
    fn closed_starts(&self, now: i64) -> i64 {
        self.closing.closed_through(now).saturating_sub(self.size)
    }

    /// The key's windows that start in `from..=to`, after the last that starts before.
    fn around(&self, state: &mut State, key: &[u8], from: i64, to: i64) -> Outcome<Vec<(i64, Row)>> {
        let (from, to) = (Key::of(key).time(from), Key::of(key).time(to).successor());
        let mut slots = state.scan(self.windows, key, &from, Direction::Backward, 1)?;
        slots.extend(state.scan(self.windows, &from, &to, Direction::Forward, usize::MAX)?);
        let window = |slot: Slot<Row>| Some((Key::trailing_time(state.key(slot)).1, state.value(slot)?.clone()));
        Ok(slots.into_iter().filter_map(window).collect())
    }
}

impl Slicing for Sliding {
    fn takes_null_values(&self) -> bool {
        false
    }

    fn add(&mut self, side: usize, record: &Record, key: &[u8], core: &mut Core, cx: &mut Context) -> Outcome {
        let time = record.timestamp;
        let closed = self.closed_starts(self.clock.observe(cx.state, time));
        if time <= closed {
            return cx.late(side, record);
        }
        let (first, last) = ((time - self.size).max(0), time.saturating_add(1));
        let known = self.around(cx.state, key, first, last)?;
        let previous_record = known.iter().map(|(_, row)| row.timestamp).filter(|&other| other < time).max();
        let mut starts: Vec<_> = known.iter().map(|(start, _)| *start).collect();
        starts.extend([first, last].into_iter().chain(previous_record.map(|previous| previous + 1)));
        starts.retain(|&start| start >= first);
        starts.sort();
        starts.dedup();

        for start in starts {
            let before = known[..known.partition_point(|(other, _)| *other <= start)].last();
            let old = before.filter(|(other, _)| *other == start).map(|(_, row)| row);
            let so_far = before.map(|(_, row)| row).filter(|row| row.timestamp >= start);
            let row = match so_far {
                _ if start <= time => core.fold.add_to_row(side, so_far, record)?,
                Some(row) if old.is_none() => row.clone(),
                _ => continue,
            };
            cx.state.put(self.windows, &Key::of(key).time(start), Some(row.clone()))?;
            if old.is_none() {
                (if start > closed { &self.open } else { &self.closed }).push(cx.state, start, key, ())?;
            }
            if start > closed {
                let old = old.filter(|old| core.emitter.needs_old && !old.content.is_null());
                core.emitter.update(record, Some((start, start.saturating_add(self.size))), &row, old, cx)?;
            }
        }
        self.catch_up(core, cx)
    }

    fn catch_up(&mut self, core: &mut Core, cx: &mut Context) -> Outcome {
        let closed = self.closed_starts(self.clock.now(cx.state));
        cx.fire_due(Urgency::MayWait, |cx| {
            if let Some(due) = self.open.pop(cx.state, closed)? {
                self.closed.push(cx.state, due.time, &due.key, ())?;
                if let Some(row) = cx.state.get(self.windows, &Key::of(&due.key).time(due.time))?.cloned() {
                    core.emitter.close(&due.key, (due.time, due.time.saturating_add(self.size)), &row, cx)?;
                }
                return Ok(true);
            }
            let Some(due) = self.closed.pop(cx.state, closed.saturating_sub(self.size).saturating_sub(1))? else {
                return Ok(false);
            };
            cx.state.put(self.windows, &due.key.time(due.time), None)?;
            Ok(true)
        })
    }

    fn hold(&self, core: &Core, state: &mut State, time: i64) -> Outcome<Hold> {
        Ok(core.hold(&self.closing, time, self.open.is_empty(state)?))
    }
}
