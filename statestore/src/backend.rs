//! What the layers above need of a storage engine.

/// Gets each entry of a scan as `(key, value)`, and answers whether to go on. It must not call the back end.
pub type Visitor<'a> = dyn FnMut(&[u8], &[u8]) -> bool + 'a;

/// The committed contents of one partition of one store. Operators never write to it: their changes arrive as
/// [`crate::Changes`], once Kafka has committed them.
pub trait Backend: Send + Sync {
    /// Replaces the contents of `value` with what `key` holds, and tells whether it holds anything.
    fn get(&self, key: &[u8], value: &mut Vec<u8>) -> Result<bool, StoreError>;

    /// Visits the keys from `from` up to but excluding `to`, or to the store's end, in byte order or against it.
    fn scan(&self, from: &[u8], to: Option<&[u8]>, direction: Direction, visit: &mut Visitor)
    -> Result<(), StoreError>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Backward,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StoreError {
    #[error("the state store failed: {0}")]
    Io(String),
    #[error("the state store holds an entry that cannot be read: {0}")]
    Corrupt(String),
    #[error("the local copy of the state was damaged or out of date, and is being loaded again from Kafka")]
    Lost,
}
