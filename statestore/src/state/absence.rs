//! Knowing, without a read, that the back end lacks a key.

use crate::Key;

/// Bounds the keys that the back end may hold and the cache may lack: those that were there when the space was opened,
/// and those evicted since.
#[derive(Default)]
pub(super) struct Absence {
    greatest_inherited: Option<Key>,
    greatest_evicted: Option<Key>,
    /// A Bloom filter of evicted keys, each within one word.
    evicted: Vec<u64>,
}

impl Absence {
    pub fn new(greatest_inherited: Option<Key>) -> Self {
        Self { greatest_inherited, ..Self::default() }
    }

    #[inline]
    pub fn may_hold(&self, key: &[u8], hash: u32) -> bool {
        reaches(&self.greatest_inherited, key)
            || reaches(&self.greatest_evicted, key) && {
                let (word, bits) = self.place(hash);
                self.evicted[word] & bits == bits
            }
    }

    pub fn may_hold_from(&self, key: &[u8]) -> bool {
        reaches(&self.greatest_inherited, key) || reaches(&self.greatest_evicted, key)
    }

    /// `filter_bytes` sizes the filter at the first eviction. One that fills up only saves fewer reads.
    pub fn note_evicted(&mut self, key: &Key, hash: u32, filter_bytes: usize) {
        if self.evicted.is_empty() {
            self.evicted = vec![0; filter_bytes / size_of::<u64>() + 1];
        }
        let (word, bits) = self.place(hash);
        self.evicted[word] |= bits;
        if !reaches(&self.greatest_evicted, key) {
            self.greatest_evicted = Some(key.clone());
        }
    }

    pub fn bytes(&self) -> usize {
        size_of_val(self.evicted.as_slice())
    }

    fn place(&self, hash: u32) -> (usize, u64) {
        let word = (u64::from(hash) * self.evicted.len() as u64) >> 32;
        let mixed = super::slots::spread(hash) >> 40;
        (word as usize, (0..4).fold(0, |bits, part| bits | 1 << (mixed >> (6 * part) & 63)))
    }
}

#[inline]
fn reaches(greatest: &Option<Key>, key: &[u8]) -> bool {
    greatest.as_deref().is_some_and(|greatest| key <= greatest)
}
