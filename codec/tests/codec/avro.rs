//! Our Avro against `apache-avro`, and what the library does not judge.

use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::types::Value as Datum;
use apache_avro::writer::datum::GenericDatumWriter;
use bigdecimal::num_bigint::BigInt;
use millrace_expr::{BigDecimal, Reads, Value};
use rand::prelude::*;
use serde_json::{Value as Json, json};

use crate::support::*;

const SCALE: i64 = 2;

/// Of the kinds in one group, a union holds at most one, so that a value tells its branch.
const KINDS: [&[&str]; 10] = [
    &["null"],
    &["boolean"],
    &["int", "long", "date", "timestamp-micros"],
    &["float"],
    &["double"],
    &["string", "enum"],
    &["bytes", "fixed", "decimal", "fixed decimal", "fixed uuid"],
    &["array"],
    &["map", "record", "record", "self"],
    &["union"],
];

fn random_type(rng: &mut StdRng, depth: usize) -> Json {
    let kind = KINDS[..if depth < 3 { 10 } else { 7 }].choose(rng).unwrap().choose(rng).unwrap();
    type_of_kind(if *kind == "self" { "record" } else { kind }, rng, depth)
}

fn type_of_kind(kind: &str, rng: &mut StdRng, depth: usize) -> Json {
    let name = format!("T{}", rng.random::<u64>());
    match kind {
        "date" => json!({ "type": "int", "logicalType": kind }),
        "timestamp-micros" => json!({ "type": "long", "logicalType": kind }),
        "enum" => json!({ "type": "enum", "name": name, "symbols": ["A", "B", "C"] }),
        "fixed" => json!({ "type": "fixed", "name": name, "size": 3 }),
        "fixed uuid" => json!({ "type": "fixed", "name": name, "size": 16, "logicalType": "uuid" }),
        "decimal" => json!({ "type": "bytes", "logicalType": "decimal", "precision": 20, "scale": SCALE }),
        "fixed decimal" => {
            json!({ "type": "fixed", "name": name, "size": 9, "logicalType": "decimal", "precision": 20, "scale": SCALE })
        }
        "array" => json!({ "type": "array", "items": random_type(rng, depth + 1) }),
        "map" => json!({ "type": "map", "values": random_type(rng, depth + 1) }),
        "self" => json!("Root"),
        "record" => {
            let fields = (0..rng.random_range(1..7))
                .map(|at| json!({ "name": format!("f{at}"), "type": random_type(rng, depth + 1) }));
            json!({ "type": "record", "name": if depth == 0 { "Root" } else { &name }, "fields": fields.collect::<Vec<_>>() })
        }
        "union" => {
            let mut groups: Vec<_> = KINDS[1..9].sample(rng, 3).chain([&KINDS[0]]).collect();
            groups.shuffle(rng);
            groups.iter().map(|group| type_of_kind(group.choose(rng).unwrap(), rng, depth + 1)).collect()
        }
        plain => json!(plain),
    }
}

fn random_value(schema: &Json, root: &Json, rng: &mut StdRng, depth: usize) -> Value {
    let count = if depth < 5 { rng.random_range(0..3) } else { 0 };
    let inner = |schema: &Json, rng: &mut StdRng| random_value(schema, root, rng, depth + 1);
    if let Some(branches) = schema.as_array() {
        return if depth < 5 { inner(branches.choose(rng).unwrap(), rng) } else { Value::Null };
    }
    match schema["logicalType"].as_str().or(schema["type"].as_str()).or(schema.as_str()).unwrap() {
        "null" => Value::Null,
        "boolean" => Value::Bool(rng.random()),
        "int" | "date" => (random_integer(rng) as i32).into(),
        "long" | "timestamp-micros" => random_integer(rng).into(),
        "float" => Value::Float(f32::from_bits(rng.random())),
        "double" => Value::Double(f64::from_bits(rng.random())),
        "string" => random_text(rng).into(),
        "enum" => (*["A", "B", "C"].choose(rng).unwrap()).into(),
        "bytes" => Value::bytes(random_text(rng).into_bytes()),
        "fixed" => Value::bytes(&rng.random::<[u8; 3]>()[..]),
        "uuid" => uuid::Uuid::from_u128(rng.random()).into(),
        "decimal" => BigDecimal::new(random_integer(rng).into(), SCALE).into(),
        "array" => Value::list((0..count).map(|_| inner(&schema["items"], rng))),
        "map" => Value::map((0..count).map(|_| (random_text(rng), inner(&schema["values"], rng)))),
        "Root" => inner(root, rng),
        _ => {
            let fields = schema["fields"].as_array().unwrap().iter();
            let mut members: Vec<_> =
                fields.map(|field| (field["name"].as_str().unwrap(), inner(&field["type"], rng))).collect();
            members.shuffle(rng);
            Value::map(members)
        }
    }
}

fn from_datum(datum: &Datum) -> Value {
    match datum {
        Datum::Null => Value::Null,
        Datum::Boolean(flag) => (*flag).into(),
        Datum::Int(number) | Datum::Date(number) => (*number).into(),
        Datum::Long(number) | Datum::TimestampMicros(number) => (*number).into(),
        Datum::Float(number) => (*number).into(),
        Datum::Double(number) => (*number).into(),
        Datum::String(text) | Datum::Enum(_, text) => text.into(),
        Datum::Bytes(bytes) | Datum::Fixed(_, bytes) => Value::bytes(&bytes[..]),
        Datum::Uuid(id) => (*id).into(),
        Datum::Decimal(digits) => BigDecimal::new(BigInt::from(digits.clone()), SCALE).into(),
        Datum::Union(_, inner) => from_datum(inner),
        Datum::Array(items) => Value::list(items.iter().map(from_datum)),
        Datum::Map(members) => Value::map(members.iter().map(|(key, member)| (key, from_datum(member)))),
        Datum::Record(fields) => Value::map(fields.iter().map(|(name, field)| (name, from_datum(field)))),
        other => panic!("no random schema has {other:?}"),
    }
}

#[test]
fn random_schemas_round_trip_with_the_library_and_damage_is_survived() {
    let mut setup = Setup::new();
    for seed in rounds(60) {
        if seed % 100 == 99 {
            setup = Setup::new();
        }
        let rng = &mut StdRng::seed_from_u64(seed);
        let schema = type_of_kind("record", rng, 0);
        let parsed = apache_avro::Schema::parse(schema.clone()).unwrap();
        let library = GenericDatumReader::builder(&parsed).build().unwrap();
        let writer = GenericDatumWriter::builder(&parsed).validate(false).build().unwrap();
        let mut encoder = setup.encoder(&format!("t{seed}"), json!({ "type": "avro", "schema": schema }));
        let mut readers = Readers::new(&setup, "avro");
        for _ in 0..10 {
            let value = random_value(&schema, &schema, rng, 0);
            let bytes = eventually(|| encode(&mut encoder, &value));
            let (prefix, payload) = bytes.split_at(5);
            let datum = library.read_value(&mut &payload[..]).unwrap();
            assert_eq!(from_datum(&datum), value, "{schema}");
            let theirs = [prefix, &writer.write_value_to_vec(datum).unwrap()].concat();
            assert_eq!(readers.read(&theirs), Some(value), "{schema}");

            for _ in 0..10 {
                let payload = damaged(payload, rng);
                if let Some(ours) = readers.read(&[prefix, &payload].concat())
                    && let Ok(datum) = library.read_value(&mut &payload[..])
                {
                    assert_eq!(ours, from_datum(&datum), "{schema} {payload:?}");
                }
            }
        }
    }
}

pub fn record(name: &str, fields: Json) -> Json {
    json!({ "type": "record", "name": name, "namespace": "shop", "fields": fields })
}

#[test]
fn defaults_are_filled_in_and_misfits_name_their_path() {
    let line = record(
        "Line",
        json!([
            { "name": "sku", "type": "string", "aliases": ["item"] },
            { "name": "price", "type": { "type": "bytes", "logicalType": "decimal", "precision": 5, "scale": 2 }, "default": "\u{0}" },
        ]),
    );
    let schema = record(
        "Order",
        json!([
            { "name": "id", "type": "int" },
            { "name": "state", "type": { "type": "enum", "name": "State", "symbols": ["NEW", "PAID"] }, "default": "NEW" },
            { "name": "note", "type": ["null", "string"] },
            { "name": "raw", "type": ["bytes", "null"], "default": "ÿ" },
            { "name": "lines", "type": { "type": "array", "items": line }, "default": [{ "sku": "none" }] },
            { "name": "at", "type": { "type": "long", "logicalType": "timestamp-millis" }, "default": 0 },
            { "name": "rate", "type": "double", "default": 1 },
        ]),
    );
    let setup = Setup::new();
    let mut encoder = setup.encoder(TOPIC, json!({ "type": "avro", "schema": schema }));
    let mut through =
        |text| encode(&mut encoder, &value(text)).map(|bytes| shown(&setup.read("avro", &bytes).unwrap()));
    assert_eq!(
        through(r#"{"id":1}"#).unwrap(),
        r#"{"id":1,"state":"NEW","note":null,"raw":"/w==","lines":[{"sku":"none","price":0.00}],"at":0,"rate":1.0}"#
    );
    assert!(
        through(r#"{"id":1,"lines":[{"item":"a","price":19.9}]}"#).unwrap().contains(r#"{"sku":"a","price":19.90}"#)
    );
    assert_bad(through("{}"), "at `id`, the field is missing and has no default");
    assert_bad(through(r#"{"id":null}"#), "at `id`, expected an integer, but found null");
    assert_bad(through(r#"{"id":3000000000}"#), "3000000000 does not fit a signed 32-bit integer");
    assert_bad(through(r#"{"id":1.5}"#), "expected an integer, but found a double");
    assert_bad(through(r#"{"id":1,"notes":""}"#), "no field `notes`; did you mean `note`?");
    assert_bad(through(r#"{"id":1,"note":7}"#), "at `note`, expected null or a string, but found an integer");
    assert_bad(
        through(r#"{"id":1,"state":"PAYD"}"#),
        "at `state`, the schema has no symbol `PAYD`; did you mean `PAID`?",
    );
    assert_bad(
        through(r#"{"id":1,"lines":[{"sku":"a"},{"sku":"b","price":0.125}]}"#),
        "at `lines[1].price`, 0.125 has more than 2",
    );
    assert_bad(through(r#"{"id":1,"lines":[{"sku":"a","price":1000}]}"#), "does not fit 5 digits");
    assert_bad(through(r#"{"id":1,"lines":[{"sku":"a","price":1e999999999}]}"#), "beyond the range");
}

#[test]
fn a_union_takes_the_branch_that_fits_best() {
    let cat = record("Cat", json!([{ "name": "lives", "type": "int" }]));
    let dog = record("Dog", json!([{ "name": "tricks", "type": "int" }]));
    let size = json!({ "type": "enum", "name": "Size", "symbols": ["S"] });
    let schema =
        json!(["float", "int", "long", "double", size, "string", { "type": "map", "values": "int" }, cat, dog]);
    let setup = Setup::new();
    let mut encoder = setup.encoder(TOPIC, json!({ "type": "avro", "schema": schema }));
    let values = ["1", "3000000000", "0.1", "\"S\"", "\"XL\"", r#"{"x":1}"#, r#"{"lives":9}"#, r#"{"tricks":2}"#];
    assert_eq!(values.map(|text| encode(&mut encoder, &value(text)).unwrap()[5] / 2), [1, 2, 3, 4, 5, 6, 7, 8]);
}

#[test]
fn references_may_be_shared_and_recursive() {
    let setup = Setup::new();
    let reference = |name: &str| json!({ "name": format!("shop.{name}"), "subject": name, "version": 1 });
    let tree = record("Tree", json!([{ "name": "kids", "type": { "type": "array", "items": "Tree" } }]));
    setup.register("Tree", "AVRO", tree, json!([]));
    for name in ["Left", "Right"] {
        setup.register(
            name,
            "AVRO",
            record(name, json!([{ "name": name, "type": "shop.Tree" }])),
            json!([reference("Tree")]),
        );
    }
    let both = json!([reference("Left"), reference("Right")]);
    setup.register("orders-value", "AVRO", json!(["shop.Left", "shop.Right"]), both);
    let text = r#"{"Right":{"kids":[{"kids":[]}]}}"#;
    let bytes = encode(&mut setup.encoder(TOPIC, json!("avro")), &value(text)).unwrap();
    assert_eq!(bytes[5..], [2, 2, 0, 0]);
    assert_eq!(shown(&setup.read("avro", &bytes).unwrap()), text);
}

#[test]
fn schemas_that_java_tools_write_are_read() {
    let setup = Setup::new();
    let schema = record(
        "Row",
        json!([
            { "name": "a", "type": { "type": "string", "avro.java.string": "String" } },
            { "name": "b", "type": [{ "type": "int", "connect.type": "int16", "connect.default": 0 }, "null"], "default": 0 },
            { "name": "c", "type": ["null", { "type": "string", "logicalType": "uuid" }], "default": null },
            { "name": "d", "type": { "type": "string", "logicalType": "varchar", "maxLength": 9 } },
            { "name": "e", "type": { "type": "fixed", "name": "Span", "size": 12, "logicalType": "duration" } },
            { "name": "f", "type": "string", "default": null },
            { "name": "g", "type": ["null", "int"], "default": "null" },
        ]),
    );
    let prefix = setup.register("row", "AVRO", schema, json!([]));
    let payload = [2, b'x', 0, 4, 2, 2, b'?', 0, 1, 0, 0, 0, 2, 0, 0, 0, 3, 0, 0, 0, 0, 0];
    assert_eq!(
        shown(&setup.read("avro", &[&prefix[..], &payload].concat()).unwrap()),
        r#"{"a":"x","b":2,"c":"?","d":"","e":{"months":1,"days":2,"millis":3},"f":"","g":null}"#
    );
}

#[test]
fn plain_bytes_have_no_length_and_blocks_may_have_sizes() {
    let setup = Setup::new();
    let bytes =
        encode(&mut setup.encoder("raw", json!({ "type": "avro", "schema": "\"bytes\"" })), &Value::bytes(&b"abc"[..]));
    assert_eq!(bytes.as_ref().unwrap()[5..], *b"abc");
    assert_eq!(setup.read("avro", &bytes.unwrap()), Ok(Value::bytes(&b"abc"[..])));
    let prefix = setup.register("list", "AVRO", json!({ "type": "array", "items": "int" }), json!([]));
    assert_eq!(setup.read("avro", &[&prefix[..], &[3, 4, 2, 4, 2, 6, 0]].concat()), Ok(value("[1,2,3]")));
}

#[test]
fn a_name_that_the_schema_lacks_brings_all_the_others() {
    let setup = Setup::new();
    let fields = json!([{ "name": "id", "type": "int" }, { "name": "total", "type": "int" }]);
    let bytes = [setup.register("s", "AVRO", record("Order", fields), json!([])), vec![2, 4]].concat();
    let read = |name: &str| decode(&mut setup.decoder(json!("avro"), &Reads::fields([name])), &bytes).unwrap();
    assert_eq!(shown(&read("total")), r#"{"total":2}"#);
    assert_eq!(shown(&read("totl")), r#"{"id":1,"total":2}"#);
    assert!(read("totl").as_map().unwrap().layout().is_closed());
}

#[test]
fn payloads_that_ask_for_too_much_are_refused() {
    let setup = Setup::new();
    let schema = record(
        "Node",
        json!([
            { "name": "next", "type": ["null", "Node"] },
            { "name": "text", "type": "string" },
            { "name": "nulls", "type": { "type": "array", "items": "null" } },
        ]),
    );
    let prefix = setup.register("node", "AVRO", schema, json!([]));
    let huge = [0xFE, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0x7F];
    for reads in [Reads::All, Reads::Nothing] {
        let mut decoder = setup.decoder(json!("avro"), &reads);
        let mut read = |payload: &[u8]| decode(&mut decoder, &[&prefix, payload].concat());
        assert_bad(read(&vec![2; 1_000_000]), "nested more than 128 deep");
        assert_bad(read(&[&[0][..], &huge].concat()), "at `text`, the bytes end too soon");
        assert_bad(read(&[&[0, 0][..], &huge].concat()), "at `nulls`, it claims over 2000000 more values");
        assert_bad(read(&[0, 2, 0xFF, 0]), "at `text`, the string is not UTF-8");
        assert_bad(read(&[4]), "no branch of the union has the index 2");
        assert_bad(read(&[0, 0, 0, 9, 9]), "2 bytes are left after the last field");
        assert_bad(read(&[]), "the bytes end too soon");
        assert!(read(&[0, 0, 0]).is_ok());
    }
}
