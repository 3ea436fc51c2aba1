//! Every fault of a module's form is found when it is loaded.

use millrace_functions::{Library, MAX_MODULE_BYTES};

use crate::{assemble, library, module};

fn valid() -> String {
    module("(i64.const 0)", "")
}

#[track_caller]
fn assert_refused(code: Vec<u8>, reason: &str) {
    let message = library(code).map(drop).unwrap_err();
    assert!(message.starts_with("function module 'test' is refused: ") && message.contains(reason), "{message}");
}

#[test]
fn what_is_not_a_module() {
    assert_refused(Vec::new(), "not a WebAssembly module");
    assert_refused(valid().into_bytes(), "not a WebAssembly module");
    assert_refused(assemble(&valid())[..40].to_vec(), "not a WebAssembly module");
    assert_refused(assemble(&module("(i32.const 0)", "")), "not a WebAssembly module");
    assert_refused(vec![0; MAX_MODULE_BYTES + 1], "the limit is 4194304");
    assert_refused(assemble("(module)"), "exports no function");
}

#[test]
fn a_module_that_breaks_the_abi() {
    let start = |body: &str| format!("(func $start {body}) (start $start) (global");
    let changes = [
        (
            "(memory",
            r#"(import "wasi_snapshot_preview1" "clock_time_get" (func)) (memory"#,
            "imports `wasi_snapshot_preview1.clock_time_get`",
        ),
        ("(memory", r#"(import "millrace_v1" "fail" (func)) (memory"#, "imports `millrace_v1.fail`"),
        ("millrace_v1_call_f", "f", "#f needs the export `millrace_v1_call_f`, and there is no such export"),
        ("millrace_v1_describe_f", "g", "#f needs the export `millrace_v1_describe_f`"),
        ("millrace_v1_buffer", "g", "#f needs the export `millrace_v1_buffer`"),
        (r#"(export "memory")"#, "", "#f needs the export `memory`"),
        (
            "(param $length i32)",
            "",
            "#f has a wrong signature: `millrace_v1_call_f` must be a function (i32, i32) -> i64",
        ),
        ("integer", "nteger!", "#f has a wrong description: `nteger!` is not a type"),
        ("params", "parmas", "#f has a wrong description: unknown field `parmas`"),
        ("_f\"", "_my-f\"", "#my-f has a wrong description: a name has only letters"),
        ("_f\"", "_sha256\"", "the name #sha256 is already taken by a built-in function"),
        (r#""memory") 1"#, r#""memory") 2000"#, "cannot start: it needs more than its limit of 64 MiB"),
        ("(global", &start("unreachable"), "cannot start: it trapped"),
    ];
    for (old, new, reason) in changes {
        assert_refused(assemble(&valid().replace(old, new)), reason);
    }
}

#[test]
fn a_name_belongs_to_one_module() {
    let mut library = library(assemble(&valid())).unwrap();
    let newer = assemble(&module("(i64.const 1)", ""));
    let refusal = library.insert("other", newer.clone().into()).map(drop).unwrap_err().to_string();
    assert_eq!(refusal, "function module 'other' is refused: the name #f is already taken by module 'test'");
    assert!(library.insert("test", newer.into()).is_ok());
    assert!(library.insert("other", assemble(&valid().replace("_f\"", "_F\"")).into()).is_ok());
    assert!(
        library.insert("a/b", assemble(&valid()).into()).is_err_and(|error| error.to_string().contains("cannot name"))
    );
}

#[test]
fn files_keep_the_letter_case_of_their_names() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("myRules.wasm").display().to_string();
    std::fs::write(&path, assemble(&valid())).unwrap();
    let name_of = |file: &str| Library::from_files(&[file]).unwrap().owner("f").unwrap().0.to_owned();
    assert_eq!([name_of(&path), name_of(&format!("PII={path}"))], ["myRules", "PII"]);
    let refusal = |files: &[&str]| Library::from_files(files).map(drop).unwrap_err().to_string();
    assert!(refusal(&[&path, &path]).starts_with("two files are both function module 'myRules'"));
    assert!(refusal(&["absent.wasm"]).starts_with("cannot read the function module absent.wasm"));
}
