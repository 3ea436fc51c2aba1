//! Keeps the writers of one repartition topic near each other in event time.
//!
//! Their readers hold every window open from the slowest writer's time to the fastest's, so without this a sparse
//! partition would race through a backlog and fill the disk with open windows.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use millrace_engine::Pace;
use parking_lot::Mutex;

/// A task that has not moved for this long is waiting for something, perhaps for the very task that waits for it.
const PATIENCE: Duration = Duration::from_millis(500);

/// The tasks of one sub-topology on this worker that are working through a backlog: each one's time, and when it got there.
#[derive(Default)]
pub struct Pacers(Mutex<BTreeMap<u32, (i64, Instant)>>);

impl Pacers {
    /// `time` is `None` once the task has caught up.
    pub fn note(&self, partition: u32, time: Option<i64>, now: Instant) {
        match time {
            Some(time) => self.0.lock().insert(partition, (time, now)),
            None => self.0.lock().remove(&partition),
        };
    }

    pub fn is_too_far_ahead(&self, pace: Pace, now: Instant) -> bool {
        let is_left_behind = |(time, moved): &(i64, Instant)| {
            pace.time.saturating_sub(*time) > pace.max_lead_ms && now.saturating_duration_since(*moved) < PATIENCE
        };
        self.0.lock().values().any(is_left_behind)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_moving_task_with_a_backlog_holds_others_back() {
        let (pacers, now) = (Pacers::default(), Instant::now());
        let at = |time| Pace { time, max_lead_ms: 100 };
        pacers.note(0, Some(1_000), now);
        assert!(!pacers.is_too_far_ahead(at(1_100), now));
        assert!(pacers.is_too_far_ahead(at(1_101), now));
        assert!(!pacers.is_too_far_ahead(at(1_101), now + PATIENCE));
        pacers.note(0, None, now);
        assert!(!pacers.is_too_far_ahead(at(1_101), now));
    }
}
