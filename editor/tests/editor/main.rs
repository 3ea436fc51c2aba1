mod assistance;
mod cookbook;
mod previews;
mod sampling;
#[path = "../../../functions/tests/functions/support.rs"]
mod support;
mod verdicts;

use millrace_codec::Codecs;
use millrace_editor::{Cancel, Editor, Refusal, Request, Session};
use millrace_expr::Functions;
use serde_json::{Value as Json, json};

fn try_ask(editor: &Editor, route: &str, request: Json) -> Result<Json, Refusal> {
    try_ask_with(editor, &Functions::default(), route, request)
}

fn try_ask_with(editor: &Editor, functions: &Functions, route: &str, request: Json) -> Result<Json, Refusal> {
    let session = Session { editor, functions, cancel: &Cancel::default() };
    let request: Request = serde_json::from_value(request).unwrap();
    Ok(match route {
        "validate" => json!(session.validate(&request)?),
        "preview" => json!(session.preview(&request)?),
        "complete" => json!(session.complete(&request)?),
        "tokens" => json!(session.tokens(&request)?),
        "schema" => json!(session.schema(&request)?),
        _ => json!(session.hover(&request)?),
    })
}

/// Asks an editor that has neither a broker nor a registry.
fn ask(route: &str, request: Json) -> Json {
    try_ask(&Editor::new(Codecs::default(), None), route, request).unwrap()
}

/// A stream `orders`, followed by `nodes`.
fn after_orders(nodes: Json) -> Json {
    let source = json!({"id": "orders", "op": "stream", "topic": "orders"});
    json!({"name": "test", "nodes": ([&[source], nodes.as_array().unwrap().as_slice()].concat())})
}

fn orders() -> Json {
    json!([
        {"topic": "orders", "key": "ann", "timestamp": 1000,
         "value": {"item": "tea", "quantity": 2, "status": "PAID", "code": 7, "discount": 1, "address": {"city": "Oslo"}}},
        {"topic": "orders", "key": "bob", "timestamp": 2000,
         "value": {"item": "jam", "quantity": 0, "status": "NEW", "code": "7", "discount": null, "address": {"city": "Rome"}}},
        {"topic": "orders", "key": "ann", "timestamp": 70000,
         "value": {"item": "tea", "quantity": 5, "status": "PAID", "code": 8, "discount": 2, "lines": [{"sku": "a"}]}},
    ])
}

fn order_schema() -> Json {
    json!({"type": "avro", "schema": {"type": "record", "name": "Order", "fields": [
        {"name": "item", "type": "string", "doc": "What was bought"},
        {"name": "quantity", "type": "long"},
    ]}})
}

/// One member of each item of a list.
fn each(list: &Json, member: &str) -> Json {
    list.as_array().unwrap_or_else(|| panic!("{list} is no list")).iter().map(|item| item[member].clone()).collect()
}
