//! A broker for benchmarks. Prints its address and process id, and runs until standard input closes.

use millrace_localkafka::{Error, Jvm, LocalKafka, Options};

fn main() -> Result<(), Error> {
    // Compaction would run at a different point of each engine's turn.
    let settings = "log.cleaner.backoff.ms=3600000".to_owned();
    let mut kafka = LocalKafka::start(Options { jvm: Jvm::Full, settings, ..Options::default() })?;
    let pid = kafka.process(0).expect("the broker has just started").pid();
    println!("{} {pid}", kafka.bootstrap_servers());
    std::io::copy(&mut std::io::stdin(), &mut std::io::sink())?;
    Ok(())
}
