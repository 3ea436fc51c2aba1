//! CPU nanoseconds per input record for each operator: from JSON bytes to sealed output and changes, with state in the cache.
//! Each runs at a usual size and at ten times that, with one hot key and with a key for every tenth record.
//!
//! `cargo bench -p millrace-engine -- [--records N] [NAME…]`

use std::sync::Arc;
use std::time::Duration;

use millrace_engine::{Driver, DriverSetup, Message, Storage};
use millrace_statestore::{Backend, Changes, MemoryBackend, StoreError};
use millrace_topology::{Plan, Sources, Topology};
use nix::time::ClockId;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value as Json, json};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const USUAL_RECORDS: usize = 50_000;
const RECORDS_PER_COMMIT: usize = 25_000;
const START_MS: usize = 1_700_000_000_000;

/// Nothing is evicted, so nothing is read back.
struct NoStorage;

impl Storage for NoStorage {
    fn open(&mut self, _: &str, _: u32) -> Result<Arc<dyn Backend>, StoreError> {
        Ok(Arc::new(MemoryBackend::default()))
    }

    fn apply(&mut self, _: &str, _: u32, _: &Changes) -> Result<(), StoreError> {
        Ok(())
    }
}

/// Each has the sources `a` and `b`, of which `b` gets one record in a hundred, and ends in the node `it`.
fn jobs() -> Vec<(&'static str, Vec<Json>)> {
    let source = |id: &str, op: &str| json!({"id": id, "op": op, "topic": id});
    let with = |mut node: Json, more: Json| {
        node.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        node
    };
    let on_stream = |node: Json| vec![source("a", "stream"), with(json!({"id": "it", "from": "a"}), node)];
    let sum = |more: Json| {
        on_stream(with(json!({"op": "aggregate", "initializer": "0", "adder": "#aggValue + value.quantity"}), more))
    };
    let window = |window: Json| json!({"window": with(window, json!({"grace": 0})), "emit": "final"});
    let (tumbling, fine_hops) =
        (json!({"type": "tumbling", "size": "1h"}), json!({"type": "hopping", "size": "1h", "advance": "10s"}));
    let declared =
        |fields: Json, kind: &Json| on_stream(with(json!({"op": "aggregate", "fields": fields}), window(kind.clone())));
    let totals = json!({"n": {"fn": "count"}, "sum": {"fn": "sum", "of": "value.quantity"}});
    let join = |left: &str, right: Json, more: Json| {
        let node =
            json!({"id": "it", "op": "join", "from": ["a", "b"], "joiner": "{#leftValue?.item, #rightValue?.item}"});
        vec![source("a", left), right, with(node, more)]
    };
    let within = json!({"window": {"before": 0, "after": 50, "grace": "1m"}});
    let grouped = |op: &str| {
        let group = json!({"id": "groups", "op": "groupBy", "from": "a", "key": "value.item"});
        vec![source("a", op), group, json!({"id": "it", "op": "count", "from": "groups"})]
    };
    vec![
        ("filter", on_stream(json!({"op": "filter", "predicate": "value.quantity > 2"}))),
        (
            "mapValues",
            on_stream(
                json!({"op": "mapValues", "value": "{'item': value.item, 'total': value.quantity * value.price}"}),
            ),
        ),
        ("toTable", on_stream(json!({"op": "toTable"}))),
        ("toTable, ttl", on_stream(json!({"op": "toTable", "ttl": "10s"}))),
        ("aggregate", sum(json!({}))),
        ("aggregate, latest", sum(json!({"emit": "latest"}))),
        ("groupBy and count", grouped("stream")),
        ("table groupBy and count", grouped("table")),
        ("tumbling", sum(window(json!({"type": "tumbling", "size": "10s"})))),
        ("hopping, 4 windows", sum(window(json!({"type": "hopping", "size": "10s", "advance": 2_500})))),
        ("sliding, 10 ms", sum(window(json!({"type": "sliding", "size": 10})))),
        (
            "session",
            sum(with(window(json!({"type": "session", "gap": "1s"})), json!({"merger": "#leftValue + #rightValue"}))),
        ),
        ("calendar", sum(window(json!({"type": "calendar", "unit": "day", "zone": "Europe/Berlin"})))),
        ("fields, 1 h tumbling", declared(totals.clone(), &tumbling)),
        ("fields, 1 h hopping by 10 s", declared(totals, &fine_hops)),
        ("fields, distinct", declared(json!({"n": {"fn": "distinct", "of": "value.item"}}), &tumbling)),
        ("fields, percentile", declared(json!({"p": {"fn": "percentile", "p": 95, "of": "value.price"}}), &tumbling)),
        ("fields, topK", declared(json!({"top": {"fn": "topK", "k": 10, "of": "value.price"}}), &tumbling)),
        ("suppress", vec![source("a", "table"), json!({"id": "it", "op": "suppress", "from": "a", "until": "1s"})]),
        ("deduplicate", on_stream(json!({"op": "deduplicate", "within": "10s"}))),
        (
            "process",
            on_stream(
                json!({"op": "process", "onRecord": "{'state': value.item, 'timer': #timestamp + 1000}", "onTimer": "{'state': null, 'emit': {#state}}"}),
            ),
        ),
        ("stream-table join", join("stream", source("b", "table"), json!({"type": "left"}))),
        (
            "versioned join, grace",
            join(
                "stream",
                with(source("b", "table"), json!({"history": "1m"})),
                json!({"type": "left", "grace": "1s"}),
            ),
        ),
        ("stream-stream join", join("stream", source("b", "stream"), within.clone())),
        ("outer stream-stream join", join("stream", source("b", "stream"), with(within, json!({"type": "outer"})))),
        ("table-table join", join("table", source("b", "table"), json!({"type": "left"}))),
        (
            "foreign-key join",
            join("table", source("b", "table"), json!({"type": "left", "foreignKey": "value.customer"})),
        ),
    ]
}

fn cpu_time() -> Duration {
    ClockId::CLOCK_THREAD_CPUTIME_ID.now().unwrap().into()
}

fn measure(nodes: &[Json], records: usize, keys: usize) -> f64 {
    let nodes = [nodes, &[json!({"id": "out", "op": "to", "from": "it", "topic": "out"})]].concat();
    let topology = Topology::parse(&json!({"name": "bench", "nodes": nodes})).unwrap();
    let plan = Plan::new(&topology, &Sources::single_partition(&topology)).unwrap();
    let setup = DriverSetup { storage: Box::new(NoStorage), cache_bytes: usize::MAX, ..DriverSetup::default() };
    let (mut driver, mut rng) = (Driver::new(Arc::new(plan), setup).unwrap(), StdRng::seed_from_u64(1));
    let mut spent = Duration::ZERO;
    for index in 0..records {
        let (key, item) = (format!("c-{}", rng.random_range(0..keys)), rng.random_range(0..10_000));
        let (quantity, price) = (rng.random_range(1..6), f64::from(rng.random_range(8..4_000)) / 4.0);
        let value = format!(
            r#"{{"customer":"{key}","item":"item-{item}","quantity":{quantity},"price":{price:?},"note":"leave at door"}}"#
        );
        let message = Message {
            key: Some(key.into()),
            value: Some(value.into()),
            timestamp: (START_MS + index) as i64,
            ..Message::default()
        };
        driver.append(if index % 100 == 99 { "b" } else { "a" }, 0, message).unwrap();
        if (index + 1) % RECORDS_PER_COMMIT == 0 || index + 1 == records {
            let started = cpu_time();
            driver.settle().unwrap();
            spent += cpu_time() - started;
            driver.take_output();
        }
    }
    spent.as_nanos() as f64 / records as f64
}

fn main() {
    let (mut usual, mut names, mut arguments) = (USUAL_RECORDS, Vec::new(), std::env::args().skip(1));
    while let Some(argument) = arguments.next() {
        match argument.as_str() {
            "--records" => {
                usual = arguments.next().and_then(|count| count.parse().ok()).expect("--records takes a number")
            }
            "--bench" => {}
            _ => names.push(argument),
        }
    }
    println!("| operator | hot key | hot key, 10x | many keys | many keys, 10x |\n| --- | --: | --: | --: | --: |");
    for (name, nodes) in
        jobs().into_iter().filter(|(name, _)| names.is_empty() || names.iter().any(|wanted| name.contains(wanted)))
    {
        let sizes = [(usual, 1), (10 * usual, 1), (usual, usual / 10), (10 * usual, usual)];
        let cells = sizes.map(|(records, keys)| format!("{:.0}", measure(&nodes, records, keys)));
        println!("| {name} | {} |", cells.join(" | "));
    }
}
