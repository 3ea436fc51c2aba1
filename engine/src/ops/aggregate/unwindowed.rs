//! One accumulator for each key, of a stream or of a grouped table.

use millrace_statestore::{Order, Space, State, StoreError};

use super::{Core, Slicing};
use crate::fault::Outcome;
use crate::flow::{Context, Hold, Urgency};
use crate::ops::Workshop;
use crate::ops::table::Expiry;
use crate::record::Record;
use crate::stored::{Content, Row, Spelling, tag};

pub(super) struct Unwindowed {
    rows: Space<Row>,
    of_table: bool,
    expiry: Option<Expiry>,
}

impl Unwindowed {
    pub fn new(shop: &mut Workshop, of_table: bool, ttl: Option<i64>) -> Result<Self, StoreError> {
        Ok(Self { rows: shop.space(tag::ROWS, Order::Any)?, of_table, expiry: Expiry::open(shop, ttl)? })
    }

    /// One update: the old value is taken out, and then the new one is added.
    fn change_member(&self, change: &Record, key: &[u8], core: &mut Core, cx: &mut Context) -> Outcome {
        let slot = cx.state.slot(self.rows, key)?;
        let empty = || Row { content: Content::NULL, timestamp: change.timestamp, spelling: Spelling::of(change) };
        let mut row = cx.state.value(slot).cloned().unwrap_or_else(empty);
        row.timestamp = row.timestamp.max(change.timestamp);
        if !change.old.is_null() && !row.content.is_null() {
            // Declared fields take out what the row put in; a subtractor sees the change's timestamp.
            let old = if core.fold.declared().is_some() { change.previous() } else { change.with_value(change.old) };
            row.content = core.fold.subtract(&row.content, &old)?;
        }
        if !change.value.is_null() {
            row.content = core.fold.add(0, &row.content, change)?;
        }
        core.replace(change, slot, None, row, cx)
    }

    fn expire(&self, urgency: Urgency, core: &mut Core, cx: &mut Context) -> Outcome {
        let Some(expiry) = &self.expiry else { return Ok(()) };
        expiry.expire(self.rows, urgency, cx, |tombstone, row, cx| {
            core.emitter.update(tombstone, None, &Row::of(tombstone), Some(row), cx)
        })
    }
}

impl Slicing for Unwindowed {
    fn takes_null_values(&self) -> bool {
        self.of_table
    }

    #[inline]
    fn add(&mut self, side: usize, record: &Record, key: &[u8], core: &mut Core, cx: &mut Context) -> Outcome {
        if self.of_table {
            return self.change_member(record, key, core, cx);
        }
        if let Some(expiry) = &self.expiry {
            expiry.clock.observe(cx.state, record.timestamp);
            self.expire(Urgency::Now, core, cx)?;
        }
        let slot = cx.state.slot(self.rows, key)?;
        core.add_in_place(side, record, slot, None, cx)?;
        let Some(expiry) = &self.expiry else { return Ok(()) };
        expiry.touch(cx.state, key, cx.state.value(slot).map(|row| row.timestamp))?;
        self.expire(Urgency::Now, core, cx)
    }

    fn catch_up(&mut self, core: &mut Core, cx: &mut Context) -> Outcome {
        self.expire(Urgency::MayWait, core, cx)
    }

    fn hold(&self, _: &Core, state: &mut State, time: i64) -> Outcome<Hold> {
        Expiry::hold(self.expiry.as_ref(), state, time)
    }
}
