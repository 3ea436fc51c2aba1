//! Spreads standbys: never two copies of a task on one worker, nor in one rack while another rack has none.

use std::collections::{BTreeSet, HashMap};

use super::{Task, Worker};

pub(super) fn assign(workers: &[Worker], tasks: &[Task], actives: &[usize]) -> Vec<Vec<usize>> {
    let wanted = |task: &Task| (task.standbys_wanted as usize).min(workers.len() - 1);
    let mut spread = Spread::new(workers, tasks.iter().map(wanted).sum());
    // The active copy comes first in each list, until the end.
    let mut copies: Vec<Vec<usize>> = actives.iter().map(|&active| vec![active]).collect();

    for (task, copies) in tasks.iter().zip(&mut copies) {
        let held = || task.current_standbys.iter().chain(&task.current).chain(&task.holders).copied();
        while copies.len() <= wanted(task)
            && let Some(worker) = held().find(|&worker| spread.suits(worker, copies))
        {
            spread.add(worker, copies);
        }
    }
    for (task, copies) in tasks.iter().zip(&mut copies) {
        while copies.len() <= wanted(task) {
            spread.add(spread.lightest(copies), copies);
        }
    }
    while copies.iter_mut().fold(false, |moved, copies| spread.relieve(copies) | moved) {}

    for copies in &mut copies {
        copies.remove(0);
        copies.sort_unstable();
    }
    copies
}

/// Standbys per thread, in fixed point, and the worker.
type Key = (u64, usize);

struct Spread {
    threads: Vec<u64>,
    counts: Vec<u64>,
    /// A quarter above the fair share: dropping a warm standby leaves its task exposed, so balance is loose.
    limits: Vec<u64>,
    /// A worker without a rack is a rack of its own.
    rack_of: Vec<usize>,
    racks: Vec<BTreeSet<Key>>,
    /// The lightest worker of each rack.
    heads: BTreeSet<Key>,
}

impl Spread {
    fn new(workers: &[Worker], standbys: usize) -> Self {
        let threads: Vec<u64> = workers.iter().map(|worker| worker.threads.into()).collect();
        let total: u64 = threads.iter().sum();
        let limits = threads.iter().map(|threads| (standbys as u64 * threads * 5).div_ceil(total * 4) + 1).collect();
        let mut named = HashMap::new();
        let mut racks: Vec<BTreeSet<Key>> = Vec::new();
        let mut rack_of = Vec::new();
        for (index, worker) in workers.iter().enumerate() {
            let rack = worker.rack.as_ref().map_or(racks.len(), |name| *named.entry(name).or_insert(racks.len()));
            racks.resize_with(racks.len().max(rack + 1), BTreeSet::new);
            racks[rack].insert((0, index));
            rack_of.push(rack);
        }
        let heads = racks.iter().filter_map(BTreeSet::first).copied().collect();
        Self { counts: vec![0; threads.len()], threads, limits, rack_of, racks, heads }
    }

    fn key(&self, worker: usize) -> Key {
        ((self.counts[worker] << 20) / self.threads[worker], worker)
    }

    fn is_new_rack(&self, worker: usize, copies: &[usize]) -> bool {
        copies.iter().all(|&copy| self.rack_of[copy] != self.rack_of[worker])
    }

    fn suits(&self, worker: usize, copies: &[usize]) -> bool {
        let every_rack_has_one = || self.heads.iter().all(|&(_, head)| !self.is_new_rack(head, copies));
        !copies.contains(&worker) && (self.is_new_rack(worker, copies) || every_rack_has_one())
    }

    /// The least loaded worker that suits. There are fewer copies than workers.
    fn lightest(&self, copies: &[usize]) -> usize {
        let in_new_rack = self.heads.iter().find(|&&(_, head)| self.is_new_rack(head, copies));
        let anywhere = || self.racks.iter().filter_map(|rack| rack.iter().find(|key| !copies.contains(&key.1))).min();
        in_new_rack.or_else(anywhere).expect("a worker has no copy").1
    }

    /// Moves one of a task's standbys off a worker that is over its limit, if another has room.
    fn relieve(&mut self, copies: &mut Vec<usize>) -> bool {
        for place in 1..copies.len() {
            let worker = copies[place];
            if self.counts[worker] > self.limits[worker] {
                copies.remove(place);
                let lightest = self.lightest(copies);
                if self.counts[lightest] < self.limits[lightest] {
                    self.recount(worker, self.counts[worker] - 1);
                    self.add(lightest, copies);
                    return true;
                }
                copies.insert(place, worker);
            }
        }
        false
    }

    fn add(&mut self, worker: usize, copies: &mut Vec<usize>) {
        self.recount(worker, self.counts[worker] + 1);
        copies.push(worker);
    }

    fn recount(&mut self, worker: usize, count: u64) {
        let before = self.key(worker);
        self.counts[worker] = count;
        let after = self.key(worker);
        let rack = &mut self.racks[self.rack_of[worker]];
        self.heads.remove(rack.first().unwrap_or(&before));
        rack.remove(&before);
        rack.insert(after);
        self.heads.extend(rack.first());
    }
}
