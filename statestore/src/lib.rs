//! Key layouts, the write-back layer and the storage back ends.
