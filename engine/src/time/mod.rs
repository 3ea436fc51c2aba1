//! Event time: each operator's clock, what waits for it, and how time travels through repartition topics.

mod clock;
mod idleness;
mod lanes;
mod queue;
mod timeline;

pub(crate) use clock::{CLOCK, Clock, Pull};
pub(crate) use idleness::Idleness;
pub(crate) use lanes::{Lanes, Listing};
pub(crate) use queue::{Due, Queue, Timers, WaitingRoom};
pub(crate) use timeline::{Pass, Timeline};

/// The time of a clock that has not moved yet.
pub(crate) const NEVER: i64 = i64::MIN;

/// A node's event time in one task.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClockStatus {
    pub node: String,
    pub time: Option<i64>,
    /// The partition that holds the clock back, if one does.
    pub waiting_for: Option<String>,
}

/// Where a task that feeds windows through a repartition stands. Its readers keep every window open from the slowest
/// writer's time to the fastest's, so one that is over `max_lead_ms` ahead of a sibling with lag should wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pace {
    pub time: i64,
    pub max_lead_ms: i64,
}
