//! The cached entries of one space, found by hash and, if need be, in key order.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, Hasher};
use std::hint::black_box;
use std::ops::{Index, IndexMut};

use hashbrown::HashTable;

use crate::{Key, Stored};

/// Slots are allocated in pages, so growing never copies them.
const PAGE_SLOTS: usize = 512;
/// A slot's share of the hash table and of the list of changes, and the allocator's rounding of its value.
const OVERHEAD_BYTES: usize = 32;
/// A key's share of a B-tree whose nodes are two thirds full.
const ORDER_BYTES: usize = (size_of::<Key>() + size_of::<u32>()) * 3 / 2;

pub(super) struct Entry<V> {
    pub key: Key,
    pub value: Option<V>,
    pub hash: u32,
    pub bytes: u32,
    /// Changed in the open batch.
    pub dirty: bool,
    /// Changed in the batch that is being committed.
    pub sealed: bool,
    /// The back end may hold the key once the sealed batch is in.
    pub stored: bool,
    /// Used since eviction last passed.
    pub used: bool,
}

pub(super) struct Slots<V> {
    pages: Vec<Vec<Entry<V>>>,
    free: Vec<u32>,
    /// Hash and slot, so that a probe or a rehash touches no entry in vain.
    by_hash: HashTable<(u32, u32)>,
    /// Every cached key that has a value, in an ordered space.
    pub by_order: Option<BTreeMap<Key, u32>>,
    hasher: foldhash::fast::RandomState,
    pub bytes: usize,
}

/// The table wants 64 bits, and a slot keeps 32.
#[inline]
pub(super) fn spread(hash: u32) -> u64 {
    u64::from(hash).wrapping_mul(0x9E37_79B9_7F4A_7C15)
}

impl<V: Stored> Slots<V> {
    pub fn new(ordered: bool) -> Self {
        Self {
            pages: Vec::new(),
            free: Vec::new(),
            by_hash: HashTable::new(),
            by_order: ordered.then(BTreeMap::new),
            hasher: Default::default(),
            bytes: 0,
        }
    }

    #[inline]
    pub fn hash(&self, key: &[u8]) -> u32 {
        let mut hasher = self.hasher.build_hasher();
        hasher.write(key);
        let hash = hasher.finish();
        (hash ^ hash >> 32) as u32
    }

    #[inline(always)]
    pub fn find(&self, key: &[u8], hash: u32) -> Option<u32> {
        self.by_hash.find(spread(hash), |&(other, slot)| other == hash && *self[slot].key == *key).map(|found| found.1)
    }

    /// The slot that most likely holds the key with this hash, found without touching any.
    #[inline]
    pub fn guess(&self, hash: u32) -> Option<u32> {
        self.by_hash.find(spread(hash), |&(other, _)| other == hash).map(|found| found.1)
    }

    /// Brings entries and their values into the processor's cache. In loops this short the misses overlap, and in the
    /// work for one record after another they do not.
    pub fn warm(&self, slots: &[u32]) {
        black_box(slots.iter().map(|&slot| self[slot].key.len() + self[slot].bytes as usize).sum::<usize>());
        black_box(slots.iter().filter_map(|&slot| self[slot].value.as_ref()).map(V::touch).sum::<usize>());
    }

    /// Adds an unchanged entry for a key that has none.
    pub fn add(&mut self, key: &[u8], hash: u32, value: Option<V>, stored: bool) -> u32 {
        let entry =
            Entry { key: Key::of(key), value: None, hash, bytes: 0, dirty: false, sealed: false, stored, used: true };
        let slot = match self.free.pop() {
            Some(slot) => {
                self[slot] = entry;
                slot
            }
            None => {
                let slot = self.capacity();
                if self.pages.last().is_none_or(|page| page.len() == PAGE_SLOTS) {
                    self.pages.push(Vec::with_capacity(if slot == 0 { 0 } else { PAGE_SLOTS }));
                }
                self.pages[slot as usize / PAGE_SLOTS].push(entry);
                slot
            }
        };
        self.by_hash.insert_unique(spread(hash), (hash, slot), |&(hash, _)| spread(hash));
        let heap_bytes = value.as_ref().map_or(0, V::heap_bytes);
        self.replace(slot, value, heap_bytes);
        slot
    }

    /// Gives the value that the slot had.
    #[inline(always)]
    pub fn replace(&mut self, slot: u32, value: Option<V>, heap_bytes: usize) -> Option<V> {
        let entry = &mut self.pages[slot as usize / PAGE_SLOTS][slot as usize % PAGE_SLOTS];
        let mut bytes = size_of::<Entry<V>>() + OVERHEAD_BYTES + entry.key.heap_bytes() + heap_bytes;
        if let Some(by_order) = &mut self.by_order {
            bytes += ORDER_BYTES + entry.key.heap_bytes();
            match (&entry.value, &value) {
                (None, Some(_)) => drop(by_order.insert(entry.key.clone(), slot)),
                (Some(_), None) => drop(by_order.remove(&entry.key)),
                _ => {}
            }
        }
        let bytes = u32::try_from(bytes).unwrap_or(u32::MAX);
        self.bytes = self.bytes + bytes as usize - entry.bytes as usize;
        entry.bytes = bytes;
        std::mem::replace(&mut entry.value, value)
    }

    pub fn remove(&mut self, slot: u32) {
        self.replace(slot, None, 0);
        if let Ok(found) = self.by_hash.find_entry(spread(self[slot].hash), |&(_, other)| other == slot) {
            found.remove();
        }
        self.bytes -= std::mem::take(&mut self[slot].bytes) as usize;
        self[slot].key = Key::default();
        self.free.push(slot);
    }

    /// How many slots there are, free ones included.
    pub fn capacity(&self) -> u32 {
        self.pages.last().map_or(0, |last| (self.pages.len() - 1) * PAGE_SLOTS + last.len()) as u32
    }
}

impl<V> Entry<V> {
    pub fn is_evictable(&self) -> bool {
        let is_free = self.bytes == 0;
        !(is_free || self.dirty || self.sealed)
    }
}

impl<V> Index<u32> for Slots<V> {
    type Output = Entry<V>;

    #[inline]
    fn index(&self, slot: u32) -> &Entry<V> {
        &self.pages[slot as usize / PAGE_SLOTS][slot as usize % PAGE_SLOTS]
    }
}

impl<V> IndexMut<u32> for Slots<V> {
    #[inline]
    fn index_mut(&mut self, slot: u32) -> &mut Entry<V> {
        &mut self.pages[slot as usize / PAGE_SLOTS][slot as usize % PAGE_SLOTS]
    }
}
