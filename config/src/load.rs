use std::{env, ffi::OsString, path::PathBuf};

use clap::{ArgMatches, Args, Command, FromArgMatches, parser::ValueSource};

use crate::{NodeRole, Secret, Settings, Token, TokenRole, file};

const DEFAULT_FILE: &str = "millrace.toml";

/// What is wrong with the settings, and how to put it right.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(pub(crate) String);

#[derive(Args, Clone, Debug)]
#[command(about = None, long_about = None)]
struct Flags {
    /// The settings file [default: millrace.toml, if there is one]
    #[arg(long, env = "MILLRACE_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,

    /// A librdkafka setting; also MILLRACE_KAFKA_SASL_USERNAME and so on, or `[kafka]` in the file
    #[arg(long = "kafka", short = 'X', value_name = "KEY=VALUE")]
    kafka_flags: Vec<String>,

    /// A secret for #hmacSha256, as NAME=${file:PATH}; also MILLRACE_SECRET_NAME, or `[secrets]` in the file
    #[arg(long = "secret", value_name = "NAME=SECRET")]
    secret_flags: Vec<String>,

    #[command(flatten)]
    settings: Settings,
}

/// The flags and variables of `millrace serve`, before the file is read.
#[derive(Clone, Debug)]
pub struct SettingsArgs {
    flags: Flags,
    given: Vec<String>,
}

impl SettingsArgs {
    pub fn load(self) -> Result<Settings, ConfigError> {
        let settings = self.read(|_| true)?;
        check(&settings).map_err(ConfigError)?;
        Ok(settings)
    }

    fn parse(
        command: Command,
        flags: impl IntoIterator<Item = impl Into<OsString> + Clone>,
    ) -> Result<Self, ConfigError> {
        let matches = command.no_binary_name(true).try_get_matches_from(flags);
        matches.and_then(|matches| Self::from_arg_matches(&matches)).map_err(|error| ConfigError(error.to_string()))
    }

    /// `is_wanted` is asked with the names of the file's keys.
    fn read(self, is_wanted: fn(&str) -> bool) -> Result<Settings, ConfigError> {
        let Flags { config, kafka_flags, secret_flags, mut settings } = self.flags;
        let is_skipped = |name: &str| !is_wanted(name) || self.given.contains(&name.replace('-', "_"));
        if let Some(path) = config.or_else(|| Some(PathBuf::from(DEFAULT_FILE)).filter(|path| path.exists())) {
            file::apply(&path, &mut settings, &is_skipped)?;
        }
        let kafka_key = |name: &str| name.to_lowercase().replace('_', ".");
        if is_wanted("kafka") {
            settings.kafka.extend(pairs("kafka", kafka_key, kafka_flags)?);
        }
        let secret_name =
            |name: &str| if name.contains(char::is_lowercase) { name.into() } else { name.to_lowercase() };
        settings.secrets.extend(pairs("secret", secret_name, secret_flags)?);
        if let Some((name, _)) = settings.secrets.iter().find(|(_, secret)| secret.expose().is_empty()) {
            return Err(ConfigError(format!("the secret `{name}` is empty; give it a long random text")));
        }
        let shorthands =
            [("admin", TokenRole::Admin, &settings.token), ("reader", TokenRole::Reader, &settings.reader_token)];
        for (name, role, secret) in shorthands {
            settings.tokens.extend(secret.clone().map(|secret| Token { name: name.into(), role, secret }));
        }
        Ok(settings)
    }
}

impl Settings {
    /// Loads settings as `millrace serve` would with these flags.
    pub fn from_flags(flags: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> Result<Self, ConfigError> {
        SettingsArgs::parse(command(), flags)?.load()
    }

    /// Only what a topology needs away from a node, so that a node's settings work where its token's file is missing.
    pub fn offline(flags: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> Result<Self, ConfigError> {
        let is_wanted =
            |name: &str| ["config", "secret", "functions", "schema-registry"].iter().any(|it| name.starts_with(it));
        let command = command().mut_args(|arg| if arg.get_long().is_some_and(is_wanted) { arg } else { arg.env(None) });
        SettingsArgs::parse(command, flags)?.read(is_wanted)
    }
}

fn command() -> Command {
    SettingsArgs::augment_args(Command::new("millrace"))
}

/// Each variable whose name is nearly that of a setting, with that setting's.
pub fn mistyped_variables() -> Vec<(String, String)> {
    let command = command();
    let known: Vec<_> = command.get_arguments().filter_map(|arg| arg.get_env()?.to_str()).collect();
    let names = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let mistyped = |name: String| {
        let closest = known.iter().min_by_key(|known| strsim::osa_distance(&name, known))?;
        (1..=2).contains(&strsim::osa_distance(&name, closest)).then(|| (name, closest.to_string()))
    };
    names.filter_map(mistyped).collect()
}

/// The variables that begin with the flag's name, and after them the flag's own `KEY=VALUE` pairs.
fn pairs(flag: &str, key_of: fn(&str) -> String, flags: Vec<String>) -> Result<Vec<(String, Secret)>, ConfigError> {
    let start = format!("MILLRACE_{}_", flag.to_uppercase());
    // That one belongs to `millrace dev`.
    let variables = env::vars_os().filter(|(name, _)| name != "MILLRACE_KAFKA_PORT").filter_map(|(name, value)| {
        Some(format!("{}={}", key_of(name.to_str()?.strip_prefix(&start)?), value.to_str()?))
    });
    let parse = |pair: String| {
        let (key, value) = pair.split_once('=').ok_or_else(|| ConfigError(format!("--{flag} takes KEY=VALUE")))?;
        Ok((key.to_owned(), value.parse().map_err(|reason| ConfigError(format!("{flag} {key}: {reason}")))?))
    };
    variables.chain(flags).map(parse).collect()
}

fn check(settings: &Settings) -> Result<(), String> {
    for (index, token) in settings.tokens.iter().enumerate() {
        let secret = token.secret.expose();
        if secret.is_empty() || !secret.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(format!("the {} token must be printable ASCII without spaces, and not empty", token.name));
        }
        if let Some(twin) = settings.tokens[..index].iter().find(|other| other.secret == token.secret) {
            return Err(format!("the {} and {} tokens are the same; give each its own", twin.name, token.name));
        }
    }
    let remedy = "set MILLRACE_TOKEN to a long random text, the same on every node";
    if settings.token.is_none() && !settings.listen.ip().is_loopback() {
        return Err(format!(
            "refusing to listen on {} without a token, as anyone who reaches it could read and write your topics: \
             {remedy}, or listen on 127.0.0.1",
            settings.listen
        ));
    }
    if let Some(host) = settings.allowed_hosts.iter().find(|host| host.is_empty() || host.contains(['/', '@', ' '])) {
        return Err(format!("--allowed-hosts takes names such as millrace.example.com, not '{host}'"));
    }
    if settings.token.is_none() && !settings.allowed_hosts.is_empty() {
        return Err(format!("--allowed-hosts needs a token, or whoever reaches the proxy is an admin: {remedy}"));
    }
    if settings.token.is_none() && !settings.tokens.is_empty() {
        return Err(format!("other tokens need the admin token beside them: {remedy}"));
    }
    if settings.tls_cert.is_some() != settings.tls_key.is_some() {
        return Err("--tls-cert and --tls-key go together; give both or neither".into());
    }
    if settings.join.is_empty() && !settings.has_role(NodeRole::Coordinator) {
        return Err("a node without the coordinator role needs --join HOST:PORT".into());
    }
    if settings.recover && !settings.join.is_empty() {
        return Err(
            "--recover starts a new cluster, so it cannot go with --join; recover one node, then join it".into()
        );
    }
    if settings.advertise.is_none() && settings.listen.ip().is_unspecified() && !settings.join.is_empty() {
        return Err(format!("other nodes cannot call {}; add --advertise HOST:PORT", settings.listen));
    }
    Ok(())
}

impl FromArgMatches for SettingsArgs {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let ids = matches.ids().map(|id| id.to_string());
        let given = ids.filter(|id| matches.value_source(id) != Some(ValueSource::DefaultValue)).collect();
        Ok(Self { flags: Flags::from_arg_matches(matches)?, given })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

impl Args for SettingsArgs {
    fn augment_args(command: Command) -> Command {
        Flags::augment_args(command)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Flags::augment_args_for_update(command)
    }
}
