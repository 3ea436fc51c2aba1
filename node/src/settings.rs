use std::path::PathBuf;
use std::time::Duration;

use millrace_codec::Codecs;
use millrace_expr::Functions;
use millrace_functions::Library;
use millrace_worker::KafkaSettings;

pub struct NodeSettings {
    pub data_dir: PathBuf,
    /// The `host:port` at which other nodes reach this one.
    pub advertise: String,
    /// Members of the cluster to join, as `host:port`. With none, an empty data folder starts a new cluster.
    pub join: Vec<String>,
    /// Whether this node may vote and lead.
    pub coordinator: bool,
    /// Whether this node runs tasks.
    pub worker: bool,
    /// How many coordinators vote. The leader's value counts.
    pub voters: usize,
    pub rack: Option<String>,
    pub threads: usize,
    pub memory_bytes: usize,
    /// Take over the cluster that the control topic describes.
    pub recover: bool,
    /// How long a worker may be silent before its tasks go elsewhere. The leader's value counts.
    pub worker_timeout: Duration,
    pub kafka: KafkaSettings,
    pub codecs: Codecs,
    /// The secrets, with no custom functions: those belong to the cluster.
    pub functions: Functions,
    /// Function modules to register with the cluster at the start.
    pub modules: Library,
    /// Makes the calls to other nodes, so it carries their token and trusts their certificates.
    pub peer_client: reqwest::Client,
    pub peer_tls: bool,
}
