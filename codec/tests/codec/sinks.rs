//! Which schema a record is read with and written with.

use millrace_codec::internal::{self, canonical_key};
use millrace_codec::{CodecError, Decoder, Encoded, Encoder, Side};
use millrace_expr::{Reads, Value};
use serde_json::{Value as Json, json};

use crate::avro::record;
use crate::support::*;

pub fn order(version: usize) -> Json {
    let fields = [json!({ "name": "id", "type": "int" }), json!({ "name": "note", "type": "string", "default": "-" })];
    record("Order", fields[..version].into())
}

fn register(setup: &Setup, subject: &str, schema: Json) -> Vec<u8> {
    setup.register(subject, "AVRO", schema, json!([]))
}

#[test]
fn an_unchanged_value_keeps_its_schema_and_nothing_is_registered() {
    let setup = Setup::new();
    let refund = record("Refund", json!([{ "name": "id", "type": "int" }]));
    let records = [(order(1), &[2][..]), (order(2), &[2, 0]), (refund, &[4])].map(|(schema, payload)| {
        [&register(&setup, schema["name"].as_str().unwrap(), schema.clone()), payload].concat()
    });
    let mut decoder =
        Decoder::passing(&format(json!("avro")), &Reads::fields(["id"]), TOPIC, Side::Value, &setup.codecs);
    let mut encoder = setup.encoder("copy", json!("avro"));
    for bytes in records.iter().chain(&records) {
        let read = decode(&mut decoder, bytes).unwrap();
        assert_eq!(encode(&mut encoder, &read).as_ref(), Ok(bytes));
        let mut stored = Vec::new();
        internal::write(&read, &mut stored);
        assert_eq!(encode(&mut encoder, &internal::read(&mut &stored[..]).unwrap()).as_ref(), Ok(bytes));
    }
    assert_eq!(setup.get("/subjects"), json!(["Order", "Refund"]));
    assert_outage(encode(&mut encoder, &value(r#"{"id":1}"#)), "the subject `copy-value` has no schema");
    assert_eq!(encoder.encode(&Value::Null, &mut Vec::new()), Ok(Encoded::Null));
}

#[test]
fn the_subject_decides_when_it_has_a_schema() {
    let setup = Setup::new();
    let (first, second) = (register(&setup, "both-value", order(1)), register(&setup, "both-value", order(2)));
    register(&setup, "newer-value", order(2));
    let old = setup.read("avro", &[&first[..], &[2]].concat()).unwrap();
    let write = |topic, format, value| encode(&mut setup.encoder(topic, format), value).unwrap();
    let (as_first, as_second) = ([&first[..], &[2]].concat(), [&second[..], &[2, 2, b'-']].concat());
    assert_eq!(write("both", json!("avro"), &old), as_first);
    assert_eq!(write("newer", json!("avro"), &old), as_second);
    assert_eq!(write("both", json!({ "type": "avro", "version": 2 }), &old), as_second);
    let fresh = value(r#"{"id":1}"#);
    assert_eq!(write("both", json!("avro"), &fresh), as_second);
    assert_eq!(write("x", json!({ "type": "avro", "subject": "both-value", "version": 1 }), &fresh), as_first);
    assert_outage(encode(&mut setup.encoder("both", json!("protobuf")), &fresh), "a schema for `avro`, not `protobuf`");
    assert_outage(
        encode(&mut setup.encoder("x", json!({ "type": "avro", "subject": "typo" })), &old),
        "`typo` has no schema",
    );
}

#[test]
fn a_sink_follows_its_subject_with_no_restart() {
    let setup = Setup::new();
    register(&setup, "orders-value", order(1));
    let (mut encoder, newer) = (setup.encoder(TOPIC, json!("avro")), value(r#"{"id":1,"note":""}"#));
    assert_bad(encode(&mut encoder, &newer), "no field `note`");
    let second = register(&setup, "orders-value", order(2));
    assert!(eventually(|| encode(&mut encoder, &newer)).starts_with(&second));
}

#[test]
fn inline_schemas_are_registered_by_each_strategy() {
    let setup = Setup::new();
    for strategy in ["topic", "record", "topicRecord"] {
        let inline = json!({ "type": "avro", "schema": order(1), "subjectStrategy": strategy });
        let bytes = encode(&mut setup.encoder("a", inline), &value(r#"{"id":1}"#));
        let named = json!({ "type": "avro", "message": "shop.Order", "subjectStrategy": strategy });
        assert_eq!(encode(&mut setup.encoder("a", named), &value(r#"{"id":1}"#)).unwrap(), bytes.unwrap());
    }
    encode(&mut setup.encoder("a", json!({ "type": "avro", "schema": "\"int\"", "subject": "a/b c" })), &1.into())
        .unwrap();
    assert_eq!(setup.get("/subjects"), json!(["a-shop.Order", "a-value", "a/b c", "shop.Order"]));
    assert_outage(
        encode(&mut setup.encoder("a", json!({ "type": "avro", "schema": "\"int\"" })), &1.into()),
        "incompatible",
    );
}

#[test]
fn the_id_may_be_in_a_header() {
    let setup = Setup::new();
    let mut encoder = setup.encoder(TOPIC, json!({ "type": "avro", "schema": order(1), "schemaId": "header" }));
    assert_eq!(encode(&mut encoder, &value(r#"{"id":0}"#)).unwrap(), [0]);
    let header = encoder.schema_id_header().unwrap().to_vec();
    assert_eq!((header[0], header.len()), (1, 17));

    let mut decoder = setup.decoder(json!("avro"), &Reads::All);
    let read = decoder.decode(Some(&[0]), &OneHeader("__value_schema_id", &header)).unwrap();
    assert_eq!(encode(&mut setup.encoder("copy", json!("avro")), &read).unwrap(), [0, 0, 0, 0, 1, 0]);
    assert_bad(decoder.decode(Some(&[0]), &OneHeader("__value_schema_id", b"x")), "holds no schema id");
    assert_bad(decoder.decode(Some(&[0]), &OneHeader("__key_schema_id", &header)), "does not start with");
    assert_eq!(decoder.decode(None, &OneHeader("__value_schema_id", &header)), Ok(Value::Null));
}

#[test]
fn equal_keys_meet_whatever_wrote_them() {
    let setup = Setup::new();
    let other = record("Key", json!([{ "name": "id", "type": "long" }]));
    let proto = json!("syntax = 'proto3'; message Key { int64 id = 1; }");
    let keys = [
        setup.read("avro", &[register(&setup, "a", order(1)), vec![14]].concat()),
        setup.read("avro", &[register(&setup, "b", other), vec![14]].concat()),
        setup.read("protobuf", &[setup.register("c", "PROTOBUF", proto, json!([])), vec![0, 8, 7]].concat()),
        setup.read("json", br#"{ "id": 7 }"#),
    ];
    let canonical = keys.map(|key| {
        let mut bytes = Vec::new();
        canonical_key(&key.unwrap(), &mut bytes);
        bytes
    });
    assert!(canonical.iter().all(|bytes| *bytes == canonical[0]));
}

#[test]
fn an_unchanged_key_with_no_record_around_it_keeps_its_sources_schema() {
    let setup = Setup::new();
    let prefix = register(&setup, "orders-key", json!("\"string\""));
    let format = format(json!("avro")).read_from(TOPIC);
    let mut encoder = Encoder::new(&format, "counts", Side::Key, &setup.codecs);
    assert_eq!(encode(&mut encoder, &"a".into()), Ok([prefix, vec![2, b'a']].concat()));
}

#[test]
fn a_record_in_another_format_names_the_one_to_use() {
    let setup = Setup::new();
    let avro = [register(&setup, "a", order(1)), vec![2]].concat();
    let json = [setup.register("j", "JSON", json!({}), json!([])), b"{}".to_vec()].concat();
    assert_bad(setup.read("json", &avro), "use the format `avro` or `protobuf`");
    assert_bad(setup.read("json", &json), "use the format `jsonSchema`");
    assert_bad(setup.read("protobuf", &avro), "use the format `avro`");
    assert_bad(setup.read("avro", b"{}"), "use the format `json`");
    assert_bad(setup.read("avro", b"user-1"), "use the format `string`");
    assert_bad(setup.read("avro", b""), "does not start with a zero byte");
    assert_bad(setup.read("avro", &[0, 0, 0, 0, 99, 2]), "schema 99, which the Schema Registry lacks");
}

#[test]
fn a_rehearsal_fits_values_to_the_schema_and_registers_nothing() -> Result<(), CodecError> {
    let setup = Setup::new();
    let (inline, codecs) = (format(json!({ "type": "avro", "schema": order(2) })), setup.codecs.rehearsal());
    let mut encoder = Encoder::new(&inline, TOPIC, Side::Value, &codecs);
    assert_eq!(encode(&mut encoder, &value(r#"{"id":1}"#))?, br#"{"id":1,"note":"-"}"#);
    assert_bad(encode(&mut encoder, &value("{}")), "at `id`");
    let mut unknown = Encoder::new(&format(json!("protobuf")), TOPIC, Side::Value, &codecs);
    assert_eq!(encode(&mut unknown, &value("{}"))?, b"{}");
    assert_eq!(setup.get("/subjects"), json!([]));

    let mut decoder = Decoder::new(&inline, &Reads::All, TOPIC, Side::Value, &codecs);
    assert_eq!(shown(&decode(&mut decoder, br#"{"id":1}"#)?), r#"{"id":1,"note":"-"}"#);
    assert_eq!(shown(&decode(&mut decoder, &[register(&setup, "a", order(1)), vec![2]].concat())?), r#"{"id":1}"#);
    Ok(())
}
