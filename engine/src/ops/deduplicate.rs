//! `deduplicate`: drops a record that follows an equal one too closely.

use super::{Built, Workshop};
use crate::DropReason;
use crate::fault::Outcome;
use crate::flow::{Context, Operator, Urgency};
use crate::record::Record;
use crate::stored::{KeyBuffer, Timed};
use crate::time::{Clock, Timers};

pub(super) fn build(shop: &mut Workshop, within: i64, has_by: bool) -> Built {
    let (clock, passed) = (shop.clock(), shop.timers()?);
    Ok(Box::new(Deduplicate { within, has_by, clock, passed, key: KeyBuffer::default() }))
}

struct Deduplicate {
    within: i64,
    /// The step that repartitions by it has worked it out, while the record still had its place.
    has_by: bool,
    clock: Clock,
    /// The timestamp of the last record that passed, until it is forgotten.
    passed: Timers<i64>,
    key: KeyBuffer,
}

impl Operator for Deduplicate {
    fn process(&mut self, _: usize, record: &Record, cx: &mut Context) -> Outcome {
        if record.member.is_none() && (self.has_by || record.key.is_null()) {
            return cx.forward(record);
        }
        let now = self.clock.observe(cx.state, record.timestamp);
        self.catch_up(cx)?;
        let key = record.member.map_or_else(|| self.key.encode(record.key), Ok)?;
        let last = self.passed.get(cx.state, key)?.filter(|last| last.time > now);
        if last.is_some_and(|last| last.value.abs_diff(record.timestamp) < self.within as u64) {
            return cx.discard(DropReason::Duplicate, record);
        }
        let time = now.max(record.timestamp).saturating_add(self.within);
        self.passed.set(cx.state, key, Some(Timed { time, value: record.timestamp }))?;
        cx.forward(&Record { member: None, ..*record })
    }

    fn catch_up(&mut self, cx: &mut Context) -> Outcome {
        cx.fire_due(Urgency::MayWait, |cx| Ok(self.passed.pop(cx.state, self.clock.now(cx.state))?.is_some()))
    }
}
