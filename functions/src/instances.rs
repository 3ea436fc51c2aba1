//! The instances that are kept between calls: one of each module for each thread, so that calls never wait for each
//! other, within one limit for the process.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;
use thread_local::ThreadLocal;

use crate::module::{self, Compiled};
use crate::sandbox::{Fault, Sandbox};

/// Past this, idle instances are dropped. No call fails for it, since a replay must give the same results.
const MAX_KEPT_BYTES: usize = 256 << 20;
/// Covers an instance's tables and its bookkeeping.
const LEAST_COUNTED_BYTES: usize = 1 << 20;

static KEPT_BYTES: AtomicUsize = AtomicUsize::new(0);

/// The memory of all instances, as of the end of their last calls.
pub fn kept_instance_bytes() -> usize {
    KEPT_BYTES.load(Relaxed)
}

#[derive(Default)]
pub(crate) struct Instances(ThreadLocal<Mutex<Option<Kept>>>);

struct Kept {
    sandbox: Sandbox,
    counted_bytes: usize,
}

impl Drop for Kept {
    fn drop(&mut self) {
        KEPT_BYTES.fetch_sub(self.counted_bytes, Relaxed);
    }
}

impl Compiled {
    /// Runs `work` on this thread's instance, which a fault discards.
    #[inline]
    pub(crate) fn with_instance<T>(&self, work: impl FnOnce(&mut Sandbox) -> Result<T, Fault>) -> Result<T, Fault> {
        let mut slot = self.instances.0.get_or_default().lock();
        let kept = match &mut *slot {
            Some(kept) => kept,
            empty => {
                let names = self.signatures.iter().map(|signature| signature.name.as_str());
                empty.insert(Kept { sandbox: Sandbox::start(&self.wasm, names)?, counted_bytes: 0 })
            }
        };
        let outcome = work(&mut kept.sandbox);
        let bytes = kept.sandbox.memory_bytes().max(LEAST_COUNTED_BYTES);
        if outcome.is_err() || !kept.sandbox.is_worth_keeping() {
            *slot = None;
        } else if bytes > kept.counted_bytes {
            KEPT_BYTES.fetch_add(bytes - std::mem::replace(&mut kept.counted_bytes, bytes), Relaxed);
            make_room();
        }
        outcome
    }
}

/// Instances that are in a call, the caller's among them, are passed over.
#[cold]
fn make_room() {
    for module in module::loaded() {
        let idle = module.instances.0.iter().filter_map(Mutex::try_lock);
        idle.take_while(|_| kept_instance_bytes() > MAX_KEPT_BYTES).for_each(|mut slot| *slot = None);
    }
}
