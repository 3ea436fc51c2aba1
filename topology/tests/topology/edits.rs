use millrace_topology::{Difference, diff};
use serde_json::{Value as Json, json};

use crate::planning::plan_of;

fn running() -> Json {
    json!({"name": "shop", "functions": {"item": {"params": ["order"], "body": "#order.item"}}, "nodes": [
        {"id": "orders", "op": "stream", "topic": "orders"},
        {"id": "big", "op": "filter", "from": "orders", "predicate": "value.total > 5"},
        {"id": "by-item", "op": "groupBy", "from": "big", "key": "#item(value)"},
        {"id": "sold", "op": "count", "from": "by-item", "window": {"type": "tumbling", "size": "1m", "grace": 0}},
        {"id": "out", "op": "to", "from": "sold", "topic": "out"},
        {"id": "users", "op": "table", "topic": "users"},
        {"id": "active", "op": "filter", "from": "users", "predicate": "value.active"},
        {"id": "listed", "op": "to", "from": "active", "topic": "active"},
        {"id": "by-city", "op": "groupBy", "from": "users", "key": "value.city"},
        {"id": "sizes", "op": "aggregate", "from": "by-city", "fields": {"n": {"fn": "count"}}},
        {"id": "pairs", "op": "join", "from": ["orders", "orders"], "joiner": "#leftValue.a + #rightValue.b",
         "window": {"before": 1, "after": 1, "grace": 0}},
        {"id": "seen", "op": "count", "from": "orders"},
    ]})
}

/// Sets each pointer of `changes`, and appends the nodes under `+`.
fn edit(changes: &Json) -> Difference {
    let mut edited = running();
    for (pointer, value) in changes.as_object().unwrap() {
        match pointer.rsplit_once('/') {
            Some((parent, name)) => edited.pointer_mut(parent).unwrap()[name] = value.clone(),
            None => edited["nodes"].as_array_mut().unwrap().extend(value.as_array().unwrap().clone()),
        }
    }
    let topics = "orders:4 users:2 refunds:4";
    diff(&plan_of(&running(), topics), &plan_of(&edited, topics), &[], &[])
}

#[test]
fn harmless_edits_keep_all_state() {
    for changes in [
        json!({}),
        json!({"/nodes/1/predicate": "value.total > 50"}),
        json!({"/nodes/2/key": " #item( value )"}),
        json!({"/nodes/3/emit": "latest", "/nodes/4/topic": "elsewhere"}),
        json!({"/nodes/10/joiner": "#leftValue.a * 2"}),
        json!({"/nodes/2/from": "m", "+": [{"id": "m", "op": "mapValues", "from": "big", "value": "value"}]}),
        json!({"/nodes/11/from": "r", "+": [{"id": "r", "op": "repartition", "from": "orders"}]}),
        json!({"/nodes/4/from": "s", "+": [{"id": "s", "op": "suppress", "from": "sold", "until": "windowCloses"}]}),
        json!({"+": [{"id": "more", "op": "count", "from": "by-item"}]}),
        json!({"+": [{"id": "j", "op": "join", "from": ["orders", "users"], "joiner": "1"}], "/nodes/11/emit": "every"}),
        json!({"/nodes/11/from": "m", "+": [
            {"id": "refunds", "op": "stream", "topic": "refunds"}, {"id": "m", "op": "merge", "from": ["orders", "refunds"]},
        ]}),
    ] {
        assert_eq!(edit(&changes).resets, [], "{changes}");
    }
}

#[test]
fn an_edit_that_would_misread_state_names_the_nodes() {
    for (changes, nodes, reason) in [
        (json!({"/nodes/11/id": "counted"}), "seen", "dropped or renamed"),
        (json!({"/nodes/2/key": "value.colour"}), "sold", "key changes"),
        (json!({"/functions/item/body": "#order.colour"}), "sold", "key changes"),
        (json!({"/nodes/3/window/size": "5m"}), "sold", "`window` changes"),
        (json!({"/nodes/3/emit": "final"}), "sold", "`emit` changes"),
        (json!({"/nodes/11/op": "toTable"}), "seen", "same kind of state"),
        (json!({"/nodes/10/joiner": "#leftValue.c"}), "pairs", "reads fields"),
        (json!({"/nodes/6/predicate": "value.admin"}), "active", "filters a table"),
        (json!({"/nodes/7/from": "users"}), "listed", "filter is added"),
        (json!({"/nodes/8/from": "active"}), "users sizes", "`sizes` starts empty"),
        (json!({"/nodes/9/fields/m": {"fn": "sum", "of": "value.age"}}), "users sizes", "`sizes` starts empty"),
        (json!({"/nodes/5/topic": "refunds"}), "users sizes", "4 partitions instead of 2"),
        (json!({"+": [{"id": "n", "op": "count", "from": "by-city"}]}), "users sizes", "`n` starts empty"),
        (
            json!({"/nodes/11/from": "r", "+": [{"id": "r", "op": "repartition", "from": "orders", "partitions": 9}]}),
            "seen",
            "9 partitions instead of 4",
        ),
    ] {
        let resets = edit(&changes).resets;
        assert_eq!(resets.iter().map(|reset| &*reset.node).collect::<Vec<_>>().join(" "), nodes, "{changes}");
        assert!(resets[0].reason.contains(reason), "{changes}: {resets:?}");
    }
}

#[test]
fn nodes_are_kept_added_or_dropped_by_id() {
    let difference = edit(&json!({"/nodes/4/id": "sink"}));
    assert_eq!((difference.added, difference.dropped), (vec!["sink".to_owned()], vec!["out".to_owned()]));
    assert_eq!((difference.kept.len(), difference.must_drain.len()), (11, 0));
    assert_eq!(edit(&json!({"/nodes/9/fields/n/of": "value.age"})).must_drain.len(), 1);
    assert!(edit(&json!({"/config": {"onError": "deadLetter"}})).must_drain.is_empty());
}
