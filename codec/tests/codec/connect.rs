//! `connectJson` and `debezium`.

use millrace_codec::{CodecError, Codecs, Decoder, Encoder, NoHeaders, Side, fill_unavailable};
use millrace_expr::{Reads, Value};
use rand::prelude::*;
use serde_json::{Value as Json, json};

use crate::support::*;

fn decoder(format_json: Json, side: Side) -> Decoder {
    Decoder::new(&format(format_json), &Reads::All, TOPIC, side, &Codecs::default())
}

fn encoder(format_json: Json) -> Encoder {
    Encoder::new(&format(format_json), TOPIC, Side::Value, &Codecs::default())
}

fn wrapped(schema: &Json, payload: Json) -> Vec<u8> {
    json!({ "schema": schema, "payload": payload }).to_string().into_bytes()
}

fn row_schema() -> Json {
    json!({ "type": "struct", "optional": true, "fields": [
        { "field": "id", "type": "int32" },
        { "field": "price", "type": "bytes", "name": "org.apache.kafka.connect.data.Decimal", "parameters": { "scale": "2" }, "optional": true },
        { "field": "at", "type": "int64", "name": "org.apache.kafka.connect.data.Timestamp", "optional": true },
        { "field": "note", "type": "string", "optional": true, "default": "-" },
        { "field": "rates", "type": "map", "keys": { "type": "int8" }, "values": { "type": "double" }, "optional": true },
    ]})
}

#[test]
fn the_schema_gives_decimals_their_digits() {
    let mut decoder = decoder(json!("connectJson"), Side::Value);
    let mut read = |payload| decode(&mut decoder, &wrapped(&row_schema(), payload)).map(|value| shown(&value));
    for _ in 0..2 {
        assert_eq!(
            read(json!({ "id": 1, "price": "+DA=", "at": 5, "rates": [[1, 2]] })).unwrap(),
            r#"{"id":1,"price":-20.00,"at":5,"note":"-","rates":{"1":2.0}}"#
        );
    }
    assert_eq!(
        read(json!({ "id": 1, "price": 1.5, "note": null })).unwrap(),
        r#"{"id":1,"price":1.50,"at":null,"note":null,"rates":null}"#
    );
    assert_eq!(read(json!(null)).unwrap(), "null");
    assert_bad(read(json!({ "id": "1" })), "at `id`, expected an integer");
    assert_bad(decode(&mut decoder, br#"{"id":1}"#), "use the format `json`");
    assert_eq!(decode(&mut decoder, "\u{FEFF}{ \"payload\": [1], \"schema\": null }".as_bytes()), Ok(value("[1]")));
}

#[test]
fn what_was_remembered_of_a_schema_changes_no_verdict() {
    let rng = &mut StdRng::seed_from_u64(1);
    let good = wrapped(&row_schema(), json!({ "id": 1, "price": "+DA=", "rates": [[1, 2]] }));
    let mut seasoned = decoder(json!("connectJson"), Side::Value);
    for _ in rounds(1_000) {
        decode(&mut seasoned, &good).unwrap();
        let bytes = damaged(&good, rng);
        assert_eq!(decode(&mut seasoned, &bytes), decode(&mut decoder(json!("connectJson"), Side::Value), &bytes));
    }
}

#[test]
fn a_sink_writes_the_sources_schema_a_given_one_or_one_inferred() {
    let original = wrapped(&row_schema(), json!({ "id": 1, "at": 5 }));
    let mut decoder = decoder(json!("connectJson"), Side::Value);
    let mut inferring = encoder(json!("connectJson"));
    assert_eq!(encode(&mut inferring, &decode(&mut decoder, &original).unwrap()), Ok(original));

    let decimals = Value::list(["1.5", "0.25"].map(|text| Value::decimal(text.parse().unwrap())));
    let fresh =
        Value::map([("a", value(r#"[{"x":null},{"x":1,"y":"z"}]"#)), ("b", decimals), ("c", Value::bytes(&b"x"[..]))]);
    let read = decode(&mut decoder, &encode(&mut inferring, &fresh).unwrap()).unwrap();
    assert_eq!(shown(&read), r#"{"a":[{"x":null,"y":null},{"x":1,"y":"z"}],"b":[1.50,0.25],"c":"eA=="}"#);
    assert_eq!(
        encode(&mut inferring, &7.into()).unwrap(),
        br#"{"schema":{"type":"int64","optional":true},"payload":7}"#
    );
    assert_bad(encode(&mut inferring, &value(r#"{"a":[1,"b"]}"#)), "at `a`, the items differ in type");

    let mut given = encoder(json!({ "type": "connectJson", "schema": row_schema() }));
    let payload = json!({ "id": 1, "price": "+DA=", "at": null, "note": "-", "rates": null });
    assert_eq!(encode(&mut given, &value(r#"{"price":-20,"id":1}"#)), Ok(wrapped(&row_schema(), payload)));
    assert_bad(encode(&mut given, &value("{}")), "at `id`, the field is missing");
}

#[test]
fn plain_json_says_when_its_fields_are_inside_a_wrapper() {
    let record = wrapped(&row_schema(), json!({ "id": 1 }));
    let read = |reads| {
        decode(&mut Decoder::new(&format(json!("json")), &reads, TOPIC, Side::Value, &Codecs::default()), &record)
    };
    assert_bad(read(Reads::fields(["id"])), "use the format `connectJson`");
    assert_eq!(read(Reads::fields(["payload"])), Ok(value(r#"{"payload":{"id":1}}"#)));
    assert_eq!(shown(&read(Reads::All).unwrap()).as_bytes(), record);
}

#[test]
fn debezium_events_are_rows() {
    let mut after = row_schema();
    after["field"] = json!("after");
    let parts = json!([{ "field": "scale", "type": "int32" }, { "field": "value", "type": "bytes" }]);
    after["fields"] =
        json!([{ "field": "n", "type": "struct", "fields": parts }, { "field": "text", "type": "string" }]);
    let schema = json!({ "type": "struct", "fields": [after, { "field": "op", "type": "string" }] });
    let mut values = decoder(json!("debezium"), Side::Value);
    let event = |op: &str, text: &str| {
        wrapped(&schema, json!({ "op": op, "after": { "n": { "scale": 1, "value": "Dw==" }, "text": text } }))
    };

    let first = decode(&mut values, &event("c", "long")).unwrap();
    assert_eq!((shown(&first).as_str(), values.has_unavailable_columns()), (r#"{"n":1.5,"text":"long"}"#, false));
    assert_eq!(values.envelope().as_map().unwrap().get("op"), Some(&"c".into()));
    let second = decode(&mut values, &event("u", "__debezium_unavailable_value")).unwrap();
    assert!(values.has_unavailable_columns());
    assert_eq!(fill_unavailable(&second, Some(&first)), Ok(first));
    assert_bad(fill_unavailable(&second, None), "the column `text`");
    assert_eq!(decode(&mut values, &event("d", "")), Ok(Value::Null));
    assert_eq!(decode(&mut values, &event("m", "")), Err(CodecError::NotData));
    assert_bad(decode(&mut values, &event("t", "")), "truncates");
    assert_eq!((values.decode(None, &NoHeaders), values.envelope()), (Ok(Value::Null), &Value::Null));

    let bare = json!({ "type": "debezium", "inner": "json" });
    assert_bad(decode(&mut decoder(bare.clone(), Side::Value), &event("c", "")), "set `inner` to `connectJson`");
    let mut keys = decoder(bare, Side::Key);
    assert_eq!(decode(&mut keys, br#"{"id":7}"#), Ok(7.into()));
    assert_eq!(decode(&mut keys, br#"{"a":1,"b":2}"#), Ok(value(r#"{"a":1,"b":2}"#)));
}
