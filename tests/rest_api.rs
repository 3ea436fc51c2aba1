//! The routes for topologies, stores and metrics.

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Answer, World, assert_mentions, count_by_user};

#[test]
fn a_topology_is_posted_queried_measured_and_deleted() {
    let world = World::new();
    let (input, output) = (world.topic("visits", 3), world.name("counts"));
    let topology = count_by_user("visits", &input, &output);
    let node = world.node(&[]);

    let created = node.post("/topologies", &topology);
    assert_eq!(created.headers["location"], "/topologies/visits");
    assert_eq!(created.expect(201), topology);
    assert_mentions(node.post("/topologies", &topology).refusal(409), &["visits"]);
    assert_eq!(node.get("/topologies").expect(200), json!(["visits"]));

    let users = ["ada", "a/b c?", "bob", "ada", "cy", "dee"].map(|user| json!({"user": user}));
    world.produce(&input, users.iter().chain([&json!({})]).enumerate());
    world.await_records(&output, 6);
    let status = node.await_state("visits", "RUNNING");
    assert_eq!(status["tasks"].as_array().unwrap().len(), 6);
    assert_eq!(status["tasks"][0]["worker_id"], node.address);
    let expanded = node.get("/topologies?expand=status&expand=info").expect(200);
    assert_eq!(expanded["visits"]["status"]["state"], "RUNNING");
    assert_eq!(expanded["visits"]["info"]["definition"], topology);

    assert_eq!(node.get("/topologies/visits/stores").expect(200)[0]["name"], "counts");
    let counts = "/topologies/visits/stores/counts";
    node.await_body(counts, |page| {
        page["items"].as_array().unwrap().iter().filter_map(|it| it["value"].as_u64()).sum::<u64>() == 6
    });
    let ada = node.get(&format!("{counts}/ada")).expect(200);
    assert_eq!((&ada["key"], &ada["value"], ada["timestamp"].is_i64()), (&json!("ada"), &json!(2), true));
    assert_eq!(node.get(&format!("{counts}/a%2Fb%20c%3F")).expect(200)["value"], 1);
    assert_mentions(node.get(&format!("{counts}/nobody")).refusal(404), &["nobody"]);
    assert_mentions(node.get("/topologies/visits/stores/count").refusal(404), &["counts"]);
    assert_mentions(node.get(&format!("{counts}?limit=10001")).refusal(400), &["10000"]);

    let (mut keys, mut page) = (Vec::new(), node.get(&format!("{counts}?limit=2")).expect(200));
    loop {
        keys.extend(page["items"].as_array().unwrap().iter().map(|item| item["key"].clone()));
        let Some(next) = page["next"].as_str() else { break };
        page = Answer::to(node.request(Method::GET, counts).query(&[("limit", "2"), ("after", next)])).expect(200);
    }
    assert_eq!(Value::from(keys), json!(["a/b c?", "ada", "bob", "cy", "dee"]));

    let lines = [
        r#"millrace_records_in_total{topology="visits",node="in"} 7"#,
        r#"millrace_records_out_total{topology="visits",node="counts"} 6"#,
        r#"millrace_records_dropped_total{topology="visits",node="#,
        r#"millrace_lag_records{topology="visits",task="0_0"} 0"#,
        r#"millrace_commit_seconds_bucket{topology="visits",le="+Inf"}"#,
        r#"millrace_store_bytes{topology="visits",node="counts"}"#,
        r#"millrace_topology_state{topology="visits",state="RUNNING"} 1"#,
        "millrace_kafka_up 1",
    ];
    node.await_body("/metrics", |text| lines.iter().all(|line| text.as_str().unwrap().contains(line)));

    node.delete("/topologies/visits").expect(204);
    assert_mentions(node.get("/topologies/visits/status").refusal(404), &["visits"]);
    node.delete("/topologies/visits").refusal(404);
}

#[test]
fn bodies_are_read_as_people_write_them_and_every_refusal_has_one_shape() {
    let world = World::new();
    let (input, output) = (world.topic("in", 1), world.name("out"));
    let node = world.node(&[]);
    let post = |media_type: &str, body: String| {
        Answer::to(node.request(Method::POST, "/topologies").header("Content-Type", media_type).body(body))
    };

    let saved = format!("\u{feff}// a comment\r\n\r\n{}\r\n", count_by_user("saved", &input, &output));
    post("application/x-www-form-urlencoded", saved).expect(201);
    let yaml = format!(
        "name: yaml\nnodes:\n- {{id: a, op: stream, topic: {input}}}\n- {{id: b, op: to, from: a, topic: {output}}}\n"
    );
    assert_eq!(post("application/yaml", yaml).expect(201)["nodes"][1]["from"], "a");

    assert_mentions(post("application/json", "{\n\"name\": ".into()).refusal(400), &["not JSON"]);
    post("application/json", "[".repeat(1_000_000)).refusal(400);
    assert_mentions(post("application/json", " ".repeat(3 << 20)).refusal(413), &["2 MiB"]);
    assert_mentions(node.get("/connectors").refusal(404), &["/openapi.json"]);
    assert_mentions(node.get("/topologies?expand=all").refusal(400), &["`status` or `info`"]);
    let wrong_method = node.delete("/topologies");
    assert_mentions(wrong_method.headers["allow"].to_str().unwrap(), &["GET", "POST"]);
    wrong_method.refusal(405);
    node.get("/topologies/%FF").refusal(400);
}

#[test]
fn the_openapi_document_is_whole_and_needs_no_broker() {
    fn references<'a>(part: &'a Value, found: &mut Vec<&'a str>) {
        found.extend(part["$ref"].as_str());
        let children =
            part.as_object().into_iter().flat_map(|it| it.values()).chain(part.as_array().into_iter().flatten());
        children.for_each(|child| references(child, found));
    }

    let printed = crate::harness::Ran::of(crate::harness::millrace().arg("openapi")).expect(0);
    let document: Value = serde_json::from_str(&printed).unwrap();
    let mut found = Vec::new();
    references(&document, &mut found);
    assert!(found.contains(&"#/components/schemas/TopologyStatus"));
    for reference in found {
        assert!(document.pointer(&reference[1..]).is_some(), "{reference} is not defined");
    }
    assert_eq!(World::new().node(&[]).get("/openapi.json").expect(200), document);
}
