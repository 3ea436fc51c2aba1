//! How records flow from one operator to the next: depth first, in document order.

mod batch;
mod dead_letter;
mod ledger;

use millrace_expr::NULL;
use millrace_statestore::{Key, State};
use millrace_topology::{OnError, Port};
use smallvec::SmallVec;

pub(crate) use batch::Batch;
pub(crate) use dead_letter::{Evidence, Work};
pub(crate) use ledger::Ledger;

use crate::fault::{Cause, Fault, Outcome};
use crate::pack::Mark;
use crate::receipt::Spot;
use crate::record::Record;
use crate::{DropReason, Event};

pub(crate) trait Operator: Send {
    /// `side` tells which of the step's inputs the record came from.
    fn process(&mut self, side: usize, record: &Record, cx: &mut Context) -> Outcome;

    /// Goes on with a record for which it was [`Cause::Busy`].
    fn resume(&mut self, side: usize, record: &Record, _bookmark: &[u8], cx: &mut Context) -> Outcome {
        self.process(side, record, cx)
    }

    /// Takes the records that it was too busy for, and tells whether none is left.
    fn work_off(&mut self, _cx: &mut Context) -> Outcome<bool> {
        Ok(true)
    }

    /// Does again what it did in [`Context::release_from`] at [`Spot::Waiting`], for a record that failed there.
    fn redo(&mut self, side: usize, record: &Record, cx: &mut Context) -> Outcome {
        self.process(side, record, cx)
    }

    /// Does what its clock has made due.
    fn catch_up(&mut self, _cx: &mut Context) -> Outcome {
        Ok(())
    }

    /// Gives what it holds back until a commit.
    fn flush(&mut self, _cx: &mut Context) -> Outcome {
        Ok(())
    }

    /// Gives what it holds in memory alone, when a flush has failed and been undone. It must not fail itself.
    fn spill(&mut self, _cx: &mut Context) -> Outcome {
        Ok(())
    }

    /// The batch is sealed, so nothing before this will be undone.
    fn sealed(&mut self) {}

    /// What it does to event time, once it has caught up and its input's time is `time`.
    fn hold(&self, _state: &mut State, time: i64) -> Outcome<Hold> {
        Ok(Hold::Empty(time))
    }

    /// Tells the readers of a repartition topic how far the writer has come.
    fn announce(&mut self, _mark: Mark, _cx: &mut Context) -> Outcome {
        Ok(())
    }
}

/// The earliest timestamp that an operator may still give, and whether time alone can make it give anything.
#[derive(Clone, Copy)]
pub(crate) enum Hold {
    Empty(i64),
    Holding(i64),
    /// It has results that time must not overtake.
    Unflushed,
}

impl Hold {
    pub fn new(time: i64, holding: bool) -> Self {
        if holding { Self::Holding(time) } else { Self::Empty(time) }
    }
}

/// A step of the plan, ready to run.
pub(crate) struct Stage {
    pub operator: Box<dyn Operator>,
    pub wiring: Wiring,
}

pub(crate) struct Wiring {
    pub node: usize,
    pub outputs: Vec<Outlet>,
    /// The id of each input, for the `late` output.
    pub input_ids: Vec<String>,
    /// For the main output.
    pub ledger: Option<Ledger>,
}

pub(crate) struct Outlet {
    pub port: Port,
    /// It gives the node's results, and does not lead to another step of the same node.
    pub is_exit: bool,
    pub links: SmallVec<[Link; 2]>,
}

#[derive(Clone, Copy)]
pub(crate) struct Link {
    /// How many stages lie between.
    pub skip: usize,
    pub side: usize,
    pub takes_every_version: bool,
}

/// Whether the rest of an operator's due work may wait until after the current record.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Urgency {
    MayWait,
    /// It may not, so the record waits for it: the operator needs a line, and must not yet have acted on the record.
    Now,
}

/// What an operator works with.
pub(crate) struct Context<'a> {
    pub state: &'a mut State,
    pub batch: &'a mut Batch,
    wiring: &'a Wiring,
    later: &'a mut [Stage],
}

#[derive(Clone, Copy)]
pub(crate) struct Savepoint(millrace_statestore::Savepoint, batch::Savepoint);

/// A task's operators, with all that they change.
pub(crate) struct Flow {
    pub stages: Vec<Stage>,
    pub state: State,
    pub batch: Batch,
}

impl Flow {
    #[inline]
    pub fn enter(&mut self, step: usize) -> (&mut dyn Operator, Context<'_>) {
        enter(&mut self.stages[step..], &mut self.state, &mut self.batch)
    }

    /// Marks the start of a record. Nothing earlier can be undone.
    #[inline]
    pub fn checkpoint(&mut self) -> Savepoint {
        self.state.checkpoint();
        self.batch.packs.forget_undo();
        self.batch.begin_burst();
        Savepoint(self.state.savepoint(), self.batch.savepoint())
    }

    pub fn roll_back(&mut self, savepoint: Savepoint) {
        self.state.roll_back(savepoint.0);
        self.batch.roll_back(savepoint.1);
    }
}

#[inline]
fn enter<'a>(
    stages: &'a mut [Stage],
    state: &'a mut State,
    batch: &'a mut Batch,
) -> (&'a mut dyn Operator, Context<'a>) {
    let (stage, later) = stages.split_first_mut().expect("links lead to stages");
    (&mut *stage.operator, Context { state, batch, wiring: &stage.wiring, later })
}

impl Context<'_> {
    pub fn node(&self) -> usize {
        self.wiring.node
    }

    #[inline]
    pub fn forward(&mut self, record: &Record) -> Outcome {
        self.forward_to(0, record)
    }

    /// `output` is an index into the step's outputs.
    #[inline]
    pub fn forward_to(&mut self, output: usize, record: &Record) -> Outcome {
        if record.withheld || self.wiring.ledger.is_some() {
            return self.forward_change(output, record);
        }
        self.deliver(output, record)
    }

    #[inline(never)]
    fn forward_change(&mut self, output: usize, change: &Record) -> Outcome {
        if change.withheld {
            for link in self.wiring.outputs[output].links.iter().filter(|link| link.takes_every_version) {
                let (operator, mut cx) = enter(&mut self.later[link.skip..], self.state, self.batch);
                operator.process(link.side, change, &mut cx).map_err(|fault| fault.blame(cx.node(), change))?;
            }
            return Ok(());
        }
        let ledger = self.wiring.ledger.filter(|ledger| output == 0 && !ledger.is_empty(self.state));
        match ledger.map_or(Ok(None), |ledger| ledger.settle(self.state, change))? {
            Some(old) if old.content.is_null() && change.value.is_null() => self.discard(DropReason::NullValue, change),
            Some(old) => self.deliver(output, &Record { old: old.value(), old_timestamp: old.timestamp, ..*change }),
            None => self.deliver(output, change),
        }
    }

    /// Drops a filter's delete of a row that it did not give.
    pub fn withhold(&mut self, delete: &Record) -> Outcome {
        if !delete.withheld {
            self.discard(DropReason::Filtered, delete)?;
        }
        self.forward(&Record { value: &NULL, old: &NULL, withheld: true, ..*delete })
    }

    /// The step gave a table's change that failed and was skipped.
    pub fn note_lost(&mut self, change: &Record) -> Outcome {
        self.wiring.ledger.map_or(Ok(()), |ledger| ledger.note(self.state, change))
    }

    fn deliver(&mut self, output: usize, record: &Record) -> Outcome {
        let Wiring { node, outputs, .. } = self.wiring;
        let Some(outlet) = outputs.get(output) else { return Ok(()) };
        if outlet.is_exit {
            self.count_out(outlet.port, record);
        }
        for link in &outlet.links {
            let (operator, mut cx) = enter(&mut self.later[link.skip..], self.state, self.batch);
            if cx.node() != *node {
                cx.count_in(Some((*node, outlet.port)), record);
            }
            if let Err(fault) = operator.process(link.side, record, &mut cx) {
                return Err(fault.blame(cx.node(), record));
            }
        }
        Ok(())
    }

    #[inline]
    pub fn count_in(&mut self, from: Option<(usize, Port)>, record: &Record) {
        self.batch.counts[self.wiring.node].records_in += 1;
        self.trace(record, || Event::In { from });
    }

    #[inline]
    pub fn count_out(&mut self, port: Port, record: &Record) {
        let counts = &mut self.batch.counts[self.wiring.node];
        counts.records_out += u64::from(port != Port::Late);
        if let Port::Branch(branch) = port {
            counts.branches[branch].1 += 1;
        }
        self.trace(record, || Event::Out(port));
    }

    #[inline]
    pub fn discard(&mut self, reason: DropReason, record: &Record) -> Outcome {
        self.batch.counts[self.wiring.node].dropped[reason as usize] += 1;
        self.trace(record, || Event::Dropped(reason));
        Ok(())
    }

    /// Counts a late record, and gives it to the node's `late` output.
    pub fn late(&mut self, side: usize, record: &Record) -> Outcome {
        self.discard(DropReason::Late, record)?;
        let Some(output) = self.wiring.outputs.iter().position(|outlet| outlet.port == Port::Late) else {
            return Ok(());
        };
        let mut headers = record.headers.clone();
        headers.push(b"millrace.input", Some(self.wiring.input_ids[side].as_bytes()));
        self.forward_to(output, &Record { headers: &headers, ..*record })
    }

    #[inline]
    pub fn trace(&mut self, record: &Record, event: impl FnOnce() -> Event) {
        if let Some(trace) = &self.batch.trace {
            trace.add(self.wiring.node, record, event());
        }
    }

    #[inline]
    pub fn is_tracing(&self) -> bool {
        self.batch.trace.is_some()
    }

    #[inline]
    pub fn savepoint(&self) -> Savepoint {
        Savepoint(self.state.savepoint(), self.batch.savepoint())
    }

    pub fn roll_back(&mut self, savepoint: Savepoint) {
        self.state.roll_back(savepoint.0);
        self.batch.roll_back(savepoint.1);
    }

    /// Runs `work` for a record that was held. If it fails, that record goes to `onError`, and not the one that moved
    /// the clock: otherwise every later record would meet the same failure.
    pub fn release(&mut self, held: &Record, work: impl FnOnce(&mut Self) -> Outcome) -> Outcome {
        self.release_as(Work::Unrepeatable, held, work)
    }

    /// [`Context::release`] for work that a replay can do again.
    pub fn release_from(&mut self, spot: Spot, held: &Record, work: impl FnOnce(&mut Self) -> Outcome) -> Outcome {
        self.release_as(Work::Held { node: self.node(), spot, record: held }, held, work)
    }

    fn release_as(&mut self, kind: Work, held: &Record, work: impl FnOnce(&mut Self) -> Outcome) -> Outcome {
        let savepoint = self.savepoint();
        match work(self).map_err(|fault| fault.blame(self.wiring.node, held)) {
            Err(fault) if fault.is_bad_record() && self.batch.on_error != OnError::Fail => {
                self.roll_back(savepoint);
                self.batch.reject(fault, Evidence { place: held.place, work: kind })
            }
            outcome => outcome,
        }
    }

    /// Forwards a result that no later one replaces, so that its dead letter can be replayed.
    pub fn forward_final(&mut self, held: &Record) -> Outcome {
        self.release_from(Spot::Result, held, |cx| cx.forward(held))
    }

    /// As [`Context::release`], where `work` gives the table's change that was held.
    pub fn release_change(&mut self, held: &Record, work: impl FnOnce(&mut Self) -> Outcome) -> Outcome {
        let mut is_lost = false;
        self.release(held, |cx| work(cx).inspect_err(|_| is_lost = true))?;
        if is_lost { self.note_lost(held) } else { Ok(()) }
    }

    pub fn forward_held(&mut self, held: &Record) -> Outcome {
        self.release_change(held, |cx| cx.forward(held))
    }

    /// Calls `fire` until it answers that nothing was due. It is done in bursts, so that closing a
    /// million windows at once does not have to fit one batch.
    #[inline]
    pub fn fire_due(&mut self, urgency: Urgency, mut fire: impl FnMut(&mut Self) -> Outcome<bool>) -> Outcome {
        while fire(self)? {
            if self.batch.count_firing() {
                self.batch.unfinished = true;
                return if urgency == Urgency::Now { Err(Fault::new(Cause::Busy(Key::default()))) } else { Ok(()) };
            }
        }
        Ok(())
    }
}
