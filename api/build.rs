//! Has a release build embed the console afresh when its files change, or first appear.

fn main() {
    let is_release = std::env::var("PROFILE").is_ok_and(|profile| profile == "release");
    println!("cargo::rerun-if-changed={}", if is_release { "../console/dist" } else { "build.rs" });
}
