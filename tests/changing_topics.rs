//! Topics that change underneath a topology: it heals, or stops alone with the cause, and never skips data.

use futures::executor::block_on;
use rdkafka::admin::{AdminOptions, NewPartitions};
use rdkafka::{Offset, TopicPartitionList};
use serde_json::{Value, json};

use crate::harness::{Node, World, assert_mentions, count_by_user, eventually, such_that};

pub fn clicks(count: usize) -> impl Iterator<Item = (usize, Value)> {
    (0..count).map(|index| (index, json!({"user": format!("u{}", index % 2)})))
}

fn simple(name: &str, op: &str, input: &str, output: &str) -> Value {
    json!({"name": name, "nodes": [
        {"id": "in", "op": "stream", "topic": input},
        {"id": "it", "op": op, "from": "in"},
        {"id": "out", "op": "to", "from": "it", "topic": output},
    ]})
}

pub fn copy(name: &str, input: &str, output: &str) -> Value {
    json!({"name": name, "nodes": [{"id": "in", "op": "stream", "topic": input}, {"id": "out", "op": "to", "from": "in", "topic": output}]})
}

pub fn delete(world: &World, topic: &str) {
    block_on(world.admin.delete_topics(&[topic], &AdminOptions::new())).unwrap().remove(0).unwrap();
    eventually("the topic to go", || such_that(world.partitions(topic), Option::is_none));
}

pub fn delete_records(world: &World, topic: &str) {
    let mut everything = TopicPartitionList::new();
    everything.add_partition_offset(topic, 0, Offset::End).unwrap();
    block_on(world.admin.delete_records(&everything, &AdminOptions::new())).unwrap().elements()[0].error().unwrap();
}

pub fn internal(world: &World, topology: &str, kind: &str) -> String {
    let is_it = |topic: &String| topic.starts_with(&format!("{}-{topology}-", world.prefix)) && topic.ends_with(kind);
    world.internal_topics().into_iter().find(is_it).unwrap()
}

/// A counting topology with its own topics, once it has counted ten records.
pub fn counting(world: &World, node: &Node, name: &str) -> (String, String) {
    let (input, output) = (world.topic(&format!("{name}-in"), 1), world.name(&format!("{name}-out")));
    world.produce(&input, clicks(10));
    node.deploy(&count_by_user(name, &input, &output));
    world.await_records(&output, 10);
    (input, output)
}

#[test]
fn a_deleted_or_recreated_topic_stops_its_topology_alone() {
    let world = World::new();
    let node = world.node(&[]);
    let [source, recreated, sink, _, _, bystander] =
        ["source", "recreated", "sink", "changelog", "repartition", "bystander"]
            .map(|name| counting(&world, &node, name));
    let (changelog, repartition) =
        (internal(&world, "changelog", "-changelog"), internal(&world, "repartition", "-repartition"));
    for topic in [&source.0, &recreated.0, &sink.1, &changelog, &repartition] {
        delete(&world, topic);
    }
    world.produce(&world.topic("recreated-in", 1), clicks(3));
    world.produce(&sink.0, clicks(4));
    world.produce(&bystander.0, clicks(10));

    for (name, topic) in [
        ("source", &source.0),
        ("recreated", &recreated.0),
        ("sink", &sink.1),
        ("changelog", &changelog),
        ("repartition", &repartition),
    ] {
        assert_mentions(node.await_state(name, "FAILED"), &[topic]);
    }
    assert_eq!(world.read(&recreated.1).len(), 10);
    assert_eq!(world.await_records(&bystander.1, 20).last().unwrap().value, 10);

    world.topic("sink-out", 1);
    assert!((200..300).contains(&node.post("/topologies/sink/restart", &Value::Null).status));
    assert_eq!(
        world.await_records(&sink.1, 4).into_iter().map(|record| record.value).collect::<Vec<_>>(),
        [6, 6, 7, 7]
    );
}

#[test]
fn retention_that_overtakes_the_reader_skips_nothing() {
    let world = World::new();
    let mut node = world.node(&[]);
    let (input, output) = counting(&world, &node, "counts");
    node.kill();
    world.produce(&input, clicks(5));
    delete_records(&world, &input);
    world.produce(&input, clicks(5));
    node.restart();
    assert_mentions(node.await_state("counts", "FAILED"), &[&input, "offset 10", "retention", "move its offsets"]);
    assert_eq!(world.read(&output).len(), 10);
}

#[test]
fn added_partitions_are_read_whole_unless_state_lies_with_them() {
    let world = World::new();
    let (node, input, output) = (world.node(&[]), world.topic("in", 1), world.name("copied"));
    node.deploy(&copy("copy", &input, &output));
    node.deploy(&simple("count", "count", &input, &world.name("counted")));
    block_on(world.admin.create_partitions([&NewPartitions::new(&input, 3)], &AdminOptions::new()))
        .unwrap()
        .remove(0)
        .unwrap();
    eventually("the new partitions", || such_that(world.partitions(&input), |count| *count == Some(3)));
    world.produce(&input, clicks(30));
    assert!(world.read(&input).iter().any(|record| record.partition == 2));

    assert_eq!(world.await_records(&output, 30).len(), 30);
    assert_mentions(node.await_state("count", "FAILED"), &[&input, "from 1 to 3 partitions"]);
}

#[test]
fn damaged_local_state_is_rebuilt_from_the_changelog() {
    let world = World::new();
    let mut node = world.node(&[]);
    let (input, output) = counting(&world, &node, "counts");
    for (round, damaged) in [(2, "sst"), (3, "MANIFEST")] {
        node.terminate();
        let files = std::fs::read_dir(node.data_dir().join("state")).unwrap().map(|entry| entry.unwrap().path());
        let files: Vec<_> =
            files.filter(|file| file.file_name().unwrap().to_string_lossy().contains(damaged)).collect();
        assert!(!files.is_empty());
        for file in files {
            let mut bytes = std::fs::read(&file).unwrap();
            bytes[8..40].fill(0xAA);
            std::fs::write(file, bytes).unwrap();
        }
        node.restart();
        world.produce(&input, clicks(10));
        assert_eq!(world.await_records(&output, 10 * round).last().unwrap().value, 5 * round);
    }
}

#[test]
fn a_record_that_its_sink_would_refuse_stops_the_topology_before_it() {
    let world = World::new();
    let (node, input) =
        (world.node(&[]), world.topic_with("in", 1, &[("message.timestamp.after.max.ms", "999999999999999")]));
    let record = || rdkafka::producer::BaseRecord::<[u8], [u8]>::to(&input).payload(&b"1"[..]);
    world.send([record().key(&b"k"[..]), record(), record().key(&b"k"[..]).timestamp(4_000_000_000_000)]);
    for (name, policy, offset, cause) in [("keyed", "compact", 1, "no key"), ("dated", "delete", 2, "timestamp")] {
        let output = world.topic_with(name, 1, &[("cleanup.policy", policy)]);
        node.post("/topologies", &copy(name, &input, &output)).expect(201);
        assert_mentions(node.await_state(name, "FAILED"), &["node 'out'", &format!("offset {offset}"), cause]);
        assert_eq!(world.await_records(&output, offset).len(), offset);
    }
}

#[test]
fn a_record_too_large_for_its_sink_fails_alone() {
    let world = World::new();
    let (input, output) = (world.topic("in", 1), world.topic_with("out", 1, &[("max.message.bytes", "4000")]));
    let text = |length: usize| json!("x".repeat(length));
    world.produce(&input, (0..41).map(|index| (index, text(if index == 20 { 5_000 } else { 1_000 }))));
    let (node, mut topology) = (world.node(&[]), copy("copy", &input, &output));
    topology["config"] = json!({"onError": "deadLetter", "deadLetterTopic": world.name("dlq")});
    node.deploy(&topology);
    assert_eq!(world.await_records(&output, 40).len(), 40);
    let letters = world.await_records(&world.name("dlq"), 1);
    assert_eq!(
        (letters.len(), &letters[0].value, letters[0].headers["__streams.errors.offset"].as_str()),
        (1, &text(5_000), "20")
    );
}
