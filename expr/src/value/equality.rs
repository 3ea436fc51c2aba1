//! Java's `equals`, and a hash that agrees with it.

use std::hash::{BuildHasher, Hash, Hasher};

use foldhash::fast::{FixedState, RandomState};
use hashbrown::HashSet;

use super::{Map, Value};

impl PartialEq for Value {
    fn eq(&self, other: &Value) -> bool {
        match (self.plain(), other.plain()) {
            (Value::Null, Value::Null) => true,
            (Value::Bool(a), Value::Bool(b)) => a == b,
            (Value::Int(a), Value::Int(b)) => a == b,
            (Value::Float(a), Value::Float(b)) => bits(f64::from(*a)) == bits(f64::from(*b)),
            (Value::Double(a), Value::Double(b)) => bits(*a) == bits(*b),
            (Value::Decimal(a), Value::Decimal(b)) => **a == **b,
            (Value::Str(a), Value::Str(b)) => a == b,
            (Value::Char(a), Value::Char(b)) => a == b,
            (Value::Bytes(a), Value::Bytes(b)) | (Value::BadText(a), Value::BadText(b)) => a == b,
            (Value::Uuid(a), Value::Uuid(b)) => a == b,
            (Value::List(a), Value::List(b)) => **a == **b,
            (Value::Set(a), Value::Set(b)) => {
                a.len() == b.len() && {
                    let members: HashSet<&Value, RandomState> = a.iter().collect();
                    b.iter().all(|item| members.contains(item))
                }
            }
            (Value::Map(a), Value::Map(b)) => a == b,
            (Value::Entry(a), Value::Entry(b)) => a == b,
            (Value::Windowed(a), Value::Windowed(b)) => a == b,
            _ => false,
        }
    }
}

impl Eq for Value {}

impl PartialEq for Map {
    fn eq(&self, other: &Map) -> bool {
        if self.layout().is(other.layout()) {
            return self.values() == other.values();
        }
        self.len() == other.len() && self.iter().all(|(key, value)| other.lookup(key) == Some(value))
    }
}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Value::Null => state.write_u8(0),
            Value::Bool(flag) => flag.hash(state),
            Value::Int(number) => number.hash(state),
            Value::Float(number) => bits(f64::from(*number)).hash(state),
            Value::Double(number) => bits(*number).hash(state),
            Value::Decimal(number) => number.normalized().into_bigint_and_scale().hash(state),
            // `Layout` looks a name up by the hash of the bare string.
            Value::Str(text) => text.as_str().hash(state),
            Value::Char(character) => character.hash(state),
            Value::Bytes(bytes) | Value::BadText(bytes) => bytes.hash(state),
            Value::Uuid(id) => id.hash(state),
            Value::List(items) => (**items).hash(state),
            Value::Set(items) => state.write_u64(unordered_hash(items.iter())),
            Value::Map(map) => state.write_u64(unordered_hash(map.iter())),
            Value::Entry(entry) => entry.hash(state),
            Value::Windowed(windowed) => windowed.hash(state),
            Value::Digits(digits) => digits.number.hash(state),
        }
    }
}

/// All NaNs are equal, and the two zeros differ.
fn bits(number: f64) -> u64 {
    if number.is_nan() { f64::NAN.to_bits() } else { number.to_bits() }
}

fn unordered_hash(members: impl Iterator<Item = impl Hash>) -> u64 {
    members.fold(0, |sum: u64, member| sum.wrapping_add(FixedState::default().hash_one(member)))
}
