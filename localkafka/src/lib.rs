//! Starts a real Apache Kafka on loopback, for `millrace dev`, the tests and the benchmarks.

mod cluster;
mod install;
mod ports;
mod properties;
mod tether;

pub use cluster::{Jvm, LocalKafka, Options};
pub use install::{KAFKA_VERSION, install};
pub use nix::sys::signal::Signal;
pub use ports::free_port;
pub use tether::Tethered;

use std::{io, path::PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "a local Kafka needs {0} on PATH. Install what is missing (Debian and Ubuntu: `apt install \
         default-jre-headless maven`; macOS: `brew install openjdk maven`), or use a broker that you already have \
         with --bootstrap-servers"
    )]
    Missing(String),
    #[error("Maven could not fetch Kafka {KAFKA_VERSION}; check the network and ~/.m2/settings.xml:\n{0}")]
    Download(String),
    #[error("port {0} is in use; stop what listens there, or choose another with --kafka-port")]
    PortInUse(u16),
    #[error("Kafka {what} (it needs Java 17 or later). The end of {}:\n{tail}", log.display())]
    Broker { what: &'static str, log: PathBuf, tail: String },
    #[error("cannot run a local Kafka: {0}")]
    Io(#[from] io::Error),
}
