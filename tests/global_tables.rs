//! A global table on a real broker, as its topic and its local copy change.

use serde_json::{Value, json};

use crate::changing_topics::{delete, delete_records};
use crate::harness::{Node, World, assert_mentions, eventually, such_that};

/// Prices in euros are doubled. Gives the topics of the prices, the rates and the results.
fn converting(world: &World, node: &Node) -> [String; 3] {
    let [input, rates, output] = ["in", "rates", "out"].map(|name| world.topic(name, 1));
    world.produce(&rates, [("eur", "2")]);
    world.produce(&input, [("eur", "10")]);
    node.deploy(&json!({"name": "priced", "nodes": [
        {"id": "in", "op": "stream", "topic": input},
        {"id": "rates", "op": "globalTable", "topic": rates},
        {"id": "priced", "op": "join", "from": ["in", "rates"], "joiner": "#leftValue * #rightValue"},
        {"id": "out", "op": "to", "from": "priced", "topic": output},
    ]}));
    assert_eq!(world.await_records(&output, 1)[0].value, 20);
    [input, rates, output]
}

fn assert_only_dollars_convert(world: &World, node: &Node, input: &str, output: &str) {
    node.await_state("priced", "RUNNING");
    world.produce(input, [("eur", "10"), ("usd", "10")]);
    assert_eq!(world.await_records(output, 2)[1].value, 30);
    node.get("/topologies/priced/stores/rates/eur").refusal(404);
}

#[test]
fn it_is_counted_and_a_bad_row_stops_its_readers_until_the_row_is_gone() {
    let world = World::new();
    let node = world.node(&[]);
    let [input, rates, output] = converting(&world, &node);
    eventually("the table's count", || {
        let metrics = node.request(reqwest::Method::GET, "/metrics").send().unwrap().text().unwrap();
        let is_it = |line: &str| line.contains("records_in") && line.contains("node=\"rates\"") && line.ends_with(" 1");
        such_that(metrics, |metrics| metrics.lines().any(is_it))
    });

    world.produce(&rates, [("eur", "{broken")]);
    assert_mentions(node.await_state("priced", "FAILED"), &[&rates, "offset 1"]);
    delete_records(&world, &rates);
    world.produce(&rates, [("usd", "3")]);
    assert!((200..300).contains(&node.post("/topologies/priced/restart", &Value::Null).status));
    assert_only_dollars_convert(&world, &node, &input, &output);
}

#[test]
fn a_recreated_topic_leaves_no_old_row() {
    let world = World::new();
    let node = world.node(&[]);
    let [input, rates, output] = converting(&world, &node);
    delete(&world, &rates);
    world.produce(&world.topic("rates", 1), [("usd", "3")]);
    assert_mentions(node.await_state("priced", "FAILED"), &[&rates]);

    node.put("/topologies/priced/stop", &Value::Null);
    node.await_state("priced", "STOPPED");
    let moved = json!({"offsets": [{"topic": rates, "to": "earliest"}]});
    node.call(reqwest::Method::PATCH, "/topologies/priced/offsets", &moved).expect(200);
    node.put("/topologies/priced/resume", &Value::Null);
    assert_only_dollars_convert(&world, &node, &input, &output);
}
