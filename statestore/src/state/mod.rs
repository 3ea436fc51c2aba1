//! The write-back layer over all the stores of one task.
//!
//! Values stay decoded in memory across commits, within a budget. Writes collect in an open batch, can be undone back
//! to a [`Savepoint`], and are encoded once per key when the batch is sealed.

mod absence;
mod cache;
mod registers;
mod slots;
#[cfg(test)]
mod tests;

use std::any::Any;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use cache::{AnyCache, Cache};
use registers::Registers;
pub use registers::{Register, read_register};

use crate::{Backend, Changes, Direction, MemoryBackend, StoreError, Stored};

/// Eviction frees this share of the budget at a time, so that its cost is spread over many records.
const EVICTION_SHARE: usize = 32;
/// How many keys are best given to [`State::warm`] at once.
pub const WARMED_KEYS: usize = 32;
/// A smaller space stays in the processor's cache by itself.
const COLD_BYTES: usize = 2 << 20;

pub struct State {
    backends: Vec<Arc<dyn Backend>>,
    /// Each with the index of its store, if it has one.
    caches: Vec<(Option<usize>, Box<dyn AnyCache>)>,
    registers: Registers,
    /// The cache of each write that can still be undone.
    journal: Vec<u32>,
    budget_bytes: usize,
    /// Above the budget while changed entries, which cannot be evicted, fill it.
    evict_above_bytes: usize,
    max_entry_bytes: usize,
}

/// Whether a space can be read in key order, which costs a B-tree insertion for each new key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Any,
    Sorted,
}

/// The entries of one store that share a first key byte and a type of value.
pub struct Space<V>(u32, PhantomData<fn() -> V>);

/// A cached key, with or without a value. It is valid until the next [`State::checkpoint`] or [`State::committed`].
pub struct Slot<V>(Space<V>, u32);

#[derive(Clone, Copy, Debug, Default)]
pub struct Savepoint {
    writes: usize,
    register_writes: usize,
}

/// A changelog could not take the entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("its state for this key would take {bytes} bytes, and a changelog record holds at most {max_bytes}")]
pub struct TooLarge {
    pub bytes: usize,
    pub max_bytes: usize,
}

impl State {
    pub fn new(
        backends: Vec<Arc<dyn Backend>>,
        budget_bytes: usize,
        max_entry_bytes: usize,
    ) -> Result<Self, StoreError> {
        let mut registers = Registers::default();
        for backend in &backends {
            registers.add_store(&**backend)?;
        }
        let (caches, journal) = (Vec::new(), Vec::new());
        Ok(Self {
            backends,
            caches,
            registers,
            journal,
            budget_bytes,
            evict_above_bytes: budget_bytes,
            max_entry_bytes,
        })
    }

    /// `tag` is the first byte of the space's keys. It is not 0, and no other space of the store has it.
    pub fn open<V: Stored>(&mut self, store: usize, tag: u8, order: Order) -> Result<Space<V>, StoreError> {
        assert_ne!(tag, registers::TAG);
        Ok(self.add(Some(store), Cache::open(self.backends[store].clone(), tag, order)?))
    }

    /// A space for what can be worked out again. It is never stored, so an evicted entry is gone.
    pub fn open_scratch<V: Stored>(&mut self) -> Result<Space<V>, StoreError> {
        Ok(self.add(None, Cache::open(Arc::new(MemoryBackend::default()), registers::TAG, Order::Any)?))
    }

    /// A number that is undone like any other state, and saved with each batch if it has a store.
    /// A change to it alone does not count as [`State::dirty_bytes`].
    pub fn register(&mut self, store: Option<usize>, name: &str, initial: i64) -> Register {
        self.registers.open(store, name, initial)
    }

    #[inline]
    pub fn read(&self, register: Register) -> i64 {
        self.registers.get(register)
    }

    #[inline]
    pub fn write(&mut self, register: Register, value: i64) {
        self.registers.set(register, value);
    }

    /// Makes the register at least `value`, and gives what it then holds.
    #[inline]
    pub fn raise(&mut self, register: Register, value: i64) -> i64 {
        let held = self.read(register);
        if value > held {
            self.write(register, value);
        }
        held.max(value)
    }

    /// The key's slot, to read and then write with one probe.
    #[inline]
    pub fn slot<V: Stored>(&mut self, space: Space<V>, key: &[u8]) -> Result<Slot<V>, StoreError> {
        Ok(Slot(space, self.cache_mut(space).find(key, true)?.expect("an absent key gets a slot")))
    }

    /// The key's slot, if it has a value.
    #[inline]
    pub fn find<V: Stored>(&mut self, space: Space<V>, key: &[u8]) -> Result<Option<Slot<V>>, StoreError> {
        let cache = self.cache_mut(space);
        Ok(cache.find(key, false)?.filter(|&slot| cache.slots[slot].value.is_some()).map(|slot| Slot(space, slot)))
    }

    #[inline]
    pub fn get<V: Stored>(&mut self, space: Space<V>, key: &[u8]) -> Result<Option<&V>, StoreError> {
        let cache = self.cache_mut(space);
        Ok(cache.find(key, false)?.and_then(|slot| cache.slots[slot].value.as_ref()))
    }

    #[inline]
    pub fn key<V: Stored>(&self, slot: Slot<V>) -> &[u8] {
        &self.cache(slot.0).slots[slot.1].key
    }

    #[inline]
    pub fn value<V: Stored>(&self, slot: Slot<V>) -> Option<&V> {
        self.cache(slot.0).slots[slot.1].value.as_ref()
    }

    #[inline(always)]
    pub fn set<V: Stored>(&mut self, slot: Slot<V>, value: Option<V>) -> Result<(), TooLarge> {
        let max_bytes = self.max_entry_bytes;
        self.cache_mut(slot.0).set(slot.1, value, max_bytes)?;
        self.journal.push(slot.0.0);
        Ok(())
    }

    /// Writes or deletes a key without reading it.
    #[inline]
    pub fn put<V: Stored>(&mut self, space: Space<V>, key: &[u8], value: Option<V>) -> Result<(), TooLarge> {
        let max_bytes = self.max_entry_bytes;
        self.cache_mut(space).put(key, value, max_bytes)?;
        self.journal.push(space.0);
        Ok(())
    }

    /// The least key of a sorted space.
    #[inline]
    pub fn first<V: Stored>(&mut self, space: Space<V>) -> Result<Option<Slot<V>>, StoreError> {
        Ok(self.cache_mut(space).first()?.map(|slot| Slot(space, slot)))
    }

    /// Up to `limit` keys of a sorted space, from `from` up to but excluding `to`.
    pub fn scan<V: Stored>(
        &mut self,
        space: Space<V>,
        from: &[u8],
        to: &[u8],
        direction: Direction,
        limit: usize,
    ) -> Result<smallvec::SmallVec<[Slot<V>; 4]>, StoreError> {
        let mut slots = smallvec::SmallVec::new();
        self.cache_mut(space).scan(from, to, direction, limit, |slot| slots.push(Slot(space, slot)))?;
        Ok(slots)
    }

    /// Whether [`State::warm`] would gain anything.
    pub fn is_cold(&self, tag: u8) -> bool {
        self.cold(tag).next().is_some()
    }

    /// Speeds up the reads that are about to come in the spaces with this tag, of the keys at `places` in `bytes`.
    /// It changes nothing.
    pub fn warm(&self, tag: u8, bytes: &[u8], places: &[Range<usize>]) {
        self.cold(tag).for_each(|cache| cache.warm(bytes, places));
    }

    fn cold(&self, tag: u8) -> impl Iterator<Item = &dyn AnyCache> {
        self.caches
            .iter()
            .map(|(_, cache)| &**cache)
            .filter(move |cache| cache.tag() == tag && cache.bytes() > COLD_BYTES)
    }

    #[inline]
    pub fn savepoint(&self) -> Savepoint {
        Savepoint { writes: self.journal.len(), register_writes: self.registers.writes() }
    }

    /// Undoes every write since `savepoint`, which is no older than the last checkpoint.
    pub fn roll_back(&mut self, savepoint: Savepoint) {
        for cache in self.journal.drain(savepoint.writes..).rev() {
            self.caches[cache as usize].1.undo_last();
        }
        self.registers.undo_to(savepoint.register_writes);
    }

    /// Makes the writes so far final within the open batch, and keeps the cache within its budget.
    #[inline]
    pub fn checkpoint(&mut self) {
        self.registers.forget_undo();
        self.journal.clear();
        let mut bytes = 0;
        for (_, cache) in &mut self.caches {
            cache.forget_undo();
            bytes += cache.bytes();
        }
        if bytes > self.evict_above_bytes {
            self.evict(bytes);
        }
    }

    /// Ends the open batch, and adds its writes to each store's changes.
    pub fn seal(&mut self, changes: &mut [Changes]) {
        self.checkpoint();
        self.registers.seal(changes);
        for (store, cache) in &mut self.caches {
            cache.seal(store.map(|store| &mut changes[store]));
        }
    }

    /// The sealed batch is now in the back ends.
    pub fn committed(&mut self) {
        self.caches.iter_mut().for_each(|(_, cache)| cache.committed());
        self.set_budget(self.budget_bytes);
    }

    pub fn set_budget(&mut self, bytes: usize) {
        (self.budget_bytes, self.evict_above_bytes) = (bytes, bytes);
        self.checkpoint();
    }

    /// The memory that cached entries take, changed ones included.
    pub fn cached_bytes(&self) -> usize {
        self.caches.iter().map(|(_, cache)| cache.bytes()).sum()
    }

    /// The memory that the open batch's entries take.
    pub fn dirty_bytes(&self) -> usize {
        self.caches.iter().map(|(_, cache)| cache.dirty_bytes()).sum()
    }

    fn add<V: Stored>(&mut self, store: Option<usize>, cache: Cache<V>) -> Space<V> {
        self.caches.push((store, Box::new(cache)));
        Space(self.caches.len() as u32 - 1, PhantomData)
    }

    fn evict(&mut self, bytes: usize) {
        let excess = bytes - self.budget_bytes + self.budget_bytes / EVICTION_SHARE;
        for (_, cache) in &mut self.caches {
            cache.evict((excess as u128 * cache.bytes() as u128).div_ceil(bytes as u128) as usize);
        }
        let left = self.cached_bytes();
        self.evict_above_bytes = if left > self.budget_bytes { left + left / 8 } else { self.budget_bytes };
    }

    #[inline]
    fn cache<V: Stored>(&self, space: Space<V>) -> &Cache<V> {
        let cache: &dyn Any = &*self.caches[space.0 as usize].1;
        cache.downcast_ref().expect("the space was opened on this state")
    }

    #[inline]
    fn cache_mut<V: Stored>(&mut self, space: Space<V>) -> &mut Cache<V> {
        let cache: &mut dyn Any = &mut *self.caches[space.0 as usize].1;
        cache.downcast_mut().expect("the space was opened on this state")
    }
}

// Deriving these would ask the same of `V`.
impl<V> Clone for Space<V> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<V> Copy for Space<V> {}

impl<V> Clone for Slot<V> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<V> Copy for Slot<V> {}
