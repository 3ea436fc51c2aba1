//! Two streams joined within a window of time.

use millrace_expr::{NULL, Value, Var};
use millrace_statestore::State;
use millrace_topology::Join;
use smallvec::SmallVec;

use super::partners::{Partner, Partners};
use super::{LEFT, RIGHT, in_order, kept_sides};
use crate::fault::Outcome;
use crate::flow::{Context, Hold, Operator, Urgency};
use crate::formula::Formula;
use crate::ops::{Built, Workshop};
use crate::record::Record;
use crate::stored::{KeyBuffer, Spelling, tag};
use crate::time::{Clock, WaitingRoom};
use crate::wire::ValueCodec;
use crate::{DropReason, Event};

pub(super) fn build(shop: &mut Workshop, join: &Join) -> Built {
    let (window, joiner) = (join.window.expect("two streams join within a window"), shop.formula(&join.joiner)?);
    let width = window.before.saturating_add(window.after);
    Ok(Box::new(StreamJoin {
        codecs: [Var::LeftValue, Var::RightValue].map(|side| ValueCodec::projecting(&shop.kept(&joiner.reads(side)))),
        partners: Partners { buckets: shop.queue(tag::PARTNERS)?, segment_ms: width.saturating_add(1) },
        retention: width.saturating_add(window.grace),
        sides: Sides {
            joiner,
            kept: kept_sides(join),
            reach: [window.after, window.before],
            grace: window.grace,
            unmatched: [shop.waiting_room(LEFT)?, shop.waiting_room(RIGHT)?],
        },
        clock: shop.clock(),
        key: KeyBuffer::default(),
        buffer: Vec::new(),
    }))
}

struct StreamJoin {
    sides: Sides,
    clock: Clock,
    partners: Partners,
    /// How far behind the clock a record is still a partner.
    retention: i64,
    codecs: [ValueCodec; 2],
    key: KeyBuffer,
    buffer: Vec<u8>,
}

struct Sides {
    joiner: Formula,
    kept: [bool; 2],
    /// How much later than a record of each side its partner may be.
    reach: [i64; 2],
    grace: i64,
    unmatched: [WaitingRoom; 2],
}

impl Sides {
    /// The greatest timestamp of the side that is closed at `now`.
    #[inline]
    fn closed_through(&self, side: usize, now: i64) -> i64 {
        now.saturating_sub(self.reach[side]).saturating_sub(self.grace).saturating_sub(1)
    }

    #[inline]
    fn give(&self, side: usize, record: &Record, other: &Value, timestamp: i64, cx: &mut Context) -> Outcome {
        let (left, right) = in_order(side, record.value, other);
        let value = self.joiner.eval_pair(record, left, right)?;
        cx.forward(&Record { timestamp, ..record.with_value(&value) })
    }

    /// Gives the records that closed with no partner, oldest first.
    fn give_unmatched(&self, now: i64, urgency: Urgency, cx: &mut Context) -> Outcome {
        cx.fire_due(urgency, |cx| {
            let mut oldest = None;
            for side in [LEFT, RIGHT] {
                let closed = self.unmatched[side]
                    .queue
                    .earliest(cx.state)?
                    .filter(|&time| time <= self.closed_through(side, now));
                oldest = oldest.into_iter().chain(closed.map(|time| (time, side))).min();
            }
            let Some((time, side)) = oldest else { return Ok(false) };
            if let Some(due) = self.unmatched[side].queue.pop(cx.state, time)? {
                let record = due.value.as_record();
                cx.release(&record, |cx| self.give(side, &record, &NULL, time, cx))?;
            }
            Ok(true)
        })
    }
}

impl StreamJoin {
    fn advance(&mut self, now: i64, urgency: Urgency, cx: &mut Context) -> Outcome {
        self.sides.give_unmatched(now, urgency, cx)?;
        cx.fire_due(Urgency::MayWait, |cx| {
            let Some((key, bucket)) = self.partners.expire(cx.state, now.saturating_sub(self.retention))? else {
                return Ok(false);
            };
            bucket.for_each(|mut partner| {
                if partner.matched || partner.ticket.is_some() {
                    return Ok(());
                }
                let (key, value) = match cx.is_tracing() {
                    true => (Spelling::default().key(&key)?, self.codecs[partner.side].read(&mut partner.value)?),
                    false => (Value::Null, Value::Null),
                };
                cx.discard(DropReason::JoinMiss, &Record::new(&key, &value, partner.timestamp))
            })?;
            Ok(true)
        })
    }
}

impl Operator for StreamJoin {
    fn process(&mut self, side: usize, record: &Record, cx: &mut Context) -> Outcome {
        let (timestamp, other) = (record.timestamp, 1 - side);
        if record.value.is_null() {
            return cx.discard(DropReason::NullValue, record);
        }
        if record.key.is_null() {
            return match self.sides.kept[side] {
                true => self.sides.give(side, record, &NULL, timestamp, cx),
                false => cx.discard(DropReason::NullKey, record),
            };
        }
        let now = self.clock.observe(cx.state, timestamp);
        self.advance(now, Urgency::Now, cx)?;
        let (sides, key) = (&self.sides, self.key.encode(record.key)?);
        let is_closed = timestamp <= sides.closed_through(side, now);
        if is_closed {
            cx.late(side, record)?;
        }

        let oldest_partner = now.saturating_sub(self.retention);
        let span = (oldest_partner.max(timestamp - sides.reach[other]), timestamp.saturating_add(sides.reach[side]));
        let mut found = SmallVec::<[_; 2]>::new();
        self.partners.claim(cx.state, key, other, span, |mut partner| {
            let value = self.codecs[other].read(&mut partner.value)?;
            found.push((partner.timestamp, value, partner.ticket.filter(|_| !partner.matched)));
            Ok(())
        })?;
        found.sort_by_key(|(timestamp, ..)| *timestamp);

        let is_alone = found.is_empty() && sides.kept[side];
        if timestamp >= oldest_partner {
            let ticket = (is_alone && !is_closed).then(|| sides.unmatched[side].admit(cx.state, record)).transpose()?;
            self.buffer.clear();
            self.codecs[side].write(record.value, &mut self.buffer);
            let matched = is_closed || !found.is_empty();
            self.partners.add(cx.state, key, Partner { side, timestamp, matched, ticket, value: &self.buffer })?;
            cx.trace(record, || Event::State);
        }
        for (partner_timestamp, value, ticket) in &found {
            ticket
                .iter()
                .try_for_each(|&ticket| sides.unmatched[other].withdraw(cx.state, *partner_timestamp, ticket))?;
            sides.give(side, record, value, timestamp.max(*partner_timestamp), cx)?;
        }
        if is_alone && is_closed { sides.give(side, record, &NULL, timestamp, cx) } else { Ok(()) }
    }

    fn catch_up(&mut self, cx: &mut Context) -> Outcome {
        self.advance(self.clock.now(cx.state), Urgency::MayWait, cx)
    }

    fn hold(&self, state: &mut State, time: i64) -> Outcome<Hold> {
        let (mut earliest, mut holding) = (time, false);
        for side in [LEFT, RIGHT].into_iter().filter(|&side| self.sides.kept[side]) {
            earliest = earliest.min(time.saturating_sub(self.sides.reach[side]).saturating_sub(self.sides.grace));
            holding |= !self.sides.unmatched[side].queue.is_empty(state)?;
        }
        Ok(Hold::new(earliest, holding))
    }
}
