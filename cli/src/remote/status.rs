//! `list`, `status` and `cluster`.

use std::{
    collections::BTreeSet,
    process::ExitCode,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, bail};
use indicatif::{ProgressBar, ProgressStyle};
use jiff::SignedDuration;
use reqwest::{Method, StatusCode};
use serde_json::{Value, json};

use super::{
    Session,
    output::{items, line, plain, table},
};

const POLL: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// The topology
    name: String,

    /// Show progress until it has restored and caught up, or has halted
    #[arg(long)]
    wait: bool,

    #[command(flatten)]
    patience: Patience,
}

#[derive(clap::Args)]
pub struct Patience {
    /// With --wait, give up after this long, such as 90s or 5m
    #[arg(long, value_name = "DURATION", requires = "wait")]
    timeout: Option<SignedDuration>,
}

/// Tells when a topology has caught up: it has passed where its sources ended at first, and its lag has stopped falling.
/// Under live input the lag is never nil.
#[derive(Default)]
struct CatchUp {
    first_ends: Option<Vec<Value>>,
    least_lag: Option<u64>,
    quiet_polls: u32,
}

impl CatchUp {
    fn is_done(&mut self, session: &Session, name: &str, lag: u64) -> bool {
        if !self.has_passed_first_ends(session, name) {
            return false;
        }
        let is_quiet = lag == 0 || self.least_lag.is_some_and(|least| lag >= least);
        self.least_lag = self.least_lag.into_iter().chain([lag]).filter(|lag| *lag > 0).min();
        // One reading is not enough: a task that has just started may not know its lag yet.
        self.quiet_polls = if is_quiet { self.quiet_polls + 1 } else { 0 };
        self.quiet_polls == 3
    }

    fn has_passed_first_ends(&mut self, session: &Session, name: &str) -> bool {
        let Ok(answer) = session.client.get(&["topologies", name, "offsets"]) else { return false };
        let now = items(&answer["offsets"]);
        let first = self.first_ends.get_or_insert_with(|| now.to_vec());
        now.iter().zip(first).all(|(now, first)| now["offset"].as_i64() >= first["end"].as_i64())
    }
}

pub fn list(session: &Session) -> Result<ExitCode> {
    let request = session.client.request(Method::GET, &["topologies"]).query(&[("expand", "status")]);
    let all = session.client.send(request)?;
    let row = |entry: &Value| {
        let status = &entry["status"];
        json!({
            "name": status["name"],
            "state": status["state"],
            "version": status["version"],
            "tasks": items(&status["tasks"]).len(),
            "lag": total(status, "/lag"),
        })
    };
    let rows: Value = all.as_object().into_iter().flat_map(|all| all.values().map(row)).collect();
    session.show(&rows, || table(&["name", "state", "version", "tasks", "lag"], items(&rows)))
}

pub fn run(session: &Session, Args { name, wait, patience }: Args) -> Result<ExitCode> {
    let status = if wait {
        settled(session, &name, &patience)?
    } else {
        session.client.get(&["topologies", &name, "status"])?
    };
    session.show(&status, || {
        line(format!("{name}: {} (version {})\n", plain(&status["state"]), status["version"]))?;
        let row = |task: &Value| {
            let restored = task.get("restore").map(|it| format!("{}/{}", it["done"], it["total"]));
            json!({
                "task": task["id"],
                "state": task["state"],
                "worker": task["worker_id"],
                "lag": task["lag"],
                "restored": restored,
                "standbys": items(&task["standbys"]).len(),
            })
        };
        let rows: Vec<_> = items(&status["tasks"]).iter().map(row).collect();
        table(&["task", "state", "worker", "lag", "restored", "standbys"], &rows)?;
        for task in items(&status["tasks"]) {
            for clock in items(&task["clocks"]).iter().filter(|clock| clock["waiting_for"].is_string()) {
                let [task, node, partition] = [&task["id"], &clock["node"], &clock["waiting_for"]].map(plain);
                line(format!("the clock of '{node}' in task {task} waits for {partition}"))?;
            }
        }
        let traces = items(&status["tasks"]).iter().chain([&status]).filter_map(|part| part.get("trace"));
        traces.map(plain).collect::<BTreeSet<_>>().iter().try_for_each(|trace| line(format!("\n{trace}")))
    })?;
    Ok(if status["state"] == "FAILED" { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

/// The status once the topology has halted, or runs and has caught up.
pub fn settled(session: &Session, name: &str, patience: &Patience) -> Result<Value> {
    let style = ProgressStyle::with_template("{prefix}: {msg} {wide_bar} {human_pos}/{human_len} ({eta} left)")?;
    let bar = ProgressBar::no_length().with_style(style).with_prefix(name.to_owned());
    let (mut most_lag, mut catch_up, began) = (0, CatchUp::default(), Instant::now());
    loop {
        if let Some(timeout) = patience.timeout.filter(|timeout| began.elapsed() > timeout.unsigned_abs()) {
            bail!("{name} has not caught up after {timeout:#} ({}); `millrace status {name}` says more", bar.message());
        }
        match session.client.get(&["topologies", name, "status"]) {
            Err(refusal) if refusal.status == Some(StatusCode::SERVICE_UNAVAILABLE) => {
                bar.set_message(refusal.to_string())
            }
            Err(refusal) => return Err(refusal.into()),
            Ok(status) => {
                let (state, lag) = (plain(&status["state"]), total(&status, "/lag"));
                if state != "RUNNING" {
                    catch_up = CatchUp::default();
                }
                if state == "RUNNING" && catch_up.is_done(session, name, lag)
                    || ["FAILED", "STOPPED", "PAUSED"].contains(&state.as_str())
                {
                    bar.finish_and_clear();
                    return Ok(status);
                }
                most_lag = most_lag.max(lag);
                let (doing, done, all) = match state.as_str() {
                    "RUNNING" => ("catching up".to_owned(), most_lag - lag, most_lag),
                    _ => (state.to_lowercase(), total(&status, "/restore/done"), total(&status, "/restore/total")),
                };
                bar.set_message(doing);
                bar.set_length(all);
                bar.set_position(done);
            }
        }
        thread::sleep(POLL);
    }
}

fn total(status: &Value, pointer: &str) -> u64 {
    items(&status["tasks"]).iter().filter_map(|task| task.pointer(pointer)?.as_u64()).sum()
}

pub fn cluster(session: &Session) -> Result<ExitCode> {
    let cluster = session.client.get(&["cluster"])?;
    let row = |member: &Value| {
        let vote = if member["voter"] == true { json!("voter") } else { Value::Null };
        json!({
            "address": member["address"],
            "state": member["state"],
            "raft": if member["address"] == cluster["leader"] { json!("leader") } else { vote },
            "rack": member["rack"],
            "threads": member["threads"],
            "load": format!("{:.2}", member["load"].as_f64().unwrap_or_default()),
            "tasks": items(&member["tasks"]).len(),
            "standbys": items(&member["standbys"]).len(),
        })
    };
    let rows: Vec<_> = items(&cluster["members"]).iter().map(row).collect();
    session
        .show(&cluster, || table(&["address", "state", "raft", "rack", "threads", "load", "tasks", "standbys"], &rows))
}
