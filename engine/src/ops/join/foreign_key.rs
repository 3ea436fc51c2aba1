//! A table joined to the rows that its rows name.
//!
//! A left row subscribes at the partition of its foreign key, which answers then and at each change of the right row.
//! An answer counts only if the left row still names that key. Answers for one key keep their order, so the last is right.

use millrace_expr::{NULL, Value};
use millrace_statestore::{Direction, Key, Order, Space};
use millrace_topology::{Action, Join};

use super::{LEFT, kept_sides};
use crate::DropReason;
use crate::fault::{Cause, Fault, Outcome};
use crate::flow::{Context, Operator};
use crate::ops::stateless::operator;
use crate::ops::table::{Rows, Table};
use crate::ops::table_stateless::{Memory, of_row};
use crate::ops::{Built, Workshop, line};
use crate::record::Record;
use crate::stored::{KeyBuffer, Row, Spelling, tag};

/// A request is keyed by the foreign key, and holds the left key and one of these.
const SUBSCRIBE: i64 = 0;
/// Finding no row gives a tombstone, since the left row named another key before.
const RESUBSCRIBE: i64 = 1;
const UNSUBSCRIBE: i64 = 2;
/// Unsubscribes, and is answered as for no foreign key.
const LEAVE: i64 = 3;

/// How many subscriptions are read at a time.
const PAGE_ROWS: usize = 256;

pub(super) fn build_request(shop: &mut Workshop, join: &Join) -> Built {
    let foreign_key = shop.formula(join.foreign_key.as_ref().expect("it is a foreign-key join"))?;
    let (old_foreign_key, keeps_left) = (foreign_key.untraced(), kept_sides(join)[LEFT]);
    let (memory, mut buffers) = (Memory::open(shop, shop.step().store)?, (KeyBuffer::default(), KeyBuffer::default()));
    Ok(operator(move |change, cx| {
        if change.outdated {
            return cx.discard(DropReason::Late, change);
        }
        let new = of_row(&foreign_key, change)?;
        let old = match &memory {
            Some(memory) => memory.replace(buffers.0.encode(change.key)?, new.clone(), cx)?,
            None => of_row(&old_foreign_key, &change.previous())?,
        };
        if change.value.is_null() && change.old.is_null() {
            return cx.discard(DropReason::NullValue, change);
        }
        if !keeps_left && old.is_null() && new.is_null() {
            return cx.discard(DropReason::NullKey, change);
        }
        let mut ask = |foreign_key: &Value, kind: i64| {
            let request = Value::list([change.key.clone(), kind.into()]);
            cx.forward(&Record { headers: change.headers, ..Record::new(foreign_key, &request, change.timestamp) })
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
    line::before(shop, Respond { right, subscriptions, keys: Default::default() })
}

struct Respond {
    right: Table,
    subscriptions: Space<Spelling>,
    keys: (KeyBuffer, KeyBuffer),
}

/// An answer is keyed as the left row. It holds the foreign key, the right row, and whether a miss gives a tombstone.
fn answer(left_key: &Value, right: &Record, loud: bool, cx: &mut Context) -> Outcome {
    let answer = Value::list([right.key.clone(), right.value.clone(), loud.into()]);
    cx.forward(&Record { headers: right.headers, ..Record::new(left_key, &answer, right.timestamp) })
}

impl Respond {
    /// Answers the left rows that name the changed row, from the key `from` on.
    fn fan_out(&mut self, change: &Record, from: &[u8], cx: &mut Context) -> Outcome {
        if change.outdated {
            return cx.discard(DropReason::Late, change);
        }
        let foreign_key = self.keys.0.encode(change.key)?;
        let end = Key::of(foreign_key).prefix_end().expect("a canonical key begins with a small byte");
        let mut next = Key::of(foreign_key).bytes(from);
        loop {
            let page = cx.state.scan(self.subscriptions, &next, &end, Direction::Forward, PAGE_ROWS)?;
            for &slot in &page {
                next = Key::of(cx.state.key(slot)).successor();
                let spelling = cx.state.value(slot).cloned().unwrap_or_default();
                answer(&spelling.key(&next[foreign_key.len()..])?, change, true, cx)?;
                if cx.batch.count_firing() {
                    return Err(Fault::new(Cause::Busy(Key::of(&next[foreign_key.len()..]))));
                }
            }
            if page.len() < PAGE_ROWS {
                return Ok(());
            }
        }
    }
}

impl Operator for Respond {
    fn process(&mut self, side: usize, record: &Record, cx: &mut Context) -> Outcome {
        self.resume(side, record, &[], cx)
    }

    fn resume(&mut self, side: usize, record: &Record, bookmark: &[u8], cx: &mut Context) -> Outcome {
        if side != LEFT {
            return self.fan_out(record, bookmark, cx);
        }
        let foreign_key = self.keys.0.encode(record.key)?;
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
        let right = Record { value: row.as_ref().map_or(&NULL, Row::value), timestamp, ..*record };
        match *kind {
            UNSUBSCRIBE => Ok(()),
            LEAVE => answer(left_key, &right.with_key(&NULL).with_value(&NULL), true, cx),
            _ => answer(left_key, &right, *kind == RESUBSCRIBE, cx),
        }
    }
}

pub(super) fn build_resolve(shop: &mut Workshop, join: &Join, left_rows: usize) -> Built {
    let foreign_key = shop.formula(join.foreign_key.as_ref().expect("it is a foreign-key join"))?.untraced();
    let (joiner, keeps_left) = (shop.formula(&join.joiner)?, kept_sides(join)[LEFT]);
    let (left_rows, joined) = (shop.table(left_rows)?, Rows::open(shop)?);
    let mut steps = shop.plan.subs[shop.id.0].steps.iter();
    let request = steps.find(|step| step.node == shop.step().node && step.action == Action::ForeignKeyRequest);
    let memory = Memory::open(shop, request.and_then(|request| request.store))?;
    let mut buffers: [KeyBuffer; 3] = Default::default();
    Ok(operator(move |record, cx| {
        let Some([answered_for, right, Value::Bool(loud)]) = record.value.as_items() else { return Err(malformed()) };
        let [key, named, answered] = &mut buffers;
        let key = key.encode(record.key)?;
        let left = left_rows.latest(cx.state, key)?.cloned();
        let row = left
            .as_ref()
            .map_or(Record::new(record.key, &NULL, 0), |left| Record::new(record.key, left.value(), left.timestamp));
        let names = memory.as_ref().map_or_else(|| of_row(&foreign_key, &row), |memory| memory.recall(key, cx))?;
        if named.encode(&names)? != answered.encode(answered_for)? {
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
