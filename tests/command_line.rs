//! The subcommands that call a node.

use std::fs;

use serde_json::{Value, json};

use crate::harness::{Ran, World, assert_mentions, count_by_user, millrace};

fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn a_topology_is_run_from_the_command_line_alone() {
    let (world, folder) = (World::new(), tempfile::tempdir().unwrap());
    let (input, output) = (world.name("visits"), world.name("counts"));
    let write = |name: &str, text: String| {
        fs::write(folder.path().join(name), text).unwrap();
        folder.path().join(name).display().to_string()
    };
    let mut node = world.node(&[]);

    let visits = write(
        "visits.jsonl",
        "\u{feff}{\"user\": \"ada\"}\r\n\r\n{\"user\": \"b\\u001bob\"}\r\n{\"user\": \"ada\"}".into(),
    );
    node.cli(&["produce", &input, &visits, "--values"]).expect(3);
    assert_mentions(node.cli(&["produce", &input, &visits, "--values", "--create=2"]).expect(0), &["3 written"]);
    let broken = node.cli(&["produce", &input, &write("broken.jsonl", "\n{oops".into())]);
    assert_mentions(&broken.stderr, &["line 2 is not JSON", "writing 0 records"]);

    let topology = write("visits.json", count_by_user("visits", &input, &output).to_string());
    assert_eq!(node.cli(&["apply", &topology, "--wait"]).expect(0), "visits: created\n");
    node.await_body("/topologies/visits/stores/counts/ada", |row| row["value"] == 2);
    assert_mentions(node.cli(&["list"]).expect(0), &["NAME", "visits", "RUNNING"]);
    assert_mentions(node.cli(&["status", "visits"]).expect(0), &["visits: RUNNING", &node.address]);
    assert_mentions(node.cli(&["cluster"]).expect(0), &[&node.address, "leader"]);
    assert_eq!(json_lines(&node.cli(&["query", "visits", "counts", "ada", "--json"]).expect(0))[0]["value"], 2);
    node.await_body("/topologies/visits/stores/counts", |page| page["items"][1].is_object());
    assert_eq!(json_lines(&node.cli(&["query", "visits", "counts", "--all", "-n", "1", "--json"]).expect(0)).len(), 2);
    assert_mentions(node.cli(&["query", "visits", "counts"]).expect(0), &["b\\u{1b}ob"]);
    node.cli(&["query", "visits", "counts", "nobody"]).expect(3);
    assert_eq!(json_lines(&node.cli(&["tail", &output, "--from-start", "--json"]).expect(0)).len(), 3);
    assert_eq!(node.cli(&["tail", &output, "-n", "2"]).expect(0).lines().count(), 2);

    node.cli(&["pause", "visits"]).expect(0);
    node.await_state("visits", "PAUSED");
    node.cli(&["reset", "visits", "--to", "earliest"]).expect(4);
    node.cli(&["stop", "visits"]).expect(0);
    node.await_state("visits", "STOPPED");
    assert_mentions(node.cli(&["reset", "visits", "--to", "earliest"]).expect(0), &["OFFSET", &input]);
    node.cli(&["resume", "visits"]).expect(0);
    node.await_body("/topologies/visits/stores/counts/ada", |row| row["value"] == 4);

    node.cli(&["delete", "visits"]).expect(0);
    node.cli(&["status", "visits"]).expect(3);
    node.kill();
    let unreachable = node.cli(&["list"]);
    assert_mentions(&unreachable.stderr, &[&node.address, "--url"]);
    unreachable.expect(6);
}

#[test]
fn apply_changes_nothing_unless_every_file_is_fine() {
    let (world, folder) = (World::new(), tempfile::tempdir().unwrap());
    let (input, output) = (world.topic("visits", 1), world.name("counts"));
    let save = |name: &str, topology: &Value| fs::write(folder.path().join(name), format!("{topology:#}")).unwrap();
    let node = world.node(&[]);
    let apply = |flags: &[&str]| node.cli(&[&["apply", folder.path().to_str().unwrap()], flags].concat());
    let (first, mut second) = (count_by_user("a", &input, &output), count_by_user("b", &input, &output));
    save("a.json", &first);
    save("a.case.json", &json!([{"name": "a case", "topology": "a.json", "input": [], "expect": {}}]));

    second["nodes"][2]["op"] = json!("cuont");
    save("b.json", &second);
    let refused = apply(&[]);
    assert_mentions(&refused.stderr, &["b.json:", "count", "nothing was changed"]);
    refused.expect(1);
    second["nodes"][2]["op"] = json!("count");
    save("b.json", &second);
    assert_eq!(apply(&["--dry-run"]).expect(0), "a: would be created\nb: would be created\n");
    assert_eq!(node.get("/topologies").expect(200), json!([]));
    apply(&["--wait"]).expect(0);
    assert_eq!(apply(&[]).expect(0), "a: unchanged\nb: unchanged\n");

    second["nodes"][1]["key"] = json!("value.get('country')");
    save("b.json", &second);
    let refused = apply(&[]);
    assert_mentions(&refused.stderr, &["--reset b/counts"]);
    assert_mentions(refused.expect(4), &["counts loses its state"]);
    assert_mentions(apply(&["--reset", "b/counts"]).expect(0), &["a: unchanged", "b: updated"]);
    assert_eq!(node.get("/topologies/b").expect(200), second);

    let between = world.name("between");
    save("c.json", &count_by_user("c", &between, &output));
    apply(&[]).expect(1);
    save("d.json", &count_by_user("d", &input, &between));
    assert_mentions(apply(&["--dry-run"]).expect(0), &["d: would be created\nc: would follow"]);
    assert_mentions(apply(&[]).expect(0), &["d: created\nc: created"]);
}

#[test]
fn completions_know_the_subcommands_and_their_flags() {
    assert_mentions(Ran::of(millrace().args(["completions", "bash"])).expect(0), &["apply", "--dry-run"]);
}
