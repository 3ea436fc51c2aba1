//! How the worker's one memory budget is divided.

/// More would only leave the processor's cache before it is sent.
const MAX_OUTPUT_BYTES: usize = 4 << 20;
/// The largest batch that a producer writes by default, and librdkafka's note of each record in it.
const LEAST_READER_BYTES: usize = 2 << 20;

/// In bytes.
#[derive(Clone, Copy)]
pub struct Budget {
    pub rocksdb: usize,
    /// Decoded state, over all tasks.
    pub caches: usize,
    pub restore_prefetch: usize,
    pub restore_batches: usize,
    pub lane_prefetch: usize,
    /// Each of a lane's open records and those being sent.
    pub lane_output: usize,
    pub lane_queue: usize,
    /// What a lane's tasks keep of their batches' buffers, to use them again.
    pub lane_buffers: usize,
    /// The part of `caches` that a lane may change before it commits. As much again may be committing.
    pub lane_changes: usize,
    lanes: usize,
}

impl Budget {
    pub fn new(memory_bytes: usize, lanes: usize) -> Self {
        let sixteenth = memory_bytes / 16;
        Self {
            rocksdb: 4 * sixteenth,
            caches: 5 * sixteenth,
            restore_prefetch: sixteenth,
            restore_batches: sixteenth,
            lane_prefetch: 3 * sixteenth / lanes,
            lane_output: (sixteenth / 2 / lanes).min(MAX_OUTPUT_BYTES),
            lane_buffers: sixteenth / lanes,
            lane_queue: sixteenth / lanes,
            lane_changes: 2 * sixteenth / lanes,
            lanes,
        }
    }

    /// A reader holds whole batches, however small its share. What many need beyond that comes out of the caches.
    pub fn with_readers(self, readers: usize) -> Self {
        let excess = (readers * LEAST_READER_BYTES).saturating_sub(self.lane_prefetch * self.lanes);
        let caches = self.caches - excess.min(self.caches / 2);
        Self { caches, lane_changes: caches / 5 * 2 / self.lanes, ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::Budget;

    #[test]
    fn many_readers_take_up_to_half_of_the_caches() {
        let mib = |readers| {
            let budget = Budget::new(256 << 20, 2).with_readers(readers);
            (budget.caches >> 20, budget.lane_changes >> 20)
        };
        assert_eq!([0, 24, 40, 10_000].map(mib), [(80, 16), (80, 16), (48, 9), (40, 8)]);
    }
}
