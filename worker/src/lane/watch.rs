//! Keeps a topic that takes no writes from holding up a lane's other topologies.
//!
//! A broker may neither finish nor fence a transaction while one of its partitions has no leader, so aborting is no
//! way out. The lane gives its producer up. Its tasks open again on a new one, but for those that write the topic.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::worker::Shared;

/// How long a commit may take before its topics are looked at, and the pause between two looks.
pub const PATIENCE: Duration = Duration::from_millis(500);

/// What a lane, its commit thread and its chores know of one producer.
#[derive(Default)]
pub struct Watch(Mutex<Facts>);

#[derive(Default)]
struct Facts {
    given_up: bool,
    /// Kafka has been asked to commit, and has not said how that ended.
    in_doubt: bool,
    is_looking: bool,
    /// When the last look began, and what it found.
    looked: Option<(Instant, Option<String>)>,
}

impl Watch {
    pub fn is_given_up(&self) -> bool {
        self.0.lock().given_up
    }

    /// Tells whether a commit is in doubt. No other will be asked for.
    pub fn give_up(&self) -> bool {
        let mut facts = self.0.lock();
        facts.given_up = true;
        facts.in_doubt
    }

    /// Tells whether the producer may still commit.
    pub fn begin_doubt(&self) -> bool {
        let mut facts = self.0.lock();
        facts.in_doubt |= !facts.given_up;
        !facts.given_up
    }

    pub fn end_doubt(&self) {
        self.0.lock().in_doubt = false;
    }

    /// What stands in the way of the commit that `began`. The answer comes from a chore, so at a later call.
    pub fn obstacle(
        self: &Arc<Self>,
        shared: &Shared,
        began: Instant,
        topics: impl FnOnce() -> BTreeSet<String>,
    ) -> Option<String> {
        let mut facts = self.0.lock();
        match facts.looked.as_ref().filter(|(at, _)| *at > began) {
            _ if facts.in_doubt || facts.is_looking => return None,
            Some((at, found)) if found.is_some() || at.elapsed() < PATIENCE => return found.clone(),
            _ => facts.is_looking = true,
        }
        let (watch, kafka, topics, now) = (self.clone(), shared.kafka.clone(), topics(), Instant::now());
        shared.chores.run(move || {
            let found = kafka.unwritable(&topics).ok().flatten();
            let mut facts = watch.0.lock();
            (facts.is_looking, facts.looked) = (false, Some((now, found)));
        });
        None
    }
}
