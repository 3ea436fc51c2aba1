//! Tumbling, hopping and calendar windows. They lie in order of their end, so the store is its own agenda.

use millrace_statestore::{Key, Slot, State, StoreError};

use super::window::FirstWindows;
use super::{Bounds, Closing, Core, Slicing};
use crate::fault::Outcome;
use crate::flow::{Context, Hold, Urgency};
use crate::ops::Workshop;
use crate::record::Record;
use crate::stored::{Row, tag};
use crate::time::{Clock, Queue};

const TIME_BYTES: usize = size_of::<i64>();

pub(super) struct TimeWindows {
    closing: Closing,
    first_windows: FirstWindows,
    clock: Clock,
    windows: Queue<Row>,
    /// The current record's open windows.
    open: Vec<(Slot<Row>, Bounds)>,
    /// A window's end, then the current record's key.
    place: Vec<u8>,
}

impl TimeWindows {
    pub fn new(shop: &mut Workshop, closing: Closing) -> Result<Self, StoreError> {
        Ok(Self {
            first_windows: FirstWindows::new(closing.clone()),
            closing,
            clock: shop.clock(),
            windows: shop.queue(tag::WINDOWS)?,
            open: Vec::new(),
            place: Key::at(0).to_vec(),
        })
    }
}

impl Slicing for TimeWindows {
    fn takes_null_values(&self) -> bool {
        true
    }

    #[inline]
    fn add(&mut self, side: usize, record: &Record, key: &[u8], core: &mut Core, cx: &mut Context) -> Outcome {
        let closed_before = self.closing.closed_through(self.clock.now(cx.state));
        let closed = self.closing.closed_through(self.clock.observe(cx.state, record.timestamp));
        let (mut start, mut end) = self.first_windows.of(record.timestamp)?;
        self.open.clear();
        self.place.truncate(TIME_BYTES);
        self.place.extend_from_slice(key);
        while start <= record.timestamp {
            if end > closed {
                self.place[..TIME_BYTES].copy_from_slice(&Key::time_bytes(end));
                let slot = cx.state.slot(self.windows.0, &self.place)?;
                // All are found and touched before any is folded, so that their misses of the CPU's cache overlap.
                std::hint::black_box(cx.state.value(slot).map(|row| row.value().depth()));
                self.open.push((slot, (start, end)));
            }
            let Some(next_end) = self.first_windows.advance.and_then(|advance| end.checked_add(advance)) else { break };
            (start, end) = (start + (next_end - end), next_end);
        }
        for &(slot, bounds) in &self.open {
            core.add_in_place(side, record, slot, Some(bounds), cx)?;
        }
        if self.open.is_empty() {
            core.late(side, record, cx)?;
        }
        if closed > closed_before { self.catch_up(core, cx) } else { Ok(()) }
    }

    fn catch_up(&mut self, core: &mut Core, cx: &mut Context) -> Outcome {
        let closed = self.closing.closed_through(self.clock.now(cx.state));
        let mut bounds = (0, 0);
        cx.fire_due(Urgency::MayWait, |cx| {
            let Some(due) = self.windows.pop(cx.state, closed)? else { return Ok(false) };
            if bounds.1 != due.time {
                bounds = (self.closing.start_of(due.time), due.time);
            }
            core.emitter.close(&due.key, bounds, &due.value, cx)?;
            Ok(true)
        })
    }

    fn hold(&self, core: &Core, state: &mut State, time: i64) -> Outcome<Hold> {
        Ok(core.hold(&self.closing, time, self.windows.is_empty(state)?))
    }
}
