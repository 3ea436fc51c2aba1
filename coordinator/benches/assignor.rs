//! Times the assignor on 100,000 tasks and 1,000 workers: `cargo bench -p millrace-coordinator`.

use std::time::Instant;

use millrace_coordinator::assignor::{Placement, Task, Worker, assign};

const TASKS: usize = 100_000;
const WORKERS: usize = 1_000;

fn timed(case: &str, workers: &[Worker], tasks: &[Task]) -> Vec<Placement> {
    let started = Instant::now();
    let placements = assign(workers, tasks);
    let took = started.elapsed();
    let moved = tasks.iter().zip(&placements).filter(|(task, at)| task.current != Some(at.active)).count();
    println!("{case:<28} {:>5} ms  {moved:>6} tasks placed or moved", took.as_millis());
    placements
}

/// The tasks as the first `workers` workers see them after `placements`.
fn after(tasks: &[Task], placements: &[Placement], workers: usize) -> Vec<Task> {
    let task = |(task, at): (&Task, &Placement)| {
        let current = Some(at.active).filter(|&worker| worker < workers);
        let standbys: Vec<_> = at.standbys.iter().copied().filter(|&worker| worker < workers).collect();
        let holders = current.into_iter().chain(standbys.clone()).collect();
        Task { current, holders, current_standbys: standbys, ..task.clone() }
    };
    tasks.iter().zip(placements).map(task).collect()
}

fn main() {
    let worker = |index: usize| Worker { threads: 4 << (index % 4), rack: Some((index % 3).to_string()) };
    let workers: Vec<_> = (0..WORKERS).map(worker).collect();
    let task = |index: usize| Task {
        group: (index / 50) as u32,
        load_micros: (index * 7919 % 300_000) as u32,
        standbys_wanted: 1,
        ..Task::default()
    };
    let tasks: Vec<_> = (0..TASKS).map(task).collect();

    let placements = timed("from nothing", &workers, &tasks);
    timed("nothing has changed", &workers, &after(&tasks, &placements, WORKERS));
    let shrunk = timed("a tenth of the workers die", &workers[..900], &after(&tasks, &placements, 900));
    timed("they come back", &workers, &after(&tasks, &shrunk, WORKERS));
    timed("1 worker becomes 1,000", &workers, &after(&tasks, &assign(&workers[..1], &tasks), WORKERS));
}
