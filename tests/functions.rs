//! Custom functions, from an upload to a running task.

#[path = "../functions/tests/functions/support.rs"]
pub mod support;

use reqwest::Method;
use serde_json::{Value, json};
use support::example;

use crate::harness::{Answer, Node, Ran, World, assert_mentions, count_by_user, eventually, millrace, such_that};

const EMAIL: &str = r#""john.doe@example.com""#;

fn code(name: &str) -> Vec<u8> {
    std::fs::read(example(name)).unwrap()
}

/// Another `#maskEmail`, which always gives `hidden`.
fn second_version() -> Vec<u8> {
    let description = r#"{"params": [{"name": "email", "type": "string?"}], "result": "string?"}"#;
    let text = format!(
        r#"(module
            (memory (export "memory") 1)
            (data (i32.const 0) "\05\06\00\00\00hidden")
            (data (i32.const 16) {description:?})
            (func (export "millrace_v1_buffer") (param i32) (result i32) (i32.const 1024))
            (func (export "millrace_v1_describe_maskEmail") (result i64) (i64.const {}))
            (func (export "millrace_v1_call_maskEmail") (param i32 i32) (result i64) (i64.const 11)))"#,
        (16 << 32) + description.len() as u64
    );
    wat::parse_str(text).unwrap()
}

fn upload(node: &Node, module: &str, code: Vec<u8>) -> Answer {
    Answer::to(
        node.request(Method::PUT, &format!("/functions/{module}"))
            .header("content-type", "application/wasm")
            .body(code),
    )
}

fn masking(input: &str, output: &str) -> Value {
    json!({"name": "masking", "functions": {"hide": {"params": ["x"], "body": "#maskEmail(#x)"}}, "nodes": [
        {"id": "in", "op": "stream", "topic": input},
        {"id": "mask", "op": "mapValues", "from": "in", "value": "#hide(value)"},
        {"id": "out", "op": "to", "from": "mask", "topic": output}]})
}

#[test]
fn a_module_uploaded_to_one_node_runs_on_another_in_the_version_that_was_deployed() {
    let world = World::new();
    let (input, output) = (world.topic("in", 1), world.topic("out", 1));
    let mut front = world.node(&["--roles", "coordinator"]);
    let mut worker = world.node(&["--roles", "worker", "--join", front.url().trim_start_matches("http://")]);
    let topology = masking(&input, &output);
    assert_mentions(front.post("/topologies", &topology).refusal(400), &["no function `#maskEmail`"]);

    let module = upload(&front, "Masks", code("mask-email")).expect(201);
    assert_eq!(module["functions"][0]["signature"], "#maskEmail(email: string?) -> string?");
    worker.deploy(&topology);
    assert_eq!(upload(&front, "Masks", second_version()).expect(200)["outdated"], json!(["masking"]));
    assert_mentions(worker.delete("/functions/Masks").refusal(409), &["masking"]);

    front.restart();
    worker.restart();
    world.produce(&input, [("a", EMAIL)]);
    assert_eq!(world.await_records(&output, 1)[0].value, "j***@example.com");

    front.put("/topologies/masking", &topology).expect(200);
    front.await_body("/functions/Masks", |module| module["outdated"] == json!([]));
    world.produce(&input, [("b", EMAIL)]);
    assert_eq!(world.await_records(&output, 2)[1].value, "hidden");

    front.delete("/topologies/masking");
    worker.delete("/functions/Masks").expect(204);
    assert_eq!(front.get("/functions").expect(200), json!({"modules": []}));
}

#[test]
fn validation_the_preview_and_a_deployment_agree_on_a_value_and_on_a_failure() {
    const FAILURE: &str = "in #hide: #maskEmail failed: not an email address";
    let world = World::new();
    let (input, output) = (world.topic("in", 1), world.topic("out", 1));
    let node = world.node(&["--functions", &example("mask-email").to_string_lossy()]);
    world.produce(&input, [("a", EMAIL), ("b", r#""nobody""#)]);
    let topology = masking(&input, &output);
    let ask = |route| {
        let answer = || node.post(route, &json!({"topology": topology})).expect(200);
        eventually("the samples", || such_that(answer(), |answer| answer.get("notes").is_none()))
    };
    assert_mentions(&ask("/editor/validate")["diagnostics"], &["fails-on-sample", FAILURE]);
    let previewed = &ask("/editor/preview")["nodes"]["mask"];
    assert_eq!(previewed["out"][0]["value"], "j***@example.com");
    assert_mentions(&previewed["failures"], &[FAILURE]);

    node.post("/topologies", &topology).expect(201);
    assert_mentions(node.await_state("masking", "FAILED"), &[FAILURE]);
    assert_eq!(world.await_records(&output, 1)[0].value, "j***@example.com");
}

#[test]
fn a_bad_module_is_refused_at_upload_and_at_the_start() {
    let world = World::new();
    let node = world.node(&["--functions", &example("mask-email").to_string_lossy()]);
    assert_eq!(node.get("/functions").expect(200)["modules"][0]["name"], "mask-email");
    assert_mentions(upload(&node, "other", b"hello".to_vec()).refusal(400), &["'other'", "not a WebAssembly module"]);
    assert_mentions(
        upload(&node, "other", second_version()).refusal(400),
        &["#maskEmail", "already taken", "mask-email"],
    );
    node.delete("/functions/other").refusal(404);

    let mut refused = world.launch(&["--functions", concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml")]);
    assert!(!refused.await_exit().success());
    assert_mentions(refused.log(), &["'Cargo'", "not a WebAssembly module"]);
}

#[test]
fn a_new_build_survives_a_restart_and_changes_no_key_or_rollback_in_silence() {
    let world = World::new();
    let mut node = world.node(&["--functions", &example("mask-email").to_string_lossy()]);
    let mut topology = count_by_user("counts", &world.topic("in", 1), &world.topic("out", 1));
    topology["nodes"][1]["key"] = "#maskEmail(value)".into();
    node.deploy(&topology);
    let digest = upload(&node, "mask-email", second_version()).expect(200)["digest"].take();
    node.restart();
    assert_eq!(node.await_body("/functions/mask-email", |_| true)["digest"], digest);

    assert_mentions(node.put("/topologies/counts", &topology).refusal(409), &["'counts': its key changes"]);
    node.put("/topologies/counts?reset=counts", &topology).expect(200);
    let refusal = node.post("/topologies/counts/versions/1/rollback", &Value::Null).refusal(409);
    assert_mentions(refusal, &["another build of function module 'mask-email'"]);
}

#[test]
fn of_uploads_at_once_only_one_takes_a_name() {
    let world = World::new();
    let (node, code) = (&world.node(&[]), &code("mask-email"));
    let mut statuses = std::thread::scope(|scope| {
        ["a", "b", "c", "d"]
            .map(|module| scope.spawn(move || upload(node, module, code.clone()).status))
            .map(|upload| upload.join().unwrap())
    });
    statuses.sort_unstable();
    assert_eq!(statuses, [201, 400, 400, 400]);
    assert_eq!(node.get("/functions").expect(200)["modules"].as_array().map(Vec::len), Some(1));
}

#[test]
fn run_test_and_validate_take_a_module() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("topology.json"), masking("in", "out").to_string()).unwrap();
    std::fs::write(folder.path().join("emails.jsonl"), EMAIL).unwrap();
    let case = json!({"expression": "#maskEmail(value)", "value": "ann@example.com", "expect": "a***@example.com"});
    std::fs::write(folder.path().join("case.jsonl"), case.to_string()).unwrap();
    for (arguments, printed) in [
        ("run topology.json --input in=emails.jsonl", "j***@example.com"),
        ("test case.jsonl", "1 passed, 0 failed"),
        ("validate topology.json --input in=emails.jsonl", "topology.json: valid"),
    ] {
        let mut command = millrace();
        command.current_dir(&folder).args(arguments.split(' ')).arg("--functions").arg(example("mask-email"));
        assert_mentions(Ran::of(&mut command).expect(0), &[printed]);
    }
}
