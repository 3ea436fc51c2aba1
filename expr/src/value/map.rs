use std::convert::Infallible;

use triomphe::{Arc, ThinArc};

use super::measure::Measure;
use super::{Layout, Origin, Value};

/// An immutable map in order of insertion: a shared [`Layout`] and its values, in one allocation.
#[derive(Clone)]
pub struct Map(ThinArc<Head, Value>);

struct Head {
    layout: Layout,
    origin: Option<Origin>,
    /// Only some members are here, and `origin` has the rest.
    projected: bool,
    measure: Measure,
}

impl Map {
    /// A map with one value for each key of `layout`.
    #[inline]
    pub fn new<I>(layout: Layout, values: I) -> Map
    where
        I: IntoIterator<Item = Value, IntoIter: ExactSizeIterator>,
    {
        Map::assemble(layout, values.into_iter(), None, false)
    }

    /// Moves the values out of a buffer, which is left full of nulls and can be used again.
    #[inline]
    pub fn take(layout: Layout, values: &mut [Value]) -> Map {
        let measure = Measure::of(values, 0).with_keys(layout.measure());
        assert_eq!(layout.len(), values.len(), "a map has one value for each key");
        let head = Head { layout, origin: None, projected: false, measure };
        Map(ThinArc::from_header_and_iter(head, values.iter_mut().map(std::mem::take)))
    }

    /// A wholly decoded map that also keeps its bytes.
    #[inline]
    pub fn with_origin<I>(layout: Layout, values: I, origin: Origin) -> Map
    where
        I: IntoIterator<Item = Value, IntoIter: ExactSizeIterator>,
    {
        Map::assemble(layout, values.into_iter(), Some(origin), false)
    }

    /// A map of which only the members in `layout` are decoded, in any order, with null for one that is absent.
    /// Reading one of those by name costs nothing more; anything else decodes `origin`, once.
    #[inline]
    pub fn projected<I>(layout: Layout, values: I, origin: Origin) -> Map
    where
        I: IntoIterator<Item = Value, IntoIter: ExactSizeIterator>,
    {
        Map::assemble(layout, values.into_iter(), Some(origin), true)
    }

    #[inline(always)]
    fn assemble(
        layout: Layout,
        values: impl ExactSizeIterator<Item = Value>,
        origin: Option<Origin>,
        projected: bool,
    ) -> Map {
        assert_eq!(layout.len(), values.len(), "a map has one value for each key");
        let head = Head { layout, origin, projected, measure: Measure::default() };
        let Ok(map) = Map(ThinArc::from_header_and_iter(head, values)).finish(|_| Ok::<_, Infallible>(()));
        map
    }

    /// `fill` writes over a null for each key of `layout`.
    #[inline(always)]
    pub(crate) fn filled<E>(layout: Layout, fill: impl FnOnce(&mut [Value]) -> Result<(), E>) -> Result<Map, E> {
        let nulls = (0..layout.len()).map(|_| Value::Null);
        let head = Head { layout, origin: None, projected: false, measure: Measure::default() };
        Map(ThinArc::from_header_and_iter(head, nulls)).finish(fill)
    }

    /// Measures a new map, once `fill` has had its turn at the values.
    #[inline(always)]
    fn finish<E>(mut self, fill: impl FnOnce(&mut [Value]) -> Result<(), E>) -> Result<Map, E> {
        let (keys, origin_bytes) =
            (self.head().layout.measure(), self.origin().map_or(0, |origin| origin.bytes().len()));
        self.0.with_arc_mut(|shared| {
            let fresh = Arc::get_mut(shared).expect("a new map is not shared");
            fill(fresh.slice_mut())?;
            fresh.header_mut().measure = Measure::of(fresh.slice(), origin_bytes).with_keys(keys);
            Ok(())
        })?;
        Ok(self)
    }

    #[inline]
    fn head(&self) -> &Head {
        &self.0.header.header
    }

    #[inline]
    fn whole(&self) -> &Map {
        match self.head() {
            Head { projected: true, origin: Some(origin), .. } => origin.whole(),
            _ => self,
        }
    }

    #[inline]
    pub fn origin(&self) -> Option<&Origin> {
        self.head().origin.as_ref()
    }

    /// The keys and values that are decoded already: all of them, unless the map is [projected](Map::projected).
    #[inline]
    pub fn decoded(&self) -> (&Layout, &[Value]) {
        (&self.head().layout, &self.0.slice)
    }

    #[inline]
    pub fn is_projected(&self) -> bool {
        self.head().projected
    }

    #[inline]
    pub fn layout(&self) -> &Layout {
        &self.whole().head().layout
    }

    #[inline]
    pub fn keys(&self) -> &[Value] {
        self.layout().keys()
    }

    #[inline]
    pub fn values(&self) -> &[Value] {
        &self.whole().0.slice
    }

    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&Value, &Value)> + DoubleEndedIterator + Clone {
        self.keys().iter().zip(self.values())
    }

    pub fn len(&self) -> usize {
        self.values().len()
    }

    pub fn is_empty(&self) -> bool {
        self.values().is_empty()
    }

    /// The member called `name`. A projected map may answer null for one that is absent.
    pub fn get(&self, name: &str) -> Option<&Value> {
        match self.head().layout.slot(name) {
            Some(slot) => Some(&self.0.slice[slot]),
            None if self.is_projected() => self.layout().slot(name).map(|slot| &self.values()[slot]),
            None => None,
        }
    }

    /// The member under a key of any type, if it is really there.
    pub fn lookup(&self, key: &Value) -> Option<&Value> {
        self.layout().slot_of(key).map(|slot| &self.values()[slot])
    }

    /// A copy in which `key` has `value`. A key that is there already keeps its place.
    pub fn with(&self, key: Value, value: Value) -> Map {
        let (layout, values) = (self.layout(), self.values());
        let (layout, slot) = match layout.slot_of(&key) {
            Some(slot) => (layout.clone(), slot),
            None => (Layout::open(layout.keys().iter().cloned().chain([key])), values.len()),
        };
        self.with_slot(layout, slot, value)
    }

    /// A copy under `layout`, which is this map's own, or that with one more key at `slot`.
    pub(crate) fn with_slot(&self, layout: Layout, slot: usize, mut value: Value) -> Map {
        let values = self.values();
        let slots = 0..layout.len();
        Map::new(layout, slots.map(|at| if at == slot { std::mem::take(&mut value) } else { values[at].clone() }))
    }

    /// A copy that lacks `key`.
    pub fn without(&self, key: &Value) -> Map {
        let Some(slot) = self.layout().slot_of(key) else { return self.clone() };
        self.without_slot(Layout::open(self.keys().iter().filter(|other| *other != key).cloned()), slot)
    }

    /// A copy under `layout`, which is this map's own less the key at `slot`.
    pub(crate) fn without_slot(&self, layout: Layout, slot: usize) -> Map {
        let values = self.values();
        let slots = 0..layout.len();
        Map::new(layout, slots.map(|at| values[at + usize::from(at >= slot)].clone()))
    }

    #[inline]
    pub(super) fn measure(&self) -> Measure {
        self.head().measure
    }
}

impl Default for Map {
    fn default() -> Map {
        Map::new(Layout::open::<Value>([]), [])
    }
}

/// A repeated key keeps its first place and its last value.
impl<K: Into<Value>> FromIterator<(K, Value)> for Map {
    fn from_iter<I: IntoIterator<Item = (K, Value)>>(members: I) -> Map {
        let members: indexmap::IndexMap<Value, Value, foldhash::fast::RandomState> =
            members.into_iter().map(|(key, value)| (key.into(), value)).collect();
        Map::new(Layout::open(members.keys().cloned()), members.into_values())
    }
}

impl std::fmt::Debug for Map {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}
