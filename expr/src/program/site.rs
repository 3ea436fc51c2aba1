//! What one place in an expression remembers of the maps that it has seen.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use smol_str::SmolStr;

use crate::value::{Layout, Map, NULL, Value};

/// A constant name, and where it was last found.
pub(crate) struct FieldSite {
    pub name: SmolStr,
    /// The layout's serial, and below it the slot, if that fits.
    last: AtomicU64,
}

const SLOT_BITS: u32 = u16::BITS;

impl FieldSite {
    pub fn new(name: SmolStr) -> FieldSite {
        FieldSite { name, last: AtomicU64::new(0) }
    }

    /// The member, or null if an open map lacks it. `None` means that a schema lacks it.
    #[inline(always)]
    pub fn find<'a>(&self, map: &'a Map) -> Option<&'a Value> {
        let (layout, values) = map.decoded();
        let last = self.last.load(Relaxed);
        let slot = usize::from(last as u16);
        if last >> SLOT_BITS == layout.serial() { values.get(slot) } else { self.search(map, slot) }
    }

    #[inline(never)]
    fn search<'a>(&self, map: &'a Map, likely_slot: usize) -> Option<&'a Value> {
        let (layout, values) = map.decoded();
        let is_there = matches!(layout.keys().get(likely_slot), Some(Value::Str(key)) if *key == self.name);
        if let Some(slot) = is_there.then_some(likely_slot).or_else(|| layout.slot(&self.name)) {
            if let Ok(slot) = u16::try_from(slot) {
                self.last.store(layout.serial() << SLOT_BITS | u64::from(slot), Relaxed);
            }
            return values.get(slot);
        }
        let undecoded = if map.is_projected() { map.get(&self.name) } else { None };
        undecoded.or_else(|| (!map.layout().is_closed()).then_some(&NULL))
    }
}

const REMEMBERED_LAYOUTS: usize = 8;
/// Larger maps are most often keyed by data, so that their layouts do not come again.
const MAX_REMEMBERED_KEYS: usize = 256;

/// `with` or `without` of a constant name. Maps of one layout give maps of one layout.
pub(crate) struct Reshape {
    pub key: Value,
    known: [OnceLock<Change>; REMEMBERED_LAYOUTS],
}

struct Change {
    from: Layout,
    to: Layout,
    /// Where the key is or was.
    slot: Option<usize>,
}

impl Reshape {
    pub fn new(key: Value) -> Reshape {
        Reshape { key, known: Default::default() }
    }

    /// `map` with the key set to `value`, or with none, without the key.
    pub fn apply(&self, map: &Map, value: Option<Value>) -> Map {
        let from = map.layout();
        let remembered = if from.len() <= MAX_REMEMBERED_KEYS { &self.known[..] } else { &[] };
        let learn = || {
            let reshaped =
                if value.is_some() { map.with(self.key.clone(), Value::Null) } else { map.without(&self.key) };
            let to = reshaped.layout().clone();
            Change { slot: to.slot_of(&self.key).or_else(|| from.slot_of(&self.key)), from: from.clone(), to }
        };
        let same = remembered.iter().map_while(OnceLock::get).find(|change| change.from.is(from));
        let change = same.or_else(|| {
            let alike = |known: &Layout| known.keys() == from.keys() && known.is_closed() == from.is_closed();
            remembered.iter().map(|known| known.get_or_init(learn)).find(|change| alike(&change.from))
        });
        match (change, value) {
            (Some(Change { to, slot: Some(slot), .. }), Some(value)) => map.with_slot(to.clone(), *slot, value),
            (Some(Change { to, slot: Some(slot), .. }), None) => map.without_slot(to.clone(), *slot),
            (Some(_), None) => map.clone(),
            (_, Some(value)) => map.with(self.key.clone(), value),
            (None, None) => map.without(&self.key),
        }
    }
}
