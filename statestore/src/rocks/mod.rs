//! One RocksDB for all of a worker's stores.
//!
//! Each store partition's keys lie under a four-byte id. Id 0 is the catalogue, which maps a store's name to its id and
//! checkpoint. A checkpoint is written in the same batch as its data, and memtables flush in order, so after a crash
//! the two still agree without a write-ahead log.

mod catalogue;
mod options;
mod store;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};

use parking_lot::{Mutex, RwLock};
use rocksdb::{DB, ErrorKind, Options, ReadOptions, WriteBatch, WriteOptions};
use smallvec::SmallVec;

pub use catalogue::Checkpoint;
use store::Entry;
pub use store::RocksStore;

use crate::{Direction, StoreError, Visitor};

const CATALOGUE_ID: u32 = 0;

type Key = SmallVec<[u8; 64]>;

pub struct Database {
    folder: PathBuf,
    options: Options,
    /// `None` if starting over failed. With the number of times that it has.
    db: RwLock<(Option<DB>, u64)>,
    stores: Mutex<BTreeMap<String, Arc<Entry>>>,
    next_id: AtomicU32,
    unflushed_bytes: AtomicUsize,
}

impl Database {
    /// Opens or creates the database. The changelogs hold everything, so one that is found damaged, now or later,
    /// starts over empty.
    pub fn open(folder: &Path, memory_bytes: usize) -> Result<Arc<Self>, StoreError> {
        std::fs::create_dir_all(folder).map_err(|error| io_error(folder, error))?;
        let options = options::options(memory_bytes);
        let opened = DB::open(&options, folder).map_err(StoreError::from).and_then(|db| Ok((read_catalogue(&db)?, db)));
        let (stores, db) = match opened {
            Err(StoreError::Corrupt(reason)) => (BTreeMap::new(), recreate(folder, &options, &reason)?),
            opened => opened?,
        };
        let last_id = stores.values().map(|entry| entry.id).max().unwrap_or(CATALOGUE_ID);
        Ok(Arc::new(Self {
            folder: folder.to_owned(),
            options,
            db: RwLock::new((Some(db), 0)),
            stores: Mutex::new(stores),
            next_id: AtomicU32::new(last_id + 1),
            unflushed_bytes: AtomicUsize::new(0),
        }))
    }

    /// The store of that name, which is empty if it is new.
    pub fn store(self: &Arc<Self>, name: &str) -> RocksStore {
        let fresh = || entry(name.to_owned(), self.next_id.fetch_add(1, Ordering::Relaxed), Checkpoint::default());
        RocksStore {
            database: self.clone(),
            entry: self.stores.lock().entry(name.to_owned()).or_insert_with(fresh).clone(),
        }
    }

    pub fn names(&self) -> Vec<String> {
        self.stores.lock().keys().cloned().collect()
    }

    pub fn remove(&self, name: &str) -> Result<(), StoreError> {
        let Some(entry) = self.stores.lock().remove(name) else { return Ok(()) };
        entry.is_lost.store(true, Ordering::SeqCst);
        let (from, to) = (entry.id.to_be_bytes(), (entry.id + 1).to_be_bytes());
        let mut batch = WriteBatch::default();
        batch.delete_range(from, to);
        batch.delete(prefixed(CATALOGUE_ID, name.as_bytes()));
        self.with(|db| self.write(db, batch))?;
        // The catalogue must forget the store on disk before its files go, or a crash would leave it half there.
        self.flush()?;
        self.with(|db| Ok(db.delete_file_in_range(from, to)?))
    }

    /// What a crash now would lose, and the changelogs would have to replay.
    pub fn unflushed_bytes(&self) -> usize {
        self.unflushed_bytes.load(Ordering::Relaxed)
    }

    pub fn flush(&self) -> Result<(), StoreError> {
        self.unflushed_bytes.store(0, Ordering::Relaxed);
        self.with(|db| Ok(db.flush()?))
    }

    fn write(&self, db: &DB, batch: WriteBatch) -> Result<(), StoreError> {
        self.unflushed_bytes.fetch_add(batch.size_in_bytes(), Ordering::Relaxed);
        let mut options = WriteOptions::default();
        options.disable_wal(true);
        Ok(db.write_opt(batch, &options)?)
    }

    /// RocksDB refuses every write once a compaction has met one damaged block, so no store can be mended alone.
    fn with<T>(&self, work: impl FnOnce(&DB) -> Result<T, StoreError>) -> Result<T, StoreError> {
        let (outcome, round) = {
            let (db, round) = &*self.db.read();
            (db.as_ref().map_or_else(|| Err(StoreError::Corrupt("it could not be opened".into())), work), *round)
        };
        let Err(StoreError::Corrupt(reason)) = outcome else { return outcome };
        let (db, latest) = &mut *self.db.write();
        if *latest == round {
            std::mem::take(&mut *self.stores.lock())
                .values()
                .for_each(|entry| entry.is_lost.store(true, Ordering::SeqCst));
            // The old one is closed before its files go.
            (*db, *latest) = (None, round + 1);
            *db = Some(recreate(&self.folder, &self.options, &reason)?);
        }
        Err(StoreError::Lost)
    }
}

fn recreate(folder: &Path, options: &Options, reason: &str) -> Result<DB, StoreError> {
    tracing::warn!(reason, "local state is damaged; rebuilding it from the changelogs");
    std::fs::create_dir_all(folder)
        .and_then(|()| std::fs::remove_dir_all(folder))
        .map_err(|error| io_error(folder, error))?;
    Ok(DB::open(options, folder)?)
}

fn io_error(folder: &Path, error: std::io::Error) -> StoreError {
    StoreError::Io(format!("{}: {error}", folder.display()))
}

fn entry(name: String, id: u32, checkpoint: Checkpoint) -> Arc<Entry> {
    Arc::new(Entry { name, id, checkpoint: Mutex::new(checkpoint), is_lost: false.into() })
}

fn read_catalogue(db: &DB) -> Result<BTreeMap<String, Arc<Entry>>, StoreError> {
    let mut entries = Vec::new();
    scan(db, CATALOGUE_ID, &[], None, Direction::Forward, &mut |name, bytes| {
        let name = String::from_utf8_lossy(name).into_owned();
        entries
            .push(catalogue::decode_entry(bytes).map(|(id, checkpoint)| (name.clone(), entry(name, id, checkpoint))));
        true
    })?;
    entries.into_iter().collect()
}

fn scan(
    db: &DB,
    id: u32,
    from: &[u8],
    to: Option<&[u8]>,
    direction: Direction,
    visit: &mut Visitor,
) -> Result<(), StoreError> {
    if to.is_some_and(|to| to <= from) {
        return Ok(());
    }
    let mut bounds = ReadOptions::default();
    bounds.set_iterate_lower_bound(prefixed(id, from).to_vec());
    bounds.set_iterate_upper_bound(to.map_or_else(|| prefixed(id + 1, &[]), |to| prefixed(id, to)).to_vec());
    let mut cursor = db.raw_iterator_opt(bounds);
    match direction {
        Direction::Forward => cursor.seek_to_first(),
        Direction::Backward => cursor.seek_to_last(),
    }
    while cursor.item().is_some_and(|(key, value)| visit(&key[size_of::<u32>()..], value)) {
        match direction {
            Direction::Forward => cursor.next(),
            Direction::Backward => cursor.prev(),
        }
    }
    Ok(cursor.status()?)
}

fn prefixed(id: u32, key: &[u8]) -> Key {
    let mut prefixed = Key::from_slice(&id.to_be_bytes());
    prefixed.extend_from_slice(key);
    prefixed
}

impl From<rocksdb::Error> for StoreError {
    fn from(error: rocksdb::Error) -> Self {
        match error.kind() {
            ErrorKind::Corruption => Self::Corrupt(error.into_string()),
            ErrorKind::IOError if error.as_ref().contains("No such file") => Self::Corrupt(error.into_string()),
            _ => Self::Io(error.into_string()),
        }
    }
}
