//! `pause`, `resume`, `stop`, `restart`, `delete`, `offsets` and `reset`.

use std::process::ExitCode;

use anyhow::Result;
use reqwest::Method;
use serde_json::{Value, json};

use super::{
    Session,
    output::{items, line, plain, table},
};

#[derive(clap::Args)]
pub struct Named {
    /// The topology
    name: String,
}

#[derive(clap::Args)]
pub struct RestartArgs {
    /// The topology
    name: String,

    /// Leave the tasks that run as they are
    #[arg(long)]
    only_failed: bool,
}

#[derive(clap::Args)]
pub struct ResetArgs {
    /// The topology
    name: String,

    /// `earliest`, `latest`, an offset, an ISO-8601 instant, or `past:OFFSET` to skip that record
    #[arg(long, value_name = "WHERE", value_parser = target)]
    to: Value,

    /// Only this source topic
    #[arg(long)]
    topic: Option<String>,

    /// Only this partition
    #[arg(long)]
    partition: Option<u32>,

    /// Empty every store too; otherwise records that are read again count again
    #[arg(long)]
    reset_state: bool,
}

fn target(text: &str) -> Result<Value, &'static str> {
    if matches!(text, "earliest" | "latest") {
        Ok(json!(text))
    } else if let Ok(offset) = text.parse::<u64>() {
        Ok(json!({"offset": offset}))
    } else if let Some(Ok(offset)) = text.strip_prefix("past:").map(str::parse::<u64>) {
        Ok(json!({"past": offset}))
    } else if let Ok(instant) = text.parse::<jiff::Timestamp>() {
        Ok(json!({"timestamp": instant.as_millisecond()}))
    } else {
        Err("write earliest, latest, an offset, past:OFFSET, or an instant like 2026-01-31T12:00:00Z")
    }
}

pub fn act(session: &Session, Named { name }: Named, method: Method, action: Option<&str>) -> Result<ExitCode> {
    let path: Vec<_> = ["topologies", &name].into_iter().chain(action).collect();
    session.client.send(session.client.request(method, &path))?;
    accepted(session, &name, action.unwrap_or("delete"))
}

pub fn restart(session: &Session, args: RestartArgs) -> Result<ExitCode> {
    let request = session.client.request(Method::POST, &["topologies", &args.name, "restart"]);
    session.client.send(request.query(&[("onlyFailed", args.only_failed)]))?;
    accepted(session, &args.name, "restart")
}

fn accepted(session: &Session, name: &str, action: &str) -> Result<ExitCode> {
    session.show(&json!({"name": name, "accepted": action}), || line(format!("{name}: {action} accepted")))
}

pub fn offsets(session: &Session, Named { name }: Named) -> Result<ExitCode> {
    show_offsets(session, &session.client.get(&["topologies", &name, "offsets"])?)
}

pub fn reset(session: &Session, args: ResetArgs) -> Result<ExitCode> {
    let change = json!({"topic": args.topic, "partition": args.partition, "to": args.to});
    let request = session.client.request(Method::PATCH, &["topologies", &args.name, "offsets"]);
    let body = json!({"offsets": [change], "reset_state": args.reset_state});
    show_offsets(session, &session.client.send(request.json(&body))?)
}

fn show_offsets(session: &Session, answer: &Value) -> Result<ExitCode> {
    session.show(answer, || {
        table(&["topic", "partition", "offset", "start", "end"], items(&answer["offsets"]))?;
        answer.get("message").map_or(Ok(()), |message| line(plain(message)))
    })
}
