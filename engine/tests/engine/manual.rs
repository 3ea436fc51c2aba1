//! The examples, and those in the docs, give what they say.

use std::path::{Path, PathBuf};

use millrace_engine::cases::Case;
use millrace_engine::files::InputLine;
use millrace_expr::json;

use crate::support::{driver, read_cases, restart_all, setup};

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

#[test]
fn each_example_has_sample_input_and_a_case_that_passes() {
    let files = std::fs::read_dir(in_repository("examples")).unwrap().map(|file| file.unwrap().path());
    let examples: Vec<_> = files.filter(|path| path.extension().is_some_and(|extension| extension == "json")).collect();
    assert!(examples.len() >= 14);
    let mut failures = Vec::new();
    for path in examples {
        let name = path.file_stem().unwrap().to_str().unwrap();
        let topology = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
        let [case] = read_cases(&in_repository(&format!("examples/cases/{name}.json"))).try_into().unwrap();
        let input = std::fs::read_to_string(in_repository(&format!("examples/input/{name}.jsonl"))).unwrap();
        let input: Vec<_> =
            input.lines().map(|line| InputLine::parse(&json::parse(line.as_bytes()).unwrap()).unwrap()).collect();
        assert_eq!(input, case.input, "{name}");
        for between in [|_: &mut _| {}, restart_all] {
            failures.extend(
                case.run(driver(&topology, 1, setup()), between)
                    .err()
                    .map(|difference| format!("{name}: {difference}")),
            );
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

/// An example is a block of nodes, one a line and perhaps after a `config`, and then a table of what goes in and out.
/// Nodes read the sources `in` or `left` and `right` unless they define their own, and the last one's output is shown.
#[test]
fn the_examples_in_the_docs_are_true() {
    let mut count = 0;
    for page in ["docs/operators.md", "docs/time.md"] {
        let text = std::fs::read_to_string(in_repository(page)).unwrap();
        for example in text.split("```jsonl\n").skip(1) {
            let (nodes, rest) = example.split_once("```\n\n").unwrap();
            let rows = rest.lines().take_while(|line| line.starts_with('|')).skip(2);
            let (topology, case) = (topology_of(nodes), case_of(rows));
            case.run(driver(&topology, 1, setup()), |_| {})
                .unwrap_or_else(|difference| panic!("{page}:\n{nodes}{difference}"));
            count += 1;
        }
    }
    assert!(count >= 20);
}

fn topology_of(lines: &str) -> serde_json::Value {
    let objects = serde_json::Deserializer::from_str(lines).into_iter::<serde_json::Value>().map(Result::unwrap);
    let (configs, mut nodes): (Vec<_>, Vec<_>) = objects.partition(|object| object.get("config").is_some());
    let last = nodes[nodes.len() - 1]["id"].clone();
    for id in ["in", "left", "right"] {
        if lines.contains(&format!("\"{id}\"")) && nodes.iter().all(|node| node["id"] != id) {
            nodes.push(serde_json::json!({"id": id, "op": "stream", "topic": id}));
        }
    }
    nodes.push(serde_json::json!({"id": "out", "op": "to", "from": last, "topic": "out"}));
    serde_json::json!({"name": "example", "config": configs.first().map_or(&serde_json::json!({}), |line| &line["config"]), "nodes": nodes})
}

/// A row is `| topic | record | records |`, or `| wait | duration | records |`.
fn case_of<'a>(rows: impl Iterator<Item = &'a str>) -> Case {
    let (mut input, mut expect) = (Vec::new(), Vec::new());
    for row in rows {
        let [_, topic, given, gives, _] = row.split('|').map(str::trim).collect::<Vec<_>>()[..] else {
            panic!("{row}")
        };
        input.push(match topic {
            "wait" => format!(r#"{{"wait": "{given}"}}"#),
            _ => format!(r#"{{"topic": "{topic}", {}}}"#, fields_of(given.trim_matches('`'))),
        });
        expect.extend(gives.split('`').skip(1).step_by(2).map(|record| format!("{{{}}}", fields_of(record))));
    }
    let case =
        format!(r#"{{"topology": "", "input": [{}], "expect": {{"out": [{}]}}}}"#, input.join(","), expect.join(","));
    Case::parse(&json::parse(case.as_bytes()).unwrap()).unwrap()
}

/// A record is `key = value @timestamp`, and a key with a window is `key start..end`.
fn fields_of(record: &str) -> String {
    let ((key, value), timestamp) =
        record.rsplit_once(" @").and_then(|(pair, time)| Some((pair.split_once(" = ")?, time))).unwrap();
    let key = match key.split_once(' ').and_then(|(key, window)| Some((key, window.split_once("..")?))) {
        Some((key, (start, end))) => format!(r#"{{"key": "{key}", "window": {{"start": {start}, "end": {end}}}}}"#),
        None => format!("\"{key}\""),
    };
    format!(r#""key": {key}, "value": {value}, "timestamp": {timestamp}"#)
}
