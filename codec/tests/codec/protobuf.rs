//! Our Protobuf against `prost-reflect`, and what the library does not judge.

use millrace_expr::{Reads, Value};
use prost::Message;
use prost_reflect::{DynamicMessage, FieldDescriptor, Kind, MapKey, MessageDescriptor, Value as Dynamic};
use rand::prelude::*;
use serde_json::json;

use crate::support::*;

const KEYS: [&str; 12] = [
    "int32", "int64", "uint32", "uint64", "sint32", "sint64", "fixed32", "fixed64", "sfixed32", "sfixed64", "bool",
    "string",
];
const OTHERS: [&str; 9] = ["double", "float", "bytes", "string", "E", "M0", "M1", "M2", "M2"];

fn random_schema(rng: &mut StdRng) -> String {
    let is_proto3 = rng.random_ratio(2, 3);
    let mut text = format!("syntax = 'proto{}'; enum E {{ A = 0; B = 1; C = -7; }}", 2 + u8::from(is_proto3));
    for message in 0..3 {
        text += &format!("message M{message} {{");
        let mut numbers = vec![1, 2, 3, 4, 5, 6, 15, 16, 2_048, 536_870_911];
        numbers.shuffle(rng);
        let mut oneof = String::new();
        for (index, number) in numbers.into_iter().take(rng.random_range(1..9)).enumerate() {
            let kind = [&KEYS[..], &OTHERS].choose(rng).unwrap().choose(rng).unwrap();
            let field = format!("f{index} = {number};");
            match rng.random_range(0..7) {
                0 => oneof += &format!("{kind} {field}"),
                1 => text += &format!("map<{}, {kind}> {field}", KEYS.choose(rng).unwrap()),
                2 => text += &format!("repeated {kind} {field}"),
                3.. if is_proto3 && rng.random() => text += &format!("{kind} {field}"),
                4 if !is_proto3 => {
                    text += &format!("optional group G{index} = {number} {{ optional {kind} inner = 1; }}")
                }
                _ => text += &format!("optional {kind} {field}"),
            }
        }
        text += &if oneof.is_empty() { "}".to_owned() } else { format!("oneof choice {{ {oneof} }} }}") };
    }
    text
}

fn compile(text: &str) -> MessageDescriptor {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("s.proto"), text).unwrap();
    let mut compiler = protox::Compiler::new([folder.path()]).unwrap();
    compiler.open_file("s.proto").unwrap().descriptor_pool().get_message_by_name("M0").unwrap()
}

fn random_item(kind: &Kind, rng: &mut StdRng, depth: usize) -> Dynamic {
    let number = random_integer(rng);
    match kind {
        Kind::Double => Dynamic::F64(number as f64 / 8.0),
        Kind::Float => Dynamic::F32(number as f32 / 8.0),
        Kind::Int32 | Kind::Sint32 | Kind::Sfixed32 => Dynamic::I32(number as i32),
        Kind::Int64 | Kind::Sint64 | Kind::Sfixed64 => Dynamic::I64(number),
        Kind::Uint32 | Kind::Fixed32 => Dynamic::U32(number as u32),
        Kind::Uint64 | Kind::Fixed64 => Dynamic::U64(number as u64),
        Kind::Bool => Dynamic::Bool(rng.random()),
        Kind::String => Dynamic::String(random_text(rng)),
        Kind::Bytes => Dynamic::Bytes(random_text(rng).into()),
        Kind::Enum(_) => Dynamic::EnumNumber(*[0, 1, -7, 99].choose(rng).unwrap()),
        Kind::Message(inner) => Dynamic::Message(random_message(inner, rng, depth + 1)),
    }
}

fn random_message(descriptor: &MessageDescriptor, rng: &mut StdRng, depth: usize) -> DynamicMessage {
    let mut message = DynamicMessage::new(descriptor.clone());
    for field in descriptor.fields() {
        if depth > 2 || rng.random_ratio(1, 4) {
            continue;
        }
        let (kind, count) = (field.kind(), rng.random_range(0..3));
        let value = match kind.as_message().filter(|_| field.is_map()) {
            Some(entry) => {
                let kinds = [entry.map_entry_key_field().kind(), entry.map_entry_value_field().kind()];
                let entries = (0..count).map(|_| kinds.each_ref().map(|kind| random_item(kind, rng, depth)));
                Dynamic::Map(entries.map(|[key, value]| (key.into_map_key().unwrap(), value)).collect())
            }
            None if field.is_list() => Dynamic::List((0..count).map(|_| random_item(&kind, rng, depth)).collect()),
            None => random_item(&kind, rng, depth),
        };
        message.set_field(&field, value);
    }
    message
}

fn from_message(message: &DynamicMessage) -> Value {
    let member = |field: &FieldDescriptor| match field.supports_presence() && !message.has_field(field) {
        true => Value::Null,
        false => from_dynamic(&message.get_field(field), &field.kind()),
    };
    Value::map(
        prost_reflect::ReflectMessage::descriptor(message)
            .fields()
            .map(|field| (field.name().to_owned(), member(&field))),
    )
}

fn from_dynamic(dynamic: &Dynamic, kind: &Kind) -> Value {
    match dynamic {
        Dynamic::Bool(flag) => (*flag).into(),
        Dynamic::I32(number) => (*number).into(),
        Dynamic::I64(number) => (*number).into(),
        Dynamic::U32(number) => value(&number.to_string()),
        Dynamic::U64(number) => value(&number.to_string()),
        Dynamic::F32(number) => (*number).into(),
        Dynamic::F64(number) => (*number).into(),
        Dynamic::String(text) => text.into(),
        Dynamic::Bytes(bytes) => Value::bytes(&bytes[..]),
        Dynamic::EnumNumber(number) => {
            kind.as_enum().unwrap().get_value(*number).map_or((*number).into(), |it| it.name().into())
        }
        Dynamic::Message(message) => from_message(message),
        Dynamic::List(items) => Value::list(items.iter().map(|item| from_dynamic(item, kind))),
        Dynamic::Map(members) => {
            let kind = kind.as_message().unwrap().map_entry_value_field().kind();
            let key = |key: &MapKey| from_dynamic(&key.clone().into(), &kind);
            Value::map(members.iter().map(|(name, member)| (key(name), from_dynamic(member, &kind))))
        }
    }
}

#[test]
fn random_schemas_round_trip_with_the_library_and_damage_is_survived() {
    let mut setup = Setup::new();
    for seed in rounds(40) {
        if seed % 100 == 99 {
            setup = Setup::new();
        }
        let rng = &mut StdRng::seed_from_u64(seed);
        let schema = random_schema(rng);
        let descriptor = compile(&schema);
        let library =
            |payload: &[u8]| DynamicMessage::decode(descriptor.clone(), payload).map(|it| from_message(&it)).ok();
        let mut encoder = setup.encoder(&format!("t{seed}"), json!({ "type": "protobuf", "schema": schema }));
        let mut readers = Readers::new(&setup, "protobuf");
        let mut earlier = Vec::new();
        for _ in 0..10 {
            let message = random_message(&descriptor, rng, 0);
            let (value, payload) = (from_message(&message), message.encode_to_vec());
            let ours = eventually(|| encode(&mut encoder, &value));
            let prefix = &ours[..6];
            assert_eq!(library(&ours[6..]).as_ref(), Some(&value), "{schema}");
            assert_eq!(readers.read(&[prefix, &payload].concat()), Some(value), "{schema}");
            // Two messages end to end are one, merged.
            let merged = [&earlier[..], &payload].concat();
            assert_eq!(readers.read(&[prefix, &merged].concat()), library(&merged), "{schema} {merged:?}");

            for _ in 0..10 {
                let payload = damaged(&payload, rng);
                if let (Some(ours), Some(theirs)) = (readers.read(&[prefix, &payload].concat()), library(&payload)) {
                    assert_eq!(ours, theirs, "{schema} {payload:?}");
                }
            }
            earlier = payload;
        }
    }
}

#[test]
fn nested_messages_are_counted_as_java_counts_them() {
    let schema = "syntax = 'proto3'; package shop; message First {}
        message Outer { map<string, int32> tags = 1; message Inner { int32 n = 1; } }";
    let setup = Setup::new();
    let write = |message: &str, text| {
        encode(
            &mut setup.encoder(TOPIC, json!({ "type": "protobuf", "schema": schema, "message": message })),
            &value(text),
        )
    };
    assert_eq!(write("First", "{}").unwrap()[5..], [0]);
    let inner = write("shop.Outer.Inner", r#"{"n":1}"#).unwrap();
    assert_eq!(inner[5..], [4, 2, 0, 8, 1]);
    assert_outage(write("Nothing", "{}"), "it has shop.First, shop.Outer, shop.Outer.Inner");

    let read = |rest: &[u8]| setup.read("protobuf", &[&inner[..5], rest].concat());
    assert_eq!(read(&[4, 2, 0, 8, 1]), Ok(value(r#"{"n":1}"#)));
    assert_eq!(read(&[4, 2, 2, 8, 1]), Ok(value(r#"{"n":1}"#)), "as Python counts them");
    assert_eq!(read(&[2, 0]), Ok(value("{}")));
    assert_bad(read(&[2, 10]), "no message at the path [5]");
    assert_bad(read(&[0xFE, 0xFF, 0xFF, 0x7F]), "the path to its message is damaged");
    assert_bad(read(&[]), "the path to its message is damaged");
}

#[test]
fn well_known_types_are_what_they_stand_for() {
    let schema = "syntax = 'proto3';
        import 'google/protobuf/wrappers.proto'; import 'google/protobuf/struct.proto';
        import 'google/protobuf/timestamp.proto'; import 'google/type/money.proto';
        import 'confluent/type/decimal.proto'; import 'confluent/meta.proto';
        message M {
          google.protobuf.Int32Value count = 1; google.protobuf.StringValue unset = 2; google.protobuf.Struct extra = 3;
          confluent.type.Decimal price = 4 [(confluent.field_meta) = { params: [{ key: 'scale', value: '2' }] }];
          repeated google.protobuf.Timestamp at = 5; google.type.Money cost = 6; map<int32, bool> flags = 7;
        }";
    let setup = Setup::new();
    let given = r#"{"count":0,"extra":{"a":[1.5,null,{"b":"c"}],"d":null},"price":-12345678901234567890.10,
        "at":[-1,"1970-01-01T00:00:01.000000002Z",{"seconds":3}],"cost":{"units":4},"flags":{"5":false}}"#;
    let bytes =
        encode(&mut setup.encoder(TOPIC, json!({ "type": "protobuf", "schema": schema })), &value(given)).unwrap();
    assert_eq!(
        shown(&Readers::new(&setup, "protobuf").read(&bytes).unwrap()),
        r#"{"count":0,"unset":null,"extra":{"a":[1.5,null,{"b":"c"}],"d":null},"price":-12345678901234567890.10,"#
            .to_owned()
            + r#""at":[{"seconds":-1,"nanos":999000000},{"seconds":1,"nanos":2},{"seconds":3,"nanos":0}],"#
            + r#""cost":{"currency_code":"","units":4,"nanos":0},"flags":{"5":false}}"#
    );
}

#[test]
fn imports_presence_and_misfits() {
    let setup = Setup::new();
    let line = "syntax = 'proto2'; package shop; message Line { required string sku = 1; optional int32 n = 2 [default = 1]; }";
    setup.register("line", "PROTOBUF", json!(line), json!([]));
    let schema = "syntax = 'proto3'; import 'shop/line.proto';
        message Order { uint32 id = 1; optional int32 tip = 2; repeated shop.Line lines = 3; oneof by { string card = 4; bool cash = 5; } }";
    let references = json!([{ "name": "shop/line.proto", "subject": "line", "version": 1 }]);
    let mut encoder = setup.encoder(TOPIC, json!({ "type": "protobuf", "schema": schema, "references": references }));
    let mut through =
        |text| encode(&mut encoder, &value(text)).map(|bytes| shown(&setup.read("protobuf", &bytes).unwrap()));
    assert_eq!(through("{}").unwrap(), r#"{"id":0,"tip":null,"lines":[],"card":null,"cash":null}"#);
    assert_eq!(
        through(r#"{"tip":0,"lines":[{"sku":""}],"cash":false}"#).unwrap(),
        r#"{"id":0,"tip":0,"lines":[{"sku":"","n":1}],"card":null,"cash":false}"#
    );
    assert_bad(through(r#"{"id":-1}"#), "at `id`, -1 does not fit an unsigned 32-bit integer");
    assert_bad(through(r#"{"lines":[{}]}"#), "at `lines[0].sku`, the field is missing");
    assert_bad(through(r#"{"lines":[null]}"#), "at `lines[0]`, Protobuf has no null");
    assert_bad(through(r#"{"card":"","cash":true}"#), "`card` and `cash` are in one oneof");
    assert_bad(through("7"), "expected a map, but found an integer");
}

#[test]
fn payloads_that_ask_for_too_much_are_refused() {
    let setup = Setup::new();
    let wide: String = (1..=1_000).map(|number| format!("int32 f{number} = {number};")).collect();
    let schema = format!(
        "syntax = 'proto3'; message Node {{ Node next = 1; repeated Wide wide = 2; }} message Wide {{ {wide} }}"
    );
    let prefix = [setup.register("node", "PROTOBUF", json!(schema), json!([])), vec![0]].concat();
    let deep = (0..1_000).fold(Vec::new(), |inner: Vec<u8>, _| {
        let mut outer = Vec::new();
        prost::encoding::bytes::encode(1, &inner, &mut outer);
        outer
    });
    for reads in [Reads::All, Reads::Nothing] {
        let mut decoder = setup.decoder(json!("protobuf"), &reads);
        let mut read = |payload: &[u8]| {
            eventually(|| match decode(&mut decoder, &[&prefix, payload].concat()) {
                Err(millrace_codec::CodecError::Outage(reason)) => Err(millrace_codec::CodecError::Outage(reason)),
                outcome => Ok(outcome),
            })
        };
        assert_bad(read(&deep), "nested more than 128 deep");
        assert_bad(read(&vec![0x1B; 100_000]), "nested more than 128 deep");
        assert_bad(read(&[0x12, 0].repeat(10_000)), "it claims over 2000000 more values");
        assert_bad(read(&[0x0A, 0xFF, 0xFF, 0xFF, 0xFF, 0x7F]), "at `next`, the bytes end too soon");
        assert_bad(read(&[0x08, 1]), "at `next`, the field has the wire type 0");
        assert_eq!(read(&[0x18, 1]).map(|value| value.is_null()), Ok(false), "an unknown field is passed over");
    }
}
