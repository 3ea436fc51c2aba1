//! The operators. Each takes a record and a context that offers stores, time and a way to forward.

pub(crate) mod aggregate;
mod deduplicate;
mod join;
mod line;
mod process;
mod repartition;
mod sink;
mod stateless;
mod suppress;
pub(crate) mod table;
mod table_stateless;
mod workshop;

use millrace_topology::{Action, Kind, Op};

pub(crate) use workshop::Workshop;

use crate::SetupError;
use crate::flow::Operator;

type Built = Result<Box<dyn Operator>, SetupError>;

/// The operator of the workshop's current step.
pub(crate) fn build(shop: &mut Workshop) -> Built {
    match (&shop.step().action, &shop.node().op) {
        (Action::Source { .. } | Action::Read { .. }, _) => Ok(Box::new(stateless::PassOn)),
        (Action::Table { ttl, .. }, _) => table::build(shop, *ttl),
        (Action::Materialize { .. }, _) => table::build(shop, None),
        (&Action::Write { repartition }, _) => repartition::build(shop, repartition),
        (&Action::Sink { sink }, Op::To(to)) => sink::build(shop, sink, to),
        (Action::Suppress { window }, Op::Suppress(until)) => suppress::build(shop, *until, window.as_ref()),
        (action, Op::Join(join)) => join::build(shop, action, join),
        (_, Op::Aggregate(aggregate)) => aggregate::build(shop, aggregate),
        (_, Op::Deduplicate { within, by }) => deduplicate::build(shop, *within, by.is_some()),
        (_, Op::Process { on_record, on_timer, grace }) => process::build(shop, on_record, on_timer.as_ref(), *grace),
        (_, op) if shop.step().inputs[0].kind == Kind::Table => table_stateless::build(shop, op),
        (_, op) => stateless::build(shop, op),
    }
}
