//! The allocator, and when it gives freed memory back.
//!
//! Keeping freed pages for a while makes records a sixth quicker. With many tasks it can also double what is resident.

use std::ffi::c_long;
use std::time::Duration;

use mimalloc::sys::mi_option_purge_delay;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const LOOK_INTERVAL: Duration = Duration::from_millis(100);
/// mimalloc waits four times this long. Its default, a second, keeps the buffers of several commits and is no quicker.
const PURGE_DELAY_MS: c_long = 100;

/// Huge pages make large state 7% quicker, and take 50 to 200 MiB more whatever the budget.
#[cfg(target_os = "linux")]
pub fn choose_page_size(budget_bytes: u64) -> nix::Result<()> {
    const HUGE_PAGES_FROM_BYTES: u64 = 1 << 30;
    if budget_bytes >= HUGE_PAGES_FROM_BYTES {
        return Ok(());
    }
    // Or the allocator would give back nothing smaller than a huge page.
    mimalloc::option_set(mimalloc::sys::mi_option_allow_thp, 0);
    nix::sys::prctl::set_thp_disable(true)
}

/// From an eighth over the budget until it is under a sixteenth over, pages go back as soon as they are free.
pub async fn stay_near(budget_bytes: usize) {
    mimalloc::option_set(mi_option_purge_delay, PURGE_DELAY_MS);
    let mut is_over = false;
    loop {
        let resident = memory_stats::memory_stats().map_or(0, |usage| usage.physical_mem);
        let limit = budget_bytes + budget_bytes / if is_over { 16 } else { 8 };
        if is_over != (resident > limit) {
            is_over = !is_over;
            tracing::debug!(resident, is_over, "resident memory has crossed its limit");
            mimalloc::option_set(mi_option_purge_delay, if is_over { 0 } else { PURGE_DELAY_MS });
            if is_over {
                mimalloc::collect(true);
            }
        }
        tokio::time::sleep(LOOK_INTERVAL).await;
    }
}
