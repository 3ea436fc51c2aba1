//! A table joined to the rows that its rows name.
//!
//! A left row subscribes at the partition of its foreign key, which answers then and at each change of the right row.
//! An answer counts only if the left row still names that key. Answers for one key keep their order, so the last is right.

use millrace_expr::{NULL, Value};
use millrace_statestore::{Direction, Key, Order, Space};
use millrace_topology::Join;

use super::{LEFT, kept_sides};
use crate::DropReason;
use crate::fault::{Cause, Fault, Outcome};
use crate::flow::{Context, Operator};
use crate::ops::stateless::operator;
use crate::ops::table::{Rows, Table};
use crate::ops::table_stateless::of_row;
use crate::ops::{Built, Workshop};
use crate::record::Record;
use crate::stored::{KeyBuffer, Row, Spelling, tag};

/// A request is keyed by the foreign key, and holds the left key and one of these.
const SUBSCRIBE: i64 = 0;
/// Finding no row gives a tombstone, since the left row named another key before.
const RESUBSCRIBE: i64 = 1;
const UNSUBSCRIBE: i64 = 2;
/// Unsubscribes, and is answered as for no foreign key.
const LEAVE: i64 = 3;

pub(super) fn build_request(shop: &mut Workshop, join: &Join) -> Built {
    let foreign_key = shop.formula(join.foreign_key.as_ref().expect("it is a foreign-key join"))?;
    let (old_foreign_key, keeps_left) = (foreign_key.untraced(), kept_sides(join)[LEFT]);
    let mut buffers = (KeyBuffer::default(), KeyBuffer::default());
    Ok(operator(move |change, cx| {
        if change.outdated {
            return cx.discard(DropReason::Late, change);
        }
        let (old, new) = (of_row(&old_foreign_key, &change.previous())?, of_row(&foreign_key, change)?);
        if change.value.is_null() && change.old.is_null() {
            return cx.discard(DropReason::NullValue, change);
        }
        if !keeps_left && old.is_null() && new.is_null() {
            return cx.discard(DropReason::NullKey, change);
        }
        let mut ask = |foreign_key: &Value, kind: i64| {
            cx.forward(&Record::new(foreign_key, &Value::list([change.key.clone(), kind.into()]), change.timestamp))
        };
        let moved = !old.is_null() && buffers.0.encode(&old)? != buffers.1.encode(&new)?;
        match (moved, new.is_null() && !keeps_left) {
            (false, _) => ask(&new, SUBSCRIBE),
            (true, true) => ask(&old, LEAVE),
            (true, false) => ask(&old, UNSUBSCRIBE).and_then(|()| ask(&new, RESUBSCRIBE)),
        }
    }))
}

pub(super) fn build_respond(shop: &mut Workshop, right_rows: usize) -> Built {
    let (right, subscriptions) = (shop.table(right_rows)?, shop.space(tag::SUBSCRIPTIONS, Order::Sorted)?);
    Ok(Box::new(Respond { right, subscriptions, keys: Default::default() }))
}

struct Respond {
    right: Table,
    subscriptions: Space<Spelling>,
    keys: (KeyBuffer, KeyBuffer),
}

/// An answer is keyed as the left row. It holds the foreign key, the right row, and whether a miss gives a tombstone.
fn answer(
    left_key: &Value,
    foreign_key: &Value,
    right: &Value,
    loud: bool,
    timestamp: i64,
    cx: &mut Context,
) -> Outcome {
    cx.forward(&Record::new(left_key, &Value::list([foreign_key.clone(), right.clone(), loud.into()]), timestamp))
}

impl Operator for Respond {
    fn process(&mut self, side: usize, record: &Record, cx: &mut Context) -> Outcome {
        let foreign_key = self.keys.0.encode(record.key)?;
        if side != LEFT {
            if record.outdated {
                return cx.discard(DropReason::Late, record);
            }
            let end = Key::of(foreign_key).prefix_end().expect("a canonical key begins with a small byte");
            for slot in cx.state.scan(self.subscriptions, foreign_key, &end, Direction::Forward, usize::MAX)? {
                let spelling = cx.state.value(slot).cloned().unwrap_or_default();
                let left_key = spelling.key(&cx.state.key(slot)[foreign_key.len()..])?;
                answer(&left_key, record.key, record.value, true, record.timestamp, cx)?;
            }
            return Ok(());
        }
        let Some([left_key, Value::Int(kind)]) = record.value.as_items() else { return Err(malformed()) };
        if !record.key.is_null() {
            let spelling = (*kind < UNSUBSCRIBE).then(|| Spelling::of(&record.with_key(left_key)));
            let slot = cx.state.slot(self.subscriptions, &Key::of(foreign_key).bytes(self.keys.1.encode(left_key)?))?;
            if spelling.is_some() != cx.state.value(slot).is_some() {
                cx.state.set(slot, spelling)?;
            }
        }
        let row = self.right.latest(cx.state, foreign_key)?.cloned();
        let timestamp = row.as_ref().map_or(record.timestamp, |row| row.timestamp.max(record.timestamp));
        match *kind {
            UNSUBSCRIBE => Ok(()),
            LEAVE => answer(left_key, &NULL, &NULL, true, timestamp, cx),
            _ => answer(
                left_key,
                record.key,
                row.as_ref().map_or(&NULL, Row::value),
                *kind == RESUBSCRIBE,
                timestamp,
                cx,
            ),
        }
    }
}

pub(super) fn build_resolve(shop: &mut Workshop, join: &Join, left_rows: usize) -> Built {
    let foreign_key = shop.formula(join.foreign_key.as_ref().expect("it is a foreign-key join"))?.untraced();
    let (joiner, keeps_left) = (shop.formula(&join.joiner)?, kept_sides(join)[LEFT]);
    let (left_rows, joined) = (shop.table(left_rows)?, Rows::open(shop)?);
    let mut buffers: [KeyBuffer; 3] = Default::default();
    Ok(operator(move |record, cx| {
        let Some([answered_for, right, Value::Bool(loud)]) = record.value.as_items() else { return Err(malformed()) };
        let [key, named, answered] = &mut buffers;
        let key = key.encode(record.key)?;
        let left = left_rows.latest(cx.state, key)?.cloned();
        let row = left
            .as_ref()
            .map_or(Record::new(record.key, &NULL, 0), |left| Record::new(record.key, left.value(), left.timestamp));
        if named.encode(&of_row(&foreign_key, &row)?)? != answered.encode(answered_for)? {
            return Ok(());
        }
        let has_result = left.is_some() && (keeps_left || !right.is_null());
        let value = if has_result { joiner.eval_pair(record, row.value, right)? } else { Value::Null };
        let before = cx.state.get(joined.space, key)?;
        if !(has_result || *loud || keeps_left || before.is_some()) {
            return cx.discard(DropReason::JoinMiss, &row);
        }
        let spelling = left.as_ref().or(before).map(|row| row.spelling.clone()).unwrap_or_default();
        joined.write(key, &spelling.record(record.key, &value, record.timestamp), cx)
    }))
}

fn malformed() -> Fault {
    Fault::new(Cause::Fatal("the join's repartition topic holds a record that it did not write".into()))
}
