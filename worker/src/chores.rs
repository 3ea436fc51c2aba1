//! Blocking calls to Kafka, kept off the threads that process and restore.

use std::collections::HashMap;
use std::sync::Arc;

use crossbeam_channel::Sender;
use parking_lot::Mutex;

use crate::reader::Signal;
use crate::{Kafka, OffsetQuery, wall_ms};

const THREADS: usize = 4;

#[derive(Clone)]
pub struct Chores(Sender<Box<dyn FnOnce() + Send>>);

impl Chores {
    pub fn start() -> Self {
        let (sender, chores) = crossbeam_channel::unbounded::<Box<dyn FnOnce() + Send>>();
        for _ in 0..THREADS {
            let chores = chores.clone();
            crate::spawn("chores", move || chores.iter().for_each(|chore| chore()));
        }
        Self(sender)
    }

    pub fn run(&self, chore: impl FnOnce() + Send + 'static) {
        self.0.send(Box::new(chore)).expect("the chore threads outlive every sender");
    }
}

/// The stable end offsets of source topics, listed on demand and shared by all tasks.
pub struct SourceEnds {
    kafka: Kafka,
    chores: Chores,
    listings: Mutex<HashMap<String, Listing>>,
}

#[derive(Default)]
struct Listing {
    began_ms: i64,
    ends: Vec<i64>,
    /// Not empty while a newer listing is under way.
    waiting: Vec<Arc<Signal>>,
}

impl SourceEnds {
    pub fn new(kafka: Kafka, chores: Chores) -> Arc<Self> {
        Arc::new(Self { kafka, chores, listings: Mutex::default() })
    }

    /// The end from a listing that began at or after `since_ms`. With none, `signal` is raised once there is a newer one.
    pub fn get(
        self: &Arc<Self>,
        topic: &str,
        partitions: u32,
        partition: u32,
        since_ms: i64,
        signal: &Arc<Signal>,
    ) -> Option<i64> {
        let mut listings = self.listings.lock();
        let listing = listings.entry(topic.to_owned()).or_default();
        if let Some(end) = listing.ends.get(partition as usize).filter(|_| listing.began_ms >= since_ms) {
            return Some(*end);
        }
        if listing.waiting.is_empty() {
            let (this, topic) = (self.clone(), topic.to_owned());
            self.chores.run(move || this.list(topic, partitions));
        }
        if !listing.waiting.iter().any(|waiting| Arc::ptr_eq(waiting, signal)) {
            listing.waiting.push(signal.clone());
        }
        None
    }

    fn list(&self, topic: String, partitions: u32) {
        let began_ms = wall_ms();
        let ends = self.kafka.topic_offsets(&topic, partitions, OffsetQuery::StableEnd);
        if ends.is_err() {
            std::thread::sleep(std::time::Duration::from_millis(250));
        }
        let mut listings = self.listings.lock();
        let listing = listings.entry(topic).or_default();
        if let Ok(ends) = ends {
            (listing.began_ms, listing.ends) = (began_ms, ends);
        }
        listing.waiting.drain(..).for_each(|signal| signal.raise());
    }
}
