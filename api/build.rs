//! Has the console's files ready to be embedded.

use std::{env, fs, path::Path, process::Command};

const CONSOLE: &str = "../console";

fn main() {
    // A debug build reads the files at each request, so only a release build has to embed them afresh.
    let is_release = env::var("PROFILE").is_ok_and(|profile| profile == "release");
    println!("cargo::rerun-if-changed={}", if is_release { "../console/dist" } else { "build.rs" });
    println!("cargo::rerun-if-env-changed=MILLRACE_NO_CONSOLE");
    if Path::new(CONSOLE).join("dist/index.html").exists() || env::var_os("MILLRACE_NO_CONSOLE").is_some() {
        return;
    }
    // `cargo install --git` marks its checkout so. No `make` has run there, and nobody could run it.
    if Path::new("../.cargo-ok").exists() {
        build_console();
    } else if is_release {
        println!("cargo::warning=this binary will have no console; run `make console` first, or `make build`");
    }
}

fn build_console() {
    let npm = |arguments: &[&str]| Command::new("npm").args(arguments).current_dir(CONSOLE).status();
    let steps: [&[&str]; 2] = [&["ci", "--include=dev", "--no-audit", "--no-fund"], &["run", "build"]];
    if !steps.into_iter().all(|step| npm(step).is_ok_and(|status| status.success())) {
        println!(
            "cargo::error=npm could not build the web console. Install Node.js 20.19 or later, or set \
             MILLRACE_NO_CONSOLE=1 to go without it"
        );
    }
    fs::remove_dir_all(Path::new(CONSOLE).join("node_modules")).ok();
}
