use std::path::Path;
use std::sync::Arc;

use millrace_engine::cases::Case;
use millrace_engine::files::{FileRecord, InputLine, PlayError, Player, to_message};
use millrace_engine::{Driver, DriverSetup, DropReason};
use millrace_expr::{Functions, Value, json};
use millrace_topology::{Plan, Sources, Topology};
use rand::RngExt;
use rand::rngs::StdRng;
use serde_json::{Value as Json, json};

/// 2027-01-01T00:00:00Z.
pub const WALL_MS: i64 = 1_798_761_600_000;

pub fn setup() -> DriverSetup {
    let functions = Functions::default().with_secrets([("pii-key".into(), b"example".into())]);
    DriverSetup { wall_ms: WALL_MS, functions, ..DriverSetup::default() }
}

/// Every source topic has `partitions`.
pub fn driver(topology: &Json, partitions: u32, setup: DriverSetup) -> Driver {
    let topology = Topology::load(topology, &setup.functions).unwrap_or_else(|problems| panic!("{problems:#?}"));
    let mut sources = Sources::single_partition(&topology);
    sources.topics.values_mut().for_each(|topic| topic.partitions = partitions);
    Driver::new(Arc::new(Plan::new(&topology, &sources).unwrap()), setup).unwrap()
}

pub fn read_cases(path: &Path) -> Vec<Case> {
    let cases = json::parse(&std::fs::read(path).unwrap()).unwrap();
    cases.as_items().unwrap_or(std::slice::from_ref(&cases)).iter().map(|case| Case::parse(case).unwrap()).collect()
}

pub fn restart_all(driver: &mut Driver) {
    (0..driver.task_count()).for_each(|task| driver.restart_task(task).unwrap());
}

/// A stream of the topic `in`, then the node `it`, then a sink to `out`.
pub fn around(mut node: Json, config: Json) -> Json {
    (node["id"], node["from"]) = ("it".into(), "in".into());
    let (source, sink) = (
        json!({"id": "in", "op": "stream", "topic": "in"}),
        json!({"id": "out", "op": "to", "from": "it", "topic": "out"}),
    );
    json!({"name": "test", "config": config, "nodes": [source, node, sink]})
}

/// The nodes, and a sink to `out` after the one called `it`.
pub fn ending_in_it(mut nodes: Json, config: Json) -> Json {
    nodes.as_array_mut().unwrap().push(json!({"id": "out", "op": "to", "from": "it", "topic": "out"}));
    json!({"name": "test", "config": config, "nodes": nodes})
}

/// A topology under test, spoken to in JSON.
pub struct Run(pub Player);

impl Run {
    pub fn new(topology: &Json) -> Self {
        Self::on(topology, 1, setup())
    }

    pub fn on(topology: &Json, partitions: u32, setup: DriverSetup) -> Self {
        Self(Player::new(driver(topology, partitions, setup)))
    }

    pub fn try_play(&mut self, line: Json) -> Result<(), PlayError> {
        self.0.play(&InputLine::parse(&Value::from(&line)).unwrap())
    }

    pub fn send(&mut self, topic: &str, key: &str, value: impl Into<Json>, timestamp: i64) -> &mut Self {
        self.try_play(json!({"topic": topic, "key": key, "value": value.into(), "timestamp": timestamp})).unwrap();
        self
    }

    /// Appends to a chosen partition, and runs nothing.
    pub fn append(&mut self, topic: &str, partition: u32, key: &str, value: Json, timestamp: i64) {
        let record =
            FileRecord { topic: topic.into(), key: key.into(), value: Value::from(&value), ..FileRecord::default() };
        let message = to_message(&self.0.driver.plan().topology, &record, timestamp).unwrap();
        self.0.driver.append(topic, partition, message).unwrap();
    }

    pub fn wait(&mut self, millis: i64) -> &mut Self {
        self.0.driver.wait(millis).unwrap();
        self
    }

    pub fn records(&mut self) -> Vec<Json> {
        let shown = |record: FileRecord| {
            let mut text = Vec::new();
            record.write(&mut text);
            serde_json::from_slice(&text).unwrap()
        };
        self.0.take_output().map(shown).collect()
    }

    /// Each as `[key, value, timestamp]`.
    pub fn output(&mut self) -> Vec<Json> {
        self.records().iter().map(|record| json!([record["key"], record["value"], record["timestamp"]])).collect()
    }

    pub fn values(&mut self) -> Vec<Json> {
        self.records().iter().map(|record| record["value"].clone()).collect()
    }

    pub fn dropped(&self, node: &str, reason: DropReason) -> u64 {
        self.0.driver.counts().iter().find(|counts| counts.node == node).unwrap().dropped[reason as usize]
    }

    /// Runs, commits and crashes tasks at random, some far more often than others, and then lets all finish.
    pub fn run_unevenly(&mut self, rng: &mut StdRng, turns: usize) {
        let driver = &mut self.0.driver;
        let eagerness: Vec<f64> = (0..driver.task_count()).map(|_| rng.random_range(0.02..1.0_f64).powi(2)).collect();
        for _ in 0..turns {
            let task = rng.random_range(0..driver.task_count());
            driver.pass_time(rng.random_range(0..100));
            if rng.random_bool(eagerness[task]) {
                driver.run_task(task, rng.random_range(1..60)).unwrap();
                match rng.random_range(0..10) {
                    0 => driver.restart_task(task).unwrap(),
                    1..7 => drop(driver.commit_task(task).unwrap()),
                    _ => {}
                }
            }
        }
        driver.settle().unwrap();
    }
}

pub fn sorted(mut values: Vec<Json>) -> Vec<Json> {
    values.sort_by_cached_key(Json::to_string);
    values
}
