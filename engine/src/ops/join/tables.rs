//! Two tables joined by key.

use millrace_expr::{NULL, Value};
use millrace_topology::Join;

use super::{in_order, kept_sides};
use crate::DropReason;
use crate::fault::Outcome;
use crate::flow::{Context, Operator};
use crate::formula::Formula;
use crate::ops::table::{Rows, Table};
use crate::ops::{Built, Workshop};
use crate::record::Record;
use crate::stored::{KeyBuffer, Row};

pub(super) fn build(shop: &mut Workshop, join: &Join, [left, right]: [usize; 2]) -> Built {
    Ok(Box::new(TableJoin {
        joiner: shop.formula(&join.joiner)?,
        kept: kept_sides(join),
        sides: [shop.table(left)?, shop.table(right)?],
        joined: Rows::open(shop)?,
        key: KeyBuffer::default(),
    }))
}

struct TableJoin {
    joiner: Formula,
    kept: [bool; 2],
    sides: [Table; 2],
    joined: Rows,
    key: KeyBuffer,
}

impl Operator for TableJoin {
    fn process(&mut self, side: usize, change: &Record, cx: &mut Context) -> Outcome {
        if change.outdated {
            return cx.discard(DropReason::Late, change);
        }
        let key = self.key.encode(change.key)?;
        let other = self.sides[1 - side].latest(cx.state, key)?.cloned();
        let is_delete = change.value.is_null();
        // When one record changes both sides, each finds the other's row already gone, yet the joined row must go too.
        if other.is_none()
            && (!self.kept[side] || is_delete && change.old.is_null())
            && cx.state.get(self.joined.space, key)?.is_none()
        {
            return cx.discard(DropReason::JoinMiss, change);
        }
        let has_result = match (is_delete, &other) {
            (false, Some(_)) => true,
            (false, None) => self.kept[side],
            (true, Some(_)) => self.kept[1 - side],
            (true, None) => false,
        };
        let (left, right) = in_order(side, change.value, other.as_ref().map_or(&NULL, Row::value));
        let value = if has_result { self.joiner.eval_pair(change, left, right)? } else { Value::Null };
        let timestamp = other.as_ref().map_or(change.timestamp, |other| other.timestamp.max(change.timestamp));
        self.joined.write(key, &change.succeeded_by(&value, timestamp), cx)
    }
}
