//! `apply`: makes the cluster run what the files say. Every file is planned before any is deployed.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result, bail};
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
}

struct Change {
    path: PathBuf,
    definition: Value,
    plan: Value,
}

pub fn run(session: &Session, args: Args) -> Result<ExitCode> {
    let (mut changes, mut invalid) = (BTreeMap::<String, Change>::new(), 0);
    for path in files::expand(&args.paths, files::TOPOLOGY_EXTENSIONS)? {
        match plan(session, &path) {
            Ok(None) => {}
            Ok(Some((name, change))) => {
                if let Some(twin) = changes.insert(name.clone(), change) {
                    bail!(
                        "{} and {} are both named '{name}'; nothing was changed",
                        twin.path.display(),
                        path.display()
                    );
                }
            }
            Err(error) if error.is::<Refusal>() => return Err(error.context(path.display().to_string())),
            Err(error) => {
                eprintln!("{error:#}\n");
                invalid += 1;
            }
        }
    }
    if invalid > 0 {
        bail!("{invalid} of the files cannot be deployed, so nothing was changed");
    }
    if changes.is_empty() {
        bail!("there is no topology among these files");
    }

    let is_accepted =
        |name: &str, node: &String| args.reset.contains(node) || args.reset.contains(&format!("{name}/{node}"));
    let unaccepted: Vec<_> = (changes.iter())
        .flat_map(|(name, change)| {
            change.resets().filter(|node| !is_accepted(name, node)).map(move |node| format!("{name}/{node}"))
        })
        .collect();
    let deploys = !args.dry_run && unaccepted.is_empty();
    for (name, change) in &changes {
        if deploys && change.action() != "unchanged" {
            change.deploy(session, name).with_context(|| change.path.display().to_string())?;
        }
        change.report(session, name, deploys)?;
    }
    if !unaccepted.is_empty() {
        eprintln!(
            "error: nothing was changed, as state would be lost; accept that with --reset {}",
            unaccepted.join(",")
        );
        return Ok(CONFLICT.into());
    }
    for name in changes.keys().filter(|_| args.wait) {
        if status::settled(session, name)?["state"] == "FAILED" {
            bail!("{name} has failed; `millrace status {name}` says why");
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// `None` for a case file, which often lies beside its topology.
fn plan(session: &Session, path: &Path) -> Result<Option<(String, Change)>> {
    let document = files::read_topology(path)?;
    if document.json.get(0).unwrap_or(&document.json).get("expect").is_some() {
        return Ok(None);
    }
    let name = document.json["name"].as_str().filter(|name| !name.trim_matches('.').is_empty());
    let name = name.with_context(|| format!("{}: a topology needs a `name`", path.display()))?.to_owned();
    let request = session.client.request(Method::POST, &["topologies", &name, "plan"]).json(&document.json);
    match session.client.send(request) {
        Ok(plan) => Ok(Some((name, Change { path: path.to_owned(), definition: document.json, plan }))),
        Err(refusal) => match serde_json::from_value::<Vec<Diagnostic>>(refusal.body["diagnostics"].clone()) {
            Ok(diagnostics) => bail!(Document::render(&document, &diagnostics)),
            Err(_) => Err(refusal.into()),
        },
    }
}

impl Change {
    fn action(&self) -> &'static str {
        match (self.plan["version"].is_null(), self.plan["changed"] == true) {
            (true, _) => "created",
            (false, true) => "updated",
            (false, false) => "unchanged",
        }
    }

    fn resets(&self) -> impl Iterator<Item = String> {
        items(&self.plan["resets"]).iter().map(|reset| plain(&reset["node"]))
    }

    /// Only over the version that was planned against, so that no one else's edit is overwritten unseen.
    fn deploy(&self, session: &Session, name: &str) -> Result<Value, Refusal> {
        let request = match self.plan["version"].as_u64() {
            None => session.client.request(Method::POST, &["topologies"]),
            Some(version) => (session.client.request(Method::PUT, &["topologies", name]))
                .header(IF_MATCH, format!("\"{version}\""))
                .query(&[("reset", self.resets().collect::<Vec<_>>().join(","))]),
        };
        session.client.send(request.json(&self.definition))
    }

    fn report(&self, session: &Session, name: &str, deployed: bool) -> Result<ExitCode> {
        let action = self.action();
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
