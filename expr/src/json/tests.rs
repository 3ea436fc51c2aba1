//! The reader and the writer against `serde_json`, on random and on damaged text.

use rand::prelude::*;
use serde_json::Value as Json;

use super::{MAX_DEPTH, MAX_DIGITS, Reader, parse, to_string};
use crate::{Reads, Value};

const NAMES: [&str; 9] =
    ["a", "b", "id", "\\u0061", "", "é", "q\\\"", "a name that is far too long to be predicted", "fifteen_letters"];
const PIECES: [&str; 12] =
    ["x", "plain text", "\\n", "\\\"", "\\\\", "\\/", "\\u00e9", "\\ud83d\\ude00", "é", "😀", "\\u0000", "{[,:"];
const NUMBERS: [&str; 16] = [
    "0",
    "-0",
    "0.0",
    "-0.0",
    "1.50",
    "1e3",
    "1E+2",
    "2.5e-7",
    "0.00001",
    "0.0001",
    "0.000001",
    "100.0",
    "9223372036854775807",
    "-9223372036854775808",
    "0.1234567890123456789",
    "123456789012345.6",
];

fn rounds() -> usize {
    std::env::var("FUZZ_ROUNDS").map_or(3_000, |rounds| rounds.parse().unwrap())
}

fn random_number(rng: &mut StdRng) -> String {
    let digits = |rng: &mut StdRng| rng.random_range(0..u64::MAX / 2) / 10u64.pow(rng.random_range(0..19));
    let sign = ["", "-"].choose(rng).unwrap();
    match rng.random_range(0..4) {
        0 => (*NUMBERS.choose(rng).unwrap()).to_owned(),
        1 => format!("{sign}{}", digits(rng)),
        2 => format!("{sign}0.{}{}", "0".repeat(rng.random_range(0..7)), digits(rng)),
        _ => format!("{sign}{}.{}", digits(rng), digits(rng)),
    }
}

/// `shape` decides names and spacing, so that a run with one seed gives records that look alike.
fn random_text(shape: &mut StdRng, rng: &mut StdRng, depth: usize) -> String {
    let space = |shape: &mut StdRng| *["", "", "", " ", "\r\n\t"].choose(shape).unwrap();
    match shape.random_range(if depth == 0 { 3..10 } else { 0..7 - depth.min(3) }) {
        0 => (*["null", "true", "false"].choose(rng).unwrap()).to_owned(),
        1 | 3 => random_number(rng),
        2 => format!("\"{}\"", (0..rng.random_range(0..6)).map(|_| *PIECES.choose(rng).unwrap()).collect::<String>()),
        4 => {
            let items: Vec<_> = (0..shape.random_range(0..4)).map(|_| random_text(shape, rng, depth + 1)).collect();
            format!("[{}{}]", space(shape), items.join(", "))
        }
        _ => {
            let mut members = Vec::new();
            for _ in 0..shape.random_range(0..6) {
                let name = NAMES.choose(shape).unwrap();
                let lead = format!("{}\"{name}\"{}:{}", space(shape), space(shape), space(shape));
                let value = random_text(shape, rng, depth + 1);
                if rng.random_ratio(19, 20) {
                    members.push(format!("{lead}{}{value}", if rng.random_ratio(1, 20) { " " } else { "" }));
                }
            }
            format!("{{{}{}}}", members.join(","), space(shape))
        }
    }
}

fn damage(text: &mut Vec<u8>, rng: &mut StdRng) {
    let at = rng.random_range(0..text.len());
    let byte = *b"\"\\{}[],:.-+eE01 \0\n\xFF\xC3tu".choose(rng).unwrap();
    match rng.random_range(0..4) {
        0 => text[at] = byte,
        1 => text.insert(at, byte),
        2 => drop(text.remove(at)),
        _ => text.truncate(at),
    }
}

fn through_serde(value: &Value) -> Json {
    serde_json::from_str(&to_string(value).unwrap()).unwrap()
}

#[test]
fn agrees_with_serde_json_on_random_and_damaged_text() {
    let rng = &mut StdRng::seed_from_u64(1);
    let wanted = ["a", "id", "q\"", "a name that is far too long to be predicted"];
    let mut readers = [Reads::All, Reads::fields(wanted), Reads::Nothing].map(|reads| Reader::new(&reads));
    let mut accepted = 0;
    for round in 0..rounds() * 4 {
        let mut text = random_text(&mut StdRng::seed_from_u64(round as u64 / 8), rng, 0).into_bytes();
        if rng.random_ratio(1, 3) {
            damage(&mut text, rng);
        }
        let shown = String::from_utf8_lossy(&text);
        let [whole, some, none] = readers.each_mut().map(|reader| reader.read(&text));
        assert_eq!((whole.as_ref().err(), whole.as_ref().err()), (some.as_ref().err(), none.as_ref().err()), "{shown}");
        match serde_json::from_slice::<Json>(&text) {
            Ok(expected) => {
                accepted += 1;
                let (whole, some) = (whole.unwrap(), some.unwrap());
                assert_eq!(through_serde(&whole).to_string(), expected.to_string(), "{shown}");
                for name in wanted.iter().filter(|_| expected.is_object()) {
                    assert_eq!(through_serde(some.as_map().unwrap().get(name).unwrap()), expected[name], "{shown}");
                }
            }
            // It refuses half a surrogate pair and a number beyond a double, unless it is only skipping.
            Err(_) => assert_eq!(
                whole.is_ok(),
                str::from_utf8(&text).is_ok_and(|text| serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok()),
                "{shown}"
            ),
        }
    }
    assert!(accepted > rounds() * 2);
}

#[test]
fn numbers_keep_their_digits_and_have_the_nearest_value() {
    let rng = &mut StdRng::seed_from_u64(2);
    for _ in 0..rounds() * 10 {
        let text = random_number(rng);
        let value = parse(text.as_bytes()).unwrap();
        assert_eq!(to_string(&value).unwrap(), text);
        match text.parse::<i64>() {
            Ok(integer) => assert_eq!(value, Value::Int(integer)),
            Err(_) => assert_eq!(value, Value::Double(text.parse().unwrap()), "{text}"),
        }
    }
    let long = "-123456789012345678901234567890";
    assert_eq!(parse(long.as_bytes()).unwrap(), Value::decimal(long.parse().unwrap()));
    for text in [long, "1e999", "9223372036854775808"] {
        assert_eq!(to_string(&parse(text.as_bytes()).unwrap()).unwrap(), text);
    }
}

#[test]
fn writes_strings_and_doubles_as_serde_json_does() {
    let rng = &mut StdRng::seed_from_u64(3);
    for _ in 0..rounds() {
        let mut text = "x".repeat(rng.random_range(0..50));
        text.insert(
            rng.random_range(0..=text.len()),
            *['"', '\\', '\n', '\x1F', '\x7F', 'é', ' '].choose(rng).unwrap(),
        );
        let cents = f64::from(rng.random::<i32>() >> rng.random_range(0..31)) / 100.0;
        let expected = serde_json::json!({ &text: [&text, cents, cents * 3.0, rng.random::<f64>()] });
        assert_eq!(to_string(&Value::from(&expected)).unwrap(), expected.to_string());
    }
}

#[test]
fn records_that_look_alike_share_a_layout() {
    let mut reader = Reader::new(&Reads::All);
    let mut inner_layout = |text: &str| {
        reader.read(text.as_bytes()).unwrap().as_map().unwrap().get("in").unwrap().as_map().unwrap().layout().clone()
    };
    let first = inner_layout(r#"{"in":{"a":1,"b":2}}"#);
    assert!(!first.is(&inner_layout(r#"{"in":{"b":1,"a":2}}"#)));
    assert!(first.is(&inner_layout(r#"{"x": 0, "in": {"a": 3, "b": 4}}"#)));
}

#[test]
fn names_that_never_repeat_are_read_after_the_memory_of_layouts_fills() {
    let mut reader = Reader::new(&Reads::All);
    for id in 0..3_000 {
        let text = format!(r#"{{"by":{{"k{id}":{{"n":{id}}}}}}}"#);
        assert_eq!(to_string(&reader.read(text.as_bytes()).unwrap()).unwrap(), text);
    }
}

#[test]
fn half_a_surrogate_pair_passes_through() {
    let text = r#"{"cut\udc00":"a\ud83d\n"}"#;
    let value = parse(text.as_bytes()).unwrap();
    assert!(matches!(value.as_map().unwrap().values(), [Value::BadText(_)]));
    assert_eq!(to_string(&value).unwrap(), text);
}

#[test]
fn errors_say_what_and_where() {
    let error = |text: &str| parse(text.as_bytes()).unwrap_err().to_string();
    assert_eq!(error(""), "it is empty");
    assert_eq!(error(r#"{"a":1 "b":2}"#), "expected `,` or `}` at byte 7, but found `\"`");
    assert_eq!(error(r#"{"a":"#), "expected a value, but it ends after 5 bytes");
    assert!(error(&"[".repeat(1_000_000)).contains("nested more than 128 deep"));
    assert!(error(&"7".repeat(MAX_DIGITS + 1)).contains("more than 100000 digits"));
    assert!(parse(("[".repeat(MAX_DEPTH) + &"]".repeat(MAX_DEPTH)).as_bytes()).is_ok());
    assert_eq!(parse("\u{FEFF}7".as_bytes()), Ok(Value::Int(7)));
    assert!(parse("\u{FEFF}\u{FEFF}7".as_bytes()).is_err());

    let not_a_number = Value::map([("lines", Value::list([Value::map([("price", Value::Double(f64::NAN))])]))]);
    assert_eq!(to_string(&not_a_number).unwrap_err().to_string(), "at `lines[0].price`, JSON has no number for NaN");
}
