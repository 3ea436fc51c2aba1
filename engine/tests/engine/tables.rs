//! What depends on a table's earlier rows.

use millrace_engine::DropReason;
use millrace_expr::Functions;
use millrace_topology::Validated;
use serde_json::{Value as Json, json};

use crate::support::{Run, around, restart_all};

/// The nodes, and a sink after the one called `it`.
fn run(mut nodes: Json) -> Run {
    nodes.as_array_mut().unwrap().push(json!({"id": "out", "op": "to", "from": "it", "topic": "out"}));
    Run::new(&json!({"name": "test", "nodes": nodes}))
}

fn send_from(run: &mut Run, region: &str, value: Json) {
    run.try_play(json!({"topic": "rows", "key": "a", "value": value, "headers": {"region": region}})).unwrap();
}

#[test]
fn a_filter_on_headers_deletes_just_the_rows_that_it_gave() {
    let mut run = run(json!([
        {"id": "rows", "op": "table", "topic": "rows"},
        {"id": "it", "op": "filter", "from": "rows", "predicate": "#headers['region'].startsWith('eu')"},
    ]));
    for (region, value) in [("us", 1), ("eu", 2), ("eu", 3), ("us", 4), ("us", 5), ("eu", 6)] {
        send_from(&mut run, region, value.into());
        restart_all(&mut run.0.driver);
    }
    run.send("rows", "a", (), 0).send("rows", "a", (), 0);
    assert_eq!(Json::from(run.values()), json!([2, 3, null, 6, null]));
    assert_eq!(run.dropped("it", DropReason::Filtered), 3);
}

#[test]
fn a_row_leaves_the_group_that_its_topic_or_a_steady_header_named() {
    for key in ["#topic", "#headers['region']"] {
        let mut run = run(json!([
            {"id": "rows", "op": "table", "topic": "rows"},
            {"id": "groups", "op": "groupBy", "from": "rows", "key": key},
            {"id": "it", "op": "count", "from": "groups"},
        ]));
        [json!(1), json!(2), Json::Null].into_iter().for_each(|value| send_from(&mut run, "eu", value));
        assert_eq!(run.values(), [1, 1, 0], "{key}");
    }
}

#[test]
fn declared_fields_take_a_row_out_by_its_own_timestamp() {
    let fields = json!({"sum": {"fn": "sum", "of": "#timestamp"}, "early": {"fn": "count", "where": "#timestamp < 5"}});
    let mut run = run(json!([
        {"id": "rows", "op": "table", "topic": "rows"},
        {"id": "groups", "op": "groupBy", "from": "rows", "key": "'all'"},
        {"id": "it", "op": "aggregate", "from": "groups", "fields": fields},
    ]));
    run.send("rows", "a", 1, 1).send("rows", "b", 1, 2).send("rows", "a", 1, 10).send("rows", "a", (), 30);
    assert_eq!(run.values()[2..], [json!({"sum": 12, "early": 1}), json!({"sum": 2, "early": 1})]);
}

#[test]
fn a_version_that_fails_a_filter_ends_an_older_one_that_comes_after_it() {
    let mut run = run(json!([
        {"id": "in", "op": "stream", "topic": "in"},
        {"id": "rows", "op": "table", "topic": "rows", "history": 100},
        {"id": "big", "op": "filter", "from": "rows", "predicate": "value > 9"},
        {"id": "it", "op": "join", "from": ["in", "big"], "type": "left", "joiner": "#rightValue"},
    ]));
    run.send("rows", "a", 1, 20).send("rows", "a", 50, 10).send("in", "a", 0, 25).send("in", "a", 0, 15);
    assert_eq!(Json::from(run.values()), json!([null, 50]));
    assert_eq!(run.dropped("big", DropReason::Filtered), 1);
}

#[test]
fn a_key_in_the_windowed_format_is_shown_with_its_end() {
    let count = json!({"op": "count", "window": {"type": "tumbling", "size": 10, "grace": 0}});
    let mut topology = around(count, json!({}));
    topology["nodes"][2]["keyFormat"] = json!({"type": "windowed", "inner": "string"});
    let records = Run::new(&topology).send("in", "a", 1, 13).records();
    assert_eq!(records[0]["key"], json!({"key": "a", "window": {"start": 10, "end": 20}}));
}

#[test]
fn metadata_that_a_stored_row_lacks_is_warned_of() {
    let topology = json!({"name": "test", "nodes": [
        {"id": "rows", "op": "table", "topic": "rows"},
        {"id": "others", "op": "table", "topic": "others"},
        {"id": "groups", "op": "groupBy", "from": "rows", "key": "#headers['region']"},
        {"id": "n", "op": "aggregate", "from": "groups", "fields": {"n": {"fn": "count", "of": "#headers['id']"}}},
        {"id": "j", "op": "join", "from": ["rows", "others"], "foreignKey": "#headers['id']", "joiner": "#rightValue"},
    ]});
    let validated = Validated::new(&topology, &Functions::default());
    assert!(validated.is_valid());
    assert_eq!(validated.diagnostics.iter().filter(|diagnostic| diagnostic.code == "unstored-metadata").count(), 3);
}
