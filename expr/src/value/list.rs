use std::convert::Infallible;
use std::ops::Deref;

use smallvec::SmallVec;
use triomphe::ThinArc;

use super::Value;
use super::measure::Measure;

/// Immutable items in one allocation. It dereferences to `[Value]`.
#[derive(Clone)]
pub struct List(ThinArc<Measure, Value>);

impl List {
    /// Moves the items out of a buffer, which can then be used again.
    pub fn take(items: &mut [Value]) -> List {
        List(ThinArc::from_header_and_iter(Measure::of(items, 0), items.iter_mut().map(std::mem::take)))
    }

    /// From items whose number is known, with no buffer between.
    pub fn exact(items: impl ExactSizeIterator<Item = Value>) -> List {
        let Ok(list) = List::assemble(items, |_| Ok::<_, Infallible>(()));
        list
    }

    /// `fill` writes over `len` nulls.
    #[inline(always)]
    pub(crate) fn filled<E>(len: usize, fill: impl FnOnce(&mut [Value]) -> Result<(), E>) -> Result<List, E> {
        List::assemble((0..len).map(|_| Value::Null), fill)
    }

    #[inline(always)]
    fn assemble<E>(
        items: impl ExactSizeIterator<Item = Value>,
        fill: impl FnOnce(&mut [Value]) -> Result<(), E>,
    ) -> Result<List, E> {
        let mut list = ThinArc::from_header_and_iter(Measure::default(), items);
        list.with_arc_mut(|shared| {
            let fresh = triomphe::Arc::get_mut(shared).expect("a new list is not shared");
            fill(fresh.slice_mut()).map(|()| *fresh.header_mut() = Measure::of(fresh.slice(), 0))
        })?;
        Ok(List(list))
    }

    /// The first occurrence of each item.
    pub fn distinct(items: impl IntoIterator<Item = Value>) -> List {
        let seen: indexmap::IndexSet<Value, foldhash::fast::RandomState> = items.into_iter().collect();
        seen.into_iter().collect()
    }

    #[inline]
    pub(super) fn measure(&self) -> Measure {
        self.0.header.header
    }
}

impl Deref for List {
    type Target = [Value];

    #[inline]
    fn deref(&self) -> &[Value] {
        &self.0.slice
    }
}

impl Default for List {
    fn default() -> List {
        List::take(&mut [])
    }
}

impl From<Vec<Value>> for List {
    fn from(mut items: Vec<Value>) -> List {
        List::take(&mut items)
    }
}

impl From<&[Value]> for List {
    fn from(items: &[Value]) -> List {
        List(ThinArc::from_header_and_iter(Measure::of(items, 0), items.iter().cloned()))
    }
}

impl FromIterator<Value> for List {
    fn from_iter<I: IntoIterator<Item = Value>>(items: I) -> List {
        List::take(&mut items.into_iter().collect::<SmallVec<[Value; 8]>>())
    }
}

impl std::fmt::Debug for List {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}
