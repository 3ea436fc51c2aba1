//! Decides where tasks and their standbys belong. A pure function: its own output is a fixed point.
//!
//! Tasks stay where they are. Those with no place go to a worker that holds their state if it has room, or else to the
//! least loaded one. Then tasks move off workers above the mean for as long as a move lowers the higher of the two
//! loads, again to holders of their state first.

mod loads;
mod standbys;

use std::cmp::Reverse;
use std::collections::HashMap;

use loads::Loads;

/// What any task counts for, in microseconds a second, so that an idle cluster is balanced by its number of tasks.
const BASE_WEIGHT: u64 = 20_000;
/// Measured load counts in these steps, so that nearly idle tasks are all equal.
const LOAD_STEP: u64 = 50_000;
/// Measurements are noisy, so a move must gain a tenth of its donor's measured load.
const GAIN_DIVISOR: u64 = 10;

#[derive(Clone, Debug)]
pub struct Worker {
    /// At least one.
    pub threads: u32,
    pub rack: Option<String>,
}

/// Workers are named by their index.
#[derive(Clone, Debug, Default)]
pub struct Task {
    /// The same for the tasks of one sub-topology, which are spread when nothing else decides.
    pub group: u32,
    pub load_micros: u32,
    pub standbys_wanted: u32,
    pub current: Option<usize>,
    pub current_standbys: Vec<usize>,
    /// The workers that have its state on disk, most up to date first.
    pub holders: Vec<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Placement {
    pub active: usize,
    pub standbys: Vec<usize>,
}

pub fn weight(load_micros: u32) -> u64 {
    BASE_WEIGHT + u64::from(load_micros) / LOAD_STEP * LOAD_STEP
}

/// One placement for each task, or none at all without workers.
pub fn assign(workers: &[Worker], tasks: &[Task]) -> Vec<Placement> {
    if workers.is_empty() {
        return Vec::new();
    }
    let mut loads = Loads::new(workers, tasks.iter().map(|task| weight(task.load_micros)).sum());
    let mut actives = place(tasks, &mut loads);
    rebalance(tasks, &mut actives, &mut loads);
    let standbys = standbys::assign(workers, tasks, &actives);
    actives.into_iter().zip(standbys).map(|(active, standbys)| Placement { active, standbys }).collect()
}

fn place(tasks: &[Task], loads: &mut Loads) -> Vec<usize> {
    let mut actives = vec![0; tasks.len()];
    let mut homeless = Vec::new();
    for (index, task) in tasks.iter().enumerate() {
        match task.current {
            Some(worker) => actives[index] = loads.add(worker, weight(task.load_micros)),
            None => homeless.push(index),
        }
    }
    homeless.sort_by_key(|&index| (Reverse(weight(tasks[index].load_micros)), tasks[index].holders.is_empty()));
    for index in homeless {
        let holder = tasks[index].holders.iter().copied().find(|&holder| loads.is_below_mean(holder));
        let weight = weight(tasks[index].load_micros);
        actives[index] = loads.add(holder.unwrap_or_else(|| loads.best_for(weight)), weight);
    }
    actives
}

fn rebalance(tasks: &[Task], actives: &mut [usize], loads: &mut Loads) {
    let order = shedding_order(tasks, actives);
    let mut sweep = |to_holders: bool| {
        let mut moved = false;
        for &index in &order {
            let (task, donor) = (&tasks[index], actives[index]);
            if !loads.is_above_mean(donor) {
                continue;
            }
            let weight = weight(task.load_micros);
            let gains = |&receiver: &usize| loads.move_gains(donor, receiver, weight);
            let receiver = if to_holders {
                task.holders.iter().copied().filter(|&holder| loads.is_below_mean(holder)).find(gains)
            } else {
                Some(loads.best_for(weight)).filter(gains)
            };
            if let Some(receiver) = receiver {
                loads.remove(donor, weight);
                actives[index] = loads.add(receiver, weight);
                moved = true;
            }
        }
        moved
    };
    while sweep(true) | sweep(false) {}
}

/// Heavy tasks first, then interleaved so that any prefix takes evenly from each worker and each group on it.
fn shedding_order(tasks: &[Task], actives: &[usize]) -> Vec<usize> {
    let mut counts: HashMap<(usize, u32), u64> = HashMap::new();
    let mut rank = |(task, &worker): (&Task, &usize)| {
        let count = counts.entry((worker, task.group)).or_default();
        *count += 1;
        *count
    };
    let ranks: Vec<u64> = tasks.iter().zip(actives).map(&mut rank).collect();
    let mut order: Vec<usize> = (0..tasks.len()).collect();
    order.sort_by_cached_key(|&index| {
        let task = &tasks[index];
        let fraction = ((2 * ranks[index] - 1) << 32) / counts[&(actives[index], task.group)];
        (Reverse(weight(task.load_micros)), fraction)
    });
    order
}
