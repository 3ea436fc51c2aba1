//! Takes up a dead letter's work again, where it was undone.

use millrace_topology::OnError;

use super::{Task, attempt};
use crate::flow::{Evidence, Work};
use crate::receipt::{Door, Entrance, Signature, Spot};
use crate::time::Pass;
use crate::{Halt, Headers, RawRecord};

impl Task {
    /// Has its dead letters carry a [`crate::Receipt`].
    pub fn sign(&mut self, signature: Signature) {
        self.flow.batch.signature = Some(signature);
    }

    /// Processes a letter as a record that arrives now. If it fails again it becomes a new letter, whatever `onError`
    /// says. False if other work was due first, and the letter has to be offered again.
    pub fn replay(&mut self, entrance: &Entrance, letter: &RawRecord, wall_ms: i64) -> Result<bool, Halt> {
        if self.halt.is_some() {
            return Ok(false);
        }
        self.flow.batch.wall_ms = wall_ms;
        if self.flow.batch.unfinished {
            self.pass(Pass::Advance)?;
        }
        if self.flow.batch.unfinished {
            return Ok(false);
        }
        let (flow, input) = (&mut self.flow, &mut self.inputs[entrance.input]);
        let on_error = std::mem::replace(&mut flow.batch.on_error, OnError::DeadLetter);
        let outcome = match entrance.door {
            Door::Sources { ref nodes, offset, timestamp, headers: count } => {
                let mut headers = Headers::default();
                Headers::read(letter.headers).iter().take(count).for_each(|(name, value)| headers.push(name, value));
                let raw = RawRecord { offset, timestamp, headers: &headers, ..*letter };
                input.replay_source(&raw, nodes, flow, &mut self.timeline)
            }
            Door::Repartition { offset, ref record } => input.replay_packed(offset, &record.as_record(), flow),
            Door::Held { step, spot, ref record } => {
                let (node, record) = (flow.stages[step].wiring.node, record.as_record());
                attempt(flow, Evidence { place: None, work: Work::Held { node, spot, record: &record } }, |flow| {
                    let (operator, mut cx) = flow.enter(step);
                    let outcome = match spot {
                        Spot::Line(side) => operator.process(side, &record, &mut cx),
                        Spot::Waiting(side) => operator.redo(side, &record, &mut cx),
                        Spot::Result => cx.forward(&record),
                    };
                    outcome.map_err(|fault| fault.blame(node, &record))
                })
            }
        };
        flow.batch.on_error = on_error;
        outcome.map(|_| true).map_err(|fault| Halt::new(fault, &self.plan.topology, None))
    }
}
