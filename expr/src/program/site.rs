//! What one place in an expression remembers of the maps that it has seen.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use smol_str::SmolStr;

use crate::value::{Layout, Map, NULL, Value};

/// A constant name, and the slot in which it was last found.
pub(crate) struct FieldSite {
    pub name: SmolStr,
    slot: AtomicUsize,
}

impl FieldSite {
    pub fn new(name: SmolStr) -> FieldSite {
        FieldSite { name, slot: AtomicUsize::new(0) }
    }

    /// The member, or null if an open map lacks it. `None` means that a schema lacks it.
    #[inline(always)]
    pub fn find<'a>(&self, map: &'a Map) -> Option<&'a Value> {
        let (layout, values) = map.decoded();
        let slot = self.slot.load(Relaxed);
        match layout.keys().get(slot) {
            Some(Value::Str(key)) if *key == self.name => values.get(slot),
            _ => self.search(map),
        }
    }

    #[inline(never)]
    fn search<'a>(&self, map: &'a Map) -> Option<&'a Value> {
        let (layout, values) = map.decoded();
        if let Some(slot) = layout.slot(&self.name) {
            self.slot.store(slot, Relaxed);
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
