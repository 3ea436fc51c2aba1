//! Random faults against the ownership protocol. `SEEDS=5000` runs more of them, and `SEED=17` repeats one.

mod kafka;
mod worker;
pub mod world;

use std::time::Duration;

use millrace_coordinator::leader::Presence;
use millrace_coordinator::state::{Command, Drain, EditKind, Target};
use rand::RngExt;
use world::World;

use crate::fixtures::{deployment, revised};

const STORM_TICKS: u64 = 100;

fn fault(world: &mut World) {
    let node = world.random.random_range(0..world.nodes.len());
    let until = world.tick + world.random.random_range(1..30);
    match world.random.random_range(0..40) {
        0..4 => world.crash(node),
        4..12 => world.restart(node),
        12..17 => world.nodes[node].frozen_until = until,
        17..20 => world.nodes[node].cut_off_until = until,
        20..22 => world.nodes[node].deaf_until = until,
        22..24 => world.no_quorum_until = until,
        24..27 if world.is_running(node) && world.state.identity.is_some() => world.elect(node),
        27..29 => world.nodes[node].worker.iter_mut().for_each(|worker| worker.lose_lane()),
        29..31 => world.nodes[node].worker.iter_mut().for_each(|worker| worker.give_up_lane(&world.kafka)),
        31..34 => world.nodes[node].presence = Presence::Leaving,
        34..36 => world.nodes[node] = world.new_node(2),
        36..39 => world.add_node(1),
        39 => world.lose_every_disk(),
        _ => {}
    }
}

fn user_request(world: &mut World) {
    let name = ["a", "b"][world.random.random_range(0..2)].to_owned();
    let command = match (world.state.topologies.get(&name), world.random.random_range(0..7)) {
        (None, _) => {
            let incarnation = world.fresh_id().to_string();
            Command::Create { deployment: deployment(&name, &incarnation, world.random.random_range(1..4)), now_ms: 0 }
        }
        (Some(topology), 0 | 1) => {
            let kind = EditKind::Version { now_ms: 0, drain: Some(Drain::Required), fresh_sources: Vec::new() };
            Command::Edit { next: revised(&topology.spec.deployment), kind }
        }
        (_, 2) => Command::Restart { name, only: None },
        (_, 3) => Command::Delete { name },
        (_, choice) => {
            Command::SetTarget { name, target: [Target::Running, Target::Paused, Target::Stopped][choice - 4] }
        }
    };
    world.apply(vec![command]);
}

fn simulate(seed: u64, fence_works: bool) -> Result<World, String> {
    let mut world = World::new(seed);
    world.fence_works = fence_works;
    for _ in 0..world.random.random_range(1..5) {
        let threads = world.random.random_range(1..3);
        world.add_node(threads);
    }
    world.settle(Duration::from_secs(30))?;
    user_request(&mut world);
    world.settle(Duration::from_secs(30))?;

    world.stormy = true;
    for _ in 0..STORM_TICKS {
        match world.random.random_range(0..20) {
            0 | 1 => fault(&mut world),
            2 => user_request(&mut world),
            _ => {}
        }
        world.step()?;
    }

    world.stormy = false;
    for node in 0..world.nodes.len() {
        let stays_dead = node > 0 && world.random.random_bool(0.5);
        if !stays_dead && (world.nodes[node].worker.is_none() || world.nodes[node].presence != Presence::Staying) {
            world.restart(node);
        }
    }
    // Lets late messages arrive and frozen nodes wake.
    for _ in 0..30 {
        world.step()?;
    }
    while world.state.identity.is_none() {
        world.step()?;
    }
    world.apply(["a", "b"].map(|name| Command::SetTarget { name: name.into(), target: Target::Running }).into());
    world.settle(Duration::from_secs(30))?;
    Ok(world)
}

#[test]
fn no_task_has_two_committing_owners_and_every_task_runs_again() {
    let setting = |name| std::env::var(name).ok().map(|number| number.parse::<u64>().expect("a number"));
    let seeds = setting("SEED").map_or(0..setting("SEEDS").unwrap_or(300), |seed| seed..seed + 1);
    for seed in seeds {
        if let Err(violation) = simulate(seed, true) {
            panic!("{violation}\nrepeat it with SEED={seed}");
        }
    }
}

#[test]
fn a_fence_that_does_nothing_is_caught() {
    let caught = (0..30).filter_map(|seed| simulate(seed, false).err()).filter(|error| error.starts_with("two owners"));
    assert!(caught.count() >= 10);
}

#[test]
fn a_seed_repeats() {
    let [first, second] = [7, 7].map(|seed| simulate(seed, true).unwrap());
    assert_eq!((first.state, first.kafka.offsets), (second.state, second.kafka.offsets));
}
