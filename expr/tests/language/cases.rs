//! Files of `{"expression", "key"?, "value"?}` with `"expect"` or `"error": true`, as `millrace test` reads them.

use millrace_expr::{Bindings, Functions, NULL, Scope, Shape, Shapes, Value, Var, check, compile, json, parse};

/// The result as it is once written as JSON and read back.
pub fn evaluate(expression: &str, key: &Value, value: &Value) -> Result<Value, String> {
    let program = compile(expression, &Scope::RECORD, &Functions::default()).map_err(|errors| errors[0].to_string())?;
    let result = program.eval(&Bindings::new(key, value)).map_err(|error| error.to_string())?;
    let text = json::to_string(&result).map_err(|error| error.to_string())?;
    Ok(json::parse(text.as_bytes()).unwrap())
}

fn difference(line: &str) -> Option<String> {
    let case = json::parse(line.as_bytes()).unwrap();
    let member = |name| case.as_map().unwrap().get(name);
    let expression = member("expression").unwrap().as_str().unwrap();
    let (key, value) = (member("key").unwrap_or(&NULL), member("value").unwrap_or(&NULL));
    let actual = evaluate(expression, key, value);
    if actual.as_ref().ok() != member("expect") {
        return Some(format!("{line}\n    gave {actual:?}"));
    }
    let shapes = Shapes::default().with(Var::Key, Shape::of(key)).with(Var::Value, Shape::of(value));
    let checked = check(&parse(expression), &Scope::RECORD, &shapes, &Functions::default());
    (actual.is_ok() && checked.has_errors()).then(|| format!("{line}\n    was refused: {:?}", checked.diagnostics))
}

fn run(cases: &str) {
    let differences: Vec<String> = cases.lines().filter_map(difference).collect();
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[test]
fn conformance() {
    run(include_str!("cases/conformance.jsonl"));
}
