//! Operators on tables that keep nothing. They work out what they gave for a row from its old value.

use millrace_expr::{NULL, Value};
use millrace_topology::{Action, Op};

use super::stateless::operator;
use super::{Built, Workshop};
use crate::DropReason;
use crate::fault::Outcome;
use crate::formula::Formula;
use crate::record::Record;
use crate::stored::KeyBuffer;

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
                    return cx.discard(DropReason::Filtered, change);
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
            let mut buffers = (KeyBuffer::default(), KeyBuffer::default());
            operator(move |change, cx| {
                if change.outdated {
                    return cx.discard(DropReason::Late, change);
                }
                let (old, new) = (old_grouping.member(&change.previous())?, grouping.member(change)?);
                let update = |group, value, old| Record { old, ..change.with_key(group).with_value(value) };
                match (&old, &new) {
                    (None, None) if change.value.is_null() => cx.discard(DropReason::NullValue, change),
                    (None, None) => cx.discard(DropReason::NullKey, change),
                    (Some(old), Some(new)) if buffers.0.encode(&old.0)? == buffers.1.encode(&new.0)? => {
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
