//! The conformance cases on RocksDB, with every store thrown away and rebuilt from its changelog after each record.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use millrace_engine::cases::Case;
use millrace_engine::{Driver, DriverSetup, Storage};
use millrace_expr::json;
use millrace_statestore::{Backend, Changes, Checkpoint, Database, RocksStore, StoreError};
use millrace_topology::{Plan, Sources, Topology};

struct Changelogs {
    database: Arc<Database>,
    case: usize,
    opened: usize,
    /// Each store's changelog, and its latest copy.
    stores: HashMap<String, (Changes, RocksStore)>,
    /// Many tasks share these, so they are not rebuilt for each.
    globals: Vec<String>,
}

impl Storage for Changelogs {
    fn open(&mut self, name: &str, _partition: u32) -> Result<Arc<dyn Backend>, StoreError> {
        self.opened += 1;
        let fresh = self.database.store(&format!("{}/{}", self.case, self.opened));
        let (changelog, store) = self.stores.entry(name.into()).or_insert_with(|| (Changes::default(), fresh.clone()));
        if !self.globals.iter().any(|global| global == name) {
            fresh.apply(changelog, Checkpoint::default())?;
            *store = fresh;
        }
        Ok(Arc::new(store.clone()))
    }

    fn apply(&mut self, name: &str, _partition: u32, changes: &Changes) -> Result<(), StoreError> {
        let (changelog, store) = self.stores.get_mut(name).unwrap();
        changes.iter().for_each(|(key, value)| changelog.push(key, value));
        store.apply(changes, Checkpoint::default())
    }
}

#[test]
fn a_restore_between_any_two_records_changes_no_result() {
    let own_cases = Path::new(env!("CARGO_MANIFEST_DIR")).join("../engine/tests/conformance");
    let mut count = 0;
    for file in std::fs::read_dir(std::env::var_os("MILLRACE_CASES").map_or(own_cases, Into::into)).unwrap() {
        for cases in json::parse(&std::fs::read(file.unwrap().path()).unwrap()).unwrap().as_items().unwrap().chunks(100)
        {
            let folder = tempfile::tempdir().unwrap();
            let database = Database::open(folder.path(), 32 << 20).unwrap();
            for case in cases.iter().map(|case| Case::parse(case).unwrap()) {
                count += 1;
                let topology = Topology::parse(&serde_json::to_value(&case.topology).unwrap()).unwrap();
                let plan = Plan::new(&topology, &Sources::single_partition(&topology)).unwrap();
                let globals = plan.globals.iter().map(|global| topology.nodes[global.node].id.clone()).collect();
                let storage =
                    Changelogs { database: database.clone(), case: count, opened: 0, stores: HashMap::new(), globals };
                let driver =
                    Driver::new(Arc::new(plan), DriverSetup { storage: Box::new(storage), ..DriverSetup::default() });
                let restore =
                    |driver: &mut Driver| (0..driver.task_count()).for_each(|task| driver.restart_task(task).unwrap());
                case.run(driver.unwrap(), restore).unwrap_or_else(|difference| panic!("{:?}: {difference}", case.name));
            }
        }
    }
    assert!(count >= 200);
}
