//! Modules built from Rust with the guest crate, and from AssemblyScript with nothing but the ABI.

use millrace_expr::{Functions, Scope, Shape, Shapes, check, complete, hover, parse};

use crate::support::example;
use crate::{evaluate, functions};

fn built(name: &str) -> Functions {
    functions(std::fs::read(example(name)).unwrap())
}

fn expect(functions: &Functions, cases: &[(&str, &str)]) {
    cases.iter().for_each(|(text, expected)| assert_eq!(evaluate(functions, text), *expected, "{text}"));
}

#[test]
fn mask_email() {
    expect(
        &built("mask-email"),
        &[
            ("#maskEmail('john.doe@example.com')", r#""j***@example.com""#),
            ("#maskEmail('élise@example.fr')", r#""é***@example.fr""#),
            ("#maskEmail('a'.repeat(100000) + '@b')", r#""a***@b""#),
            ("#maskEmail(null)", "null"),
            ("#maskEmail('nobody')", "#maskEmail failed: not an email address"),
            ("#try(#maskEmail('@'), 'hidden')", r#""hidden""#),
            ("#maskEmail(5)", "`email` of `#maskEmail` must be of the type `string?`, not the integer 5"),
        ],
    );
}

#[test]
fn every_value_crosses_both_ways() {
    let tour = built("tour");
    let all = "{null, true, false, -1, 2.5, 'é', 'é'.getBytes(), #decimal('1.50'), T(UUID).fromString('1-2-3-4-5'), {'b': {}, 1: {:}}}";
    expect(
        &tour,
        &[
            (&format!("#echo({all}) == {all}"), "true"),
            (
                "#echo({key, 1.5f, 'a'.charAt(0), T(Set).of(1)})",
                r#"[{"key":"k","window":{"start":1,"end":2}},1.5,"a",[1]]"#,
            ),
            ("{#mean({1, 2.0}), #mean({})}", "[1.5,null]"),
            ("#mean({#decimal('1.5'), 2})", "1.75"),
            ("#mean({1, null})", "#mean failed: `numbers` holds null where a number is needed"),
            ("{true, false}.![#sift({'a': 1, 'b': 5}, 2, #this)]", r#"[{"b":5},{"a":1}]"#),
            ("#utf8(#byteAt('ab'.getBytes(), 1))", r#""b""#),
            ("#fromCents(150) * 2", "3.00"),
        ],
    );
}

#[test]
fn a_panic_fails_one_call_and_tells_why() {
    let tour = built("tour");
    let failure = evaluate(&tour, "#byteAt('ab'.getBytes(), 7)");
    assert!(
        failure.starts_with("#byteAt panicked: index out of bounds: the len is 2 but the index is 7 (src/lib.rs:"),
        "{failure}"
    );
    assert_eq!(evaluate(&tour, "#echo(1)"), "1");
}

#[test]
fn the_checker_and_the_editor_know_a_function() {
    let (tour, scope, shapes) = (built("tour"), Scope::RECORD, Shapes::default());
    let checked = |text| check(&parse(text), &scope, &shapes, &tour);
    assert_eq!(checked("#mean(value)").shape, Shape::Double.optional());
    let codes =
        ["#mean(1)", "#mean()", "#maen({})", "#fromCents(1).length()"].map(|text| checked(text).diagnostics[0].code);
    assert_eq!(codes, ["type-mismatch", "wrong-arguments", "unknown-function", "unknown-method"]);
    assert_eq!(complete("#sif", 4, &scope, &shapes, &tour)[0].label, "#sift(counts, limit, above)");
    assert_eq!(
        hover("#mean({})", 2, &scope, &shapes, &tour).unwrap().documentation.unwrap(),
        "`#mean(numbers: list) -> double?`\n\nThe mean of the \"numbers\", or null\nif there are none."
    );
}

#[test]
fn assembly_script() {
    expect(
        &built("slug"),
        &[
            ("#slug(' Grüße  aus Köln')", r#""grüße-aus-köln""#),
            ("#slug(' ')", "#slug failed: the title is blank"),
            ("'x'.repeat(300).chars().![#slug('A b '.repeat(#this % 7 + 1))].distinct()", r#"["a-b-a-b"]"#),
        ],
    );
}
