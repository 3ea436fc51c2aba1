use std::hash::{BuildHasher, Hash};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use triomphe::Arc;

use super::Value;
use super::measure::Measure;
use crate::json::{JsonError, MemberPrefixes};

/// Up to this many keys, a search is quicker than a hash.
const MAX_SEARCHED_KEYS: usize = 16;

/// The keys of a map, in order, shared by all maps that have the same ones. Cloning shares it.
///
/// Keys are strings, except in maps that an expression built with others. They must be distinct.
#[derive(Clone)]
pub struct Layout(Arc<Keys>);

struct Keys {
    keys: Box<[Value]>,
    serial: u64,
    closed: bool,
    measure: Measure,
    index: OnceLock<Index>,
    json_prefixes: OnceLock<Result<MemberPrefixes, JsonError>>,
}

struct Index {
    hasher: RandomState,
    slots: HashTable<u32>,
}

impl Layout {
    /// A layout in which a missing name answers null, as in JSON.
    pub fn open<K: Into<Value>>(keys: impl IntoIterator<Item = K>) -> Layout {
        Layout::new(keys.into_iter().map(Into::into).collect(), false)
    }

    /// A schema's layout, in which a missing name fails.
    pub fn closed<K: Into<Value>>(keys: impl IntoIterator<Item = K>) -> Layout {
        Layout::new(keys.into_iter().map(Into::into).collect(), true)
    }

    fn new(keys: Box<[Value]>, closed: bool) -> Layout {
        static NEXT_SERIAL: AtomicU64 = AtomicU64::new(1);
        Layout(Arc::new(Keys {
            serial: NEXT_SERIAL.fetch_add(1, Ordering::Relaxed),
            measure: Measure::of(&keys, 0),
            keys,
            closed,
            index: OnceLock::new(),
            json_prefixes: OnceLock::new(),
        }))
    }

    #[inline]
    pub fn keys(&self) -> &[Value] {
        &self.0.keys
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.0.keys.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.keys.is_empty()
    }

    #[inline]
    pub fn is_closed(&self) -> bool {
        self.0.closed
    }

    /// Whether both are clones of one layout. Hold a clone to cache something per layout.
    #[inline]
    pub fn is(&self, other: &Layout) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// A number that no other layout has or had. They count from 1.
    #[inline]
    pub fn serial(&self) -> u64 {
        self.0.serial
    }

    pub fn slot(&self, name: &str) -> Option<usize> {
        self.find(name, |key| key.as_str() == Some(name))
    }

    pub fn slot_of(&self, key: &Value) -> Option<usize> {
        match key {
            Value::Str(name) => self.slot(name),
            _ => self.find(key, |other| other == key),
        }
    }

    /// `wanted` must hash as the key that `matches` it does, which a string and its `Value` do.
    #[inline]
    fn find(&self, wanted: &(impl Hash + ?Sized), matches: impl Fn(&Value) -> bool) -> Option<usize> {
        let keys = self.keys();
        if keys.len() <= MAX_SEARCHED_KEYS {
            return keys.iter().position(matches);
        }
        let index = self.0.index.get_or_init(|| Index::of(keys));
        let found = index.slots.find(index.hasher.hash_one(wanted), |&slot| matches(&keys[slot as usize]));
        found.map(|&slot| slot as usize)
    }

    #[inline]
    pub(crate) fn json_prefixes(&self) -> &Result<MemberPrefixes, JsonError> {
        self.0.json_prefixes.get_or_init(|| MemberPrefixes::of(self.keys()))
    }

    #[inline]
    pub(super) fn measure(&self) -> Measure {
        self.0.measure
    }
}

impl Index {
    fn of(keys: &[Value]) -> Index {
        let hasher = RandomState::default();
        let mut slots = HashTable::with_capacity(keys.len());
        for (slot, key) in (0u32..).zip(keys) {
            slots.insert_unique(hasher.hash_one(key), slot, |&slot| hasher.hash_one(&keys[slot as usize]));
        }
        Index { hasher, slots }
    }
}

impl std::fmt::Debug for Layout {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.keys()).finish()
    }
}
