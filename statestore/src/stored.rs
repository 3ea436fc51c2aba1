//! How values become a store's bytes, and how committed bytes are read back.
//!
//! A store holds several spaces, told apart by the first byte of the key. Each value begins with the format version.

use crate::{Backend, Changes, Direction, Key, StoreError};

const FORMAT_VERSION: u8 = 1;

/// A value that a store can hold.
pub trait Stored: Sized + Send + 'static {
    /// Whatever encoding and decoding keep between calls.
    type Codec: Default + Send;

    fn encode(&self, codec: &mut Self::Codec, out: &mut Vec<u8>);

    fn decode(codec: &mut Self::Codec, bytes: &[u8]) -> Result<Self, StoreError>;

    /// An estimate of the memory that it owns.
    fn heap_bytes(&self) -> usize;

    /// Reads from the memory that it owns, which brings that into the processor's cache. The result means nothing.
    fn touch(&self) -> usize {
        self.heap_bytes()
    }

    /// No less than its encoding takes. Only a value for which this nears the size limit is encoded to find out.
    fn max_encoded_bytes(&self) -> usize {
        2 * (size_of::<Self>() + self.heap_bytes())
    }
}

impl Stored for () {
    type Codec = ();

    fn encode(&self, _: &mut (), _: &mut Vec<u8>) {}

    fn decode(_: &mut (), _: &[u8]) -> Result<Self, StoreError> {
        Ok(())
    }

    fn heap_bytes(&self) -> usize {
        0
    }
}

impl Stored for i64 {
    type Codec = ();

    fn encode(&self, _: &mut (), out: &mut Vec<u8>) {
        out.extend_from_slice(&self.to_le_bytes());
    }

    fn decode(_: &mut (), bytes: &[u8]) -> Result<Self, StoreError> {
        bytes.try_into().map(i64::from_le_bytes).map_err(|_| StoreError::Corrupt("a number is cut short".into()))
    }

    fn heap_bytes(&self) -> usize {
        0
    }
}

/// One space's way to and from the bytes of its store.
pub struct Coder<V: Stored> {
    pub(crate) tag: u8,
    codec: V::Codec,
    buffer: Vec<u8>,
}

impl<V: Stored> Coder<V> {
    pub fn new(tag: u8) -> Self {
        Self { tag, codec: V::Codec::default(), buffer: Vec::new() }
    }

    pub fn write(&mut self, key: &[u8], value: Option<&V>, changes: &mut Changes) {
        self.buffer.clear();
        self.buffer.push(self.tag);
        self.buffer.extend_from_slice(key);
        match value {
            Some(value) => changes.push_with(&self.buffer, |out| {
                out.push(FORMAT_VERSION);
                value.encode(&mut self.codec, out);
            }),
            None => changes.push(&self.buffer, None),
        }
    }

    pub fn get(&mut self, backend: &dyn Backend, key: &[u8]) -> Result<Option<V>, StoreError> {
        if !backend.get(&Key::of(&[self.tag]).bytes(key), &mut self.buffer)? {
            return Ok(None);
        }
        decode(&mut self.codec, &self.buffer).map(Some)
    }

    /// Visits the committed entries from `from` up to but excluding `to`, while `visit` answers true.
    pub fn scan(
        &mut self,
        backend: &dyn Backend,
        from: &[u8],
        to: Option<&[u8]>,
        direction: Direction,
        mut visit: impl FnMut(&[u8], V) -> bool,
    ) -> Result<(), StoreError> {
        let space = Key::of(&[self.tag]);
        let end = to.map_or_else(|| space.clone().prefix_end(), |to| Some(space.clone().bytes(to)));
        let mut outcome = Ok(());
        backend.scan(&space.bytes(from), end.as_deref(), direction, &mut |key, bytes| {
            decode(&mut self.codec, bytes).map(|value| visit(&key[1..], value)).unwrap_or_else(|error| {
                outcome = Err(error);
                false
            })
        })?;
        outcome
    }

    pub(crate) fn encoded_len(&mut self, value: &V) -> usize {
        self.buffer.clear();
        value.encode(&mut self.codec, &mut self.buffer);
        self.buffer.len()
    }
}

fn decode<V: Stored>(codec: &mut V::Codec, bytes: &[u8]) -> Result<V, StoreError> {
    match bytes {
        [FORMAT_VERSION, rest @ ..] => V::decode(codec, rest),
        _ => Err(StoreError::Corrupt(format!(
            "its format version is {}, and this build reads version {FORMAT_VERSION}",
            bytes.first().copied().unwrap_or(0)
        ))),
    }
}
