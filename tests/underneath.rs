//! What a cluster rests on, changed underneath it: changelogs, offsets, the broker's rules and the disk.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use futures::executor::block_on;
use millrace_localkafka::{LocalKafka, Options, Tethered, install};
use rdkafka::admin::AdminOptions;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::changing_topics::{clicks, copy, counting, delete, delete_records, internal};
use crate::harness::{Node, Ran, World, assert_mentions, count_by_user, eventually, such_that};

/// It stamps records itself, compacts at once, and lets anyone use a topic until that has an ACL.
static PARTICULAR_KAFKA: LazyLock<LocalKafka> = LazyLock::new(|| {
    let settings = "log.message.timestamp.type=LogAppendTime
        log.cleaner.backoff.ms=200
        authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
        allow.everyone.if.no.acl.found=true";
    LocalKafka::start(Options { settings: settings.into(), ..Options::default() }).unwrap()
});

const TELLING: [&str; 2] = ["--log", "info,millrace_node=debug"];

/// Waits until the leader has noted the offsets and internal topics of all that runs.
fn await_baselines(node: &Node, topologies: &[&str]) {
    let is_noted = |name: &&str| node.log().lines().any(|line| line.contains("baseline") && line.contains(*name));
    eventually("the baselines", || such_that((), |()| topologies.iter().all(is_noted)));
}

fn restart(node: &Node, topology: &str) -> u16 {
    node.post(&format!("/topologies/{topology}/restart"), &Value::Null).status
}

fn group_of(world: &World, topology: &str) -> String {
    let groups = world.admin.inner().fetch_group_list(None, crate::harness::PATIENCE).unwrap();
    let mut names = groups.groups().iter().map(|group| group.name().to_owned());
    names.find(|name| name.starts_with(&format!("{}-{topology}-", world.prefix))).unwrap()
}

#[test]
fn a_changelog_that_is_trimmed_or_recreated_under_a_running_task_stops_it_until_its_node_is_reset() {
    let world = World::new();
    let node = world.node(&TELLING);
    let names = ["trimmed", "recreated", "bystander"];
    let topics = names.map(|name| counting(&world, &node, name));
    await_baselines(&node, &names);
    let [trimmed, recreated] = ["trimmed", "recreated"].map(|name| internal(&world, name, "-changelog"));
    world.set_topic_setting(&trimmed, "cleanup.policy", "delete");
    delete_records(&world, &trimmed);
    delete(&world, &recreated);
    world.create_topic(&recreated, 1, &[]);

    assert_mentions(node.await_state("trimmed", "FAILED"), &[&trimmed, "was trimmed", "?reset=counts"]);
    assert_mentions(node.await_state("recreated", "FAILED"), &[&recreated, "was deleted", "?reset=counts"]);
    for (name, (input, output)) in names.iter().zip(&topics).take(2) {
        assert_eq!(restart(&node, name), 409);
        world.produce(input, clicks(2));
        node.put(&format!("/topologies/{name}?reset=counts"), &count_by_user(name, input, output)).expect(200);
        assert_eq!(world.await_records(output, 12)[11].value, 1);
    }
    world.produce(&topics[2].0, clicks(2));
    assert_eq!(world.await_records(&topics[2].1, 12)[11].value, 6);
}

#[test]
fn topics_recreated_while_the_cluster_was_off_are_not_run_on() {
    let world = World::new();
    let mut node = world.node(&[]);
    let (input, output) = counting(&world, &node, "counts");
    let (source, copied) = (world.topic("source", 1), world.name("copied"));
    node.deploy(&copy("copy", &source, &copied));
    assert!(node.terminate().success());
    let changelog = internal(&world, "counts", "-changelog");
    for topic in [&changelog, &source] {
        delete(&world, topic);
        world.create_topic(topic, 1, &[]);
    }
    world.produce(&source, clicks(3));

    node.restart();
    world.produce(&input, clicks(4));
    assert_mentions(node.await_state("counts", "FAILED"), &[&changelog, "?reset=counts"]);
    assert_mentions(node.await_state("copy", "FAILED"), &[&source, "created again"]);
    assert_eq!((world.read(&output).len(), world.read(&copied).len()), (10, 0));
}

#[test]
fn local_state_older_than_its_changelog_catches_up() {
    let world = World::new();
    let mut node = world.node(&[]);
    let (input, output) = counting(&world, &node, "counts");
    let (state, backup) = (node.data_dir().join("state"), node.data_dir().join("backup"));
    assert!(node.terminate().success());
    Ran::of(Command::new("cp").arg("-R").args([&state, &backup])).expect(0);
    node.restart();
    world.produce(&input, clicks(10));
    world.await_records(&output, 20);
    node.kill();
    fs::remove_dir_all(&state).and_then(|()| fs::rename(backup, state)).unwrap();
    node.restart();
    world.produce(&input, clicks(10));
    assert_eq!(world.await_records(&output, 30)[29].value, 15);
}

#[test]
fn lost_offsets_stop_a_topology_even_if_it_has_no_state_and_was_once_moved() {
    let world = World::new();
    let (node, input, output) = (world.node(&TELLING), world.topic("in", 1), world.name("out"));
    node.deploy(&copy("copy", &input, &output));
    let move_to = |target: &str| {
        node.put("/topologies/copy/stop", &Value::Null).expect(204);
        node.call(reqwest::Method::PATCH, "/topologies/copy/offsets", &json!({"offsets": [{"to": target}]}))
            .expect(200);
        node.put("/topologies/copy/resume", &Value::Null).expect(202);
    };
    move_to("earliest");
    world.produce(&input, clicks(5));
    world.await_records(&output, 5);
    await_baselines(&node, &["revision=2"]);
    let group = group_of(&world, "copy");
    block_on(world.admin.delete_groups(&[&group], &AdminOptions::new())).unwrap().remove(0).unwrap();

    assert!(restart(&node, "copy") < 300);
    assert_mentions(node.await_state("copy", "FAILED"), &[&group, "lost its offset", "move its offsets"]);
    move_to("latest");
    world.produce(&input, clicks(1));
    assert_eq!(world.await_records(&output, 6).len(), 6);
}

#[test]
fn a_deleted_control_topic_is_written_again() {
    let world = World::new();
    let mut node = world.node(&TELLING);
    let (input, output) = counting(&world, &node, "counts");
    await_baselines(&node, &["counts"]);
    let control = format!("{}-control", world.prefix);
    block_on(world.admin.delete_topics(&[&control], &AdminOptions::new())).unwrap().remove(0).unwrap();
    eventually("the loss to be noticed", || such_that((), |()| node.log().contains("cannot use the control topic")));
    world.await_records(&control, 3);
    node.kill();
    let _recovered = world.node(&["--recover"]);
    world.produce(&input, clicks(10));
    assert_eq!(world.await_records(&output, 20)[19].value, 10);
}

#[test]
fn event_time_survives_a_broker_that_stamps_records_itself_and_state_survives_compaction() {
    let world = World::on(&PARTICULAR_KAFKA);
    let (mut node, input, output) = (world.node(&[]), world.topic("in", 1), world.name("out"));
    let mut topology = count_by_user("windows", &input, &output);
    topology["nodes"][0]["timestamp"] = json!("value.get('at')");
    topology["nodes"][2]["window"] = json!({"type": "tumbling", "size": "10s", "grace": "1m"});
    node.deploy(&topology);
    assert_eq!(world.topic_setting(&input, "message.timestamp.type"), "LogAppendTime");
    let mut sent = 0;
    let mut visit = |at: u64| {
        world.produce(&input, [("k", json!({"user": "ann", "at": at}))]);
        sent += 1;
        let last = world.await_records(&output, sent).pop().unwrap();
        let key: Value = serde_json::from_str(&last.key.unwrap()).unwrap();
        (key["window"]["start"].as_u64().unwrap(), last.value.as_u64().unwrap())
    };
    assert_eq!([1_000, 2_000, 11_000].map(&mut visit), [(0, 1), (0, 2), (10_000, 1)]);

    let changelog = internal(&world, "windows", "-changelog");
    world.set_topic_setting(&changelog, "segment.ms", "1");
    eventually("the changelog to be compacted", || {
        visit(21_000);
        such_that(world.read(&changelog)[0].offset, |first| *first > 0)
    });
    node.kill();
    fs::remove_dir_all(node.data_dir().join("state")).unwrap();
    node.restart();
    assert_eq!([3_000, 12_000].map(&mut visit), [(0, 3), (10_000, 2)]);
}

#[test]
fn a_permission_that_is_taken_away_stops_that_topology_until_it_is_granted() {
    let world = World::on(&PARTICULAR_KAFKA);
    let node = world.node(&[]);
    let [reader, writer, bystander] = ["reader", "writer", "bystander"].map(|name| counting(&world, &node, name));
    let allow = |operations: &str| {
        let mut grant = Command::new("java");
        grant.arg("-cp").arg(install().unwrap().join("*"));
        grant.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/support/Grant.java"));
        grant.args([&world.brokers, "ANONYMOUS"]);
        let grants = [&reader.0, &writer.1].into_iter().zip(operations.split(' '));
        Ran::of(grant.args(grants.map(|(topic, operation)| format!("TOPIC LITERAL {topic} {operation}")))).expect(0);
    };
    allow("WRITE READ");
    [&reader, &writer, &bystander].iter().for_each(|(input, _)| world.produce(input, clicks(10)));
    assert_mentions(node.await_state("reader", "FAILED"), &[&reader.0, "uthorization", "restart"]);
    assert_mentions(node.await_state("writer", "FAILED"), &[&writer.1, "uthorization", "restart"]);
    assert_eq!(world.await_records(&bystander.1, 20)[19].value, 10);

    allow("READ WRITE");
    for (name, (_, output)) in [("reader", &reader), ("writer", &writer)] {
        assert!(restart(&node, name) < 300);
        assert_eq!(world.await_records(output, 20)[19].value, 10);
    }
}

/// A small file system, mounted in a namespace of its own so that it needs no privileges and leaves nothing behind.
struct SmallDisk {
    path: PathBuf,
    _holder: (Tethered, TempDir),
}

impl SmallDisk {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let mount = r#"mount -t tmpfs -o size=128m tmpfs "$0" && touch "$0/mounted" && exec sleep 3600"#;
        let mut holder =
            Tethered::spawn(Command::new("unshare").args(["-Urm", "sh", "-c", mount]).arg(folder.path())).unwrap();
        let path = PathBuf::from(format!("/proc/{}/root{}", holder.pid(), folder.path().display()));
        eventually("the mount", || {
            assert_eq!(holder.exit_status(), None, "this test needs user namespaces, as in `unshare -Urm true`");
            fs::metadata(path.join("mounted"))
        });
        Self { path, _holder: (holder, folder) }
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs a mount namespace")]
fn a_full_disk_stops_the_topologies_that_write_state_and_neither_the_others_nor_the_node() {
    let (world, disk) = (World::new(), SmallDisk::new());
    let node = world.node(&["--data-dir", disk.path.join("data").to_str().unwrap()]);
    let (input, output) = counting(&world, &node, "counts");
    let ballast = disk.path.join("ballast");
    std::io::copy(&mut std::io::repeat(0), &mut File::create(&ballast).unwrap()).unwrap_err();

    // Enough that the stores flush at once.
    world.produce(&input, (0..1_000).map(|user| (user, json!({"user": format!("{user:02000}")}))));
    let mut rounds = 1;
    let status = eventually("the topology to fail", || {
        std::thread::sleep(std::time::Duration::from_secs(1));
        world.produce(&input, clicks(10));
        rounds += 1;
        such_that(node.get("/topologies/counts/status").expect(200), |status| status["state"] == "FAILED")
    });
    assert_mentions(status, &["No space left", "restart the topology"]);
    let mut stateless = copy("copy", &input, &world.name("copied"));
    stateless["description"] = json!("larger than a block of the control log. ".repeat(200));
    node.deploy(&stateless);
    let records = 1_000 + 10 * rounds;
    assert_eq!(world.await_records(&world.name("copied"), records).len(), records);

    // A task that fails as it opens commits its offset again, or Kafka would expire it.
    let repartition = internal(&world, "counts", "-repartition");
    let commits = || {
        let keys = world.read("__consumer_offsets").into_iter().filter_map(|record| record.key);
        keys.filter(|key| key.contains(&repartition)).count()
    };
    let before = commits();
    assert!(restart(&node, "counts") < 300);
    eventually("the offset to be committed again", || such_that(commits(), |now| *now > before));
    node.await_state("counts", "FAILED");

    fs::remove_file(ballast).unwrap();
    assert!(restart(&node, "counts") < 300);
    let counts = world.await_records(&output, records);
    assert_eq!((counts.len(), &counts[records - 1].value), (records, &json!(5 * rounds)));
}
