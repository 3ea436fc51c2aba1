//! What operators are built from.

use std::collections::HashMap;

use millrace_expr::Reads;
use millrace_statestore::{Order, Space, State, StoreError, Stored};
use millrace_topology::{Action, Aggregate, Emit, Expression, Node, Op, Plan, Step, Until};

use super::table::Table;
use crate::flow::{Batch, Ledger};
use crate::formula::Formula;
use crate::stored::tag;
use crate::survey::{StepId, Survey};
use crate::time::{Clock, Queue, Timeline, Timers, WaitingRoom};
use crate::{SetupError, TaskSetup};

pub(crate) struct Workshop<'a, 'p> {
    pub plan: &'p Plan,
    /// The step being built.
    pub id: StepId,
    pub partition: u32,
    pub setup: &'a TaskSetup<'a>,
    pub state: &'a mut State,
    pub batch: &'a mut Batch,
    pub timeline: &'a Timeline,
    /// By store, since joins share them with the steps that keep them.
    pub tables: HashMap<usize, Table>,
}

impl<'p> Workshop<'_, 'p> {
    pub fn step(&self) -> &'p Step {
        Survey(self.plan).step(self.id)
    }

    pub fn node(&self) -> &'p Node {
        &self.plan.topology.nodes[self.step().node]
    }

    pub fn formula(&self, expression: &Expression) -> Result<Formula, SetupError> {
        let formula = Formula::compile(&self.node().id, expression, self.setup.functions)?;
        Ok(match &self.batch.trace {
            Some(trace) => formula.traced(trace.clone(), self.step().node),
            None => formula,
        })
    }

    pub fn optional(&self, expression: Option<&Expression>) -> Result<Option<Formula>, SetupError> {
        expression.map(|expression| self.formula(expression)).transpose()
    }

    /// What to keep of a value of which `reads` is read. A trace shows whole records.
    pub fn kept(&self, reads: &Reads) -> Reads {
        if self.batch.trace.is_some() { Reads::All } else { reads.clone() }
    }

    pub fn needs_old_values(&self) -> bool {
        self.step().outputs.first().is_some_and(|output| output.edge.needs.old_value)
    }

    /// The bound on the timestamps that the step gives, if they reach a clock.
    pub fn max_future(&self) -> Option<i64> {
        self.plan.topology.config.max_future.filter(|_| Survey(self.plan).leads_to_a_clock(self.id))
    }

    pub fn store(&self) -> usize {
        self.step().store.expect("the plan gives a stateful step a store")
    }

    pub fn clock(&self) -> Clock {
        self.optional_clock().expect("the plan marks the step as clocked")
    }

    pub fn optional_clock(&self) -> Option<Clock> {
        self.timeline.steps[self.id.1].clock
    }

    pub fn space<V: Stored>(&mut self, tag: u8, order: Order) -> Result<Space<V>, StoreError> {
        self.state.open(self.store(), tag, order)
    }

    pub fn queue<V: Stored + Clone>(&mut self, tag: u8) -> Result<Queue<V>, StoreError> {
        self.space(tag, Order::Sorted).map(Queue)
    }

    pub fn timers<V: Stored + Clone>(&mut self) -> Result<Timers<V>, StoreError> {
        Ok(Timers { by_key: self.space(tag::TIMERS, Order::Any)?, agenda: self.queue(tag::AGENDA)? })
    }

    /// `side` is 0 unless the step has a room for each input.
    pub fn waiting_room(&mut self, side: usize) -> Result<WaitingRoom, StoreError> {
        let arrivals = self.state.register(Some(self.store()), &format!("arrivals/{side}"), 0);
        Ok(WaitingRoom { queue: self.queue(tag::WAITING[side])?, arrivals })
    }

    /// For a step that gives a table's changes after whatever made them is past undoing.
    pub fn ledger(&mut self) -> Result<Option<Ledger>, StoreError> {
        let (keeper, side) = match (&self.step().action, &self.node().op) {
            _ if !self.needs_old_values() => return Ok(None),
            (Action::Read { .. }, Op::Aggregate(_)) => (self.plan.children(self.id)[0], 0),
            (Action::Table { ttl: Some(_), .. }, _)
            | (Action::Suppress { .. }, Op::Suppress(Until::Elapsed(_)))
            | (Action::Apply, Op::Aggregate(Aggregate { emit: Emit::Latest, .. } | Aggregate { ttl: Some(_), .. })) => {
                (self.id, 1)
            }
            _ => return Ok(None),
        };
        let store = self.plan.step(keeper).store.expect("the plan gives a stateful step a store");
        let entries = self.state.register(Some(store), &format!("lost/{side}"), 0);
        Ok(Some(Ledger { rows: self.state.open(store, tag::LOST[side], Order::Any)?, entries }))
    }

    /// The rows or versions in a store of this sub-topology.
    pub fn table(&mut self, store: usize) -> Result<Table, StoreError> {
        if let Some(table) = self.tables.get(&store) {
            return Ok(*table);
        }
        let steps = &self.plan.subs[self.id.0].steps;
        let keeper = steps.iter().position(|step| step.store == Some(store)).expect("a step keeps each store");
        let table = match (&steps[keeper].action, self.timeline.steps[keeper].clock) {
            (
                &Action::Table { history: Some(history), .. } | &Action::Materialize { history: Some(history) },
                Some(clock),
            ) => Table::Versions { space: self.state.open(store, tag::VERSIONS, Order::Sorted)?, clock, history },
            _ => Table::Rows(self.state.open(store, tag::ROWS, Order::Any)?),
        };
        self.tables.insert(store, table);
        Ok(table)
    }
}
