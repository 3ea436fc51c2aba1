//! `millrace test`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, ensure};
use millrace_engine::cases::{Case, check_expression};
use millrace_expr::{Value, json};
use millrace_topology::Document;

use crate::files::{TOPOLOGY_EXTENSIONS, expand, read_topology};
use crate::offline::{Bench, Offline};

#[derive(clap::Args)]
pub struct Args {
    /// Case files, .jsonl files of expressions, or folders of them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,

    #[command(flatten)]
    offline: Offline,
}

#[derive(Default)]
struct Tally {
    passed: usize,
    failed: usize,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let (bench, mut tally) = (args.offline.load()?, Tally::default());
    for path in expand(&args.paths, &[TOPOLOGY_EXTENSIONS, &["jsonl"]].concat())? {
        let bytes = std::fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
        let file = TestFile {
            path: &path,
            bytes: json::without_byte_order_mark(&bytes),
            is_named: args.paths.contains(&path),
        };
        match path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("jsonl")) {
            true => file.check_expressions(&bench, &mut tally)?,
            false => file.run_cases(&bench, &mut tally)?,
        }
    }
    ensure!(
        tally.passed + tally.failed > 0,
        "found no cases; a case file holds {{\"topology\", \"input\", \"expect\"}}"
    );
    writeln!(io::stdout(), "{} passed, {} failed", tally.passed, tally.failed)?;
    Ok(if tally.failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

impl Tally {
    fn note(&mut self, place: std::fmt::Arguments, outcome: Result<()>) -> io::Result<()> {
        let Err(error) = outcome else {
            self.passed += 1;
            return Ok(());
        };
        self.failed += 1;
        writeln!(io::stdout(), "FAILED {place}\n  {}\n", format!("{error:#}").replace('\n', "\n  "))
    }
}

struct TestFile<'a> {
    path: &'a Path,
    bytes: &'a [u8],
    /// It was named, not found in a folder, where the topologies and inputs that lie beside cases are passed over.
    is_named: bool,
}

impl TestFile<'_> {
    fn check_expressions(&self, bench: &Bench, tally: &mut Tally) -> io::Result<()> {
        let lines = self.bytes.split(|&byte| byte == b'\n').zip(1..).filter(|(line, _)| !line.trim_ascii().is_empty());
        let lines = lines.map(|(line, number)| (json::parse(line), number));
        if !self.is_named && !lines.clone().any(|(line, _)| line.is_ok_and(|line| has(&line, "expression"))) {
            return Ok(());
        }
        for (line, number) in lines {
            let checked =
                line.map_err(|error| error.to_string()).and_then(|line| check_expression(&line, &bench.functions));
            tally.note(format_args!("{}:{number}", self.path.display()), checked.map_err(|error| anyhow!(error)))?;
        }
        Ok(())
    }

    fn run_cases(&self, bench: &Bench, tally: &mut Tally) -> io::Result<()> {
        // Plain JSON keeps the digits of its numbers. A document may also have comments, or be YAML.
        let read = json::parse(self.bytes)
            .or_else(|_| Document::parse(self.path, self.bytes).map(|file| Value::from(&file.json)));
        let contents = match read {
            Ok(contents) if !self.is_named && has(&contents, "nodes") => return Ok(()),
            Ok(contents) => contents,
            Err(error) => return tally.note(format_args!("{}", self.path.display()), Err(error.into())),
        };
        for (case, number) in contents.as_items().unwrap_or(std::slice::from_ref(&contents)).iter().zip(1..) {
            let name =
                case.as_map().and_then(|case| case.get("name")).map_or(format!("case {number}"), Value::to_string);
            tally.note(format_args!("{}: {name}", self.path.display()), self.run_case(case, bench))?;
        }
        Ok(())
    }

    fn run_case(&self, case: &Value, bench: &Bench) -> Result<()> {
        ensure!(!has(case, "nodes"), "this is a topology; a case is {{\"topology\": its path, \"input\", \"expect\"}}");
        let case = Case::parse(case).map_err(|error| anyhow!(error))?;
        let document = match case.topology.as_str() {
            Some(path) => read_topology(&self.path.with_file_name(path))?,
            None => Document::parse("the case's topology", &serde_json::to_vec_pretty(&case.topology)?)?,
        };
        let (driver, _) = bench.with_secrets(&case.secrets).driver(&document)?;
        case.run(driver, |_| {}).map_err(|difference| anyhow!(difference))
    }
}

fn has(object: &Value, member: &str) -> bool {
    object.as_map().is_some_and(|members| members.get(member).is_some())
}
