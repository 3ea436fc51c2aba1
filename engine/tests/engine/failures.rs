//! Records that fail.

use millrace_codec::partition;
use millrace_engine::files::PlayError;
use millrace_engine::{DriverSetup, DropReason, Halt, Message};
use serde_json::{Value as Json, json};

use crate::support::{Run, WALL_MS, around, restart_all, setup};

fn failure(outcome: Result<(), PlayError>) -> millrace_engine::RecordFailure {
    match outcome {
        Err(PlayError::Halt(Halt::Record(failure))) => failure,
        other => panic!("{other:?}"),
    }
}

/// Sums values, and then divides by the sum, so a failure comes after a change of state.
fn dividing(on_error: &str, aggregate: Json) -> Json {
    let mut sum = json!({"op": "reduce", "adder": "#aggValue + value"});
    sum.as_object_mut().unwrap().extend(aggregate.as_object().unwrap().clone());
    let mut topology = around(sum, json!({"onError": on_error}));
    topology["nodes"][2]["from"] = "share".into();
    let nodes = topology["nodes"].as_array_mut().unwrap();
    nodes.push(json!({"id": "copy", "op": "to", "from": "in", "topic": "copy"}));
    nodes.swap(1, 3);
    nodes.push(json!({"id": "share", "op": "mapValues", "from": "it", "value": "60 / value"}));
    topology
}

fn on_topic(run: &mut Run, topic: &str) -> Vec<Json> {
    run.records().into_iter().filter(|record| record["topic"] == topic).collect()
}

#[test]
fn a_failure_stops_before_the_record_and_leaves_nothing_of_it() {
    let mut run = Run::new(&dividing("fail", json!({})));
    run.send("in", "a", 2, 0);
    let failure = failure(run.try_play(json!({"topic": "in", "key": "a", "value": -2})));
    assert_eq!((failure.node.as_str(), failure.at), ("share", Some((0, 1))));
    assert_eq!(run.values(), [2, 30]);
    restart_all(&mut run.0.driver);
    assert_eq!(run.0.driver.settle(), Err(Halt::Record(failure)));
}

#[test]
fn a_skipped_record_leaves_no_state_or_output() {
    let mut run = Run::new(&dividing("skip", json!({})));
    assert_eq!(run.send("in", "a", 2, 0).send("in", "a", -2, 0).send("in", "a", 1, 0).values(), [2, 30, 1, 20]);
    assert_eq!(run.dropped("share", DropReason::Skipped), 1);
}

#[test]
fn a_dead_letter_is_the_source_record_with_where_and_why() {
    let mut run = Run::new(&dividing("deadLetter", json!({})));
    let mut headers = millrace_engine::Headers::default();
    headers.push(b"trace", Some(b"t1"));
    let message = Message { key: Some(b"a".into()), value: Some(b"{oops".into()), timestamp: 7, headers };
    run.0.driver.pipe("in", message.clone()).unwrap();
    let [letter] = run.0.driver.take_output().try_into().unwrap();
    assert_eq!(
        (letter.topic.as_str(), &letter.message.key, &letter.message.value),
        ("test-dlq", &message.key, &message.value)
    );
    let headers = serde_json::to_value(letter.message.headers.to_value()).unwrap();
    for (name, value) in
        [("trace", "t1"), ("millrace.node", "in"), ("__streams.errors.topic", "in"), ("__streams.errors.offset", "0")]
    {
        assert_eq!(headers[name], value);
    }
    assert!(headers["__streams.errors.message"].as_str().unwrap().starts_with("cannot read the value"));
}

#[test]
fn a_held_result_that_fails_does_not_take_the_record_that_released_it() {
    let window = json!({"window": {"type": "tumbling", "size": 10, "grace": 0}, "emit": "final"});
    let mut run = Run::new(&dividing("deadLetter", window));
    run.send("in", "a", 0, 1).send("in", "b", 3, 2).send("in", "a", 4, 10);
    let letters = on_topic(&mut run, "test-dlq");
    assert_eq!(letters.len(), 1);
    assert_eq!(
        (&letters[0]["key"], &letters[0]["value"]),
        (&json!({"key": "a", "window": {"start": 0, "end": 10}}), &json!(0))
    );
    assert_eq!(on_topic(run.send("in", "a", 1, 20), "out")[0]["value"], 15);
}

#[test]
fn an_update_that_fails_when_it_is_flushed_is_kept_across_a_restart() {
    let mut run = Run::new(&dividing("fail", json!({"emit": "latest"})));
    assert_eq!(failure(run.try_play(json!({"topic": "in", "key": "a", "value": 0}))).node, "share");
    restart_all(&mut run.0.driver);
    assert!(matches!(run.0.driver.settle(), Err(Halt::Record(failure)) if failure.node == "share"));
}

#[test]
fn a_record_from_the_future_closes_nothing() {
    let count = json!({"op": "count", "window": {"type": "tumbling", "size": 10, "grace": 0}, "emit": "final"});
    let mut run = Run::new(&around(count.clone(), json!({"onError": "skip"})));
    assert!(
        run.send("in", "a", 1, 1).send("in", "a", 1, WALL_MS + 3_600_001).send("in", "a", 1, 2).values().is_empty()
    );
    assert_eq!(run.send("in", "a", 1, WALL_MS + 3_600_000).values(), [2]);

    let mut run = Run::new(&around(count, json!({"maxFuture": null})));
    assert_eq!(run.send("in", "a", 1, 1).send("in", "a", 1, i64::MAX).values()[0], 1);
    assert_eq!(Run::new(&around(json!({"op": "count"}), json!({}))).send("in", "a", 1, i64::MAX).values(), [1]);
}

#[test]
fn the_greatest_timestamps_and_spans_overflow_nothing() {
    let span = "36500d";
    for window in [
        json!({"type": "hopping", "size": span, "advance": "10000d", "grace": span}),
        json!({"type": "sliding", "size": span, "grace": span}),
        json!({"type": "session", "gap": span, "grace": span}),
        json!({"type": "calendar", "unit": "year", "zone": "Asia/Tokyo", "grace": span}),
    ] {
        for emit in ["every", "final"] {
            let config = json!({"maxFuture": null, "onError": "skip", "idleTimeout": "1s"});
            let mut run = Run::new(&around(json!({"op": "count", "window": window, "emit": emit}), config));
            run.send("in", "a", 1, 0).send("in", "a", 1, i64::MAX - 1).send("in", "a", 1, i64::MAX).wait(5_000);
            assert_eq!(run.0.driver.counts()[0].records_in, 3);
        }
    }
}

#[test]
fn state_or_output_that_kafka_could_not_take_fails_its_record() {
    let list = json!({"op": "aggregate", "initializer": "{}", "adder": "#aggValue.plus(value)", "emit": "latest"});
    let mut run =
        Run::on(&around(list, json!({"onError": "skip"})), 1, DriverSetup { max_record_bytes: 1_000, ..setup() });
    run.send("in", "a", "x", 0).send("in", "a", "y".repeat(1_000), 0).send("in", "a", "z", 0);
    assert_eq!(run.values(), [json!(["x"]), json!(["x", "z"])]);

    let twice = around(json!({"op": "mapValues", "value": "value + value"}), json!({}));
    let mut run = Run::on(&twice, 1, DriverSetup { max_record_bytes: 1_000, ..setup() });
    let failure = failure(run.try_play(json!({"topic": "in", "value": "y".repeat(600)})));
    assert!(failure.node == "out" && failure.cause.contains("1202 bytes"), "{failure}");
}

#[test]
fn a_misplaced_key_stops_a_join_whatever_on_error_says_but_not_an_aggregate() {
    let wrong = partition::hash(b"a") + 1;
    let mut run = Run::on(
        &json!({"name": "joined", "config": {"onError": "skip"}, "nodes": [
        {"id": "left", "op": "stream", "topic": "left"},
        {"id": "right", "op": "table", "topic": "right"},
        {"id": "joined", "op": "join", "from": ["left", "right"], "joiner": "1"},
        {"id": "out", "op": "to", "from": "joined", "topic": "out"}]}),
        2,
        setup(),
    );
    run.append("left", wrong, "a", 1.into(), 0);
    assert!(matches!(run.0.driver.settle(), Err(Halt::Record(failure)) if failure.cause.contains("trustPartitioning")));

    let mut run = Run::on(&around(json!({"op": "count"}), json!({})), 2, setup());
    run.append("in", wrong, "a", 1.into(), 0);
    assert_eq!(run.wait(0).values(), [1]);
}

#[test]
fn a_tombstone_passes_what_cannot_read_it_and_is_dropped_by_groups() {
    for node in [
        json!({"op": "mapValues", "value": "value.n"}),
        json!({"op": "filter", "predicate": "value.n > 1"}),
        json!({"op": "filterNot", "predicate": "value.n > 1"}),
        json!({"op": "peek", "message": "value.n"}),
    ] {
        assert_eq!(Run::new(&around(node, json!({}))).send("in", "a", (), 0).values(), [Json::Null]);
    }
    let window = json!({"type": "tumbling", "size": 10, "grace": 0});
    let sum = json!({"op": "aggregate", "initializer": "0", "adder": "#aggValue + value.n", "window": window});
    let mut run = Run::new(&around(sum, json!({})));
    assert_eq!(run.send("in", "a", (), 99).send("in", "a", json!({"n": 2}), 0).values(), [2]);
    assert_eq!(run.dropped("it", DropReason::NullValue), 1);

    let mut run = Run::new(&around(json!({"op": "selectKey", "key": "value.n"}), json!({})));
    assert!(failure(run.try_play(json!({"topic": "in", "value": null}))).cause.contains("?."));
}

#[test]
fn an_unchanged_key_keeps_its_bytes_through_state() {
    for (format, key) in [("json", &b"{ \"b\": 1.50, \"a\": 2 }"[..]), ("void", b"anything")] {
        let mut topology = around(json!({"op": "repartition"}), json!({}));
        if format == "json" {
            topology = around(json!({"op": "count", "emit": "latest"}), json!({}));
        }
        topology["nodes"][0]["keyFormat"] = format.into();
        let mut driver = crate::support::driver(&topology, 2, setup());
        driver.pipe("in", Message { key: Some(key.into()), value: Some(b"1".into()), ..Message::default() }).unwrap();
        assert_eq!(driver.take_output()[0].message.key.as_deref(), Some(key));
    }
}

#[test]
fn closing_more_windows_than_fit_one_batch_loses_none() {
    let count = json!({"op": "count", "window": {"type": "tumbling", "size": 10, "grace": 0}, "emit": "final"});
    let mut run = Run::new(&around(count, json!({})));
    (0..9_000).for_each(|key| run.append("in", 0, &key.to_string(), 1.into(), 0));
    run.wait(0).append("in", 0, "later", 1.into(), 10);
    run.0.driver.run_task(0, 1).unwrap();
    run.0.driver.commit_task(0).unwrap();
    let first = run.values().len();
    restart_all(&mut run.0.driver);
    assert!(first < 9_000);
    assert_eq!(first + run.wait(0).values().len(), 9_000);
}

#[test]
fn a_column_that_debezium_left_out_comes_from_the_stored_row_or_fails() {
    let change = |note: &str| json!({"op": "u", "after": {"id": 1, "note": note}});
    for (op, trusted, notes) in
        [("table", true, vec!["long"; 2]), ("table", false, vec!["long"; 2]), ("stream", true, vec!["long"])]
    {
        let mut topology = around(json!({"op": "mapValues", "value": "value.note"}), json!({"onError": "skip"}));
        topology["nodes"][0] =
            json!({"id": "in", "op": op, "topic": "in", "valueFormat": "debezium", "trustPartitioning": trusted});
        let mut run = Run::on(&topology, 2, setup());
        let unavailable = change("__debezium_unavailable_value");
        run.send("in", "a", unavailable.clone(), 0).send("in", "a", change("long"), 0).send("in", "a", unavailable, 0);
        assert_eq!(run.send("in", "a", json!({"op": "m"}), 0).values(), notes);
        assert_eq!(
            [DropReason::Skipped, DropReason::NotData].map(|reason| run.dropped("in", reason)),
            [3 - notes.len() as u64, 1]
        );
    }
}

#[test]
fn a_value_that_cannot_be_compared_fails_alone_and_not_with_its_hopping_windows() {
    let window = json!({"type": "hopping", "size": 30, "advance": 10, "grace": 0});
    let max = json!({"op": "aggregate", "fields": {"max": {"fn": "max"}}, "window": window, "emit": "final"});
    let mut run = Run::new(&around(max, json!({"onError": "skip"})));
    run.send("in", "a", 1, 105).send("in", "a", "x", 115).send("in", "a", 2, 125).send("in", "b", 0, 200);
    assert_eq!(run.values(), [1, 1, 2, 2, 2].map(|max| json!({"max": max})));
    assert_eq!(run.dropped("it", DropReason::Skipped), 1);
}
