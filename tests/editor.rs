//! The editor's routes on a real node, and `millrace validate`.

use std::fs;

use millrace_localkafka::free_port;
use millrace_localregistry::LocalRegistry;
use serde_json::{Value, json};

use crate::harness::{Node, Ran, World, assert_mentions, eventually, millrace, such_that};

fn ratio(topic: &str) -> Value {
    json!({"name": "ratio", "nodes": [
        {"id": "in", "op": "stream", "topic": topic},
        {"id": "ratio", "op": "mapValues", "from": "in", "value": "100.0 * (1 % (value.n - 130))"},
        {"id": "out", "op": "to", "from": "ratio", "topic": format!("out-{topic}")},
    ]})
}

/// The answer once samples and schemas have come in, which on a loaded machine may take more than one request.
fn settled(node: &Node, route: &str, request: &Value) -> Value {
    eventually(route, || such_that(node.post(route, request).expect(200), |answer| answer.get("notes").is_none()))
}

#[test]
fn samples_are_the_newest_records_of_all_partitions_and_nothing_is_written() {
    let world = World::new();
    let (node, topic) = (world.node(&[]), world.topic("in", 3));
    let start = jiff::Timestamp::now().as_millisecond();
    let records: Vec<_> =
        (0..150).map(|n| json!({"value": {"n": n}, "partition": n % 3, "timestamp": start + n})).collect();
    node.post(&format!("/topics/{topic}/records"), &json!({"records": records})).expect(200);
    let mut request = json!({"topology": ratio(&topic), "node": "ratio", "field": "value", "offset": 20});

    let preview = settled(&node, "/editor/preview", &request);
    let numbers: Vec<_> =
        preview["nodes"]["in"]["out"].as_array().unwrap().iter().map(|record| &record["value"]["n"]).collect();
    assert_eq!((json!(numbers), &preview["sources"]["in"]["origin"]), (Value::from_iter(50..150), &json!("topic")));
    let validation = settled(&node, "/editor/validate", &request);
    assert_mentions(&validation["diagnostics"][0]["message"], &["fails on 1 of 100: partition 1, offset 43"]);
    assert_eq!(settled(&node, "/editor/complete", &request)["items"][0]["label"], "get('n')");
    assert_eq!(settled(&node, "/editor/hover", &request)["value"], 149);
    assert_eq!(settled(&node, "/editor/tokens", &request)["tokens"][0]["type"], "number");
    assert_eq!(world.partitions(&format!("out-{topic}")), None);

    request["node"] = "ration".into();
    assert_mentions(node.post("/editor/hover", &request).refusal(400), &["did you mean `ratio`"]);
    assert_eq!(node.get("/schema/topology.json").expect(200), millrace_topology::json_schema());
}

#[test]
fn a_registered_schema_gives_fields_samples_and_errors_that_block() {
    let registry = LocalRegistry::serve(millrace_localregistry::router(None).unwrap(), 0).unwrap();
    let world = World::new();
    let (node, topic) = (world.node(&["--schema-registry", &registry.url()]), world.topic("in", 1));
    let schema = json!({"type": "record", "name": "Row", "fields": [{"name": "n", "type": "long"}]});
    let registering =
        reqwest::blocking::Client::new().post(format!("{}/subjects/{topic}-value/versions", registry.url()));
    registering.json(&json!({"schema": schema.to_string()})).send().unwrap().error_for_status().unwrap();
    let mut topology = ratio(&topic);
    topology["nodes"][0]["valueFormat"] = "avro".into();
    topology["nodes"][1]["value"] = "value.get('n').trim()".into();
    let request = json!({"topology": topology, "node": "ratio", "offset": 6});

    let preview = settled(&node, "/editor/preview", &request);
    assert_eq!(
        (&preview["sources"]["in"]["origin"], &preview["diagnostics"][0]["severity"]),
        (&json!("schema"), &json!("error"))
    );
    assert_eq!(settled(&node, "/editor/complete", &request)["items"][0]["origin"], "declared");
    assert_eq!(node.post("/topologies", &topology).expect(400)["diagnostics"], preview["diagnostics"]);
}

#[test]
fn the_socket_answers_by_id_and_a_newer_request_cancels_an_older() {
    // With no broker, the first request for a topic's samples is still waiting when the second comes.
    let node = Node::launch(&["--bootstrap-servers", &format!("127.0.0.1:{}", free_port())]);
    node.await_body("/", |_| true);
    let (mut socket, _) = tungstenite::connect(format!("ws://{}/editor/ws", node.address)).unwrap();
    let preview = |id| json!({"id": id, "method": "preview", "params": {"topology": ratio("in")}});
    let calls = [
        preview("old"),
        preview("new"),
        json!({"id": 3, "method": "tokens", "params": {"expression": "key"}}),
        json!({"id": 4, "method": "format"}),
    ];
    calls.iter().for_each(|call| socket.write(call.to_string().into()).unwrap());
    socket.flush().unwrap();
    let mut replies = calls.map(|_| serde_json::from_slice::<Value>(&socket.read().unwrap().into_data()).unwrap());
    replies.sort_by_key(|reply| reply["id"].to_string());

    let [new, old, tokens, wrong] = replies;
    assert_eq!(old, json!({"id": "old", "cancelled": true}));
    assert_eq!(new["result"]["sources"]["in"]["origin"], "primitive");
    assert_mentions(&new["result"]["notes"], &["not checked on real records"]);
    assert_eq!((&tokens["result"]["tokens"][0]["type"], &wrong["error"]["error_code"]), (&json!("root"), &json!(400)));
}

#[test]
fn validate_shows_diagnostics_in_the_file_and_judges_on_input() {
    let folder = tempfile::tempdir().unwrap();
    let run = |arguments: &str| Ran::of(millrace().arg("validate").args(arguments.split(' ')).current_dir(&folder));
    let mut broken = ratio("in");
    broken["nodes"][2]["from"] = "ration".into();
    fs::write(folder.path().join("good.json"), format!("{:#}", ratio("in"))).unwrap();
    fs::write(folder.path().join("broken.json"), format!("{broken:#}")).unwrap();
    fs::write(folder.path().join("in.jsonl"), "\u{feff}{\"n\": 1}\r\n\r\n{\"n\": 130}\r\n").unwrap();

    assert_eq!(run("good.json").expect(0), "good.json: valid\n");
    assert_mentions(run(".").expect(1), &["broken.json:18:15", "did you mean `ratio`?", "1 error", "good.json: valid"]);
    assert_mentions(
        run("good.json --input in=in.jsonl").expect(0),
        &["fails on 1 of 2: sample 2", "^^^", "valid, with 1 warning"],
    );
    run("good.json --input in=in.jsonl --strict").expect(1);
    let answer: Value = serde_json::from_str(&run("broken.json --json").expect(1)).unwrap();
    assert_eq!(
        json!([answer["file"], answer["valid"], answer["diagnostics"][1]["pointer"]]),
        json!(["broken.json", false, "/nodes/2/from"])
    );
}
