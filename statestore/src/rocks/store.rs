//! One partition of one store.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use rocksdb::{DB, WriteBatch};

use super::catalogue::encode_entry;
use super::{CATALOGUE_ID, Checkpoint, Database, prefixed, scan};
use crate::{Backend, Changes, Direction, StoreError, Visitor};

pub(super) struct Entry {
    pub name: String,
    pub id: u32,
    pub checkpoint: Mutex<Checkpoint>,
    pub is_lost: AtomicBool,
}

/// Once the store is removed, or the database has started over, every use of a handle gives [`StoreError::Lost`].
#[derive(Clone)]
pub struct RocksStore {
    pub(super) database: Arc<Database>,
    pub(super) entry: Arc<Entry>,
}

impl RocksStore {
    pub fn checkpoint(&self) -> Checkpoint {
        self.entry.checkpoint.lock().clone()
    }

    pub fn check(&self) -> Result<(), StoreError> {
        if self.entry.is_lost.load(Ordering::SeqCst) { Err(StoreError::Lost) } else { Ok(()) }
    }

    /// Applies committed changes and their checkpoint at once. Of several writes to one key, the last stands.
    pub fn apply(&self, changes: &Changes, checkpoint: Checkpoint) -> Result<(), StoreError> {
        let Entry { name, id, .. } = &*self.entry;
        let mut batch = WriteBatch::with_capacity_bytes(changes.bytes() + 8 * changes.len() + 256);
        let mut key = prefixed(*id, &[]);
        for index in last_writes_in_key_order(changes) {
            let (suffix, value) = changes.get(index);
            key.truncate(size_of::<u32>());
            key.extend_from_slice(suffix);
            match value {
                Some(value) => batch.put(&key, value),
                None => batch.delete(&key),
            }
        }
        batch.put(prefixed(CATALOGUE_ID, name.as_bytes()), encode_entry(*id, &checkpoint));
        self.database.with(|db| self.check().and_then(|()| self.database.write(db, batch)))?;
        *self.entry.checkpoint.lock() = checkpoint;
        Ok(())
    }

    /// An estimate of the store's size on disk. Writes count once they are flushed.
    pub fn disk_bytes(&self) -> u64 {
        let (from, to) = (self.entry.id.to_be_bytes(), (self.entry.id + 1).to_be_bytes());
        let sizes = self.read(|db| Ok(db.get_approximate_sizes(&[rocksdb::Range::new(&from, &to)])));
        sizes.into_iter().flatten().sum()
    }

    /// Checks afterwards, so that a store which goes during the read does not pass for an empty one.
    fn read<T>(&self, read: impl FnOnce(&DB) -> Result<T, StoreError>) -> Result<T, StoreError> {
        let found = self.database.with(read)?;
        self.check().map(|()| found)
    }
}

impl Backend for RocksStore {
    fn get(&self, key: &[u8], value: &mut Vec<u8>) -> Result<bool, StoreError> {
        value.clear();
        self.read(|db| Ok(db.get_pinned(prefixed(self.entry.id, key))?.map(|found| value.extend(&*found)).is_some()))
    }

    fn scan(
        &self,
        from: &[u8],
        to: Option<&[u8]>,
        direction: Direction,
        visit: &mut Visitor,
    ) -> Result<(), StoreError> {
        self.read(|db| scan(db, self.entry.id, from, to, direction, visit))
    }
}

/// A memtable takes ascending keys several times faster than scattered ones.
fn last_writes_in_key_order(changes: &Changes) -> impl Iterator<Item = usize> {
    let leading = |key: &[u8]| {
        let mut bytes = [0; 16];
        let len = key.len().min(bytes.len());
        bytes[..len].copy_from_slice(&key[..len]);
        u128::from_be_bytes(bytes)
    };
    let mut order: Vec<(u128, usize)> = changes.iter().map(|(key, _)| leading(key)).zip(0..).collect();
    let key = |entry: &(u128, usize)| changes.get(entry.1).0;
    order.sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| key(a).cmp(key(b))).then(b.1.cmp(&a.1)));
    order.dedup_by(|a, b| a.0 == b.0 && key(a) == key(b));
    order.into_iter().map(|(_, index)| index)
}
