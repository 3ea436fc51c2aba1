//! Key layouts, the write-back layer and the storage back ends.

mod backend;
mod changes;
mod key;
mod memory;
mod state;
mod stored;

pub use backend::{Backend, Direction, StoreError, Visitor};
pub use changes::Changes;
pub use key::Key;
pub use memory::MemoryBackend;
pub use state::{Order, Register, Savepoint, Slot, Space, State, TooLarge, WARMED_KEYS, read_register};
pub use stored::{Coder, Stored};

#[cfg(feature = "rocksdb")]
mod rocks;
#[cfg(feature = "rocksdb")]
pub use rocks::{Checkpoint, Database, RocksStore};
