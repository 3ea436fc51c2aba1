//! Event time on the real broker: backlogs, quiet topics, and the examples.

use std::collections::BTreeMap;
use std::path::Path;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::BaseRecord;
use serde_json::{Value, json};

use crate::harness::{Ran, World, eventually, millrace, such_that};

const START_MS: i64 = 1_735_689_600_000;
const DAY_MS: i64 = 86_400_000;
const WINDOW_MS: i64 = 300_000;
const GRACE_MS: i64 = 10_000;

#[test]
fn a_preloaded_day_rekeyed_twice_gives_the_batch_totals_through_crashes() {
    let (world, mut rng) = (World::new(), StdRng::seed_from_u64(10));
    let (input, output) = (world.topic("sales", 4), world.name("totals"));
    let (mut sales, mut expected) = (Vec::new(), BTreeMap::new());
    for (partition, count) in [(0, 120_000), (1, 9_000), (2, 300)] {
        for index in 0..count {
            let time = START_MS + index * DAY_MS / count - rng.random_range(0..GRACE_MS);
            let (item, amount) = (rng.random_range(0..5), rng.random_range(1..100));
            *expected.entry((item, time / WINDOW_MS * WINDOW_MS)).or_insert(0) += amount;
            sales.push((partition, time, json!({"item": item, "amount": amount}).to_string()));
        }
    }
    // Later records of many items, so that every task sees one.
    sales.extend((100..200).map(|item| (0, START_MS + 2 * DAY_MS, json!({"item": item, "amount": 0}).to_string())));
    world.send(sales.iter().map(|(partition, time, value)| {
        BaseRecord::to(&input).partition(*partition).timestamp(*time).payload(value.as_bytes())
    }));

    let mut node = world.node(&[]);
    node.deploy(&json!({"name": "day", "config": {"commitInterval": "50ms"}, "nodes": [
        {"id": "sales", "op": "stream", "topic": input},
        {"id": "by-amount", "op": "selectKey", "from": "sales", "key": "value.amount"},
        {"id": "moved", "op": "repartition", "from": "by-amount", "partitions": 3},
        {"id": "by-item", "op": "groupBy", "from": "moved", "key": "value.item"},
        {"id": "totals", "op": "aggregate", "from": "by-item", "initializer": "0", "adder": "#aggValue + value.amount",
         "window": {"type": "tumbling", "size": WINDOW_MS, "grace": GRACE_MS}, "emit": "final"},
        {"id": "out", "op": "to", "from": "totals", "topic": output}]}));
    for quarters in 0..3 {
        let written = world.await_records(&output, 1 + quarters * expected.len() / 4).len();
        assert!(quarters > 0 || written < expected.len(), "the first kill falls within the backlog");
        node.kill();
        node.relaunch();
        node.await_state("day", "RUNNING");
    }
    let totals = world.await_records(&output, expected.len());
    let total = |record: &crate::harness::Record| {
        let key: Value = serde_json::from_str(record.key.as_ref().unwrap()).unwrap();
        ((key["key"].as_i64().unwrap(), key["window"]["start"].as_i64().unwrap()), record.value.as_i64().unwrap())
    };
    assert_eq!(totals.len(), expected.len());
    assert_eq!(totals.iter().map(total).collect::<BTreeMap<_, _>>(), expected);
    let clock = json!([{"node": "totals", "time": START_MS + 2 * DAY_MS, "waiting_for": null}]);
    node.await_body("/topologies/day/status", |status| {
        status["tasks"].as_array().unwrap().iter().any(|task| task["clocks"] == clock)
    });
}

/// The last value of each key in each topic.
type Tables = BTreeMap<(String, String), Value>;

/// Deploys an example on its sample input, up to a wait too long for a test, and gives what `run` makes of the same.
fn deploy_example(name: &str, world: &World, node: &crate::harness::Node) -> Tables {
    let (examples, folder) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples"), tempfile::tempdir().unwrap());
    let rename = |holder: &mut Value| {
        holder["topic"] = world.name(&format!("{name}.{}", holder["topic"].as_str().unwrap())).into()
    };
    let mut topology: Value =
        serde_json::from_slice(&std::fs::read(examples.join(format!("{name}.json"))).unwrap()).unwrap();
    for source_or_sink in
        topology["nodes"].as_array_mut().unwrap().iter_mut().filter(|node| node.get("topic").is_some())
    {
        rename(source_or_sink);
        // The samples are changes as Debezium writes them without their schemas.
        for format in source_or_sink.as_object_mut().unwrap().values_mut().filter(|field| *field == "debezium") {
            *format = json!({"type": "debezium", "inner": "json"});
        }
    }
    let is_short = |line: &Value| line["wait"].as_str().is_none_or(|wait| wait.ends_with('s'));
    let text = std::fs::read_to_string(examples.join(format!("input/{name}.jsonl"))).unwrap();
    let mut lines: Vec<Value> =
        text.lines().map(|line| serde_json::from_str(line).unwrap()).take_while(is_short).collect();
    for (line, order) in lines.iter_mut().filter(|line| line.get("topic").is_some()).zip(START_MS..) {
        rename(line);
        line["timestamp"] = line["timestamp"].as_i64().unwrap_or(order).into();
    }

    for source in topology["nodes"].as_array().unwrap().iter().filter(|node| node.get("from").is_none()) {
        let topic = world.topic(source["topic"].as_str().unwrap().strip_suffix(&world.name("")).unwrap(), 1);
        let bytes =
            |value: &Value| (!value.is_null()).then(|| value.as_str().map_or_else(|| value.to_string(), Into::into));
        for line in lines.iter().filter(|line| line["topic"] == topic) {
            let (key, value) = (bytes(&line["key"]), bytes(&line["value"]));
            let headers = line["headers"].as_object().into_iter().flatten();
            let headers = headers
                .fold(OwnedHeaders::new(), |all, (key, value)| all.insert(Header { key, value: value.as_str() }));
            let record = BaseRecord::to(&topic).timestamp(line["timestamp"].as_i64().unwrap()).headers(headers);
            world.send([BaseRecord {
                key: key.as_ref().map(String::as_bytes),
                payload: value.as_ref().map(String::as_bytes),
                ..record
            }]);
        }
    }
    node.deploy(&topology);

    std::fs::write(folder.path().join("topology.json"), topology.to_string()).unwrap();
    std::fs::write(folder.path().join("input"), lines.iter().map(|line| format!("{line}\n")).collect::<String>())
        .unwrap();
    let run = ["run", "topology.json", "--input", "input", "--secret", "pii-key=example"];
    let printed = Ran::of(millrace().current_dir(&folder).args(run)).expect(0);
    let row = |record: Value| {
        let key = record["key"].as_str().map_or_else(|| record["key"].to_string(), Into::into);
        ((record["topic"].as_str().unwrap().into(), key), record["value"].clone())
    };
    let tables: Tables = printed.lines().map(|line| row(serde_json::from_str(line).unwrap())).collect();
    assert!(!tables.is_empty(), "{name} gives nothing to compare");
    tables
}

#[test]
fn the_examples_give_deployed_what_they_give_on_files() {
    let world = World::new();
    let node = world.node(&["--secret", "pii-key=example"]);
    let inputs = std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples/input")).unwrap();
    let names: Vec<_> =
        inputs.map(|file| file.unwrap().path().file_stem().unwrap().to_str().unwrap().to_owned()).collect();
    let expected: Tables = names.iter().flat_map(|name| deploy_example(name, &world, &node)).collect();
    let mut topics: Vec<_> = expected.keys().map(|(topic, _)| topic).collect();
    topics.dedup();
    for topic in topics {
        let rows = || {
            world
                .read(topic)
                .into_iter()
                .map(|record| ((topic.clone(), record.key.unwrap_or("null".into())), record.value))
        };
        let wanted = || expected.iter().filter(|((of, _), _)| of == topic);
        // A row that came and went within one commit leaves no tombstone, and time that goes on may add rows.
        let agrees = |rows: &Tables| wanted().all(|(key, value)| rows.get(key).unwrap_or(&Value::Null) == value);
        eventually(&format!("{:?}", wanted().collect::<Vec<_>>()), || such_that(rows().collect(), agrees));
    }
    names.iter().for_each(|name| _ = node.await_state(name, "RUNNING"));
}
