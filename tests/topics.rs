//! The `/topics` routes.

use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use serde_json::{Value, json};

use crate::harness::{PATIENCE, World, assert_mentions};

fn column(page: &Value, name: &str) -> Value {
    page["items"].as_array().unwrap().iter().map(|record| record[name].clone()).collect()
}

#[test]
fn a_topic_is_created_written_to_and_paged_through() {
    let world = World::new();
    let (node, topic) = (world.node(&[]), world.name("notes"));
    let path = format!("/topics/{topic}/records");
    assert_mentions(node.get(&path).refusal(404), &[&topic]);
    node.post("/topics", &json!({"name": topic, "partitions": 3})).expect(201);
    node.post("/topics", &json!({"name": topic})).refusal(409);
    node.post("/topics", &json!({"name": "no spaces"})).refusal(400);
    assert!(node.get("/topics").expect(200).as_array().unwrap().contains(&json!({"name": topic, "partitions": 3})));
    assert_eq!(node.get(&path).expect(200), json!({"items": [], "next": "0:0,1:0,2:0"}));

    let records: Value = (1..=25).map(|n| json!({"key": format!("k{n}"), "value": n, "timestamp": n})).collect();
    node.post(&path, &json!({"records": records})).expect(200);
    assert_eq!(column(&node.get(&format!("{path}?limit=4")).expect(200), "value"), json!([25, 24, 23, 22]));
    let (mut after, mut seen) = ("start".to_owned(), Vec::new());
    for _ in 0..5 {
        let page = node.get(&format!("{path}?limit=7&after={after}")).expect(200);
        seen.extend(column(&page, "value").as_array().unwrap().clone());
        after = page["next"].as_str().unwrap().to_owned();
    }
    assert_eq!(Value::from(seen), (1..=25).collect::<Value>());

    let twin = world.topic("twin", 3);
    world.produce(&twin, (1..=25).map(|n| (format!("k{n}"), n)));
    let places = |topic| world.read(topic).into_iter().map(|record| (record.key, record.partition)).collect::<Vec<_>>();
    assert_eq!(places(&topic), places(&twin));

    let control = format!("/topics/{}-control/records", world.prefix);
    node.post(&control, &json!({"records": [{"key": "k", "value": 1}]})).refusal(403);
    node.get(&control).refusal(403);
}

#[test]
fn any_bytes_can_be_shown_and_a_bad_batch_writes_nothing() {
    let world = World::new();
    let (node, topic) = (world.node(&[]), world.topic("mixed", 1));
    let path = format!("/topics/{topic}/records");
    let write = |format: &str, records: Value| node.post(&path, &json!({"valueFormat": format, "records": records}));
    write(
        "json",
        json!([{"key": {"id": 7}, "value": {"a": [1.5]}, "headers": {"h": "é"}}, {"key": "7", "value": null}]),
    )
    .expect(200);
    write("string", json!([{"value": "plain text"}])).expect(200);
    write("long", json!([{"value": 258}])).expect(200);
    assert_mentions(write("long", json!([{"value": 1}, {"value": "two"}])).refusal(400), &["records[1]: value"]);
    assert_mentions(write("lnog", json!([])).refusal(400), &["valueFormat", "long"]);
    assert_mentions(write("avro", json!([])).refusal(400), &["--schema-registry"]);
    assert_mentions(write("json", json!([{"value": 1, "partition": 1}])).refusal(400), &["no partition 1"]);

    let page = node.get(&format!("{path}?after=start")).expect(200);
    assert_eq!(column(&page, "key"), json!([{"id": 7}, "7", null, null]));
    assert_eq!(column(&page, "value"), json!([{"a": [1.5]}, null, "plain text", "AAAAAAAAAQI="]));
    assert_eq!(column(&page, "valueFormat"), json!(["json", null, "string", "bytes"]));
    assert_eq!(page["items"][0]["headers"], json!({"h": "é"}));

    let page = node.get(&format!("{path}?limit=2&valueFormat=long")).expect(200);
    assert_eq!(column(&page, "value"), json!([258, "plain text"]));
    assert!(page["items"][0]["error"].is_null() && page["items"][1]["error"].is_string());
}

#[test]
fn the_newest_records_are_committed_ones_however_far_back_they_lie() {
    let world = World::new();
    let (node, topic) = (world.node(&[]), world.topic("ledger", 1));
    let producer: BaseProducer = world.client_config().set("transactional.id", &topic).create().unwrap();
    producer.init_transactions(PATIENCE).unwrap();
    let begin = |values: &[&str]| {
        producer.begin_transaction().unwrap();
        values.iter().for_each(|value| producer.send(BaseRecord::<(), _>::to(&topic).payload(*value)).unwrap());
        producer.flush(PATIENCE).unwrap();
    };
    begin(&["1", "2", "3"]);
    producer.commit_transaction(PATIENCE).unwrap();
    begin(&["aborted"; 2000]);
    producer.abort_transaction(PATIENCE).unwrap();
    begin(&["open"]);

    let page = node.get(&format!("/topics/{topic}/records?limit=2")).expect(200);
    assert_eq!(column(&page, "value"), json!([3, 2]));
    producer.commit_transaction(PATIENCE).unwrap();
    let following = format!("/topics/{topic}/records?after={}", page["next"].as_str().unwrap());
    node.await_body(&following, |page| column(page, "value") == json!(["open"]));
}
