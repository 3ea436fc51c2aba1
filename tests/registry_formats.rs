//! Avro, Protobuf and JSON Schema on a real broker, with Confluent's Python client at the other end.

use std::process::Command;

use millrace_localkafka::free_port;
use millrace_localregistry::{LocalRegistry, router};
use serde_json::{Value, json};

use crate::harness::{Ran, World, assert_mentions};

const FORMATS: [&str; 3] = ["avro", "protobuf", "jsonSchema"];

fn registry() -> LocalRegistry {
    LocalRegistry::serve(router(None).unwrap(), 0).unwrap()
}

/// What the client printed, a value a line. `make test` puts a Python that has it on the PATH.
fn client(action: &str, world: &World, registry: &LocalRegistry, lines: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let mut python = Command::new("python3");
    python
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/support/confluent_client.py"))
        .env("no_proxy", "127.0.0.1");
    python.args([action, &world.brokers, &registry.url()]).args(lines.into_iter().map(|line| line.to_string()));
    Ran::of(&mut python).expect(0).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn orders() -> [Value; 3] {
    [
        json!({"id": -9_000_000_000_i64, "state": "PAID", "tags": ["é", ""], "counts": {"a": 1}, "note": ""}),
        json!({"id": 0, "state": "NEW", "tags": [], "counts": {}, "note": null}),
        Value::Null,
    ]
}

/// The second has its schema's id in a header, and the third is a tombstone.
fn write_orders(world: &World, registry: &LocalRegistry, topics: &[(&str, String)]) {
    let lines = topics.iter().flat_map(|(format, topic)| {
        let line =
            move |(at, order)| json!({"topic": topic, "format": format, "key": "k", "value": order, "header": at == 1});
        orders().into_iter().enumerate().map(line)
    });
    client("write", world, registry, lines);
}

fn sink_format(name: &str) -> Value {
    let schema = match name {
        "avro" => json!({"type": "record", "name": "Copy", "fields": [
            {"name": "id", "type": "long"},
            {"name": "state", "type": "string"},
            {"name": "tags", "type": {"type": "array", "items": "string"}},
            {"name": "counts", "type": {"type": "map", "values": "long"}},
            {"name": "note", "type": ["null", "string"]},
        ]}),
        "protobuf" => json!(
            "syntax = 'proto3'; package shop; enum State { NEW = 0; PAID = 1; } message First {}
             message Outer { message Order { sint64 id = 1; State state = 2; repeated string tags = 3;
             map<string, int32> counts = 4; optional string note = 5; } }"
        ),
        _ => json!({"title": "Copy", "type": "object", "required": ["id", "tags"]}),
    };
    json!({"type": name, "schema": schema, "message": (name == "protobuf").then_some("Order")})
}

#[test]
fn confluents_client_writes_what_we_read_and_reads_what_we_write() {
    let (world, registry) = (World::new(), registry());
    let sources = FORMATS.map(|format| (format, world.topic(format, 1)));
    write_orders(&world, &registry, &sources);

    let copy = "{'id': value.get('id'), 'state': value.get('state'), 'tags': value.get('tags'), \
                'counts': value.get('counts'), 'note': value.get('note')}";
    let (mut nodes, mut reads, mut expected) = (Vec::new(), Vec::new(), Vec::new());
    for (from, topic) in &sources {
        nodes.push(json!({"id": from, "op": "stream", "topic": topic, "keyFormat": "avro", "valueFormat": from}));
        nodes.push(json!({"id": format!("{from}-copy"), "op": "mapValues", "from": from, "value": copy}));
        nodes.push(json!({"id": format!("{from}-kept"), "op": "filter", "from": from, "predicate": "value.id <= 0"}));
        let mut sink = |name: &str, input: &str, format: &str, value_format: Value, values: [Value; 3]| {
            let (id, input) = (format!("{from}-{name}"), format!("{from}-{input}"));
            nodes.push(
                json!({"id": id, "op": "to", "from": input, "topic": world.name(&id), "valueFormat": value_format}),
            );
            reads.push(json!({"topic": world.name(&id), "format": format, "count": 3}));
            expected.push(json!(values.map(|value| json!(["k", value]))));
        };
        for to in FORMATS {
            let mut format = sink_format(to);
            format["schemaId"] = json!(if to == *from { "header" } else { "prefix" });
            sink(to, "copy", to, format, orders());
        }
        let mut unchanged = orders();
        unchanged[..2].iter_mut().filter(|_| *from == "avro").for_each(|order| order["tip"] = json!("1.50"));
        sink("same", "kept", from, json!(from), unchanged);
    }
    let node = world.node(&["--schema-registry", &registry.url()]);
    node.deploy(&json!({"name": "formats", "nodes": nodes}));
    assert_eq!(client("read", &world, &registry, reads), expected);
}

#[test]
fn registry_keys_meet_in_groups_and_keep_their_schema() {
    let (world, registry) = (World::new(), registry());
    let sources = ["avro", "protobuf"].map(|format| (format, world.topic(format, 1)));
    write_orders(&world, &registry, &sources);
    let node = world.node(&["--schema-registry", &registry.url()]);
    let counts = json!({"type": "avro", "schema": "\"long\""});
    node.deploy(&json!({"name": "counts", "nodes": [
        {"id": "a", "op": "stream", "topic": sources[0].1, "keyFormat": "avro", "valueFormat": "avro"},
        {"id": "b", "op": "stream", "topic": sources[1].1, "keyFormat": "avro", "valueFormat": "protobuf"},
        {"id": "both", "op": "merge", "from": ["a", "b"]},
        {"id": "count", "op": "count", "from": "both"},
        {"id": "out", "op": "to", "from": "count", "topic": world.name("counts"), "valueFormat": counts},
        {"id": "by-id", "op": "selectKey", "from": "a", "key": "key"},
        {"id": "latest", "op": "toTable", "from": "by-id"},
        {"id": "copy", "op": "to", "from": "latest", "topic": world.name("copy"), "keyFormat": "avro", "valueFormat": "avro"},
    ]}));
    let reads = [("counts", 4), ("copy", 3)]
        .map(|(topic, count)| json!({"topic": world.name(topic), "format": "avro", "count": count}));
    let read = client("read", &world, &registry, reads);
    assert_eq!(read[0], json!([["k", 1], ["k", 2], ["k", 3], ["k", 4]]));
    assert_eq!((&read[1][0][1]["tip"], &read[1][2]), (&json!("1.50"), &json!(["k", null])));
}

#[test]
fn what_cannot_fit_is_refused_before_it_is_deployed() {
    let (world, registry) = (World::new(), registry());
    let (input, node) = (world.topic("in", 1), world.node(&["--schema-registry", &registry.url()]));
    let topology = |value: &str, format: Value| {
        json!({"name": "fit", "nodes": [
            {"id": "in", "op": "stream", "topic": input},
            {"id": "shape", "op": "mapValues", "from": "in", "value": value},
            {"id": "out", "op": "to", "from": "shape", "topic": world.name("out"), "valueFormat": format},
        ]})
    };
    let refusal = |topology| node.post("/topologies", &topology).expect(400)["diagnostics"].to_string();
    assert_mentions(
        refusal(topology("{'id': 'x'}", sink_format("avro"))),
        &["/nodes/2/valueFormat", "at `id`", "at `tags`"],
    );
    assert_mentions(refusal(topology("{'id': 1}", json!("avro"))), &["has no schema", "`schema`"]);
}

#[test]
fn a_proposed_schema_deploys_and_a_value_that_does_not_fit_it_is_a_dead_letter_with_its_path() {
    let (world, registry) = (World::new(), registry());
    let (input, node) = (world.topic("in", 1), world.node(&["--schema-registry", &registry.url()]));
    let fits = json!({"id": 1, "tags": ["a"]});
    world.produce(&input, [("a", &json!({"id": 2, "tags": ["x", {"y": 7}]})), ("b", &fits)]);
    for format in FORMATS {
        let (output, dead) = (world.name(format), world.topic(&format!("{format}-dead"), 1));
        let mut topology = json!({"name": format, "config": {"onError": "deadLetter", "deadLetterTopic": dead}, "nodes": [
            {"id": "in", "op": "stream", "topic": input},
            {"id": "out", "op": "to", "from": "in", "topic": output},
        ]});
        let request = json!({"topology": topology, "node": "out", "format": format, "samples": [{"value": fits}]});
        let schema = node.post("/editor/schema", &request).expect(200)["schema"].take();
        topology["nodes"][1]["valueFormat"] = json!({"type": format, "schema": schema});
        node.deploy(&topology);

        let letter = &world.await_records(&dead, 1)[0];
        assert_mentions(&letter.headers["__streams.errors.message"], &["does not fit", format, "at `tags[1]`"]);
        assert_eq!(letter.key.as_deref(), Some("a"));
        let written = |page: &Value| page["items"][0]["value"] == fits;
        node.await_body(&format!("/topics/{output}/records?valueFormat={format}"), written);
    }
    let unknown = json!({"topology": {"nodes": []}, "node": "out", "format": "thrift"});
    assert_mentions(node.post("/editor/schema", &unknown).refusal(400), &["avro, protobuf or jsonSchema"]);
}

#[test]
fn an_outage_stalls_only_its_topology_and_loses_nothing() {
    let (world, schemas, port) = (World::new(), router(None).unwrap(), free_port());
    let (input, plain) = (world.topic("in", 1), world.topic("plain", 1));
    write_orders(&world, &LocalRegistry::serve(schemas.clone(), 0).unwrap(), &[("avro", input.clone())]);
    world.produce(&plain, [("k", 1)]);

    let node = world.node(&["--schema-registry", &format!("http://127.0.0.1:{port}")]);
    for (name, topic, format) in [("stalled", &input, "avro"), ("bystander", &plain, "json")] {
        let topology = json!({"name": name, "config": {"onError": "skip"}, "nodes": [
            {"id": "in", "op": "stream", "topic": topic, "keyFormat": "void", "valueFormat": format},
            {"id": "out", "op": "to", "from": "in", "topic": world.name(name), "keyFormat": "void"},
        ]});
        node.post("/topologies", &topology).expect(201);
    }
    let status =
        node.await_body("/topologies/stalled/status", |status| status.to_string().contains("cannot be reached"));
    assert_ne!(status["state"], "FAILED");
    world.await_records(&world.name("bystander"), 1);

    let _back = LocalRegistry::serve(schemas, port).unwrap();
    let ids: Vec<_> =
        world.await_records(&world.name("stalled"), 3).iter().map(|record| record.value["id"].clone()).collect();
    assert_eq!(ids, orders().map(|order| order["id"].clone()));
    node.await_body("/topologies/stalled/status", |status| !status.to_string().contains("cannot be reached"));
}
