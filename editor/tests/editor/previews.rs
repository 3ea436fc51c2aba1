use millrace_codec::Codecs;
use millrace_editor::{Cancel, Editor, Refusal, Request, Session};
use millrace_expr::Functions;
use serde_json::{Value as Json, json};

use crate::{after_orders, ask, each, orders, try_ask};

fn preview(nodes: Json, more: Json) -> Json {
    let samples = [more.as_array().unwrap().as_slice(), orders().as_array().unwrap()].concat();
    ask("preview", json!({"topology": after_orders(nodes), "samples": samples}))
}

#[test]
fn an_expression_by_itself_gives_a_value_or_diagnostics() {
    assert_eq!(
        ask("preview", json!({"expression": "key + value.n", "key": "a", "value": {"n": 1}})),
        json!({"value": "a1"})
    );
    assert_eq!(ask("preview", json!({"expression": "value"})), json!({"value": null}));
    let failed = ask("preview", json!({"expression": "'😀' +\n 1 / value", "value": 0}));
    let place = ["start", "end", "line", "column"].map(|name| failed["diagnostics"][0][name].clone());
    assert_eq!((json!(place), failed.get("value")), (json!([8, 17, 2, 2]), None));
}

#[test]
fn each_record_is_linked_to_what_became_of_it() {
    let shown = preview(
        json!([
            {"id": "paid", "op": "filter", "from": "orders", "predicate": "value.item == 'tea'"},
            {"id": "each", "op": "mapValues", "from": "paid", "value": "6 / (5 - value.quantity)"},
            {"id": "out", "op": "to", "from": "each", "topic": "out", "valueFormat": "string"},
        ]),
        json!([]),
    );
    let nodes = &shown["nodes"];
    assert_eq!(shown["sources"]["orders"], json!({"origin": "typed", "description": "3 records typed in"}));
    assert_eq!(each(&nodes["paid"]["in"], "dropped"), json!([null, "filtered", null]));
    assert_eq!(
        (each(&nodes["paid"]["out"], "cause"), &nodes["paid"]["dropped"]),
        (json!([0, 2]), &json!({"filtered": 1}))
    );
    assert_eq!(each(&nodes["paid"]["out"], "undone"), json!([null, true]));
    assert_eq!(each(&nodes["each"]["failures"], "record"), json!(["sample 3"]));
    assert!(nodes["each"]["in"][1]["error"].as_str().unwrap().contains("zero"));
    assert_eq!(
        nodes["out"]["out"],
        json!([{"key": "ann", "value": "2", "timestamp": 1000, "sample": 0, "topic": "out", "cause": 0}])
    );
}

#[test]
fn a_windowed_aggregate_shows_its_accumulators_and_which_windows_close() {
    for emit in ["every", "final"] {
        let window = json!({"type": "tumbling", "size": "1m", "grace": 0});
        let node = json!({"id": "sum", "op": "aggregate", "from": "orders", "window": window, "emit": emit,
                          "initializer": "10", "adder": "#aggValue + value.quantity"});
        let shown = &preview(json!([node]), json!([]))["nodes"]["sum"];
        assert_eq!(
            (each(&shown["state"], "value"), each(&shown["state"], "cause")),
            (json!([12, 10, 15]), json!([0, 1, 2]))
        );
        assert_eq!(each(&shown["windows"], "closed"), json!([true, true, false]), "{emit}");
        assert_eq!(each(&shown["windows"], "start"), json!([0, 0, 60000]));
    }
}

fn joined_with(op: &str, key: &str) -> Json {
    let mut join =
        json!({"id": "j", "op": "join", "from": ["orders", "people"], "joiner": "{'who': #rightValue.name}"});
    if op == "stream" {
        join["window"] = json!({"before": "5s", "after": 0, "grace": 0});
    }
    let rest = json!({"id": "name", "op": "mapValues", "from": "j", "value": "value.who"});
    preview(
        json!([{"id": "people", "op": op, "topic": "people"}, join, rest]),
        json!([{"topic": "people", "key": key, "value": {"name": "Bo"}}]),
    )
}

#[test]
fn a_join_shows_both_lanes() {
    for op in ["stream", "table", "globalTable"] {
        let shown = &joined_with(op, "bob")["nodes"]["j"];
        assert_eq!(each(&shown["in"], "input"), json!(["right", "left", "left", "left"]), "{op}");
        let [result] = &shown["out"].as_array().unwrap()[..] else { panic!("{op}: {shown}") };
        assert_eq!(
            (&result["value"], &shown["in"][result["cause"].as_u64().unwrap() as usize]["key"]),
            (&json!({"who": "Bo"}), &json!("bob"))
        );
    }
}

#[test]
fn a_join_says_which_values_it_paired() {
    let rates = json!([
        {"topic": "rates", "key": "ann", "value": 10, "timestamp": 500},
        {"topic": "rates", "key": "ann", "value": 0, "timestamp": 60000},
    ]);
    let joined = |rates_node: Json, mut join: Json| {
        for (name, value) in [("id", json!("j")), ("op", json!("join")), ("from", json!(["orders", "rates"]))] {
            join[name] = value;
        }
        preview(json!([rates_node, join]), rates.clone())["nodes"]["j"].clone()
    };

    // The first order finds the version of its own time, not the newest; the last fails on the newest.
    let versioned = joined(
        json!({"id": "rates", "op": "table", "topic": "rates", "history": "1h"}),
        json!({"type": "left", "joiner": "100 / (#rightValue ?: 1)"}),
    );
    let pairs = each(&versioned["out"], "pair");
    assert_eq!((each(&pairs, "right"), &pairs[0]["left"]), (json!([10, null]), &orders()[0]["value"]));
    assert_eq!(versioned["in"][4]["pair"], json!({"left": orders()[2]["value"], "right": 0}));

    let windowed = joined(
        json!({"id": "rates", "op": "stream", "topic": "rates"}),
        json!({"joiner": "1", "window": {"before": "20s", "after": 0, "grace": "1h"}}),
    );
    assert_eq!(each(&each(&windowed["out"], "pair"), "right"), json!([10, 0]));
}

#[test]
fn where_nothing_comes_through_one_record_is_assumed() {
    let nodes = &joined_with("table", "cy")["nodes"];
    assert_eq!(
        (each(&nodes["name"]["out"], "value"), each(&nodes["name"]["out"], "assumed")),
        (json!(["Bo"]), json!([true]))
    );

    let shown = preview(
        json!([
            {"id": "none", "op": "filter", "from": "orders", "predicate": "value.quantity > 9"},
            {"id": "n", "op": "count", "from": "none", "emit": "final", "window": {"type": "session", "gap": "1h", "grace": 0}},
            {"id": "fails", "op": "mapValues", "from": "n", "value": "1 % (value - 1)"},
            {"id": "out", "op": "to", "from": "fails", "topic": "out"},
        ]),
        json!([]),
    );
    assert_eq!(each(&shown["nodes"]["n"]["out"], "assumed"), json!([true]));
    assert_eq!(each(&shown["nodes"]["fails"]["in"], "value"), json!([1]));
    assert_eq!(each(&shown["diagnostics"], "code"), json!(["no-sample-passes"]));
}

#[test]
fn an_unfinished_graph_runs_as_far_as_it_can() {
    let nodes = &preview(
        json!([
            {"id": "throws", "op": "mapValues", "from": "orders", "value": "value.item.substring(9)"},
            {"id": "half", "op": "filter", "from": "orders", "predicate": "value.get('"},
            {"id": "after", "op": "mapValues", "from": "half", "value": "value.item"},
            {"id": "empty", "op": "mapValues", "from": "after"},
            {"id": "beyond", "op": "to", "from": "empty"},
            {"id": "windowless", "op": "join", "from": ["orders", "after"]},
            {"id": "misspelt", "op": "join", "from": ["orders", "after"], "joiner": "1", "windw": {}},
            {"id": "misplaced", "op": "groupBy", "from": "orders", "key": "key", "value": "value"},
            {"id": "loose", "op": "count"},
            {"id": "beside", "op": "to", "from": "orders"},
        ]),
        json!([]),
    )["nodes"];
    let counts = |id: &str| ["in", "out"].map(|side| nodes[id][side].as_array().unwrap().len());
    let all = ["throws", "half", "after", "empty", "beyond", "windowless", "loose", "beside"].map(counts);
    assert_eq!(all, [[3, 0], [3, 3], [3, 3], [3, 0], [0, 0], [6, 0], [0, 0], [3, 3]]);
    assert_eq!(["misspelt", "misplaced"].map(counts), [[6, 0], [3, 0]]);
    assert_eq!(each(&nodes["after"]["out"], "assumed"), json!([true, true, true]));
    assert_eq!(nodes["throws"]["failures"].as_array().unwrap().len(), 3);
}

#[test]
fn samples_may_be_text_or_named_by_source() {
    let topology = json!({"nodes": [
        {"id": "log", "op": "stream", "pattern": "log-.*", "valueFormat": "string"},
        {"id": "new", "op": "stream"},
        {"id": "longs", "op": "table", "topic": "l", "valueFormat": "long"},
    ]});
    let samples =
        json!({"log": [{"text": "a b"}], "new": [{"text": "{\"a\": 1}"}], "l": [{"key": "k", "text": "7"}], "x": [{}]});
    let shown = ask("preview", json!({"topology": topology, "samples": samples, "only": ["log", "new"]}));
    let values = ["log", "new", "longs"].map(|id| each(&shown["nodes"][id]["out"], "value"));
    assert_eq!(json!(values), json!([["a b"], [{"a": 1}], []]));
    assert_eq!(shown["nodes"]["longs"]["counts"], json!({"in": 1, "out": 1}));
    assert!(shown["notes"][0].as_str().unwrap().contains("no source reads `x`"));
}

#[test]
fn a_debezium_source_shows_the_event_beside_the_row() {
    let event = json!({"op": "u", "before": {"n": 1}, "after": {"n": 2}});
    let topology = json!({"nodes": [{"id": "rows", "op": "table", "topic": "rows", "valueFormat": "debezium"}]});
    let shown = &ask("preview", json!({"topology": topology, "samples": [{"key": "k", "value": event}]}))["nodes"];
    assert_eq!((&shown["rows"]["in"][0]["event"], &shown["rows"]["out"][0]["value"]), (&event, &json!({"n": 2})));
}

#[test]
fn any_document_gets_an_answer() {
    let loops = json!({"nodes": [{"id": "a", "op": "join", "from": ["a.late", "b"], "joiner": "1"}, {"id": "b", "op": "filter", "from": "b"}]});
    for topology in
        [json!(null), json!(7), json!({"nodes": {}}), json!({"nodes": [null, {"id": "a"}], "functions": 1}), loops]
    {
        let request = json!({"topology": topology, "samples": orders()});
        assert_eq!(ask("validate", request.clone())["valid"], false);
        assert!(ask("preview", request)["nodes"].is_object());
    }
}

#[test]
fn too_many_samples_and_cancelled_requests_are_refused() {
    let editor = Editor::new(Codecs::default(), None);
    let many = json!({"samples": vec![json!({}); millrace_editor::MAX_TYPED_SAMPLES + 1]});
    assert_eq!(
        try_ask(&editor, "preview", many).unwrap_err().to_string(),
        "there are 10001 samples and the limit is 10000"
    );
    let cancel = Cancel::default();
    cancel.cancel();
    let session = Session { editor: &editor, functions: &Functions::default(), cancel: &cancel };
    assert_eq!(session.validate(&Request::default()).unwrap_err(), Refusal::Cancelled);
}
