//! Generated requests, valid and not, never meet a server error.

use std::process::Command;

use serde_json::json;

use crate::harness::{Ran, World, count_by_user};

/// Without real names, nearly every request would end at a 404.
const REAL_NAMES: &str = r#"
[[operations]]
include-path-regex = "^/topologies/.name./(stores|metrics|status|versions$|plan|offsets|dead-letters)"
parameters = { "path.name" = "visits", "path.node" = "counts" }

[[operations]]
include-path-regex = "^/topics/"
parameters = { "path.topic" = "SCRATCH" }
"#;

#[test]
#[ignore = "slow; run it with --ignored, with .venv/bin on PATH"]
fn schemathesis_finds_no_server_error() {
    let (world, folder) = (World::new(), tempfile::tempdir().unwrap());
    let (input, output) = (world.topic("visits", 2), world.name("counts"));
    let node = world.node(&[]);
    node.deploy(&count_by_user("visits", &input, &output));
    world.produce(&input, [("visit", json!({"user": "ada"}))]);
    world.await_records(&output, 1);

    std::fs::write(folder.path().join("schemathesis.toml"), REAL_NAMES.replace("SCRATCH", &world.topic("scratch", 2)))
        .unwrap();
    let mut schemathesis = Command::new("schemathesis");
    schemathesis
        .args(["run", &format!("{}/openapi.json", node.url())])
        .current_dir(&folder)
        .env("no_proxy", "127.0.0.1");
    schemathesis.args(["--checks=not_a_server_error,response_schema_conformance", "--phases=coverage,fuzzing"]);
    schemathesis.args(["--max-examples=25", "--seed=1", "--suppress-health-check=all", "--no-color"]);
    // A topic of 10,000 partitions is a valid request, and takes a small broker minutes.
    let ran = Ran::of(schemathesis.arg("--exclude-operation-id=create_topic"));
    assert_eq!(ran.code, Some(0), "{}{}", ran.stdout, ran.stderr);
    node.await_healthy();
    assert!(!node.log().contains("panicked"));
}
