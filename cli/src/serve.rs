//! `millrace serve`.

use std::{
    io::{IsTerminal, stderr},
    process::ExitCode,
};

use anyhow::{Context, Result, anyhow, bail};
use millrace_api::Server;
use millrace_codec::{Codecs, RegistrySettings};
pub use millrace_config::SettingsArgs as Args;
use millrace_config::{LogFormat, NodeRole, Secret, Settings};
use millrace_expr::Functions;
use millrace_functions::Library;
use millrace_node::{Node, NodeSettings};
use millrace_worker::KafkaSettings;
use tracing_subscriber::EnvFilter;

use crate::{http, memory, signals::StopSignals};

/// These serve HTTP and Raft; records are the worker's threads' business.
const RUNTIME_THREADS: usize = 4;
const SHORTEST_SAFE_TOKEN: usize = 16;

pub fn run(args: Args) -> Result<ExitCode> {
    let settings = args.load()?;
    start_logging(&settings)?;
    #[cfg(target_os = "linux")]
    if let Err(error) = memory::choose_page_size(settings.memory.as_u64()) {
        tracing::warn!(%error, "huge pages could not be turned off, so the node may take more memory");
    }
    for (name, closest) in millrace_config::mistyped_variables() {
        tracing::warn!("the variable {name} is no setting, and is ignored; the closest is {closest}");
    }
    // The registry's client blocks, so it is made and dropped outside the runtime.
    let codecs = codecs(&settings)?;
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(RUNTIME_THREADS).enable_all().build()?;
    let outcome = runtime.block_on(serve(settings, codecs.clone()));
    // A call to a broker that is down must not hold up the exit.
    runtime.shutdown_background();
    if let Err(error) = &outcome {
        eprintln!("error: {error:#}");
    }
    millrace_worker::end_process(outcome.is_ok())
}

async fn serve(mut settings: Settings, codecs: Codecs) -> Result<()> {
    let mut signals = StopSignals::listen()?;
    tokio::spawn(memory::stay_near(settings.memory.as_u64().try_into()?));
    let server = Server::bind(&mut settings).await?;
    let node = Node::start(node_settings(&settings, codecs)?).await?;
    tracing::info!("serving the API and the console at {}://{}", settings.scheme(), settings.listen);
    if !settings.listen.ip().is_loopback() && settings.tls_cert.is_none() {
        tracing::warn!("tokens and records cross the network unencrypted; set --tls-cert and --tls-key");
    }

    if settings.tokens.iter().any(|token| token.secret.expose().len() < SHORTEST_SAFE_TOKEN) {
        tracing::warn!(
            "a token is shorter than {SHORTEST_SAFE_TOKEN} characters; `openssl rand -hex 24` makes a safe one"
        );
    }

    // Other nodes must reach this one until its tasks are handed over.
    let serving = tokio::spawn(server.serve(node.clone(), settings.clone()));
    tokio::select! {
        stopped = serving => return stopped?.context("the API stopped"),
        reason = node.fatal() => bail!(reason),
        () = signals.next() => tracing::info!("stopping"),
    }
    tokio::select! {
        _ = node.shutdown(settings.shutdown_timeout) => Ok(()),
        () = signals.next() => bail!("stopped before the tasks were handed over; nothing that was committed is lost"),
    }
}

fn start_logging(settings: &Settings) -> Result<()> {
    // A later directive for the same target wins, so only naming `audit` turns it off.
    let filter = EnvFilter::try_new(format!("audit=info,{}", settings.log))
        .map_err(|error| anyhow!("--log is not a filter: {error}"))?;
    let logger = tracing_subscriber::fmt().with_env_filter(filter).with_writer(stderr);
    match settings.log_format {
        LogFormat::Text => logger.with_ansi(stderr().is_terminal()).init(),
        LogFormat::Json => logger.json().flatten_event(true).init(),
    }
    Ok(())
}

pub fn kafka_settings(settings: &Settings) -> KafkaSettings {
    KafkaSettings {
        bootstrap_servers: settings.bootstrap_servers.clone(),
        prefix: settings.prefix.clone(),
        overrides: settings.kafka_overrides(),
    }
}

fn node_settings(settings: &Settings, codecs: Codecs) -> Result<NodeSettings> {
    let mut peer_client =
        reqwest::Client::builder().no_proxy().default_headers(http::authorization(settings.token.as_ref())?);
    if let Some(authorities) = http::authorities(settings.scheme(), settings.tls_ca.as_deref())? {
        peer_client = peer_client.tls_certs_only(authorities);
    }
    Ok(NodeSettings {
        data_dir: settings.data_dir.clone(),
        advertise: settings.advertised(),
        join: settings.join.clone(),
        coordinator: settings.has_role(NodeRole::Coordinator),
        worker: settings.has_role(NodeRole::Worker),
        voters: settings.voters.into(),
        rack: settings.rack.clone(),
        threads: settings.thread_count(),
        memory_bytes: settings.memory.as_u64().try_into()?,
        recover: settings.recover,
        worker_timeout: settings.worker_timeout,
        kafka: kafka_settings(settings),
        codecs,
        functions: functions(settings),
        modules: Library::from_files(&settings.functions)?,
        peer_client: peer_client.build()?,
        peer_tls: settings.tls_cert.is_some(),
    })
}

pub fn functions(settings: &Settings) -> Functions {
    Functions::default()
        .with_secrets(settings.secrets.iter().map(|(name, secret)| (name.clone(), secret.expose().into())))
}

pub fn codecs(settings: &Settings) -> Result<Codecs> {
    let Some(url) = &settings.schema_registry else { return Ok(Codecs::default()) };
    let pair = |secret: &Secret, separator, usage: &'static str| {
        let (name, value) = secret.expose().split_once(separator).context(usage)?;
        anyhow::Ok((name.to_owned(), value.to_owned()))
    };
    let login = |secret| pair(secret, ':', "--schema-registry-auth takes USER:PASSWORD");
    let header = |secret| pair(secret, '=', "--schema-registry-headers takes NAME=VALUE");
    Ok(Codecs::new(RegistrySettings {
        url: url.expose().to_owned(),
        basic_auth: settings.schema_registry_auth.as_ref().map(login).transpose()?,
        bearer_token: settings.schema_registry_token.as_ref().map(|token| token.expose().to_owned()),
        ca_file: settings.schema_registry_ca.clone(),
        certificate_file: settings.schema_registry_cert.clone(),
        key_file: settings.schema_registry_key.clone(),
        headers: settings.schema_registry_headers.iter().map(header).collect::<Result<_>>()?,
    })?)
}
