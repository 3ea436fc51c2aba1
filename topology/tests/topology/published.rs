//! The JSON Schema and the reference page, which are written from the table of operators.

use millrace_topology::spec::{OPERATORS, reference};
use millrace_topology::{Topology, json_schema};
use serde_json::json;

#[test]
fn the_schema_and_the_parser_agree() {
    let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
    compiler.add_resource("urn:topology", json_schema()).unwrap();
    let schema = compiler.compile("urn:topology", &mut schemas).unwrap();
    let window = |window| json!({"op": "count", "window": window});
    for (mut node, valid) in [
        (window(json!({"type": "calendar", "unit": "day", "zone": "UTC", "grace": 0})), true),
        (window(json!({"type": "tumbling", "size": "1m"})), false),
        (window(json!({"type": "session", "size": "1m", "grace": 0})), false),
        (json!({"op": "aggregate", "fields": {"p": {"fn": "percentile", "p": 99.9}}}), true),
        (json!({"op": "aggregate", "fields": {"p": {"fn": "percentile", "p": 0}}}), false),
        (json!({"op": "to", "topic": "out", "valueFormat": {"type": "avro", "subject": "s"}, "ui": [1]}), true),
        (json!({"op": "to", "topic": "out", "valueFormat": "xml"}), false),
        (json!({"op": "to", "topic": "a b"}), false),
        (json!({"op": "filter", "predicat": "true"}), false),
        (json!({"op": "repartition", "partitions": 0}), false),
    ] {
        (node["id"], node["from"]) = ("n".into(), "in".into());
        let document =
            json!({"$schema": "x", "name": "a", "nodes": [{"id": "in", "op": "stream", "topic": ["in"]}, node]});
        assert_eq!(schemas.validate(&document, schema).is_ok(), valid, "schema: {document}");
        assert_eq!(Topology::parse(&document).is_ok(), valid, "parser: {document}");
    }
}

#[test]
fn an_operator_with_no_fields_yet_is_reported_and_not_lost() {
    for operator in OPERATORS {
        let errors = Topology::parse(&json!({"name": "a", "nodes": [{"id": "n", "op": operator.name}]})).unwrap_err();
        assert!(errors.iter().any(|error| error.code == "missing-field"), "{}: {errors:?}", operator.name);
    }
}

#[test]
fn the_reference_page_is_current() {
    const MARK: &str = "<!-- The rest is generated: UPDATE_DOCS=1 cargo test -p millrace-topology -->\n";
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/topologies.md");
    let page = std::fs::read_to_string(path).unwrap();
    let current = format!("{}{MARK}{}", page.split_once(MARK).unwrap().0, reference());
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, &current).unwrap();
    } else {
        assert!(page == current, "docs/topologies.md is stale; run this test with UPDATE_DOCS=1");
    }
}
