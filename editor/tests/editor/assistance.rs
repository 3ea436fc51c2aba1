use millrace_codec::Codecs;
use millrace_editor::Editor;
use serde_json::{Value as Json, json};

use crate::{after_orders, ask, each, order_schema, orders, try_ask};

/// A request about `field` of the last node, whose text is `marked` with `|` at the cursor.
fn at_cursor(nodes: &Json, field: &str, marked: &str) -> Json {
    let mut samples = vec![json!({"topic": "people", "key": "tea", "value": {"name": "Bo", "favourite": "ann"}})];
    samples.extend(orders().as_array().unwrap().clone());
    json!({
        "topology": after_orders(nodes.clone()),
        "node": nodes.as_array().unwrap().last().unwrap()["id"],
        "field": field,
        "expression": marked.replace('|', ""),
        "offset": marked.split('|').next().unwrap().encode_utf16().count(),
        "samples": samples,
    })
}

fn offered(request: Json, kind: &str) -> Json {
    ask("complete", request)["items"].as_array().unwrap().iter().filter(|item| item["kind"] == kind).cloned().collect()
}

fn fields(nodes: &Json, field: &str, marked: &str) -> String {
    let items = offered(at_cursor(nodes, field, marked), "field");
    let line = |item: &Json| {
        format!(
            "{} {}",
            item["label"].as_str().unwrap().replace("get('", "").replace("')", ":"),
            item["type"].as_str().unwrap()
        )
    };
    items.as_array().unwrap().iter().map(line).collect::<Vec<_>>().join(", ")
}

fn one_filter() -> Json {
    json!([{"id": "n", "op": "filter", "from": "orders"}])
}

#[test]
fn fields_are_inferred_from_every_sample() {
    let items = offered(at_cursor(&one_filter(), "predicate", "'😀' + value.co|"), "field");
    assert_eq!(
        items[0],
        json!({"label": "get('code')", "insertText": "get('code')", "start": 13, "end": 15, "kind": "field", "origin": "inferred",
               "type": "integer or string", "documentation": "Present in 3 of 3 samples: integer in 2, string in 1."})
    );
    assert_eq!(fields(&one_filter(), "predicate", "value.get('address').|"), "city: string");
    assert_eq!(fields(&one_filter(), "predicate", "value.lines.?[#this.|"), "sku: string");
    assert_eq!(fields(&one_filter(), "predicate", "value.get('addr|"), "address: map or null");
}

#[test]
fn knowledge_flows_through_state() {
    let window = json!({"type": "session", "gap": "1h", "grace": 0});
    let people = json!({"id": "people", "op": "table", "topic": "people"});
    let sum = json!({"id": "sum", "op": "aggregate", "from": "orders", "window": window, "initializer": "{'n': 0}",
                     "adder": "{'n': #aggValue.n + 1, 'last': value.item}", "merger": "#rightValue"});
    let latest = json!({"id": "latest", "op": "toTable", "from": "orders"});
    let by_item = json!({"id": "j", "op": "join", "from": ["latest", "people"], "foreignKey": "value.item", "joiner": "{'who': #rightValue.name}"});
    let regrouped = json!({"id": "g", "op": "groupBy", "from": "j", "key": "{'name': value.who}"});
    let then = |from: &str| json!({"id": "n", "op": "mapValues", "from": from});
    for (nodes, field, marked, expected) in [
        (json!([sum]), "adder", "#aggValue.|", "n: integer"),
        (json!([sum]), "merger", "#leftValue.|", "n: integer, last: string or null"),
        (json!([sum, then("sum")]), "value", "value.|", "n: integer, last: string or null"),
        (
            json!([people, {"id": "j", "op": "join", "from": ["orders", "people"]}]),
            "joiner",
            "#rightValue.n|",
            "name: string",
        ),
        (
            json!([people, {"id": "j", "op": "join", "from": ["orders", "orders"]}]),
            "joiner",
            "#leftValue.it|",
            "item: string, quantity: integer",
        ),
        (json!([people, latest, by_item, then("j")]), "value", "value.|", "who: string"),
        (
            json!([people, latest, by_item, regrouped, {"id": "n", "op": "reduce", "from": "g"}]),
            "subtractor",
            "key.|",
            "name: string",
        ),
        (
            json!([{"id": "p", "op": "process", "from": "orders", "onRecord": "{'state': value.address}"}]),
            "onTimer",
            "#state.|",
            "city: string",
        ),
        (
            json!([{"id": "m", "op": "mapValues", "from": "orders", "value": "{'x': value.item.substring(9)}"}, then("m")]),
            "value",
            "value.|",
            "x: string",
        ),
    ] {
        assert_eq!(fields(&nodes, field, marked), expected, "{marked} in {nodes}");
    }
    let methods = each(&offered(at_cursor(&json!([sum, then("sum")]), "value", "key.window().|"), "method"), "label");
    assert!(methods.as_array().unwrap().contains(&json!("start()")), "{methods}");
}

#[test]
fn a_declaration_restarts_the_chain_and_a_hint_fills_a_gap() {
    let declared = json!({"id": "m", "op": "mapValues", "from": "orders", "value": "value", "output": {"valueFormat": order_schema()}});
    let items =
        offered(at_cursor(&json!([declared, {"id": "n", "op": "peek", "from": "m"}]), "message", "value.|"), "field");
    assert_eq!(
        (each(&items, "origin"), &items[0]["documentation"]),
        (json!(["declared", "declared"]), &json!("What was bought"))
    );

    let mut request = at_cursor(&one_filter(), "predicate", "value.i|");
    request["hints"] = json!({"orders": {"value": {"item": 1, "id": 1}}});
    let items = offered(request, "field");
    let best = [0, 1].map(|at| ["label", "type", "origin"].map(|member| items[at][member].clone()));
    assert_eq!(json!(best), json!([["get('item')", "string", "inferred"], ["get('id')", "integer", "hint"]]));
}

#[test]
fn a_compared_field_offers_the_values_seen() {
    for (marked, expected) in
        [("value.status == |", json!(["'PAID'", "'NEW'"])), ("value.status.equals('n|", json!(["'NEW'"]))]
    {
        assert_eq!(each(&offered(at_cursor(&one_filter(), "predicate", marked), "value"), "label"), expected);
    }
}

#[test]
fn hover_gives_the_type_its_origin_and_sample_values() {
    let hover = |marked| ask("hover", at_cursor(&one_filter(), "predicate", marked));
    assert_eq!(
        hover("value.get('qua|ntity') > "),
        json!({"start": 0, "end": 21, "type": "integer", "origin": "inferred", "value": 5, "values": [5, 0, 2],
               "documentation": "Present in 3 of 3 samples: integer."})
    );
    assert_eq!(
        ["type", "origin", "value"].map(|member| hover("k|ey == 'a'")[member].clone()),
        ["string", "declared", "ann"]
    );
    assert_eq!(ask("hover", json!({"expression": "value.a.length()", "offset": 9, "value": {"a": "xyz"}}))["value"], 3);
}

#[test]
fn tokens_mark_which_roots_are_in_scope() {
    let join = json!([{"id": "j", "op": "join"}]);
    let tokens = &ask("tokens", at_cursor(&join, "joiner", "'😀' +\n value + #leftValue"))["tokens"];
    assert_eq!(
        tokens[2],
        json!({"start": 8, "end": 13, "line": 2, "column": 2, "type": "root", "modifiers": ["outOfScope"]})
    );
    assert_eq!(tokens[4]["modifiers"], json!(["inScope"]));
    assert_eq!(ask("tokens", json!({"expression": "value"}))["tokens"][0]["modifiers"], json!(["inScope"]));
}

#[test]
fn a_function_body_sees_its_parameters() {
    let request = json!({"topology": {"functions": {"f": {"params": ["x"]}}}, "field": "functions/f/body", "expression": "#x + #"});
    assert_eq!(ask("tokens", request.clone())["tokens"][0]["modifiers"], json!(["inScope"]));
    assert_eq!(ask("complete", request)["items"][0]["label"], "#x");
}

#[test]
fn a_field_is_named_by_its_path() {
    let split = json!([{"id": "s", "op": "split", "from": "orders", "branches": [{"name": "a"}]}]);
    for path in ["branches/0/predicate", "branches[0].predicate", "branches.0.predicate"] {
        assert_eq!(fields(&split, path, "value.stat|"), "status: string");
    }
    let refusal =
        try_ask(&Editor::new(Codecs::default(), None), "hover", at_cursor(&one_filter(), "predicat", "|")).unwrap_err();
    assert_eq!(refusal.to_string(), "`n` has no expression `predicat`; did you mean `predicate`?");
}
