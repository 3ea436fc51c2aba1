use millrace_expr::Functions;
use millrace_topology::{Document, Topology};
use serde_json::json;

fn report(name: &str, text: &str) -> String {
    let document = Document::parse(name, text.as_bytes()).unwrap();
    document.render(&Topology::load(&document.json, &Functions::default()).unwrap_err())
}

#[test]
fn a_file_as_people_save_it_reads_like_a_clean_one() {
    let clean = json!({"name": "n", "nodes": [{"id": "on", "op": "table", "topic": "y"}]});
    for (name, text) in [
        (
            "a.json",
            "\u{feff}// note\r\n\r\n{\"name\": \"n\", /* */\r\n\"nodes\": [{\"id\": \"on\", \"op\": \"table\", \"topic\": \"y\",},],}\r\n",
        ),
        ("a.YML", "\u{feff}# note\r\nname: n\r\n\r\nnodes:\r\n  - id: on\r\n    op: table\r\n    topic: y\r\n"),
    ] {
        assert_eq!(Document::parse(name, text.as_bytes()).unwrap().json, clean, "{name}");
    }
}

#[test]
fn an_unreadable_file_says_where() {
    let deep = "[".repeat(200) + &"]".repeat(200);
    for (name, bytes, start) in [
        ("a.json", &b"{\n  \"name\": \"n\"\n  \"nodes\": []}"[..], "a.json:2:14: this is not JSON"),
        ("a.json", b"{\"name\": 1,\n \"name\": 2}", "a.json:2:2: `name` is given twice"),
        ("a.json", b"\n", "a.json:1:1: the file is empty"),
        ("a.json", b"\xff\xfe{\0", "a.json is not UTF-8"),
        ("a.json", deep.as_bytes(), "a.json:1:130: lists and objects nest"),
        ("a.yaml", b"name: n\nname: m\n", "a.yaml:2:1: this is not YAML"),
    ] {
        let message = Document::parse(name, bytes).err().unwrap().to_string();
        assert!(message.starts_with(start), "{message}");
    }
}

#[test]
fn diagnostics_are_shown_in_the_text() {
    let json = r#"{"name": "n", "nodes": [
  {"id": "in", "op": "stream", "topik": "in"},
  {"id": "f", "op": "filter", "from": "in", "predicate": "\"é😀\" == key.lenght()"},
  {"id": "out", "op": "to", "from": "f"}
]}"#;
    let yaml = "name: n
nodes:
  - {id: in, op: stream, topic: in}
  - id: n
    op: count
    from: f
    window: {type: tumbling, size: 5 minuts, grace: 0}
  - id: f
    op: filter
    from: in
    predicate: >
      value != null and
      kee == 'a'
";
    insta::assert_snapshot!(format!("{}\n\n{}", report("a.json", json), report("a.yaml", yaml)));
}
