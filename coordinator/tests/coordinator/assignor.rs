use std::collections::BTreeSet;

use millrace_coordinator::assignor::{Placement, Task, Worker, assign, weight};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn workers(threads: &[u32]) -> Vec<Worker> {
    threads.iter().map(|&threads| Worker { threads, rack: None }).collect()
}

fn tasks(count: usize) -> Vec<Task> {
    vec![Task { standbys_wanted: 1, ..Task::default() }; count]
}

fn placed(tasks: &[Task], placements: &[Placement]) -> Vec<Task> {
    let task = |(task, at): (&Task, &Placement)| Task {
        current: Some(at.active),
        current_standbys: at.standbys.clone(),
        holders: [at.active].into_iter().chain(at.standbys.iter().copied()).collect(),
        ..task.clone()
    };
    tasks.iter().zip(placements).map(task).collect()
}

fn counts(placements: &[Placement], workers: usize) -> Vec<usize> {
    (0..workers).map(|worker| placements.iter().filter(|at| at.active == worker).count()).collect()
}

#[test]
fn shares_follow_threads() {
    assert_eq!(counts(&assign(&workers(&[1, 2, 5]), &tasks(16)), 3), [2, 4, 10]);
}

#[test]
fn a_large_worker_does_not_leave_a_small_newcomer_empty() {
    let all_on_first = vec![Task { current: Some(0), ..Task::default() }; 6];
    assert_eq!(counts(&assign(&workers(&[2, 1]), &all_on_first), 2), [4, 2]);
}

#[test]
fn busy_tasks_are_parted_and_noise_moves_nothing() {
    let task = |worker, load_micros| Task { current: Some(worker), load_micros, ..Task::default() };
    let parted = assign(&workers(&[1, 1]), &[task(0, 500_000), task(0, 500_000), task(1, 0), task(1, 0)]);
    assert_ne!(parted[0].active, parted[1].active);
    let noisy = [task(0, 510_000), task(0, 440_000), task(0, 0), task(1, 460_000), task(1, 430_000), task(1, 0)];
    assert_eq!(assign(&workers(&[1, 1]), &noisy).iter().map(|at| at.active).collect::<Vec<_>>(), [0, 0, 0, 1, 1, 1]);
}

#[test]
fn a_returning_worker_gets_back_the_tasks_whose_state_it_holds() {
    let task = |index: usize| Task {
        current: Some(index % 2),
        holders: (index >= 6).then_some(2).into_iter().collect(),
        ..Task::default()
    };
    let placements = assign(&workers(&[1, 1, 1]), &(0..9).map(task).collect::<Vec<_>>());
    assert_eq!((0..9).filter(|&index| placements[index].active == 2).collect::<Vec<_>>(), [6, 7, 8]);
}

fn any_cluster() -> impl Strategy<Value = (Vec<Worker>, Vec<Task>)> {
    let worker = (1..5u32, prop::option::of(0..3u8))
        .prop_map(|(threads, rack)| Worker { threads, rack: rack.map(|r| r.to_string()) });
    prop::collection::vec(worker, 1..8).prop_flat_map(|workers| {
        let some = || prop::collection::btree_set(0..workers.len(), 0..=workers.len().min(2)).prop_map(Vec::from_iter);
        let load = prop_oneof![3 => Just(0), 1 => 0..1_000_000u32];
        let task = (0..4u32, load, 0..4u32, prop::option::of(0..workers.len()), some(), some()).prop_map(
            |(group, load_micros, standbys_wanted, current, current_standbys, holders)| Task {
                group,
                load_micros,
                standbys_wanted,
                current,
                current_standbys,
                holders,
            },
        );
        (Just(workers), prop::collection::vec(task, 0..40))
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 500, ..ProptestConfig::default() })]

    #[test]
    fn copies_are_spread_over_workers_and_racks((workers, tasks) in any_cluster()) {
        let rack = |worker: usize| workers[worker].rack.clone().ok_or(worker);
        let racks = (0..workers.len()).map(rack).collect::<BTreeSet<_>>().len();
        for (task, at) in tasks.iter().zip(assign(&workers, &tasks)) {
            let copies: BTreeSet<_> = at.standbys.into_iter().chain([at.active]).collect();
            prop_assert_eq!(copies.len(), workers.len().min(task.standbys_wanted as usize + 1));
            prop_assert_eq!(copies.iter().copied().map(rack).collect::<BTreeSet<_>>().len(), racks.min(copies.len()));
        }
    }

    #[test]
    fn its_own_output_is_left_alone((workers, tasks) in any_cluster()) {
        let first = assign(&workers, &tasks);
        prop_assert_eq!(assign(&workers, &placed(&tasks, &first)), first);
    }

    #[test]
    fn no_worker_is_more_than_a_task_and_the_margin_above_the_mean((workers, tasks) in any_cluster()) {
        let mut loads = vec![0.0; workers.len()];
        for (task, at) in tasks.iter().zip(assign(&workers, &tasks)) {
            loads[at.active] += weight(task.load_micros) as f64;
        }
        let mean = loads.iter().sum::<f64>() / workers.iter().map(|worker| f64::from(worker.threads)).sum::<f64>();
        let heaviest = tasks.iter().map(|task| weight(task.load_micros)).max().unwrap_or(0) as f64;
        for (load, worker) in loads.iter().zip(&workers) {
            prop_assert!(0.9 * load / f64::from(worker.threads) <= mean + heaviest);
        }
    }

    #[test]
    fn a_newcomer_takes_its_share_and_nothing_else_moves(count in 1..8usize, tasks in (0..60usize).prop_map(tasks)) {
        let before = assign(&workers(&vec![2; count]), &tasks);
        let after = assign(&workers(&vec![2; count + 1]), &placed(&tasks, &before));
        prop_assert!(before.iter().zip(&after).all(|(old, new)| new.active == old.active || new.active == count));
        let counts = counts(&after, count + 1);
        prop_assert!(counts.iter().max().unwrap() - counts.iter().min().unwrap() <= 1);
    }
}
