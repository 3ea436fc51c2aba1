//! Topologies that share a thread, and so a transaction: the trouble of one is not the other's.

use futures::executor::block_on;
use millrace_localkafka::{LocalKafka, Options};
use rdkafka::admin::{AdminOptions, NewTopic, TopicReplication};
use rdkafka::producer::BaseRecord;

use crate::changing_topics::{clicks, copy, counting};
use crate::harness::{World, count_by_user};

#[test]
fn a_sink_with_no_leader_holds_up_only_the_topology_that_writes_it() {
    let mut kafka = LocalKafka::start(Options { brokers: 3, ..Options::default() }).unwrap();
    let world = World::on(&kafka);
    let (node, fragile) = (world.node(&[]), world.name("fragile"));
    let on_one_broker = NewTopic::new(&fragile, 1, TopicReplication::Variable(&[&[2]])).set("min.insync.replicas", "1");
    block_on(world.admin.create_topics([&on_one_broker], &AdminOptions::new())).unwrap().remove(0).unwrap();
    let (input, output) = counting(&world, &node, "bystander");
    node.deploy(&count_by_user("held", &input, &fragile));
    world.await_records(&fragile, 10);

    kafka.stop(2);
    for round in 2..=4 {
        world.produce(&input, clicks(10));
        world.await_records(&output, 10 * round);
        node.await_body("/topologies/held/status", |status| {
            let trace = status["trace"].as_str().unwrap_or_default();
            status["state"] == "STALLED" && trace.contains(&format!("'{fragile}' has no leader"))
        });
    }
    node.await_state("bystander", "RUNNING");
    assert!(!node.log().contains("got no answer"));

    kafka.restart(2).unwrap();
    for topic in [&fragile, &output] {
        let counts: Vec<_> = world.await_records(topic, 40).into_iter().map(|record| record.value).collect();
        assert_eq!(counts, (2..42).map(|index| index / 2).collect::<Vec<_>>());
    }
}

#[test]
fn a_refused_record_fails_neither_the_topics_other_writers_nor_its_readers() {
    let world = World::new();
    let (node, [bad, good, shared]) = (world.node(&[]), ["bad", "good", "shared"].map(|name| world.topic(name, 1)));
    let topologies =
        [copy("bad", &bad, &shared), copy("good", &good, &shared), copy("reader", &shared, &world.name("read"))];
    topologies.iter().for_each(|topology| node.deploy(topology));
    // The tasks have read the topic's settings by now, so only the broker knows that it wants keys.
    world.set_topic_setting(&shared, "cleanup.policy", "compact");

    let (keyless, keyed) =
        (BaseRecord::<[u8], [u8]>::to(&bad), |_| BaseRecord::<[u8], [u8]>::to(&good).key(&b"k"[..]).payload(&b"1"[..]));
    world.send((0..20_000).map(keyed).chain([keyless.payload(&b"1"[..])]).chain((0..20_000).map(keyed)));
    node.await_state("bad", "FAILED");
    assert_eq!(world.await_records(&world.name("read"), 40_000).len(), 40_000);
    ["good", "reader"].iter().for_each(|name| drop(node.await_state(name, "RUNNING")));
}
