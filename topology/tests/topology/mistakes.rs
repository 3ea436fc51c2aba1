//! The wording of each mistake is in a snapshot, so that a reviewer reads what the user will.

use millrace_expr::Functions;
use millrace_topology::{Plan, Sources, Validated, limits};
use proptest::prelude::*;
use serde_json::{Value as Json, json};

use crate::topology;

fn report(document: &Json) -> String {
    let line = |d: &millrace_topology::Diagnostic| {
        format!("[{}] {d}{}\n", d.code, d.fix.as_ref().map(|fix| format!(" => {fix}")).unwrap_or_default())
    };
    Validated::new(document, &Functions::default()).diagnostics.iter().map(line).collect()
}

/// What is said about each node, when it follows a source of each kind.
fn reports(nodes: &Json) -> String {
    let each = nodes.as_array().unwrap().iter().map(|node| {
        let mut node = node.clone();
        node["id"] = node.get("id").cloned().unwrap_or("n".into());
        let all = report(&topology(json!([
            node,
            {"id": "s", "op": "stream", "topic": "s"},
            {"id": "t", "op": "table", "topic": "t"},
            {"id": "versions", "op": "table", "topic": "v", "history": "1m"},
            {"id": "longs", "op": "table", "topic": "l", "keyFormat": "long"},
            {"id": "keyless", "op": "stream", "topic": "k", "keyFormat": "void", "valueFormat": "long"},
            {"id": "global", "op": "globalTable", "topic": "g"},
            {"id": "rows", "op": "groupBy", "from": "t", "key": "value"},
            {"id": "w", "op": "count", "from": "s", "window": {"type": "tumbling", "size": 1, "grace": 0}},
            {"id": "ws", "op": "toStream", "from": "w"},
            {"id": "fork", "op": "split", "from": "s", "branches": [{"name": "big", "predicate": "true"}, {"name": "rest"}]},
        ])));
        let said: Vec<_> = all.lines().filter(|line| !line.starts_with("[leads-nowhere]")).collect();
        assert!(!said.is_empty(), "nothing is said about {node}");
        format!("{node}\n  {}\n", said.join("\n  "))
    });
    each.collect()
}

#[test]
fn fields() {
    insta::assert_snapshot!(reports(&json!([
        {"op": "fliter", "from": "s"},
        {"id": "a.b", "op": "filter", "from": "s", "predicat": "true", "colour": 1},
        {"id": "s", "op": "table", "topic": "x"},
        {"op": "stream"},
        {"op": "stream", "topic": "a b", "pattern": "(", "startFrom": "lattest", "valueFormat": "jsn"},
        {"op": "table", "topic": ["a"], "history": "-5s", "ttl": 1.5},
        {"op": "count", "from": "s", "emit": "finall", "window": {"type": "tumbling", "size": "5 minuts"}},
        {"op": "count", "from": "s", "window": {"type": "hopping", "size": "1s", "advance": "2s", "grace": 0}},
        {"op": "count", "from": "s", "window": {"type": "hopping", "size": "7d", "advance": 1, "grace": 0}},
        {"op": "count", "from": "s", "window": {"type": "calendar", "unit": "hour", "zone": "Europe/Berln", "grace": 0}},
        {"op": "count", "from": "s", "emit": "final"},
        {"op": "aggregate", "from": "s", "initializer": 0, "window": {"type": "session", "gap": 1, "grace": 0}},
        {"op": "aggregate", "from": "s", "adder": "1", "fields": {"a/b": {"fn": "summ"}, "top": {"fn": "topK"}}},
        {"op": "cogroup", "from": ["s", "fork.big"], "initializer": "0", "adders": {"fork.bg": "1"}},
        {"op": "split", "from": "s", "branches": [{"name": "a"}, {"name": "a", "predicate": ""}]},
        {"op": "to", "from": "s", "topic": "a", "topicExpression": "key", "valueFormat": "debezium"},
    ])));
}

#[test]
fn wiring() {
    insta::assert_snapshot!(reports(&json!([
        {"op": "toStream", "from": "version"},
        {"op": "merge", "from": ["fork", "fork.bgi", "s.late", "t"]},
        {"op": "merge", "from": ["s", "n"]},
        {"op": "count", "from": "t"},
        {"op": "toTable", "from": ["s", "s"]},
        {"op": "to", "from": "global", "topic": "out"},
        {"op": "to", "from": "s", "topic": "s"},
        {"op": "reduce", "from": "rows", "adder": "value", "ttl": "1d"},
        {"op": "aggregate", "from": "rows", "fields": {"most": {"fn": "max"}}},
        {"op": "suppress", "from": "t", "until": "windowCloses"},
        {"op": "toTable", "from": "ws"},
        {"op": "mapValues", "from": "t", "value": "1", "timestamp": "1"},
        {"op": "join", "from": ["t", "s"], "joiner": "1"},
        {"op": "join", "from": ["s", "s"], "joiner": "1", "foreignKey": "key"},
        {"op": "join", "from": ["s", "t"], "joiner": "1", "type": "outer", "grace": 1},
        {"op": "join", "from": ["s", "versions"], "joiner": "1", "grace": "2m"},
    ])));
}

#[test]
fn types() {
    insta::assert_snapshot!(reports(&json!([
        {"op": "join", "from": ["s", "longs"], "joiner": "1"},
        {"op": "join", "from": ["ws", "t"], "joiner": "1"},
        {"op": "join", "from": ["s", "global"], "joiner": "1", "lookupKey": "key.length()"},
        {"op": "join", "from": ["t", "longs"], "joiner": "value", "foreignKey": "'a' + key"},
        {"op": "count", "from": "keyless"},
        {"op": "filter", "from": "keyless", "predicate": "value + 1"},
        {"op": "flatMapValues", "from": "s", "values": "key"},
        {"op": "flatMap", "from": "s", "records": "{{'kye': 1, 'value': 2}}"},
        {"op": "aggregate", "from": "s", "initializer": "key", "adder": "#aggvalue"},
        {"op": "aggregate", "from": "s", "fields": {"total": {"fn": "sum", "of": "key"}}},
        {"op": "process", "from": "s", "onRecord": "{'stat': 1, 'emit': 2, 'timer': 5}"},
        {"op": "mapValues", "from": "ws", "value": "key.key().noSuchMethod()"},
        {"op": "to", "from": "s", "topicExpression": "1", "timestamp": "true", "headers": "key"},
    ])));
}

#[test]
fn a_null_that_cannot_arrive_is_not_warned_of() {
    let document = topology(json!([
        {"id": "in", "op": "stream", "topic": "in", "valueFormat": "string"},
        {"id": "parsed", "op": "mapValues", "from": "in", "value": "{'n': value.isEmpty() ? null : value.length()}"},
        {"id": "known", "op": "filter", "from": "parsed", "predicate": "value.n != null"},
        {"id": "sum", "op": "aggregate", "from": "known", "initializer": "0", "adder": "#aggValue > 9 ? null : #aggValue + value.n"},
    ]));
    assert_eq!(report(&document), "");
}

#[test]
fn the_whole_document() {
    let documents = [
        json!([]),
        json!({"nodes": []}),
        json!({"name": "..", "config": {"onErorr": "skip", "standbys": -1}, "nodes": [1, {"id": "a"}]}),
        json!({"name": "a", "config": {"onError": "deadLetter"}, "nodes": [{"id": "a", "op": "stream", "pattern": ".*"}]}),
        json!({
            "name": "a",
            "functions": {"f": {"params": ["x", "x"], "body": "#g(#y)"}, "g": {"params": ["x"], "body": "#f(1, 2)"}},
            "nodes": [{"id": "a", "op": "merge", "from": "c"}, {"id": "b", "op": "merge", "from": "a"},
                      {"id": "c", "op": "merge", "from": "b"}, {"id": "d", "op": "merge", "from": "c"}],
        }),
    ];
    insta::assert_snapshot!(documents.iter().map(report).collect::<Vec<_>>().join("\n"));
}

#[test]
fn limits_are_enforced() {
    let chain = |length: usize, from: fn(String) -> Json| {
        let link = |n: usize| json!({"id": format!("n{n}"), "op": "merge", "from": from(format!("n{}", n - 1))});
        let source = json!({"id": "n0", "op": "stream", "topic": "in"});
        report(&topology([source].into_iter().chain((1..length).map(link)).collect()))
    };
    assert!(!chain(limits::MAX_NODES, Json::from).contains("error"));
    assert!(chain(limits::MAX_NODES + 1, Json::from).starts_with("[limit] error at /nodes:"));
    assert!(chain(20, |id| json!([id, id])).starts_with("[limit] error at /nodes/14/from"));
    let dangling = chain(limits::MAX_NODES, |_| json!("nowhere"));
    assert_eq!(dangling.lines().filter(|line| line.contains("] error")).count(), limits::MAX_DIAGNOSTICS + 1);
}

fn random_node() -> impl Strategy<Value = (Json, Vec<prop::sample::Index>)> {
    let window = json!({"type": "session", "gap": 5, "grace": 0});
    let forms = vec![
        json!({"op": "stream", "topic": "a"}),
        json!({"op": "table", "topic": "b", "keyFormat": "json"}),
        json!({"op": "table", "topic": "a", "history": 5}),
        json!({"op": "globalTable", "topic": "c"}),
        json!({"op": "filter", "from": [""], "predicate": "#timestamp > 0"}),
        json!({"op": "mapValues", "from": [""], "value": "{value, value}"}),
        json!({"op": "groupBy", "from": [""], "key": "value"}),
        json!({"op": "selectKey", "from": [""], "key": "value"}),
        json!({"op": "count", "from": [""]}),
        json!({"op": "count", "from": [""], "window": window}),
        json!({"op": "toStream", "from": [""]}),
        json!({"op": "toTable", "from": [""]}),
        json!({"op": "suppress", "from": [""], "until": 5}),
        json!({"op": "deduplicate", "from": [""], "within": 5, "by": "value"}),
        json!({"op": "merge", "from": ["", ""]}),
        json!({"op": "join", "from": ["", ""], "joiner": "#leftValue"}),
        json!({"op": "join", "from": ["", ""], "joiner": "#leftValue", "foreignKey": "value"}),
        json!({"op": "join", "from": ["", ""], "joiner": "#leftValue", "window": {"before": 1, "after": 1, "grace": 1}}),
        json!({"op": "to", "from": [""], "topic": "out"}),
    ];
    (prop::sample::select(forms), prop::collection::vec(any::<prop::sample::Index>(), 2))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 60, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    /// Grows a topology by keeping each random node that validation accepts.
    #[test]
    fn whatever_is_valid_has_a_sound_plan(candidates in prop::collection::vec(random_node(), 40)) {
        let mut nodes = vec![json!({"id": "n0", "op": "stream", "topic": "a"})];
        for (mut node, picks) in candidates {
            node["id"] = format!("n{}", nodes.len()).into();
            for (input, pick) in node.get_mut("from").and_then(Json::as_array_mut).into_iter().flatten().zip(picks) {
                *input = format!("n{}", pick.index(nodes.len() + 1)).into();
            }
            nodes.push(node);
            if !Validated::new(&topology(nodes.clone().into()), &Functions::default()).is_valid() {
                nodes.pop();
            }
        }
        let plan = crate::planning::plan_of(&topology(nodes.into()), "a:3 b:2! c:1");
        prop_assert!(Plan::new(&plan.topology, &Sources::single_partition(&plan.topology)).is_ok());
        let stores = plan.subs.iter().flat_map(|sub| &sub.stores).map(|store| &store.name);
        let topics = plan.repartitions.iter().map(|repartition| &repartition.name);
        for names in [stores.collect::<Vec<_>>(), topics.collect()] {
            prop_assert_eq!(names.iter().collect::<std::collections::HashSet<_>>().len(), names.len(), "{:?}", names);
        }
        for sub in &plan.subs {
            for (index, step) in sub.steps.iter().enumerate() {
                for (output, target) in step.outputs.iter().flat_map(|o| o.targets.iter().map(move |t| (o, t))) {
                    let input = &sub.steps[target.step].inputs[target.side];
                    prop_assert!(target.step > index);
                    prop_assert_eq!(input.kind, output.edge.kind);
                    prop_assert_eq!(&output.edge.needs.union(&input.needs), &output.edge.needs);
                }
            }
        }
    }
}
