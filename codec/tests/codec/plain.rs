//! The formats that need no schema, and the form of a format itself.

use millrace_codec::{Codecs, Decoder, Encoded, Encoder, FORMATS, Format, NoHeaders, Side, partition, plain};
use millrace_expr::{Reads, Value};
use serde_json::{Value as Json, json};

use crate::support::*;

fn codec(format_json: Json) -> (Encoder, Decoder) {
    let (format, codecs) = (format(format_json), Codecs::default());
    (Encoder::new(&format, TOPIC, Side::Key, &codecs), Decoder::new(&format, &Reads::All, TOPIC, Side::Key, &codecs))
}

#[test]
fn primitives_have_the_bytes_of_kafkas_serdes() {
    let id = "00000000-0000-0000-0000-000000000007";
    let cases: [(&str, Value, &[u8]); 11] = [
        ("string", "é".into(), b"\xC3\xA9"),
        ("string", "".into(), b""),
        ("string", Value::BadText(vec![0xFF].into()), b"\xFF"),
        ("bytes", Value::bytes(&b"\0"[..]), b"\0"),
        ("short", (-2).into(), b"\xFF\xFE"),
        ("int", 1.into(), b"\0\0\0\x01"),
        ("long", 1.into(), b"\0\0\0\0\0\0\0\x01"),
        ("float", Value::Float(1.5), b"\x3F\xC0\0\0"),
        ("double", 1.5.into(), b"\x3F\xF8\0\0\0\0\0\0"),
        ("boolean", true.into(), b"\x01"),
        ("uuid", Value::Uuid(id.parse().unwrap()), id.as_bytes()),
    ];
    for (name, value, bytes) in cases {
        let (mut encoder, mut decoder) = codec(json!(name));
        assert_eq!((encode(&mut encoder, &value).unwrap().as_slice(), decode(&mut decoder, bytes)), (bytes, Ok(value)));
    }
    assert_bad(
        decode(&mut codec(json!("long")).1, b"1234"),
        "the key is not valid `long`: its length is 4 bytes, not 8",
    );
    assert_bad(decode(&mut codec(json!("boolean")).1, b"\x02"), "not 0 or 1");
    assert_bad(encode(&mut codec(json!("short")).0, &40_000.into()), "does not fit a signed 16-bit integer");
    assert_bad(encode(&mut codec(json!("json")).0, &f64::NAN.into()), "no number for NaN");
    assert_eq!(encode(&mut Encoder::default_key(), &value(r#"{"a":"b"}"#)).unwrap(), br#"{"a":"b"}"#);
    assert_eq!(decode(&mut codec(json!("void")).1, b"x"), Ok(Value::Null));
}

#[test]
fn null_stays_null_in_every_format() {
    for (name, _) in FORMATS {
        let (mut encoder, mut decoder) = codec(json!(name));
        assert_eq!(encoder.encode(&Value::Null, &mut Vec::new()), Ok(Encoded::Null), "{name}");
        assert_eq!(decoder.decode(None, &NoHeaders), Ok(Value::Null), "{name}");
    }
    assert_bad(decode(&mut codec(json!("json")).1, b""), "it is empty");
}

#[test]
fn unchanged_json_passes_through_as_it_was_written() {
    let mut decoder = Decoder::passing(&Format::JSON, &Reads::fields(["a"]), TOPIC, Side::Value, &Codecs::default());
    let read = decode(&mut decoder, "\u{FEFF}{ \"b\": \"\\u0041\", \"a\": 1 }".as_bytes()).unwrap();
    assert_eq!(encode(&mut codec(json!("json")).0, &read).unwrap(), br#"{ "b": "\u0041", "a": 1 }"#);
    assert_eq!(read.as_map().unwrap().get("b"), Some(&"A".into()));
}

#[test]
fn windowed_keys_are_laid_out_as_in_kafka_streams_and_placed_by_their_inner_key() {
    let key = Value::windowed("k".into(), 1, 60_001);
    let [start, end] = [1i64, 60_001].map(i64::to_be_bytes);
    let time = (json!({ "type": "windowed", "inner": "string", "size": "1m" }), [&b"k"[..], &start].concat());
    let session = (json!({ "type": "windowed", "session": true }), [&b"k"[..], &end, &start].concat());
    for (format, bytes) in [time, session] {
        let (mut encoder, mut decoder) = codec(format);
        assert_eq!(encode(&mut encoder, &key).as_ref(), Ok(&bytes));
        assert_eq!(decode(&mut decoder, &bytes).as_ref(), Ok(&key));
        assert_eq!(encoder.partition_hash(&key, &bytes), partition::hash(b"k"));
        assert_bad(decode(&mut decoder, b"short"), "too short");
        assert_bad(encode(&mut encoder, &"k".into()), "expected a windowed key");
    }
    let (mut encoder, mut decoder) = codec(json!({ "type": "windowed", "inner": "string" }));
    let bytes = encode(&mut encoder, &key).unwrap();
    assert_eq!(decode(&mut decoder, &bytes), Ok(Value::windowed("k".into(), 1, i64::MAX)), "its length is not known");
    let json = encode(&mut Encoder::default_key(), &key).unwrap();
    assert_eq!(json, br#"{"key":"k","window":{"start":1,"end":60001}}"#);
    assert_eq!(Encoder::default_key().partition_hash(&key, &json), partition::hash(b"k"));
}

#[test]
fn records_in_files_are_plain_json_in_every_format() {
    let windowed = json!({ "type": "windowed", "inner": "bytes", "size": 5 });
    let cases = [
        (json!("bytes"), r#""AP8=""#),
        (json!("long"), "7"),
        (json!("avro"), r#"{"a":1.50}"#),
        (json!("connectJson"), r#"{"a":1}"#),
        (json!("debezium"), r#"{"op":"d"}"#),
        (windowed, r#"{"key":"AP8=","window":{"start":5,"end":10}}"#),
    ];
    for (format_json, text) in cases {
        let format = format(format_json);
        let bytes = plain::to_bytes(&format, &value(text)).unwrap();
        assert_eq!(shown(&plain::from_bytes(&format, bytes.as_deref()).unwrap()), text);
    }
    assert_bad(plain::to_bytes(&format(json!("long")), &"7".into()), "expected an integer");
}

#[test]
fn a_format_reads_back_and_its_problems_have_pointers() {
    let full = json!({ "type": "windowed", "inner": { "type": "avro", "subject": "s", "version": 2, "schemaId": "header" }, "size": 5 });
    for json in [json!("json"), json!("debezium"), full] {
        assert_eq!(format(json.clone()).to_json(), json);
    }
    let problems =
        |json| Format::parse(&json).unwrap_err().into_iter().map(|it| (it.pointer, it.suggestion)).collect::<Vec<_>>();
    assert_eq!(problems(json!("jsno")), [(String::new(), Some("json".to_owned()))]);
    assert_eq!(
        problems(json!({ "type": "debezium", "inner": { "type": "avro", "version": 0, "subjet": "s" } })),
        [("/inner/version".to_owned(), None), ("/inner/subjet".to_owned(), Some("subject".to_owned()))]
    );
    assert_eq!(
        problems(json!({ "type": "connectJson", "schema": { "type": "text" } })),
        [("/schema".to_owned(), None)]
    );
}
