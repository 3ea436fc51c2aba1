//! `query`.

use std::process::ExitCode;

use anyhow::Result;
use reqwest::Method;
use serde::Serialize;

use super::{
    Session,
    output::{items, line, plain, table},
};

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// The topology
    name: String,

    /// The id of the node that keeps the store; without it, the stores are listed
    store: Option<String>,

    /// A key, as text or JSON; without it, the store is scanned
    key: Option<String>,

    /// Go through every page; with --json, print one item a line
    #[arg(long, requires = "store")]
    all: bool,

    #[command(flatten)]
    selection: Selection,
}

#[derive(clap::Args, Serialize)]
#[serde(rename_all = "camelCase")]
struct Selection {
    /// The least key
    #[arg(long, value_name = "KEY")]
    from: Option<String>,

    /// The greatest key
    #[arg(long, value_name = "KEY")]
    to: Option<String>,

    /// Only string keys that begin so
    #[arg(long, value_name = "TEXT")]
    prefix: Option<String>,

    /// Only windows from this instant, as ISO-8601 or epoch milliseconds
    #[arg(long, value_name = "TIME", value_parser = instant)]
    time_from: Option<i64>,

    /// Only windows up to this instant
    #[arg(long, value_name = "TIME", value_parser = instant)]
    time_to: Option<i64>,

    /// In a versioned table, the rows as they were at this instant
    #[arg(long, value_name = "TIME", value_parser = instant)]
    as_of: Option<i64>,

    /// The size of a page
    #[arg(long, short = 'n')]
    limit: Option<usize>,

    /// An earlier page's `next`
    #[arg(long, value_name = "CURSOR")]
    after: Option<String>,

    /// Let a standby answer
    #[arg(long)]
    stale: bool,
}

fn instant(text: &str) -> Result<i64, jiff::Error> {
    text.parse().or_else(|_| text.parse().map(jiff::Timestamp::as_millisecond))
}

pub fn run(session: &Session, mut args: Args) -> Result<ExitCode> {
    let Some(store) = &args.store else {
        let stores = session.client.get(&["topologies", &args.name, "stores"])?;
        return session.show(&stores, || table(&["name", "kind", "partitions"], items(&stores)));
    };
    loop {
        let request = session.client.request(Method::GET, &["topologies", &args.name, "stores", store]);
        let answer = session.client.send(request.query(&[("key", &args.key)]).query(&args.selection))?;
        let rows = answer.get("items").map_or(std::slice::from_ref(&answer), items);
        match (session.json, args.all) {
            (true, true) => rows.iter().try_for_each(line)?,
            (true, false) => line(&answer)?,
            (false, _) => table(&["key", "value", "timestamp"], rows)?,
        }
        args.selection.after = answer["next"].as_str().map(str::to_owned);
        if args.selection.after.is_none() || !args.all {
            if args.selection.after.is_some() && !session.json {
                eprintln!("There is more: add --all, or --after {}", plain(&answer["next"]));
            }
            return Ok(ExitCode::SUCCESS);
        }
    }
}
