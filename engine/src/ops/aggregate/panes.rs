//! Final results of hopping windows, for folds that merge: a record updates one pane, however many windows hold it.
//!
//! Closing a window takes three merges on average, not one for each pane. Once per window size, a [`Sweep`] merges the
//! panes of the closing window from the last to the first. Each later window is a suffix of those plus the panes since.

use std::sync::Arc;

use millrace_expr::{NULL, Value};
use millrace_statestore::{Direction, Key, Order, Slot, Space, State, StoreError, Stored};
use smallvec::SmallVec;

use super::{Bounds, Closing, Core, Declared, Hops, Slicing, merge_rows};
use crate::fault::Outcome;
use crate::flow::{Context, Hold, Urgency};
use crate::ops::Workshop;
use crate::record::Record;
use crate::stored::{Row, Spelling, Timed, tag};
use crate::time::{Clock, Timers};
use crate::wire::Decoded;

/// About what a suffix takes beyond the collections that it shares with the others.
const SUFFIX_BYTES: usize = 256;
const MAX_TRACED_WINDOWS: usize = 8;

pub(super) struct Panes {
    closing: Closing,
    hops: Hops,
    clock: Clock,
    panes: Space<Row>,
    /// The end of each key's next window that holds a pane.
    next_ends: Timers<()>,
    sweeps: Space<Sweep>,
}

/// Saves work, and is made again from the panes if it is lost.
#[derive(Clone)]
struct Sweep {
    /// Each pane's start, with the merge of it and all later panes before `split`.
    suffixes: Arc<[(i64, Row)]>,
    split: i64,
    /// The merge of the panes from `split` to `covered`.
    since: Option<Row>,
    covered: i64,
}

impl Panes {
    pub fn new(shop: &mut Workshop, closing: Closing, hops: Hops) -> Result<Self, StoreError> {
        let (panes, next_ends) = (shop.space(tag::PANES, Order::Sorted)?, shop.timers()?);
        Ok(Self { closing, hops, clock: shop.clock(), panes, next_ends, sweeps: shop.state.open_scratch()? })
    }

    fn between(
        &self,
        state: &mut State,
        key: &[u8],
        (from, to): Bounds,
        limit: usize,
    ) -> Outcome<SmallVec<[Slot<Row>; 4]>> {
        Ok(state.scan(self.panes, &Key::of(key).time(from), &Key::of(key).time(to), Direction::Forward, limit)?)
    }

    /// `earlier` merged with the key's panes within `bounds`.
    fn merge(
        &self,
        state: &mut State,
        key: &[u8],
        bounds: Bounds,
        earlier: Option<Row>,
        declared: Option<&Declared>,
    ) -> Outcome<Option<Row>> {
        let panes = self.between(state, key, bounds, usize::MAX)?;
        panes.into_iter().try_fold(earlier, |merged, pane| merge_rows(declared, merged.as_ref(), state.value(pane)))
    }

    /// The key's next window.
    fn window(
        &self,
        state: &mut State,
        key: &[u8],
        (start, end): Bounds,
        declared: Option<&Declared>,
    ) -> Outcome<Option<Row>> {
        let sweep = match state.get(self.sweeps, key)?.filter(|sweep| start < sweep.split).cloned() {
            Some(Sweep { suffixes, split, since, covered }) => {
                let since = if end - covered == self.hops.advance {
                    // One hop holds at most two panes, which are cheaper to ask for than to seek.
                    let mut starts =
                        [covered].into_iter().chain(Some(self.hops.pane_start(end - 1)).filter(|&last| last > covered));
                    starts.try_fold(since, |since, pane| match state.get(self.panes, &Key::of(key).time(pane))? {
                        None => Ok(since),
                        pane => merge_rows(declared, since.as_ref(), pane),
                    })?
                } else {
                    self.merge(state, key, (covered, end), since, declared)?
                };
                Sweep { suffixes, split, since, covered: end }
            }
            None => {
                let mut suffixes = Vec::<(i64, Row)>::new();
                for pane in self.between(state, key, (start, end), usize::MAX)?.into_iter().rev() {
                    let merged = merge_rows(declared, state.value(pane), suffixes.last().map(|(_, later)| later))?;
                    suffixes.extend(merged.map(|merged| (Key::trailing_time(state.key(pane)).1, merged)));
                }
                suffixes.reverse();
                Sweep { suffixes: suffixes.into(), split: end, since: None, covered: end }
            }
        };
        let suffix = sweep.suffixes.get(sweep.suffixes.partition_point(|(pane, _)| *pane < start));
        let merged = merge_rows(declared, suffix.map(|(_, row)| row), sweep.since.as_ref())?;
        state.put(self.sweeps, key, Some(sweep))?;
        Ok(merged)
    }

    fn close(&self, urgency: Urgency, core: &Core, cx: &mut Context) -> Outcome {
        let closed = self.closing.closed_through(self.clock.now(cx.state));
        cx.fire_due(urgency, |cx| {
            let Some(due) = self.next_ends.pop(cx.state, closed)? else { return Ok(false) };
            let (key, start) = (&due.key, due.time - self.hops.size);
            let window = Value::windowed(Spelling::default().key(key)?, start, due.time);
            cx.release(&Record::new(&window, &NULL, start), |cx| {
                let row = self.window(cx.state, key, (start, due.time), core.fold.declared())?;
                row.map_or(Ok(()), |row| core.emitter.close(key, (start, due.time), &row, cx))
            })?;
            self.hop(cx.state, key, (start, due.time))?;
            Ok(true)
        })
    }

    /// Drops the panes that no later window holds, and plans the key's next window.
    fn hop(&self, state: &mut State, key: &[u8], (start, end): Bounds) -> Outcome {
        let next_start = start + self.hops.advance;
        if let Some(sweep) =
            state.get(self.sweeps, key)?.filter(|sweep| sweep.covered == end && next_start <= sweep.split)
            && (sweep.since.is_some() || sweep.suffixes.last().is_some_and(|(last, _)| *last >= next_start))
        {
            let panes = sweep.suffixes[sweep.suffixes.partition_point(|(pane, _)| *pane < start)..].iter();
            let spent: SmallVec<[i64; 2]> =
                panes.map(|(pane, _)| *pane).take_while(|&pane| pane < next_start).collect();
            spent.into_iter().try_for_each(|pane| state.put(self.panes, &Key::of(key).time(pane), None))?;
            return self.plan_window(state, key, next_start);
        }
        loop {
            let first = self.between(state, key, (start, i64::MAX), 1)?.pop();
            match first.map(|pane| (pane, Key::trailing_time(state.key(pane)).1)) {
                Some((pane, pane_start)) if pane_start < next_start => state.set(pane, None)?,
                Some((_, pane_start)) => {
                    return self.plan_window(state, key, next_start.max(self.hops.first_start(pane_start)));
                }
                None => return Ok(state.put(self.sweeps, key, None)?),
            }
        }
    }

    /// Makes sure that the key's next window starts no later than `start`.
    fn plan_window(&self, state: &mut State, key: &[u8], start: i64) -> Outcome {
        let time = start.saturating_add(self.hops.size);
        match self.next_ends.get(state, key)? {
            Some(next) if next.time <= time => Ok(()),
            _ => self.next_ends.set(state, key, Some(Timed { time, value: () })),
        }
    }

    /// Shows the first open windows that hold the record, as if they were stored.
    fn trace_windows(&self, record: &Record, key: &[u8], closed: i64, core: &mut Core, cx: &mut Context) -> Outcome {
        let starts = self.hops.first_start(record.timestamp.max(closed))..=record.timestamp;
        for start in starts.step_by(self.hops.advance as usize).take(MAX_TRACED_WINDOWS) {
            let bounds = (start, start.saturating_add(self.hops.size));
            let row = self.merge(cx.state, key, bounds, None, core.fold.declared())?;
            row.map_or(Ok(()), |row| core.emitter.update(record, Some(bounds), &row, None, cx))?;
        }
        Ok(())
    }
}

impl Slicing for Panes {
    fn takes_null_values(&self) -> bool {
        true
    }

    fn add(&mut self, side: usize, record: &Record, key: &[u8], core: &mut Core, cx: &mut Context) -> Outcome {
        let closed_before = self.closing.closed_through(self.clock.now(cx.state));
        let closed = self.closing.closed_through(self.clock.observe(cx.state, record.timestamp));
        if self.hops.last_start(record.timestamp).saturating_add(self.hops.size) <= closed {
            return core.late(side, record, cx);
        }
        let first_open = self.hops.first_start(record.timestamp.max(closed));
        if first_open > self.hops.first_start(record.timestamp) {
            // Its pane is in a closed window, which must be given without it, and so in the key's sweep.
            self.close(Urgency::Now, core, cx)?;
            cx.state.put(self.sweeps, key, None)?;
        }
        let slot = cx.state.slot(self.panes, &Key::of(key).time(self.hops.pane_start(record.timestamp)))?;
        let pane = cx.state.value(slot);
        let (is_new, pane) = (pane.is_none(), core.fold.add_to_row(side, pane, record)?);
        if let Some(declared) = core.fold.declared().filter(|declared| is_new && declared.compares()) {
            // A value that cannot be compared with its key's others fails now and alone, not later with all its windows.
            let last_end = self.hops.last_start(record.timestamp).saturating_add(self.hops.size);
            for other in self.between(cx.state, key, (first_open, last_end), 1)? {
                merge_rows(Some(declared), cx.state.value(other), Some(&pane))?;
            }
        }
        cx.state.set(slot, Some(pane))?;
        if is_new {
            self.plan_window(cx.state, key, first_open)?;
        }
        if cx.is_tracing() {
            self.trace_windows(record, key, closed, core, cx)?;
        }
        if closed > closed_before { self.close(Urgency::MayWait, core, cx) } else { Ok(()) }
    }

    fn catch_up(&mut self, core: &mut Core, cx: &mut Context) -> Outcome {
        self.close(Urgency::MayWait, core, cx)
    }

    fn hold(&self, core: &Core, state: &mut State, time: i64) -> Outcome<Hold> {
        Ok(core.hold(&self.closing, time, self.next_ends.agenda.is_empty(state)?))
    }
}

/// It lives in a scratch space, which is never encoded.
impl Stored for Sweep {
    type Codec = ();

    fn encode(&self, _: &mut (), _: &mut Vec<u8>) {}

    fn decode(_: &mut (), _: &[u8]) -> Decoded<Self> {
        Err(StoreError::Corrupt("a sweep is never stored".into()))
    }

    fn heap_bytes(&self) -> usize {
        let merged = self.suffixes.first().map(|(_, all)| all).into_iter().chain(&self.since);
        self.suffixes.len() * SUFFIX_BYTES + merged.map(Row::heap_bytes).sum::<usize>()
    }
}
