//! Key layouts. Parts are laid out so that byte order is their logical order.

use std::borrow::Borrow;
use std::ops::Deref;

use smallvec::SmallVec;

const TIME_BYTES: usize = 8;
const SIGN: u64 = 1 << 63;

/// A key, built part by part. One of the usual length takes no allocation.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key(SmallVec<[u8; 32]>);

impl Key {
    /// Starts with `bytes`, which must be self-delimiting if another part follows.
    #[inline]
    pub fn of(bytes: &[u8]) -> Self {
        Self(SmallVec::from_slice(bytes))
    }

    /// Starts with a time.
    #[inline]
    pub fn at(time: i64) -> Self {
        Self::default().time(time)
    }

    /// Appends a time, or any other signed number.
    #[inline]
    pub fn time(self, time: i64) -> Self {
        self.bytes(&Self::time_bytes(time))
    }

    #[inline]
    pub fn time_bytes(time: i64) -> [u8; TIME_BYTES] {
        (time as u64 ^ SIGN).to_be_bytes()
    }

    #[inline]
    pub fn bytes(mut self, bytes: &[u8]) -> Self {
        self.0.extend_from_slice(bytes);
        self
    }

    /// The least key that is greater than this one.
    pub fn successor(self) -> Self {
        self.bytes(&[0])
    }

    /// The least key past all that begin with this one, if there is any.
    pub fn prefix_end(mut self) -> Option<Self> {
        let last = self.0.iter().rposition(|&byte| byte != u8::MAX)?;
        self.0.truncate(last + 1);
        self.0[last] += 1;
        Some(self)
    }

    /// Splits a key that begins with a time. Panics on a shorter one.
    #[inline]
    pub fn leading_time(key: &[u8]) -> (i64, &[u8]) {
        let (time, rest) = key.split_first_chunk::<TIME_BYTES>().expect("the key begins with a time");
        ((u64::from_be_bytes(*time) ^ SIGN) as i64, rest)
    }

    /// Splits a key that ends with a time. Panics on a shorter one.
    #[inline]
    pub fn trailing_time(key: &[u8]) -> (&[u8], i64) {
        let (rest, time) = key.split_at(key.len() - TIME_BYTES);
        (rest, Self::leading_time(time).0)
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        if self.0.spilled() { self.0.capacity() } else { 0 }
    }
}

impl Deref for Key {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl Borrow<[u8]> for Key {
    fn borrow(&self) -> &[u8] {
        &self.0
    }
}

#[cfg(test)]
mod tests {
    use super::Key;

    const TIMES: [i64; 7] = [i64::MIN, -256, -1, 0, 1, 256, i64::MAX];

    #[test]
    fn byte_order_is_time_order() {
        assert!(TIMES.map(Key::at).is_sorted());
    }

    #[test]
    fn times_read_back_from_either_end() {
        for time in TIMES {
            assert_eq!(Key::leading_time(&Key::at(time).bytes(b"k")), (time, &b"k"[..]));
            assert_eq!(Key::trailing_time(&Key::of(b"k").time(time)), (&b"k"[..], time));
        }
    }

    #[test]
    fn a_prefix_ends_past_its_greatest_extension() {
        assert_eq!(Key::of(&[1, 255, 255]).prefix_end(), Some(Key::of(&[2])));
        assert_eq!(Key::of(&[255]).prefix_end(), None);
    }
}
