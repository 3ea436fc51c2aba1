//! Generated requests, valid and not, never meet a server error.

use std::process::Command;

use serde_json::json;

use crate::harness::{Ran, World, count_by_user};

/// Without real names, nearly every request would end at a 404. Stores are read of a topology that no request restarts,
/// since one that is on the move must answer 503.
const REAL_NAMES: &str = r#"
[[operations]]
include-operation-id = "delete_topology"
parameters = { "path.name" = "absent" }

[[operations]]
include-path-regex = "^/topologies/.name./(?!stores)"
parameters = { "path.name" = "visits", "path.node" = "counts" }

[[operations]]
include-path-regex = "^/topologies/.name./stores"
parameters = { "path.name" = "steady", "path.node" = "counts" }

[[operations]]
include-path-regex = "^/topics/"
parameters = { "path.topic" = "SCRATCH" }
"#;

const HOOKS: &str =
    "import schemathesis\nschemathesis.serializer.alias('application/wasm', 'application/octet-stream')";

#[test]
fn a_short_run_of_schemathesis_finds_no_server_error() {
    fuzz(&["--phases=fuzzing", "--max-examples=3"]);
}

#[test]
#[ignore = "slow; run it with --ignored, with .venv/bin on PATH"]
fn a_long_run_of_schemathesis_finds_no_server_error() {
    fuzz(&["--phases=coverage,fuzzing", "--max-examples=25"]);
}

fn fuzz(extent: &[&str]) {
    let (world, folder) = (World::new(), tempfile::tempdir().unwrap());
    let (input, output) = (world.topic("visits", 2), world.name("counts"));
    let node = world.node(&[]);
    for name in ["visits", "steady"] {
        node.deploy(&count_by_user(name, &input, &output));
    }
    world.produce(&input, [("visit", json!({"user": "ada"}))]);
    world.await_records(&output, 2);
    node.await_body("/topologies/steady/stores/counts", |page| page.to_string().contains("ada"));

    std::fs::write(folder.path().join("schemathesis.toml"), REAL_NAMES.replace("SCRATCH", &world.topic("scratch", 2)))
        .unwrap();
    std::fs::write(folder.path().join("hooks.py"), HOOKS).unwrap();
    let mut schemathesis = Command::new("schemathesis");
    schemathesis
        .args(["run", &format!("{}/openapi.json", node.url())])
        .current_dir(&folder)
        .env("SCHEMATHESIS_HOOKS", "hooks")
        .env("no_proxy", "127.0.0.1");
    schemathesis.arg("--checks=not_a_server_error,response_schema_conformance").args(extent);
    schemathesis.args(["--seed=1", "--suppress-health-check=all", "--no-color"]);
    // A topic of 10,000 partitions is a valid request, and takes a small broker minutes.
    let ran = Ran::of(schemathesis.arg("--exclude-operation-id=create_topic"));
    assert_eq!(ran.code, Some(0), "{}{}", ran.stdout, ran.stderr);
    node.await_healthy();
    assert!(!node.log().contains("panicked"));
}
