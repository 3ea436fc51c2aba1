//! Builds the example modules. The integration tests and the benchmark use this file too.

use std::path::{Path, PathBuf};
use std::process::Command;

/// The path of `examples/functions/NAME.wasm`, which is built if it is out of date.
pub fn example(name: &str) -> PathBuf {
    static ONE_AT_A_TIME: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock();
    let (root, file) =
        (Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap(), format!("examples/functions/{name}.wasm"));
    let made = Command::new("make").arg(&file).current_dir(root).output().unwrap();
    assert!(made.status.success(), "make {file}: {}", String::from_utf8_lossy(&made.stderr));
    root.join(file)
}
