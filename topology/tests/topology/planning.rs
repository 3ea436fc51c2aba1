use millrace_codec::{Format, Primitive};
use millrace_expr::Reads;
use millrace_topology::*;
use serde_json::{Value as Json, json};

use crate::topology;

/// `topics` are written `name:partitions`, with a `!` after those whose keys are misplaced.
pub fn plan_of(document: &Json, topics: &str) -> Plan {
    let topics = topics.split_whitespace().map(|topic| {
        let (name, count) = topic.trim_end_matches('!').split_once(':').unwrap();
        (name.to_owned(), TopicFacts { partitions: count.parse().unwrap(), misplaced_keys: topic.ends_with('!') })
    });
    let sources = Sources { topics: topics.collect(), open_patterns: false };
    Plan::new(&Topology::parse(document).unwrap(), &sources).unwrap()
}

fn plan(nodes: Json, topics: &str) -> Plan {
    plan_of(&topology(nodes), topics)
}

fn repartitions(plan: &Plan) -> Vec<String> {
    plan.repartitions.iter().map(|repartition| format!("{}:{}", repartition.name, repartition.partitions)).collect()
}

fn stores(plan: &Plan) -> Vec<&str> {
    plan.subs.iter().flat_map(|sub| &sub.stores).map(|store| store.name.as_str()).collect()
}

fn steps<'a>(plan: &'a Plan, id: &'a str) -> impl Iterator<Item = &'a Step> {
    plan.subs.iter().flat_map(|sub| &sub.steps).filter(move |step| plan.topology.nodes[step.node].id == id)
}

fn decoded<'a>(plan: &'a Plan, source: &'a str) -> &'a Needs {
    &steps(plan, source).next().unwrap().inputs[0].needs
}

fn joined(left: Json, right: Json) -> Json {
    let with = |mut node: Json, id: &str| {
        node["id"] = id.into();
        node["topic"] = id.into();
        node
    };
    let mut join = json!({"id": "j", "op": "join", "from": ["l", "r"], "joiner": "#leftValue.a + #rightValue.b"});
    if right["op"] == "stream" {
        join["window"] = json!({"before": 1, "after": 1, "grace": 0});
    }
    json!([with(left, "l"), with(right, "r"), join, {"id": "out", "op": "to", "from": "j", "topic": "out"}])
}

fn counted_by(key: &str) -> Json {
    json!([
        {"id": "in", "op": "stream", "topic": "in"},
        {"id": "big", "op": "filter", "from": "in", "predicate": "value.get('price') > 5"},
        {"id": "g", "op": "groupBy", "from": "big", "key": key},
        {"id": "sum", "op": "aggregate", "from": "g", "initializer": "0", "adder": "#aggValue + value.quantity"},
        {"id": "out", "op": "to", "from": "sum", "topic": "out"},
    ])
}

#[test]
fn a_changed_key_is_repartitioned_with_only_what_is_read() {
    let plan = plan(counted_by("value['item']"), "in:4");
    assert_eq!(repartitions(&plan), ["sum:4"]);
    assert_eq!((plan.subs.len(), plan.repartitions[0].marks), (2, false));
    assert_eq!(decoded(&plan, "in").value, Reads::fields(["item", "price", "quantity"]));
    assert_eq!(decoded(&plan, "in").key, Reads::Nothing);
    let carried = Needs { key: Reads::All, value: Reads::fields(["quantity"]), ..Needs::NOTHING };
    assert_eq!(plan.repartitions[0].edge.needs, carried);
    assert_eq!((&plan.sinks[0].key, plan.sinks[0].from_table, plan.sinks[0].partitions), (&SinkKey::New, true, 4));
}

#[test]
fn dead_letters_need_whole_records_after_a_repartition() {
    let mut document = topology(counted_by("value.item"));
    document["config"] = json!({"onError": "deadLetter"});
    let needs = &plan_of(&document, "in:4").repartitions[0].edge.needs;
    assert_eq!((&needs.value, needs.headers), (&Reads::All, true));
}

#[test]
fn an_aggregate_moves_only_keys_that_may_be_apart() {
    for (source, topics, moved) in [
        (json!({"topic": "a"}), "a:4", false),
        (json!({"topic": "a"}), "a:4!", false),
        (json!({"topic": "a", "keyFormat": "json"}), "a:4", true),
        (json!({"topic": "a", "keyFormat": "avro", "trustPartitioning": true}), "a:4", false),
        (json!({"topic": "a", "trustPartitioning": false}), "a:4", true),
        (json!({"topic": ["a", "b"]}), "a:4 b:4", false),
        (json!({"topic": ["a", "b"]}), "a:4 b:4!", true),
        (json!({"topic": ["a", "b"]}), "a:4 b:2", true),
        (json!({"pattern": "a.*"}), "a:4", true),
    ] {
        let mut nodes = json!([source, {"id": "n", "op": "count", "from": "in"}]);
        (nodes[0]["id"], nodes[0]["op"]) = ("in".into(), "stream".into());
        assert_eq!(!plan(nodes.clone(), topics).repartitions.is_empty(), moved, "{nodes} on {topics}");
    }
}

#[test]
fn the_sides_of_a_join_are_brought_together() {
    let (stream, table) = (json!({"op": "stream"}), json!({"op": "table"}));
    let keyed = |op: &str, format: &str| json!({"op": op, "keyFormat": format});
    let trusted = |op: &str| json!({"op": op, "keyFormat": "json", "trustPartitioning": true});
    for (left, right, topics, moved) in [
        (stream.clone(), table.clone(), "l:4 r:4", vec![]),
        (stream.clone(), table.clone(), "l:8 r:2", vec!["j.left:2"]),
        (stream.clone(), stream.clone(), "l:8 r:2", vec!["j.right:8"]),
        (stream.clone(), table.clone(), "l:4! r:4", vec!["j.left:4"]),
        (stream.clone(), table.clone(), "l:4 r:4!", vec!["r:4"]),
        (stream.clone(), stream.clone(), "l:4! r:4!", vec!["j.left:4", "j.right:4"]),
        (table.clone(), table.clone(), "l:2 r:6", vec!["j.left:6"]),
        (keyed("stream", "int"), keyed("table", "long"), "l:4 r:4", vec!["j.left:4"]),
        (keyed("stream", "json"), keyed("table", "json"), "l:4 r:4", vec!["r:4", "j.left:4"]),
        (trusted("stream"), trusted("table"), "l:4 r:4", vec![]),
        (keyed("stream", "json"), trusted("table"), "l:4 r:4", vec!["j.left:4", "j.right:4"]),
    ] {
        let nodes = joined(left, right);
        assert_eq!(repartitions(&plan(nodes.clone(), topics)), moved, "{nodes} on {topics}");
    }
}

#[test]
fn a_moved_side_is_hashed_as_the_source_that_it_meets() {
    let plan = plan(
        joined(json!({"op": "stream", "keyFormat": "int"}), json!({"op": "table", "keyFormat": "long"})),
        "l:4 r:4",
    );
    assert_eq!(plan.repartitions[0].hashing, Hashing::Format(Format::Primitive(Primitive::Long)));
    assert!(plan.repartitions[0].marks);
    assert_eq!(steps(&plan, "l").next().unwrap().action, Action::Source { check_placement: false });
    assert_eq!(steps(&plan, "r").next().unwrap().action, Action::Source { check_placement: true });
    assert_eq!(plan.sinks[0].key, SinkKey::Unchanged(Format::Primitive(Primitive::Int)));
    assert_eq!(stores(&plan), ["l.clock", "r", "j.left.marks"]);
}

#[test]
fn a_stream_join_buffers_what_its_joiner_reads() {
    let plan = plan(joined(json!({"op": "stream"}), json!({"op": "stream"})), "l:4 r:4");
    let sides: Vec<_> = steps(&plan, "j").flat_map(|step| &step.inputs).map(|edge| &edge.needs.value).collect();
    assert_eq!(sides, [&Reads::fields(["a"]), &Reads::fields(["b"])]);
}

#[test]
fn a_foreign_key_join_asks_the_right_table_and_answers_the_left() {
    let mut nodes = joined(json!({"op": "table"}), json!({"op": "table"}));
    nodes[2]["foreignKey"] = "value.owner".into();
    let plan = plan(nodes, "l:6 r:2");
    assert_eq!(repartitions(&plan), ["j.requests:2", "j.responses:6"]);
    assert_eq!(stores(&plan), ["l", "j", "r", "j.subscriptions"]);
    let ways: Vec<_> =
        plan.repartitions.iter().map(|topic| (topic.writer_sub, topic.reader_sub, topic.marks)).collect();
    assert_eq!(ways, [(0, 1, false), (1, 0, false)]);
}

#[test]
fn a_derived_table_is_stored_before_any_reader_sees_its_change() {
    let nodes = json!([
        {"id": "t", "op": "table", "topic": "t"},
        {"id": "m", "op": "mapValues", "from": "t", "value": "value.a"},
        {"id": "s", "op": "toStream", "from": "m"},
        {"id": "j", "op": "join", "from": ["s", "m"], "joiner": "#rightValue"},
        {"id": "out", "op": "to", "from": "m", "topic": "out"},
    ]);
    let plan = plan(nodes, "t:2");
    let sub = &plan.subs[0];
    let readers = |step: &Step| step.outputs[0].targets.iter().map(|to| sub.steps[to.step].node).collect::<Vec<_>>();
    assert_eq!(steps(&plan, "m").map(readers).collect::<Vec<_>>(), [vec![1], vec![2, 4]]);
    assert_eq!(steps(&plan, "j").next().unwrap().action, Action::LookupJoin { rows: 1 });
    assert_eq!(stores(&plan), ["t", "m.rows"]);
}

#[test]
fn a_row_made_from_metadata_is_stored_for_its_old_value() {
    for (value, expected) in [("value.a", vec!["t", "n"]), ("#timestamp", vec!["t", "m.rows", "n"])] {
        let nodes = json!([
            {"id": "t", "op": "table", "topic": "t"},
            {"id": "m", "op": "mapValues", "from": "t", "value": value},
            {"id": "g", "op": "groupBy", "from": "m", "key": "value"},
            {"id": "n", "op": "count", "from": "g"},
        ]);
        assert_eq!(stores(&plan(nodes, "t:2")), expected);
    }
}

#[test]
fn sources_of_one_topic_share_a_task_in_document_order() {
    let nodes = json!([
        {"id": "out", "op": "to", "from": "b", "topic": "out"},
        {"id": "b", "op": "stream", "pattern": "a|c"},
        {"id": "a", "op": "table", "topic": "a"},
    ]);
    let plan = plan(nodes, "a:2 c:5 ac:9");
    let [sub] = plan.subs.as_slice() else { panic!("{} sub-topologies", plan.subs.len()) };
    let readers = |input: &Input| input.steps.iter().map(|&step| sub.steps[step].node).collect::<Vec<_>>();
    assert_eq!(sub.inputs.iter().map(readers).collect::<Vec<_>>(), [vec![1, 2], vec![1]]);
    assert_eq!(sub.partitions, 5);
}

#[test]
fn a_missing_topic_is_named_with_the_closest() {
    let parsed = Topology::parse(&topology(json!([{"id": "t", "op": "table", "topic": "ordrs"}]))).unwrap();
    let facts = TopicFacts { partitions: 1, misplaced_keys: false };
    let errors = Plan::new(&parsed, &Sources { topics: [("orders".into(), facts)].into(), open_patterns: false });
    assert_eq!(
        errors.unwrap_err()[0].to_string(),
        "error at /nodes/0/topic (node 't'): the topic `ordrs` does not exist; create it, or did you mean `orders`?"
    );
}
