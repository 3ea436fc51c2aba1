//! `millrace validate`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use millrace_editor::{Cancel, Editor, MAX_TYPED_SAMPLES, Request, Session, Validation};
use millrace_engine::files::InputLine;
use millrace_topology::{Diagnostic, Document, Parsed};
use serde::Serialize;
use serde_json::json;

use crate::files::{TOPOLOGY_EXTENSIONS, expand, read_topology};
use crate::input::Input;
use crate::offline::Offline;

#[derive(clap::Args)]
pub struct Args {
    /// Topology files, or folders of them
    #[arg(required = true, value_name = "FILE")]
    paths: Vec<PathBuf>,

    /// Samples to judge the topology on, as for `run`. The first 10,000 are used
    #[arg(long, short, value_name = "[TOPIC=]FILE", allow_hyphen_values = true)]
    input: Vec<String>,

    /// Exit with 1 on a warning too
    #[arg(long)]
    strict: bool,

    /// Print a line of JSON for each file, as /editor/validate answers
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    offline: Offline,
}

#[derive(Serialize)]
struct Report<'a> {
    file: &'a str,
    #[serde(flatten)]
    validation: &'a Validation,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let files = expand(&args.paths, TOPOLOGY_EXTENSIONS)?;
    ensure!(
        !files.is_empty(),
        "there is no topology file there; their names end in {}",
        TOPOLOGY_EXTENSIONS.join(", ")
    );
    ensure!(files.len() == 1 || args.input.is_empty(), "--input goes with one topology; name a single file");
    let bench = args.offline.load()?;
    let editor = Editor::new(bench.codecs, None);
    let session =
        Session { editor: &editor, functions: &bench.functions.with_any_secret(), cancel: &Cancel::default() };
    let (mut out, mut failed) = (io::stdout().lock(), false);
    for path in &files {
        let document = match read_topology(path) {
            Ok(document) => document,
            Err(error) => {
                let diagnostics = [Diagnostic::error("syntax", "", format!("{error:#}"))];
                match args.json {
                    true => writeln!(
                        out,
                        "{}",
                        json!({"file": path.display().to_string(), "valid": false, "diagnostics": diagnostics})
                    )?,
                    false => eprintln!("error: {error:#}"),
                }
                failed = true;
                continue;
            }
        };
        let request =
            Request { topology: document.json.clone(), lines: samples(&args.input, &document)?, ..Default::default() };
        let (file, validation) = (path.display().to_string(), session.validate(&request)?);
        failed |= !validation.valid || args.strict && !validation.diagnostics.is_empty();
        if args.json {
            writeln!(out, "{}", serde_json::to_string(&Report { file: &file, validation: &validation })?)?;
        } else {
            write!(out, "{}", in_words(&file, &document, &validation))?;
        }
    }
    Ok(ExitCode::from(u8::from(failed)))
}

fn samples(inputs: &[String], document: &Document) -> Result<Vec<InputLine>> {
    let (topology, mut lines) = (Parsed::new(&document.json).topology, Vec::new());
    for argument in inputs {
        let mut input = Input::open(argument, &topology)?;
        while lines.len() < MAX_TYPED_SAMPLES
            && let Some(line) = input.next_line()?
        {
            lines.push(line);
        }
    }
    Ok(lines)
}

fn in_words(file: &str, document: &Document, validation: &Validation) -> String {
    let Validation { diagnostics, notes, .. } = validation;
    let count = |count: usize, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    let errors = diagnostics.iter().filter(|diagnostic| diagnostic.is_error()).count();
    let verdict = match (errors, diagnostics.len() - errors) {
        (0, 0) => "valid".into(),
        (0, warnings) => format!("valid, with {}", count(warnings, "warning")),
        (errors, 0) => count(errors, "error"),
        (errors, warnings) => format!("{} and {}", count(errors, "error"), count(warnings, "warning")),
    };
    let excerpts = if diagnostics.is_empty() { String::new() } else { document.render(diagnostics) + "\n\n" };
    let notes: String = notes.iter().map(|note| format!("note: {note}\n")).collect();
    format!("{excerpts}{notes}{file}: {verdict}\n")
}
