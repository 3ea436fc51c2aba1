//! Lets an operator spread the work that must precede a record, or that one record sets off, over many batches.
//!
//! After a burst the operator answers [`Cause::Busy`]. The record then waits in the store, as do any that follow it, and
//! the task reads nothing new until they are done.

use millrace_statestore::{Key, Register, State, Stored};

use super::{Built, Workshop};
use crate::fault::{Cause, Outcome};
use crate::flow::{Context, Hold, Operator, Urgency};
use crate::receipt::Spot;
use crate::record::{Held, Place, Record};
use crate::stored::tag;
use crate::time::Queue;
use crate::wire::{self, Decoded, RecordCodec};

pub(super) fn before(shop: &mut Workshop, operator: impl Operator + 'static) -> Built {
    let [served, issued] = ["served", "issued"].map(|name| shop.state.register(Some(shop.store()), name, 0));
    Ok(Box::new(Line { operator, waiting: shop.queue(tag::LINE)?, served, issued }))
}

struct Line<O> {
    operator: O,
    /// By ticket.
    waiting: Queue<Waiting>,
    served: Register,
    issued: Register,
}

#[derive(Clone)]
struct Waiting {
    side: usize,
    bookmark: Key,
    record: Held,
    place: Option<Place>,
}

impl<O> Line<O> {
    #[inline]
    fn is_empty(&self, state: &State) -> bool {
        state.read(self.served) == state.read(self.issued)
    }
}

/// Where to go on, if the operator was busy.
#[inline]
fn bookmark(outcome: Outcome) -> Outcome<Option<Key>> {
    outcome.map(|()| None).or_else(|fault| match &fault.0.cause {
        Cause::Busy(bookmark) => Ok(Some(bookmark.clone())),
        _ => Err(fault),
    })
}

impl<O: Operator> Operator for Line<O> {
    fn process(&mut self, side: usize, record: &Record, cx: &mut Context) -> Outcome {
        let bookmark = match self.is_empty(cx.state) {
            true => bookmark(self.operator.process(side, record, cx))?,
            false => Some(Key::default()),
        };
        let Some(bookmark) = bookmark else { return Ok(()) };
        cx.batch.unfinished = true;
        let ticket = cx.state.read(self.issued);
        cx.state.write(self.issued, ticket + 1);
        let waiting = Waiting { side, bookmark, record: record.to_held(), place: record.place.cloned() };
        self.waiting.push(cx.state, ticket, &[], waiting)
    }

    fn work_off(&mut self, cx: &mut Context) -> Outcome<bool> {
        cx.fire_due(Urgency::MayWait, |cx| {
            let Some(due) = self.waiting.pop(cx.state, i64::MAX)? else { return Ok(false) };
            let (waiting, mut rest) = (&due.value, None);
            let record = Record { place: waiting.place.as_ref(), ..waiting.record.as_record() };
            cx.release_from(Spot::Line(waiting.side), &record, |cx| {
                rest = bookmark(self.operator.resume(waiting.side, &record, &waiting.bookmark, cx))?;
                Ok(())
            })?;
            match rest {
                Some(bookmark) => self.waiting.push(cx.state, due.time, &[], Waiting { bookmark, ..due.value })?,
                None => cx.state.write(self.served, due.time + 1),
            }
            Ok(true)
        })?;
        Ok(self.is_empty(cx.state))
    }

    fn redo(&mut self, side: usize, record: &Record, cx: &mut Context) -> Outcome {
        self.operator.redo(side, record, cx)
    }

    fn catch_up(&mut self, cx: &mut Context) -> Outcome {
        self.operator.catch_up(cx)
    }

    fn flush(&mut self, cx: &mut Context) -> Outcome {
        self.operator.flush(cx)
    }

    fn spill(&mut self, cx: &mut Context) -> Outcome {
        self.operator.spill(cx)
    }

    fn sealed(&mut self) {
        self.operator.sealed();
    }

    fn hold(&self, state: &mut State, time: i64) -> Outcome<Hold> {
        self.operator.hold(state, time)
    }
}

impl Stored for Waiting {
    type Codec = RecordCodec;

    fn encode(&self, codec: &mut RecordCodec, out: &mut Vec<u8>) {
        wire::put_len(self.side, out);
        wire::put_bytes(&self.bookmark, out);
        self.record.encode(codec, out);
        if let Some(Place { topic, partition, offset }) = &self.place {
            [topic, partition, offset].into_iter().for_each(|part| codec.keys.write(part, out));
        }
    }

    fn decode(codec: &mut RecordCodec, mut bytes: &[u8]) -> Decoded<Self> {
        let (side, bookmark) = (wire::take_len(&mut bytes)?, Key::of(wire::take_bytes(&mut bytes)?));
        let mut waiting = Self { side, bookmark, record: codec.read(&mut bytes)?, place: None };
        if !bytes.is_empty() {
            let mut part = || codec.keys.read(&mut bytes);
            waiting.place = Some(Place { topic: part()?, partition: part()?, offset: part()? });
        }
        Ok(waiting)
    }

    fn heap_bytes(&self) -> usize {
        self.record.heap_bytes() + self.bookmark.len()
    }
}
