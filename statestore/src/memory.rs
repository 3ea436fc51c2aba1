//! The back end of runs on files and of previews.

use std::collections::BTreeMap;
use std::ops::Bound;

use parking_lot::RwLock;

use crate::{Backend, Changes, Direction, StoreError, Visitor};

#[derive(Debug, Default)]
pub struct MemoryBackend {
    entries: RwLock<BTreeMap<Box<[u8]>, Vec<u8>>>,
}

impl MemoryBackend {
    pub fn apply(&self, changes: &Changes) {
        let mut entries = self.entries.write();
        for (key, value) in changes.iter() {
            match (value, entries.get_mut(key)) {
                (Some(value), Some(held)) => value.clone_into(held),
                (Some(value), None) => drop(entries.insert(key.into(), value.into())),
                (None, _) => drop(entries.remove(key)),
            }
        }
    }
}

impl Backend for MemoryBackend {
    fn get(&self, key: &[u8], value: &mut Vec<u8>) -> Result<bool, StoreError> {
        Ok(self.entries.read().get(key).map(|held| value.clone_from(held)).is_some())
    }

    fn scan(
        &self,
        from: &[u8],
        to: Option<&[u8]>,
        direction: Direction,
        visit: &mut Visitor,
    ) -> Result<(), StoreError> {
        if to.is_some_and(|to| to <= from) {
            return Ok(());
        }
        let entries = self.entries.read();
        let mut range = entries.range::<[u8], _>((Bound::Included(from), to.map_or(Bound::Unbounded, Bound::Excluded)));
        match direction {
            Direction::Forward => range.all(|(key, value)| visit(key, value)),
            Direction::Backward => range.rev().all(|(key, value)| visit(key, value)),
        };
        Ok(())
    }
}
