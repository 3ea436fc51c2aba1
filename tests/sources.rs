//! Where sources start, what they pick up, and keys that lie in the wrong partition.

use rdkafka::producer::BaseRecord;
use serde_json::{Value, json};

use crate::harness::{World, assert_mentions};

fn copy(name: &str, mut source: Value, output: &str) -> Value {
    source["id"] = "in".into();
    source["op"] = "stream".into();
    json!({"name": name, "nodes": [source, {"id": "out", "op": "to", "from": "in", "topic": output}]})
}

fn sorted_values(world: &World, topic: &str, count: usize) -> Vec<i64> {
    let mut values: Vec<_> =
        world.await_records(topic, count).iter().map(|record| record.value.as_i64().unwrap()).collect();
    values.sort_unstable();
    values
}

#[test]
fn start_from_is_resolved_once() {
    let world = World::new();
    let input = world.topic("in", 2);
    let day_ms = 86_400_000;
    let now_ms = std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64;
    let dated = [("1", 1_500_000_000_000), ("2", now_ms - 3 * day_ms), ("3", now_ms - day_ms)];
    world.send(
        dated.map(|(value, time)| BaseRecord::to(&input).key(&b"k"[..]).payload(value.as_bytes()).timestamp(time)),
    );

    let mut node = world.node(&[]);
    let starts = [
        ("earliest", vec![1, 2, 3, 4]),
        ("2020-01-01T00:00:00Z", vec![2, 3, 4]),
        ("2d", vec![3, 4]),
        ("latest", vec![4]),
    ];
    let output = |index: usize| world.name(&format!("out{index}"));
    for (index, (start, _)) in starts.iter().enumerate() {
        node.post(
            "/topologies",
            &copy(&format!("t{index}"), json!({"topic": input, "startFrom": start}), &output(index)),
        )
        .expect(201);
    }
    node.kill();
    world.produce(&input, [("other", 4)]);
    node.restart();
    for (index, (start, expected)) in starts.iter().enumerate() {
        assert_eq!(&sorted_values(&world, &output(index), expected.len()), expected, "from {start}");
    }
}

#[test]
fn a_pattern_picks_up_new_topics_whole_and_never_its_own_output() {
    let world = World::new();
    world.produce(&world.topic("shop-a", 1), [("k", 1)]);
    let (node, output) = (world.node(&[]), world.name("shop-all"));
    node.deploy(&copy("all", json!({"pattern": format!("shop-.*\\.{}", world.prefix)}), &output));
    assert_eq!(sorted_values(&world, &output, 1), [1]);

    world.produce(&world.topic("shop-b", 3), (2..8).map(|n| (n, n)));
    assert_eq!(sorted_values(&world, &output, 7), [1, 2, 3, 4, 5, 6, 7]);
}

#[test]
fn at_least_once_with_skip_counts_what_it_leaves_out() {
    let world = World::new();
    let (input, output) = (world.topic("in", 1), world.name("out"));
    world.produce(&input, [("k", "1"), ("k", "{broken"), ("k", "2")]);
    let (node, mut topology) = (world.node(&[]), copy("lenient", json!({"topic": input}), &output));
    topology["config"] = json!({"guarantee": "atLeastOnce", "onError": "skip"});
    node.deploy(&topology);
    assert_eq!(sorted_values(&world, &output, 2), [1, 2]);
    let counted = |line: &str| line.contains("reason=\"skipped\"") && line.ends_with(" 1");
    node.await_body("/metrics", |text| text.as_str().unwrap().lines().any(counted));
}

fn lookup(orders: &str, customers: &str, output: &str) -> Value {
    json!({"name": "lookup", "nodes": [
        {"id": "orders", "op": "stream", "topic": orders},
        {"id": "customers", "op": "table", "topic": customers},
        {"id": "joined", "op": "join", "from": ["orders", "customers"], "joiner": "#leftValue + #rightValue"},
        {"id": "out", "op": "to", "from": "joined", "topic": output},
    ]})
}

/// Twenty keys, all in partition 0, where Java's partitioner would put only some.
fn produce_misplaced(world: &World, topic: &str, value: &str) {
    let keys: Vec<_> = (0..20).map(|key| key.to_string()).collect();
    world.send(keys.iter().map(|key| BaseRecord::to(topic).partition(0).key(key.as_bytes()).payload(value.as_bytes())));
}

#[test]
fn a_source_with_misplaced_keys_is_repartitioned_before_a_join() {
    let world = World::new();
    let (orders, customers, output) = (world.topic("orders", 3), world.topic("customers", 3), world.name("out"));
    produce_misplaced(&world, &customers, "100");
    std::thread::sleep(std::time::Duration::from_millis(5));
    world.produce(&orders, (0..20).map(|key| (key, key)));
    let node = world.node(&[]);
    node.deploy(&lookup(&orders, &customers, &output));
    assert_eq!(sorted_values(&world, &output, 20), (100..120).collect::<Vec<_>>());
    for key in 0..20 {
        assert_eq!(node.get(&format!("/topologies/lookup/stores/customers/{key}")).expect(200)["value"], 100);
    }
}

#[test]
fn a_misplaced_key_that_turns_up_later_stops_the_join() {
    let world = World::new();
    let (orders, customers) = (world.topic("orders", 3), world.topic("customers", 3));
    let node = world.node(&[]);
    node.deploy(&lookup(&orders, &customers, &world.name("out")));
    produce_misplaced(&world, &orders, "1");
    assert_mentions(node.await_state("lookup", "FAILED"), &[&orders, "partition", "trustPartitioning"]);
}
