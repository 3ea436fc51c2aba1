//! Where the driver keeps state.

use std::collections::HashMap;
use std::sync::Arc;

use millrace_statestore::{Backend, Changes, MemoryBackend, StoreError};

/// Holds each partition of each store, by the store's name.
pub trait Storage: Send {
    /// The driver opens a partition again whenever it restarts its task.
    fn open(&mut self, store: &str, partition: u32) -> Result<Arc<dyn Backend>, StoreError>;

    fn apply(&mut self, store: &str, partition: u32, changes: &Changes) -> Result<(), StoreError>;
}

#[derive(Default)]
pub(super) struct MemoryStorage(HashMap<String, Vec<Arc<MemoryBackend>>>);

impl Storage for MemoryStorage {
    fn open(&mut self, store: &str, partition: u32) -> Result<Arc<dyn Backend>, StoreError> {
        let partitions = self.0.entry(store.into()).or_default();
        partitions.resize_with(partitions.len().max(partition as usize + 1), Arc::default);
        Ok(partitions[partition as usize].clone())
    }

    fn apply(&mut self, store: &str, partition: u32, changes: &Changes) -> Result<(), StoreError> {
        self.0[store][partition as usize].apply(changes);
        Ok(())
    }
}
