//! What depends on a table's earlier rows.

use millrace_engine::DropReason;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value as Json, json};

use crate::support::{Run, around, ending_in_it, restart_all};

fn run(nodes: Json) -> Run {
    Run::new(&ending_in_it(nodes, json!({})))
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
fn a_row_leaves_the_group_that_a_changing_header_its_offset_or_chance_named() {
    for key in ["#headers['region']", "#offset", "T(Math).random()"] {
        let mut run = run(json!([
            {"id": "rows", "op": "table", "topic": "rows"},
            {"id": "groups", "op": "groupBy", "from": "rows", "key": key},
            {"id": "it", "op": "count", "from": "groups"},
        ]));
        for (region, value) in [("eu", json!(1)), ("us", json!(2)), ("asia", Json::Null)] {
            send_from(&mut run, region, value);
            restart_all(&mut run.0.driver);
        }
        let output = run.output();
        assert_eq!(output.iter().map(|row| row[1].clone()).collect::<Vec<_>>(), [1, 0, 1, 0], "{key}");
        assert_eq!((&output[0][0], &output[2][0]), (&output[1][0], &output[3][0]), "{key}");
    }
}

#[test]
fn declared_fields_take_a_row_out_by_its_own_headers() {
    let mut run = run(json!([
        {"id": "rows", "op": "table", "topic": "rows"},
        {"id": "groups", "op": "groupBy", "from": "rows", "key": "'all'"},
        {"id": "it", "op": "aggregate", "from": "groups",
         "fields": {"eu": {"fn": "sum", "where": "#headers['region'] == 'eu'"}}},
    ]));
    for (region, value) in [("eu", 1), ("us", 2), ("eu", 4), ("eu", 8)] {
        send_from(&mut run, region, value.into());
        restart_all(&mut run.0.driver);
    }
    assert_eq!(run.values(), [1, 0, 4, 8].map(|sum| json!({"eu": sum})));
}

#[test]
fn a_foreign_key_may_be_a_header_and_its_joiner_sees_those_of_the_change() {
    let mut run = run(json!([
        {"id": "rows", "op": "table", "topic": "rows"},
        {"id": "regions", "op": "table", "topic": "regions"},
        {"id": "it", "op": "join", "from": ["rows", "regions"], "foreignKey": "#headers['region']",
         "joiner": "{#rightValue, #headers['region']}"},
    ]));
    run.send("regions", "eu", 1, 0).send("regions", "us", 2, 0);
    ["eu", "us"].into_iter().for_each(|region| send_from(&mut run, region, 0.into()));
    restart_all(&mut run.0.driver);
    run.send("regions", "eu", 3, 0).send("regions", "us", 4, 0).send("rows", "a", (), 0).send("regions", "us", 5, 0);
    assert_eq!(Json::from(run.values()), json!([[1, "eu"], [2, "us"], [4, null], null]));
}

#[test]
fn a_version_that_fails_a_filter_is_superseded_past_other_nodes() {
    for key_format in ["string", "json"] {
        let mut run = run(json!([
            {"id": "in", "op": "stream", "topic": "in", "keyFormat": key_format},
            {"id": "rows", "op": "table", "topic": "rows", "history": 100, "keyFormat": key_format},
            {"id": "big", "op": "filter", "from": "rows", "predicate": "value > 9"},
            {"id": "twice", "op": "mapValues", "from": "big", "value": "2 * value"},
            {"id": "small", "op": "filter", "from": "twice", "predicate": "value < 999"},
            {"id": "more", "op": "mapValues", "from": "small", "value": "value + 1"},
            {"id": "seen", "op": "to", "from": "more", "topic": "out"},
            {"id": "it", "op": "join", "from": ["in", "more"], "type": "left", "joiner": "#rightValue ?: 'none'"},
        ]));
        run.send("rows", "a", 1, 20).send("rows", "a", 50, 10).send("in", "a", 0, 25).send("in", "a", 0, 15);
        assert_eq!(Json::from(run.values()), json!([101, "none", 101]));
        assert_eq!([run.dropped("big", DropReason::Filtered), run.dropped("small", DropReason::Filtered)], [1, 0]);
    }
}

fn sum_of_rows() -> Run {
    run(json!([
        {"id": "rows", "op": "table", "topic": "rows"},
        {"id": "groups", "op": "groupBy", "from": "rows", "key": "'all'"},
        {"id": "it", "op": "aggregate", "from": "groups", "fields": {"sum": {"fn": "sum"}, "avg": {"fn": "avg"}}},
    ]))
}

#[test]
fn a_deleted_row_leaves_neither_rounding_error_nor_its_type_in_a_sum() {
    let mut run = sum_of_rows();
    run.send("rows", "a", 1, 0).send("rows", "b", 1e20, 0).send("rows", "c", 0.1, 0).send("rows", "b", (), 0);
    restart_all(&mut run.0.driver);
    run.send("rows", "c", (), 0);
    assert_eq!(run.values()[3..], [json!({"sum": 1.1, "avg": 0.55}), json!({"sum": 1, "avg": 1.0})]);
}

#[test]
fn a_sum_of_rows_is_always_the_nearest_double_to_their_exact_sum() {
    let (mut run, mut rng, mut rows) = (sum_of_rows(), StdRng::seed_from_u64(1), [0_i128; 6]);
    for turn in 0..600 {
        let row = rng.random_range(0..rows.len());
        rows[row] = i128::from(rng.random_range(-8..8)) << [0, 1, 52, 53, 54, 107, 120][rng.random_range(0..7)];
        run.send("rows", &row.to_string(), rows[row] as f64, 0);
        if turn % 7 == 0 {
            restart_all(&mut run.0.driver);
        }
        let sum = run.0.take_output().next().unwrap().value.as_map().unwrap().get("sum").unwrap().as_double();
        assert_eq!(sum, Some(rows.iter().sum::<i128>() as f64), "{rows:?}");
    }
}

#[test]
fn a_mean_of_integers_whose_sum_outgrows_64_bits_is_still_found() {
    for source in ["stream", "table"] {
        let mut run = run(json!([
            {"id": "rows", "op": source, "topic": "rows"},
            {"id": "groups", "op": "groupBy", "from": "rows", "key": "'all'"},
            {"id": "it", "op": "aggregate", "from": "groups", "fields": {"avg": {"fn": "avg"}}},
        ]));
        run.send("rows", "a", 1_i64 << 62, 0).send("rows", "b", 1_i64 << 62, 0);
        let means = run.values();
        assert_eq!(means[1], means[0], "{source}");
    }
}

#[test]
fn a_row_deleted_at_the_timestamp_at_which_it_began_ends_no_older_version() {
    for table in ["rows", "same"] {
        let mut run = run(json!([
            {"id": "in", "op": "stream", "topic": "in"},
            {"id": "rows", "op": "table", "topic": "rows", "history": 30},
            {"id": "same", "op": "mapValues", "from": "rows", "value": "value"},
            {"id": "it", "op": "join", "from": ["in", table], "type": "left", "joiner": "#rightValue"},
        ]));
        run.send("rows", "b", 1, 95);
        for key in ["a", "b"] {
            run.send("rows", key, 4, 105).send("rows", key, (), 105).send("rows", key, 6, 100).send("in", key, 0, 130);
        }
        run.send("rows", "c", 0, 500).send("in", "a", 0, 500);
        assert_eq!(Json::from(run.values()), json!([6, null, 6]), "{table}");
    }
}
