//! Counts stay exact through crashes and restarts of a single node.

use std::{
    collections::BTreeMap,
    fs,
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::Duration,
};

use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde_json::json;

use crate::changing_topics::delete;
use crate::harness::{Node, RaiseOnDrop, Record, World, assert_mentions, count_by_user, eventually, such_that};

const USERS: usize = 37;
const KILLS: usize = 6;
const BATCH: usize = 200;
const MAX_RECORDS: usize = 400_000;

fn produce_visits(world: &World, topic: &str, visits: std::ops::Range<usize>) {
    world
        .produce(topic, visits.map(|visit| (format!("visit-{visit}"), json!({"user": format!("u{}", visit % USERS)}))));
}

/// Each user's counts must be 1, 2, 3 and so on up to the number of their visits: none missing, none twice.
#[track_caller]
fn assert_exact(output: &[Record], visits: usize) {
    let mut last = BTreeMap::new();
    for record in output {
        let count = last.entry(record.key.clone().unwrap()).or_insert(0);
        *count += 1;
        assert_eq!(record.value, json!(*count), "{record:?}");
    }
    let expected = (0..USERS).map(|user| (format!("u{user}"), (visits + USERS - 1 - user) / USERS));
    assert_eq!(last, expected.collect());
}

fn await_no_lag(node: &Node) {
    node.await_body("/topologies/visits/status", |status| {
        status["state"] == "RUNNING" && status["tasks"].as_array().unwrap().iter().all(|task| task["lag"] == 0)
    });
}

#[test]
fn a_rekeying_count_is_exact_after_sigkills_under_load() {
    let world = World::new();
    let (input, output) = (world.topic("visits", 4), world.name("counts"));
    let mut node = world.node(&["--threads", "2"]);
    node.deploy(&count_by_user("visits", &input, &output));

    let (mut random, killed_enough) = (StdRng::seed_from_u64(1), AtomicBool::new(false));
    let visits = thread::scope(|scope| {
        let load = scope.spawn(|| {
            let mut visits = 0;
            while !killed_enough.load(Ordering::Relaxed) && visits < MAX_RECORDS {
                produce_visits(&world, &input, visits..visits + BATCH);
                visits += BATCH;
                thread::sleep(Duration::from_millis(40));
            }
            visits
        });
        let stop_load = RaiseOnDrop(&killed_enough);
        for kill in 0..KILLS {
            // Every third kill comes while the node is still starting, fencing or restoring.
            if kill % 3 != 2 {
                node.await_body("/topologies/visits/metrics", |it| {
                    it["nodes"]["counts"]["records_in"].as_u64() > Some(0)
                });
            }
            thread::sleep(Duration::from_millis(random.random_range(0..900)));
            node.relaunch();
        }
        drop(stop_load);
        load.join().unwrap()
    });

    world.await_records(&output, visits);
    await_no_lag(&node);
    assert_exact(&world.read(&output), visits);
    node.await_body("/topologies/visits/stores/counts/u0", |row| row["value"] == visits.div_ceil(USERS));
}

#[test]
fn topologies_and_state_survive_a_restart_and_the_loss_of_the_data_folder() {
    let world = World::new();
    let (input, output) = (world.topic("visits", 2), world.name("counts"));
    let topology = count_by_user("visits", &input, &output);
    let mut node = world.node(&[]);
    node.deploy(&topology);
    produce_visits(&world, &input, 0..500);
    world.await_records(&output, 500);

    assert!(node.terminate().success());
    produce_visits(&world, &input, 500..1000);
    node.restart();
    assert_eq!(node.get("/topologies/visits").expect(200), topology);
    assert_exact(&world.await_records(&output, 1000), 1000);

    node.kill();
    fs::remove_dir_all(node.data_dir()).unwrap();
    node.relaunch();
    assert_eq!(node.await_exit().code(), Some(1));
    assert_mentions(node.log(), &["--recover"]);
    node.flags.push("--recover".into());
    node.restart();
    produce_visits(&world, &input, 1000..1500);
    assert_exact(&world.await_records(&output, 1500), 1500);

    node.delete("/topologies/visits").expect(204);
    eventually("the internal topics to go", || such_that(world.internal_topics(), |left| left.len() == 1));
    node.restart();
    node.await_body("/topologies", |names| names == &json!([]));
    assert_eq!(world.read(&output).len(), 1500);
}

/// The least memory and large results make each transaction take its records in many parts.
#[test]
fn records_sent_ahead_of_their_commit_appear_once_through_a_sigkill_and_a_neighbours_abort() {
    const VISITS: usize = 6_000;
    let world = World::new();
    let (input, output, doomed) = (world.topic("visits", 2), world.name("padded"), world.topic("doomed", 1));
    let mut node = world.node(&["--threads", "1", "--memory", "32MiB"]);
    for (name, sink) in [("visits", &output), ("neighbour", &doomed)] {
        node.deploy(&json!({"name": name, "config": {"commitInterval": "700ms"}, "nodes": [
            {"id": "in", "op": "stream", "topic": input},
            {"id": "padded", "op": "mapValues", "from": "in", "value": "'x'.repeat(4000)"},
            {"id": "out", "op": "to", "from": "padded", "topic": sink},
        ]}));
    }
    produce_visits(&world, &input, 0..VISITS / 3);
    world.await_records(&doomed, 1);
    delete(&world, &doomed);
    produce_visits(&world, &input, VISITS / 3..2 * VISITS / 3);
    world.await_records(&output, 2 * VISITS / 3);
    produce_visits(&world, &input, 2 * VISITS / 3..VISITS);
    thread::sleep(Duration::from_millis(300));
    node.kill();
    node.restart();

    await_no_lag(&node);
    let mut keys: Vec<_> = world.await_records(&output, VISITS).into_iter().map(|record| record.key.unwrap()).collect();
    keys.sort_by_key(|key| key["visit-".len()..].parse::<usize>().unwrap());
    assert!(keys.into_iter().eq((0..VISITS).map(|visit| format!("visit-{visit}"))));
}

#[test]
fn a_changelog_gets_each_row_once_through_a_producer_queue_that_keeps_filling() {
    const VISITS: usize = 1_000;
    let world = World::new();
    let input = world.topic("visits", 1);
    produce_visits(&world, &input, 0..VISITS);
    let node = world.node(&["--kafka", "queue.buffering.max.messages=70"]);
    node.deploy(&json!({"name": "visits", "nodes": [
        {"id": "in", "op": "stream", "topic": input},
        {"id": "counts", "op": "count", "from": "in"},
    ]}));
    node.await_body("/topologies/visits/metrics", |it| it["nodes"]["counts"]["records_in"] == VISITS);

    let changelog = world.internal_topics().into_iter().find(|topic| topic.ends_with("-changelog")).unwrap();
    let keys = world.read(&changelog).into_iter().filter_map(|record| record.key);
    let mut visits: Vec<usize> =
        keys.filter_map(|key| key.split_once("visit-")?.1.trim_end_matches('\0').parse().ok()).collect();
    visits.sort();
    assert_eq!(visits, (0..VISITS).collect::<Vec<_>>());
}
