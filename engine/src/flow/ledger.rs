//! The changes of a table that failed, and were skipped, after they could no longer be undone where they were made.
//!
//! The row's next change names a previous value that nothing downstream ever got. The ledger has the one that it did get.

use millrace_statestore::{Key, Register, Space, State};

use crate::fault::Outcome;
use crate::record::Record;
use crate::stored::{KeyBuffer, Row};

#[derive(Clone, Copy)]
pub(crate) struct Ledger {
    /// What was last taken for each such row, which may be null.
    pub rows: Space<Row>,
    pub entries: Register,
}

impl Ledger {
    #[inline]
    pub fn is_empty(&self, state: &State) -> bool {
        state.read(self.entries) == 0
    }

    pub fn note(&self, state: &mut State, lost: &Record) -> Outcome {
        let Some(id) = row_id(lost) else { return Ok(()) };
        let slot = state.slot(self.rows, &id)?;
        if state.value(slot).is_none() {
            state.set(slot, Some(Row::of(&lost.previous())))?;
            state.write(self.entries, state.read(self.entries) + 1);
        }
        Ok(())
    }

    /// The row that the change really replaces, if that is not the one that it names.
    pub fn settle(&self, state: &mut State, change: &Record) -> Outcome<Option<Row>> {
        let Some(slot) = row_id(change).map_or(Ok(None), |id| state.find(self.rows, &id))? else { return Ok(None) };
        let row = state.value(slot).cloned();
        state.set(slot, None)?;
        state.write(self.entries, state.read(self.entries) - 1);
        Ok(row)
    }
}

/// `None` for a key that no store takes.
fn row_id(change: &Record) -> Option<Key> {
    KeyBuffer::default().encode(change.key).ok().map(|key| Key::of(key).bytes(change.member.unwrap_or_default()))
}
