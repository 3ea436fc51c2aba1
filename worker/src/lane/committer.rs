//! A lane's helper thread, which commits one set of batches while the tasks fill the next.

use std::collections::BTreeSet;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use millrace_engine::Sealed;
use millrace_protocol::{Grant, LaneId, TaskId};
use millrace_statestore::{Checkpoint, StoreError};

use super::transaction::{Setback, Transactions};
use super::watch::Watch;
use crate::blueprint::Blueprint;
use crate::counts::add_counts;
use crate::dead_letters::Replayed;
use crate::stores::Claim;
use crate::wall_ms;
use crate::worker::Shared;

const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// One task's share of a transaction.
pub struct Batch {
    pub grant: Grant,
    pub blueprint: Arc<Blueprint>,
    pub sealed: Sealed,
    /// Weak, so that a commit that never ends does not keep the stores from their next writer.
    pub stores: Weak<Vec<Claim>>,
    /// For each store, an offset that its changelog will have reached.
    pub checkpoints: Vec<i64>,
    /// For each input that has the task's partition.
    pub replayed: Vec<Replayed>,
    /// Every local store is to be stamped as current, changed or not.
    pub refresh: bool,
    /// What the task has written to in this transaction, to tell whom an error is about.
    pub topics: BTreeSet<String>,
    /// The task's event time, if writers on other workers must not run far ahead of it.
    pub backlog_time: Option<i64>,
    /// Set if Kafka took the batch but the local database did not.
    pub store_error: Option<StoreError>,
}

/// What becomes of the transaction once the batches are sent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Then {
    /// The batches hold records only, and each of their tasks is in every later step of the transaction.
    StayOpen,
    Commit,
    Abort,
}

pub enum Job {
    Send(Vec<Batch>, Then),
    /// Commits again the offsets of a task that is not running, so that Kafka does not expire them.
    KeepOffsets(TaskId, Arc<Blueprint>),
}

pub enum Event {
    /// The producer is initialised.
    Ready,
    Finished(Vec<Batch>, Then, Result<(), Setback>),
}

/// Dropping it ends the thread and its producer.
pub struct Committer {
    pub id: LaneId,
    pub events: Receiver<Event>,
    pub watch: Arc<Watch>,
    work: Sender<Job>,
}

impl Committer {
    /// Starts a producer with an id that has never been used. Events wake the current thread.
    pub fn start(shared: &Arc<Shared>) -> Self {
        let id = LaneId(format!("{}-lane-{}", shared.kafka.prefix(), uuid::Uuid::new_v4().simple()));
        let ((work, jobs), (answers, events)) = (crossbeam_channel::unbounded(), crossbeam_channel::unbounded());
        let committer = Self { id: id.clone(), events, work, watch: Arc::default() };
        let (shared, watch, lane) = (shared.clone(), committer.watch.clone(), std::thread::current());
        crate::spawn("commit", move || {
            let tell = |event| {
                // A lane that has dropped this committer no longer listens.
                drop(answers.send(event));
                lane.unpark();
            };
            let Some(mut transactions) = open(&shared, &id, &watch) else { return };
            tell(Event::Ready);
            loop {
                match jobs.recv_timeout(POLL_INTERVAL) {
                    Ok(Job::KeepOffsets(task, blueprint)) => {
                        let outcome = transactions.keep_offsets(&task, &blueprint);
                        tell(Event::Finished(Vec::new(), Then::Commit, outcome));
                    }
                    Ok(Job::Send(mut batches, then)) => {
                        let outcome = send(&shared, &mut transactions, &mut batches, then);
                        tell(Event::Finished(batches, then, outcome));
                    }
                    Err(RecvTimeoutError::Timeout) => transactions.poll(),
                    Err(RecvTimeoutError::Disconnected) => return,
                }
            }
        });
        committer
    }

    pub fn start_on(&self, job: Job) {
        self.work.send(job).expect("the commit thread lives as long as its committer");
    }
}

impl Drop for Committer {
    fn drop(&mut self) {
        self.watch.give_up();
    }
}

/// Nobody knows the id before it is reported, so it is safe to try it with one producer after another.
fn open(shared: &Shared, id: &LaneId, watch: &Arc<Watch>) -> Option<Transactions> {
    while !watch.is_given_up() {
        match Transactions::open(&shared.kafka, id, shared.budget.lane_queue, watch.clone()) {
            Ok(transactions) => {
                *shared.producer_trouble.lock() = None;
                return Some(transactions);
            }
            Err(_) if watch.is_given_up() => {}
            Err(error) => {
                let trouble = format!("cannot start a transactional producer, so no task can run here: {error}");
                tracing::error!("{trouble}; retrying");
                *shared.producer_trouble.lock() = Some(trouble);
                std::thread::sleep(Duration::from_secs(5));
            }
        }
    }
    None
}

fn send(shared: &Shared, transactions: &mut Transactions, batches: &mut [Batch], then: Then) -> Result<(), Setback> {
    let (began, as_of_ms) = (Instant::now(), wall_ms());
    let outcome = transactions.step(batches, then);
    let took = began.elapsed();
    if outcome.is_ok() {
        if then != Then::Commit {
            return outcome;
        }
        for batch in batches.iter_mut() {
            let Some(claims) = batch.stores.upgrade() else { continue };
            let stores = claims.iter().zip(&batch.sealed.changes).zip(&batch.checkpoints);
            batch.store_error = stores.filter(|((_, changes), _)| batch.refresh || !changes.is_empty()).find_map(
                |((claim, changes), offset)| {
                    claim.store.apply(changes, Checkpoint { offsets: vec![*offset], as_of_ms }).err()
                },
            );
        }
    }
    count(shared, batches, outcome.is_ok().then_some(took));
    outcome
}

/// `took` is `None` for a transaction that did not commit.
fn count(shared: &Shared, batches: &[Batch], took: Option<Duration>) {
    let mut metrics = shared.metrics.lock();
    let mut seen = BTreeSet::new();
    for Batch { grant, sealed, .. } in batches {
        let topology = metrics.entry(grant.task.topology.clone()).or_default();
        let first = seen.insert(&grant.task.topology);
        let Some(took) = took else {
            topology.aborts += u64::from(first);
            continue;
        };
        if first {
            topology.add_commit(took);
        }
        sealed.counts.iter().for_each(|counts| add_counts(topology, counts));
    }
}
