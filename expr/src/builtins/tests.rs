use super::BUILTINS;
use crate::{Bindings, Functions, Scope, Shape, Shapes, Value, Var, check, compile, json, parse};

#[test]
fn every_example_gives_its_result_and_has_the_shape_that_the_checker_expects() {
    let functions = Functions::default().with_secrets([("pii-key".to_owned(), b"key".to_vec())]);
    let key = Value::windowed("ann".into(), 0, 60_000);
    let shapes = Shapes::default().with(Var::Key, Shape::of(&key));
    let mut wrong = Vec::new();
    for builtin in BUILTINS.iter() {
        let (example, expected) = builtin.row.example;
        assert!(example.contains(builtin.name()), "{example} does not show {}", builtin.name());
        let program =
            compile(example, &Scope::RECORD, &functions).unwrap_or_else(|errors| panic!("{example}: {errors:?}"));
        let value =
            program.eval(&Bindings::new(&key, &Value::Null)).unwrap_or_else(|error| panic!("{example}: {error}"));
        let checked = check(&parse(example), &Scope::RECORD, &shapes, &functions);
        let actual = json::to_string(&value).unwrap();
        if actual != expected || !checked.shape.may_be(value.kind()) || !checked.diagnostics.is_empty() {
            wrong.push(format!("{example} gave {actual} as {}, with {:?}", checked.shape, checked.diagnostics));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
