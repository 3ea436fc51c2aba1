//! `millrace run` and `millrace test`, which need no broker.

use std::fs;
use std::path::Path;

use serde_json::json;
use tempfile::TempDir;

use crate::harness::{Ran, assert_mentions, millrace};

/// A folder that holds `halve.json`.
fn folder(on_error: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let topology = json!({"name": "halve", "config": {"onError": on_error}, "nodes": [
        {"id": "in", "op": "stream", "topic": "in"},
        {"id": "half", "op": "mapValues", "from": "in", "value": "10 / value"},
        {"id": "out", "op": "to", "from": "half", "topic": "out"}]});
    fs::write(folder.path().join("halve.json"), topology.to_string()).unwrap();
    folder
}

fn with_file(folder: &TempDir, name: &str, text: &str, arguments: &[&str]) -> Ran {
    let path = folder.path().join(name);
    fs::write(&path, text).unwrap();
    Ran::of(millrace().current_dir(folder).args(arguments).stdin(fs::File::open(path).unwrap()))
}

#[test]
fn run_reads_a_file_as_people_save_it() {
    let input = "\u{feff}{\"topic\": \"in\", \"key\": \"a\", \"value\": 2, \"timestamp\": 7, \"headers\": {\"h\": \"x\"}}\r\n\r\n\
                 {\"topic\": \"in\", \"value\": 4.0}";
    assert_eq!(
        with_file(&folder("fail"), "in.jsonl", input, &["run", "halve.json", "--input", "in.jsonl"]).expect(0),
        "{\"topic\":\"out\",\"key\":\"a\",\"value\":5,\"timestamp\":7,\"headers\":{\"h\":\"x\"}}\n\
         {\"topic\":\"out\",\"key\":null,\"value\":2.5,\"timestamp\":7}\n"
    );
}

#[test]
fn run_prints_what_came_before_a_failure_and_says_where_it_was() {
    let ran = with_file(&folder("fail"), "values", "5\n0\n1\n", &["run", "halve.json", "--input", "in=-"]);
    assert_mentions(&ran.stderr, &["standard input, line 2", "'half'"]);
    assert_eq!(ran.expect(1).lines().count(), 1);

    let ran = with_file(&folder("skip"), "values", "5\n0\n1\n", &["run", "halve.json", "--input", "in=values"]);
    assert_mentions(&ran.stderr, &["'half' dropped 1 of 3 records: skipped"]);
    assert_eq!(ran.expect(0).lines().count(), 2);
}

#[test]
fn run_names_the_way_out_of_bad_input() {
    for (line, advice) in [
        (r#"{"n": 1}"#, "--input TOPIC=FILE"),
        (r#"{"topic": "inn", "value": 1}"#, "the topology reads in"),
        (r#"{"topic": "in", "value": 1, "timestmp": 1}"#, "did you mean \"timestamp\""),
        (r#"{"topic": "in", "value": 1, "timestamp": -1}"#, "epoch milliseconds"),
        ("{oops", "one JSON value"),
    ] {
        let ran = with_file(&folder("fail"), "in.jsonl", line, &["run", "halve.json", "--input", "in.jsonl"]);
        assert_mentions(&ran.stderr, &["in.jsonl, line 1", advice]);
        ran.expect(1);
    }
    let invalid = r#"{"name": "x", "nodes": [{"id": "in", "op": "strem", "topic": "in"}]}"#;
    let ran = with_file(&folder("fail"), "x.json", invalid, &["run", "x.json", "--input", "-"]);
    assert_mentions(&ran.stderr, &["x.json:1:", "stream"]);
    ran.expect(1);
}

#[test]
fn run_checks_the_topology_as_validate_does() {
    let run = |value: &str, format| {
        let topology = json!({"name": "x", "nodes": [
            {"id": "in", "op": "stream", "topic": "in"},
            {"id": "day", "op": "mapValues", "from": "in", "value": value},
            {"id": "out", "op": "to", "from": "day", "topic": "out", "valueFormat": format}]});
        let folder = folder("fail");
        fs::write(folder.path().join("x.json"), topology.to_string()).unwrap();
        with_file(&folder, "values", "0\n", &["run", "x.json", "--input", "in=values"])
    };
    let warned = run("#formatTime(value, 'yyyy-MM-dd')", json!("json"));
    assert_mentions(&warned.stderr, &["warning", "x.json:1:", "%Y"]);
    assert_eq!(warned.expect(0).lines().count(), 1);
    assert_eq!(run("value", json!("avro")).stderr, "");
    let refused = run("value", json!({"type": "avro", "schema": {"type": "recrod"}}));
    assert_mentions(&refused.stderr, &["the topology is invalid", "schema is not valid"]);
    assert_eq!(refused.expect(1), "");
}

#[test]
fn test_shows_a_difference() {
    let case = |name, value| json!({"name": name, "topology": "halve.json", "input": [{"topic": "in", "value": 2}], "expect": {"out": [{"value": value}]}});
    let cases = json!([case("whole", json!(5)), case("fraction", json!(5.0))]).to_string();
    let shown = with_file(&folder("fail"), "cases.json", &cases, &["test", "."]).expect(1);
    assert_mentions(
        shown,
        &["cases.json: fraction", "expected: {\"value\":5.0}", "\"value\":5,", "1 passed, 1 failed"],
    );

    let lines =
        "{\"expression\": \"value + 1\", \"value\": 1, \"expect\": 2}\n{\"expression\": \"1\", \"error\": true}\n";
    assert_mentions(
        with_file(&folder("fail"), "e.jsonl", lines, &["test", "e.jsonl"]).expect(1),
        &["e.jsonl:2", "1 passed, 1 failed"],
    );
}

#[test]
fn test_fails_when_it_finds_no_case() {
    let ran = with_file(&folder("fail"), "notes.txt", "", &["test", "."]);
    assert_mentions(&ran.stderr, &["found no cases"]);
    ran.expect(1);
}

#[test]
fn the_examples_pass() {
    let examples = Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples");
    assert_mentions(Ran::of(millrace().arg("test").arg(examples)).expect(0), &["14 passed, 0 failed"]);
}
