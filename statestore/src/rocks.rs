//! One RocksDB for all of a worker's stores.
//!
//! Each store partition's keys lie under a four-byte id. Id 0 is the catalogue, which maps a store's name to its id and
//! checkpoint. A checkpoint is written in the same batch as its data, and memtables flush in order, so after a crash
//! the two still agree without a write-ahead log.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};

use parking_lot::Mutex;
use rocksdb::{
    BlockBasedIndexType, BlockBasedOptions, Cache, DB, DBCompressionType, ErrorKind, LogLevel, Options, ReadOptions,
    WriteBatch, WriteBufferManager, WriteOptions,
};
use smallvec::SmallVec;

use crate::{Backend, Changes, Direction, StoreError, Visitor};

const FORMAT_VERSION: u8 = 1;
const CATALOGUE_ID: u32 = 0;
/// Also bounds what a restart after a crash has to replay.
const MAX_MEMTABLE_BYTES: usize = 32 << 20;

type Key = SmallVec<[u8; 64]>;

/// How far a store has applied the topic that feeds it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Checkpoint {
    /// For each partition that feeds the store, an offset below which everything is applied. Empty for a new store.
    pub offsets: Vec<i64>,
    /// The wall time at which the store was last known to be complete up to `offsets`.
    pub as_of_ms: i64,
}

pub struct Database {
    db: DB,
    stores: Mutex<BTreeMap<String, (u32, Checkpoint)>>,
    next_id: AtomicU32,
    unflushed_bytes: AtomicUsize,
}

impl Database {
    /// Opens or creates the database. Its memtables, indexes, filters and cached blocks share `memory_bytes`.
    pub fn open(folder: &Path, memory_bytes: usize) -> Result<Arc<Self>, StoreError> {
        let db = DB::open(&options(memory_bytes), folder)?;
        let mut stores = BTreeMap::new();
        let mut entries = Vec::new();
        scan(&db, CATALOGUE_ID, &[], None, Direction::Forward, &mut |name, entry| {
            entries.push((String::from_utf8_lossy(name).into_owned(), decode_entry(entry)));
            true
        })?;
        for (name, entry) in entries {
            stores.insert(name, entry?);
        }
        let last_id = stores.values().map(|(id, _)| *id).max().unwrap_or(CATALOGUE_ID);
        Ok(Arc::new(Self {
            db,
            stores: Mutex::new(stores),
            next_id: AtomicU32::new(last_id + 1),
            unflushed_bytes: AtomicUsize::new(0),
        }))
    }

    /// The store of that name, which is empty if it is new.
    pub fn store(self: &Arc<Self>, name: &str) -> RocksStore {
        let fresh = || (self.next_id.fetch_add(1, Ordering::Relaxed), Checkpoint::default());
        let id = self.stores.lock().entry(name.to_owned()).or_insert_with(fresh).0;
        RocksStore { database: self.clone(), name: name.to_owned(), id }
    }

    pub fn names(&self) -> Vec<String> {
        self.stores.lock().keys().cloned().collect()
    }

    /// Deletes a store. Handles to it must not be written to afterwards.
    pub fn remove(&self, name: &str) -> Result<(), StoreError> {
        let Some((id, _)) = self.stores.lock().remove(name) else { return Ok(()) };
        let (from, to) = (id.to_be_bytes(), (id + 1).to_be_bytes());
        let mut batch = WriteBatch::default();
        batch.delete_range(from, to);
        batch.delete(prefixed(CATALOGUE_ID, name.as_bytes()));
        self.write(batch)?;
        // The catalogue must forget the store on disk before its files go, or a crash would leave it half there.
        self.flush()?;
        Ok(self.db.delete_file_in_range(from, to)?)
    }

    /// What a crash now would lose, and the changelogs would have to replay.
    pub fn unflushed_bytes(&self) -> usize {
        self.unflushed_bytes.load(Ordering::Relaxed)
    }

    pub fn flush(&self) -> Result<(), StoreError> {
        self.unflushed_bytes.store(0, Ordering::Relaxed);
        Ok(self.db.flush()?)
    }

    fn write(&self, batch: WriteBatch) -> Result<(), StoreError> {
        self.unflushed_bytes.fetch_add(batch.size_in_bytes(), Ordering::Relaxed);
        let mut options = WriteOptions::default();
        options.disable_wal(true);
        Ok(self.db.write_opt(batch, &options)?)
    }
}

/// One partition of one store.
#[derive(Clone)]
pub struct RocksStore {
    database: Arc<Database>,
    name: String,
    id: u32,
}

impl RocksStore {
    pub fn checkpoint(&self) -> Checkpoint {
        self.database.stores.lock().get(&self.name).map(|(_, checkpoint)| checkpoint.clone()).unwrap_or_default()
    }

    /// Applies committed changes and their checkpoint at once. Of several writes to one key, the last stands.
    pub fn apply(&self, changes: &Changes, checkpoint: Checkpoint) -> Result<(), StoreError> {
        let mut batch = WriteBatch::with_capacity_bytes(changes.bytes() + 8 * changes.len() + 256);
        let mut key = prefixed(self.id, &[]);
        for index in last_writes_in_key_order(changes) {
            let (suffix, value) = changes.get(index);
            key.truncate(size_of::<u32>());
            key.extend_from_slice(suffix);
            match value {
                Some(value) => batch.put(&key, value),
                None => batch.delete(&key),
            }
        }
        batch.put(prefixed(CATALOGUE_ID, self.name.as_bytes()), encode_entry(self.id, &checkpoint));
        self.database.write(batch)?;
        self.database.stores.lock().insert(self.name.clone(), (self.id, checkpoint));
        Ok(())
    }

    /// An estimate of the store's size on disk. Writes count once they are flushed.
    pub fn disk_bytes(&self) -> u64 {
        let (from, to) = (self.id.to_be_bytes(), (self.id + 1).to_be_bytes());
        self.database.db.get_approximate_sizes(&[rocksdb::Range::new(&from, &to)]).into_iter().sum()
    }
}

impl Backend for RocksStore {
    fn get(&self, key: &[u8], value: &mut Vec<u8>) -> Result<bool, StoreError> {
        value.clear();
        let found = self.database.db.get_pinned(prefixed(self.id, key))?;
        Ok(found.map(|found| value.extend_from_slice(&found)).is_some())
    }

    fn scan(
        &self,
        from: &[u8],
        to: Option<&[u8]>,
        direction: Direction,
        visit: &mut Visitor,
    ) -> Result<(), StoreError> {
        scan(&self.database.db, self.id, from, to, direction, visit)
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

fn options(memory_bytes: usize) -> Options {
    let cache = Cache::new_lru_cache(memory_bytes);
    let mut table = BlockBasedOptions::default();
    table.set_block_cache(&cache);
    table.set_bloom_filter(10.0, false);
    table.set_cache_index_and_filter_blocks(true);
    table.set_pin_l0_filter_and_index_blocks_in_cache(true);
    // In pieces, so that a miss in a small cache reloads kilobytes and not a whole file's index or filter.
    table.set_index_type(BlockBasedIndexType::TwoLevelIndexSearch);
    table.set_partition_filters(true);

    let mut options = Options::default();
    options.create_if_missing(true);
    options.set_block_based_table_factory(&table);
    options.set_write_buffer_manager(&WriteBufferManager::new_write_buffer_manager_with_cache(
        memory_bytes * 2 / 3,
        false,
        cache,
    ));
    options.set_write_buffer_size((memory_bytes / 4).min(MAX_MEMTABLE_BYTES));
    options.set_memtable_whole_key_filtering(true);
    options.set_memtable_prefix_bloom_ratio(0.03);
    options.set_compression_type(DBCompressionType::Lz4);
    options.set_max_open_files(512);
    options.set_log_level(LogLevel::Warn);
    options.set_keep_log_file_num(2);
    options
}

fn prefixed(id: u32, key: &[u8]) -> Key {
    let mut prefixed = Key::from_slice(&id.to_be_bytes());
    prefixed.extend_from_slice(key);
    prefixed
}

fn encode_entry(id: u32, checkpoint: &Checkpoint) -> Vec<u8> {
    let mut entry = vec![FORMAT_VERSION];
    entry.extend(id.to_be_bytes());
    entry.extend([checkpoint.as_of_ms].iter().chain(&checkpoint.offsets).flat_map(|number| number.to_be_bytes()));
    entry
}

fn decode_entry(entry: &[u8]) -> Result<(u32, Checkpoint), StoreError> {
    let corrupt = || StoreError::Corrupt("a catalogue entry is cut short".into());
    let (&version, rest) = entry.split_first().ok_or_else(corrupt)?;
    if version != FORMAT_VERSION {
        return Err(StoreError::Io(format!("it has format {version}, and this release reads {FORMAT_VERSION}")));
    }
    let (id, rest) = rest.split_first_chunk().ok_or_else(corrupt)?;
    let mut numbers = rest.as_chunks().0.iter().map(|bytes| i64::from_be_bytes(*bytes));
    let as_of_ms = numbers.next().ok_or_else(corrupt)?;
    Ok((u32::from_be_bytes(*id), Checkpoint { offsets: numbers.collect(), as_of_ms }))
}

impl From<rocksdb::Error> for StoreError {
    fn from(error: rocksdb::Error) -> Self {
        match error.kind() {
            ErrorKind::Corruption => Self::Corrupt(error.into_string()),
            _ => Self::Io(error.into_string()),
        }
    }
}

#[cfg(test)]
#[path = "rocks_tests.rs"]
mod tests;
