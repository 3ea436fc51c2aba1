//! Questions about committed state, over three partitions.

use millrace_engine::query::{Query, QueryError, StoreReader, merge, stores};
use millrace_statestore::Direction;
use serde_json::{Value as Json, json};

use crate::support::{Run, around, setup};

fn run_of(node: Json) -> Run {
    Run::on(&around(node, json!({})), 3, setup())
}

/// Every item, asked for two at a time.
fn ask(run: &mut Run, store: &str, query: Json) -> Vec<Json> {
    let reader = StoreReader::new(run.0.driver.plan(), store).unwrap();
    let (mut query, mut items) = (Query { limit: Some(2), ..serde_json::from_value(query).unwrap() }, Vec::new());
    loop {
        let parts = (0..reader.store().partitions)
            .map(|partition| reader.read(&query, &*run.0.driver.store(store, partition).unwrap()).unwrap());
        let page = merge(&query, parts.collect());
        assert!(page.items.len() <= 2);
        items.extend(page.items.iter().map(|item| serde_json::to_value(item).unwrap()));
        query.after = page.next;
        if query.after.is_none() {
            return items;
        }
    }
}

fn keys(items: Vec<Json>) -> Json {
    items.iter().map(|item| item["key"].clone()).collect()
}

/// Each as `[key, start, end, value]`.
fn windows(items: Vec<Json>) -> Json {
    items
        .iter()
        .map(|item| {
            json!([item["key"]["key"], item["key"]["window"]["start"], item["key"]["window"]["end"], item["value"]])
        })
        .collect()
}

#[test]
fn rows_by_key_range_and_prefix() {
    let mut run = run_of(json!({"op": "count"}));
    ["b", "ab", "a", "c", "abc", "ab", "d"].into_iter().for_each(|key| _ = run.send("in", key, 1, 5));
    assert_eq!(ask(&mut run, "it", json!({"key": "ab"})), [json!({"key": "ab", "value": 2, "timestamp": 5})]);
    assert_eq!(keys(ask(&mut run, "it", json!({}))), json!(["a", "ab", "abc", "b", "c", "d"]));
    assert_eq!(keys(ask(&mut run, "it", json!({"from": "ab", "to": "c"}))), json!(["ab", "abc", "b", "c"]));
    assert_eq!(keys(ask(&mut run, "it", json!({"prefix": "ab"}))), json!(["ab", "abc"]));
    assert_eq!(keys(ask(&mut run, "it", json!({"from": "c", "to": "a"}))), json!([]));
}

#[test]
fn keys_are_text_or_json() {
    let mut run = Run::on(
        &json!({"name": "keys", "nodes": [
        {"id": "in", "op": "stream", "topic": "in"},
        {"id": "groups", "op": "groupBy", "from": "in", "key": "value"},
        {"id": "it", "op": "count", "from": "groups"}]}),
        3,
        setup(),
    );
    [json!(7), json!("7"), json!(10), json!(-1), json!({"b": 1, "a": 2})]
        .into_iter()
        .for_each(|key| _ = run.send("in", "k", key, 0));
    assert_eq!(ask(&mut run, "it", json!({"key": "7"})).len(), 2);
    assert_eq!(keys(ask(&mut run, "it", json!({"key": "\"7\""}))), json!(["7"]));
    assert_eq!(keys(ask(&mut run, "it", json!({"key": r#"{"a": 2, "b": 1}"#}))).to_string(), r#"[{"b":1,"a":2}]"#);
    assert_eq!(keys(ask(&mut run, "it", json!({"from": "-5", "to": "10"}))), json!([-1, 7, 10]));
}

#[test]
fn open_windows_by_their_start() {
    let hopping = json!({"type": "hopping", "size": 20, "advance": 10, "grace": 15});
    for emit in ["every", "final"] {
        let mut run = run_of(json!({"op": "count", "window": hopping, "emit": emit}));
        run.send("in", "a", 1, 5)
            .send("in", "a", 1, 15)
            .send("in", "a", 1, 25)
            .send("in", "a", 1, 40)
            .send("in", "b", 1, 45);
        let all = json!([["a", 10, 30, 2], ["a", 20, 40, 1], ["a", 30, 50, 1], ["a", 40, 60, 1]]);
        assert_eq!(windows(ask(&mut run, "it", json!({"key": "a"}))), all, "{emit}");
        assert_eq!(
            windows(ask(&mut run, "it", json!({"timeFrom": 21, "timeTo": 30}))),
            json!([["a", 30, 50, 1], ["b", 30, 50, 1]])
        );
    }
}

#[test]
fn sliding_windows_and_sessions() {
    let mut run = run_of(json!({"op": "count", "window": {"type": "sliding", "size": 10, "grace": 0}}));
    run.send("in", "a", 1, 20).send("in", "a", 1, 25);
    assert_eq!(windows(ask(&mut run, "it", json!({}))), json!([["a", 15, 25, 2], ["a", 21, 31, 1]]));

    let mut run = run_of(json!({"op": "count", "window": {"type": "session", "gap": 5, "grace": 100}}));
    [10, 14, 30, 50].into_iter().for_each(|time| _ = run.send("in", "a", 1, time));
    assert_eq!(
        windows(ask(&mut run, "it", json!({"key": "a", "timeFrom": 14, "timeTo": 30}))),
        json!([["a", 10, 14, 2], ["a", 30, 30, 1]])
    );
}

#[test]
fn versions_as_of_a_time_and_global_rows() {
    let mut run = Run::on(
        &json!({"name": "tables", "nodes": [
        {"id": "rates", "op": "table", "topic": "rates", "history": 100},
        {"id": "names", "op": "globalTable", "topic": "names"}]}),
        3,
        setup(),
    );
    run.send("rates", "a", 1, 10).send("rates", "a", 3, 30).send("rates", "a", 2, 20).send("rates", "b", 9, 15).send(
        "rates",
        "b",
        (),
        25,
    );
    let values = |items: Vec<Json>| items.iter().map(|item| json!([item["value"], item["validTo"]])).collect::<Json>();
    assert_eq!(values(ask(&mut run, "rates", json!({}))), json!([[3, null]]));
    assert_eq!(values(ask(&mut run, "rates", json!({"asOf": 20}))), json!([[2, 30], [9, 25]]));
    assert_eq!(
        values(ask(&mut run, "rates", json!({"key": "a", "timeFrom": 0}))),
        json!([[1, 20], [2, 30], [3, null]])
    );
    assert_eq!(values(ask(run.send("names", "a", "Ann", 0), "names", json!({"key": "a"}))), json!([["Ann", null]]));
    assert_eq!(
        stores(run.0.driver.plan()).iter().map(|store| store.kind).collect::<Vec<_>>(),
        ["versioned", "keyValue"]
    );
}

#[test]
fn a_question_that_the_store_cannot_answer_is_refused() {
    let run = run_of(json!({"op": "count"}));
    assert!(
        matches!(StoreReader::new(run.0.driver.plan(), "in"), Err(QueryError::NoSuchStore(message)) if message.ends_with("are it"))
    );
    let reader = StoreReader::new(run.0.driver.plan(), "it").unwrap();
    for query in [
        json!({"asOf": 1}),
        json!({"timeTo": 1}),
        json!({"key": "a", "to": "b"}),
        json!({"limit": 0}),
        json!({"after": "?"}),
    ] {
        assert!(matches!(reader.check(&serde_json::from_value(query).unwrap()), Err(QueryError::BadQuery(_))));
    }
}

#[test]
fn expired_state_leaves_the_store() {
    let window = |kind: &str, field: &str| json!({"op": "count", "window": {"type": kind, field: 10, "grace": 5}});
    let joined = json!({"name": "test", "nodes": [
        {"id": "in", "op": "stream", "topic": "in"},
        {"id": "it", "op": "join", "from": ["in", "in"], "type": "outer", "joiner": "1", "window": {"before": 5, "after": 5, "grace": 5}}]});
    let nodes = [
        window("tumbling", "size"),
        window("sliding", "size"),
        window("session", "gap"),
        json!({"op": "count", "window": {"type": "hopping", "size": 10, "advance": 2, "grace": 5}, "emit": "final"}),
        json!({"op": "deduplicate", "within": 10}),
        json!({"op": "toTable", "ttl": 10}),
    ];
    let versioned = json!({"name": "test", "nodes": [{"id": "it", "op": "table", "topic": "in", "history": 10}]});
    for (topology, rows) in nodes
        .into_iter()
        .map(|node| around(node, json!({})))
        .chain([joined])
        .map(|topology| (topology, 0))
        .chain([(versioned, 7)])
    {
        let mut run = Run::new(&topology);
        (0..100).for_each(|time| _ = run.send("in", &format!("k{}", time % 7), 1, time));
        let mut entries = 0;
        let store = run.send("in", "last", 1, 1_000).0.driver.store("it", 0).unwrap();
        let mut count = |_: &[u8], _: &[u8]| {
            entries += 1;
            true
        };
        store.scan(&[], None, Direction::Forward, &mut count).unwrap();
        // The clock, and what the last record left.
        assert!(entries <= rows + 4, "{entries} entries are left of {topology}");
    }
}

#[test]
fn what_deduplicate_suppress_and_process_keep() {
    let mut run = Run::on(
        &json!({"name": "kept", "nodes": [
        {"id": "in", "op": "stream", "topic": "in"},
        {"id": "once", "op": "deduplicate", "from": "in", "within": 10},
        {"id": "rows", "op": "toTable", "from": "in"},
        {"id": "calm", "op": "suppress", "from": "rows", "until": 10},
        {"id": "own", "op": "process", "from": "in", "onRecord": "{'state': {value}}"}]}),
        3,
        setup(),
    );
    run.send("in", "a", 1, 5).send("in", "a", 2, 6);
    for (store, value, timestamp) in
        [("once", json!({"forgetAt": 15}), 5), ("calm", json!(2), 6), ("own", json!([2]), 6)]
    {
        assert_eq!(
            ask(&mut run, store, json!({"key": "a"})),
            [json!({"key": "a", "value": value, "timestamp": timestamp})]
        );
    }
}
