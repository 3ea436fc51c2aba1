//! What the database keeps about each store: its id and its checkpoint.

use crate::StoreError;

const FORMAT_VERSION: u8 = 1;

/// How far a store has applied the topic that feeds it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Checkpoint {
    /// For each partition that feeds the store, an offset below which everything is applied. Empty for a new store.
    pub offsets: Vec<i64>,
    /// The wall time at which the store was last known to be complete up to `offsets`.
    pub as_of_ms: i64,
}

pub(super) fn encode_entry(id: u32, checkpoint: &Checkpoint) -> Vec<u8> {
    let mut entry = vec![FORMAT_VERSION];
    entry.extend(id.to_be_bytes());
    entry.extend([checkpoint.as_of_ms].iter().chain(&checkpoint.offsets).flat_map(|number| number.to_be_bytes()));
    entry
}

pub(super) fn decode_entry(entry: &[u8]) -> Result<(u32, Checkpoint), StoreError> {
    let corrupt = || StoreError::Corrupt("a catalogue entry is cut short".into());
    let (&version, rest) = entry.split_first().ok_or_else(corrupt)?;
    if version != FORMAT_VERSION {
        return Err(StoreError::Io(format!("it has format {version}, and this release reads {FORMAT_VERSION}")));
    }
    let (id, rest) = rest.split_first_chunk().ok_or_else(corrupt)?;
    let mut numbers = rest.as_chunks().0.iter().map(|bytes| i64::from_be_bytes(*bytes));
    let as_of_ms = numbers.next().ok_or_else(corrupt)?;
    Ok((u32::from_be_bytes(*id), Checkpoint { offsets: numbers.collect(), as_of_ms }))
}
