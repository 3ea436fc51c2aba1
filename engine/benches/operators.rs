//! CPU nanoseconds per input record for each operator: from JSON bytes to sealed output and changes, with state in the cache.
//! Each runs at a usual size and at ten times that, with one hot key and with many.
//! Ten times the keys come at ten times the rate, so that a key sees the same, and a record has as many results.
//! Then come two jobs of bench/yardstick, as one task of four sees them, with what they write to the changelog.
//!
//! `cargo bench -p millrace-engine -- [--records N] [--keys N] [NAME…]`

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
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
const USUAL_KEYS: usize = 2_000;
const RECORDS_PER_COMMIT: usize = 25_000;
const START_MS: usize = 1_700_000_000_000;

/// Nothing is evicted, so nothing is read back. It counts the changelogs' records and bytes.
struct NoStorage(Arc<[AtomicUsize; 2]>);

impl Storage for NoStorage {
    fn open(&mut self, _: &str, _: u32) -> Result<Arc<dyn Backend>, StoreError> {
        Ok(Arc::new(MemoryBackend::default()))
    }

    fn apply(&mut self, _: &str, _: u32, changes: &Changes) -> Result<(), StoreError> {
        self.0[0].fetch_add(changes.len(), Relaxed);
        self.0[1].fetch_add(changes.bytes(), Relaxed);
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
    let open_hops = with(fine_hops.clone(), json!({"grace": "1h"}));
    let intake = json!({"op": "aggregate", "fields": totals, "window": open_hops, "emit": "final"});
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
        ("fields, 1 h hopping by 10 s, none closing", on_stream(intake)),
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

type Input = (&'static str, Message);

fn record(topic: &'static str, key: String, value: String, time: usize) -> Input {
    let timestamp = (START_MS + time) as i64;
    (topic, Message { key: Some(key.into()), value: Some(value.into()), timestamp, ..Message::default() })
}

/// Nanoseconds, changelog records and changelog bytes for each input record.
fn measure(topology: &Json, input: impl Iterator<Item = Input>) -> [f64; 3] {
    let (topology, written) = (Topology::parse(topology).unwrap(), Arc::<[AtomicUsize; 2]>::default());
    let plan = Plan::new(&topology, &Sources::single_partition(&topology)).unwrap();
    let setup = DriverSetup {
        storage: Box::new(NoStorage(written.clone())),
        cache_bytes: usize::MAX,
        ..DriverSetup::default()
    };
    let (mut driver, mut input) = (Driver::new(Arc::new(plan), setup).unwrap(), input.peekable());
    let (mut spent, mut records) = (Duration::ZERO, 0);
    while input.peek().is_some() {
        for (topic, message) in input.by_ref().take(RECORDS_PER_COMMIT) {
            driver.append(topic, 0, message).unwrap();
            records += 1;
        }
        let started = cpu_time();
        driver.settle().unwrap();
        spent += cpu_time() - started;
        driver.take_output();
    }
    [spent.as_nanos() as usize, written[0].load(Relaxed), written[1].load(Relaxed)]
        .map(|all| all as f64 / f64::from(records))
}

fn measure_operator(nodes: &[Json], records: usize, keys: usize, per_ms: usize) -> f64 {
    let nodes = [nodes, &[json!({"id": "out", "op": "to", "from": "it", "topic": "out"})]].concat();
    let mut rng = StdRng::seed_from_u64(1);
    let input = (0..records).map(|index| {
        let (key, item) = (format!("c-{}", rng.random_range(0..keys)), rng.random_range(0..10_000));
        let (quantity, price) = (rng.random_range(1..6), f64::from(rng.random_range(8..4_000)) / 4.0);
        let value = format!(
            r#"{{"customer":"{key}","item":"item-{item}","quantity":{quantity},"price":{price:?},"note":"leave at door"}}"#
        );
        record(if index % 100 == 99 { "b" } else { "a" }, key, value, index / per_ms)
    });
    measure(&json!({"name": "bench", "nodes": nodes}), input)[0]
}

/// Orders by customer, or by their id with a payment for nine in ten.
fn measure_job(topology: &str, is_paid: bool, orders: usize) -> [f64; 3] {
    let (mut rng, mut payments) = (StdRng::seed_from_u64(1), BTreeMap::<usize, Vec<String>>::new());
    let input = (0..orders).flat_map(|index| {
        let (id, customer, time) = (format!("o-{index:09}"), format!("c-{}", rng.random_range(0..500)), 4 * index);
        let value = format!(
            r#"{{"orderId":"{id}","customerId":"{customer}","item":"item-{}","quantity":3,"priceEur":12.25,"country":"DE","channel":"web","note":"gift wrap leave at door","placedAt":{}}}"#,
            rng.random_range(0..10_000),
            START_MS + time
        );
        if is_paid && rng.random_bool(0.9) {
            payments.entry(index + rng.random_range(1..5_000)).or_default().push(id.clone());
        }
        let pay = move |id: String| {
            let value = format!(r#"{{"orderId":"{id}","amountEur":36.75,"method":"card"}}"#);
            record("job-payments", id, value, time)
        };
        let order = record("job-orders", if is_paid { id } else { customer }, value, time);
        [order].into_iter().chain(payments.remove(&index).into_iter().flatten().map(pay))
    });
    measure(&serde_json::from_str(&topology.replace("NAME", "job")).unwrap(), input)
}

fn main() {
    let (mut usual, mut keys, mut names) = (USUAL_RECORDS, USUAL_KEYS, Vec::new());
    let mut arguments = std::env::args().skip(1);
    while let Some(argument) = arguments.next() {
        let mut number = || arguments.next().and_then(|count| count.parse().ok()).expect("the flag takes a number");
        match argument.as_str() {
            "--records" => usual = number(),
            "--keys" => keys = number(),
            "--bench" => {}
            _ => names.push(argument),
        }
    }
    let is_wanted = |name: &str| names.is_empty() || names.iter().any(|wanted| name.contains(wanted));
    println!("| operator | hot key | hot key, 10x | many keys | many keys, 10x |\n| --- | --: | --: | --: | --: |");
    for (name, nodes) in jobs().into_iter().filter(|(name, _)| is_wanted(name)) {
        let sizes = [(usual, 1, 1), (10 * usual, 1, 1), (usual, keys, 1), (10 * usual, 10 * keys, 10)];
        let cells =
            sizes.map(|(records, keys, per_ms)| format!("{:.0}", measure_operator(&nodes, records, keys, per_ms)));
        println!("| {name} | {} |", cells.join(" | "));
    }
    println!("\n| job | nanoseconds | changelog records | changelog bytes |\n| --- | --: | --: | --: |");
    let whole_jobs = [
        ("hopping job", include_str!("../../bench/yardstick/topologies/hopping.json"), false),
        ("pair job", include_str!("../../bench/yardstick/topologies/pair.json"), true),
    ];
    for (name, topology, is_paid) in whole_jobs.into_iter().filter(|(name, ..)| is_wanted(name)) {
        let [nanos, records, bytes] = measure_job(topology, is_paid, 10 * usual);
        println!("| {name} | {nanos:.0} | {records:.3} | {bytes:.0} |");
    }
}
