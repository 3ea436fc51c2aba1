//! The records that `--input` names.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use millrace_codec::Format;
use millrace_engine::files::{FileRecord, InputLine};
use millrace_expr::{Reads, Value, json};
use millrace_topology::Topology;

const MAX_LINE_BYTES: u64 = 64 << 20;
pub const BUFFER_BYTES: usize = 64 << 10;

pub struct Input {
    name: String,
    reader: BufReader<Box<dyn Read>>,
    /// The topic of bare values, and whether its source reads text.
    bare: Option<(String, bool)>,
    parser: json::Reader,
    line: Vec<u8>,
    number: u64,
}

impl Input {
    pub fn open(argument: &str, topology: &Topology) -> Result<Self> {
        let (topic, path) = match argument.split_once('=') {
            Some((topic, path)) if !Path::new(argument).exists() => (Some(topic), path),
            _ => (None, argument),
        };
        let bare = topic.map(|topic| {
            let source = millrace_engine::files::source_of(topology, topic)
                .map_err(|error| anyhow!("--input {argument}: {error}"))?;
            anyhow::Ok((topic.into(), source.value_format == Format::STRING))
        });
        let (name, reader): (_, Box<dyn Read>) = match path {
            "-" => ("standard input", Box::new(io::stdin())),
            _ => (path, Box::new(File::open(path).with_context(|| format!("cannot read {path}"))?)),
        };
        let (reader, parser) = (BufReader::with_capacity(BUFFER_BYTES, reader), json::Reader::new(&Reads::All));
        Ok(Self { name: name.into(), reader, bare: bare.transpose()?, parser, line: Vec::new(), number: 0 })
    }

    /// The next line that is not blank.
    pub fn next_line(&mut self) -> Result<Option<InputLine>> {
        loop {
            self.number += 1;
            self.line.clear();
            let read = self.reader.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut self.line);
            if read.with_context(|| format!("cannot read {}", self.name))? == 0 {
                return Ok(None);
            }
            if let Some(line) = self.parse().with_context(|| self.place())? {
                return Ok(Some(line));
            }
        }
    }

    /// Whether reading on might wait for whoever writes to a pipe.
    pub fn may_block(&self) -> bool {
        !self.reader.buffer().trim_ascii_start().contains(&b'\n')
    }

    /// Where the latest line stands.
    pub fn place(&self) -> String {
        format!("{}, line {}", self.name, self.number)
    }

    /// A blank line gives nothing.
    fn parse(&mut self) -> Result<Option<InputLine>> {
        let line = self.line.as_slice();
        ensure!((line.len() as u64) < MAX_LINE_BYTES, "a line may be at most {} MiB", MAX_LINE_BYTES >> 20);
        let line = json::without_byte_order_mark(line);
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        if line.trim_ascii().is_empty() {
            return Ok(None);
        }
        let (topic, value) = match (&self.bare, self.parser.read(line)) {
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
