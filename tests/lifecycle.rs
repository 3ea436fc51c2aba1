//! Edits that keep state, pausing, stopping, restarting and moving offsets.

use futures::executor::block_on;
use rdkafka::admin::AdminOptions;
use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::fleet::Visits;
use crate::harness::{Answer, Node, World, assert_mentions, count_by_user, eventually, such_that};

const PATH: &str = "/topologies/visits";

fn visit(world: &World, topic: &str, users: &[&str]) {
    world.produce(topic, users.iter().map(|user| ("key", json!({"user": user, "city": "Oslo"}))));
}

#[track_caller]
fn await_count(node: &Node, key: &str, count: u64) {
    node.await_body(&format!("{PATH}/stores/counts/{key}"), |row| row["value"] == count);
}

fn act(node: &Node, action: &str) -> Answer {
    node.put(&format!("{PATH}/{action}"), &Value::Null)
}

fn move_offsets(node: &Node, request: Value) -> Answer {
    node.call(Method::PATCH, &format!("{PATH}/offsets"), &request)
}

fn add(topology: &mut Value, node: Value) {
    topology["nodes"].as_array_mut().unwrap().push(node);
}

fn delete_topic(world: &World, topic: &str) {
    block_on(world.admin.delete_topics(&[topic], &AdminOptions::new())).unwrap().remove(0).unwrap();
    eventually("the topic to go", || world.partitions(topic).map_or(Ok(()), Err));
}

/// A node that counts visits by user, and has counted two for `ann`.
fn counting(world: &World) -> (Node, String, Value) {
    let (node, input) = (world.node(&[]), world.topic("visits", 1));
    let topology = count_by_user("visits", &input, &world.name("counts"));
    node.put(PATH, &topology).expect(201);
    visit(world, &input, &["ann", "ann"]);
    await_count(&node, "ann", 2);
    (node, input, topology)
}

#[test]
fn edits_under_load_keep_state_and_lose_and_repeat_nothing() {
    let world = World::new();
    let job = Visits::new(&world, 2);
    let nodes = world.cluster(2, &[]);
    let mut topology = job.topology();
    nodes[0].deploy(&topology);
    job.produce(0..2000);

    add(&mut topology, json!({"id": "known", "op": "filter", "from": "in", "predicate": "value.get('user') != null"}));
    topology["nodes"][1]["from"] = json!("known");
    let plan = nodes[1].post(&format!("{PATH}/plan"), &topology).expect(200);
    assert_eq!((&plan["added"], &plan["dropped"], &plan["resets"]), (&json!(["known"]), &json!([]), &json!([])));
    assert_eq!(nodes[1].put(PATH, &topology).headers["etag"], "\"2\"");
    assert_eq!(nodes[0].put(PATH, &topology).headers["etag"], "\"2\"");
    nodes[0].await_body(PATH, |deployed| *deployed == topology);
    job.produce(2000..4000);

    let put_if = |version: &str| {
        Answer::to(nodes[0].request(Method::PUT, PATH).header("if-match", version).json(&job.topology()))
    };
    assert_mentions(put_if("\"1\"").refusal(412), &["version 2"]);
    nodes[0].post(&format!("{PATH}/versions/9/rollback"), &Value::Null).refusal(404);
    nodes[0].post(&format!("{PATH}/versions/1/rollback"), &Value::Null).expect(200);
    job.produce(4000..5000);
    job.await_exact(5000);
    let versions = nodes[1].get(&format!("{PATH}/versions")).expect(200);
    let definitions: Vec<_> =
        versions.as_array().unwrap().iter().map(|version| version["definition"].clone()).collect();
    assert_eq!(definitions, [job.topology(), topology, job.topology()]);
}

#[test]
fn an_edit_that_would_lose_state_needs_a_reset_which_removes_the_old_topics() {
    let world = World::new();
    let (node, input, mut topology) = counting(&world);
    let before = world.internal_topics();
    topology["nodes"][1]["key"] = json!("value.get('city')");
    assert_mentions(node.put(PATH, &topology).refusal(409), &["'counts'", "key changes", "?reset=counts"]);
    assert_mentions(node.put(&format!("{PATH}?reset=nobody"), &topology).refusal(400), &["nobody"]);
    await_count(&node, "ann", 2);

    node.put(&format!("{PATH}?reset=counts"), &topology).expect(200);
    visit(&world, &input, &["ann"]);
    await_count(&node, "Oslo", 1);
    assert_eq!(
        node.put(&format!("{PATH}?reset=counts"), &topology).headers["etag"],
        "\"2\"",
        "a repeat resets nothing"
    );
    node.get(&format!("{PATH}/stores/counts/ann")).refusal(404);
    let has_only_control_in_common = |now: &Vec<String>| now.iter().filter(|topic| before.contains(topic)).count() == 1;
    eventually("the old topics to go", || such_that(world.internal_topics(), has_only_control_in_common));
}

#[test]
fn a_source_added_on_the_same_topic_reads_from_its_start_and_the_old_one_repeats_nothing() {
    let world = World::new();
    let (node, input, mut topology) = counting(&world);
    add(&mut topology, json!({"id": "again", "op": "stream", "topic": input}));
    add(&mut topology, json!({"id": "copy", "op": "to", "from": "again", "topic": world.name("copy")}));
    node.put(PATH, &topology).expect(200);
    visit(&world, &input, &["bob"]);
    await_count(&node, "bob", 1);
    assert_eq!(world.await_records(&world.name("copy"), 3).len(), 3);
    await_count(&node, "ann", 2);
}

#[test]
fn a_source_that_gets_its_topic_back_goes_on_where_it_was() {
    let world = World::new();
    let (node, input, mut topology) = counting(&world);
    let other = world.topic("other", 1);
    visit(&world, &other, &["ann"]);
    topology["nodes"][0] = json!({"id": "in", "op": "stream", "topic": other, "startFrom": "latest"});
    node.put(PATH, &topology).expect(200);
    visit(&world, &input, &["ann"]);
    node.post(&format!("{PATH}/versions/1/rollback"), &Value::Null).expect(200);
    visit(&world, &input, &["bob"]);
    await_count(&node, "bob", 1);
    await_count(&node, "ann", 3);
}

#[test]
fn a_failure_before_a_repartition_is_mended_by_an_edit_that_reads_more_after_it() {
    let world = World::new();
    let (node, input) = (world.node(&[]), world.topic("visits", 1));
    let mut topology = count_by_user("visits", &input, &world.name("counts"));
    add(
        &mut topology,
        json!({"id": "check", "op": "filter", "from": "in", "predicate": "10 / (10 - value.get('n')) > 0"}),
    );
    topology["nodes"][1]["from"] = json!("check");
    topology["nodes"][2] =
        json!({"id": "counts", "op": "aggregate", "from": "by-user", "initializer": "0", "adder": "#aggValue + 1"});
    node.deploy(&topology);
    world.produce(&input, [5, 10].map(|n| ("key", json!({"user": "ann", "n": n}))));
    node.await_state("visits", "FAILED");
    topology["nodes"][4]["predicate"] = json!("value.get('n') > 0");
    topology["nodes"][2]["adder"] = json!("#aggValue + value.get('n')");
    node.put(PATH, &topology).expect(200);
    await_count(&node, "ann", 11);
}

#[test]
fn paused_and_stopped_topologies_read_nothing_answer_queries_and_stay_so_after_a_restart() {
    let world = World::new();
    let (mut node, input, _) = counting(&world);
    for (action, status, state, count) in [("pause", 202, "PAUSED", 2), ("stop", 204, "STOPPED", 3)] {
        act(&node, action).expect(status);
        node.await_state("visits", state);
        visit(&world, &input, &["ann"]);
        node.restart();
        node.await_state("visits", state);
        await_count(&node, "ann", count);
        let offsets = node.get(&format!("{PATH}/offsets")).expect(200);
        assert_eq!(
            offsets,
            json!({"offsets": [{"topic": input, "partition": 0, "offset": count, "start": 0, "end": count + 1}]})
        );
        act(&node, "resume").expect(202);
        await_count(&node, "ann", count + 1);
    }
}

#[test]
fn offsets_move_past_a_bad_record_back_with_state_and_back_without() {
    let world = World::new();
    let (node, input, _) = counting(&world);
    let rewind = |to: Value, reset_state: bool| {
        act(&node, "stop").expect(204);
        let moved = move_offsets(&node, json!({"offsets": [{"to": to}], "reset_state": reset_state})).expect(200);
        act(&node, "resume").expect(202);
        moved["message"].as_str().unwrap().to_owned()
    };
    assert_mentions(move_offsets(&node, json!({"offsets": [{"to": "earliest"}]})).refusal(409), &["stop it first"]);
    assert_mentions(rewind(json!("earliest"), false), &["State is kept", "count again"]);
    await_count(&node, "ann", 4);
    assert_mentions(rewind(json!({"offset": 1}), true), &["Every store is emptied"]);
    await_count(&node, "ann", 1);

    world.produce(&input, [("key", "{not json")]);
    visit(&world, &input, &["bob"]);
    node.await_state("visits", "FAILED");
    node.post(&format!("{PATH}/restart?onlyFailed=true"), &Value::Null).expect(204);
    let status = node.await_state("visits", "FAILED");
    assert_eq!(
        (&status["tasks"][0]["failure"]["offset"], &status["tasks"][1]["state"]),
        (&json!(2), &json!("RUNNING"))
    );
    act(&node, "stop").expect(204);
    assert_mentions(move_offsets(&node, json!({"offsets": [{"to": {"offset": 9}}]})).refusal(400), &["from 0 to 4"]);
    assert_mentions(
        move_offsets(&node, json!({"offsets": [{"to": {"past": 3}}]})).refusal(409),
        &["stands at offset 2"],
    );
    assert_mentions(
        move_offsets(&node, json!({"offsets": [{"partition": 1, "to": "latest"}]})).refusal(400),
        &[&input],
    );
    rewind(json!({"past": 2}), false);
    await_count(&node, "bob", 1);
    await_count(&node, "ann", 1);
}

#[test]
fn a_topology_that_failed_after_a_repartition_is_mended_by_an_edit() {
    let world = World::new();
    let (node, input) = (world.node(&[]), world.topic("visits", 1));
    let mut topology = count_by_user("visits", &input, &world.name("counts"));
    topology["nodes"][2] = json!({"id": "counts", "op": "aggregate", "from": "by-user", "initializer": "0", "adder": "#aggValue + 6 / value.get('n')"});
    node.deploy(&topology);
    world.produce(&input, [3, 0, 2].map(|n| ("key", json!({"user": "ann", "n": n, "m": 1}))));
    node.await_state("visits", "FAILED");

    let mut wider = topology.clone();
    wider["nodes"][2]["adder"] = json!("#aggValue + value.get('m')");
    assert_mentions(node.put(PATH, &wider).refusal(409), &["could not be emptied", "onError"]);
    topology["nodes"][2]["adder"] = json!("#aggValue + (value.get('n') == 0 ? 100 : 6 / value.get('n'))");
    node.put(PATH, &topology).expect(200);
    await_count(&node, "ann", 105);
}

#[test]
fn a_lost_changelog_and_a_recreated_source_each_stop_the_topology_until_someone_decides() {
    let world = World::new();
    let (node, input, mut topology) = counting(&world);
    delete_topic(&world, world.internal_topics().iter().find(|topic| topic.ends_with("counts-changelog")).unwrap());
    node.await_body(&format!("{PATH}/status"), |status| {
        status["state"] == "FAILED" && status["trace"].as_str().unwrap().contains("?reset=")
    });
    node.post(&format!("{PATH}/restart"), &Value::Null).refusal(409);
    topology["description"] = json!("an edit must not create the changelog again, empty");
    assert_mentions(node.put(PATH, &topology).refusal(409), &["changelog", "?reset=counts"]);
    node.put(&format!("{PATH}?reset=counts"), &topology).expect(200);
    visit(&world, &input, &["ann"]);
    await_count(&node, "ann", 1);

    delete_topic(&world, &input);
    world.topic("visits", 1);
    visit(&world, &input, &["ann"]);
    node.await_body(&format!("{PATH}/status"), |status| {
        status["trace"].as_str().is_some_and(|trace| trace.contains("move its offsets"))
    });
    act(&node, "stop").expect(204);
    move_offsets(&node, json!({"offsets": [{"to": "earliest"}]})).expect(200);
    act(&node, "resume").expect(202);
    await_count(&node, "ann", 2);
}
