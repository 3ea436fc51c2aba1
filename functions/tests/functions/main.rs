//! Real modules, from text and from the examples, called through expressions.

mod examples;
mod loading;
mod sandbox;
mod support;

use millrace_expr::{Bindings, Functions, Scope, Value, compile, json};
use millrace_functions::Library;

fn library(code: Vec<u8>) -> Result<Library, String> {
    let mut library = Library::default();
    library.insert("test", code.into()).map_err(|error| error.to_string())?;
    Ok(library)
}

fn functions(code: Vec<u8>) -> Functions {
    library(code).unwrap().added_to(&Functions::default())
}

/// The result as JSON, or the message of the failure.
fn evaluate(functions: &Functions, text: &str) -> String {
    let key = Value::windowed("k".into(), 1, 2);
    let result = compile(text, &Scope::RECORD, functions).unwrap().eval(&Bindings::new(&key, &Value::Null));
    result.map_or_else(|error| error.to_string(), |value| json::to_string(&value).unwrap())
}

/// A module with the function `#f(x)`. Its description is at address 0, and `data` at 512.
fn module(body: &str, data: &str) -> String {
    let description = r#"{"params": [{"name": "x", "type": "any"}], "result": "integer"}"#;
    format!(
        r#"(module
            (memory (export "memory") 1)
            (global $calls (mut i64) (i64.const 0))
            (data (i32.const 0) {description:?})
            (data (i32.const 512) "{data}")
            (func (export "millrace_v1_buffer") (param i32) (result i32) (i32.const 1024))
            (func (export "millrace_v1_describe_f") (result i64) (i64.const {}))
            (func $f (export "millrace_v1_call_f") (param $at i32) (param $length i32) (result i64) {body}))"#,
        description.len()
    )
}

fn assemble(text: &str) -> Vec<u8> {
    wat::parse_str(text).unwrap()
}
