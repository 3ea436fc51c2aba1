//! `suppress`: holds each key's latest update until its window closes or a time has passed.

use millrace_expr::Value;
use millrace_statestore::State;
use millrace_topology::{Until, Window};

use super::aggregate::Closing;
use super::{Built, Workshop, line};
use crate::fault::{Fault, Outcome};
use crate::flow::{Context, Hold, Operator, Urgency};
use crate::record::{Held, Record};
use crate::stored::{KeyBuffer, Timed};
use crate::time::{Clock, Timers};
use crate::{DropReason, Event};

pub(super) fn build(shop: &mut Workshop, until: Until, window: Option<&Window>) -> Built {
    let until = match (until, window) {
        (Until::Elapsed(limit), _) => Release::After(limit),
        (Until::WindowCloses, Some(window)) => Release::OnClose(Closing(window.clone())),
        (Until::WindowCloses, None) => unreachable!("validation asks for a window"),
    };
    let suppress = Suppress { until, clock: shop.clock(), held: shop.timers()?, key: KeyBuffer::default() };
    line::before(shop, suppress)
}

enum Release {
    After(i64),
    OnClose(Closing),
}

struct Suppress {
    until: Release,
    clock: Clock,
    /// An update's `old` is what was last given for its key.
    held: Timers<Held>,
    key: KeyBuffer,
}

impl Suppress {
    fn release(&self, urgency: Urgency, cx: &mut Context) -> Outcome {
        cx.fire_due(urgency, |cx| {
            let Some(due) = self.held.pop(cx.state, self.clock.now(cx.state))? else { return Ok(false) };
            match self.until {
                Release::After(_) => cx.forward_held(&due.value.as_record())?,
                Release::OnClose(_) => cx.forward_final(&due.value.as_record())?,
            }
            Ok(true)
        })
    }
}

impl Operator for Suppress {
    fn process(&mut self, _: usize, record: &Record, cx: &mut Context) -> Outcome {
        if record.outdated {
            return cx.discard(DropReason::Late, record);
        }
        self.release(Urgency::Now, cx)?;
        self.clock.observe(cx.state, record.timestamp);
        let due = match (&self.until, record.key) {
            (Release::After(limit), _) => record.timestamp.saturating_add(*limit),
            (Release::OnClose(closing), Value::Windowed(key)) => closing.time(key.end),
            (Release::OnClose(_), _) => return Err(Fault::record("until: windowCloses needs keys that have a window")),
        };
        let key = self.key.encode(record.key)?;
        let mut update = Timed { time: due, value: record.to_held() };
        if let Some(Timed { time, value: first }) = self.held.get(cx.state, key)? {
            (update.time, update.value.old, update.value.old_timestamp) =
                (*time, first.old.clone(), first.old_timestamp);
        }
        let is_void = record.value.is_null() && matches!(self.until, Release::OnClose(_));
        self.held.set(cx.state, key, (!is_void).then_some(update))?;
        cx.trace(record, || Event::State);
        self.catch_up(cx)
    }

    fn catch_up(&mut self, cx: &mut Context) -> Outcome {
        self.release(Urgency::MayWait, cx)
    }

    fn hold(&self, state: &mut State, time: i64) -> Outcome<Hold> {
        let earliest = match &self.until {
            Release::After(limit) => time.saturating_sub(*limit),
            Release::OnClose(closing) => closing.earliest_open_timestamp(time),
        };
        Ok(Hold::new(earliest, !self.held.agenda.is_empty(state)?))
    }
}
