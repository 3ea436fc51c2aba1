//! A fleet as its operator meets it: joining, leaving, failing over and recovering.

use std::fs;

use millrace_localkafka::{Signal, free_port};
use serde_json::{Value, json};

use crate::harness::fleet::{USERS, Visits, await_whole, leader, members, visits_of};
use crate::harness::{Node, World, assert_mentions, count_by_user, eventually, such_that};

/// Long enough that a loaded machine is not taken for a dead one.
const PATIENT: [&str; 2] = ["--worker-timeout", "60s"];

/// Every key through `path`, a page of five at a time.
fn scan(node: &Node, query: &str) -> Result<Vec<(String, u64)>, Value> {
    let (mut rows, mut after) = (Vec::new(), String::new());
    loop {
        let answer = node.get(&format!("/topologies/visits/stores/counts?limit=5{query}{after}"));
        let page = such_that(answer, |answer| answer.status == 200).map_err(|answer| answer.body)?.body;
        let row = |item: &Value| (item["key"].as_str().unwrap().to_owned(), item["value"].as_u64().unwrap());
        rows.extend(page["items"].as_array().unwrap().iter().map(row));
        match page["next"].as_str() {
            Some(next) => after = format!("&after={next}"),
            None => return Ok(rows),
        }
    }
}

#[track_caller]
fn await_counts(node: &Node, query: &str, visits: usize) {
    let mut expected: Vec<_> = (0..USERS).map(|user| (format!("u{user}"), visits_of(user, visits) as u64)).collect();
    expected.sort();
    eventually("the counts", || such_that(scan(node, query)?, |rows| *rows == expected).map_err(|rows| json!(rows)));
}

#[test]
fn nodes_join_take_their_share_answer_for_each_other_and_hand_over_when_stopped() {
    let world = World::new();
    let job = Visits::new(&world, 3);
    let first = world.node(&PATIENT);
    first.deploy(&job.topology());
    job.produce(0..400);
    job.await_exact(400);

    let mut second = world.node(&[PATIENT, ["--join", &first.address]].concat());
    let third = world.node(&[PATIENT, ["--join", &second.address], ["--roles", "worker"]].concat());
    let status = job.await_spread(&[&third, &second, &first]);
    assert!(
        status["tasks"].as_array().unwrap().iter().all(|task| task["standbys"][0]["worker_id"] != task["worker_id"])
    );
    let cluster = third.get("/cluster").expect(200);
    assert_eq!(cluster["leader"], first.address);
    let summary: Vec<_> = members(&cluster).iter().map(|member| json!([member["roles"], member["voter"]])).collect();
    let both = ["coordinator", "worker"];
    assert_eq!(summary, [json!([both, true]), json!([both, false]), json!([["worker"], false])]);
    for node in [&first, &second, &third] {
        await_counts(node, "", 400);
        assert_eq!(node.get("/topologies/visits/stores/counts/u36").expect(200)["value"], visits_of(36, 400));
        node.get("/topologies/visits/stores/counts/nobody").refusal(404);
    }
    third.post("/topologies", &count_by_user("other", &job.visits, &world.name("other"))).expect(201);
    assert_eq!(second.get("/topologies").expect(200), json!(["other", "visits"]));
    second.delete("/topologies/other").expect(204);

    // The only voter leaves, so its vote must move too.
    assert_mentions(third.delete(&format!("/cluster/members/{}", first.address)).refusal(409), &["stop it first"]);
    let mut first = first;
    assert!(first.terminate().success());
    job.produce(400..800);
    job.await_spread(&[&second, &third]);
    eventually("the removal", || {
        such_that(third.delete(&format!("/cluster/members/{}", first.address)), |it| it.status == 204)
    });
    assert_eq!(members(&third.get("/cluster").expect(200)).len(), 2);
    job.await_exact(800);
    assert!(second.terminate().success());
}

#[test]
fn a_frozen_worker_is_fenced_its_stores_are_never_falsely_empty_and_it_commits_nothing_when_it_wakes() {
    let world = World::new();
    let job = Visits::new(&world, 2);
    let mut nodes = world.cluster(2, &[]);
    nodes[0].deploy(&job.topology());
    job.produce(0..400);
    job.await_spread(&[&nodes[0], &nodes[1]]);
    await_counts(&nodes[0], "", 400);

    job.produce(400..800);
    nodes[1].process().signal(Signal::SIGSTOP);
    job.produce(800..1200);
    eventually("every key to be served by the survivor", || {
        let answers = (0..USERS).map(|user| nodes[0].get(&format!("/topologies/visits/stores/counts/u{user}")));
        answers
            .inspect(|answer| assert!(matches!(answer.status, 200 | 503), "{answer:?}"))
            .find(|answer| answer.status != 200)
            .map_or(Ok(()), Err)
    });
    job.await_exact(1200);

    nodes[1].process().signal(Signal::SIGCONT);
    job.await_spread(&[&nodes[1], &nodes[0]]);
    job.produce(1200..1600);
    job.await_exact(1600);
}

#[test]
fn without_a_quorum_tasks_go_on_standbys_answer_stale_reads_and_changes_wait() {
    let world = World::new();
    let job = Visits::new(&world, 2);
    let mut coordinator = world.node(&[PATIENT, ["--roles", "coordinator"]].concat());
    let seed = coordinator.address.clone();
    let [survivor, mut other] =
        [(); 2].map(|()| world.node(&[PATIENT, ["--roles", "worker"], ["--join", &seed]].concat()));
    survivor.deploy(&job.topology());
    job.await_spread(&[&survivor, &other]);

    coordinator.kill();
    job.produce(0..400);
    job.await_exact(400);
    assert_mentions(survivor.put("/topologies/visits/pause", &Value::Null).refusal(503), &["leader"]);
    survivor.await_state("visits", "RUNNING");
    eventually("the node to be unready", || such_that(survivor.get("/health"), |health| health.status == 503));

    other.kill();
    assert_mentions(survivor.get("/topologies/visits/stores/counts").refusal(503), &["stale=true"]);
    await_counts(&survivor, "&stale=true", 400);
}

#[test]
fn a_killed_leader_is_replaced_and_so_is_its_data_folder() {
    let world = World::new();
    let job = Visits::new(&world, 2);
    let mut nodes = world.cluster(3, &[]);
    nodes[1].deploy(&job.topology());
    job.produce(0..400);
    let dead = leader(&nodes);
    nodes.swap(dead, 2);
    nodes[2].kill();
    job.produce(400..800);
    job.await_spread(&[&nodes[0], &nodes[1]]);

    fs::remove_dir_all(nodes[2].data_dir()).unwrap();
    nodes[2].flags.truncate(4);
    nodes[2].relaunch();
    assert_eq!(nodes[2].await_exit().code(), Some(1));
    assert_mentions(nodes[2].log(), &["--join", "--recover"]);
    let seed = nodes[0].address.clone();
    nodes[2].flags.extend(["--join".into(), seed]);
    nodes[2].relaunch();
    await_whole(&nodes);
    job.await_spread(&[&nodes[2], &nodes[1], &nodes[0]]);
    job.await_exact(800);
}

#[test]
fn a_recovered_cluster_fences_the_one_that_it_replaces() {
    let world = World::new();
    let job = Visits::new(&world, 2);
    let mut old = world.node(&[]);
    old.deploy(&job.topology());
    old.post("/topologies", &count_by_user("resting", &job.visits, &world.name("resting"))).expect(201);
    old.put("/topologies/resting/stop", &Value::Null).expect(204);
    job.produce(0..400);

    let new = world.node(&["--recover"]);
    job.produce(400..800);
    job.await_exact(800);
    assert_eq!(new.get("/cluster").expect(200)["generation"], 2);
    new.await_state("resting", "STOPPED");
    assert_eq!(old.await_exit().code(), Some(1));
    assert_mentions(old.log(), &["has taken it over"]);
}

#[test]
fn a_node_is_refused_a_busy_folder_and_a_cluster_with_another_prefix() {
    let world = World::new();
    let node = world.node(&[]);
    let mut intruder = world.launch(&["--data-dir", node.data_dir().to_str().unwrap()]);
    assert_eq!(intruder.await_exit().code(), Some(1));
    assert_mentions(intruder.log(), &["another node is using it"]);

    let mut stranger = World::new().launch(&["--join", &node.address]);
    assert_eq!(stranger.await_exit().code(), Some(1));
    assert_mentions(stranger.log(), &[&format!("--prefix {}", world.prefix)]);
}

#[test]
fn a_node_that_advertises_a_wrong_address_is_given_nothing() {
    let world = World::new();
    let (job, node, unused) = (Visits::new(&world, 2), world.node(&[]), format!("127.0.0.1:{}", free_port()));
    let lost = world.launch(&["--join", &node.address, "--advertise", &unused]);
    node.await_body("/cluster", |cluster| members(cluster).len() == 2);
    node.deploy(&job.topology());
    job.produce(0..100);
    job.await_exact(100);
    job.await_spread(&[&node]);
    assert_mentions(lost.get("/health").expect(503), &["must be able to reach", &unused]);
}
