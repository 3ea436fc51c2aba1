use std::{
    collections::BTreeMap,
    net::{SocketAddr, ToSocketAddrs},
    num::NonZeroUsize,
    path::PathBuf,
    thread,
    time::Duration,
};

use bytesize::ByteSize;
use clap::{ArgAction, Args, ValueEnum, builder::BoolishValueParser, value_parser};

use crate::{Secret, file::closest};

const MIN_MEMORY: ByteSize = ByteSize::mib(32);
const MAX_PREFIX_BYTES: usize = 64;

/// Each field's flag is also its key in the settings file.
#[derive(Args, Clone, Debug)]
#[command(about = None, long_about = None)]
pub struct Settings {
    /// Kafka brokers, separated by commas
    #[arg(long, env = "MILLRACE_BOOTSTRAP_SERVERS", value_name = "HOST:PORT", default_value = "localhost:9092")]
    pub bootstrap_servers: String,

    /// The folder for this node's stores and its Raft log
    #[arg(long, env = "MILLRACE_DATA_DIR", value_name = "DIR", default_value = "millrace-data")]
    pub data_dir: PathBuf,

    /// Where the API, the console and Raft listen; any address but loopback needs a token
    #[arg(long, env = "MILLRACE_LISTEN", value_name = "HOST:PORT", default_value = "127.0.0.1:8083")]
    #[arg(value_parser = socket_address)]
    pub listen: SocketAddr,

    /// The address at which other nodes reach this one [default: the listening address]
    #[arg(long, env = "MILLRACE_ADVERTISE", value_name = "HOST:PORT", value_parser = host_and_port)]
    pub advertise: Option<String>,

    /// Any member of the cluster to join; without it the node starts a cluster of one
    #[arg(long, env = "MILLRACE_JOIN", value_name = "HOST:PORT", value_delimiter = ',', value_parser = host_and_port)]
    pub join: Vec<String>,

    /// What this node does: coordinator, worker or both
    #[arg(long, env = "MILLRACE_ROLES", value_delimiter = ',', default_value = "coordinator,worker")]
    pub roles: Vec<NodeRole>,

    /// How many coordinators vote
    #[arg(long, env = "MILLRACE_VOTERS", value_name = "N", default_value = "3", value_parser = value_parser!(u8).range(1..=9))]
    pub voters: u8,

    /// This node's rack or zone; a task's standbys are placed in other ones
    #[arg(long, env = "MILLRACE_RACK", value_name = "NAME")]
    pub rack: Option<String>,

    /// Processing threads [default: one for each core]
    #[arg(long, env = "MILLRACE_THREADS", value_name = "N")]
    pub threads: Option<NonZeroUsize>,

    /// The budget for all caches, memtables and queues
    #[arg(long, env = "MILLRACE_MEMORY", value_name = "SIZE", default_value = "512MiB", value_parser = memory)]
    pub memory: ByteSize,

    /// The start of every internal topic, group and transactional id; one for each cluster
    #[arg(long, env = "MILLRACE_PREFIX", default_value = "millrace", value_parser = prefix)]
    pub prefix: String,

    /// Take over the topologies that Kafka holds under this prefix, after every data folder was lost
    #[arg(long, env = "MILLRACE_RECOVER", action = ArgAction::Set, value_parser = BoolishValueParser::new())]
    #[arg(value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_value = "false", default_missing_value = "true", hide_default_value = true)]
    pub recover: bool,

    /// WebAssembly modules with custom functions. A module is named after its file, unless NAME is given
    #[arg(long, env = "MILLRACE_FUNCTIONS", value_name = "[NAME=]FILE", value_delimiter = ',')]
    pub functions: Vec<String>,

    /// How long a worker may be silent before its tasks move
    #[arg(long, env = "MILLRACE_WORKER_TIMEOUT", value_name = "DURATION", default_value = "2s", value_parser = duration)]
    pub worker_timeout: Duration,

    /// How long a stopping node may take to hand its tasks over
    #[arg(long, env = "MILLRACE_SHUTDOWN_TIMEOUT", value_name = "DURATION", default_value = "20s")]
    #[arg(value_parser = duration)]
    pub shutdown_timeout: Duration,

    /// Logs go to standard error as text or json
    #[arg(long, env = "MILLRACE_LOG_FORMAT", default_value = "text")]
    pub log_format: LogFormat,

    /// A log level, or a list such as `info,librdkafka=debug`
    #[arg(long, env = "MILLRACE_LOG", value_name = "FILTER", default_value = "info,openraft=off")]
    pub log: String,

    /// The Schema Registry for the avro, protobuf and jsonSchema formats
    #[arg(long, env = "MILLRACE_SCHEMA_REGISTRY", value_name = "URL", hide_env_values = true)]
    #[arg(help_heading = "Schema Registry")]
    pub schema_registry: Option<Secret>,

    /// `user:password` for the registry
    #[arg(long, env = "MILLRACE_SCHEMA_REGISTRY_AUTH", value_name = "SECRET", hide_env_values = true)]
    #[arg(help_heading = "Schema Registry")]
    pub schema_registry_auth: Option<Secret>,

    /// A bearer token for the registry
    #[arg(long, env = "MILLRACE_SCHEMA_REGISTRY_TOKEN", value_name = "SECRET", hide_env_values = true)]
    #[arg(help_heading = "Schema Registry")]
    pub schema_registry_token: Option<Secret>,

    /// PEM certificates to trust in calls to the registry
    #[arg(long, env = "MILLRACE_SCHEMA_REGISTRY_CA", value_name = "FILE", help_heading = "Schema Registry")]
    pub schema_registry_ca: Option<PathBuf>,

    /// A PEM client certificate for the registry
    #[arg(long, env = "MILLRACE_SCHEMA_REGISTRY_CERT", value_name = "FILE", help_heading = "Schema Registry")]
    pub schema_registry_cert: Option<PathBuf>,

    /// The client certificate's private key, as PEM
    #[arg(long, env = "MILLRACE_SCHEMA_REGISTRY_KEY", value_name = "FILE", help_heading = "Schema Registry")]
    pub schema_registry_key: Option<PathBuf>,

    /// Further headers for the registry, such as `target-sr-cluster=lsrc-1`
    #[arg(long, env = "MILLRACE_SCHEMA_REGISTRY_HEADERS", value_name = "NAME=VALUE", value_delimiter = ',')]
    #[arg(hide_env_values = true, help_heading = "Schema Registry")]
    pub schema_registry_headers: Vec<Secret>,

    /// The admin token, which nodes also show each other. Set the variable, or give `${file:PATH}`
    #[arg(long, env = "MILLRACE_TOKEN", value_name = "SECRET", hide_env_values = true, help_heading = "Security")]
    pub token: Option<Secret>,

    /// A token that can read but change nothing
    #[arg(long, env = "MILLRACE_READER_TOKEN", value_name = "SECRET", hide_env_values = true)]
    #[arg(help_heading = "Security")]
    pub reader_token: Option<Secret>,

    /// Further host names that requests and the console's page may have, as behind a proxy; needs a token
    #[arg(long, env = "MILLRACE_ALLOWED_HOSTS", value_name = "NAME", value_delimiter = ',', help_heading = "Security")]
    pub allowed_hosts: Vec<String>,

    /// A PEM certificate chain; with it the node speaks only HTTPS
    #[arg(long, env = "MILLRACE_TLS_CERT", value_name = "FILE", help_heading = "Security")]
    pub tls_cert: Option<PathBuf>,

    /// The certificate's private key, as PEM
    #[arg(long, env = "MILLRACE_TLS_KEY", value_name = "FILE", help_heading = "Security")]
    pub tls_key: Option<PathBuf>,

    /// PEM certificates to trust in calls to other nodes, in place of the system's
    #[arg(long, env = "MILLRACE_TLS_CA", value_name = "FILE", help_heading = "Security")]
    pub tls_ca: Option<PathBuf>,

    /// Every token that the API accepts: `token`, `reader-token` and the file's `[tokens]`.
    #[arg(skip)]
    pub tokens: Vec<Token>,

    /// librdkafka settings: `--kafka`, `MILLRACE_KAFKA_*` and the file's `[kafka]`.
    #[arg(skip)]
    pub kafka: BTreeMap<String, Secret>,

    /// What expressions such as `#hmacSha256` may name: `--secret`, `MILLRACE_SECRET_*` and the file's `[secrets]`.
    #[arg(skip)]
    pub secrets: BTreeMap<String, Secret>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum NodeRole {
    Coordinator,
    Worker,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Token {
    /// Logged with each change that its bearer makes.
    pub name: String,
    pub role: TokenRole,
    pub secret: Secret,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum TokenRole {
    Reader,
    Admin,
}

impl Settings {
    /// `HOST:PORT` as other nodes reach this one.
    pub fn advertised(&self) -> String {
        self.advertise.clone().unwrap_or_else(|| self.listen.to_string())
    }

    /// `http` or `https`; all nodes of a cluster speak the same.
    pub fn scheme(&self) -> &'static str {
        if self.tls_cert.is_some() { "https" } else { "http" }
    }

    pub fn has_role(&self, role: NodeRole) -> bool {
        self.roles.contains(&role)
    }

    pub fn thread_count(&self) -> usize {
        self.threads.or(thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get)
    }

    pub fn kafka_overrides(&self) -> BTreeMap<String, String> {
        self.kafka.iter().map(|(key, value)| (key.clone(), value.expose().to_owned())).collect()
    }
}

/// Of the addresses that a name has, IPv4 is the one that every client tries.
pub fn socket_address(text: &str) -> Result<SocketAddr, String> {
    let addresses = text.to_socket_addrs().map_err(|error| format!("{error}; write it like 127.0.0.1:8083"))?;
    addresses.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| "this name has no address".to_owned())
}

fn host_and_port(text: &str) -> Result<String, String> {
    match text.rsplit_once(':') {
        Some((host, port)) if !host.is_empty() && !host.contains(['/', '@', ' ']) && port.parse::<u16>().is_ok() => {
            Ok(text.to_owned())
        }
        _ => Err("write a host and a port, like node-1:8083".to_owned()),
    }
}

fn memory(text: &str) -> Result<ByteSize, String> {
    match text.parse::<ByteSize>() {
        Ok(size) if size >= MIN_MEMORY => Ok(size),
        _ => Err(format!("write a size of at least {MIN_MEMORY}, like 512MiB or 4GiB")),
    }
}

fn duration(text: &str) -> Result<Duration, String> {
    let duration = text.parse::<jiff::SignedDuration>().ok().filter(jiff::SignedDuration::is_positive);
    duration.map(|duration| duration.unsigned_abs()).ok_or_else(|| {
        let advice = "write a duration like 500ms, 10s or 5m";
        match text.split_at(text.find(char::is_alphabetic).unwrap_or(0)) {
            (number, unit) if number.trim().parse::<u32>().is_ok_and(|number| number > 0) => {
                format!(
                    "{advice}; the closest is `{number}{}`",
                    closest(unit, &["milliseconds", "seconds", "minutes", "hours"])
                )
            }
            _ => advice.to_owned(),
        }
    })
}

fn prefix(text: &str) -> Result<String, String> {
    let legal = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    if legal && (1..=MAX_PREFIX_BYTES).contains(&text.len()) {
        Ok(text.to_owned())
    } else {
        Err(format!("use 1 to {MAX_PREFIX_BYTES} letters, digits, `-`, `_` or `.`"))
    }
}
