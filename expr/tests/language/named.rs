//! A topology's `functions`.

use millrace_expr::{Bindings, Functions, NamedExpression, Scope, Value, compile};

use crate::fixtures::{functions, named, parse_json};

fn call(text: &str, definitions: &[NamedExpression]) -> Result<Value, String> {
    let (functions, _) = functions().with_named(definitions);
    compile(text, &Scope::EMPTY, &functions).unwrap().eval(&Bindings::EMPTY).map_err(|error| error.to_string())
}

fn problems(definitions: &[NamedExpression]) -> Vec<String> {
    let (_, problems) = Functions::default().with_named(definitions);
    problems.iter().map(|(index, problem)| format!("{index} {}: {problem}", problem.code)).collect()
}

#[test]
fn they_call_each_other_in_any_order_and_hide_built_ins() {
    let definitions = [named("scale", &["list", "by"], "#list.![#mask(#this) * #by]"), named("mask", &["x"], "#x + 1")];
    assert_eq!(call("{10}.![#scale({1, 2}, #this)]", &definitions), Ok(parse_json("[[20, 30]]")));
}

#[test]
fn a_failure_names_the_function_and_the_part() {
    let failure = call("#outer(null)", &[named("outer", &["x"], "#double(#x)")]).unwrap_err();
    assert_eq!(failure, "in #outer: in #double: `#x` is null, but `*` needs a value; give it a default with `?:`");
}

#[test]
fn a_body_sees_only_its_parameters() {
    assert_eq!(
        problems(&[named("f", &["x"], "x + value")]),
        [
            "0 out-of-scope: `x` is not in scope here: only `#x` is; did you mean `#x`?",
            "0 out-of-scope: `value` is not in scope here: only `#x` is"
        ]
    );
}

#[test]
fn cycles_and_bad_names_are_refused() {
    let cycle = [named("a", &[], "#b()"), named("b", &[], "#a()"), named("c", &[], "#a()")];
    assert_eq!(problems(&cycle), ["1 cycle: functions cannot call themselves, and this is a cycle: #a → #b → #a"]);
    assert_eq!(call("#c()", &cycle), Err("in #c: in #a: in #b: in #a: its body has an error".to_owned()));
    assert_eq!(problems(&[named("my-f", &["x", "x", "this"], "1")]).len(), 3);
}
