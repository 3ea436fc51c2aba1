//! A stream joined to a table or to a global table.

use millrace_expr::{NULL, Value};
use millrace_statestore::{Coder, State};
use millrace_topology::Join;

use super::{LEFT, kept_sides};
use crate::DropReason;
use crate::fault::Outcome;
use crate::flow::{Context, Hold, Operator, Urgency};
use crate::formula::Formula;
use crate::ops::stateless::operator;
use crate::ops::table::Table;
use crate::ops::{Built, Workshop};
use crate::receipt::Spot;
use crate::record::Record;
use crate::stored::{KeyBuffer, Row, tag};
use crate::time::{Clock, WaitingRoom};

pub(super) fn build(shop: &mut Workshop, join: &Join, rows: usize) -> Built {
    let joiner = Joiner { formula: shop.formula(&join.joiner)?, keeps_left: kept_sides(join)[LEFT] };
    let delay = match join.grace {
        Some(grace) => Some(Delay { grace, clock: shop.clock(), waiting: shop.waiting_room(0)? }),
        None => None,
    };
    Ok(Box::new(LookupJoin { lookup: Lookup { joiner, table: shop.table(rows)?, key: KeyBuffer::default() }, delay }))
}

pub(super) fn build_global(shop: &mut Workshop, join: &Join, global: usize) -> Built {
    let joiner = Joiner { formula: shop.formula(&join.joiner)?, keeps_left: kept_sides(join)[LEFT] };
    let (lookup_key, backend) = (shop.optional(join.lookup_key.as_ref())?, shop.setup.globals[global].clone());
    let (mut rows, mut buffer) = (Coder::<Row>::new(tag::ROWS), KeyBuffer::default());
    Ok(operator(move |record, cx| {
        let key = lookup_key.as_ref().map(|key| key.eval(record)).transpose()?;
        if record.value.is_null() {
            return cx.discard(DropReason::NullValue, record);
        }
        let key = key.as_ref().unwrap_or(record.key);
        if key.is_null() {
            return give(joiner.join(record, None)?, DropReason::NullKey, record, cx);
        }
        let row = rows.get(&*backend, buffer.encode(key)?)?;
        give(joiner.join(record, row.as_ref())?, DropReason::JoinMiss, record, cx)
    }))
}

struct Joiner {
    formula: Formula,
    keeps_left: bool,
}

impl Joiner {
    #[inline]
    fn join(&self, record: &Record, row: Option<&Row>) -> Outcome<Option<Value>> {
        let right = row.map(Row::value).or(self.keeps_left.then_some(&NULL));
        right.map(|right| self.formula.eval_pair(record, record.value, right)).transpose()
    }
}

#[inline]
fn give(joined: Option<Value>, otherwise: DropReason, record: &Record, cx: &mut Context) -> Outcome {
    match joined {
        Some(value) => cx.forward(&record.with_value(&value)),
        None => cx.discard(otherwise, record),
    }
}

struct Lookup {
    joiner: Joiner,
    table: Table,
    key: KeyBuffer,
}

impl Lookup {
    #[inline]
    fn join(&mut self, record: &Record, cx: &mut Context) -> Outcome {
        if self.table.is_past_history(cx.state, record.timestamp) {
            cx.late(LEFT, record)?;
        }
        let row = self.table.as_of(cx.state, self.key.encode(record.key)?, record.timestamp)?;
        give(self.joiner.join(record, row)?, DropReason::JoinMiss, record, cx)
    }
}

/// Holds the stream back, so that the table's late versions can arrive.
struct Delay {
    grace: i64,
    clock: Clock,
    waiting: WaitingRoom,
}

struct LookupJoin {
    lookup: Lookup,
    delay: Option<Delay>,
}

impl Operator for LookupJoin {
    fn process(&mut self, _: usize, record: &Record, cx: &mut Context) -> Outcome {
        if record.value.is_null() {
            return cx.discard(DropReason::NullValue, record);
        }
        if record.key.is_null() {
            return give(self.lookup.joiner.join(record, None)?, DropReason::NullKey, record, cx);
        }
        let Some(delay) = &self.delay else { return self.lookup.join(record, cx) };
        delay.clock.observe(cx.state, record.timestamp);
        delay.waiting.admit(cx.state, record)?;
        self.catch_up(cx)
    }

    fn redo(&mut self, _: usize, record: &Record, cx: &mut Context) -> Outcome {
        self.lookup.join(record, cx)
    }

    fn catch_up(&mut self, cx: &mut Context) -> Outcome {
        let Some(Delay { grace, clock, waiting }) = &self.delay else { return Ok(()) };
        cx.fire_due(Urgency::MayWait, |cx| {
            let Some(due) = waiting.queue.pop(cx.state, clock.now(cx.state).saturating_sub(*grace))? else {
                return Ok(false);
            };
            let record = due.value.as_record();
            cx.release_from(Spot::Waiting(LEFT), &record, |cx| self.lookup.join(&record, cx))?;
            Ok(true)
        })
    }

    fn hold(&self, state: &mut State, time: i64) -> Outcome<Hold> {
        let Some(delay) = &self.delay else { return Ok(Hold::Empty(time)) };
        Ok(Hold::new(time.saturating_sub(delay.grace), !delay.waiting.queue.is_empty(state)?))
    }
}
