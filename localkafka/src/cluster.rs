use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    process::Command,
    time::{Duration, Instant},
};

use crate::{
    Error, Tethered, free_port, install,
    ports::is_free,
    properties::{self, Ports},
    tether::Scratch,
};

const CLUSTER_ID: &str = "bWlsbHJhY2UtbG9jYWwtMQ";
const STARTED: &str = "Kafka Server started";
const START_TIMEOUT: Duration = Duration::from_secs(180);
const STOP_TIMEOUT: Duration = Duration::from_secs(10);
const LOG_TAIL_LINES: usize = 20;

#[derive(Clone, Debug)]
pub struct Options {
    /// One, or three to survive the loss of one. Their node ids count from 0.
    pub brokers: usize,
    /// Where the data stays between runs. Without it, a temporary folder that goes with the cluster.
    pub folder: Option<PathBuf>,
    /// The first broker's port. Without it, a free one.
    pub port: Option<u16>,
    pub jvm: Jvm,
    /// Lines of `server.properties`, which override ours.
    pub settings: String,
    /// For a single broker: one more listener, such as `SASL_SSL://127.0.0.1:9093`.
    pub extra_listener: Option<String>,
    /// More arguments for `kafka-storage format`, such as `--add-scram`.
    pub format_args: Vec<String>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            brokers: 1,
            folder: None,
            port: None,
            jvm: Jvm::Light,
            settings: String::new(),
            extra_listener: None,
            format_args: Vec::new(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Jvm {
    /// Starts soonest and idles cheaply.
    Light,
    /// The optimising compiler, a larger heap and Kafka's own thread counts, for benchmarks.
    Full,
}

impl Jvm {
    fn flags(self) -> &'static [&'static str] {
        match self {
            Self::Light => &["-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"],
            Self::Full => &["-Xmx1g", "-XX:-UsePerfData"],
        }
    }
}

/// Running brokers. They are killed when this is dropped, or when this process ends in any way.
pub struct LocalKafka {
    brokers: Vec<Broker>,
    jars: PathBuf,
    jvm: Jvm,
    // Declared after the brokers, so that they are gone before their folder is.
    _temporary: Option<Scratch>,
}

struct Broker {
    folder: PathBuf,
    port: u16,
    process: Option<Tethered>,
}

impl LocalKafka {
    /// Returns once every broker serves clients.
    pub fn start(options: Options) -> Result<Self, Error> {
        let jars = install()?;
        if let Some(port) = options.port.filter(|&port| !is_free(port)) {
            return Err(Error::PortInUse(port));
        }
        let (root, temporary) = match &options.folder {
            Some(folder) => (folder.clone(), None),
            None => Scratch::new().map(|folder| (folder.path().to_owned(), Some(folder)))?,
        };
        let ports: Vec<_> = (0..options.brokers)
            .map(|index| Ports {
                client: options.port.filter(|_| index == 0).unwrap_or_else(free_port),
                controller: free_port(),
            })
            .collect();
        let mut kafka = Self { brokers: Vec::new(), jars, jvm: options.jvm, _temporary: temporary };
        for index in 0..options.brokers {
            let folder = root.join(format!("broker-{index}"));
            fs::create_dir_all(&folder)?;
            fs::write(folder.join("server.properties"), properties::of_broker(index, &ports, &options))?;
            kafka.format(&folder, &options.format_args)?;
            kafka.brokers.push(Broker { folder, port: ports[index].client, process: None });
        }
        kafka.restart_all()?;
        Ok(kafka)
    }

    /// Starts every broker on its port and its data, killing those that run.
    pub fn restart_all(&mut self) -> Result<(), Error> {
        (0..self.brokers.len()).for_each(|index| self.kill(index));
        // None is ready until most controllers are up, so all start before any is awaited.
        (0..self.brokers.len()).try_for_each(|index| self.launch(index))?;
        self.brokers.iter_mut().try_for_each(Broker::await_started)
    }

    pub fn bootstrap_servers(&self) -> String {
        self.brokers.iter().map(|broker| format!("127.0.0.1:{}", broker.port)).collect::<Vec<_>>().join(",")
    }

    /// The broker's process, for its id, its exit status or a signal; `None` after `kill` or `stop`.
    pub fn process(&mut self, broker: usize) -> Option<&mut Tethered> {
        self.brokers[broker].process.as_mut()
    }

    pub fn log_file(&self, broker: usize) -> PathBuf {
        log_in(&self.brokers[broker].folder)
    }

    /// Ends a broker with SIGKILL.
    pub fn kill(&mut self, broker: usize) {
        self.brokers[broker].process = None;
    }

    /// Shuts a broker down cleanly.
    pub fn stop(&mut self, broker: usize) {
        if let Some(process) = self.brokers[broker].process.take() {
            process.terminate(STOP_TIMEOUT);
        }
    }

    /// Starts a broker again on its port and its data, killing it first if it runs.
    pub fn restart(&mut self, broker: usize) -> Result<(), Error> {
        self.kill(broker);
        self.launch(broker)?;
        self.brokers[broker].await_started()
    }

    fn format(&self, folder: &Path, more: &[String]) -> Result<(), Error> {
        if folder.join("data/meta.properties").exists() {
            return Ok(());
        }
        let format = ["kafka.tools.StorageTool", "format", "-t", CLUSTER_ID, "-c", "server.properties"];
        match Tethered::spawn(self.java(Jvm::Light, folder)?.args(format).args(more))?.wait(START_TIMEOUT) {
            Some(status) if status.success() => Ok(()),
            _ => Err(failure("could not format its folder", folder)),
        }
    }

    fn launch(&mut self, broker: usize) -> Result<(), Error> {
        let mut java = self.java(self.jvm, &self.brokers[broker].folder)?;
        self.brokers[broker].process = Some(Tethered::spawn(java.args(["kafka.Kafka", "server.properties"]))?);
        Ok(())
    }

    /// Begins a new log, so that an earlier run's start is not taken for this one's.
    fn java(&self, jvm: Jvm, folder: &Path) -> Result<Command, Error> {
        let log = File::create(log_in(folder))?;
        let mut java = Command::new("java");
        java.current_dir(folder)
            .args(jvm.flags())
            // Compression libraries unpack themselves there, and a killed JVM leaves them behind.
            .arg("-Djava.io.tmpdir=.")
            .arg("-Dorg.slf4j.simpleLogger.defaultLogLevel=warn")
            .arg("-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info")
            .arg("-cp")
            .arg(self.jars.join("*"))
            .stdout(log.try_clone()?)
            .stderr(log);
        Ok(java)
    }
}

impl Broker {
    fn await_started(&mut self) -> Result<(), Error> {
        let deadline = Instant::now() + START_TIMEOUT;
        while !read_log(&self.folder).contains(STARTED) {
            if self.process.as_mut().is_none_or(|process| process.wait(Duration::from_millis(50)).is_some()) {
                return Err(failure("stopped while starting", &self.folder));
            }
            if Instant::now() > deadline {
                return Err(failure("did not start in time", &self.folder));
            }
        }
        Ok(())
    }
}

fn log_in(folder: &Path) -> PathBuf {
    folder.join("kafka.log")
}

fn read_log(folder: &Path) -> String {
    String::from_utf8_lossy(&fs::read(log_in(folder)).unwrap_or_default()).into_owned()
}

fn failure(what: &'static str, folder: &Path) -> Error {
    let log = read_log(folder);
    let lines: Vec<_> = log.lines().filter(|line| !line.starts_with('\t')).collect();
    Error::Broker { what, log: log_in(folder), tail: lines[lines.len().saturating_sub(LOG_TAIL_LINES)..].join("\n") }
}
