//! An operator's event time.

use millrace_statestore::{Register, State};

use super::NEVER;

/// The register that holds a store's clock.
pub(crate) const CLOCK: &str = "clock";

/// It never goes back, and commits with the operator's state.
#[derive(Clone, Copy)]
pub(crate) struct Clock {
    now: Register,
    seen: Register,
    /// The time of the step's inputs: no partition upstream is behind it.
    frontier: Register,
    pull: Pull,
    /// The frontier moves it even past the greatest timestamp seen.
    follows_frontier: bool,
}

/// What a record's timestamp does to a clock.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pull {
    /// It moves the clock, as in Kafka Streams.
    Full,
    /// It moves the clock no further than the frontier, since several writers' records interleave.
    ToFrontier,
    /// Under `idleTimeout` only the frontier counts.
    None,
}

impl Clock {
    pub fn new(
        state: &mut State,
        store: Option<usize>,
        frontier: Register,
        pull: Pull,
        follows_frontier: bool,
    ) -> Self {
        let (now, seen) = (state.register(store, CLOCK, NEVER), state.register(store, "seen", NEVER));
        Self { now, seen, frontier, pull, follows_frontier }
    }

    #[inline]
    pub fn now(&self, state: &State) -> i64 {
        state.read(self.now)
    }

    /// Takes in a record's timestamp, and gives the time.
    #[inline]
    pub fn observe(&self, state: &mut State, timestamp: i64) -> i64 {
        match self.pull {
            Pull::Full => state.raise(self.now, timestamp),
            Pull::ToFrontier => {
                let seen = state.raise(self.seen, timestamp);
                state.raise(self.now, seen.min(state.read(self.frontier)))
            }
            Pull::None => state.read(self.now),
        }
    }

    /// Takes in a new frontier.
    pub fn follow(&self, state: &mut State) {
        if self.follows_frontier {
            state.raise(self.now, state.read(self.frontier));
        } else if self.pull == Pull::ToFrontier {
            self.observe(state, NEVER);
        }
    }

    /// Whether records are taken ahead of it, so that their own key's timer may be due by their time and not by its.
    #[inline]
    pub fn trails_records(&self) -> bool {
        self.pull == Pull::ToFrontier
    }

    /// Whether a later frontier would move it.
    pub fn is_held_back(&self, state: &State) -> bool {
        self.follows_frontier || self.trails_records() && state.read(self.seen) > self.now(state)
    }

    /// Whether a slow partition can hold it back.
    pub fn waits_for_frontier(&self) -> bool {
        self.pull != Pull::Full
    }
}
