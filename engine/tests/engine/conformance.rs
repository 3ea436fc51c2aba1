//! Cases whose expected output came from Kafka Streams.

use std::path::Path;

use millrace_engine::{Driver, DriverSetup};

use crate::support::{driver, read_cases, restart_all};

/// A folder of further case files, to run in place of those in the repository.
const CASES_VARIABLE: &str = "MILLRACE_CASES";

fn run_all(setup: impl Fn() -> DriverSetup, between: impl Fn(&mut Driver)) {
    let folder = std::env::var_os(CASES_VARIABLE)
        .map_or(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/conformance"), Into::into);
    let (mut count, mut failures) = (0, Vec::new());
    for file in std::fs::read_dir(folder).unwrap() {
        for case in read_cases(&file.unwrap().path()) {
            let driver = driver(&serde_json::to_value(&case.topology).unwrap(), 1, setup());
            failures.extend(
                case.run(driver, &between).err().map(|difference| format!("{}: {difference}", case.name.unwrap())),
            );
            count += 1;
        }
    }
    assert!(count >= 200, "only {count} cases were found");
    assert!(failures.is_empty(), "{} of {count} cases differ:\n{}", failures.len(), failures.join("\n"));
}

#[test]
fn results_are_those_of_kafka_streams() {
    run_all(DriverSetup::default, |_| {});
}

#[test]
fn a_restart_after_each_record_changes_nothing() {
    run_all(DriverSetup::default, restart_all);
}

#[test]
fn having_no_cache_changes_nothing() {
    run_all(|| DriverSetup { cache_bytes: 0, ..DriverSetup::default() }, |_| {});
}

#[test]
fn storing_state_only_now_and_then_changes_nothing() {
    run_all(|| DriverSetup { stores_each_commit: false, cache_bytes: 2_000, ..DriverSetup::default() }, |_| {});
}

#[test]
fn tracing_changes_nothing() {
    run_all(|| DriverSetup { trace: true, ..DriverSetup::default() }, |driver| drop(driver.take_trace()));
}
