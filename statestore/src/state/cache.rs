//! One space's write-back cache.
//!
//! A changed entry stays cached until its batch is committed, so the cache always overrules the back end, even while
//! another thread applies the sealed batch to it.

use std::any::Any;
use std::ops::{Bound, Range};
use std::sync::Arc;

use smallvec::SmallVec;

use super::absence::Absence;
use super::slots::Slots;
use super::{Order, TooLarge, WARMED_KEYS};
use crate::{Backend, Changes, Coder, Direction, Key, StoreError, Stored};

const READ_AHEAD_ENTRIES: usize = 256;
/// The share of a full cache that goes to its filter of evicted keys.
const FILTER_SHARE: usize = 16;

pub(super) struct Cache<V: Stored> {
    backend: Arc<dyn Backend>,
    coder: Coder<V>,
    pub slots: Slots<V>,
    absence: Absence,
    /// In an ordered space, every key below this one is cached. `None` means all are.
    complete_to: Option<Key>,
    dirty: Vec<u32>,
    dirty_bytes: usize,
    sealed: Vec<u32>,
    undo: Vec<Undo<V>>,
    /// Where eviction goes on.
    hand: u32,
}

struct Undo<V> {
    slot: u32,
    value: Option<V>,
    was_dirty: bool,
    /// The write did not read the key, so `value` says nothing.
    blind: bool,
}

/// What [`super::State`] does to every space, whatever it holds.
pub(super) trait AnyCache: Any + Send {
    fn undo_last(&mut self);
    fn forget_undo(&mut self);
    fn seal(&mut self, changes: Option<&mut Changes>);
    fn committed(&mut self);
    /// Frees up to about `bytes`, least recently used first.
    fn evict(&mut self, bytes: usize);
    fn bytes(&self) -> usize;
    fn dirty_bytes(&self) -> usize;
    fn tag(&self) -> u8;
    fn warm(&self, bytes: &[u8], places: &[Range<usize>]);
}

impl<V: Stored> Cache<V> {
    pub fn open(backend: Arc<dyn Backend>, tag: u8, order: Order) -> Result<Self, StoreError> {
        let mut coder = Coder::new(tag);
        let mut greatest = None;
        coder.scan(&*backend, &[], None, Direction::Backward, |key, _| {
            greatest = Some(Key::of(key));
            false
        })?;
        let mut cache = Self {
            backend,
            coder,
            slots: Slots::new(order == Order::Sorted),
            complete_to: (greatest.is_some() || order == Order::Any).then(Key::default),
            absence: Absence::new(greatest),
            dirty: Vec::new(),
            dirty_bytes: 0,
            sealed: Vec::new(),
            undo: Vec::new(),
            hand: 0,
        };
        if order == Order::Sorted {
            cache.read_ahead()?;
        }
        Ok(cache)
    }

    /// The key's slot. An absent key gets one only if `create` is set, or to remember a read that found nothing.
    #[inline(always)]
    pub fn find(&mut self, key: &[u8], create: bool) -> Result<Option<u32>, StoreError> {
        let hash = self.slots.hash(key);
        if let Some(slot) = self.slots.find(key, hash) {
            self.slots[slot].used = true;
            return Ok(Some(slot));
        }
        self.find_uncached(key, hash, create)
    }

    #[inline(never)]
    fn find_uncached(&mut self, key: &[u8], hash: u32, create: bool) -> Result<Option<u32>, StoreError> {
        if !self.may_be_stored(key, hash) {
            return Ok(create.then(|| self.slots.add(key, hash, None, false)));
        }
        let value = self.coder.get(&*self.backend, key)?;
        let stored = value.is_some();
        Ok(Some(self.slots.add(key, hash, value, stored)))
    }

    #[inline(always)]
    pub fn set(&mut self, slot: u32, value: Option<V>, max_bytes: usize) -> Result<(), TooLarge> {
        let heap_bytes = self.measure(self.slots[slot].key.len(), value.as_ref(), max_bytes)?;
        self.write(slot, value, heap_bytes, false);
        Ok(())
    }

    /// Writes without reading the back end.
    pub fn put(&mut self, key: &[u8], value: Option<V>, max_bytes: usize) -> Result<(), TooLarge> {
        let heap_bytes = self.measure(key.len(), value.as_ref(), max_bytes)?;
        let hash = self.slots.hash(key);
        let (slot, blind) = match self.slots.find(key, hash) {
            Some(slot) => (slot, false),
            None => {
                let stored = self.may_be_stored(key, hash);
                (self.slots.add(key, hash, None, stored), stored)
            }
        };
        self.write(slot, value, heap_bytes, blind);
        Ok(())
    }

    #[inline]
    pub fn first(&mut self) -> Result<Option<u32>, StoreError> {
        loop {
            let first = self.slots.by_order.as_ref().expect("the space is sorted").first_key_value();
            match (first, &self.complete_to) {
                (_, None) => return Ok(first.map(|(_, &slot)| slot)),
                (Some((key, &slot)), Some(end)) if key < end => return Ok(Some(slot)),
                _ => self.read_ahead()?,
            }
        }
    }

    pub fn scan(
        &mut self,
        from: &[u8],
        to: &[u8],
        direction: Direction,
        limit: usize,
        found: impl FnMut(u32),
    ) -> Result<(), StoreError> {
        if to <= from {
            return Ok(());
        }
        if self.complete_to.as_deref().is_some_and(|end| end < to) && self.absence.may_hold_from(from) {
            self.load(from, Some(to), direction, limit)?;
        }
        let by_order = self.slots.by_order.as_ref().expect("the space is sorted");
        let slots = by_order.range::<[u8], _>((Bound::Included(from), Bound::Excluded(to))).map(|(_, &slot)| slot);
        match direction {
            Direction::Forward => slots.take(limit).for_each(found),
            Direction::Backward => slots.rev().take(limit).for_each(found),
        }
        Ok(())
    }

    /// Goes on from where the cache is complete, so the head of a queue is found without seeking over its tombstones.
    fn read_ahead(&mut self) -> Result<(), StoreError> {
        if let Some(from) = self.complete_to.clone() {
            self.complete_to = self.load(&from, None, Direction::Forward, READ_AHEAD_ENTRIES)?.map(Key::successor);
        }
        Ok(())
    }

    /// Caches the first `limit` committed entries of a range that are not deleted. Gives the last if it stopped there.
    fn load(
        &mut self,
        from: &[u8],
        to: Option<&[u8]>,
        direction: Direction,
        mut limit: usize,
    ) -> Result<Option<Key>, StoreError> {
        let (slots, mut last) = (&mut self.slots, None);
        self.coder.scan(&*self.backend, from, to, direction, |key, value| {
            let hash = slots.hash(key);
            let slot = slots.find(key, hash).unwrap_or_else(|| slots.add(key, hash, Some(value), true));
            limit = limit.saturating_sub(usize::from(slots[slot].value.is_some()));
            last = (limit == 0).then(|| Key::of(key));
            limit > 0
        })?;
        Ok(last)
    }

    #[inline]
    fn may_be_stored(&self, key: &[u8], hash: u32) -> bool {
        self.absence.may_hold(key, hash) && self.complete_to.as_deref().is_some_and(|end| end <= key)
    }

    #[inline(always)]
    fn measure(&mut self, key_len: usize, value: Option<&V>, max_bytes: usize) -> Result<usize, TooLarge> {
        let heap_bytes = value.map_or(0, V::heap_bytes);
        if key_len + value.map_or(0, V::max_encoded_bytes) > max_bytes {
            let bytes = key_len + value.map_or(0, |value| self.coder.encoded_len(value));
            if bytes > max_bytes {
                return Err(TooLarge { bytes, max_bytes });
            }
        }
        Ok(heap_bytes)
    }

    #[inline(always)]
    fn write(&mut self, slot: u32, value: Option<V>, heap_bytes: usize, blind: bool) {
        let was_dirty = self.slots[slot].dirty;
        let value = self.replace(slot, value, heap_bytes, true);
        if !was_dirty {
            self.dirty.push(slot);
        }
        self.undo.push(Undo { slot, value, was_dirty, blind });
    }

    #[inline(always)]
    fn replace(&mut self, slot: u32, value: Option<V>, heap_bytes: usize, dirty: bool) -> Option<V> {
        let entry = &mut self.slots[slot];
        if std::mem::replace(&mut entry.dirty, dirty) {
            self.dirty_bytes -= entry.bytes as usize;
        }
        let old = self.slots.replace(slot, value, heap_bytes);
        if dirty {
            self.dirty_bytes += self.slots[slot].bytes as usize;
        }
        old
    }

    /// Drops an entry that the back end may hold.
    fn leave_to_backend(&mut self, slot: u32) {
        let entry = &self.slots[slot];
        self.absence.note_evicted(&entry.key, entry.hash, self.slots.bytes / FILTER_SHARE);
        if self.complete_to.as_ref().is_none_or(|end| entry.key < *end) {
            self.complete_to = Some(entry.key.clone());
        }
        self.slots.remove(slot);
    }
}

impl<V: Stored> AnyCache for Cache<V> {
    fn undo_last(&mut self) {
        let Some(Undo { slot, value, was_dirty, blind }) = self.undo.pop() else { return };
        let heap_bytes = value.as_ref().map_or(0, V::heap_bytes);
        self.replace(slot, value, heap_bytes, was_dirty);
        if !was_dirty {
            self.dirty.pop();
        }
        if blind {
            self.leave_to_backend(slot);
        }
    }

    fn forget_undo(&mut self) {
        self.undo.clear();
    }

    fn seal(&mut self, mut changes: Option<&mut Changes>) {
        assert!(self.sealed.is_empty(), "the previous batch is committed before the next is sealed");
        std::mem::swap(&mut self.dirty, &mut self.sealed);
        self.dirty_bytes = 0;
        for (index, &slot) in self.sealed.iter().enumerate() {
            if index % WARMED_KEYS == 0 {
                self.slots.warm(&self.sealed[index..self.sealed.len().min(index + WARMED_KEYS)]);
            }
            let entry = &mut self.slots[slot];
            // An entry that came and went within one batch never reaches the changelog.
            if let Some(changes) = &mut changes
                && (entry.stored || entry.value.is_some())
            {
                self.coder.write(&entry.key, entry.value.as_ref(), changes);
            }
            (entry.dirty, entry.sealed, entry.stored) = (false, true, entry.value.is_some());
        }
    }

    fn committed(&mut self) {
        for slot in self.sealed.drain(..) {
            let entry = &mut self.slots[slot];
            entry.sealed = false;
            if !entry.dirty && entry.value.is_none() {
                self.slots.remove(slot);
            }
        }
    }

    fn evict(&mut self, bytes: usize) {
        let (target, capacity) = (self.slots.bytes.saturating_sub(bytes), self.slots.capacity());
        // The first lap may only clear the marks of use.
        for _ in 0..2 * u64::from(capacity) {
            if self.slots.bytes <= target {
                break;
            }
            self.hand = if self.hand + 1 < capacity { self.hand + 1 } else { 0 };
            let entry = &mut self.slots[self.hand];
            if !std::mem::take(&mut entry.used) && entry.is_evictable() {
                match entry.value {
                    Some(_) => self.leave_to_backend(self.hand),
                    None => self.slots.remove(self.hand),
                }
            }
        }
    }

    fn bytes(&self) -> usize {
        self.slots.bytes + self.absence.bytes()
    }

    fn dirty_bytes(&self) -> usize {
        self.dirty_bytes
    }

    fn tag(&self) -> u8 {
        self.coder.tag
    }

    fn warm(&self, bytes: &[u8], places: &[Range<usize>]) {
        let mut found: SmallVec<[u32; WARMED_KEYS]> =
            places.iter().map(|place| self.slots.hash(&bytes[place.clone()])).collect();
        found.retain(|hash| self.slots.guess(*hash).map(|slot| *hash = slot).is_some());
        self.slots.warm(&found);
    }
}
