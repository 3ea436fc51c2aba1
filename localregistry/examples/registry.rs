//! Runs a registry for a benchmark: prints its URL, and serves until standard input closes.

use std::io;

use millrace_localregistry::{LocalRegistry, router};

fn main() -> io::Result<()> {
    let registry = LocalRegistry::serve(router(None)?, 0)?;
    println!("{}", registry.url());
    io::copy(&mut io::stdin(), &mut io::sink()).map(drop)
}
