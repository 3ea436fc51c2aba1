//! What the editor and validation learn from schemas.

use millrace_codec::{Codecs, Description, SchemaType, Side, propose_schema};
use millrace_expr::{Rest, Shape, Value};
use serde_json::{Value as Json, json};

use crate::avro::record;
use crate::sinks::order;
use crate::support::*;

/// One recursive record in each language.
fn formats() -> [Json; 3] {
    let avro = record(
        "Order",
        json!([
            { "name": "id", "type": "long", "doc": "Its number." },
            { "name": "tags", "type": { "type": "array", "items": "string" }, "default": [] },
            { "name": "parent", "type": ["null", "Order"] },
        ]),
    );
    let protobuf = "syntax = 'proto2'; message Order {
        // Its number.
        required int64 id = 1; repeated string tags = 2; optional Order parent = 3; }";
    let json_schema = json!({
        "type": "object",
        "properties": {
            "id": { "type": "integer", "description": "Its number." },
            "tags": { "type": "array", "items": { "type": "string" }, "default": [] },
            "parent": { "$ref": "#" },
        },
        "required": ["id", "tags"],
        "additionalProperties": false,
    });
    [("avro", avro), ("protobuf", json!(protobuf)), ("jsonSchema", json_schema)]
        .map(|(name, schema)| json!({ "type": name, "schema": schema }))
}

fn describe(codecs: &Codecs, format_json: Json) -> Option<Description> {
    eventually(|| codecs.describe(&format(format_json.clone()), TOPIC, Side::Value))
}

fn misfits(codecs: &Codecs, format_json: &Json, shape: &Shape, unchanged: bool) -> String {
    eventually(|| codecs.check_sink(&format(format_json.clone()), TOPIC, Side::Value, shape, unchanged)).join("\n")
}

#[test]
fn a_schema_gives_a_shape_and_a_sample_that_fits_it() {
    let setup = Setup::new();
    for format in formats() {
        let Description { shape, sample } = describe(&Codecs::default(), format.clone()).unwrap();
        let map = shape.as_map().unwrap();
        let shapes = ["id", "tags", "parent"].map(|name| map.get(name).to_string());
        assert_eq!(shapes, ["integer", "list of string", "map or null"], "{format}");
        assert_eq!(map.fields["id"].documentation.as_deref(), Some("Its number."), "{format}");
        assert_eq!(map.rest == Rest::Closed, format["type"] != "jsonSchema");
        let name = format["type"].as_str().unwrap();
        assert_eq!(setup.read(name, &encode(&mut setup.encoder(name, format.clone()), &sample).unwrap()), Ok(sample));
    }
}

#[test]
fn what_must_fail_is_found_before_deploying() {
    for format in formats() {
        let check = |text| misfits(&Codecs::default(), &format, &Shape::of(&value(text)), false);
        assert_eq!(check(r#"{"id":1,"parent":{"id":2,"tags":["a"]}}"#), "");
        assert_eq!(check("null"), "");
        assert!(check("{}").contains("at `id`, the field is missing"), "{format}");
        assert!(check(r#"{"id":1,"tag":[]}"#).contains("no field `tag`; did you mean `tags`?"));
        assert!(
            check(r#"{"id":1,"parent":{"id":"2"}}"#)
                .contains("at `parent.id`, the schema has integer, but the value is string")
        );
        assert!(check(r#"{"id":1,"tags":[1]}"#).contains("at `tags[]`"));
        assert!(check("7").contains("the schema has map, but the value is integer"));
        let sometimes = Shape::of(&value(r#"{"id":1}"#)).union(&Shape::of(&value(r#"{"id":null}"#)));
        for shape in [sometimes, Shape::Unknown, Shape::map_of(Shape::Unknown)] {
            assert_eq!(misfits(&Codecs::default(), &format, &shape, false), "");
        }
    }
}

#[test]
fn a_sinks_subject_is_checked() {
    let (setup, avro) = (Setup::new(), json!("avro"));
    let check = |format: &Json, unchanged| misfits(&setup.codecs, format, &Shape::Unknown, unchanged);
    assert!(check(&avro, false).contains("`orders-value` has no schema"));
    assert_eq!(check(&avro, true), "");
    assert!(describe(&setup.codecs, avro.clone()).is_none());
    assert!(check(&json!({ "type": "protobuf", "schema": "message {" }), false).contains("line 1"));
    assert!(
        check(&json!({ "type": "protobuf", "schema": "message A {".repeat(100_000) }), false)
            .contains("nested more than")
    );

    setup.register("orders-value", "AVRO", order(1), json!([]));
    assert_eq!(check(&avro, false), "");
    assert_eq!(check(&json!({ "type": "avro", "schema": order(2) }), false), "");
    assert!(
        eventually(|| Ok(check(&json!({ "type": "avro", "schema": "\"int\"" }), false))).contains("not compatible")
    );
    assert_eq!(setup.get("/subjects/orders-value/versions"), json!([1]));
    let borrowed = describe(&setup.codecs, json!({ "type": "json", "subject": "orders-value" })).unwrap();
    assert_eq!(borrowed.shape.as_map().unwrap().rest, Rest::Absent);
}

#[test]
fn debezium_is_described_by_its_rows() {
    let envelope = record(
        "Envelope",
        json!([{ "name": "after", "type": ["null", order(2)] }, { "name": "op", "type": "string" }]),
    );
    let debezium = |schema| json!({ "type": "debezium", "inner": { "type": "avro", "schema": schema } });
    assert_eq!(shown(&describe(&Codecs::default(), debezium(envelope)).unwrap().sample), r#"{"id":1,"note":"note"}"#);
    let key = Codecs::default().describe(&format(debezium(order(1))), TOPIC, Side::Key);
    assert_eq!(key.unwrap().unwrap().shape, Shape::Int);
}

#[test]
fn a_proposed_schema_holds_the_values_that_it_came_from() {
    let setup = Setup::new();
    let plain = value(r#"{"id":1,"total":2,"note":null,"tags":[],"by":{"a-b":[1.5]},"lines":[{"lines":{"ok":true}}]}"#);
    let other = value(r#"{"id":2,"total":2.5,"note":"x","tags":["t"],"by":{},"lines":[],"mixed":1}"#);
    let typed =
        [("price", Value::decimal("1.25".parse().unwrap())), ("raw", Value::bytes(&b"x"[..])), ("mixed", "a".into())];
    let typed =
        typed.into_iter().fold(other.as_map().unwrap().clone(), |map, (name, member)| map.with(name.into(), member));
    let values = [plain, other, typed.with("in".into(), Value::windowed("k".into(), 0, 1)).into()];
    let shape = Shape::union_of(values.iter().map(Shape::of));
    for schema_type in [SchemaType::Avro, SchemaType::Protobuf, SchemaType::Json] {
        let (name, schema) = (schema_type.format_name(), propose_schema(schema_type, "big-orders", &shape));
        assert!(schema.contains("BigOrders"), "{schema}");
        let format = json!({ "type": name, "schema": schema });
        assert_eq!(misfits(&Codecs::default(), &format, &shape, false), "", "{schema}");
        for value in &values {
            encode(&mut setup.encoder(name, format.clone()), value).unwrap_or_else(|error| panic!("{error}\n{schema}"));
        }
    }
}
