//! Files of `{"expression", "key"?, "value"?}` with `"expect"` or `"error": true`, as `millrace test` reads them.

use millrace_expr::{Bindings, NULL, Scope, Shape, Shapes, Value, Var, check, compile, json, parse, reference_page};

use crate::fixtures::{functions, parse_json};
use crate::generator::{KEY, RECORD};

/// The result as it is once written as JSON and read back. Like Jackson, this writes NaN and infinity as text.
pub fn evaluate(expression: &str, key: &Value, value: &Value) -> Result<Value, String> {
    let program = compile(expression, &Scope::RECORD, &functions()).map_err(|errors| errors[0].to_string())?;
    let result = program.eval(&Bindings::new(key, value)).map_err(|error| error.to_string())?;
    let text = json::to_string(&result).or_else(|_| serde_json::to_string(&result)).unwrap();
    Ok(json::parse(text.as_bytes()).unwrap())
}

fn difference(line: &str, default_key: &Value, default_value: &Value) -> Option<String> {
    let case = json::parse(line.as_bytes()).unwrap();
    let member = |name| case.as_map().unwrap().get(name);
    let expression = member("expression").unwrap().as_str().unwrap();
    let (key, value) = (member("key").unwrap_or(default_key), member("value").unwrap_or(default_value));
    let actual = evaluate(expression, key, value);
    if actual.as_ref().ok() != member("expect") {
        return Some(format!("{line}\n    gave {actual:?}"));
    }
    let shapes = Shapes::default().with(Var::Key, Shape::of(key)).with(Var::Value, Shape::of(value));
    let checked = check(&parse(expression), &Scope::RECORD, &shapes, &functions());
    (actual.is_ok() && checked.has_errors()).then(|| format!("{line}\n    was refused: {:?}", checked.diagnostics))
}

fn run(cases: &str, key: &Value, value: &Value) {
    let differences: Vec<String> = cases.lines().filter_map(|line| difference(line, key, value)).collect();
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[test]
fn conformance() {
    run(include_str!("cases/conformance.jsonl"), &NULL, &NULL);
}

/// Spring's answers to a sample of the generator's expressions.
#[test]
fn generated() {
    run(include_str!("cases/generated.jsonl"), &parse_json(KEY), &parse_json(RECORD));
}

/// The built-in functions, decimals, and what differs from Spring by design.
#[test]
fn extensions() {
    run(include_str!("cases/extensions.jsonl"), &NULL, &NULL);
}

#[test]
fn the_reference_page_is_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/expressions-reference.md");
    if std::env::var("INSTA_UPDATE").is_ok_and(|update| update == "always") {
        std::fs::write(path, reference_page()).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == reference_page(), "rewrite {path} with INSTA_UPDATE=always");
}
