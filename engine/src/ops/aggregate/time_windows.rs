//! Tumbling, hopping and calendar windows. They lie in order of their end, so the store is its own agenda.

use millrace_statestore::{Key, State, StoreError};

use super::window::FirstWindows;
use super::{Closing, Core, Slicing};
use crate::fault::Outcome;
use crate::flow::{Context, Hold, Urgency};
use crate::ops::Workshop;
use crate::record::Record;
use crate::stored::{Row, tag};
use crate::time::{Clock, Queue};

pub(super) struct TimeWindows {
    closing: Closing,
    first_windows: FirstWindows,
    clock: Clock,
    windows: Queue<Row>,
}

impl TimeWindows {
    pub fn new(shop: &mut Workshop, closing: Closing) -> Result<Self, StoreError> {
        Ok(Self {
            first_windows: FirstWindows::new(closing.clone()),
            closing,
            clock: shop.clock(),
            windows: shop.queue(tag::WINDOWS)?,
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
        let mut is_late = true;
        while start <= record.timestamp {
            if end > closed {
                is_late = false;
                let slot = cx.state.slot(self.windows.0, &Key::at(end).bytes(key))?;
                core.add_in_place(side, record, slot, Some((start, end)), cx)?;
            }
            let Some(next_end) = self.first_windows.advance.and_then(|advance| end.checked_add(advance)) else { break };
            (start, end) = (start + (next_end - end), next_end);
        }
        if is_late {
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
