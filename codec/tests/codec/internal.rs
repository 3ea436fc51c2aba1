//! The forms that stores and repartition topics hold.

use millrace_codec::internal::{
    self, Corrupt, Reader, Writer, canonical_key, canonical_key_len, canonical_prefix, read_canonical_key,
};
use millrace_codec::{Codecs, Decoder, Format, NoHeaders, Side};
use millrace_expr::{BigDecimal, Layout, Map, Reads, Value};
use rand::prelude::*;

use crate::support::{damaged, random_integer, random_text, rounds, shown, value};

fn random_number(rng: &mut StdRng) -> Value {
    match rng.random_range(0..5) {
        0 | 1 => Value::Int(random_integer(rng)),
        2 => Value::Double(random_integer(rng) as f64 / 100.0),
        3 => Value::Double(rng.random_range(-1.0..1.0) * 10f64.powi(rng.random_range(-300..300))),
        _ => Value::decimal(BigDecimal::new((i128::from(random_integer(rng)) << 20).into(), rng.random_range(-5..30))),
    }
}

fn random_value(rng: &mut StdRng, depth: usize) -> Value {
    let items =
        |rng: &mut StdRng| (0..rng.random_range(0..4)).map(|_| random_value(rng, depth + 1)).collect::<Vec<_>>();
    match rng.random_range(0..if depth < 3 { 17 } else { 11 }) {
        0 => Value::Null,
        1 => Value::Bool(rng.random()),
        2 | 3 => random_number(rng),
        4 => Value::Float(rng.random()),
        5 => random_text(rng).into(),
        6 => Value::Char('é'),
        7 => Value::bytes(random_text(rng).into_bytes()),
        8 => Value::Uuid(uuid::Uuid::from_u128(rng.random())),
        9 => value("1.50"),
        10 => Value::BadText(vec![0xFF, 0, rng.random()].into()),
        11 => items(rng).into(),
        12 => Value::set(items(rng)),
        13 => Value::map(items(rng).into_iter().map(|member| (random_text(rng), member)).collect::<Vec<_>>()),
        14 => Map::new(Layout::closed(["x"]), [random_value(rng, depth + 1)]).into(),
        15 => Value::entry(random_number(rng), random_value(rng, depth + 1)),
        _ => Value::windowed(random_value(rng, depth + 1), random_integer(rng), random_integer(rng)),
    }
}

fn key(value: &Value) -> Vec<u8> {
    let mut bytes = Vec::new();
    canonical_key(value, &mut bytes);
    bytes
}

#[test]
fn values_come_back_exactly_and_damage_is_survived() {
    let rng = &mut StdRng::seed_from_u64(1);
    let (mut writer, mut reader) = (Writer::new(), Reader::new());
    for _ in rounds(3_000) {
        let (value, mut bytes) = (random_value(rng, 0), Vec::new());
        writer.write(&value, &mut bytes);
        bytes.push(0xAB);
        let mut rest = &bytes[..];
        let read = reader.read(&mut rest).unwrap();
        assert_eq!((format!("{read:?}"), rest), (format!("{value:?}"), &[0xAB][..]));
        assert_eq!(
            read.as_map().map(|map| map.layout().is_closed()),
            value.as_map().map(|map| map.layout().is_closed())
        );
        let _ = reader.read(&mut &damaged(&bytes, rng)[..]);
    }
    assert_eq!(internal::read(&mut &[9, 0][..]), Err(Corrupt::Version(9)));
    assert_eq!(internal::read(&mut &[&[1][..], &[11, 1].repeat(100_000)].concat()[..]), Err(Corrupt::Damaged));
}

#[test]
fn a_projection_keeps_only_what_is_read() {
    let text = br#"{"a":1,"b":{"x":2},"c":3}"#;
    let mut decoder = Decoder::passing(&Format::JSON, &Reads::fields(["c"]), "t", Side::Value, &Codecs::default());
    let lazy = decoder.decode(Some(text), &NoHeaders).unwrap();
    let through = |reads: Reads, value: &Value| {
        let mut bytes = Vec::new();
        Writer::projecting(&reads).write(value, &mut bytes);
        shown(&internal::read(&mut &bytes[..]).unwrap())
    };
    assert_eq!(through(Reads::fields(["c"]), &lazy), r#"{"c":3}"#);
    assert_eq!(through(Reads::fields(["b", "z"]), &lazy), r#"{"b":{"x":2}}"#);
    assert_eq!(through(Reads::All, &lazy).as_bytes(), text);
    assert_eq!(through(Reads::fields(["c"]), &value("[1]")), "[1]");
    assert_eq!(through(Reads::Nothing, &Value::Null), "null");
    assert_ne!(through(Reads::Nothing, &lazy), "null");
}

#[test]
fn keys_are_equal_when_their_json_is() {
    let decimal = |text: &str| Value::decimal(text.parse().unwrap());
    let id = uuid::Uuid::from_u128(7);
    let groups = [
        vec![value("7"), decimal("7")],
        vec![value("7.0"), value("7.00"), value("0.7e1"), decimal("7.000"), Value::Float(7.0)],
        vec![value("0.1"), Value::Float(0.1), decimal("0.10")],
        vec![value("\"7\""), Value::Char('7')],
        vec![value(r#"{"id":7}"#), Value::entry("id".into(), 7.into())],
        vec![value(r#"{"a":1,"b":[2]}"#), Value::map([("b", Value::set([2.into()])), ("a", 1.into())])],
        vec![id.into(), id.to_string().into()],
        vec![value("0"), value("-0")],
        vec![value("0.0")],
        vec![value("null")],
        vec![value("\"\"")],
        vec![value("[]")],
        vec![value("[null]")],
        vec![value("{}")],
    ];
    let all = || groups.iter().enumerate().flat_map(|(group, keys)| keys.iter().map(move |key| (group, key)));
    for ((group_a, a), (group_b, b)) in all().flat_map(|a| all().map(move |b| (a, b))) {
        assert_eq!(key(a) == key(b), group_a == group_b, "{a:?} and {b:?}");
    }
    for group in &groups {
        assert_eq!(read_canonical_key(&mut &key(&group[0])[..]).map(|read| key(&read)), Ok(key(&group[0])));
    }
}

#[test]
fn keys_delimit_themselves_and_read_back() {
    let rng = &mut StdRng::seed_from_u64(2);
    for _ in rounds(3_000) {
        let value = random_value(rng, 0);
        let bytes = [key(&value), vec![rng.random()]].concat();
        assert_eq!(canonical_key_len(&bytes), Ok(bytes.len() - 1));
        let read = read_canonical_key(&mut &bytes[..]).unwrap();
        assert_eq!(key(&read), key(&value), "{value:?}");
        if matches!(value, Value::Int(_) | Value::Double(_) | Value::Str(_) | Value::Bytes(_)) {
            assert_eq!(read, value);
        }
        let _ = read_canonical_key(&mut &damaged(&bytes, rng)[..]);
    }
}

#[test]
fn strings_and_numbers_sort_as_their_bytes() {
    let rng = &mut StdRng::seed_from_u64(3);
    for _ in rounds(5_000) {
        let [a, b] = [(); 2].map(|()| random_text(rng));
        assert_eq!(key(&(&a).into()).cmp(&key(&(&b).into())), a.cmp(&b));
        let mut prefix = Vec::new();
        canonical_prefix(&b, &mut prefix);
        assert_eq!(key(&(&a).into()).starts_with(&prefix), a.starts_with(&b));

        let [a, b] = [(); 2].map(|()| random_number(rng));
        let exact = |number: &Value| number.to_string().parse::<BigDecimal>().unwrap();
        if exact(&a) != exact(&b) {
            assert_eq!(key(&a).cmp(&key(&b)), exact(&a).cmp(&exact(&b)), "{a:?} and {b:?}");
        }
    }
}
