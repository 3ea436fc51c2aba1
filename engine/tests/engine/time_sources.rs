//! Backlogs lose nothing when event time is set on the way, crosses a foreign-key join, or drives timers.

use millrace_codec::partition;
use millrace_engine::DropReason;
use millrace_topology::{Plan, Sources, Topology};
use rand::SeedableRng;
use rand::rngs::StdRng;
use serde_json::{Value as Json, json};

use crate::support::{Run, around, ending_in_it, setup};

/// The nodes, and then a count of all that `timed` gives in windows of 100 ms with no grace.
fn counting(mut nodes: Json) -> Json {
    nodes.as_array_mut().unwrap().extend([
        json!({"id": "all", "op": "groupBy", "from": "timed", "key": "'all'"}),
        json!({"id": "it", "op": "count", "from": "all", "window": {"type": "tumbling", "size": 100, "grace": 0}, "emit": "final"}),
    ]);
    ending_in_it(nodes, json!({}))
}

fn restamping() -> Json {
    counting(json!([
        {"id": "in", "op": "stream", "topic": "in"},
        {"id": "kept", "op": "filter", "from": "in", "predicate": "value >= 0"},
        {"id": "timed", "op": "mapValues", "from": "kept", "value": "value", "timestamp": "value"},
    ]))
}

#[test]
fn timestamps_set_before_a_repartition_hold_the_clock_back_and_move_it() {
    // Kafka's own timestamps are far after the events in some runs, and before them in the others.
    for (seed, written_at) in (0..8).zip([1_000_000, 0].into_iter().cycle()) {
        let mut run = Run::on(&restamping(), 2, setup());
        for time in (0..=3_000).step_by(10) {
            run.append("in", u32::from(time % 500 == 0), "k", time.into(), written_at);
        }
        run.run_unevenly(&mut StdRng::seed_from_u64(seed), 400);
        (0..3).for_each(|_| _ = run.wait(1_000));
        assert_eq!(run.values(), [10; 30], "seed {seed}");
    }
}

#[test]
fn a_busy_partition_whose_records_never_get_a_new_timestamp_is_passed() {
    let mut run = Run::on(&restamping(), 2, setup());
    [5, 150].into_iter().for_each(|time| run.append("in", 0, "k", time.into(), 0));
    for _ in 0..8 {
        run.append("in", 1, "k", json!(-1), 0);
        run.wait(300);
    }
    assert_eq!(run.values(), [1]);
}

#[test]
fn event_time_read_from_the_data_after_partitions_have_mixed_is_refused() {
    let codes = |timestamp: &str, partitions| {
        let topology = Topology::parse(&counting(json!([
            {"id": "in", "op": "stream", "topic": "in"},
            {"id": "mixed", "op": "repartition", "from": "in"},
            {"id": "timed", "op": "mapValues", "from": "mixed", "value": "value", "timestamp": timestamp},
        ])))
        .unwrap();
        let mut sources = Sources::single_partition(&topology);
        sources.topics.values_mut().for_each(|topic| topic.partitions = partitions);
        Plan::new(&topology, &sources)
            .err()
            .into_iter()
            .flatten()
            .map(|error| error.code.to_string())
            .collect::<Vec<_>>()
    };
    assert_eq!(codes("value.at", 2), ["unsafe-timestamp"]);
    assert!(codes("value.at", 1).is_empty() && codes("#timestamp + 1", 2).is_empty());
}

#[test]
fn the_results_of_a_foreign_key_join_are_not_late_for_a_window() {
    let topology = counting(json!([
        {"id": "left", "op": "table", "topic": "left"},
        {"id": "right", "op": "table", "topic": "right"},
        {"id": "joined", "op": "join", "from": ["left", "right"], "foreignKey": "value", "joiner": "#rightValue"},
        {"id": "timed", "op": "toStream", "from": "joined"},
    ]));
    for seed in 0..8 {
        let mut run = Run::on(&topology, 3, setup());
        (0..7).for_each(|parent| _ = run.send("right", &format!("p{parent}"), parent, 0));
        for time in (0..=3_000).step_by(10) {
            let key = format!("k{time}");
            run.append("left", partition::hash(key.as_bytes()), &key, format!("p{}", time % 7).into(), time);
        }
        run.run_unevenly(&mut StdRng::seed_from_u64(seed), 900);
        (0..8).for_each(|_| _ = run.wait(1_000));
        assert_eq!(run.dropped("it", DropReason::Late), 0, "seed {seed}");
        assert_eq!(run.values(), [10; 30], "seed {seed}");
    }
}

#[test]
fn a_keys_timer_or_expiry_precedes_its_later_record_while_the_clock_waits_for_another_partition() {
    let process =
        json!({"op": "process", "onRecord": "{'emit': {1}, 'timer': #timestamp + 10}", "onTimer": "{'emit': {null}}"});
    for mut node in [json!({"op": "count", "ttl": 10}), json!({"op": "toTable", "ttl": 10}), process] {
        (node["id"], node["from"]) = ("it".into(), "keyed".into());
        let nodes = json!([{"id": "in", "op": "stream", "topic": "in"}, {"id": "keyed", "op": "selectKey", "from": "in", "key": "'a'"}, node]);
        let mut run = Run::on(&ending_in_it(nodes, json!({})), 2, setup());
        [1, 100].into_iter().for_each(|time| run.append("in", 0, "k", 1.into(), time));
        assert_eq!(Json::from(run.wait(0).output()), json!([["a", 1, 1], ["a", null, 11], ["a", 1, 100]]), "{node}");
    }
}

#[test]
fn deduplicate_sees_where_its_records_lay() {
    let mut run =
        Run::new(&around(json!({"op": "deduplicate", "within": 100, "by": "{#topic, #offset / 2}"}), json!({})));
    (0..4).for_each(|value| _ = run.send("in", "a", value, 0));
    assert_eq!(run.values(), [0, 2]);
}

#[test]
fn a_later_timestamp_set_for_another_window_closes_nothing_here() {
    let window = json!({"type": "tumbling", "size": 100, "grace": 0});
    let topology = counting(json!([
        {"id": "in", "op": "stream", "topic": "in"},
        {"id": "ordered", "op": "mapValues", "from": "in", "value": "1", "timestamp": "value"},
        {"id": "orders", "op": "count", "from": "ordered", "window": window, "emit": "final"},
        {"id": "timed", "op": "toStream", "from": "orders"},
        {"id": "delivered", "op": "map", "from": "in", "key": "value", "value": "1", "timestamp": "value + 9000"},
        {"id": "deliveries", "op": "count", "from": "delivered", "window": window},
    ]));
    let mut run = Run::on(&topology, 2, setup());
    (0..5).for_each(|time| _ = run.send("in", "k", 100 * time, 100 * time));
    assert_eq!(run.dropped("orders", DropReason::Late), 0);
}
