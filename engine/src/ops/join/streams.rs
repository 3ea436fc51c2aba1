//! Two streams joined within a window of time.

use millrace_expr::{NULL, Value, Var};
use millrace_statestore::State;
use millrace_topology::{Join, JoinType};
use smallvec::SmallVec;

use super::partners::{Partner, Partners};
use super::recent::{Entry, Recent};
use super::{LEFT, RIGHT, in_order, kept_sides};
use crate::fault::Outcome;
use crate::flow::{Context, Hold, Operator, Urgency};
use crate::formula::Formula;
use crate::ops::{Built, Workshop, line};
use crate::receipt::Spot;
use crate::record::Record;
use crate::stored::{KeyBuffer, Spelling, tag};
use crate::time::{Clock, NEVER, WaitingRoom};
use crate::wire::{Decoded, ValueCodec};
use crate::{DropReason, Event};

pub(super) fn build(shop: &mut Workshop, join: &Join) -> Built {
    let (window, joiner) = (join.window.expect("two streams join within a window"), shop.formula(&join.joiner)?);
    let width = window.before.saturating_add(window.after);
    let (segment_ms, newest) = (width.saturating_add(1), shop.state.register(Some(shop.store()), "newest", NEVER));
    let operator = StreamJoin {
        recent: Recent::open(shop, segment_ms)?,
        codecs: [Var::LeftValue, Var::RightValue].map(|side| ValueCodec::projecting(&shop.kept(&joiner.reads(side)))),
        partners: Partners { buckets: shop.queue(tag::PARTNERS)?, segment_ms, newest },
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
    };
    if join.join_type == JoinType::Inner { Ok(Box::new(operator)) } else { line::before(shop, operator) }
}

struct StreamJoin {
    sides: Sides,
    clock: Clock,
    recent: Recent,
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
        if self.kept == [false; 2] {
            return Ok(());
        }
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
                cx.release_from(Spot::Waiting(side), &record, |cx| self.give(side, &record, &NULL, time, cx))?;
            }
            Ok(true)
        })
    }
}

impl StreamJoin {
    /// Drops the partners that have expired, and stores by key those that memory has no room for.
    fn tidy(&mut self, now: i64, cx: &mut Context) -> Outcome {
        let oldest_partner = now.saturating_sub(self.retention);
        cx.fire_due(Urgency::MayWait, |cx| {
            if let Some((key, bucket)) = self.partners.expire(cx.state, oldest_partner)? {
                bucket.for_each(|partner| count_miss(&key, partner, &mut self.codecs, cx))?;
                return Ok(true);
            }
            let is_full = self.recent.bytes(cx.state) > cx.batch.join_memory.share_bytes;
            match self.recent.oldest(cx.state)? {
                Some(Entry { key, partner, .. }) if partner.timestamp < oldest_partner => {
                    count_miss(key, partner, &mut self.codecs, cx)?;
                }
                Some(Entry { key, partner, .. }) if is_full => self.partners.add(cx.state, key, partner)?,
                _ => return Ok(false),
            }
            self.recent.drop_oldest(cx.state);
            cx.batch.owes_flush = true;
            Ok(true)
        })
    }
}

/// Counts an expired record that gave no result.
#[inline]
fn count_miss(key: &[u8], mut partner: Partner, codecs: &mut [ValueCodec; 2], cx: &mut Context) -> Outcome {
    if partner.matched || partner.ticket.is_some() {
        return Ok(());
    }
    let (key, value) = match cx.is_tracing() {
        true => (Spelling::default().key(key)?, codecs[partner.side].read(&mut partner.value)?),
        false => (Value::Null, Value::Null),
    };
    cx.discard(DropReason::JoinMiss, &Record::new(&key, &value, partner.timestamp))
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
        self.sides.give_unmatched(now, Urgency::Now, cx)?;
        let (sides, key) = (&self.sides, self.key.encode(record.key)?);
        let is_closed = timestamp <= sides.closed_through(side, now);
        if is_closed {
            cx.late(side, record)?;
        }

        let oldest_partner = now.saturating_sub(self.retention);
        let span = (oldest_partner.max(timestamp - sides.reach[other]), timestamp.saturating_add(sides.reach[side]));
        let mut found = SmallVec::<[_; 2]>::new();
        let mut read = |mut partner: Partner| -> Decoded<_> {
            let value = self.codecs[other].read(&mut partner.value)?;
            Ok((partner.timestamp, value, partner.ticket.filter(|_| !partner.matched)))
        };
        self.partners.claim(cx.state, key, other, span, |partner| read(partner).map(|one| found.push(one)))?;
        let older = found.len();
        let claims =
            self.recent.claim(cx.state, key, other, span, |partner| read(partner).map(|one| found.push(one)))?;
        if found.len() > 1 {
            found[older..].reverse();
            found.sort_by_key(|(timestamp, ..)| *timestamp);
        }

        let is_alone = found.is_empty() && sides.kept[side];
        if timestamp >= oldest_partner || claims {
            let ticket = (is_alone && !is_closed).then(|| sides.unmatched[side].admit(cx.state, record)).transpose()?;
            self.buffer.clear();
            self.codecs[side].write(record.value, &mut self.buffer);
            let matched = is_closed || !found.is_empty();
            let partner = Partner { side, timestamp, matched, ticket, value: &self.buffer };
            let entry = Entry { key, partner, claimed: claims.then_some(span) };
            cx.batch.join_memory.unflushed_bytes += self.recent.add(cx.state, &entry)?;
            cx.trace(record, || Event::State);
        }
        for (partner_timestamp, value, ticket) in &found {
            ticket
                .iter()
                .try_for_each(|&ticket| sides.unmatched[other].withdraw(cx.state, *partner_timestamp, ticket))?;
            sides.give(side, record, value, timestamp.max(*partner_timestamp), cx)?;
        }
        if is_alone && is_closed {
            sides.give(side, record, &NULL, timestamp, cx)?;
        }
        self.tidy(now, cx)
    }

    fn redo(&mut self, side: usize, record: &Record, cx: &mut Context) -> Outcome {
        self.sides.give(side, record, &NULL, record.timestamp, cx)
    }

    fn catch_up(&mut self, cx: &mut Context) -> Outcome {
        let now = self.clock.now(cx.state);
        self.sides.give_unmatched(now, Urgency::MayWait, cx)?;
        self.tidy(now, cx)
    }

    fn flush(&mut self, cx: &mut Context) -> Outcome {
        self.recent.flush(cx.state)?;
        cx.batch.join_memory.taken_bytes += self.recent.bytes(cx.state);
        Ok(())
    }

    fn spill(&mut self, cx: &mut Context) -> Outcome {
        self.recent.flush(cx.state)
    }

    fn sealed(&mut self) {
        self.recent.sealed();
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
