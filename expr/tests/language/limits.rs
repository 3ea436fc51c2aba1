//! Each limit is an error, and what lies just within one works on the default stack of a thread.

use millrace_expr::limits::{MAX_EXPRESSION_CHARS, MAX_NESTING_LEVELS, MAX_VALUE_LEVELS};
use millrace_expr::{Bindings, Functions, Scope, Shapes, Tracer, Value, check, compile, complete, parse, tokens};

use crate::fixtures::named;

fn outcome(text: &str, value: &Value, functions: &Functions) -> Result<Value, &'static str> {
    let program = compile(text, &Scope::RECORD, functions).map_err(|errors| errors[0].code)?;
    program.eval(&Bindings::new(&Value::Null, value)).map_err(|error| error.code())
}

fn refusal(text: &str, value: &Value) -> &'static str {
    outcome(text, value, &Functions::default()).map(drop).unwrap_err()
}

fn numbers(count: usize) -> Value {
    Value::list((0..count).map(Value::from))
}

#[test]
fn length() {
    let text = format!("'{}'", "é".repeat(MAX_EXPRESSION_CHARS - 2));
    assert!(compile(&text, &Scope::EMPTY, &Functions::default()).is_ok());
    assert_eq!(refusal(&(text + " "), &Value::Null), "too-long");
}

#[test]
fn nesting() {
    let wrappers = [
        ("(", ")"),
        ("- ", ""),
        ("", " + 1"),
        ("", ".intValue()"),
        ("T(Math).abs(", ")"),
        ("null ?: ", ""),
        ("false ? 0 : ", ""),
        ("#try(", ", 0)"),
        ("1.compareTo(", ")"),
        ("T(String).format('%s%s%s', 1, 2, ", ")"),
        ("{0, 0}[", "]"),
        ("#root.key?.![", "]"),
    ];
    for (before, after) in wrappers {
        let nested = |levels: usize| format!("{}#root.value{}", before.repeat(levels), after.repeat(levels));
        let (deep, functions) = (nested(MAX_NESTING_LEVELS - 3), Functions::default());
        assert_eq!(outcome(&deep, &0.into(), &functions).map(drop), Ok(()), "{before}{after}");
        assert!(!check(&parse(&deep), &Scope::RECORD, &Shapes::default(), &functions).has_errors());
        assert!(
            Tracer::new(&deep, &Scope::RECORD, &functions)
                .unwrap()
                .eval(&Bindings::new(&Value::Null, &0.into()), |_, _| {})
                .is_ok()
        );
        assert!(!tokens(&deep, &Scope::RECORD).is_empty());
        assert!(
            !complete(&deep, deep.find("#root").unwrap() + 1, &Scope::RECORD, &Shapes::default(), &functions)
                .is_empty()
        );
        assert_eq!(refusal(&nested(MAX_NESTING_LEVELS + 2), &Value::Null), "too-deep", "{before}{after}");
    }
    for opener in ["(", "{", "!", "a.b(", "a["] {
        assert_eq!(parse(&opener.repeat(MAX_EXPRESSION_CHARS / 4)).diagnostics()[0].code, "too-deep");
    }
}

#[test]
fn a_long_run_of_or_is_not_deep() {
    let text = (0..500).map(|number| format!("value == {number}")).collect::<Vec<_>>().join(" or ");
    assert_eq!(outcome(&text, &499.into(), &Functions::default()), Ok(true.into()));
}

#[test]
fn steps() {
    let nested_loops = "value.?[#root.value.?[#this < 0].empty]";
    assert!(outcome(nested_loops, &numbers(300), &Functions::default()).is_ok());
    assert_eq!(refusal(&format!("#try({nested_loops}, 0)"), &numbers(3000)), "too-many-steps");
    assert_eq!(refusal("value.![#root.value.contains(-1) or true]", &numbers(1_000_000)), "too-many-steps");
}

#[test]
fn named_expressions_are_held_to_steps_and_nesting() {
    let chain = |length: usize, body: fn(usize) -> String| {
        let mut all: Vec<_> = (1..length).map(|at| named(&format!("f{at}"), &["x"], &body(at - 1))).collect();
        all.push(named("f0", &["x"], "#x"));
        Functions::default().with_named(&all)
    };
    let (doubling, problems) = chain(60, |below| format!("#f{below}(#x) + #f{below}(#x)"));
    assert_eq!(problems, []);
    assert_eq!(outcome("#f59(0)", &Value::Null, &doubling), Err("too-many-steps"));
    let (_, problems) = chain(5_000, |below| format!("#f{below}(#x)"));
    assert_eq!(problems[0].1.code, "too-deep");
}

#[test]
fn size_of_a_result() {
    let megabyte = Value::from("x".repeat(1 << 20));
    for text in [
        "'ab'.repeat(2000000000)",
        "'ab' * 9000000000000000000",
        "value.indent(2000000000)",
        "value.replace('x', value)",
        "value.replaceAll('x', value)",
        "'%2000000000s'.formatted(1)",
        "'%.2000000000f'.formatted(1.0)",
        "value.repeat(4).toCharArray()",
        &format!("{{1}}{}", ".![{#this, #this}]".repeat(40)),
        "#decimal(2) ^ 1000000000",
    ] {
        assert_eq!(refusal(text, &megabyte), "result-too-large", "{text}");
    }
}

#[test]
fn depth_of_a_result() {
    let deep = (0..MAX_VALUE_LEVELS).fold(Value::Null, |inner, _| Value::list([inner]));
    for text in
        ["{value}", "{'a': value}", "{}.plus(value)", "{:}.with('a', value)", "T(List).of(value)", "{1}.![#root.value]"]
    {
        assert_eq!(refusal(text, &deep), "result-too-deep", "{text}");
    }
}

#[test]
fn a_shape_that_doubles_does_not_stall_the_checker() {
    let doubling = |seed| format!("{{{seed}}}{}", ".![{'a': #this, 'b': #this}]".repeat(80));
    let text = format!("value ? {} : {}", doubling("1"), doubling("'a'"));
    assert!(!check(&parse(&text), &Scope::RECORD, &Shapes::default(), &Functions::default()).has_errors());
}

#[test]
fn regular_expressions() {
    let backtracking = Value::from("a".repeat(10_000) + "!");
    assert_eq!(outcome("value matches '(a+)+'", &backtracking, &Functions::default()), Ok(false.into()));
    assert_eq!(refusal("value matches '(a{1000}){1000}'", &backtracking), "invalid-regex");
    assert_eq!(refusal("'a' matches value", &backtracking), "invalid-regex");
    assert_eq!(refusal("value.repeat(200) matches '.*a.{500}'", &backtracking), "too-many-steps");
}

#[test]
fn size_of_a_compiled_regular_expression() {
    let (name, ordinary) = (Value::from("Zoë 7"), r"[\p{L}\p{N} .@]{1,255}");
    for pattern in [ordinary, "(?s).{0,5000}"] {
        assert_eq!(outcome(&format!("value matches '{pattern}'"), &name, &Functions::default()), Ok(true.into()));
    }
    assert_eq!(refusal(r"value matches '\p{L}{1,500}'", &name), "invalid-regex");
    // Writing this one out would take gigabytes, so the refusal must come on reaching the limit.
    assert_eq!(refusal(r"value matches '(\p{L}{1000}){1000}'", &name), "invalid-regex");
    assert_eq!(refusal("'a' matches value", &ordinary.into()), "invalid-regex");
}

#[test]
fn size_of_all_regular_expressions() {
    let any_of = |pattern: &str, count| format!("{{{}}}", vec![format!("value matches '{pattern}'"); count].join(","));
    let refused = |text: String| compile(&text, &Scope::RECORD, &Functions::default()).err().unwrap_or_default();
    assert!(refused(any_of("a+", 256)).is_empty());
    assert!(refused(any_of("a+", 257))[0].message.contains("the expression's patterns pass 64 MiB"));
    let large = format!("{} + {}", any_of("a+", 250), any_of(r"\p{L}{1,100}", 1));
    assert_eq!(refused(large)[0].code, "invalid-regex");
}
