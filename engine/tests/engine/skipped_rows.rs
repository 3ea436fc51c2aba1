//! A table's change that fails after it can no longer be undone counts as if it had never been made.

use std::collections::BTreeMap;

use millrace_engine::{DriverSetup, DropReason};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value as Json, json};

use crate::support::{Run, ending_in_it, restart_all, setup};

#[test]
fn an_aggregate_holds_each_rows_last_value_that_it_could_take() {
    let folds = [
        json!({"op": "aggregate", "fields": {"sum": {"fn": "sum"}}}),
        json!({"op": "aggregate", "initializer": "{'sum': 0}", "adder": "{'sum': #aggValue.sum + value / 1}",
               "subtractor": "{'sum': #aggValue.sum - value}"}),
    ];
    for (seed, mut fold) in (0..12).zip(folds.into_iter().cycle()) {
        (fold["id"], fold["from"]) = ("it".into(), "groups".into());
        let nodes = json!([
            {"id": "rows", "op": "table", "topic": "rows"},
            {"id": "groups", "op": "groupBy", "from": "rows", "key": "value[0]", "value": "value[1]"},
            fold,
        ]);
        let topology = ending_in_it(nodes, json!({"onError": if seed < 6 { "skip" } else { "deadLetter" }}));
        let mut run = Run::on(&topology, 2, DriverSetup { cache_bytes: (seed as usize % 3) << 20, ..setup() });
        let (mut rng, mut taken, mut sums) = (StdRng::seed_from_u64(seed), BTreeMap::new(), BTreeMap::new());
        for _ in 0..80 {
            let (key, group) = (["a", "b", "c"][rng.random_range(0..3)], ["x", "y"][rng.random_range(0..2)]);
            let (number, kind) = (rng.random_range(1..1_000), rng.random_range(0..4));
            taken.retain(|&(row, old_group), _| row != key || old_group == group && kind != 0);
            match kind {
                0 => run.send("rows", key, (), 0),
                1 => run.send("rows", key, json!([group, "bad"]), 0),
                _ => {
                    taken.insert((key, group), number);
                    run.send("rows", key, json!([group, number]), 0)
                }
            };
            if rng.random_bool(0.2) {
                restart_all(&mut run.0.driver);
            }
            for record in run.records().iter().filter(|record| record["topic"] == "out") {
                sums.insert(record["key"].as_str().unwrap().to_owned(), record["value"]["sum"].as_i64().unwrap_or(0));
            }
            for group in ["x", "y"] {
                let expected: i64 = taken.iter().filter(|((_, of), _)| *of == group).map(|(_, number)| number).sum();
                assert_eq!(sums.get(group).copied().unwrap_or(0), expected, "seed {seed}");
            }
        }
    }
}

/// Counts the rows of the table `rows` by `100 / value`, which fails on 0.
fn count_after(mut nodes: Json) -> Run {
    nodes.as_array_mut().unwrap().extend([
        json!({"id": "groups", "op": "groupBy", "from": "rows", "key": "100 / value"}),
        json!({"id": "it", "op": "count", "from": "groups"}),
    ]);
    Run::new(&ending_in_it(nodes, json!({"onError": "skip"})))
}

#[test]
fn an_update_that_fails_when_it_is_released_is_not_taken_out_later() {
    let held = [
        json!([{"id": "in", "op": "table", "topic": "in"}, {"id": "rows", "op": "suppress", "from": "in", "until": 0}]),
        json!([{"id": "in", "op": "stream", "topic": "in"},
               {"id": "rows", "op": "reduce", "from": "in", "adder": "value", "emit": "latest"}]),
    ];
    for nodes in held {
        let mut run = count_after(nodes);
        for value in [50, 0, 0, 25] {
            run.send("in", "a", value, 0);
            restart_all(&mut run.0.driver);
        }
        assert_eq!(Json::from(run.output()), json!([[2, 1, 0], [2, 0, 0], [4, 1, 0]]));
        assert_eq!(run.dropped("groups", DropReason::Skipped), 2);
    }
}

#[test]
fn a_row_whose_expiry_failed_is_not_counted_twice_when_it_comes_back() {
    let mut run = count_after(json!([
        {"id": "rows", "op": "table", "topic": "in", "ttl": 10},
        {"id": "changes", "op": "toStream", "from": "rows"},
        {"id": "fussy", "op": "selectKey", "from": "changes", "key": "value + 1"},
        {"id": "other", "op": "to", "from": "fussy", "topic": "other"},
    ]));
    run.send("in", "a", 50, 0).send("in", "b", 25, 20).send("in", "a", 50, 21);
    let counts = run.records().into_iter().filter(|record| record["topic"] == "out" && record["key"] == 2);
    assert_eq!(counts.map(|record| record["value"].clone()).collect::<Vec<_>>(), [1, 1]);
    assert_eq!(run.dropped("fussy", DropReason::Skipped), 1);
}
