//! One accumulator for each group of a table's rows.

use std::sync::Arc;

use millrace_statestore::{Key, Order, Space, State, StoreError};

use super::declared::Measures;
use super::fold::Fold;
use super::{Core, Slicing, Totals};
use crate::fault::Outcome;
use crate::flow::{Context, Hold};
use crate::ops::Workshop;
use crate::record::Record;
use crate::stored::{Content, Row, Spelling, tag};

pub(super) struct Groups {
    rows: Space<Row>,
    /// What each member put into declared fields, if they could not work that out again.
    shares: Option<Space<Row>>,
}

impl Groups {
    pub fn new(shop: &mut Workshop, core: &Core) -> Result<Self, StoreError> {
        let forgets = core.fold.declared().is_some() && !shop.plan.topology.can_repeat(shop.node().op.expressions());
        let shares = forgets.then(|| shop.space(tag::SHARES, Order::Any)).transpose()?;
        Ok(Self { rows: shop.space(tag::ROWS, Order::Any)?, shares })
    }

    /// What the row put into the totals of its group before the change, and what it does now.
    fn shares(
        &self,
        measures: &Measures,
        change: &Record,
        group: &[u8],
        state: &mut State,
    ) -> Outcome<[Option<Arc<Totals>>; 2]> {
        let share = |row: &Record| (!row.value.is_null()).then(|| measures.of(row).map(Arc::new)).transpose();
        let new = share(change)?;
        let Some(shares) = self.shares else { return Ok([share(&change.previous())?, new]) };
        let slot = state.slot(shares, &Key::of(group).bytes(change.member.unwrap_or_default()))?;
        let old = state.value(slot).and_then(|row| row.content.totals().cloned());
        state.set(slot, new.clone().map(|new| Row::bare(Content::Totals(new))))?;
        Ok([old, new])
    }
}

impl Slicing for Groups {
    fn takes_null_values(&self) -> bool {
        true
    }

    /// One update: the old value is taken out, and then the new one is added.
    fn add(&mut self, _: usize, change: &Record, key: &[u8], core: &mut Core, cx: &mut Context) -> Outcome {
        let slot = cx.state.slot(self.rows, key)?;
        let empty = || Row { content: Content::NULL, timestamp: change.timestamp, spelling: Spelling::of(change) };
        let mut row = cx.state.value(slot).cloned().unwrap_or_else(empty);
        row.timestamp = row.timestamp.max(change.timestamp);
        if let Fold::Declared { measures, .. } = &core.fold {
            let [old, new] = self.shares(measures, change, key, cx.state)?;
            let totals =
                measures.declared.exchange(row.content.totals().map(|all| &**all), old.as_deref(), new.as_deref())?;
            row.content = totals.map_or(Content::NULL, |totals| Content::Totals(Arc::new(totals)));
            return core.replace(change, slot, None, row, cx);
        }
        if !change.old.is_null() && !row.content.is_null() {
            row.content = core.fold.subtract(&row.content, &change.with_value(change.old))?;
        }
        if !change.value.is_null() {
            row.content = core.fold.add(0, &row.content, change)?;
        }
        core.replace(change, slot, None, row, cx)
    }

    fn catch_up(&mut self, _: &mut Core, _: &mut Context) -> Outcome {
        Ok(())
    }

    fn hold(&self, _: &Core, _: &mut State, time: i64) -> Outcome<Hold> {
        Ok(Hold::Empty(time))
    }
}
