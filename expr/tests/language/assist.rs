//! Completions, hover and tokens. `‸` marks the cursor.

use millrace_expr::{Bindings, Completion, Knowledge, Scope, Tracer, Value, compared, complete, hover, tokens};

use crate::fixtures::{AGGREGATE, functions, order_shapes, parse_json};

fn split(marked: &str) -> (String, usize) {
    (marked.replace('‸', ""), marked.find('‸').unwrap())
}

fn completions(marked: &str) -> Vec<Completion> {
    let (text, offset) = split(marked);
    complete(&text, offset, &AGGREGATE, &order_shapes(), &functions())
}

fn labels(marked: &str) -> Vec<String> {
    completions(marked).into_iter().map(|item| item.label).collect()
}

#[test]
fn the_best_completion_gives_what_was_meant() {
    let cases = [
        ("‸", "value"),
        ("value.‸", "value.get('id')"),
        ("value.quan‸", "value.get('quantity')"),
        ("value.‸ > 5", "value.get('id') > 5"),
        ("value.‸ and true", "value.get('id') and true"),
        ("value.get('cus‸", "value.get('customer'"),
        ("value.get('cus‸t') == null", "value.get('customer') == null"),
        ("value['pr‸']", "value['price']"),
        ("value.quan‸('x') + 1", "value.get('quantity') + 1"),
        ("value.get('customer').na‸", "value.get('customer').get('name')"),
        ("value.customer.name.toUp‸", "value.customer.name.toUpperCase()"),
        ("value.id.split(',')[0].subs‸", "value.id.split(',')[0].substring("),
        ("{'a': value.note?.tri‸}", "{'a': value.note?.trim()}"),
        ("value.lines.?[sk‸", "value.lines.?[get('sku')"),
        ("value.lines.![#th‸]", "value.lines.![#this]"),
        ("value.lines.![#root.‸]", "value.lines.![#root.value]"),
        ("value.customer.?[‸", "value.customer.?[key"),
        ("value.lines.^[true].‸", "value.lines.^[true].get('sku')"),
        ("key.‸", "key.key()"),
        ("key.window().star‸", "key.window().get('start')"),
        ("1 + #agg‸", "1 + #aggValue"),
        ("1 + agg‸", "1 + #aggValue"),
        ("#parseT‸", "#parseTime("),
        ("#dou‸(1)", "#double(1)"),
        ("T(Ma‸", "T(Math"),
        ("T(Math).sq‸", "T(Math).sqrt("),
    ];
    for (marked, expected) in cases {
        let (text, _) = split(marked);
        let items = completions(marked);
        let best = items.first().unwrap_or_else(|| panic!("nothing for {marked}"));
        assert_eq!([&text[..best.span.start], &best.insert_text, &text[best.span.end..]].concat(), expected);
    }
}

#[test]
fn completions_fit_the_type_and_the_scope() {
    let has = |marked, label: &str| labels(marked).iter().any(|other| other == label);
    assert!(has("value.id.‸", "length()") && !has("value.quantity.‸", "length()"));
    assert!(has("key.window().‸", "start()") && !has("value.‸", "start()"));
    assert!(has("#‸", "#aggValue") && !has("#‸", "#leftValue") && !has("#‸", "#this"));
    assert!(!has("value.lines.?[‸]", "value") && has("value.lines.?[true] + ‸", "value"));
    assert!(!labels("value.lines.‸").iter().any(|label| label.starts_with("add") || label.starts_with("getClass")));
    for nothing in ["'te‸xt'", "1 ‸", "value.get('id')‸", "value.get('id'‸)", "T(System).‸"] {
        assert_eq!(labels(nothing), [""; 0], "{nothing}");
    }
}

#[test]
fn hover_names_the_part_under_the_cursor() {
    let at = |marked| {
        let (text, offset) = split(marked);
        let found = hover(&text, offset, &AGGREGATE, &order_shapes(), &functions()).unwrap();
        (
            found.span.of(&text).to_owned(),
            found.shape.to_string(),
            found.knowledge,
            found.documentation.unwrap_or_default(),
        )
    };
    let (part, shape, knowledge, _) = at("1 + value.get('pr‸ice')");
    assert_eq!((&*part, &*shape, knowledge), ("value.get('price')", "double", Some(Knowledge::Declared)));
    assert_eq!(at("value.quantity *‸ value.price").1, "double");
    assert_eq!(at("val‸ue.id").3, "The record's value.");
    assert!(at("value.id.spl‸it(',')").3.starts_with("`split(regex: regex"));
    assert_eq!(at("#dou‸ble(2)").3, "`#double(x)`\n\nDefined as `#x * 2`.");
}

#[test]
fn tokens_mark_which_roots_are_in_scope() {
    let text = "#aggValue + value.get('é') gt T(java.lang.Math).PI or {a: x}.![#this] = 1";
    let shown = tokens(text, &Scope::RECORD).into_iter().filter(|token| token.kind != "punctuation");
    let shown: Vec<String> =
        shown.map(|token| format!("{} {}{}", token.span.of(text), token.kind, token.modifiers.concat())).collect();
    assert_eq!(
        shown.join(", "),
        "#aggValue variableoutOfScope, + operator, value rootinScope, get method, 'é' string, gt keyword, T keyword, \
         java.lang.Math typeinScope, PI property, or keyword, a property, x rootoutOfScope, ![ operator, \
         #this variableinScope, = invalid, 1 number"
    );
}

#[test]
fn a_compared_field_is_found_from_its_literal() {
    for (marked, replaced) in
        [("value.id == ‸", ""), ("value.id != 'o‸", "'o"), ("true and value.id.equals('‸')", "''")]
    {
        let (text, offset) = split(marked);
        let found = compared(&text, offset).unwrap();
        assert_eq!((found.subject.of(&text), found.span.of(&text)), ("value.id", replaced));
    }
    assert_eq!(compared("value.id + 'o'", 12), None);
}

#[test]
fn a_tracer_reports_each_part_up_to_a_failure() {
    let text = "value.![10 / #this]";
    let mut seen = Vec::new();
    let tracer = Tracer::new(text, &Scope::RECORD, &functions()).unwrap();
    let result = tracer.eval(&Bindings::new(&Value::Null, &parse_json("[5, 0]")), |span, value| {
        seen.push(format!("{}={value}", span.of(text)))
    });
    assert_eq!(seen, ["value=[5, 0]", "10=10", "#this=5", "10 / #this=2", "10=10", "#this=0"]);
    assert_eq!(result.unwrap_err().span().of(text), "10 / #this");
}
