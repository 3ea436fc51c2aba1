//! Passing partitions that have nothing to say.
//!
//! Idleness is checked, never announced: a dead writer could not take it back. A writer is idle if its progress
//! equals the end offsets of its sources, listed after it fell silent.

use millrace_statestore::State;
use millrace_topology::Plan;

use super::lanes::{Lane, Lanes, Listing};
use crate::{Feed, Head};

/// How often time moves by the wall clock, and silence is checked again, under `idleTimeout`.
const TICK_MS: i64 = 1_000;
/// How soon to look again for a listing. It also keeps a `maxIdle` of 0 from spinning.
const RETRY_MS: i64 = 20;

pub(crate) enum Idleness {
    /// `maxIdle`: a lane that stays quiet is raised to the time that its rivals had.
    Raise { max_idle: i64, watches: Vec<Watch> },
    /// `idleTimeout`: a silent lane is left out until it speaks.
    LeaveOut { timeout: i64, round: Option<i64>, checked_at: i64 },
}

/// The lanes that hold back one clock or one writer.
pub(crate) struct Watch {
    lanes: Vec<usize>,
    /// The greatest time among them, and the wall time at which it was noted.
    noted: Option<(i64, i64)>,
}

impl Idleness {
    pub fn raising(max_idle: i64, mut rivals: Vec<Vec<usize>>) -> Self {
        rivals.sort();
        rivals.dedup();
        let watches = rivals.into_iter().filter(|lanes| lanes.len() > 1).map(|lanes| Watch { lanes, noted: None });
        Self::Raise { max_idle: max_idle.max(RETRY_MS), watches: watches.collect() }
    }

    pub fn leaving_out(timeout: i64) -> Self {
        Self::LeaveOut { timeout, round: None, checked_at: super::NEVER }
    }

    /// The wall time up to which the lanes that are left out are known to have been silent.
    pub fn checked_at(&self) -> i64 {
        if let Self::LeaveOut { checked_at, .. } = self { *checked_at } else { super::NEVER }
    }

    /// Tells whether time may have moved.
    pub fn check(
        &mut self,
        plan: &Plan,
        lanes: &mut Lanes,
        state: &mut State,
        feed: &mut impl Feed,
        wall_ms: i64,
    ) -> bool {
        match self {
            Self::Raise { max_idle, watches } => {
                let mut raised = false;
                for watch in watches {
                    if let Some((time, noted_at)) = watch.noted
                        && wall_ms >= noted_at + *max_idle
                    {
                        let behind =
                            watch.lanes.iter().copied().filter(|&lane| state.read(lanes.all[lane].time) < time);
                        let Some(idle) = idle_among(behind, noted_at, noted_at + *max_idle, plan, lanes, state, feed)
                        else {
                            continue;
                        };
                        raised |= !idle.is_empty();
                        idle.into_iter().for_each(|lane| state.write(lanes.all[lane].time, time));
                        watch.noted = None;
                    }
                    let times = watch.lanes.iter().map(|&lane| state.read(lanes.all[lane].time));
                    if watch.noted.is_none() && times.clone().min() < times.clone().max() {
                        watch.noted = times.max().map(|time| (time, wall_ms));
                    }
                }
                raised
            }
            Self::LeaveOut { timeout, round, checked_at } => {
                for lane in
                    lanes.all.iter().filter(|lane| state.read(lane.heard_at) == super::NEVER).collect::<Vec<_>>()
                {
                    state.write(lane.heard_at, wall_ms);
                }
                let now = *round.get_or_insert(wall_ms);
                let Some(idle) = idle_among(0..lanes.all.len(), now - *timeout, now, plan, lanes, state, feed) else {
                    return false;
                };
                lanes.all.iter_mut().enumerate().for_each(|(index, lane)| lane.left_out = idle.contains(&index));
                (*round, *checked_at) = (None, now);
                !idle.is_empty()
            }
        }
    }

    /// When [`Idleness::check`] next has something to do.
    pub fn wake_at(&self, wall_ms: i64) -> Option<i64> {
        let due = match self {
            Self::Raise { max_idle, watches } => {
                watches.iter().filter_map(|watch| Some(watch.noted?.1 + max_idle)).min()?
            }
            Self::LeaveOut { timeout, checked_at, .. } => checked_at + TICK_MS.min(*timeout),
        };
        Some(due.max(wall_ms + RETRY_MS))
    }
}

/// Those of `candidates` that were last heard by `silent_since` and have nothing to read. `None` if that takes a
/// listing from `listed_since` on, which is not there yet.
fn idle_among(
    candidates: impl Iterator<Item = usize>,
    silent_since: i64,
    listed_since: i64,
    plan: &Plan,
    lanes: &Lanes,
    state: &State,
    feed: &mut impl Feed,
) -> Option<Vec<usize>> {
    let is_silent = |lane: &Lane| state.read(lane.heard_at) <= silent_since && lane.is_settled(state);
    let progress = |lane: usize| match &lanes.all[lane].writer {
        Some(writer) => Some((lane, state.read(writer.progress))),
        None => match feed.peek(lanes.all[lane].input) {
            Head::CaughtUp { next_offset } => Some((lane, next_offset)),
            _ => None,
        },
    };
    let silent: Vec<_> = candidates.filter(|&lane| is_silent(&lanes.all[lane])).filter_map(progress).collect();
    let (mut listing, mut idle) = (Listing::new(plan, feed, listed_since), Vec::new());
    for (lane, progress) in silent {
        let Lane { writer, input, .. } = &lanes.all[lane];
        // A source is asked about too, since a fetch that hangs looks just like one that finds nothing.
        let end = match writer {
            Some(writer) => listing.full_progress(writer.repartition, writer.partition)?,
            None => listing.input_end(&plan.subs[lanes.task.0].inputs[*input].origin, lanes.task.1)?,
        };
        let is_read = progress >= end;
        // One that drops all that it reads is never at the very end, so it is given time to reach this listing.
        if !is_read && writer.as_ref().is_some_and(|writer| writer.is_restamped) {
            return None;
        }
        idle.extend(is_read.then_some(lane));
    }
    Some(idle)
}
