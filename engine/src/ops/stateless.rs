//! Operators on streams that keep nothing.

use millrace_expr::Value;
use millrace_statestore::Register;
use millrace_topology::{Metadata, Op};

use super::{Built, Workshop};
use crate::fault::Outcome;
use crate::flow::{Context, Operator};
use crate::formula::{Formula, check_not_future};
use crate::record::Record;
use crate::{DropReason, SetupError};

pub(super) fn build(shop: &mut Workshop, op: &Op) -> Built {
    Ok(match op {
        &Op::Filter { ref predicate, negate } => {
            let predicate = shop.formula(predicate)?;
            operator(move |record, cx| match on_tombstone(predicate.test(record), !negate)? != negate {
                true => cx.forward(record),
                false => cx.discard(DropReason::Filtered, record),
            })
        }
        Op::MapValues { value, metadata } => {
            let (value, stamp) = (shop.formula(value)?, Stamp::new(shop, metadata)?);
            operator(move |record, cx| {
                let value = on_tombstone(value.eval(record), Value::Null)?;
                match stamp.apply(record, record.with_value(&value), cx, Context::forward) {
                    Err(fault) if fault.is_from_null_value() => cx.forward(record),
                    outcome => outcome,
                }
            })
        }
        Op::SelectKey { key } => {
            let key = shop.formula(key)?;
            operator(move |record, cx| cx.forward(&record.with_key(&key.eval(record)?)))
        }
        Op::GroupBy { key, .. } => {
            let key = shop.formula(key)?;
            operator(move |record, cx| match key.eval(record) {
                Ok(Value::Null) => cx.discard(DropReason::NullKey, record),
                Ok(key) => cx.forward(&record.with_key(&key)),
                Err(fault) if fault.is_from_null_value() => cx.discard(DropReason::NullValue, record),
                Err(fault) => Err(fault),
            })
        }
        Op::Map { key, value, metadata } => {
            let (key, value, stamp) = (shop.formula(key)?, shop.formula(value)?, Stamp::new(shop, metadata)?);
            operator(move |record, cx| {
                let (key, value) = (key.eval(record)?, value.eval(record)?);
                stamp.apply(record, record.with_key(&key).with_value(&value), cx, Context::forward)
            })
        }
        Op::FlatMapValues { values } => {
            let values = shop.formula(values)?;
            operator(move |record, cx| {
                for_each_item(&values, record, cx, |value, cx| cx.forward(&record.with_value(value)))
            })
        }
        Op::FlatMap { records } => {
            let records = shop.formula(records)?;
            operator(move |record, cx| {
                for_each_item(&records, record, cx, |item, cx| {
                    let (key, value) = key_and_value(item).ok_or_else(|| {
                        records.refuse("each item must be a map with the members 'key' and 'value', and no others")
                    })?;
                    cx.forward(&record.with_key(key).with_value(value))
                })
            })
        }
        Op::Peek { message } => {
            let message = shop.formula(message)?;
            let (topology, node) = (shop.plan.topology.name.clone(), shop.node().id.clone());
            operator(move |record, cx| {
                if let Some(message) = on_tombstone(message.eval(record).map(Some), None)?.filter(|_| !cx.is_tracing())
                {
                    tracing::info!(topology, node, "{}", message.to_string().replace(['\n', '\r'], " "));
                }
                cx.forward(record)
            })
        }
        Op::Split { branches } => {
            let predicates = branches.iter().map(|branch| shop.optional(branch.predicate.as_ref()));
            let predicates = predicates.collect::<Result<Vec<_>, _>>()?;
            operator(move |record, cx| {
                for (branch, predicate) in predicates.iter().enumerate() {
                    if predicate.as_ref().map_or(Ok(true), |predicate| predicate.test(record))? {
                        return cx.forward_to(branch, record);
                    }
                }
                cx.discard(DropReason::Filtered, record)
            })
        }
        _ => Box::new(PassOn),
    })
}

pub(super) struct PassOn;

impl Operator for PassOn {
    fn process(&mut self, _: usize, record: &Record, cx: &mut Context) -> Outcome {
        cx.forward(record)
    }
}

/// An operator that is just a function of each record.
pub(super) fn operator(process: impl FnMut(&Record, &mut Context) -> Outcome + Send + 'static) -> Box<dyn Operator> {
    struct Function<F>(F);

    impl<F: FnMut(&Record, &mut Context) -> Outcome + Send> Operator for Function<F> {
        fn process(&mut self, _: usize, record: &Record, cx: &mut Context) -> Outcome {
            self.0(record, cx)
        }
    }

    Box::new(Function(process))
}

/// Gives `fallback` for an expression that failed only because the record is a tombstone.
#[inline]
fn on_tombstone<T>(outcome: Outcome<T>, fallback: T) -> Outcome<T> {
    outcome.or_else(|fault| if fault.is_from_null_value() { Ok(fallback) } else { Err(fault) })
}

fn for_each_item(
    list: &Formula,
    record: &Record,
    cx: &mut Context,
    mut give: impl FnMut(&Value, &mut Context) -> Outcome,
) -> Outcome {
    let value = list.eval(record)?;
    match value.as_items().ok_or_else(|| list.wrong_kind(&value, "a list; write {} for no records"))? {
        [] => cx.discard(DropReason::Filtered, record),
        items => items.iter().try_for_each(|item| give(item, cx)),
    }
}

fn key_and_value(item: &Value) -> Option<(&Value, &Value)> {
    match item {
        Value::Entry(entry) => Some((&entry.0, &entry.1)),
        Value::Map(map) if map.len() == 2 => map.get("key").zip(map.get("value")),
        _ => None,
    }
}

/// The `headers` and `timestamp` of a node.
pub(super) struct Stamp {
    headers: Option<Formula>,
    timestamp: Option<Formula>,
    max_future: Option<i64>,
    /// The time of each lane that its timestamps move, and when that lane was last heard.
    lanes: Vec<(Register, Register)>,
}

impl Stamp {
    pub fn new(shop: &Workshop, metadata: &Metadata) -> Result<Self, SetupError> {
        let (headers, timestamp) =
            (shop.optional(metadata.headers.as_ref())?, shop.optional(metadata.timestamp.as_ref())?);
        let lanes = shop.timeline.lanes.all.iter().filter(|lane| lane.restampers.contains(&shop.id.1));
        let lanes = lanes.map(|lane| (lane.time, lane.heard_at)).collect();
        Ok(Self { max_future: timestamp.as_ref().and_then(|_| shop.max_future()), headers, timestamp, lanes })
    }

    /// Sets them on `outgoing` from what they make of `incoming`, and hands it to `then`.
    #[inline]
    pub fn apply<'c>(
        &self,
        incoming: &Record,
        mut outgoing: Record,
        cx: &mut Context<'c>,
        then: impl FnOnce(&mut Context<'c>, &Record) -> Outcome,
    ) -> Outcome {
        if let Some(timestamp) = &self.timestamp {
            outgoing.timestamp = timestamp.as_timestamp(&timestamp.eval(incoming)?)?;
            check_not_future(outgoing.timestamp, self.max_future, cx.batch.wall_ms)?;
            for &(time, heard_at) in &self.lanes {
                cx.state.raise(time, outgoing.timestamp);
                cx.state.raise(heard_at, cx.batch.wall_ms);
            }
        }
        match &self.headers {
            Some(headers) => then(cx, &Record { headers: &headers.eval_headers(incoming)?, ..outgoing }),
            None => then(cx, &outgoing),
        }
    }
}
