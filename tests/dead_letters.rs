//! Records that fail are set aside, and after a fix replayed exactly once into their own topology.

use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::BaseRecord;
use serde_json::{Value, json};

use crate::harness::{Node, World, assert_mentions};

const PATH: &str = "/topologies/bills";
const START_MS: i64 = 1_700_000_000_000;

fn with_dead_letters(name: &str, topic: &str, nodes: Value) -> Value {
    json!({"name": name, "config": {"onError": "deadLetter", "deadLetterTopic": topic}, "nodes": nodes})
}

/// The letters of `bills`, oldest first, once there are this many and no replay is under way.
#[track_caller]
fn await_letters(node: &Node, count: usize) -> Vec<Value> {
    let is_settled = |page: &Value| page["replaying"] == false && page["items"].as_array().unwrap().len() == count;
    node.await_body(&format!("{PATH}/dead-letters?after=start&limit=10000"), is_settled)["items"]
        .as_array()
        .unwrap()
        .clone()
}

fn count_in(letters: &[Value], state: &str) -> usize {
    letters.iter().filter(|letter| letter["state"] == state).count()
}

fn replay(node: &Node) {
    node.post(&format!("{PATH}/dead-letters/replay"), &Value::Null).expect(202);
}

#[test]
fn letters_from_before_and_after_a_repartition_are_replayed_once_and_nowhere_else() {
    const BILLS: usize = 1_800;
    let world = World::new();
    let (input, letters) = (world.topic("orders", 3), world.topic("letters", 2));
    let bills = |name: &str, share: &str, adder: &str| {
        with_dead_letters(
            name,
            &letters,
            json!([
                {"id": "in", "op": "stream", "topic": input},
                {"id": "share", "op": "mapValues", "from": "in", "value": format!("{{'id': value.id, 'tip': value.tip, 'share': {share}}}")},
                {"id": "shares", "op": "to", "from": "share", "topic": world.name(name)},
                {"id": "by-table", "op": "groupBy", "from": "share", "key": "'t' + value.id % 2"},
                {"id": "counts", "op": "aggregate", "from": "by-table", "initializer": "0", "adder": adder},
            ]),
        )
    };
    let (share, adder) = ("60 / value.guests", "#aggValue + value.tip / value.tip");
    let mut node = world.node(&["--threads", "2"]);
    node.deploy(&bills("bills", share, adder));
    node.deploy(&bills("other", share, "#aggValue + 1"));
    // A third fail at their source, and another third after the repartition.
    world.produce(&input, (0..BILLS).map(|id| (id, json!({"id": id, "guests": id % 3, "tip": (id + 2) % 3}))));
    let before = await_letters(&node, BILLS);
    assert_eq!((count_in(&before, "waiting"), count_in(&before, "kept")), (BILLS / 3 * 2, BILLS / 3));

    let mended_share = "value.guests == 0 ? 0 : 60 / value.guests";
    node.put(PATH, &bills("bills", mended_share, adder)).expect(200);
    replay(&node);
    node.restart();
    replay(&node);
    node.await_body(&format!("{PATH}/dead-letters?limit=1"), |page| page["replaying"] == false);
    let mut ids: Vec<_> = world.read(&world.name("bills")).iter().map(|record| record.value["id"].as_u64()).collect();
    ids.sort();
    assert_eq!(ids, (0..BILLS as u64).map(Some).collect::<Vec<_>>());

    // Those after the repartition have failed again, though this version would stop at a bad record.
    let mut strict = bills("bills", mended_share, adder);
    strict["config"]["onError"] = json!("fail");
    node.put(PATH, &strict).expect(200);
    assert_mentions(node.cli(&["replay", "bills", "--wait"]).expect(0), &["replayed"]);
    assert_mentions(node.cli(&["dead-letters", "bills", "-n", "10000"]).expect(0), &["waiting", "counts", "zero"]);
    node.await_state("bills", "RUNNING");

    node.put(PATH, &bills("bills", mended_share, "#aggValue + 1")).expect(200);
    for _ in 0..2 {
        node.cli(&["replay", "bills", "--wait"]).expect(0);
        node.restart();
    }
    world.produce(&input, (BILLS..BILLS + 2).map(|id| (id, json!({"id": id, "guests": 1, "tip": 1}))));
    for table in ["t0", "t1"] {
        let row = node
            .await_body(&format!("{PATH}/stores/counts/{table}"), |row| row["value"].as_u64() > Some(BILLS as u64 / 2));
        assert_eq!(row["value"], BILLS / 2 + 1);
    }
    assert_eq!(count_in(&await_letters(&node, world.read(&letters).len()), "waiting"), 0);
    assert_eq!(world.read(&input).len(), BILLS + 2);
    assert_eq!(world.await_records(&world.name("other"), BILLS / 3 * 2 + 2).len(), BILLS / 3 * 2 + 2);
}

#[test]
fn a_letter_comes_back_as_it_was_and_a_tables_row_is_kept() {
    let world = World::new();
    let (input, rows, letters) = (world.topic("bills", 1), world.topic("rows", 1), world.name("letters"));
    let bills = |divisor: u32| {
        let failing = |id: &str, from: &str, value: &str| json!({"id": id, "op": "mapValues", "from": from, "value": format!("1 / {divisor} == 1 ? {value} : null")});
        let sink =
            |from: &str| json!({"id": format!("{from}-out"), "op": "to", "from": from, "topic": world.name(from)});
        with_dead_letters(
            "bills",
            &letters,
            json!([
                {"id": "in", "op": "stream", "topic": input},
                {"id": "marked", "op": "filter", "from": "in", "predicate": "#headers.get('mark') != null"},
                failing("places", "marked", "{#offset, #timestamp, #headers}"), sink("places"),
                {"id": "windows", "op": "count", "from": "in", "emit": "final", "window": {"type": "tumbling", "size": "1s", "grace": "0s"}},
                {"id": "closed", "op": "toStream", "from": "windows"},
                failing("totals", "closed", "value"), sink("totals"),
                {"id": "rows", "op": "table", "topic": rows},
            ]),
        )
    };
    let node = world.node(&[]);
    let mut plain = bills(0);
    plain["config"] = json!({"deadLetterTopic": letters});
    node.deploy(&plain);
    assert_mentions(node.post(&format!("{PATH}/dead-letters/replay"), &Value::Null).refusal(409), &["onError"]);
    await_letters(&node, 0);
    node.put(PATH, &bills(0)).expect(200);

    let bill = |after: i64| BaseRecord::to(&input).key(&b"ann"[..]).payload(&b"1"[..]).timestamp(START_MS + after);
    let mark = OwnedHeaders::new().insert(Header { key: "mark", value: Some("x") });
    world.send([bill(0), bill(1), bill(5_000), bill(5_001).headers(mark)]);
    world.produce(&rows, [("ann", "{not json"), ("ann", "2")]);
    await_letters(&node, 3);

    node.put(PATH, &bills(1)).expect(200);
    node.put(&format!("{PATH}/stop"), &Value::Null).expect(204);
    replay(&node);
    assert_eq!(node.get(&format!("{PATH}/dead-letters")).expect(200)["replaying"], true);
    node.put(&format!("{PATH}/resume"), &Value::Null).expect(202);
    let after = await_letters(&node, 3);
    let kept = after.iter().find(|letter| letter["state"] == "kept").unwrap();
    assert_mentions(&kept["reason"], &["table", "newer"]);
    assert_eq!((count_in(&after, "replayed"), &kept["value"]), (2, &json!("{not json")));
    let values = |topic| world.read(&world.name(topic)).into_iter().map(|record| record.value).collect::<Value>();
    assert_eq!(values("places"), json!([[3, START_MS + 5_001, {"mark": "x"}]]));
    assert_eq!(values("totals"), json!([2]));
    assert_eq!(node.get(&format!("{PATH}/stores/rows/ann")).expect(200)["value"], 2);
}

#[test]
fn a_record_that_a_computed_topic_would_refuse_goes_to_on_error() {
    let world = World::new();
    let input = world.topic("bills", 1);
    let small = world.topic_with("small", 1, &[("max.message.bytes", "2000")]);
    let large = world.topic_with("large", 1, &[("max.message.bytes", "4000000")]);
    let node = world.node(&[]);
    node.deploy(&with_dead_letters(
        "bills",
        &world.name("letters"),
        json!([
            {"id": "in", "op": "stream", "topic": input},
            {"id": "text", "op": "mapValues", "from": "in", "value": "'x'.repeat(value)"},
            {"id": "out", "op": "to", "from": "text", "topicExpression": "key"},
        ]),
    ));
    world.produce(&input, [(&small, 1), (&small, 3_000), (&large, 1_200_000), (&small, 2)]);
    let lengths = |topic, count| {
        world.await_records(topic, count).iter().map(|record| record.value.as_str().unwrap().len()).collect::<Vec<_>>()
    };
    assert_eq!((lengths(&small, 2), lengths(&large, 1)), (vec![1, 2], vec![1_200_000]));
    assert_eq!(await_letters(&node, 1)[0]["value"], 3_000);
    node.await_state("bills", "RUNNING");
}
