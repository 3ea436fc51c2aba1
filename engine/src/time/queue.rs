//! The time-ordered buffer that every operator waits with. It lives in the store, so it may exceed memory.

use millrace_statestore::{Key, Register, Space, State, StoreError, Stored};

use crate::fault::Outcome;
use crate::record::{Held, Record};
use crate::stored::Timed;

/// Entries in order of time, then of the rest of their key.
pub(crate) struct Queue<V>(pub Space<V>);

pub(crate) struct Due<V> {
    pub time: i64,
    pub key: Key,
    pub value: V,
}

impl<V: Stored + Clone> Queue<V> {
    pub fn push(&self, state: &mut State, time: i64, key: &[u8], value: V) -> Outcome {
        Ok(state.put(self.0, &Key::at(time).bytes(key), Some(value))?)
    }

    pub fn remove(&self, state: &mut State, time: i64, key: &[u8]) -> Outcome {
        Ok(state.put(self.0, &Key::at(time).bytes(key), None)?)
    }

    #[inline]
    pub fn earliest(&self, state: &mut State) -> Outcome<Option<i64>> {
        Ok(state.first(self.0)?.map(|slot| Key::leading_time(state.key(slot)).0))
    }

    pub fn is_empty(&self, state: &mut State) -> Outcome<bool> {
        Ok(self.earliest(state)?.is_none())
    }

    /// Takes the earliest entry, if its time is at most `through`.
    #[inline]
    pub fn pop(&self, state: &mut State, through: i64) -> Outcome<Option<Due<V>>> {
        let Some(slot) = state.first(self.0)? else { return Ok(None) };
        let (time, key) = Key::leading_time(state.key(slot));
        let Some(value) = state.value(slot).filter(|_| time <= through) else { return Ok(None) };
        let due = Due { time, key: Key::of(key), value: value.clone() };
        state.set(slot, None)?;
        Ok(Some(due))
    }
}

/// At most one timer for each key, with a value.
pub(crate) struct Timers<V> {
    pub by_key: Space<Timed<V>>,
    pub agenda: Queue<()>,
}

impl<V: Stored + Clone> Timers<V> {
    pub fn get<'a>(&self, state: &'a mut State, key: &[u8]) -> Outcome<Option<&'a Timed<V>>> {
        Ok(state.get(self.by_key, key)?)
    }

    /// Replaces the key's timer, or with `None` cancels it.
    pub fn set(&self, state: &mut State, key: &[u8], timer: Option<Timed<V>>) -> Outcome {
        let slot = state.slot(self.by_key, key)?;
        let (old, new) = (state.value(slot).map(|old| old.time), timer.as_ref().map(|new| new.time));
        if old.or(new).is_some() {
            state.set(slot, timer)?;
        }
        if let Some(old) = old.filter(|_| old != new) {
            self.agenda.remove(state, old, key)?;
        }
        if let Some(new) = new.filter(|_| old != new) {
            self.agenda.push(state, new, key, ())?;
        }
        Ok(())
    }

    /// Takes the key's timer, if its time is at most `through`.
    pub fn take(&self, state: &mut State, key: &[u8], through: i64) -> Outcome<Option<Due<V>>> {
        let Some(Timed { time, value }) = self.get(state, key)?.filter(|timer| timer.time <= through).cloned() else {
            return Ok(None);
        };
        self.set(state, key, None)?;
        Ok(Some(Due { time, key: Key::of(key), value }))
    }

    /// Takes the earliest timer, if its time is at most `through`.
    #[inline]
    pub fn pop(&self, state: &mut State, through: i64) -> Outcome<Option<Due<V>>> {
        let Some(Due { time, key, .. }) = self.agenda.pop(state, through)? else { return Ok(None) };
        let slot = state.slot(self.by_key, &key)?;
        let timer = state.value(slot).cloned().ok_or_else(|| StoreError::Corrupt("a timer has no key".into()))?;
        state.set(slot, None)?;
        Ok(Some(Due { time, key, value: timer.value }))
    }
}

/// Records that wait for the clock, in order of timestamp and then of arrival.
pub(crate) struct WaitingRoom {
    pub queue: Queue<Held>,
    pub arrivals: Register,
}

impl WaitingRoom {
    /// Gives the record's ticket, with which it can be withdrawn.
    pub fn admit(&self, state: &mut State, record: &Record) -> Outcome<i64> {
        let ticket = state.read(self.arrivals);
        state.write(self.arrivals, ticket + 1);
        self.queue.push(state, record.timestamp, &Key::at(ticket), record.to_held())?;
        Ok(ticket)
    }

    pub fn withdraw(&self, state: &mut State, timestamp: i64, ticket: i64) -> Outcome {
        self.queue.remove(state, timestamp, &Key::at(ticket))
    }
}
