//! Operators on tables that work out what they gave for a row from its old value, or else recall it.

use millrace_expr::{NULL, Value};
use millrace_statestore::{Space, StoreError};
use millrace_topology::{Action, Op};

use super::stateless::operator;
use super::table::Table;
use super::{Built, Workshop};
use crate::DropReason;
use crate::fault::Outcome;
use crate::flow::Context;
use crate::formula::Formula;
use crate::record::Record;
use crate::stored::{Content, KeyBuffer, Row};

pub(super) fn build(shop: &mut Workshop, op: &Op) -> Built {
    Ok(match op {
        &Op::Filter { ref predicate, negate } => {
            let predicate = shop.formula(predicate)?;
            let old_predicate = predicate.untraced();
            let passes = move |predicate: &Formula, row: &Record| -> Outcome<bool> {
                Ok(!row.value.is_null() && predicate.test(row)? != negate)
            };
            let (steps, node) = (&shop.plan.subs[shop.id.0].steps, shop.step().node);
            let keeps_rows =
                steps.iter().any(|step| step.node == node && matches!(step.action, Action::Materialize { .. }));
            operator(move |change, cx| {
                let value = if passes(&predicate, change)? { change.value } else { &NULL };
                if keeps_rows {
                    // The step that keeps them knows whether the previous row passed.
                    return cx.forward(&change.with_value(value));
                }
                let old = if passes(&old_predicate, &change.previous())? { change.old } else { &NULL };
                if value.is_null() && old.is_null() {
                    return cx.withhold(change);
                }
                cx.forward(&Record { value, old, ..*change })
            })
        }
        Op::MapValues { value, .. } => {
            let mapper = shop.formula(value)?;
            let old_mapper = shop.needs_old_values().then(|| mapper.untraced());
            operator(move |change, cx| {
                let value = of_row(&mapper, change)?;
                let old = old_mapper.as_ref().map_or(Ok(Value::Null), |mapper| of_row(mapper, &change.previous()))?;
                cx.forward(&Record { value: &value, old: &old, ..*change })
            })
        }
        Op::GroupBy { key, value } => {
            let grouping = Grouping { key: shop.formula(key)?, value: shop.optional(value.as_ref())? };
            let old_grouping =
                Grouping { key: grouping.key.untraced(), value: grouping.value.as_ref().map(Formula::untraced) };
            let (memory, mut buffers) = (Memory::open(shop, shop.step().store)?, <[KeyBuffer; 3]>::default());
            operator(move |change, cx| {
                if change.outdated {
                    return cx.discard(DropReason::Late, change);
                }
                let [row_key, old_group, new_group] = &mut buffers;
                let (member, new) = (row_key.encode(change.key)?, grouping.member(change)?);
                let old = match &memory {
                    Some(memory) => {
                        let new = new.clone().map(|(group, value)| Value::list([group, value]));
                        let old = memory.replace(member, new.into(), cx)?;
                        old.as_items().map(|old| (old[0].clone(), old[1].clone()))
                    }
                    None => old_grouping.member(&change.previous())?,
                };
                let update = |group, value, old| Record {
                    old,
                    member: Some(member),
                    ..change.with_key(group).with_value(value)
                };
                match (&old, &new) {
                    (None, None) if change.value.is_null() => cx.discard(DropReason::NullValue, change),
                    (None, None) => cx.discard(DropReason::NullKey, change),
                    (Some(old), Some(new)) if old_group.encode(&old.0)? == new_group.encode(&new.0)? => {
                        cx.forward(&update(&new.0, &new.1, &old.1))
                    }
                    _ => {
                        old.iter().try_for_each(|old| cx.forward(&update(&old.0, &NULL, &old.1)))?;
                        new.iter().try_for_each(|new| cx.forward(&update(&new.0, &new.1, &NULL)))
                    }
                }
            })
        }
        _ => operator(|change, cx| cx.forward(&Record { old: &NULL, outdated: false, ..*change })),
    })
}

/// An expression is not called on a tombstone.
pub(super) fn of_row(formula: &Formula, row: &Record) -> Outcome<Value> {
    if row.value.is_null() { Ok(Value::Null) } else { formula.eval(row) }
}

/// What an expression that cannot be repeated gave for each row: one that reads headers, say, which rows do not keep.
pub(super) struct Memory(Space<Row>);

impl Memory {
    /// The plan gives a step a store for it only if it needs one.
    pub fn open(shop: &mut Workshop, store: Option<usize>) -> Result<Option<Self>, StoreError> {
        Ok(match store.map(|store| shop.table(store)).transpose()? {
            Some(Table::Rows(space)) => Some(Self(space)),
            _ => None,
        })
    }

    pub fn recall(&self, key: &[u8], cx: &mut Context) -> Outcome<Value> {
        Ok(cx.state.get(self.0, key)?.map_or(Value::Null, |row| row.value().clone()))
    }

    /// Gives what it held for the row before.
    pub fn replace(&self, key: &[u8], new: Value, cx: &mut Context) -> Outcome<Value> {
        let old = self.recall(key, cx)?;
        if !(old.is_null() && new.is_null()) {
            cx.state.put(self.0, key, (!new.is_null()).then(|| Row::bare(Content::Value(new))))?;
        }
        Ok(old)
    }
}

struct Grouping {
    key: Formula,
    value: Option<Formula>,
}

impl Grouping {
    /// The row's group and its value there.
    fn member(&self, row: &Record) -> Outcome<Option<(Value, Value)>> {
        let group = of_row(&self.key, row)?;
        if group.is_null() {
            return Ok(None);
        }
        let value = self.value.as_ref().map_or_else(|| Ok(row.value.clone()), |value| value.eval(row))?;
        Ok((!value.is_null()).then_some((group, value)))
    }
}
