//! Each kind of operator on several partitions, with SIGKILLs, must give what `millrace run` gives on one.

use std::collections::BTreeMap;
use std::time::Duration;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rdkafka::producer::BaseRecord;
use serde_json::{Value, json};

use crate::harness::{Ran, World, eventually, millrace};

const ROUNDS: usize = 3;
const RECORDS_PER_ROUND: usize = 1_200;
const START_MS: i64 = 1_700_000_000_000;
/// Enough keys to reach every partition.
const CLOSING_KEYS: usize = 32;

/// What must agree, for each key. Where records meet from several partitions, only the last can.
#[derive(Clone, Copy, PartialEq)]
enum Compare {
    Every,
    Last,
}

fn kinds() -> Vec<(&'static str, Compare, Value)> {
    use Compare::{Every, Last};
    let stream = |id: &str| json!({"id": id, "op": "stream", "topic": id});
    let table = |id: &str| json!({"id": id, "op": "table", "topic": id});
    let sum = |from: &str, window: Value, emit: &str| {
        let mut node = json!({"id": "it", "op": "aggregate", "from": from, "emit": emit, "initializer": "0", "adder": "#aggValue + value.n"});
        if window["type"] == "session" {
            node["merger"] = "#leftValue + #rightValue".into();
        }
        if !window.is_null() {
            node["window"] = window;
        }
        node
    };
    let join = |from: [&str; 2], kind: &str, more: Value| {
        let mut node =
            json!({"id": "it", "op": "join", "from": from, "type": kind, "joiner": "{#leftValue?.n, #rightValue?.n}"});
        node.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        node
    };
    let tumbling = json!({"type": "tumbling", "size": "1s", "grace": "0s"});
    let hopping = json!({"type": "hopping", "size": "2s", "advance": "500ms", "grace": "0s"});
    let by_group = |from: &str| json!({"id": "by", "op": "groupBy", "from": from, "key": "value.group"});
    let counted = json!({"id": "counted", "op": "count", "from": "left"});
    vec![
        (
            "stateless",
            Every,
            json!([stream("left"),
            {"id": "parts", "op": "split", "from": "left", "branches": [{"name": "even", "predicate": "value.n % 2 == 0"}, {"name": "odd"}]},
            {"id": "twice", "op": "flatMapValues", "from": "parts.even", "values": "{value.n, -value.n}"},
            {"id": "once", "op": "mapValues", "from": "parts.odd", "value": "value.n"},
            {"id": "merged", "op": "merge", "from": ["twice", "once"]},
            {"id": "it", "op": "repartition", "from": "merged", "partitions": 2}]),
        ),
        (
            "reduce",
            Every,
            json!([stream("left"), {"id": "it", "op": "reduce", "from": "left", "adder": "{'n': #aggValue.n + value.n}"}]),
        ),
        ("latest", Last, json!([stream("left"), by_group("left"), sum("by", Value::Null, "latest")])),
        ("tumbling", Every, json!([stream("left"), sum("left", tumbling.clone(), "every")])),
        ("hopping", Every, json!([stream("left"), sum("left", hopping, "final")])),
        (
            "sliding",
            Every,
            json!([stream("left"), sum("left", json!({"type": "sliding", "size": "200ms", "grace": "0s"}), "final")]),
        ),
        (
            "session",
            Every,
            json!([stream("left"), sum("left", json!({"type": "session", "gap": "300ms", "grace": "0s"}), "every")]),
        ),
        ("rekeyed-window", Last, json!([stream("left"), by_group("left"), sum("by", tumbling, "final")])),
        (
            "cogroup",
            Every,
            json!([stream("left"), stream("right"), {"id": "it", "op": "cogroup", "from": ["left", "right"],
            "initializer": "0", "adders": {"left": "#aggValue + value.n", "right": "#aggValue - value.n"}}]),
        ),
        (
            "suppress",
            Last,
            json!([stream("left"), counted, {"id": "it", "op": "suppress", "from": "counted", "until": "1s"}]),
        ),
        (
            "to-table",
            Every,
            json!([stream("left"), {"id": "all", "op": "toTable", "from": "left"},
            {"id": "it", "op": "filter", "from": "all", "predicate": "value.n > 40"}]),
        ),
        (
            "table-aggregate",
            Last,
            json!([table("rows"), by_group("rows"), {"id": "it", "op": "aggregate", "from": "by",
            "initializer": "0", "adder": "#aggValue + value.n", "subtractor": "#aggValue - value.n"}]),
        ),
        (
            "stream-stream",
            Every,
            json!([
                stream("left"),
                stream("right"),
                join(
                    ["left", "right"],
                    "outer",
                    json!({"window": {"before": "200ms", "after": "300ms", "grace": "0s"}})
                )
            ]),
        ),
        ("stream-table", Every, json!([stream("left"), table("rows"), join(["left", "rows"], "left", json!({}))])),
        (
            "versioned",
            Every,
            json!([stream("left"), {"id": "rows", "op": "table", "topic": "rows", "history": "1d"},
            join(["left", "rows"], "left", json!({"grace": "500ms"}))]),
        ),
        (
            "global",
            Every,
            json!([stream("left"), {"id": "fixed", "op": "globalTable", "topic": "fixed"},
            join(["left", "fixed"], "inner", json!({"lookupKey": "value.group"}))]),
        ),
        ("table-table", Every, json!([table("rows"), table("right"), join(["rows", "right"], "outer", json!({}))])),
        (
            "other-partition-count",
            Last,
            json!([table("rows"), table("wide"), join(["rows", "wide"], "inner", json!({}))]),
        ),
        (
            "foreign-key",
            Last,
            json!([
                table("rows"),
                table("wide"),
                join(["rows", "wide"], "inner", json!({"foreignKey": "value.group"}))
            ]),
        ),
        (
            "deduplicate",
            Every,
            json!([stream("left"), {"id": "it", "op": "deduplicate", "from": "left", "within": "400ms"}]),
        ),
    ]
}

fn topology(world: &World, kind: &str, mut nodes: Value) -> Value {
    let nodes = nodes.as_array_mut().unwrap();
    nodes.push(json!({"id": "out", "op": "to", "from": "it", "topic": kind}));
    for topic in nodes.iter_mut().filter_map(|node| node.get_mut("topic")) {
        *topic = world.name(topic.as_str().unwrap()).into();
    }
    json!({"name": kind, "nodes": nodes})
}

/// Records in rising time, in rounds. The last ends with far later ones, which close every window.
fn rounds(world: &World, rng: &mut StdRng) -> Vec<Vec<Value>> {
    let mut time = START_MS;
    let mut record = |topic: &str, key: String, value: Value, step: i64| {
        time += step;
        json!({"topic": world.name(topic), "key": key, "value": value, "timestamp": time})
    };
    let mut rounds = vec![Vec::new(); ROUNDS];
    rounds[0].extend((0..8).map(|group| record("fixed", format!("k{group}"), json!({"n": group}), 1)));
    for round in &mut rounds {
        for _ in 0..RECORDS_PER_ROUND {
            let topic = ["left", "left", "right", "rows", "wide"][rng.random_range(0..5)];
            let row = json!({"n": rng.random_range(0..100), "group": format!("k{}", rng.random_range(0..10))});
            let deleted = matches!(topic, "rows" | "wide") && rng.random_bool(0.15);
            round.push(record(
                topic,
                format!("k{}", rng.random_range(0..24)),
                if deleted { Value::Null } else { row },
                rng.random_range(1..20),
            ));
        }
    }
    for (index, topic) in (0..CLOSING_KEYS).flat_map(|index| [(index, "left"), (index, "right")]) {
        let key = format!("closing-{index}");
        rounds[ROUNDS - 1].push(record(topic, key.clone(), json!({"n": 0, "group": key}), 10_000));
    }
    rounds
}

fn produce(world: &World, records: &[Value]) {
    let values: Vec<_> =
        records.iter().map(|record| (!record["value"].is_null()).then(|| record["value"].to_string())).collect();
    world.send(records.iter().zip(&values).map(|(record, value)| BaseRecord {
        payload: value.as_deref().map(str::as_bytes),
        timestamp: record["timestamp"].as_i64(),
        ..BaseRecord::to(record["topic"].as_str().unwrap()).key(record["key"].as_str().unwrap().as_bytes())
    }));
}

type ByKey = BTreeMap<String, Vec<(Value, i64)>>;

fn by_key(compare: Compare, records: impl Iterator<Item = (String, Value, i64)>) -> ByKey {
    let mut keys = ByKey::new();
    for (key, value, timestamp) in records.filter(|(key, ..)| !key.contains("closing")) {
        match compare {
            Compare::Every => keys.entry(key).or_default().push((value, timestamp)),
            Compare::Last if value.is_null() => drop(keys.remove(&key)),
            Compare::Last => drop(keys.insert(key, vec![(value, 0)])),
        }
    }
    keys
}

fn run_on_files(topology: &Value, input: &[Value], compare: Compare) -> ByKey {
    let is_read =
        |record: &&Value| topology["nodes"].as_array().unwrap().iter().any(|node| node["topic"] == record["topic"]);
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("topology.json"), topology.to_string()).unwrap();
    std::fs::write(
        folder.path().join("input.jsonl"),
        input.iter().filter(is_read).map(|record| format!("{record}\n")).collect::<String>(),
    )
    .unwrap();
    let printed =
        Ran::of(millrace().current_dir(&folder).args(["run", "topology.json", "--input", "input.jsonl"])).expect(0);
    let records = printed.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).map(|record| {
        let key = record["key"].as_str().map_or_else(|| record["key"].to_string(), str::to_owned);
        (key, record["value"].clone(), record["timestamp"].as_i64().unwrap())
    });
    by_key(compare, records)
}

#[test]
fn every_kind_of_operator_survives_sigkill_on_several_partitions() {
    let (world, mut rng) = (World::new(), StdRng::seed_from_u64(5));
    for (topic, partitions) in [("left", 3), ("right", 3), ("rows", 3), ("wide", 5), ("fixed", 2)] {
        world.topic(topic, partitions);
    }
    let topologies: Vec<_> =
        kinds().into_iter().map(|(kind, compare, nodes)| (kind, compare, topology(&world, kind, nodes))).collect();
    // A sink that we left to be created would be compacted, and lose the updates to compare.
    topologies.iter().for_each(|(kind, ..)| drop(world.topic(kind, 3)));
    let rounds = rounds(&world, &mut rng);

    let mut node = world.node(&["--threads", "2"]);
    topologies.iter().for_each(|(.., topology)| drop(node.post("/topologies", topology).expect(201)));
    for (index, round) in rounds.iter().enumerate() {
        // Written while the node is down, since live records on two topics may arrive in either order.
        node.kill();
        produce(&world, round);
        if index == ROUNDS - 1 {
            std::fs::remove_dir_all(node.data_dir().join("state")).unwrap();
        }
        node.restart();
        node.await_state(topologies[rng.random_range(0..topologies.len())].0, "RUNNING");
        std::thread::sleep(Duration::from_millis(rng.random_range(0..300)));
    }
    node.restart();

    for (kind, compare, topology) in &topologies {
        let expected = run_on_files(topology, &rounds.concat(), *compare);
        assert!(expected.len() >= 5, "{kind} gives too little to prove anything: {expected:?}");
        eventually(kind, || {
            let written = world
                .read(&world.name(kind))
                .into_iter()
                .map(|record| (record.key.unwrap(), record.value, record.timestamp));
            let written = by_key(*compare, written);
            match expected.keys().chain(written.keys()).find(|key| expected.get(*key) != written.get(*key)) {
                None => Ok(()),
                Some(key) => {
                    let status = node.get(&format!("/topologies/{kind}/status")).body;
                    Err(format!(
                        "key {key}: expected {}, written {}; {status}",
                        json!(expected.get(key)),
                        json!(written.get(key))
                    ))
                }
            }
        });
    }
}
