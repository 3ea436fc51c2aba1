//! What the Avro and Protobuf codecs share: matching a schema's fields with a map's, and the limits of a record.

use millrace_expr::json::MAX_DEPTH;
use millrace_expr::{Layout, Map, Origin, Reads, Value};

use crate::coerce;
use crate::error::Flaw;

/// A record may hold this many values, and two more for each of its bytes. A null or an unset field takes no bytes,
/// so without a limit a few bytes could ask for any amount of memory.
const MAX_FREE_VALUES: usize = 2_000_000;
/// How many layouts a writer remembers for each of its schema's records.
const MAX_ORDERS: usize = 4;

/// How many more values a record may hold.
#[derive(Default)]
pub(crate) struct Budget(usize);

impl Budget {
    #[inline]
    pub(crate) fn for_bytes(len: usize) -> Budget {
        Budget(MAX_FREE_VALUES + 2 * len)
    }

    #[inline]
    pub(crate) fn spend(&mut self, values: usize) -> Result<(), Flaw> {
        let too_many = || Flaw::new(format!("it claims over {MAX_FREE_VALUES} more values than its bytes can hold"));
        self.0 = self.0.checked_sub(values).ok_or_else(too_many)?;
        Ok(())
    }
}

#[inline]
pub(crate) fn deeper(depth: usize) -> Result<usize, Flaw> {
    if depth < MAX_DEPTH { Ok(depth + 1) } else { Err(Flaw::new(format!("it is nested more than {MAX_DEPTH} deep"))) }
}

#[cold]
pub(crate) fn truncated() -> Flaw {
    Flaw::new("the bytes end too soon, or a length or a number in them is damaged")
}

#[inline(always)]
pub(crate) fn text(bytes: &[u8]) -> Result<&str, Flaw> {
    simdutf8::basic::from_utf8(bytes).map_err(|_| Flaw::new("the string is not UTF-8"))
}

#[inline(always)]
pub(crate) fn check_text(bytes: &[u8]) -> Result<(), Flaw> {
    if is_ascii(bytes) { Ok(()) } else { text(bytes).map(drop) }
}

/// The standard one loops over the bytes of a short text, and the end of that loop is mispredicted at every field.
#[inline(always)]
pub(crate) fn is_ascii(bytes: &[u8]) -> bool {
    /// Four pieces of `N` bytes cover any length from `N` to `4 * N`.
    #[inline(always)]
    fn pieces<const N: usize>(bytes: &[u8]) -> [[u8; N]; 4] {
        let (last, step) = (bytes.len() - N, bytes.len() / (2 * N) * N);
        [0, step, last - step, last].map(|at| bytes[at..].first_chunk().copied().unwrap_or([0x80; N]))
    }
    match bytes.len() {
        0 => true,
        len @ 1..4 => (bytes[0] | bytes[len / 2] | bytes[len - 1]).is_ascii(),
        4..16 => pieces(bytes).into_iter().fold(0, |all, piece| all | u32::from_ne_bytes(piece)) & 0x8080_8080 == 0,
        16..64 => {
            let all = pieces(bytes).into_iter().fold(0, |all, piece| all | u128::from_ne_bytes(piece));
            all & u128::from_ne_bytes([0x80; 16]) == 0
        }
        _ => bytes.is_ascii(),
    }
}

/// Which fields of a record are built.
///
/// Each reader has its own, since threads that shared a layout would contend for its reference count.
pub(crate) struct Selection {
    layout: Layout,
    /// For each field of the record, its place in the layout.
    pub slots: Box<[Option<usize>]>,
}

impl Selection {
    pub(crate) fn new(names: &Layout, reads: &Reads) -> Selection {
        // Reading a name that the schema lacks will fail, and its message suggests one of the others.
        let lacks_one = matches!(reads, Reads::Fields(wanted) if wanted.iter().any(|name| names.slot(name).is_none()));
        let mut chosen = Vec::new();
        let slots = names.keys().iter().map(|name| {
            (lacks_one || reads.includes(&name.to_text())).then(|| {
                chosen.push(name.clone());
                chosen.len() - 1
            })
        });
        Selection { slots: slots.collect(), layout: Layout::closed(chosen) }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.layout.len()
    }

    /// Moves `values` into a map, and leaves nulls.
    #[inline(always)]
    pub(crate) fn finish(&self, values: &mut [Value], origin: Option<Origin>) -> Value {
        let layout = self.layout.clone();
        let Some(origin) = origin else { return Value::Map(Map::take(layout, values)) };
        let values = values.iter_mut().map(std::mem::take);
        Value::Map(match self.len() == self.slots.len() {
            true => Map::with_origin(layout, values, origin),
            false => Map::projected(layout, values, origin),
        })
    }
}

/// Where in the maps seen lately each field of one record is.
#[derive(Default)]
pub(crate) struct Orders(Vec<(Layout, Order)>);

/// For each field of a record, its slot in a map. It is shared, as a recursive record's writer needs its own `Orders`
/// again while it uses this.
pub(crate) type Order = std::sync::Arc<[Option<usize>]>;

impl Orders {
    /// `alias` finds the field for a name that is not among `names`. A member that is no field is refused.
    #[inline]
    pub(crate) fn of(
        &mut self,
        map: &Map,
        names: &Layout,
        alias: impl Fn(&str) -> Option<usize>,
    ) -> Result<Order, Flaw> {
        let layout = map.layout();
        if let Some((_, order)) = self.0.iter().find(|(known, _)| known.is(layout)) {
            return Ok(Order::clone(order));
        }
        let mut order = vec![None; names.len()];
        for (slot, key) in layout.keys().iter().enumerate() {
            let name = key.to_text();
            let by_alias = || alias(&name).filter(|&field| layout.slot_of(&names.keys()[field]).is_none());
            let unknown = || coerce::unknown_name("field", key, names.keys().iter().filter_map(Value::as_str));
            order[names.slot(&name).or_else(by_alias).ok_or_else(unknown)?] = Some(slot);
        }
        self.0.truncate(MAX_ORDERS - 1);
        self.0.insert(0, (layout.clone(), order.into()));
        Ok(Order::clone(&self.0[0].1))
    }
}

#[test]
fn a_high_byte_is_found_at_every_place_of_every_length() {
    for len in 0..70 {
        assert!(is_ascii(&vec![0x7F; len]));
        (0..len).for_each(|at| assert!(!is_ascii(&Vec::from_iter((0..len).map(|it| u8::from(it == at) << 7)))));
    }
}
