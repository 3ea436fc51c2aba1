//! `millrace dev`: a local Kafka, a Schema Registry, nodes and a demo. Each node is a real `millrace serve`.

mod demo;

use std::{
    env,
    ffi::OsString,
    fs::{self, File},
    net::{Ipv4Addr, SocketAddr, TcpListener},
    path::PathBuf,
    process::{Command, ExitCode},
    sync::mpsc::{self, Receiver, RecvTimeoutError},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use clap::{builder::ArgPredicate, value_parser};
use millrace_config::{Settings, socket_address};
use millrace_localkafka::{LocalKafka, Options, Signal, Tethered, free_port};
use millrace_localregistry::LocalRegistry;
use tokio::runtime::Runtime;

use self::demo::Demo;
use crate::{remote::client::Client, signals::StopSignals};

const TICK: Duration = Duration::from_millis(200);
const START_TIMEOUT: Duration = Duration::from_secs(90);
const STOP_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub struct Args {
    /// Where the API and the console listen; further nodes take the next ports
    #[arg(long, env = "MILLRACE_LISTEN", value_name = "HOST:PORT", default_value = "127.0.0.1:8083")]
    #[arg(value_parser = socket_address)]
    listen: SocketAddr,

    /// Where Kafka, the registry and the nodes keep their data between runs
    #[arg(long, env = "MILLRACE_DATA_DIR", value_name = "DIR", default_value = "millrace-data/dev")]
    #[arg(default_value_if("bootstrap_servers", ArgPredicate::IsPresent, "millrace-data/dev-external"))]
    data_dir: PathBuf,

    /// The local Kafka's port; 0 for any free one
    #[arg(long, env = "MILLRACE_KAFKA_PORT", value_name = "PORT", default_value_t = 9092)]
    kafka_port: u16,

    /// The local Schema Registry's port; 0 for any free one
    #[arg(long, env = "MILLRACE_REGISTRY_PORT", value_name = "PORT", default_value_t = 8081)]
    registry_port: u16,

    /// Use these brokers and start none, so that neither Java nor Maven is needed
    #[arg(long, env = "MILLRACE_BOOTSTRAP_SERVERS", value_name = "HOST:PORT")]
    bootstrap_servers: Option<String>,

    /// Use this Schema Registry and start none
    #[arg(long, env = "MILLRACE_SCHEMA_REGISTRY", value_name = "URL", hide_env_values = true)]
    schema_registry: Option<String>,

    /// The start of every internal topic [with --bootstrap-servers: millrace-dev]
    #[arg(long, env = "MILLRACE_PREFIX", default_value = "millrace")]
    #[arg(default_value_if("bootstrap_servers", ArgPredicate::IsPresent, "millrace-dev"))]
    prefix: String,

    /// How many nodes to run
    #[arg(long, env = "MILLRACE_WORKERS", value_name = "N", default_value_t = 1, value_parser = value_parser!(u16).range(1..=16))]
    workers: u16,

    /// Leave out the demo and its demo-* topics
    #[arg(long, env = "MILLRACE_NO_DEMO")]
    no_demo: bool,

    /// A settings file for the nodes; unlike `serve`, `dev` reads millrace.toml only when told to
    #[arg(long, env = "MILLRACE_CONFIG", value_name = "FILE", default_value = "/dev/null", hide_default_value = true)]
    config: PathBuf,

    /// More flags for each `millrace serve`
    #[arg(last = true, value_name = "SERVE FLAGS")]
    serve_flags: Vec<OsString>,
}

struct Member {
    address: SocketAddr,
    process: Tethered,
}

/// The user asked to stop.
struct Interrupted;

pub fn run(mut args: Args) -> Result<ExitCode> {
    // Whatever can be refused is refused before Kafka is fetched and started.
    Settings::from_flags(args.node_flags(0, args.listen, "", ""))?;
    fs::create_dir_all(&args.data_dir).with_context(|| format!("cannot create {}", args.data_dir.display()))?;
    let lock = File::create(args.data_dir.join("lock"))?;
    ensure!(
        lock.try_lock().is_ok(),
        "another `millrace dev` uses {}; stop it, or set --data-dir",
        args.data_dir.display()
    );
    let reserved = TcpListener::bind(args.listen)
        .with_context(|| format!("cannot listen on {} (choose another address with --listen)", args.listen))?;
    args.listen = reserved.local_addr()?;

    let local_registry = args.schema_registry.is_none().then(|| start_registry(&args)).transpose()?;
    let registry = local_registry.as_ref().map(LocalRegistry::url).or(args.schema_registry.clone()).unwrap_or_default();
    let mut kafka = args.bootstrap_servers.is_none().then(|| start_kafka(&args)).transpose()?;
    let brokers =
        kafka.as_ref().map(LocalKafka::bootstrap_servers).or(args.bootstrap_servers.clone()).unwrap_or_default();
    let runtime = Runtime::new()?;
    let stop = stop_requests(&runtime)?;
    drop(reserved);
    let mut members = start_nodes(&args, &brokers, &registry)?;

    let settings = Settings::from_flags(args.node_flags(0, args.listen, &brokers, &registry))?;
    let outcome = attend(&args, &settings, &mut members, &stop);
    eprintln!("Stopping");
    members.iter_mut().for_each(|member| member.process.signal(Signal::SIGTERM));
    members.into_iter().for_each(|mut member| _ = member.process.wait(STOP_TIMEOUT * 2));
    kafka.iter_mut().for_each(|kafka| kafka.stop(0));
    outcome.map(|Interrupted| ExitCode::SUCCESS)
}

impl Args {
    fn node_folder(&self, index: u16) -> PathBuf {
        self.data_dir.join(format!("node-{}", index + 1))
    }

    fn node_flags(&self, index: u16, address: SocketAddr, brokers: &str, registry: &str) -> Vec<OsString> {
        let mut flags: Vec<OsString> = vec![
            format!("--listen={address}").into(),
            format!("--advertise={}", reachable(address)).into(),
            format!("--bootstrap-servers={brokers}").into(),
            format!("--prefix={}", self.prefix).into(),
            format!("--shutdown-timeout={STOP_TIMEOUT:?}").into(),
            "--data-dir".into(),
            self.node_folder(index).into(),
            "--config".into(),
            self.config.clone().into(),
        ];
        // A URL from the environment may hold a password, and reaches the node the same way.
        if env::var("MILLRACE_SCHEMA_REGISTRY").as_deref() != Ok(registry) {
            flags.push(format!("--schema-registry={registry}").into());
        }
        flags.extend((index > 0).then(|| format!("--join={}", reachable(self.listen)).into()));
        flags.extend(self.serve_flags.iter().cloned());
        flags
    }
}

fn reachable(address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() { (Ipv4Addr::LOCALHOST, address.port()).into() } else { address }
}

fn start_registry(args: &Args) -> Result<LocalRegistry> {
    let routes = millrace_localregistry::router(Some(args.data_dir.join("registry.json")))?;
    LocalRegistry::serve(routes, args.registry_port)
        .with_context(|| format!("cannot listen on port {} (choose another with --registry-port)", args.registry_port))
}

fn start_kafka(args: &Args) -> Result<LocalKafka> {
    eprintln!("Starting Kafka");
    let (folder, port) = (Some(args.data_dir.join("kafka")), Some(args.kafka_port).filter(|&port| port != 0));
    Ok(LocalKafka::start(Options { folder, port, ..Options::default() })?)
}

fn start_nodes(args: &Args, brokers: &str, registry: &str) -> Result<Vec<Member>> {
    // The nodes of an earlier run still vote, so they all come back.
    let indexes = (0..).take_while(|&index| index < args.workers || args.node_folder(index).exists());
    let start = |index| {
        let mut address = SocketAddr::new(args.listen.ip(), args.listen.port().saturating_add(index));
        if index > 0 && TcpListener::bind(address).is_err() {
            address.set_port(free_port());
        }
        let mut serve = Command::new(env::current_exe()?);
        serve.arg("serve").args(args.node_flags(index, address, brokers, registry));
        Ok(Member { address: reachable(address), process: Tethered::spawn(&mut serve)? })
    };
    indexes.map(start).collect()
}

fn stop_requests(runtime: &Runtime) -> Result<Receiver<Interrupted>> {
    let (request, requests) = mpsc::channel();
    let mut signals = runtime.block_on(async { StopSignals::listen() })?;
    runtime.spawn(async move {
        signals.next().await;
        request.send(Interrupted).is_ok()
    });
    Ok(requests)
}

/// Waits for the cluster, starts the demo and feeds it, until the user stops it or every node has gone.
fn attend(
    args: &Args,
    settings: &Settings,
    members: &mut Vec<Member>,
    stop: &Receiver<Interrupted>,
) -> Result<Interrupted> {
    let url = format!("{}://{}", settings.scheme(), reachable(args.listen));
    let client = Client::new(url.parse()?, settings.token.as_ref(), settings.tls_ca.as_deref())?;
    let deadline = Instant::now() + START_TIMEOUT;
    let (mut demo, mut deployed, mut announced) = (None::<Demo>, false, false);
    while stop.recv_timeout(TICK).err() == Some(RecvTimeoutError::Timeout) {
        members.retain_mut(|member| {
            let status = member.process.exit_status();
            status.inspect(|status| eprintln!("The node at {} has ended ({status})", member.address)).is_none()
        });
        ensure!(!members.is_empty(), "no node is left; the reason is above");
        if !deployed {
            match client.get(&["health"]) {
                Ok(_) => demo = (!args.no_demo).then(|| Demo::deploy(settings, &client)).transpose()?,
                Err(refusal) if Instant::now() > deadline => bail!("the node did not become ready: {refusal}"),
                Err(_) => continue,
            }
            deployed = true;
        }
        demo.iter_mut().for_each(Demo::place_order);
        if !announced && (demo.is_none() || !is_starting(&client) || Instant::now() > deadline) {
            announce(args, settings, members, &url);
            announced = true;
        }
    }
    Ok(Interrupted)
}

/// Whether the lines that `announce` prints would still come back empty.
fn is_starting(client: &Client) -> bool {
    let Ok(status) = client.get(&["topologies", "demo", "status"]) else { return true };
    match status["state"].as_str() {
        Some("PAUSED" | "STOPPED" | "FAILED") => false,
        Some("RUNNING") => match client.get(&["topologies", "demo", "stores", "revenue"]) {
            Ok(page) => page["items"][0].is_null(),
            Err(refusal) => refusal.is_passing(),
        },
        _ => true,
    }
}

fn announce(args: &Args, settings: &Settings, members: &[Member], url: &str) {
    println!("\nMillrace is running.\n");
    println!("  Console   {url}/console/");
    println!("  API       {url}");
    println!("  Kafka     {}", settings.bootstrap_servers);
    if let (None, Some(registry)) = (&args.schema_registry, &settings.schema_registry) {
        println!("  Registry  {}", registry.expose());
    }
    if members.len() > 1 {
        members.iter().for_each(|member| println!("  Node      {} (pid {})", member.address, member.process.pid()));
    }
    println!("  Data      {} (delete it to start afresh)\n", args.data_dir.display());
    if !args.no_demo {
        println!("{}", demo::tour(url, settings.token.is_some()));
    }
    println!("Ctrl-C stops everything.");
}
