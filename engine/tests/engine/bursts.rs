//! What one record sets off goes out over many commits, in order and once, with crashes between them.

use serde_json::{Value as Json, json};

use crate::support::{Run, around, ending_in_it};

const ROWS: usize = 13_000;
/// The record, the rest of the run and the seal each have a burst.
const MAX_BATCH: usize = 3 * 4_096;

/// Gives `ROWS` records to `in`, each with its own key. Then gives the last record, and returns all that follows.
fn set_off(topology: &Json, (topic, key): (&str, &str)) -> Vec<Json> {
    let mut run = Run::new(topology);
    (0..ROWS).for_each(|row| run.append("in", 0, &format!("k{row:05}"), "parent".into(), 0));
    run.wait(0).0.take_output().for_each(drop);
    run.append(topic, 0, key, "last".into(), 1_000);
    let (mut output, mut is_settled) = (Vec::new(), false);
    while !std::mem::replace(&mut is_settled, true) {
        for task in 0..run.0.driver.task_count() {
            is_settled &= run.0.driver.run_task(task, MAX_BATCH).unwrap();
            run.0.driver.commit_task(task).unwrap();
            run.0.driver.restart_task(task).unwrap();
            let batch = run.output();
            assert!(batch.len() <= MAX_BATCH, "{} records in one commit", batch.len());
            is_settled &= batch.is_empty();
            output.extend(batch);
        }
    }
    output
}

fn each_row(value: Json, timestamp: i64) -> impl Iterator<Item = Json> {
    (0..ROWS).map(move |row| json!([format!("k{row:05}"), value, timestamp]))
}

#[test]
fn rows_expire_before_the_record_that_moved_the_clock() {
    for (op, value) in [("toTable", json!("last")), ("count", json!(1))] {
        let output = set_off(&around(json!({"op": op, "ttl": 10}), json!({})), ("in", "k12999"));
        assert!(output.into_iter().eq(each_row(Json::Null, 10).chain([json!(["k12999", value, 1_000])])), "{op}");
    }
}

#[test]
fn timers_run_before_the_record_that_moved_the_clock_which_keeps_its_offset() {
    let process = json!({"op": "process", "onRecord": "{'timer': #timestamp + 10, 'emit': {#offset}}", "onTimer": "{'emit': {0}}"});
    let output = set_off(&around(process, json!({})), ("in", "z"));
    assert!(output.into_iter().eq(each_row(0.into(), 10).chain([json!(["z", ROWS, 1_000])])));
}

#[test]
fn an_outer_join_releases_its_unmatched_records() {
    let nodes = json!([
        {"id": "in", "op": "stream", "topic": "in"},
        {"id": "right", "op": "stream", "topic": "right"},
        {"id": "it", "op": "join", "from": ["in", "right"], "type": "outer", "joiner": "#leftValue",
         "window": {"before": 0, "after": 10, "grace": 0}},
    ]);
    let output = set_off(&ending_in_it(nodes, json!({})), ("right", "z"));
    assert!(output.into_iter().eq(each_row("parent".into(), 0)));
}

#[test]
fn a_foreign_keys_row_reaches_every_row_that_names_it() {
    let nodes = json!([
        {"id": "in", "op": "table", "topic": "in"},
        {"id": "right", "op": "table", "topic": "right"},
        {"id": "it", "op": "join", "from": ["in", "right"], "foreignKey": "value", "joiner": "#rightValue"},
    ]);
    let topology = ending_in_it(nodes, json!({}));
    assert!(set_off(&topology, ("right", "parent")).into_iter().eq(each_row("last".into(), 1_000)));

    // A burst also ends by size: 300 answers of 100 kB do not fit one.
    let mut run = Run::new(&topology);
    (0..300).for_each(|row| run.append("in", 0, &row.to_string(), "parent".into(), 0));
    run.wait(0).append("right", 0, "parent", "x".repeat(100_000).into(), 1);
    for task in [1, 0] {
        run.0.driver.run_task(task, usize::MAX).unwrap();
        run.0.driver.commit_task(task).unwrap();
    }
    let first = run.0.take_output().count();
    assert!((1..150).contains(&first), "{first} answers in one commit");
    assert_eq!(first + run.wait(0).0.take_output().count(), 300);
}
