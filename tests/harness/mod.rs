//! What the tests share. A test makes a [`World`], and in it topics and [`Node`]s; all of it goes when dropped.

pub mod fleet;
mod node;
mod world;

use std::{
    fmt::Debug,
    process::{Command, Output},
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::{Duration, Instant},
};

pub use node::{Answer, Node};
use serde_json::{Value, json};
pub use world::{Record, World};

/// Long, so that a loaded machine fails nothing; a passing test never waits it out.
pub const PATIENCE: Duration = Duration::from_secs(90);

/// Tries until `attempt` succeeds, and fails with its last error after [`PATIENCE`].
#[track_caller]
pub fn eventually<T, E: Debug>(what: &str, mut attempt: impl FnMut() -> Result<T, E>) -> T {
    let (began, mut pause) = (Instant::now(), Duration::from_millis(20));
    loop {
        match attempt() {
            Ok(value) => return value,
            Err(last) if began.elapsed() > PATIENCE => panic!("gave up waiting for {what}; last saw {last:#?}"),
            Err(_) => thread::sleep(pause),
        }
        pause = (pause * 2).min(Duration::from_millis(250));
    }
}

/// `seen` as a success if it passes `test`, and as the error to show otherwise.
pub fn such_that<T>(seen: T, test: impl FnOnce(&T) -> bool) -> Result<T, T> {
    if test(&seen) { Ok(seen) } else { Err(seen) }
}

#[track_caller]
pub fn assert_mentions(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    for part in parts {
        assert!(text.contains(part), "expected {part:?} in:\n{text}");
    }
}

/// The binary under test, deaf to the settings of whoever runs the tests. `TEST_BINARY` names another build.
pub fn millrace() -> Command {
    let mut command = Command::new(std::env::var_os("TEST_BINARY").unwrap_or(env!("CARGO_BIN_EXE_millrace").into()));
    for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("MILLRACE_")) {
        command.env_remove(name);
    }
    command.env("MILLRACE_CONFIG", "/dev/null");
    command
}

/// Raises its flag even when the test fails, so that the load stops.
pub struct RaiseOnDrop<'a>(pub &'a AtomicBool);

impl Drop for RaiseOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// How a command ended.
#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let Output { status, stdout, stderr } = command.output().unwrap();
        let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { code: status.code(), stdout, stderr }
    }

    /// Its standard output, if it ended with `code`.
    #[track_caller]
    pub fn expect(self, code: i32) -> String {
        assert_eq!(self.code, Some(code), "{self:#?}");
        self.stdout
    }
}

/// Counts the records of `input` by their `user` field, in the store `counts` and into `output`.
pub fn count_by_user(name: &str, input: &str, output: &str) -> Value {
    json!({"name": name, "nodes": [
        {"id": "in", "op": "stream", "topic": input},
        {"id": "by-user", "op": "groupBy", "from": "in", "key": "value.get('user')"},
        {"id": "counts", "op": "count", "from": "by-user"},
        {"id": "out", "op": "to", "from": "counts", "topic": output},
    ]})
}
