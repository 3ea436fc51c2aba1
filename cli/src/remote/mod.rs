//! The subcommands that are thin clients of a node's REST API.

mod apply;
pub mod client;
mod control;
mod dead_letters;
mod output;
mod query;
mod records;
mod status;

use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use clap::{Args, Subcommand};
use millrace_config::Secret;
use reqwest::{Method, Url};
use serde_json::Value;

use self::client::Client;

#[derive(Subcommand)]
pub enum Command {
    /// Deploy or update the topologies in files and folders
    Apply(With<apply::Args>),
    /// List the topologies, with their state and lag
    List(With<Nothing>),
    /// Show a topology's tasks; exits with 1 if it has failed
    Status(With<status::Args>),
    /// List a topology's stores, scan one, or look a key up
    Query(With<query::Args>),
    /// Print a topic's newest committed records, and with --follow those that come
    Tail(With<records::TailArgs>),
    /// Write JSON Lines from a file or standard input to a topic
    Produce(With<records::ProduceArgs>),
    /// Make a topology read no more records; its stores stay open to queries
    Pause(With<control::Named>),
    /// Let a paused or stopped topology go on
    Resume(With<control::Named>),
    /// Release a topology's tasks, so that its offsets can be moved
    Stop(With<control::Named>),
    /// Start a topology's tasks again from their committed positions
    Restart(With<control::RestartArgs>),
    /// Show a topology's position in each source partition
    Offsets(With<control::Named>),
    /// Move the offsets of a stopped topology
    Reset(With<control::ResetArgs>),
    /// List a topology's newest dead letters, and what has become of each
    DeadLetters(With<dead_letters::ListArgs>),
    /// Process a topology's waiting dead letters again, once each
    Replay(With<dead_letters::ReplayArgs>),
    /// Delete a topology with its state; its sources, sinks and dead letters stay
    Delete(With<control::Named>),
    /// Show the cluster's members
    Cluster(With<Nothing>),
}

#[derive(Args)]
pub struct Nothing {}

/// A subcommand's own arguments, with those that find the node.
#[derive(Args)]
#[command(about = None, long_about = None)]
#[group(skip)]
pub struct With<T: Args> {
    #[command(flatten)]
    args: T,

    /// Any node of the cluster
    #[arg(long, env = "MILLRACE_URL", default_value = "http://127.0.0.1:8083", help_heading = "Connection")]
    url: Url,

    /// The token, if the node needs one. Set the variable, or give `${file:PATH}`
    #[arg(long, env = "MILLRACE_TOKEN", value_name = "SECRET", hide_env_values = true, help_heading = "Connection")]
    token: Option<Secret>,

    /// PEM certificates to trust in place of the system's
    #[arg(long, env = "MILLRACE_TLS_CA", value_name = "FILE", help_heading = "Connection")]
    tls_ca: Option<PathBuf>,

    /// Print JSON, for scripts
    #[arg(long)]
    json: bool,
}

struct Session {
    client: Client,
    json: bool,
}

impl<T: Args> With<T> {
    fn run(self, command: impl FnOnce(&Session, T) -> Result<ExitCode>) -> Result<ExitCode> {
        let client = Client::new(self.url, self.token.as_ref(), self.tls_ca.as_deref())?;
        command(&Session { client, json: self.json }, self.args)
    }
}

impl Session {
    /// Prints `answer` as it is for a script, and lets `for_people` print otherwise.
    fn show(&self, answer: &Value, for_people: impl FnOnce() -> std::io::Result<()>) -> Result<ExitCode> {
        if self.json { output::line(answer) } else { for_people() }?;
        Ok(ExitCode::SUCCESS)
    }
}

pub fn run(command: Command) -> Result<ExitCode> {
    let act = |method, action| move |session: &Session, named| control::act(session, named, method, action);
    match command {
        Command::Apply(with) => with.run(apply::run),
        Command::List(with) => with.run(|session, _| status::list(session)),
        Command::Status(with) => with.run(status::run),
        Command::Query(with) => with.run(query::run),
        Command::Tail(with) => with.run(records::tail),
        Command::Produce(with) => with.run(records::produce),
        Command::Pause(with) => with.run(act(Method::PUT, Some("pause"))),
        Command::Resume(with) => with.run(act(Method::PUT, Some("resume"))),
        Command::Stop(with) => with.run(act(Method::PUT, Some("stop"))),
        Command::Restart(with) => with.run(control::restart),
        Command::Offsets(with) => with.run(control::offsets),
        Command::Reset(with) => with.run(control::reset),
        Command::DeadLetters(with) => with.run(dead_letters::list),
        Command::Replay(with) => with.run(dead_letters::replay),
        Command::Delete(with) => with.run(act(Method::DELETE, None)),
        Command::Cluster(with) => with.run(|session, _| status::cluster(session)),
    }
}
