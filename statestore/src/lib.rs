//! Key layouts, the write-back layer and the storage back ends.

mod backend;
mod changes;
mod memory;

pub use backend::{Backend, Direction, StoreError, Visitor};
pub use changes::Changes;
pub use memory::MemoryBackend;
