//! `apply`: makes the cluster run what the files say. Files are planned before any is deployed.

use std::{collections::BTreeMap, path::PathBuf, process::ExitCode};

use anyhow::{Context, Result, bail, ensure};
use millrace_topology::{Diagnostic, Document};
use reqwest::{Method, header::IF_MATCH};
use serde_json::{Value, json};

use super::{
    Session,
    client::{CONFLICT, Refusal},
    output::{items, line, plain},
    status,
};
use crate::files;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// Topology files (JSON or YAML), or folders of them
    #[arg(required = true)]
    paths: Vec<PathBuf>,

    /// Say what would change, and change nothing
    #[arg(long)]
    dry_run: bool,

    /// Accept that these nodes lose their state; TOPOLOGY/NODE for one topology's only
    #[arg(long, value_name = "NODE", value_delimiter = ',')]
    reset: Vec<String>,

    /// Wait until each topology has caught up; exits with 1 if one fails
    #[arg(long, conflicts_with = "dry_run")]
    wait: bool,

    #[command(flatten)]
    patience: status::Patience,
}

struct Wanted {
    name: String,
    path: PathBuf,
    document: Document,
}

struct Change<'a> {
    wanted: &'a Wanted,
    plan: Value,
}

pub fn run(session: &Session, args: Args) -> Result<ExitCode> {
    let all = read(&args.paths)?;
    let mut pending: Vec<_> = all.iter().collect();
    while !pending.is_empty() {
        let outcome = if pending.len() == all.len() { "nothing was changed" } else { "nothing more was changed" };
        let (changes, waiting) = plan(session, &pending, outcome)?;
        let unaccepted: Vec<_> = changes.iter().flat_map(|change| change.unaccepted(&args.reset)).collect();
        let deploys = !args.dry_run && unaccepted.is_empty();
        for change in &changes {
            if deploys && change.action() != "unchanged" {
                change.deploy(session).with_context(|| change.wanted.path.display().to_string())?;
            }
            change.report(session, deploys)?;
        }
        if !unaccepted.is_empty() {
            eprintln!("error: {outcome}, as state would be lost; accept that with --reset {}", unaccepted.join(","));
            return Ok(CONFLICT.into());
        }
        if args.dry_run {
            for Wanted { name, .. } in waiting {
                let report = json!({"name": name, "action": "deferred", "applied": false});
                session.show(&report, || {
                    line(format!("{name}: would follow, once the others have created its sources"))
                })?;
            }
            break;
        }
        pending = waiting;
    }
    for Wanted { name, .. } in all.iter().filter(|_| args.wait) {
        if status::settled(session, name, &args.patience)?["state"] == "FAILED" {
            bail!("{name} has failed; `millrace status {name}` says why");
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Passes over case files, which often lie beside their topologies.
fn read(paths: &[PathBuf]) -> Result<Vec<Wanted>> {
    let mut all = BTreeMap::new();
    for path in files::expand(paths, files::TOPOLOGY_EXTENSIONS)? {
        let document = files::read_topology(&path)?;
        if document.json.get(0).unwrap_or(&document.json).get("expect").is_some() {
            continue;
        }
        let name = document.json["name"].as_str().filter(|name| !name.trim_matches('.').is_empty());
        let name = name.with_context(|| format!("{}: a topology needs a `name`", path.display()))?.to_owned();
        if let Some(twin) = all.insert(name.clone(), Wanted { name, path: path.clone(), document }) {
            bail!("{} and {} are both named '{}'", twin.path.display(), path.display(), twin.name);
        }
    }
    ensure!(!all.is_empty(), "there is no topology among these files");
    Ok(all.into_values().collect())
}

/// What can be deployed now, and what must wait because it reads topics that the others have yet to create.
fn plan<'a>(session: &Session, pending: &[&'a Wanted], outcome: &str) -> Result<(Vec<Change<'a>>, Vec<&'a Wanted>)> {
    let (mut changes, mut refused) = (Vec::new(), Vec::new());
    for &wanted in pending {
        let request = session.client.request(Method::POST, &["topologies", &wanted.name, "plan"]);
        match session.client.send(request.json(&wanted.document.json)) {
            Ok(plan) => changes.push(Change { wanted, plan }),
            Err(refusal) => match refusal.diagnostics() {
                Some(diagnostics) => refused.push((wanted, diagnostics)),
                None => return Err(refusal).context(wanted.path.display().to_string()),
            },
        }
    }
    let is_to_come = |topic: &Value| pending.iter().any(|other| other.writes(topic));
    let (waiting, invalid): (Vec<_>, Vec<_>) = refused.into_iter().partition(|(wanted, diagnostics)| {
        let mut faults = diagnostics.iter().filter(|diagnostic| diagnostic.is_error());
        !changes.is_empty() && faults.all(|fault| wanted.topics_at(fault).iter().any(is_to_come))
    });
    for (wanted, diagnostics) in &invalid {
        eprintln!("{}\n", wanted.document.render(diagnostics));
    }
    ensure!(invalid.is_empty(), "{} of the files cannot be deployed, so {outcome}", invalid.len());
    Ok((changes, waiting.into_iter().map(|(wanted, _)| wanted).collect()))
}

impl Wanted {
    fn writes(&self, topic: &Value) -> bool {
        items(&self.document.json["nodes"]).iter().any(|node| node["op"] == "to" && node["topic"] == *topic)
    }

    /// The source topics that a diagnostic is about, if it is about any.
    fn topics_at(&self, diagnostic: &Diagnostic) -> &[Value] {
        let json = &self.document.json;
        let node = diagnostic.pointer.split_once("/topic").and_then(|(node, _)| json.pointer(node));
        match json.pointer(&diagnostic.pointer).filter(|_| node.is_some_and(|node| node["op"] != "to")) {
            Some(Value::Array(topics)) => topics,
            other => other.map_or(&[], std::slice::from_ref),
        }
    }
}

impl Change<'_> {
    fn action(&self) -> &'static str {
        match (self.plan["version"].is_null(), self.plan["changed"] == true || self.resets().next().is_some()) {
            (true, _) => "created",
            (false, true) => "updated",
            (false, false) => "unchanged",
        }
    }

    fn resets(&self) -> impl Iterator<Item = String> {
        items(&self.plan["resets"]).iter().map(|reset| plain(&reset["node"]))
    }

    fn unaccepted(&self, accepted: &[String]) -> impl Iterator<Item = String> {
        let nodes = self.resets().filter(|node| !accepted.contains(node));
        nodes.map(|node| format!("{}/{node}", self.wanted.name)).filter(|node| !accepted.contains(node))
    }

    /// Only over the version that was planned against, so that no one else's edit is overwritten unseen.
    fn deploy(&self, session: &Session) -> Result<Value, Refusal> {
        let request = match self.plan["version"].as_u64() {
            None => session.client.request(Method::POST, &["topologies"]),
            Some(version) => (session.client.request(Method::PUT, &["topologies", &self.wanted.name]))
                .header(IF_MATCH, format!("\"{version}\""))
                .query(&[("reset", self.resets().collect::<Vec<_>>().join(","))]),
        };
        session.client.send(request.json(&self.wanted.document.json))
    }

    fn report(&self, session: &Session, deployed: bool) -> Result<ExitCode> {
        let (name, action) = (&self.wanted.name, self.action());
        session.show(&json!({"name": name, "action": action, "applied": deployed, "plan": self.plan}), || {
            line(format!("{name}: {}{action}", if deployed || action == "unchanged" { "" } else { "would be " }))?;
            for part in ["kept", "added", "dropped"].into_iter().filter(|_| action == "updated") {
                let nodes: Vec<_> = items(&self.plan[part]).iter().map(plain).collect();
                if !nodes.is_empty() {
                    line(format!("  {part}: {}", nodes.join(", ")))?;
                }
            }
            let loss = |reset: &Value| {
                line(format!("  {} loses its state: {}", plain(&reset["node"]), plain(&reset["reason"])))
            };
            items(&self.plan["resets"]).iter().try_for_each(loss)
        })
    }
}
