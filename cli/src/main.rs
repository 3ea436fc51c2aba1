//! The `millrace` command. Each subcommand has a file with its `Args` and a `run` that gives the exit code.

mod dev;
mod files;
mod http;
mod input;
mod memory;
mod offline;
mod remote;
mod run;
mod serve;
mod signals;
mod test;
mod validate;

use std::{
    io::{self, Write},
    process::ExitCode,
};

use clap::{CommandFactory, Parser, Subcommand};

use crate::remote::client::Refusal;

/// A stream processor for Kafka: post a topology, and it runs exactly once.
#[derive(Parser)]
#[command(name = "millrace", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a node: the REST API, the console, a coordinator and a worker
    Serve(Box<serve::Args>),
    /// Try it out: run a local Kafka, a Schema Registry, a node and a demo
    Dev(dev::Args),
    /// Run a topology on a file of records, with no broker
    Run(run::Args),
    /// Check topologies and expressions against case files, with no broker
    Test(test::Args),
    /// Show every problem in topology files, with no broker
    Validate(validate::Args),
    #[command(flatten)]
    Remote(Box<remote::Command>),
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the REST API's OpenAPI document
    Openapi,
}

fn main() -> ExitCode {
    #[expect(deprecated, reason = "the provider with post-quantum key exchange needs a long C build")]
    let cryptography = rustls::crypto::ring::default_provider();
    cryptography.install_default().expect("nothing has used TLS yet");
    let outcome = match Cli::parse().command {
        Command::Serve(args) => serve::run(*args),
        Command::Dev(args) => dev::run(args),
        Command::Run(args) => run::run(args),
        Command::Test(args) => test::run(args),
        Command::Validate(args) => validate::run(args),
        Command::Remote(command) => remote::run(*command),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "millrace", &mut script);
            print(&script)
        }
        Command::Openapi => print(millrace_api::openapi().as_bytes()),
    };
    outcome.unwrap_or_else(|error| {
        // The reader, such as `head`, has all that it wants.
        if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        eprintln!("error: {error:#}");
        error.downcast_ref().map_or(ExitCode::FAILURE, Refusal::exit_code)
    })
}

fn print(text: &[u8]) -> anyhow::Result<ExitCode> {
    io::stdout().write_all(text)?;
    Ok(ExitCode::SUCCESS)
}
