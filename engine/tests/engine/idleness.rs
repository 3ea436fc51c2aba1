//! Time that moves without records.

use millrace_engine::DriverSetup;
use serde_json::{Value as Json, json};

use crate::support::{Run, around, restart_all, setup};

fn counted(rekeyed: bool, config: Json) -> Json {
    let key = if rekeyed { json!({"op": "groupBy", "key": "'all'"}) } else { json!({"op": "groupByKey"}) };
    let mut topology = around(key, config);
    let window = json!({"type": "tumbling", "size": "1m", "grace": "10s"});
    topology["nodes"][2]["from"] = "n".into();
    topology["nodes"]
        .as_array_mut()
        .unwrap()
        .push(json!({"id": "n", "op": "count", "from": "it", "window": window, "emit": "final"}));
    topology
}

#[test]
fn without_an_idle_timeout_waiting_closes_nothing() {
    let mut run = Run::new(&counted(true, json!({})));
    assert!(run.send("in", "a", 1, 1_000).wait(86_400_000).values().is_empty());
}

#[test]
fn time_is_the_greatest_timestamp_plus_the_silence_even_across_a_restart() {
    for (rekeyed, partitions) in [(false, 1), (true, 1), (false, 3), (true, 3)] {
        let mut run = Run::on(&counted(rekeyed, json!({"idleTimeout": "30s"})), partitions, setup());
        run.send("in", "a", 1, 1_000).send("in", "a", 1, 2_000).wait(40_000);
        restart_all(&mut run.0.driver);
        assert!(run.wait(27_999).values().is_empty());
        assert_eq!(run.wait(1).values(), [2], "rekeyed: {rekeyed}, partitions: {partitions}");
    }
}

#[test]
fn the_slowest_source_holds_the_clock_until_it_has_been_silent_for_the_timeout() {
    let mut topology = counted(false, json!({"idleTimeout": "30s"}));
    topology["nodes"][0]["topic"] = json!(["in", "slow"]);
    let mut run = Run::new(&topology);
    run.send("slow", "a", 1, 1_000).wait(20_000).send("in", "a", 1, 500_000);
    assert!(run.wait(9_999).values().is_empty());
    assert_eq!(run.wait(1).values(), [1]);
}

#[test]
fn a_quiet_topology_writes_nothing() {
    for config in [json!({}), json!({"idleTimeout": "30s"})] {
        let mut run = Run::on(&counted(true, config), 3, setup());
        run.send("in", "a", 1, 1_000).wait(1_000).wait(100_000).wait(100_000);
        let driver = &mut run.0.driver;
        driver.pass_time(100_000);
        for task in 0..driver.task_count() {
            driver.run_task(task, 100).unwrap();
            assert!(!driver.commit_task(task).unwrap());
        }
    }
}

#[test]
fn a_writer_that_is_down_with_records_to_read_is_never_passed() {
    for config in [json!({}), json!({"idleTimeout": "1s"})] {
        let mut run = Run::on(&counted(true, config), 2, setup());
        for (partition, time) in [(0, 1_000), (1, 2_000), (0, 900_000)] {
            run.append("in", partition, "a", 1.into(), time);
        }
        for task in [0, 2, 3].repeat(20) {
            run.0.driver.pass_time(5_000);
            run.0.driver.run_task(task, 100).unwrap();
            run.0.driver.commit_task(task).unwrap();
        }
        assert!(run.values().is_empty());
        assert_eq!(run.wait(1_000).values()[0], 2);
    }
}

#[test]
fn an_update_that_time_alone_caused_is_flushed() {
    for stores_each_commit in [true, false] {
        let topology = around(json!({"op": "count", "ttl": "1m", "emit": "latest"}), json!({"idleTimeout": "30s"}));
        let mut run = Run::on(&topology, 1, DriverSetup { stores_each_commit, ..setup() });
        assert_eq!(run.send("in", "a", 1, 0).wait(60_000).output(), [json!(["a", 1, 0]), json!(["a", null, 60_000])]);
    }
}
