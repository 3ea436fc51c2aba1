//! Flushes the database, and deletes local state that nothing will use again.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use millrace_protocol::TaskId;

use crate::restore::is_too_old;
use crate::worker::{Orders, Shared};

const PAUSE: Duration = Duration::from_millis(500);
/// With the memtable's size, this bounds what a restart after a crash replays.
const FLUSH_INTERVAL: Duration = Duration::from_secs(30);
/// Well over the gap between two commits under a backlog.
const QUIET_TIME: Duration = Duration::from_millis(2_500);
const SWEEP_INTERVAL: Duration = Duration::from_secs(600);

pub fn run(shared: Arc<Shared>) {
    let (mut orders, mut swept) = (Arc::default(), Instant::now());
    let (mut flushed, mut unflushed_before, mut looked) = (Instant::now(), 0, Instant::now());
    let (mut sweep_again, mut written) = (false, Instant::now());
    while !shared.is_stopping() {
        std::thread::park_timeout(PAUSE);
        let newer = shared.orders_after(&orders);
        if newer.is_some() || sweep_again || (swept.elapsed() > SWEEP_INTERVAL && shared.orders().is_some()) {
            orders = newer.unwrap_or(orders);
            (sweep_again, swept) = (!sweep(&shared, &orders), Instant::now());
        }
        if looked.elapsed() < PAUSE {
            continue;
        }
        shared.kafka.note_connection_errors();
        let unflushed = shared.stores.database.unflushed_bytes();
        if unflushed != unflushed_before {
            written = Instant::now();
        }
        let gone_quiet = written.elapsed() > QUIET_TIME && unflushed > 1 << 20;
        if gone_quiet || (unflushed > 0 && flushed.elapsed() > FLUSH_INTERVAL) {
            if let Err(error) = shared.stores.database.flush() {
                tracing::error!(%error, "flushing local state failed");
            }
            flushed = Instant::now();
        }
        (unflushed_before, looked) = (unflushed, Instant::now());
    }
}

/// Tells whether it is done; a store that is still in use has to wait.
fn sweep(shared: &Shared, orders: &Orders) -> bool {
    shared.metrics.lock().retain(|topology, _| orders.blueprints.contains_key(topology));
    let on_disk: HashSet<_> = shared.stores.database.names().into_iter().collect();
    let (mut known, mut dormant) = (HashSet::new(), Vec::new());
    for (topology, blueprint) in &orders.blueprints {
        // What cannot be planned may own any store.
        let Ok(blueprint) = blueprint else { return true };
        known.extend((0..blueprint.plan.globals.len()).map(|global| blueprint.global_store(global)));
        for (sub, partitions) in (0..).zip(blueprint.plan.subs.iter().map(|sub| sub.partitions)) {
            for partition in 0..partitions {
                let stores: Vec<_> = blueprint.local_stores(sub, partition).collect();
                if stores.iter().any(|store| on_disk.contains(store)) {
                    dormant.push(TaskId { topology: topology.clone(), sub, partition });
                }
                known.extend(stores);
            }
        }
    }
    *shared.dormant.lock() = dormant;

    let mut done = true;
    for name in on_disk {
        let wanted = known.contains(&name);
        match shared.stores.claim(&name) {
            Some(claim) if wanted && !is_too_old(&claim.store.checkpoint()) => {}
            // Stores that a newer assignment brought are not in `known`.
            Some(_) if shared.orders().is_none_or(|newest| !std::ptr::eq(&*newest, orders)) => return false,
            Some(_claim) => {
                if let Err(error) = shared.stores.database.remove(&name) {
                    tracing::error!(%error, store = name, "deleting local state failed");
                }
            }
            None => done &= wanted,
        }
    }
    done
}
