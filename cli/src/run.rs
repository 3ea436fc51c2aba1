//! `millrace run`.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, bail, ensure};
use millrace_codec::Format;
use millrace_engine::files::{FileRecord, InputLine, Player};
use millrace_engine::{DropReason, NodeCounts};
use millrace_expr::{Value, json};
use millrace_topology::Topology;

use crate::files::read_topology;
use crate::offline::Offline;

const MAX_LINE_BYTES: u64 = 64 << 20;
const BUFFER_BYTES: usize = 64 << 10;

#[derive(clap::Args)]
pub struct Args {
    /// The topology's file
    topology: PathBuf,

    /// JSON Lines of {"topic", "key"?, "value", "timestamp"?, "headers"?}; with TOPIC=, of bare values. `-` is standard
    /// input. Several are read one after the other
    #[arg(long, short, value_name = "[TOPIC=]FILE", required = true, allow_hyphen_values = true)]
    input: Vec<String>,

    #[command(flatten)]
    offline: Offline,
}

pub fn run(args: Args) -> Result<ExitCode> {
    // What `peek` logs.
    tracing_subscriber::fmt().with_writer(io::stderr).with_ansi(false).with_target(false).without_time().init();
    let document = read_topology(&args.topology)?;
    let driver = args.offline.load()?.driver(&document)?;
    let inputs =
        args.input.iter().map(|input| Input::open(input, &driver.plan().topology)).collect::<Result<Vec<_>>>()?;
    let (mut player, mut out) = (Player::new(driver), BufWriter::with_capacity(BUFFER_BYTES, io::stdout().lock()));
    let outcome = inputs.into_iter().try_for_each(|input| input.play(&mut player, &mut out));
    out.flush()?;
    report_drops(player.driver.counts());
    outcome.map(|()| ExitCode::SUCCESS)
}

struct Input {
    name: String,
    reader: BufReader<Box<dyn Read>>,
    /// The topic of bare values, and whether its source reads text.
    bare: Option<(String, bool)>,
}

impl Input {
    fn open(argument: &str, topology: &Topology) -> Result<Self> {
        let (topic, path) = match argument.split_once('=') {
            Some((topic, path)) if !Path::new(argument).exists() => (Some(topic), path),
            _ => (None, argument),
        };
        let bare = topic.map(|topic| {
            let source = millrace_engine::files::source_of(topology, topic)
                .map_err(|error| anyhow!("--input {argument}: {error}"))?;
            anyhow::Ok((topic.into(), source.value_format == Format::String))
        });
        let (name, reader): (_, Box<dyn Read>) = match path {
            "-" => ("standard input", Box::new(io::stdin())),
            _ => (path, Box::new(File::open(path).with_context(|| format!("cannot read {path}"))?)),
        };
        Ok(Self { name: name.into(), reader: BufReader::with_capacity(BUFFER_BYTES, reader), bare: bare.transpose()? })
    }

    fn play(mut self, player: &mut Player, out: &mut impl Write) -> Result<()> {
        let (mut line, mut printed, mut parser) =
            (Vec::new(), Vec::new(), json::Reader::new(&millrace_expr::Reads::All));
        for number in 1_u64.. {
            // Whoever feeds a pipe line by line sees each result before the next line is needed.
            if self.reader.buffer().is_empty() {
                out.flush()?;
            }
            line.clear();
            let read = self.reader.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line);
            if read.with_context(|| format!("cannot read {}", self.name))? == 0 {
                break;
            }
            let played =
                self.parse(&line, &mut parser).and_then(|line| Ok(line.map_or(Ok(()), |line| player.play(&line))?));
            printed.clear();
            for record in player.take_output() {
                record.write(&mut printed);
                printed.push(b'\n');
            }
            out.write_all(&printed)?;
            played.with_context(|| format!("{}, line {number}", self.name))?;
        }
        Ok(())
    }

    /// A blank line gives nothing.
    fn parse(&self, line: &[u8], parser: &mut json::Reader) -> Result<Option<InputLine>> {
        ensure!((line.len() as u64) < MAX_LINE_BYTES, "a line may be at most {} MiB", MAX_LINE_BYTES >> 20);
        let line = json::without_byte_order_mark(line);
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        if line.trim_ascii().is_empty() {
            return Ok(None);
        }
        let (topic, value) = match (&self.bare, parser.read(line)) {
            (Some((topic, true)), Ok(value @ (Value::Str(_) | Value::Null))) | (Some((topic, false)), Ok(value)) => {
                (topic, value)
            }
            (Some((topic, true)), _) => (topic, Value::str(str::from_utf8(line).context("the line is not UTF-8")?)),
            (None, Ok(line)) => {
                let is_bare =
                    line.as_map().is_none_or(|members| members.get("topic").or(members.get("wait")).is_none());
                let hint = if is_bare { "; for a file of bare values, write --input TOPIC=FILE" } else { "" };
                return InputLine::parse(&line).map(Some).map_err(|error| anyhow!("{error}{hint}"));
            }
            (_, Err(error)) => bail!("{error}; each line must be one JSON value"),
        };
        Ok(Some(InputLine::Record(FileRecord { topic: topic.clone(), value, ..FileRecord::default() })))
    }
}

/// Says what was lost, which the output alone would not show. What a filter refuses is no loss.
fn report_drops(counts: &[NodeCounts]) {
    for counts in counts {
        for (reason, count) in counts.drops().filter(|(reason, _)| *reason != DropReason::Filtered) {
            eprintln!(
                "note: node '{}' dropped {count} of {} records: {}",
                counts.node,
                counts.records_in,
                reason.name()
            );
        }
    }
}
