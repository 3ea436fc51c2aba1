//! Sessions: a record merges those within the gap of it.

use millrace_statestore::{Direction, Key, Order, Slot, Space, State, StoreError};
use smallvec::SmallVec;

use super::{Closing, Core, Slicing};
use crate::fault::Outcome;
use crate::flow::{Context, Hold, Urgency};
use crate::ops::Workshop;
use crate::record::Record;
use crate::stored::{Content, Row, Spelling, Timed, tag};
use crate::time::{Clock, Queue};

/// A key's open sessions are over the gap apart, so at most two lie within the gap of one record.
const MAX_NEIGHBOURS: usize = 2;

/// A session's time is its start, and its row's timestamp is its end.
type Session = Timed<Row>;
type Neighbours = SmallVec<[(Slot<Session>, Session); MAX_NEIGHBOURS]>;

pub(super) struct Sessions {
    closing: Closing,
    gap: i64,
    clock: Clock,
    sessions: Space<Session>,
    /// Each session's end and key.
    agenda: Queue<()>,
}

impl Sessions {
    pub fn new(shop: &mut Workshop, closing: Closing, gap: i64) -> Result<Self, StoreError> {
        let (sessions, agenda) = (shop.space(tag::SESSIONS, Order::Sorted)?, shop.queue(tag::AGENDA)?);
        Ok(Self { closing, gap, clock: shop.clock(), sessions, agenda })
    }

    fn neighbours(&self, state: &mut State, key: &[u8], time: i64, closed: i64) -> Outcome<Neighbours> {
        let (from, to) =
            (Key::of(key).time((time - self.gap).max(closed + 1)), Key::of(key).time(i64::MAX).successor());
        let slots = state.scan(self.sessions, &from, &to, Direction::Forward, MAX_NEIGHBOURS)?;
        let sessions = slots.into_iter().filter_map(|slot| Some((slot, state.value(slot)?)));
        let near = sessions.filter(|(_, session)| session.time <= time.saturating_add(self.gap));
        Ok(near.map(|(slot, session)| (slot, session.clone())).collect())
    }
}

impl Slicing for Sessions {
    fn takes_null_values(&self) -> bool {
        true
    }

    fn add(&mut self, side: usize, record: &Record, key: &[u8], core: &mut Core, cx: &mut Context) -> Outcome {
        let time = record.timestamp;
        let closed = self.closing.closed_through(self.clock.observe(cx.state, time));
        let neighbours = self.neighbours(cx.state, key, time, closed)?;
        let start = neighbours.first().map_or(time, |(_, first)| first.time.min(time));
        let end = neighbours.last().map_or(time, |(_, last)| last.value.timestamp.max(time));
        if end <= closed {
            return cx.late(side, record);
        }
        let merged = core.fold.merge_sessions(neighbours.iter().map(|(_, session)| &session.value.content), record)?;
        let row =
            Row { content: core.fold.add(side, &merged, record)?, timestamp: end, spelling: Spelling::of(record) };
        let mut replaced = None;
        for (slot, Timed { time: old_start, value: old }) in &neighbours {
            cx.state.set(*slot, None)?;
            self.agenda.remove(cx.state, old.timestamp, key)?;
            if start == end {
                replaced = Some(old);
            } else {
                let deleted = Row { content: Content::NULL, ..old.clone() };
                core.emitter.update(record, Some((*old_start, old.timestamp)), &deleted, Some(old), cx)?;
            }
        }
        if !row.content.is_null() {
            cx.state.put(self.sessions, &Key::of(key).time(end), Some(Timed { time: start, value: row.clone() }))?;
            self.agenda.push(cx.state, end, key, ())?;
        }
        core.emitter.update(record, Some((start, end)), &row, replaced, cx)?;
        self.catch_up(core, cx)
    }

    fn catch_up(&mut self, core: &mut Core, cx: &mut Context) -> Outcome {
        let closed = self.closing.closed_through(self.clock.now(cx.state));
        cx.fire_due(Urgency::MayWait, |cx| {
            let Some(due) = self.agenda.pop(cx.state, closed)? else { return Ok(false) };
            let slot = cx.state.slot(self.sessions, &Key::of(&due.key).time(due.time))?;
            if let Some(session) = cx.state.value(slot).cloned() {
                cx.state.set(slot, None)?;
                core.emitter.close(&due.key, (session.time, due.time), &session.value, cx)?;
            }
            Ok(true)
        })
    }

    fn hold(&self, core: &Core, state: &mut State, time: i64) -> Outcome<Hold> {
        Ok(core.hold(&self.closing, time, self.agenda.is_empty(state)?))
    }
}
