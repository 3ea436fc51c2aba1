//! Threads, consumers, transactions and restore: everything that speaks to Kafka.

mod blueprint;
pub mod browse;
mod budget;
mod chores;
mod control_topic;
mod counts;
mod dead_letters;
mod deploy;
mod housekeeping;
mod kafka;
mod lane;
mod positions;
mod raw;
mod reader;
mod restore;
mod stores;
mod trouble;
mod worker;

pub use blueprint::plan_of;
pub use control_topic::ControlTopic;
pub use dead_letters::{Fate, Ledger};
pub use deploy::{Inspection, PrepareError};
pub use kafka::{Kafka, KafkaError, KafkaSettings, NewTopicSpec, OffsetQuery, TopicInfo};
pub use raw::end_process;
pub use worker::{Worker, WorkerSettings};

fn wall_ms() -> i64 {
    std::time::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as i64)
}

/// A worker that has lost a thread would hold its tasks and do nothing; one that ends is replaced, and loses nothing.
fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> std::thread::JoinHandle<()> {
    let work =
        || std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).unwrap_or_else(|_| std::process::abort());
    std::thread::Builder::new().name(name.to_owned()).spawn(work).expect("the system refused a thread")
}
