//! `dead-letters` and `replay`.

use std::{process::ExitCode, thread, time::Duration};

use anyhow::{Result, ensure};
use reqwest::Method;
use serde_json::{Value, json};

use super::{
    Session,
    output::{items, line, plain, table},
};

const POLL: Duration = Duration::from_millis(300);

#[derive(clap::Args)]
pub struct ListArgs {
    /// The topology
    name: String,

    /// How many of the newest letters to show
    #[arg(long, short = 'n', default_value_t = 20)]
    limit: usize,
}

#[derive(clap::Args)]
pub struct ReplayArgs {
    /// The topology
    name: String,

    /// Return only when every task has finished the replay
    #[arg(long)]
    wait: bool,
}

fn newest(Session { client, .. }: &Session, name: &str, limit: usize) -> Result<Value> {
    Ok(client.send(client.request(Method::GET, &["topologies", name, "dead-letters"]).query(&[("limit", limit)]))?)
}

pub fn list(session: &Session, ListArgs { name, limit }: ListArgs) -> Result<ExitCode> {
    let page = newest(session, &name, limit)?;
    let row = |letter: &Value| {
        let headers = &letter["headers"];
        let kept = letter.get("reason").map(|reason| format!(" (kept: {})", plain(reason))).unwrap_or_default();
        json!({
            "letter": format!("{}:{}", letter["partition"], letter["offset"]),
            "state": letter["state"],
            "node": headers["millrace.node"],
            "key": letter["key"],
            "cause": plain(&headers["__streams.errors.message"]) + &kept,
        })
    };
    let rows: Vec<_> = items(&page["items"]).iter().map(row).collect();
    session.show(&page, || table(&["letter", "state", "node", "key", "cause"], &rows))
}

pub fn replay(session: &Session, ReplayArgs { name, wait }: ReplayArgs) -> Result<ExitCode> {
    let client = &session.client;
    let answer = client.send(client.request(Method::POST, &["topologies", &name, "dead-letters", "replay"]))?;
    while wait && newest(session, &name, 1)?["replaying"] == true {
        let state = plain(&client.get(&["topologies", &name, "status"])?["state"]);
        let is_held = matches!(state.as_str(), "FAILED" | "PAUSED" | "STOPPED");
        ensure!(!is_held, "{name} is {state}; the replay goes on when it runs again");
        thread::sleep(POLL);
    }
    let done = format!("{name}: replayed; `millrace dead-letters {name}` shows any that failed again or were kept");
    session.show(&answer, || line(if wait { done } else { plain(&answer["message"]) }))
}
