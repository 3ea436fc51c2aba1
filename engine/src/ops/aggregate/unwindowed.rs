//! One accumulator for each key of a stream.

use millrace_statestore::{Order, Space, State, StoreError};

use super::{Core, Slicing};
use crate::fault::Outcome;
use crate::flow::{Context, Hold};
use crate::ops::Workshop;
use crate::ops::table::{Arrival, Expiry};
use crate::record::Record;
use crate::stored::{Row, tag};

pub(super) struct Unwindowed {
    rows: Space<Row>,
    expiry: Option<Expiry>,
}

impl Unwindowed {
    pub fn new(shop: &mut Workshop, ttl: Option<i64>) -> Result<Self, StoreError> {
        Ok(Self { rows: shop.space(tag::ROWS, Order::Any)?, expiry: Expiry::open(shop, ttl)? })
    }

    fn expire(&self, before: Option<Arrival>, core: &mut Core, cx: &mut Context) -> Outcome {
        let Some(expiry) = &self.expiry else { return Ok(()) };
        expiry.expire(self.rows, before, cx, |tombstone, row, cx| {
            let old = row.content.result(core.fold.declared());
            let change = Record { old: &old, old_timestamp: row.timestamp, ..*tombstone };
            cx.release_change(&change, |cx| core.emitter.update(tombstone, None, &Row::of(tombstone), Some(row), cx))
        })
    }
}

impl Slicing for Unwindowed {
    fn takes_null_values(&self) -> bool {
        false
    }

    #[inline]
    fn add(&mut self, side: usize, record: &Record, key: &[u8], core: &mut Core, cx: &mut Context) -> Outcome {
        if self.expiry.is_some() {
            self.expire(Some((key, record.timestamp)), core, cx)?;
        }
        let slot = cx.state.slot(self.rows, key)?;
        core.add_in_place(side, record, slot, None, cx)?;
        let Some(expiry) = &self.expiry else { return Ok(()) };
        expiry.touch(cx.state, key, cx.state.value(slot).map(|row| row.timestamp))?;
        self.expire(None, core, cx)
    }

    fn catch_up(&mut self, core: &mut Core, cx: &mut Context) -> Outcome {
        self.expire(None, core, cx)
    }

    fn hold(&self, _: &Core, state: &mut State, time: i64) -> Outcome<Hold> {
        Expiry::hold(self.expiry.as_ref(), state, time)
    }
}
