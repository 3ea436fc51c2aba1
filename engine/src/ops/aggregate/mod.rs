//! `count`, `reduce`, `aggregate` and `cogroup`: a fold, a way to slice each key's records, and a way to emit.

mod declared;
mod emitter;
mod exact;
mod fold;
mod groups;
mod panes;
pub(super) mod partials;
mod sessions;
mod sliding;
mod time_windows;
mod totals;
mod unwindowed;
mod window;

use millrace_statestore::{Slot, State};
use millrace_topology::{Aggregate, Emit, Kind, WindowKind};

pub(crate) use declared::Declared;
pub(crate) use fold::merge_rows;
pub(crate) use totals::Totals;
pub(crate) use window::{Bounds, Closing, Hops};

use self::emitter::Emitter;
use self::fold::Fold;
use super::{Built, Workshop, line};
use crate::DropReason;
use crate::fault::Outcome;
use crate::flow::{Context, Hold, Operator};
use crate::record::Record;
use crate::stored::{KeyBuffer, Row};

/// Where an aggregate keeps its accumulators, and which of them a record belongs to.
trait Slicing: Send + 'static {
    /// Whether a record with a null value is folded like any other.
    fn takes_null_values(&self) -> bool;

    /// `key` is the record's canonical key.
    fn add(&mut self, side: usize, record: &Record, key: &[u8], core: &mut Core, cx: &mut Context) -> Outcome;

    /// Closes what is due.
    fn catch_up(&mut self, core: &mut Core, cx: &mut Context) -> Outcome;

    fn hold(&self, core: &Core, state: &mut State, time: i64) -> Outcome<Hold>;
}

struct Core {
    fold: Fold,
    emitter: Emitter,
}

impl Core {
    /// Adds the record to the row in `slot`, and tells of the change.
    #[inline]
    fn add_in_place(
        &mut self,
        side: usize,
        record: &Record,
        slot: Slot<Row>,
        window: Option<Bounds>,
        cx: &mut Context,
    ) -> Outcome {
        let row = self.fold.add_to_row(side, cx.state.value(slot), record)?;
        self.replace(record, slot, window, row, cx)
    }

    /// Stores `row`, or deletes the row if its content is null, and tells of the change.
    #[inline(always)]
    fn replace(
        &mut self,
        cause: &Record,
        slot: Slot<Row>,
        window: Option<Bounds>,
        row: Row,
        cx: &mut Context,
    ) -> Outcome {
        if !self.emitter.wants_updates(cx) {
            return Ok(cx.state.set(slot, Some(row).filter(|row| !row.content.is_null()))?);
        }
        let old = if self.emitter.needs_old { cx.state.value(slot).cloned() } else { None };
        cx.state.set(slot, (!row.content.is_null()).then(|| row.clone()))?;
        self.emitter.update(cause, window, &row, old.as_ref(), cx)
    }

    fn late(&self, side: usize, record: &Record, cx: &mut Context) -> Outcome {
        let node = cx.node();
        cx.batch.counts[node].dropped[DropReason::Late as usize] += self.fold.records() - 1;
        cx.late(side, record)
    }

    /// Only final results are held back.
    fn hold(&self, closing: &Closing, time: i64, is_empty: bool) -> Hold {
        match self.emitter.is_final() {
            true => Hold::new(closing.earliest_open_timestamp(time), !is_empty),
            false => Hold::Empty(time),
        }
    }
}

/// The hops of an aggregate that keeps panes in place of windows: it merges by itself, and gives only final results.
pub(crate) fn panes_of(aggregate: &Aggregate) -> Option<Hops> {
    let merges = matches!(aggregate.fold, millrace_topology::Fold::Count | millrace_topology::Fold::Fields(_));
    match aggregate.window.as_ref()?.kind {
        WindowKind::Hopping { size, advance } if merges && aggregate.emit == Emit::Final => {
            Some(Hops { size, advance })
        }
        _ => None,
    }
}

pub(super) fn build(shop: &mut Workshop, aggregate: &Aggregate) -> Built {
    fn finish(slicing: impl Slicing, core: Core) -> Built {
        Ok(Box::new(Aggregator::new(slicing, core)))
    }

    let core = Core { fold: Fold::new(shop, &aggregate.fold)?, emitter: Emitter::new(shop, aggregate)? };
    let Some(window) = &aggregate.window else {
        if shop.step().inputs[0].kind == Kind::GroupedTable {
            return finish(groups::Groups::new(shop, &core)?, core);
        }
        let operator = Aggregator::new(unwindowed::Unwindowed::new(shop, aggregate.ttl)?, core);
        return if aggregate.ttl.is_some() { line::before(shop, operator) } else { Ok(Box::new(operator)) };
    };
    let closing = Closing(window.clone());
    match (panes_of(aggregate), &window.kind) {
        (Some(hops), _) => {
            let panes = panes::Panes::new(shop, closing, hops)?;
            line::before(shop, Aggregator::new(panes, core))
        }
        (_, &WindowKind::Sliding { size }) => finish(sliding::Sliding::new(shop, closing, size)?, core),
        (_, &WindowKind::Session { gap }) => finish(sessions::Sessions::new(shop, closing, gap)?, core),
        _ => finish(time_windows::TimeWindows::new(shop, closing)?, core),
    }
}

struct Aggregator<S> {
    slicing: S,
    core: Core,
    key: KeyBuffer,
}

impl<S> Aggregator<S> {
    fn new(slicing: S, core: Core) -> Self {
        Self { slicing, core, key: KeyBuffer::default() }
    }
}

impl<S: Slicing> Operator for Aggregator<S> {
    fn process(&mut self, side: usize, record: &Record, cx: &mut Context) -> Outcome {
        if record.key.is_null() {
            return cx.discard(DropReason::NullKey, record);
        }
        let key = self.key.encode(record.key)?;
        self.core.fold.next_record(record)?;
        if !record.value.is_null() {
            return self.slicing.add(side, record, key, &mut self.core, cx);
        }
        if self.slicing.takes_null_values() {
            let savepoint = cx.savepoint();
            match self.slicing.add(side, record, key, &mut self.core, cx) {
                Err(fault) if fault.is_from_null_value() => cx.roll_back(savepoint),
                outcome => return outcome,
            }
        }
        cx.discard(DropReason::NullValue, record)
    }

    fn catch_up(&mut self, cx: &mut Context) -> Outcome {
        self.slicing.catch_up(&mut self.core, cx)
    }

    fn flush(&mut self, cx: &mut Context) -> Outcome {
        self.core.emitter.flush(cx)
    }

    fn hold(&self, state: &mut State, time: i64) -> Outcome<Hold> {
        if self.core.emitter.has_unsent(state)? {
            Ok(Hold::Unflushed)
        } else {
            self.slicing.hold(&self.core, state, time)
        }
    }
}
