use millrace_editor::Editor;
use millrace_expr::Functions;
use serde_json::{Value as Json, json};

use crate::{after_orders, ask, order_schema, orders};

/// All that is said, but that a node leads nowhere.
fn said(request: Json) -> Vec<String> {
    let answer = ask("validate", request);
    assert_eq!(answer["valid"], true, "{answer:#}");
    let line = |d: &Json| {
        let fix = d["fix"].as_str().map(|fix| format!(" => {fix}")).unwrap_or_default();
        format!("[{}] {}: {}{fix}", d["code"], d["pointer"], d["message"].as_str().unwrap()).replace('"', "")
    };
    answer["diagnostics"].as_array().unwrap().iter().filter(|d| d["code"] != "leads-nowhere").map(line).collect()
}

/// Each case is a node, or a list of them, after `orders`, and further samples before the orders.
fn verdict(case: &Json, more: &Json) -> Vec<String> {
    let mut nodes = case.as_array().cloned().unwrap_or_else(|| vec![case.clone()]);
    let last = nodes.last_mut().unwrap().as_object_mut().unwrap();
    last.entry("id").or_insert("n".into());
    last.entry("from").or_insert("orders".into());
    let samples = [more.as_array().unwrap().as_slice(), orders().as_array().unwrap()].concat();
    said(json!({"topology": after_orders(nodes.into()), "samples": samples}))
}

fn filter(predicate: &str) -> Json {
    json!({"op": "filter", "predicate": predicate})
}

fn mapped(value: &str) -> Json {
    json!({"op": "mapValues", "value": value})
}

#[test]
fn mistakes_that_samples_show() {
    let cases = [
        mapped("10 / value.quantity"),
        mapped("value.address.city"),
        mapped("{'q': value.get('quantty')}"),
        mapped("value.colour"),
        mapped("value.lines?.![skew]"),
        mapped("'off: ' + value.discount"),
        filter("value.discount < 2"),
        filter("value.code == 7"),
        filter("value.status == 'paid'"),
        filter("value.status.equals('SHIPPED')"),
        filter("value.quantity == '5'"),
        filter("value.item == 'tea' and value.quantity > 50"),
        filter("value.item"),
        json!({"op": "filterNot", "predicate": "value.quantity >= 0"}),
        json!({"op": "split", "branches": [{"name": "a", "predicate": "value.item == 'tea'"}, {"name": "b", "predicate": "value.item == 'Jam'"}]}),
        json!({"op": "groupBy", "key": "value.code"}),
        json!([{"id": "keyless", "op": "selectKey", "from": "orders", "key": "value.address?.city == 'x' ? 'x' : null"}, {"op": "count", "from": "keyless"}]),
        json!({"op": "to", "topic": "out", "valueFormat": "long"}),
        json!({"op": "to", "topic": "out", "timestamp": "value.item"}),
        json!([{"id": "m", "op": "mapValues", "from": "orders", "value": "{'item': value.code, 'quantity': 1}"}, {"op": "to", "from": "m", "topic": "out", "valueFormat": order_schema()}]),
    ];
    let report = cases.map(|case| {
        let lines = verdict(&case, &json!([]));
        assert!(!lines.is_empty(), "nothing is said of {case}");
        format!("{case}\n  {}\n", lines.join("\n  "))
    });
    insta::assert_snapshot!(report.concat());
}

#[test]
fn a_join_with_no_match_says_why() {
    let window = json!({"before": 1, "after": 1, "grace": 0});
    let cases = [
        ("table", json!("ANN"), json!({})),
        ("table", json!("cy"), json!({})),
        ("globalTable", json!("2"), json!({"lookupKey": "value.quantity", "type": "left"})),
        ("stream", json!("ann"), json!({"window": window})),
        ("stream", json!(null), json!({"window": window})),
    ];
    let report = cases.map(|(op, key, mut join)| {
        (join["op"], join["from"], join["joiner"]) = ("join".into(), json!(["orders", "people"]), "#rightValue".into());
        let nodes = json!([{"id": "people", "op": op, "topic": "people"}, join]);
        verdict(&nodes, &json!([{"topic": "people", "key": key, "value": 1}])).join(" AND ")
    });
    insta::assert_snapshot!(report.join("\n"));
}

#[test]
fn guarded_reads_get_no_warning() {
    for case in [
        mapped("value.quantity == 0 ? 0 : 10 / value.quantity"),
        mapped("value.address?.city"),
        mapped("(value.discount ?: 0) + 1"),
        mapped("#headers['trace']"),
        mapped("value.get('coupon') ?: 'none'"),
        mapped("value.coupon?.trim()"),
        mapped("#try(value.discount * 2, 0)"),
        filter("value.get('deletedAt') == null"),
        mapped("#try(value.address.city, null)"),
        filter("value.discount != null and value.discount < 2"),
        filter("value.discount == 1"),
        filter("value.code instanceof T(Long) and value.code > 7"),
        json!({"op": "split", "branches": [{"name": "all", "predicate": "value.quantity < 9"}, {"name": "rest"}]}),
        json!({"op": "count", "emit": "final", "window": {"type": "tumbling", "size": "1d", "grace": 0}}),
        json!({"op": "process", "onRecord": "{'state': {'n': (#state?.n ?: 0) + 1}}"}),
    ] {
        assert_eq!(verdict(&case, &json!([])), [""; 0], "{case}");
    }
}

#[test]
fn a_filter_that_selects_deletes_passes_them() {
    assert_eq!(verdict(&filter("value == null"), &json!([{"topic": "orders", "key": "ann", "value": null}])), [""; 0]);
}

#[test]
fn real_samples_are_judged_after_a_merge_with_an_empty_source() {
    let after_merge = |mut node: Json| {
        node["from"] = "both".into();
        let merge = json!({"id": "both", "op": "merge", "from": ["orders", "empty"]});
        verdict(&json!([{"id": "empty", "op": "stream", "topic": "empty"}, merge, node]), &json!([]))
    };
    assert!(after_merge(mapped("10 / value.quantity"))[0].contains("fails on 1 of 3: sample 2"));
    assert_eq!(after_merge(filter("value.quantity > 50")), [""; 0]);
}

#[test]
fn a_lookup_key_is_judged_with_the_headers_that_it_reads() {
    let nodes = json!([
        {"id": "lands", "op": "globalTable", "topic": "lands"},
        {"op": "join", "from": ["orders", "lands"], "lookupKey": "#headers['land']", "joiner": "1"},
    ]);
    let more = json!([{"topic": "lands", "key": "NO", "value": 1}, {"topic": "orders", "value": 1, "headers": {"land": "no"}}]);
    assert!(verdict(&nodes, &more)[0].contains("differ only in case or spacing, as 'no' and 'NO'"));
}

#[test]
fn an_internal_topic_is_an_error() {
    let topology = after_orders(json!([{"id": "out", "op": "to", "from": "orders", "topic": "__consumer_offsets"}]));
    let answer = ask("validate", json!({"topology": topology}));
    assert_eq!((&answer["valid"], &answer["diagnostics"][0]["code"]), (&json!(false), &json!("internal-topic")));
}

#[test]
fn a_secret_that_is_not_at_hand_proves_nothing() {
    let topology = after_orders(
        json!([{"id": "f", "op": "filter", "from": "orders", "predicate": "#hmacSha256(key, 'pii') == 'ab'"}]),
    );
    let (editor, functions) = (Editor::new(Default::default(), None), Functions::default().with_any_secret());
    let answer =
        crate::try_ask_with(&editor, &functions, "validate", json!({"topology": topology, "samples": orders()}));
    assert_eq!(crate::each(&answer.unwrap()["diagnostics"], "code"), json!(["leads-nowhere"]));
}

#[test]
fn made_up_and_hinted_records_prove_nothing() {
    let nodes = json!([
        {"id": "avro", "op": "stream", "topic": "a", "valueFormat": order_schema()},
        {"id": "rare", "op": "filter", "from": "avro", "predicate": "value.item == 'saffron'"},
        {"id": "cut", "op": "mapValues", "from": "avro", "value": "value.item.substring(99)"},
        {"id": "hinted", "op": "stream", "topic": "h"},
        {"id": "ratio", "op": "mapValues", "from": "hinted", "value": "1 / value.n + value.other"},
        {"id": "plain", "op": "table", "topic": "p"},
        {"id": "j", "op": "join", "from": ["orders", "plain"], "type": "left", "joiner": "#rightValue.name.trim()"},
    ]);
    let said =
        said(json!({"topology": after_orders(nodes), "samples": orders(), "hints": {"hinted": {"value": {"n": 0}}}}));
    assert_eq!(said, [""; 0]);
}

#[test]
fn a_declared_schema_needs_no_sample() {
    let checked = |value: &str| {
        let nodes = json!([
            {"id": "typed", "op": "mapValues", "from": "orders", "value": "value", "output": {"valueFormat": order_schema()}},
            {"id": "n", "op": "mapValues", "from": "typed", "value": value},
        ]);
        ask("validate", json!({"topology": after_orders(nodes)}))
    };
    let misspelt = checked("value.get('itme')");
    assert_eq!((&misspelt["valid"], &misspelt["diagnostics"][1]["fix"]), (&json!(true), &json!("value.get('item')")));
    assert_eq!(checked("value.quantity.toUpperCase()")["valid"], false);
}

#[test]
fn an_invalid_inline_schema_is_an_error() {
    let sink = json!({"id": "out", "op": "to", "from": "orders", "topic": "out", "valueFormat": {"type": "avro", "schema": {"type": "recrd"}}});
    let topology = after_orders(json!([sink]));
    assert_eq!(
        crate::each(&ask("validate", json!({"topology": topology}))["diagnostics"], "code"),
        json!(["invalid-schema"])
    );
    let refused = millrace_topology::Topology::load_for_deployment(&topology, &Default::default(), &Default::default());
    assert!(refused.unwrap_err().iter().any(|error| error.code == "invalid-schema"));
}

#[test]
fn what_cannot_fit_a_sinks_schema_is_an_error_and_a_proposed_schema_fits() {
    let topology = |format: Json| {
        after_orders(json!([
            {"id": "m", "op": "mapValues", "from": "orders", "value": "{'item': 1, 'code': value.code}"},
            {"id": "out", "op": "to", "from": "m", "topic": "out", "valueFormat": format},
        ]))
    };
    let refused = ask("validate", json!({"topology": topology(order_schema())}));
    assert_eq!(refused["valid"], false);
    assert_eq!(
        crate::each(&refused["diagnostics"], "code"),
        json!(["schema-mismatch", "schema-mismatch", "schema-mismatch"])
    );

    for format in ["avro", "protobuf", "jsonSchema"] {
        let request =
            json!({"topology": topology(json!("json")), "samples": orders(), "node": "out", "format": format});
        let proposed = json!({"type": format, "schema": ask("schema", request)["schema"]});
        assert_eq!(said(json!({"topology": topology(proposed), "samples": orders()})), [""; 0]);
    }
}
