use std::collections::{BTreeMap, BTreeSet};

use super::{BASE_WEIGHT, GAIN_DIVISOR, Worker};

/// The weight on each worker. All comparisons are per thread, and exact.
pub(super) struct Loads {
    workers: Vec<Load>,
    /// The workers of each size, lightest first.
    by_threads: BTreeMap<u64, BTreeSet<(u64, usize)>>,
    total_weight: u64,
    total_threads: u64,
}

struct Load {
    threads: u64,
    weight: u64,
    tasks: u64,
}

impl Loads {
    pub fn new(workers: &[Worker], total_weight: u64) -> Self {
        let workers: Vec<_> = workers.iter().map(|w| Load { threads: w.threads.into(), weight: 0, tasks: 0 }).collect();
        let mut by_threads = BTreeMap::<_, BTreeSet<_>>::new();
        for (index, worker) in workers.iter().enumerate() {
            by_threads.entry(worker.threads).or_default().insert((0, index));
        }
        let total_threads = workers.iter().map(|worker| worker.threads).sum();
        Self { workers, by_threads, total_weight, total_threads }
    }

    /// Returns `worker`.
    pub fn add(&mut self, worker: usize, weight: u64) -> usize {
        self.workers[worker].tasks += 1;
        self.set(worker, self.workers[worker].weight + weight);
        worker
    }

    pub fn remove(&mut self, worker: usize, weight: u64) {
        self.workers[worker].tasks -= 1;
        self.set(worker, self.workers[worker].weight - weight);
    }

    fn set(&mut self, worker: usize, weight: u64) {
        let load = &mut self.workers[worker];
        let peers = self.by_threads.entry(load.threads).or_default();
        peers.remove(&(load.weight, worker));
        peers.insert((weight, worker));
        load.weight = weight;
    }

    pub fn is_below_mean(&self, worker: usize) -> bool {
        let load = &self.workers[worker];
        load.weight * self.total_threads < self.total_weight * load.threads
    }

    pub fn is_above_mean(&self, worker: usize) -> bool {
        let load = &self.workers[worker];
        load.weight * self.total_threads > self.total_weight * load.threads
    }

    /// The worker that would be least loaded with `weight` added.
    pub fn best_for(&self, weight: u64) -> usize {
        let lightest = self.by_threads.iter().filter_map(|(threads, peers)| Some((*threads, *peers.first()?)));
        let best = lightest.min_by(|(a_threads, (a, _)), (b_threads, (b, _))| {
            ((a + weight) * b_threads).cmp(&((b + weight) * a_threads))
        });
        best.map_or(0, |(_, (_, worker))| worker)
    }

    pub fn move_gains(&self, donor: usize, receiver: usize, weight: u64) -> bool {
        let (donor, receiver) = (&self.workers[donor], &self.workers[receiver]);
        let margin = (donor.weight - donor.tasks * BASE_WEIGHT) / GAIN_DIVISOR;
        // A lone task gains nothing on a larger worker: it uses one thread wherever it is.
        donor.tasks > 1 && (receiver.weight + weight) * donor.threads < (donor.weight - margin) * receiver.threads
    }
}
