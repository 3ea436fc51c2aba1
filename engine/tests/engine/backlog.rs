//! Several partitions, tasks that run at different speeds, and crashes: the results are those of a batch computation.

use std::collections::BTreeMap;

use millrace_codec::partition;
use millrace_engine::{DriverSetup, DropReason};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value as Json, json};

use crate::support::{Run, setup, sorted};

const SPAN_MS: i64 = 600_000;
const GRACE_MS: i64 = 10_000;

struct Sale {
    item: i64,
    amount: i64,
    time: i64,
}

/// Fills partitions of very different density, the last not at all, with records out of order within the grace.
fn preload(run: &mut Run, rng: &mut StdRng) -> Vec<Sale> {
    let mut sales = Vec::new();
    for (partition, count) in [(0, 400), (1, 40), (2, 4)] {
        for index in 0..count {
            let time = GRACE_MS + index * SPAN_MS / count - rng.random_range(0..GRACE_MS);
            let sale = Sale { item: rng.random_range(0..9), amount: rng.random_range(1..50), time };
            run.append("sales", partition, "k", json!({"item": sale.item, "amount": sale.amount}), sale.time);
            sales.push(sale);
        }
    }
    sales
}

/// Much later records of many items in one partition, which close every window once the others are found idle.
fn close_windows(run: &mut Run, rng: &mut StdRng) {
    (100..160).for_each(|item| run.append("sales", 0, "k", json!({"item": item, "amount": 0}), 10 * SPAN_MS));
    run.run_unevenly(rng, 1_500);
    (0..4).for_each(|_| _ = run.wait(1_000));
}

fn totals_by_window(sales: &[Sale], group: impl Fn(&Sale) -> i64, size: i64, advance: i64) -> Vec<Json> {
    let mut totals = BTreeMap::new();
    for sale in sales {
        for start in (0..=sale.time).step_by(advance as usize).filter(|start| start + size > sale.time) {
            *totals.entry((group(sale), start)).or_insert(0) += sale.amount;
        }
    }
    sorted(totals.into_iter().map(|((group, start), total)| json!([group, start, total])).collect())
}

fn results(run: &mut Run) -> Vec<Json> {
    let result = |record: &Json| {
        let total = record["value"].get("total").unwrap_or(&record["value"]);
        (total != 0).then(|| json!([record["key"]["key"], record["key"]["window"]["start"], total]))
    };
    sorted(run.records().iter().filter_map(result).collect())
}

fn for_each_seed(nodes: Json, config: Json, check: impl Fn(&mut Run, &[Sale], u64)) {
    let mut all = vec![json!({"id": "sales", "op": "stream", "topic": "sales"})];
    all.extend(nodes.as_array().unwrap().iter().cloned());
    all.push(json!({"id": "out", "op": "to", "from": "totals", "topic": "out"}));
    for seed in 0..8 {
        let mut rng = StdRng::seed_from_u64(seed);
        let setup = DriverSetup { cache_bytes: [0, 1 << 20][seed as usize % 2], ..setup() };
        let mut run = Run::on(&json!({"name": "backlog", "config": config, "nodes": all}), 4, setup);
        let sales = preload(&mut run, &mut rng);
        close_windows(&mut run, &mut rng);
        assert_eq!(run.dropped("totals", DropReason::Late), 0, "seed {seed}");
        check(&mut run, &sales, seed);
    }
}

#[test]
fn rekeyed_twice_into_windows_nothing_is_late() {
    let nodes = json!([
        {"id": "by-amount", "op": "selectKey", "from": "sales", "key": "value.amount + value.item"},
        {"id": "moved", "op": "repartition", "from": "by-amount", "partitions": 3},
        {"id": "by-item", "op": "groupBy", "from": "moved", "key": "value.item"},
        {"id": "totals", "op": "aggregate", "from": "by-item", "initializer": "0", "adder": "#aggValue + value.amount",
         "window": {"type": "tumbling", "size": "30s", "grace": GRACE_MS}, "emit": "final"},
    ]);
    for_each_seed(nodes, json!({}), |run, sales, seed| {
        assert_eq!(results(run), totals_by_window(sales, |sale| sale.item, 30_000, 30_000), "seed {seed}");
    });
}

#[test]
fn declared_aggregates_done_in_parts_before_the_repartition_add_up() {
    let nodes = json!([
        {"id": "by-item", "op": "groupBy", "from": "sales", "key": "value.item"},
        {"id": "totals", "op": "aggregate", "from": "by-item", "fields": {"total": {"fn": "sum", "of": "value.amount"}},
         "window": {"type": "hopping", "size": "50s", "advance": "20s", "grace": GRACE_MS}, "emit": "final"},
    ]);
    for_each_seed(nodes, json!({}), |run, sales, seed| {
        assert_eq!(results(run), totals_by_window(sales, |sale| sale.item, 50_000, 20_000), "seed {seed}");
    });
}

#[test]
fn final_results_are_in_time_for_windows_further_down() {
    let nodes = json!([
        {"id": "by-item", "op": "groupBy", "from": "sales", "key": "value.item"},
        {"id": "items", "op": "aggregate", "from": "by-item", "initializer": "0", "adder": "#aggValue + value.amount",
         "window": {"type": "tumbling", "size": "20s", "grace": GRACE_MS}, "emit": "final"},
        {"id": "closed", "op": "toStream", "from": "items"},
        {"id": "by-kind", "op": "groupBy", "from": "closed", "key": "key.key() % 2"},
        {"id": "totals", "op": "reduce", "from": "by-kind", "adder": "#aggValue + value",
         "window": {"type": "tumbling", "size": "60s", "grace": 0}, "emit": "latest"},
    ]);
    for config in [json!({}), json!({"idleTimeout": "2s"})] {
        for_each_seed(nodes.clone(), config, |run, sales, seed| {
            let latest: BTreeMap<_, _> = run.output().into_iter().map(|row| (row[0].to_string(), row)).collect();
            let rows = latest
                .values()
                .filter(|row| row[1] != 0)
                .map(|row| json!([row[0]["key"], row[0]["window"]["start"], row[1]]));
            assert_eq!(
                sorted(rows.collect()),
                totals_by_window(sales, |sale| sale.item % 2, 60_000, 60_000),
                "seed {seed}"
            );
        });
    }
}

#[test]
fn a_filter_that_drops_a_whole_partition_holds_no_window_open() {
    let mut run = Run::on(
        &json!({"name": "filtered", "nodes": [
        {"id": "in", "op": "stream", "topic": "in"},
        {"id": "kept", "op": "filter", "from": "in", "predicate": "value"},
        {"id": "all", "op": "groupBy", "from": "kept", "key": "'all'"},
        {"id": "n", "op": "count", "from": "all", "window": {"type": "tumbling", "size": 10, "grace": 0}, "emit": "final"},
        {"id": "out", "op": "to", "from": "n", "topic": "out"}]}),
        2,
        setup(),
    );
    for (partition, kept, time) in [(0, true, 1), (0, true, 2), (0, true, 50), (1, false, 5)] {
        run.append("in", partition, "k", kept.into(), time);
    }
    assert!(run.wait(0).values().is_empty());
    let waiting: Vec<_> = run.0.driver.clocks().into_iter().filter_map(|clock| clock.waiting_for).collect();
    assert_eq!(waiting, ["partition 1 before the repartition 'n'"], "the task that got no record waits for nothing");
    run.append("in", 1, "k", false.into(), 10);
    assert_eq!(run.wait(0).values(), [2]);
}

#[test]
fn a_hot_key_crosses_the_repartition_once_a_commit() {
    let topology = json!({"name": "hot", "nodes": [
        {"id": "in", "op": "stream", "topic": "in"},
        {"id": "all", "op": "groupBy", "from": "in", "key": "'all'"},
        {"id": "n", "op": "count", "from": "all", "emit": "latest"},
        {"id": "out", "op": "to", "from": "n", "topic": "out"}]});
    let mut run = Run::on(&topology, 2, setup());
    (0..500).for_each(|time| run.append("in", 0, "k", 1.into(), time));
    run.0.driver.run_task(0, usize::MAX).unwrap();
    run.0.driver.commit_task(0).unwrap();
    for reader in 2..4 {
        run.0.driver.run_task(reader, 1).unwrap();
        run.0.driver.commit_task(reader).unwrap();
    }
    assert_eq!(run.values(), [500]);
}

#[test]
fn a_rekeyed_stream_join_finds_every_pair() {
    let topology = json!({"name": "pairs", "nodes": [
        {"id": "left", "op": "stream", "topic": "left"},
        {"id": "right", "op": "stream", "topic": "right"},
        {"id": "keyed", "op": "selectKey", "from": "right", "key": "'k' + value"},
        {"id": "pairs", "op": "join", "from": ["left", "keyed"], "joiner": "#leftValue - #rightValue + #leftValue",
         "window": {"before": 0, "after": 50, "grace": 0}},
        {"id": "out", "op": "to", "from": "pairs", "topic": "out"}]});
    for seed in 0..8 {
        let mut rng = StdRng::seed_from_u64(seed);
        let mut run = Run::on(&topology, 3, setup());
        for id in 0..200 {
            let key = format!("k{id}");
            run.append("left", partition::hash(key.as_bytes()), &key, id.into(), id * 100);
            run.append("right", u32::from(id % 10 == 0), "any", id.into(), id * 100 + 50);
        }
        run.run_unevenly(&mut rng, 600);
        assert_eq!(sorted(run.values()), sorted((0..200).map(Json::from).collect()), "seed {seed}");
    }
}

#[test]
fn a_table_that_is_still_loading_through_a_repartition_is_not_missed() {
    let topology = json!({"name": "lookup", "nodes": [
        {"id": "orders", "op": "stream", "topic": "orders"},
        {"id": "people", "op": "stream", "topic": "people"},
        {"id": "by-id", "op": "selectKey", "from": "people", "key": "value"},
        {"id": "table", "op": "toTable", "from": "by-id"},
        {"id": "joined", "op": "join", "from": ["orders", "table"], "joiner": "#rightValue"},
        {"id": "out", "op": "to", "from": "joined", "topic": "out"}]});
    for seed in 0..8 {
        let mut rng = StdRng::seed_from_u64(seed);
        let mut run = Run::on(&topology, 3, setup());
        for id in 0..100 {
            let key = format!("k{id}");
            run.append("people", id % 2, "any", key.clone().into(), 5);
            run.append("orders", partition::hash(key.as_bytes()), &key, 1.into(), 10 + i64::from(id));
        }
        // A row that is newer than every order, from a partition of its own.
        for id in 0..20 {
            run.append("people", 2, "any", format!("new{id}").into(), 9_000);
        }
        run.run_unevenly(&mut rng, 200);
        assert_eq!(run.values().len(), 100, "seed {seed}");
    }
}

#[test]
fn a_foreign_key_join_ends_at_the_join_of_the_final_tables() {
    for (seed, kind) in (0..16).zip(["inner", "left"].into_iter().cycle()) {
        let mut rng = StdRng::seed_from_u64(seed);
        let mut run = Run::on(
            &json!({"name": "fk", "nodes": [
            {"id": "left", "op": "table", "topic": "left"},
            {"id": "right", "op": "table", "topic": "right"},
            {"id": "joined", "op": "join", "from": ["left", "right"], "type": kind, "foreignKey": "value[0]",
             "joiner": "{#leftValue, #rightValue}"},
            {"id": "out", "op": "to", "from": "joined", "topic": "out"}]}),
            3,
            setup(),
        );
        let mut tables = [BTreeMap::new(), BTreeMap::new()];
        for time in 0..200 {
            let (side, name) = (rng.random_range(0..2), |rng: &mut StdRng| format!("k{}", rng.random_range(0..6)));
            let (key, named) = (name(&mut rng), Some(name(&mut rng)).filter(|_| rng.random_bool(0.8)));
            let value = if rng.random_bool(0.25) { Json::Null } else { json!([named, time]) };
            run.append(["left", "right"][side], partition::hash(key.as_bytes()), &key, value.clone(), time);
            tables[side].insert(key, value);
        }
        run.run_unevenly(&mut rng, 300);
        let mut joined: BTreeMap<_, _> =
            run.output().into_iter().map(|row| (row[0].as_str().unwrap().to_owned(), row[1].clone())).collect();
        joined.retain(|_, value| !value.is_null());
        let expected = tables[0].iter().filter(|(_, left)| !left.is_null()).filter_map(|(key, left)| {
            let right = left[0].as_str().and_then(|named| tables[1].get(named)).unwrap_or(&Json::Null);
            (kind == "left" || !right.is_null()).then(|| (key.clone(), json!([left, right])))
        });
        assert_eq!(joined, expected.collect(), "seed {seed}");
    }
}

#[test]
fn a_versioned_table_keeps_the_history_that_a_slow_partition_of_a_rekeyed_stream_needs() {
    let topology = json!({"name": "rates", "nodes": [
        {"id": "orders", "op": "stream", "topic": "orders"},
        {"id": "keyed", "op": "selectKey", "from": "orders", "key": "'eur'"},
        {"id": "rates", "op": "table", "topic": "rates", "history": 50},
        {"id": "priced", "op": "join", "from": ["keyed", "rates"], "joiner": "#leftValue - #rightValue"},
        {"id": "out", "op": "to", "from": "priced", "topic": "out"}]});
    for seed in 0..8 {
        let mut run = Run::on(&topology, 2, setup());
        for time in (0..3_000).step_by(10) {
            run.append("rates", partition::hash(b"eur"), "eur", time.into(), time);
            run.append("orders", u32::from(time % 500 == 0), "any", time.into(), time + 5);
        }
        run.run_unevenly(&mut StdRng::seed_from_u64(seed), 400);
        assert_eq!(run.values(), [0; 300], "seed {seed}");
    }
}
