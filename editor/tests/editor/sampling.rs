//! Where samples come from, and what happens when they cannot be had.

use std::net::TcpListener;
use std::sync::Arc;

use millrace_codec::{Codecs, RegistrySettings};
use millrace_editor::{Editor, TopicReader, TopicRecord};
use millrace_engine::Message;
use serde_json::{Value as Json, json};

use crate::{after_orders, each, order_schema, try_ask};

/// Topics of one partition with so many records. Record `n` has the key `k<n>` and the value `{"n": n}`.
struct Topics(Vec<(&'static str, std::ops::Range<i64>)>);

impl TopicReader for Topics {
    fn names(&self) -> Result<Vec<String>, String> {
        Ok(self.0.iter().map(|(name, _)| name.to_string()).collect())
    }

    fn newest(&self, topic: &str, limit: usize) -> Result<Vec<TopicRecord>, String> {
        let record = |n: i64| {
            let (key, value) = (Some(format!("k{n}").into()), Some(json!({"n": n}).to_string().into()));
            TopicRecord {
                topic: topic.into(),
                partition: 0,
                offset: n,
                message: Message { key, value, timestamp: n, ..Default::default() },
            }
        };
        Ok(self.0.iter().find(|(name, _)| *name == topic).unwrap().1.clone().rev().take(limit).map(record).collect())
    }
}

/// A broker that never answers.
struct Silent;

impl TopicReader for Silent {
    fn names(&self) -> Result<Vec<String>, String> {
        loop {
            std::thread::park();
        }
    }

    fn newest(&self, _: &str, _: usize) -> Result<Vec<TopicRecord>, String> {
        Err("it is never asked".into())
    }
}

/// Asks until the background look-ups have come in, which on a loaded machine can take longer than one request waits.
fn preview(topics: Topics, request: Json) -> Json {
    let editor = Editor::new(Codecs::default(), Some(Arc::new(topics)));
    let answers = std::iter::repeat_with(|| try_ask(&editor, "preview", request.clone()).unwrap());
    answers.take(10_000).find(|answer| answer.get("notes").is_none()).unwrap()
}

#[test]
fn the_newest_hundred_are_run_oldest_first_and_a_failure_names_its_record() {
    let topology =
        after_orders(json!([{"id": "m", "op": "mapValues", "from": "orders", "value": "1 / (value.n - 230)"}]));
    let page =
        |resample: u32| preview(Topics(vec![("orders", 0..250)]), json!({"topology": topology, "resample": resample}));
    let offsets = |resample| each(&page(resample)["nodes"]["orders"]["out"], "offset");
    assert_eq!([0, 1, 2, 3].map(offsets), [150..250, 50..150, 0..50, 150..250].map(Json::from_iter));
    assert_eq!(
        page(0)["sources"]["orders"],
        json!({"origin": "topic", "description": "the newest 100 records of orders"})
    );
    let warning = &page(0)["diagnostics"][1]["message"];
    assert!(warning.as_str().unwrap().starts_with("fails on 1 of 100: partition 0, offset 230: "), "{warning}");
}

#[test]
fn each_source_takes_the_best_samples_that_it_can() {
    let nodes = json!([
        {"id": "again", "op": "table", "topic": "orders"},
        {"id": "many", "op": "stream", "pattern": "part-.*"},
        {"id": "typed", "op": "stream", "topic": "full"},
        {"id": "empty", "op": "table", "topic": "empty", "output": {"valueFormat": order_schema()}},
        {"id": "absent", "op": "table", "topic": "ordrs", "valueFormat": "long"},
    ]);
    let topics = Topics(vec![("orders", 0..2), ("full", 0..9), ("empty", 0..0), ("part-a", 5..7), ("part-b", 3..6)]);
    let shown = preview(topics, json!({"topology": after_orders(nodes), "samples": [{"topic": "full", "value": 1}]}));
    let ids = ["orders", "again", "many", "typed", "empty", "absent"];
    assert_eq!(
        ids.map(|id| shown["sources"][id]["origin"].clone()),
        ["topic", "topic", "topic", "typed", "primitive", "primitive"]
    );
    assert_eq!(ids.map(|id| shown["nodes"][id]["counts"]["out"].clone()), [2, 2, 5, 1, 1, 1]);
    assert_eq!(each(&shown["nodes"]["many"]["out"], "timestamp"), json!([3, 4, 5, 5, 6]));
    assert_eq!(shown["diagnostics"].as_array().unwrap().last().unwrap()["fix"], "orders");

    let avro = json!({"nodes": [{"id": "a", "op": "stream", "topic": "a", "valueFormat": order_schema()}]});
    let shown = crate::ask("preview", json!({"topology": avro}));
    assert_eq!(shown["sources"]["a"]["origin"], "schema");
    assert!(shown["nodes"]["a"]["out"][0]["value"]["quantity"].is_i64());
}

#[test]
fn a_table_is_loaded_first_and_is_not_blamed_for_rows_that_were_not_sampled() {
    let nodes = json!([
        {"id": "rows", "op": "table", "topic": "rows"},
        {"id": "j", "op": "join", "from": ["orders", "rows"], "joiner": "#rightValue.n"},
        {"id": "out", "op": "to", "from": "j", "topic": "out"},
    ]);
    for (rows, joined, codes) in [(0..50, 3, json!([])), (0..500, 1, json!([])), (400..450, 1, json!(["no-match"]))] {
        let shown =
            preview(Topics(vec![("orders", 0..3), ("rows", rows)]), json!({"topology": after_orders(nodes.clone())}));
        assert_eq!(
            (&shown["nodes"]["j"]["counts"]["out"], each(&shown["diagnostics"], "code")),
            (&json!(joined), codes)
        );
    }
}

#[test]
fn what_follows_from_sampling_only_part_of_a_topic_is_no_mistake() {
    let said = |rows, last: Json| {
        let nodes = json!([{"id": "rows", "op": "table", "topic": "rows"}, last, {"id": "out", "op": "to", "from": "n", "topic": "out"}]);
        let shown = preview(Topics(vec![("orders", 0..3), ("rows", rows)]), json!({"topology": after_orders(nodes)}));
        each(&shown["diagnostics"], "code")
            .as_array()
            .unwrap()
            .iter()
            .filter(|code| *code != "leads-nowhere")
            .cloned()
            .collect::<Json>()
    };
    let left_join =
        json!({"id": "n", "op": "join", "from": ["orders", "rows"], "type": "left", "joiner": "#rightValue.n"});
    assert_eq!(said(0..500, left_join.clone()), json!([]));
    assert_eq!(said(1..50, left_join), json!(["fails-on-sample"]));

    let many = |orders| {
        let nodes = json!([
            {"id": "count", "op": "count", "from": "orders"},
            {"id": "many", "op": "filter", "from": "count", "predicate": "value > 1000"},
            {"id": "out", "op": "to", "from": "many", "topic": "out"},
        ]);
        each(
            &preview(Topics(vec![("orders", orders)]), json!({"topology": after_orders(nodes)}))["diagnostics"],
            "code",
        )
    };
    assert_eq!([0..500, 0..50].map(many), [json!([]), json!(["no-sample-passes"])]);
}

#[test]
fn a_sample_has_its_real_offset_and_a_pattern_passes_over_its_own_output() {
    let topology = json!({"name": "a", "nodes": [
        {"id": "in", "op": "stream", "pattern": "orders.*"},
        {"id": "at", "op": "mapValues", "from": "in", "value": "#offset"},
        {"id": "out", "op": "to", "from": "at", "topic": "orders-out"},
    ]});
    let shown = preview(Topics(vec![("orders", 7..9), ("orders-out", 0..5)]), json!({"topology": topology}));
    assert_eq!(each(&shown["nodes"]["at"]["out"], "value"), json!([7, 8]));
}

#[test]
fn a_sample_that_gives_too_much_is_left_out_and_large_records_are_cut_from_the_lists() {
    let spread = |id: &str, from: &str| json!({"id": id, "op": "flatMapValues", "from": from, "values": "'x'.repeat(900).chars()"});
    let topology = after_orders(json!([spread("a", "orders"), spread("b", "a"), spread("c", "b")]));
    let shown = crate::ask("preview", json!({"topology": topology, "samples": [{"value": 1}]}));
    assert!(shown["notes"][0].as_str().unwrap().starts_with("not all samples were run"), "{}", shown["notes"]);

    let topology =
        after_orders(json!([{"id": "m", "op": "mapValues", "from": "orders", "value": "'x'.repeat(3000000)"}]));
    let large =
        &crate::ask("preview", json!({"topology": topology, "samples": vec![json!({"value": 1}); 4]}))["nodes"]["m"];
    assert_eq!(
        json!([large["out"].as_array().unwrap().len(), large["counts"]["out"], large["truncated"]]),
        json!([2, 4, true])
    );
}

#[test]
fn a_node_with_an_unfinished_operator_gets_an_answer() {
    let request = json!({"topology": after_orders(json!([{"id": "m", "op": "mapV"}])), "node": "m", "field": "value"});
    assert_eq!(crate::ask("tokens", request.clone()), json!({"tokens": []}));
    assert_eq!(crate::ask("hover", request), json!({}));
}

#[test]
fn a_silent_broker_and_registry_leave_weaker_knowledge() {
    let registry = TcpListener::bind("127.0.0.1:0").unwrap();
    let settings = RegistrySettings { url: format!("http://{}", registry.local_addr().unwrap()), ..Default::default() };
    let editor = Editor::new(Codecs::new(settings).unwrap(), Some(Arc::new(Silent)));
    let topology = json!({"name": "a", "nodes": [
        {"id": "in", "op": "stream", "topic": "in", "valueFormat": "avro"},
        {"id": "out", "op": "to", "from": "in", "topic": "out", "valueFormat": "avro"},
    ]});
    let shown = try_ask(&editor, "preview", json!({"topology": topology})).unwrap();
    let description = "a placeholder for its format, because Kafka did not answer in time";
    assert_eq!(shown["sources"]["in"], json!({"origin": "primitive", "description": description}));
    assert_eq!((&shown["nodes"]["out"]["counts"]["out"], &shown["diagnostics"]), (&json!(1), &json!([])));
    assert_eq!(shown["notes"].as_array().unwrap().len(), 3, "{}", shown["notes"]);
}
