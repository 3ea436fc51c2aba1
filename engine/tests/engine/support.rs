use std::path::Path;
use std::sync::Arc;

use millrace_engine::cases::Case;
use millrace_engine::{Driver, DriverSetup};
use millrace_expr::{Functions, json};
use millrace_topology::{Plan, Sources, Topology};
use serde_json::Value as Json;

pub fn driver_with(topology: &Json, sources: impl Fn(&Topology) -> Sources, setup: DriverSetup) -> Driver {
    let topology = Topology::parse(topology).unwrap_or_else(|problems| panic!("{problems:#?}"));
    let plan = Plan::new(&topology, &sources(&topology)).unwrap();
    let functions = Functions::default();
    Driver::new(Arc::new(plan), DriverSetup { functions, ..setup }).unwrap()
}

pub fn read_cases(path: &Path) -> Vec<Case> {
    let cases = json::parse(&std::fs::read(path).unwrap()).unwrap();
    cases.as_items().unwrap().iter().map(|case| Case::parse(case).unwrap()).collect()
}

pub fn restart_all(driver: &mut Driver) {
    (0..driver.task_count()).for_each(|task| driver.restart_task(task).unwrap());
}
