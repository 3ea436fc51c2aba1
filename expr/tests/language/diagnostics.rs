//! What users read when something is wrong. The wording is kept in snapshots.

use std::fmt::Write;

use millrace_expr::{Bindings, Diagnostic, Layout, Map, Scope, Value, Var, check, compile, parse};

use crate::fixtures::{AGGREGATE, functions, order_shapes, parse_json};

macro_rules! snapshot {
    ($text:expr) => {
        insta::with_settings!({ omit_expression => true }, { insta::assert_snapshot!($text) })
    };
}

fn render(text: &str, diagnostics: &[Diagnostic]) -> String {
    let mut out = format!("{text}\n");
    for Diagnostic { severity, code, span, message, fix } in diagnostics {
        let (before, width) = (text[..span.start].chars().count(), span.of(text).chars().count().max(1));
        writeln!(out, "{}{} {severity:?} {code}: {message}", " ".repeat(before), "^".repeat(width)).unwrap();
        fix.iter().for_each(|fix| writeln!(out, "fix: {}", fix.apply(text)).unwrap());
    }
    out + "\n"
}

fn diagnose(text: &str) -> Vec<Diagnostic> {
    check(&parse(text), &AGGREGATE, &order_shapes(), &functions()).diagnostics
}

fn checked(texts: &[&str]) -> String {
    texts.iter().map(|text| render(text, &diagnose(text))).collect()
}

#[test]
fn syntax() {
    snapshot!(checked(&[
        "",
        "1 +",
        "(1 + 2",
        "value.get('id)",
        "1 2",
        "value.",
        "1 < 2 < 3",
        "true ? 1",
        "{'a': 1, 'b'}",
        "[1, 2]",
        "1.5L",
        "value.id = 'a'",
        "value.quantity++",
        "true | false",
        "value.id == “a”",
        "value.lines?[true]",
        "value.['id']",
        "value.lines.filter(x -> x)",
        "new String('a')",
        "@orders.size()",
        "value.id instanceof String",
    ]));
}

#[test]
fn names() {
    snapshot!(checked(&[
        "aggValue + 1",
        "#value",
        "#leftValue",
        "valeu",
        "price",
        "Math.abs(1)",
        "#root.headers",
        "mask('a', 1)",
        "#parsTime('a')",
        "#mask('a')",
        "#double(1, 2)",
        "#hmacSha256('a', 'pii')",
        "#formatTime(0, null, 'Berlin')",
        "T(java.time.Instant).now()",
        "T(Maths).abs(1)",
        "T(Math).sqr(4)",
        "T(Math)",
        "value.id matches '(?=a)'",
        "value.id.split('(')",
        "value.id.toUpercase()",
        "value.id.substring()",
        "value.getPrice()",
        "value.id.getClass()",
        "#aggValue.put('a', 1)",
        "value.lines.add(1)",
        "#aggValue.add(1)",
        "value.lines.?[sku == value.id]",
    ]));
}

#[test]
fn types() {
    snapshot!(checked(&[
        "value.quantity.length()",
        "value.id.size()",
        "value.id.get('a')",
        "value.id.lenght",
        "value.lines.get('sku')",
        "value.quantity[0]",
        "value.price.![1]",
        "value.id * 1.5",
        "value.lines + 1",
        "value.id > 5",
        "-value.id",
        "value.quantity and true",
        "value.lines.?[sku]",
        "T(Math).abs(value.id)",
        "#sum(value.price)",
        "value.quantity > 1 and value.price.isEmpty()",
        "value.quantity > 1 ? value.id / 2 : 0",
    ]));
}

#[test]
fn warnings() {
    snapshot!(checked(&[
        "value.discount < 10",
        "null < 10",
        "value.quantity / 2",
        "7 / 2",
        "value[id]",
        "#aggValue[key]",
        "value.get('prize')",
        "value.customer.nmae.length()",
        "value.note.length()",
        "value.discount * 2",
        "value.id == 5",
        "value.id.charAt(0) == 'a'",
        "1 / 0",
        "#millis('soon')",
        "#formatTime(0, 'yyyy-MM-dd')",
    ]));
}

#[test]
fn a_correct_expression_gets_no_warning() {
    for text in [
        "value.discount != null and value.discount < 10",
        "value.get('discount') == null or value.discount < 10",
        "(value.discount ?: 0) < 10",
        "value.discount > 10",
        "value.discount > 0 ? value.discount * 2 : 0",
        "!(value.note == null) ? value.note.length() : 0",
        "value.note?.length()",
        "'note: ' + value.note",
        "value.quantity instanceof T(String) ? value.quantity.length() : 0",
        "#try(value.note.length(), 0)",
        "value.quantity / 2.0 + 6 / 2",
        "value.lines.^[sku == 'a'].sku",
        "{value.note}.?[#this != null].![length()]",
        "value.customer.?[value != key]",
        "value.with('extra', 1).extra + #aggValue.anything.get('x')",
        "key.key() + key.window().start() + key.window.end",
        "#mask(value.note, 2)",
    ] {
        assert_eq!(diagnose(text), [], "{text}");
    }
}

#[test]
fn failures() {
    let value = parse_json(r#"{"id": "o-1", "n": null, "count": 3, "items": [1, null], "user": {}}"#);
    let avro = Value::Map(Map::new(Layout::closed(["id", "price"]), [1.into(), 2.into()]));
    let not_utf8 = Value::BadText([0xff].as_slice().into());
    let bindings = Bindings::new(&not_utf8, &value).with(Var::AggValue, &avro);
    let failure = |text: &&str| {
        let error = compile(text, &AGGREGATE, &functions()).unwrap().test(&bindings).unwrap_err();
        render(text, &[error.to_diagnostic()])
    };
    let texts = [
        "value.get('user').get('name').length()",
        "value.user.name.first",
        "value.n[0]",
        "value.n.![1]",
        "value.count + value.n",
        "value.items.![#this * 2]",
        "value.items.![intValue()]",
        "value.n and true",
        "value.n",
        "value.count",
        "value.id.substring(value.n)",
        "value.id.substring('x')",
        "value.id.substring(9)",
        "value.items[2]",
        "value.count.trim()",
        "value.id.get('a')",
        "value.id - 1.5",
        "value.id < 1",
        "value.count / 0",
        "value.count * T(Long).MAX_VALUE",
        "#aggValue.get('prize')",
        "#double(value.n)",
        "key.length()",
        "key == 'a'",
        "value.items.?[value > 1]",
        "T(Integer).parseInt(value.id)",
        "#parseJson(value.id)",
        "#parseTime(value.id, '%Y')",
        "'%.2f'.formatted(value.count)",
    ];
    snapshot!(texts.iter().map(failure).collect::<String>());
}

#[test]
fn a_failure_tells_whether_a_tombstone_caused_it() {
    let null_root = |text, value: &Value| {
        let program = compile(text, &Scope::RECORD, &functions()).unwrap();
        program.test(&Bindings::new(&Value::Null, value)).unwrap_err().null_root()
    };
    let by_null_value = [
        "value.get('a')",
        "value + 1",
        "value?.a.b",
        "value?.ok",
        "#double(value)",
        "T(Math).abs(value)",
        "value.![1]",
    ];
    for text in by_null_value {
        assert_eq!(null_root(text, &Value::Null), Some(Var::Value), "{text}");
    }
    assert_eq!(null_root("key.length() > 0 or value.ok", &Value::Null), Some(Var::Key));
    assert_eq!(null_root("value == null and 1 / 0 > 0", &Value::Null), None);
    assert_eq!(null_root("value.a.b", &parse_json("{}")), None);
}

#[test]
fn joining_and_summing_a_list_name_the_way_to_write_it() {
    for (expression, way) in [("value.join(',')", "T(String).join"), ("value.stream().sum()", "#sum(list)")] {
        let message = crate::cases::evaluate(expression, &millrace_expr::NULL, &millrace_expr::NULL).unwrap_err();
        assert!(message.contains(way), "{message}");
    }
}
