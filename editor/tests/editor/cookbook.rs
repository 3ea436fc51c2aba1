//! The recipes of `corpus.json`: the preview gives what each expects, and docs/cookbook.md is written from them.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use millrace_codec::Codecs;
use millrace_editor::Editor;
use millrace_expr::Functions;
use millrace_functions::Library;
use millrace_topology::spec::{OPERATORS, Type};
use serde_json::{Value as Json, json};

use crate::support::example;
use crate::try_ask_with;

static FUNCTIONS: LazyLock<Functions> = LazyLock::new(|| {
    Library::from_files(&[example("mask-email").to_string_lossy()]).unwrap().added_to(&Functions::default())
});

fn ask(route: &str, request: Json) -> Json {
    try_ask_with(&Editor::new(Codecs::default(), None), &FUNCTIONS, route, request).unwrap()
}

fn corpus() -> Json {
    serde_json::from_str(include_str!("../corpus.json")).unwrap()
}

fn items(list: &Json) -> &[Json] {
    list.as_array().unwrap()
}

fn preview(recipe: &Json, input: &[Json]) -> Json {
    let mut nodes = items(&recipe["nodes"]).to_vec();
    let last = nodes.last().unwrap().clone();
    if last["op"] != "to" {
        nodes.push(json!({"id": "out", "op": "to", "from": last["id"], "topic": "out"}));
    }
    ask("preview", json!({"topology": {"name": "recipe", "nodes": nodes}, "samples": input}))
}

/// The records that the recipe's last node gives. A correct recipe gets no diagnostic.
fn cook(recipe: &Json, input: &[Json]) -> Vec<Json> {
    let shown = preview(recipe, input);
    assert_eq!(shown["diagnostics"], json!([]), "{}", recipe["id"]);
    items(&shown["nodes"]["out"]["out"]).to_vec()
}

fn input_of(recipe: &Json, corpus: &Json) -> Vec<Json> {
    let is_read = |record: &&Json| items(&recipe["nodes"]).iter().any(|node| node["topic"] == record["topic"]);
    items(&corpus["input"]).iter().filter(is_read).cloned().collect()
}

#[test]
fn each_recipe_gives_what_it_expects() {
    let corpus = corpus();
    for recipe in items(&corpus["recipes"]) {
        let (given, expected) = (cook(recipe, &input_of(recipe, &corpus)), items(&recipe["expect"]));
        let compared = |(record, like): (&Json, &Json)| {
            like.as_object().unwrap().keys().map(|name| (name.clone(), record[name].clone())).collect()
        };
        assert_eq!(given.len(), expected.len(), "{}: {}", recipe["id"], json!(given));
        assert_eq!(given.iter().zip(expected).map(compared).collect::<Vec<Json>>(), expected, "{}", recipe["id"]);
    }
}

#[test]
fn each_failure_gets_one_warning_with_its_message() {
    let corpus = corpus();
    for row in items(&corpus["failures"]) {
        let shown = preview(row, &input_of(row, &corpus));
        let [warning] = items(&shown["diagnostics"]) else { panic!("{:#}", shown["diagnostics"]) };
        assert_eq!((&warning["code"], &warning["field"]), (&json!("fails-on-sample"), &row["field"]));
        assert!(warning["message"].as_str().unwrap().ends_with(row["message"].as_str().unwrap()), "{warning}");
    }
}

#[test]
fn the_editor_knows_a_custom_function() {
    let at = |route, expression: &str, offset: usize| ask(route, json!({"expression": expression, "offset": offset}));
    let offered = at("complete", "#maskE", 6);
    assert!(offered["items"][0]["label"].as_str().unwrap().starts_with("#maskEmail("), "{offered}");
    let hovered = at("hover", "#maskEmail('a@b')", 3).to_string();
    assert!(hovered.contains("email: string?") && hovered.contains("Hides all but the first"), "{hovered}");
    assert_eq!(at("validate", "#maskEmail(7)", 0)["valid"], false);
    assert_eq!(at("validate", "#maskEmial('a@b')", 0)["diagnostics"][0]["fix"], "#maskEmail('a@b')");
}

#[test]
fn the_recipes_use_every_operator_and_every_expression_field() {
    let corpus = corpus();
    let nodes = items(&corpus["recipes"]).iter().flat_map(|recipe| items(&recipe["nodes"]));
    let used: BTreeSet<_> = nodes
        .flat_map(|node| node.as_object().unwrap().keys().map(|field| (node["op"].as_str().unwrap(), &**field)))
        .collect();
    for operator in OPERATORS {
        let expressions = operator
            .fields
            .iter()
            .filter(|field| matches!(field.ty, Type::Expression(..) | Type::Map(_) | Type::List(_)));
        for field in expressions.map(|field| field.name).chain(["op"]) {
            assert!(used.contains(&(operator.name, field)), "no recipe has `{field}` of `{}`", operator.name);
        }
    }
}

/// JSON on one line, spaced as people write it.
fn spaced(json: &Json) -> String {
    match json {
        Json::Array(items) => format!("[{}]", items.iter().map(spaced).collect::<Vec<_>>().join(", ")),
        Json::Object(members) => {
            format!(
                "{{{}}}",
                members
                    .iter()
                    .map(|(name, value)| format!("\"{name}\": {}", spaced(value)))
                    .collect::<Vec<_>>()
                    .join(", ")
            )
        }
        _ => json.to_string(),
    }
}

/// Times are shown as seconds after the first record.
fn table(records: &[Json], start: i64, with_topics: bool) -> String {
    let seconds = |time: &Json| (time.as_i64().unwrap() - start) / 1000;
    let row = |record: &Json| {
        let key = match &record["key"]["window"] {
            Json::Null => format!("`{}`", record["key"]),
            window => {
                format!("`{}`, {} to {} s", record["key"]["key"], seconds(&window["start"]), seconds(&window["end"]))
            }
        };
        let topic = if with_topics { format!("| {} ", record["topic"].as_str().unwrap()) } else { String::new() };
        let headers =
            record.get("headers").map(|headers| format!(" with the headers `{}`", spaced(headers))).unwrap_or_default();
        format!("{topic}| {} s | {key} | `{}`{headers} |\n", seconds(&record["timestamp"]), spaced(&record["value"]))
    };
    let head = if with_topics { "| topic | time | key | value |\n| --- " } else { "| time | key | value |\n" };
    format!("{head}| --- | --- | --- |\n{}", records.iter().map(row).collect::<String>())
}

#[test]
fn the_cookbook_is_current() {
    let corpus = corpus();
    let start = corpus["input"][0]["timestamp"].as_i64().unwrap();
    let mut page = format!(
        "# Cookbook\n\n<!-- Generated from editor/tests/corpus.json: UPDATE_DOCS=1 cargo test -p millrace-editor -->\n\n\
         Each recipe lists a topology's `nodes`, and what its last node gives for the records below. Every recipe is \
         tested in the\npreview. [Topologies](topologies.md) lists all fields.\n\n{}",
        table(items(&corpus["input"]), start, true)
    );
    for recipe in items(&corpus["recipes"]) {
        let nodes: Vec<_> = items(&recipe["nodes"]).iter().map(spaced).collect();
        let results = table(&cook(recipe, &input_of(recipe, &corpus)), start, recipe["id"] == "to");
        page += &format!(
            "\n## {}\n\n```json\n[{}]\n```\n\n{results}",
            recipe["title"].as_str().unwrap(),
            nodes.join(",\n ")
        );
    }
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/cookbook.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, &page).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == page,
        "docs/cookbook.md is stale; run this test with UPDATE_DOCS=1"
    );
}
