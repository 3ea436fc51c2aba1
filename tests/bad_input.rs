//! Whatever is wrong is named with its way out, and nothing is lost.

use millrace_localkafka::{LocalKafka, Options};
use serde_json::{Value, json};

use crate::harness::{World, assert_mentions, count_by_user, eventually, such_that};

fn message_at<'a>(refusal: &'a Value, pointer: &str) -> &'a str {
    let found = refusal["diagnostics"].as_array().unwrap().iter().find(|problem| problem["pointer"] == pointer);
    found.unwrap_or_else(|| panic!("nothing at {pointer} in {refusal:#}"))["message"].as_str().unwrap()
}

#[test]
fn an_invalid_topology_gets_every_problem_with_its_pointer_and_changes_nothing() {
    let world = World::new();
    let (input, output) = (world.topic("orders", 1), world.name("out"));
    let node = world.node(&[]);
    let broken = json!({"name": "broken", "nodes": [
        {"id": "in", "op": "stream", "topic": input, "valueFormt": "json"},
        {"id": "big", "op": "filter", "from": "in", "predicate": "value.get('total') >"},
        {"id": "odd", "op": "mapValue", "from": "big", "value": "value"},
        {"id": "out", "op": "to", "from": "bigg", "topic": output},
    ]});
    let refusal = node.post("/topologies", &broken).expect(400);
    assert_eq!(refusal["error_code"], 400);
    assert_mentions(message_at(&refusal, "/nodes/0/valueFormt"), &["valueFormat"]);
    assert!(!message_at(&refusal, "/nodes/1/predicate").is_empty());
    assert_mentions(message_at(&refusal, "/nodes/2/op"), &["mapValues"]);
    assert_mentions(message_at(&refusal, "/nodes/3/from"), &["`big`"]);

    let missing = world.name("ordres");
    let refusal = node.post("/topologies", &count_by_user("lost", &missing, &output)).expect(400);
    assert_mentions(message_at(&refusal, "/nodes/0/topic"), &[&missing]);

    let control = format!("{}-control", world.prefix);
    let refusal = node.post("/topologies", &count_by_user("inside", &input, &control)).expect(400);
    assert_mentions(message_at(&refusal, "/nodes/3/topic"), &["internal"]);

    for foreign in ["_schemas", "millrace-control", "other-orders-0a1b2c3d-counts-changelog"] {
        let refusal = node.post("/topologies", &count_by_user("inside", &input, foreign)).expect(400);
        assert_mentions(message_at(&refusal, "/nodes/3/topic"), &["internal"]);
    }

    assert_eq!(node.get("/topologies").expect(200), json!([]));
    assert_eq!((world.partitions(&missing), world.partitions(&output)), (None, None));
}

#[test]
fn a_missing_sink_is_created_like_its_source_and_compacted_only_for_a_table() {
    let world = World::new();
    let (input, counts, copy) = (world.topic("visits", 3), world.name("counts"), world.name("copy"));
    let existing = world.topic("existing", 5);
    let mut topology = count_by_user("sinks", &input, &counts);
    topology["nodes"].as_array_mut().unwrap().extend([
        json!({"id": "copy", "op": "to", "from": "in", "topic": copy}),
        json!({"id": "existing", "op": "to", "from": "counts", "topic": existing}),
    ]);
    world.node(&[]).deploy(&topology);

    let shape = |topic: &str| (world.partitions(topic).unwrap(), world.topic_setting(topic, "cleanup.policy"));
    assert_eq!(shape(&counts), (3, "compact".into()));
    assert_eq!(shape(&copy), (3, "delete".into()));
    assert_eq!(shape(&existing), (5, "delete".into()));
    assert_eq!(world.topic_setting(&copy, "retention.ms"), world.topic_setting(&input, "retention.ms"));
}

#[test]
fn a_failing_record_stops_its_own_topology_just_before_it() {
    let world = World::new();
    let (input, shares, copies) = (world.topic("bills", 1), world.name("shares"), world.name("copies"));
    let divide = |share: &str| {
        json!({"name": "divide", "nodes": [
            {"id": "in", "op": "stream", "topic": input},
            {"id": "share", "op": "mapValues", "from": "in", "value": share},
            {"id": "out", "op": "to", "from": "share", "topic": shares},
        ]})
    };
    let mut node = world.node(&[]);
    node.deploy(&divide("60 / value.get('guests')"));
    node.deploy(&json!({"name": "copy", "nodes": [
        {"id": "in", "op": "stream", "topic": input},
        {"id": "out", "op": "to", "from": "in", "topic": copies},
    ]}));
    world.produce(&input, [2, 3, 0, 5].map(|guests| ("bill", json!({"guests": guests}))));

    let values = |count| world.await_records(&shares, count).into_iter().map(|record| record.value).collect::<Value>();
    let task = node.await_state("divide", "FAILED")["tasks"][0].take();
    let failure = &task["failure"];
    assert_eq!(
        json!([failure["node"], failure["topic"], failure["partition"], failure["offset"]]),
        json!(["share", input, 0, 2])
    );
    assert_mentions(&task["trace"], &["share", &input, "partition 0", "offset 2", "zero"]);
    assert_eq!(values(2), json!([30, 20]));
    assert_eq!(world.await_records(&copies, 4).len(), 4);
    node.await_state("copy", "RUNNING");

    node.restart();
    node.await_body("/topologies/divide/status", |status| status["tasks"][0]["failure"]["offset"] == 2);
    node.put("/topologies/divide", &divide("value.get('guests') == 0 ? 0 : 60 / value.get('guests')")).expect(200);
    assert_eq!(values(4), json!([30, 20, 0, 12]));
}

#[test]
fn an_unreachable_broker_shows_in_health_and_is_retried() {
    let mut kafka = LocalKafka::start(Options::default()).unwrap();
    let world = World::on(&kafka);
    let (input, output) = (world.topic("visits", 2), world.name("counts"));
    let topology = count_by_user("visits", &input, &output);
    let visit = || world.produce(&input, [("visit", json!({"user": "ada"}))]);
    kafka.stop(0);

    let node = world.launch(&[]);
    let await_outage = || {
        let named = |health: &Value| health["message"].as_str().is_some_and(|message| message.contains(&world.brokers));
        let health =
            eventually("the outage", || such_that(node.get("/health"), |answer| named(&answer.body))).expect(503);
        assert_eq!((&health["status"], &health["kafka"]), (&json!("unhealthy"), &json!(false)));
    };
    await_outage();
    node.get("/health/live").expect(200);
    assert_mentions(node.post("/topologies", &topology).refusal(503), &["Kafka"]);

    kafka.restart(0).unwrap();
    node.await_healthy();
    node.deploy(&topology);
    visit();
    world.await_records(&output, 1);

    kafka.kill(0);
    await_outage();
    kafka.restart(0).unwrap();
    node.await_healthy();
    visit();
    assert_eq!(
        world.await_records(&output, 2).into_iter().map(|record| record.value).collect::<Value>(),
        json!([1, 2])
    );
}
