//! The allocator, and when it gives freed memory back.
//!
//! Keeping freed pages for a while makes records a sixth quicker. With many tasks it can also double what is resident.

use std::time::Duration;

use mimalloc::sys::mi_option_purge_delay;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const LOOK_INTERVAL: Duration = Duration::from_millis(100);

/// From an eighth over the budget until it is under a sixteenth over, pages go back as soon as they are free.
pub async fn stay_near(budget_bytes: usize) {
    let usual_delay = mimalloc::option_get(mi_option_purge_delay);
    let mut is_over = false;
    loop {
        let resident = memory_stats::memory_stats().map_or(0, |usage| usage.physical_mem);
        let limit = budget_bytes + budget_bytes / if is_over { 16 } else { 8 };
        if is_over != (resident > limit) {
            is_over = !is_over;
            tracing::debug!(resident, is_over, "resident memory has crossed its limit");
            mimalloc::option_set(mi_option_purge_delay, if is_over { 0 } else { usual_delay });
            if is_over {
                mimalloc::collect(true);
            }
        }
        tokio::time::sleep(LOOK_INTERVAL).await;
    }
}
