//! Changelogs, a RocksDB folder and repartition records that format version 1 wrote, which every later release must open.
//!
//! The files hold a job stopped halfway. Going on from them must give what an unbroken run gives.
//! `WRITE_GOLDEN=1` writes them anew, which is right only for a format that was never released.

use std::collections::BTreeMap;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use millrace_engine::{Driver, DriverSetup, Message, Position, Produced, Storage};
use millrace_statestore::{Backend, Changes, Checkpoint, Database, StoreError};
use millrace_topology::{Plan, Sources, StoreKind, Topology};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tempfile::TempDir;

const START_MS: i64 = 1_700_000_000_000;
const HALFWAY: i64 = 40;

/// Each store's keys and values in base64, as a compacted changelog has them.
type Changelogs = BTreeMap<String, BTreeMap<String, String>>;

#[derive(Serialize, Deserialize)]
struct Topics {
    changelogs: Changelogs,
    /// Each input's committed offset, and the values that lie past it.
    unread: BTreeMap<String, (i64, Vec<String>)>,
}

struct Stores(Arc<Database>, Arc<Mutex<Changelogs>>);

impl Storage for Stores {
    fn open(&mut self, store: &str, _partition: u32) -> Result<Arc<dyn Backend>, StoreError> {
        Ok(Arc::new(self.0.store(store)))
    }

    fn apply(&mut self, store: &str, _partition: u32, changes: &Changes) -> Result<(), StoreError> {
        let mut changelogs = self.1.lock().unwrap();
        let changelog = changelogs.entry(store.to_owned()).or_default();
        for (key, value) in changes.iter() {
            match value {
                Some(value) => changelog.insert(BASE64_STANDARD.encode(key), BASE64_STANDARD.encode(value)),
                None => changelog.remove(&BASE64_STANDARD.encode(key)),
            };
        }
        self.0.store(store).apply(changes, Checkpoint::default())
    }
}

fn golden(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/golden").join(name)
}

fn decode(text: &String) -> Vec<u8> {
    BASE64_STANDARD.decode(text).unwrap()
}

fn copy_database(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for name in fs::read_dir(from).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()) {
        if name == "CURRENT" || name.starts_with("MANIFEST") || name.ends_with(".sst") {
            fs::copy(from.join(&name), to.join(&name)).unwrap();
        }
    }
}

fn plan() -> Arc<Plan> {
    let mut definition: Value = serde_json::from_slice(&fs::read(golden("topology.json")).unwrap()).unwrap();
    let nodes = definition["nodes"].as_array_mut().unwrap();
    let results = nodes.iter().filter(|node| node["topic"].is_null() && node["op"] != "groupBy");
    let sink = |id: &str| json!({"id": format!("{id}-out"), "op": "to", "from": id, "topic": id});
    nodes.extend(results.map(|node| sink(node["id"].as_str().unwrap())).collect::<Vec<_>>());
    let topology = Topology::parse(&definition).unwrap();
    Arc::new(Plan::new(&topology, &Sources::single_partition(&topology)).unwrap())
}

fn record(index: i64) -> (&'static str, Message) {
    let topic = ["left", "right", "rows", "left", "groups", "versions", "left"][index as usize % 7];
    let value = json!({"n": index, "group": format!("k{}", index % 2), "text": "grüß", "flags": [true, null]});
    let (key, value) =
        (Some(format!("k{}", if topic == "rows" { index } else { index % 3 }).into()), Some(value.to_string().into()));
    (topic, Message { key, value, timestamp: START_MS + index * 50, ..Message::default() })
}

struct Job {
    driver: Driver,
    database: Arc<Database>,
    changelogs: Arc<Mutex<Changelogs>>,
    folder: TempDir,
}

impl Job {
    fn on(folder: TempDir, changelogs: &Changelogs) -> Self {
        let database = Database::open(folder.path(), 32 << 20).unwrap();
        for (store, entries) in changelogs {
            let mut changes = Changes::default();
            entries.iter().for_each(|(key, value)| changes.push(&decode(key), Some(&decode(value))));
            database.store(store).apply(&changes, Checkpoint::default()).unwrap();
        }
        let changelogs = Arc::<Mutex<Changelogs>>::default();
        let storage = Box::new(Stores(database.clone(), changelogs.clone()));
        let driver = Driver::new(plan(), DriverSetup { storage, wall_ms: START_MS, ..DriverSetup::default() }).unwrap();
        Self { driver, database, changelogs, folder }
    }

    fn pipe(&mut self, indexes: Range<i64>) -> Vec<Produced> {
        indexes.map(record).for_each(|(topic, message)| self.driver.pipe(topic, message).unwrap());
        self.driver.take_output()
    }

    /// The last records have been read from their sources, and wait in repartition topics.
    fn halfway() -> Self {
        let mut job = Self::on(TempDir::new().unwrap(), &Changelogs::new());
        job.pipe(0..HALFWAY - 7);
        (HALFWAY - 7..HALFWAY).map(record).for_each(|(topic, message)| job.driver.append(topic, 0, message).unwrap());
        for task in (0..job.driver.task_count()).rev() {
            job.driver.run_task(task, usize::MAX).unwrap();
            job.driver.commit_task(task).unwrap();
        }
        job.driver.take_output();
        job
    }

    fn save(&self) {
        let values = |messages: Vec<Message>| messages.into_iter().map(|it| BASE64_STANDARD.encode(it.value.unwrap()));
        let unread = self.driver.uncommitted().map(|(name, at, rest)| (name, (at.offset, values(rest).collect())));
        let topics = Topics { changelogs: self.changelogs.lock().unwrap().clone(), unread: unread.collect() };
        fs::write(golden("topics.json"), serde_json::to_string_pretty(&topics).unwrap() + "\n").unwrap();
        self.database.flush().unwrap();
        fs::remove_dir_all(golden("rocksdb")).ok();
        copy_database(self.folder.path(), &golden("rocksdb"));
    }

    fn finish_from(mut self, topics: &Topics) -> Vec<Produced> {
        for (name, (offset, values)) in &topics.unread {
            let messages = values.iter().map(|value| Message { value: Some(decode(value)), ..Message::default() });
            self.driver.resume_input(name, Position { offset: *offset, skip: 0 }, messages.collect()).unwrap();
        }
        self.pipe(HALFWAY..HALFWAY * 3)
    }
}

#[test]
fn a_job_goes_on_from_the_files_of_format_version_1() {
    let mut unbroken = Job::halfway();
    if std::env::var_os("WRITE_GOLDEN").is_some() {
        unbroken.save();
    }
    let expected = unbroken.pipe(HALFWAY..HALFWAY * 3);
    let topics: Topics = serde_json::from_slice(&fs::read(golden("topics.json")).unwrap()).unwrap();
    let from_changelogs = |changelogs: &Changelogs| Job::on(TempDir::new().unwrap(), changelogs).finish_from(&topics);
    assert!(from_changelogs(&topics.changelogs) == expected, "the changelogs or the repartition records are misread");

    let folder = TempDir::new().unwrap();
    copy_database(&golden("rocksdb"), folder.path());
    assert!(Job::on(folder, &Changelogs::new()).finish_from(&topics) == expected, "the database is misread");

    assert!(topics.unread.values().any(|(_, packs)| !packs.is_empty()));
    let (plan, mut kinds) = (plan(), Vec::new());
    for store in plan.subs.iter().flat_map(|sub| &sub.stores) {
        let mut others = topics.changelogs.clone();
        assert!(others.remove(&store.name).is_some_and(|entries| !entries.is_empty()), "{} is empty", store.name);
        // The next record or mark sets a clock right again.
        let shows = matches!(store.kind, StoreKind::Marks | StoreKind::Clock)
            || kinds.contains(&store.kind)
            || from_changelogs(&others) != expected;
        kinds.extend(shows.then_some(store.kind));
    }
    use StoreKind::*;
    for kind in [
        Rows,
        Versions,
        Aggregate,
        Suppression,
        JoinBuffer,
        GraceBuffer,
        Subscriptions,
        Deduplication,
        Process,
        Marks,
        Clock,
    ] {
        assert!(kinds.contains(&kind), "no result depends on the golden {kind:?}");
    }
}
