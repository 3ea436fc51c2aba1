//! The size and depth of a value, kept with each list and map so that limits cost nothing to check.

use super::Value;

const VALUE_BYTES: usize = size_of::<Value>();

#[derive(Clone, Copy, Default)]
pub(super) struct Measure {
    bytes: u32,
    depth: u32,
}

impl Measure {
    /// Of a container with `items`, and `extra_bytes` of its own.
    #[inline(always)]
    pub(super) fn of(items: &[Value], extra_bytes: usize) -> Measure {
        let mut bytes = extra_bytes + VALUE_BYTES * (items.len() + 1);
        let mut depth = 0;
        for item in items {
            let inner = item.measure();
            bytes += inner.bytes as usize;
            depth = depth.max(inner.depth);
        }
        Measure { depth: depth + 1, ..Measure::flat(bytes) }
    }

    #[inline]
    fn flat(bytes: usize) -> Measure {
        Measure { bytes: u32::try_from(bytes).unwrap_or(u32::MAX), depth: 0 }
    }

    /// Counts a map's keys in with its values.
    #[inline]
    pub(super) fn with_keys(self, keys: Measure) -> Measure {
        Measure { bytes: self.bytes.saturating_add(keys.bytes), depth: self.depth.max(keys.depth) }
    }
}

impl Value {
    /// About how many bytes the value takes if nothing in it is shared. It takes constant time.
    #[inline]
    pub fn weight(&self) -> usize {
        VALUE_BYTES + self.measure().bytes as usize
    }

    /// How many levels of lists and maps it has, as far as they are decoded. It takes constant time.
    #[inline]
    pub fn depth(&self) -> usize {
        self.measure().depth as usize
    }

    #[inline(always)]
    fn measure(&self) -> Measure {
        match self {
            Value::Null | Value::Bool(_) | Value::Int(_) | Value::Double(_) => Measure::default(),
            Value::Str(text) => Measure::flat(text.len()),
            Value::List(list) | Value::Set(list) => list.measure(),
            Value::Map(map) => map.measure(),
            other => other.measure_rare(),
        }
    }

    fn measure_rare(&self) -> Measure {
        match self {
            Value::Bytes(bytes) | Value::BadText(bytes) => Measure::flat(bytes.len()),
            Value::Decimal(number) => Measure::flat(48 + number.as_bigint_and_scale().0.bits() as usize / 8),
            Value::Digits(digits) => Measure::flat(56 + digits.text.len()),
            Value::Entry(entry) => {
                let [key, value] = [&entry.0, &entry.1].map(|part| Measure::of(std::slice::from_ref(part), 0));
                value.with_keys(key)
            }
            Value::Windowed(windowed) => Measure::of(std::slice::from_ref(&windowed.key), 0),
            _ => Measure::default(),
        }
    }
}
