//! `tail` and `produce`.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read},
    path::PathBuf,
    process::ExitCode,
    thread,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use millrace_api::MAX_BODY_BYTES;
use reqwest::Method;
use serde_json::{Value, json, value::RawValue};

use super::{
    Session,
    output::{items, line, plain},
};

const POLL: Duration = Duration::from_millis(300);
const FOLLOW_PAGE: usize = 1_000;
const BATCH_RECORDS: usize = 5_000;
const BATCH_BYTES: usize = MAX_BODY_BYTES / 4;

#[derive(clap::Args)]
pub struct Formats {
    /// The keys' format, such as string, long or avro
    #[arg(long, value_name = "FORMAT")]
    key_format: Option<String>,

    /// The values' format
    #[arg(long, value_name = "FORMAT")]
    value_format: Option<String>,
}

#[derive(clap::Args)]
pub struct TailArgs {
    topic: String,

    /// How many of the newest records to print
    #[arg(long, short = 'n', default_value_t = 10)]
    limit: usize,

    /// Print every record from the topic's start
    #[arg(long, conflicts_with = "limit")]
    from_start: bool,

    /// Keep printing records as they are committed
    #[arg(long, short)]
    follow: bool,

    /// Only this partition
    #[arg(long)]
    partition: Option<u32>,

    #[command(flatten)]
    formats: Formats,
}

#[derive(clap::Args)]
pub struct ProduceArgs {
    topic: String,

    /// Lines of {"key"?, "value", "timestamp"?, "headers"?} [default: standard input]
    file: Option<PathBuf>,

    /// Each line is a bare value
    #[arg(long)]
    values: bool,

    /// Create the topic, with this many partitions, if it is missing
    #[arg(long, value_name = "PARTITIONS", num_args = 0..=1, require_equals = true, default_missing_value = "1")]
    create: Option<u32>,

    #[command(flatten)]
    formats: Formats,
}

pub fn tail(session: &Session, args: TailArgs) -> Result<ExitCode> {
    let read = |limit: usize, after: Option<&str>| {
        let request = (session.client.request(Method::GET, &["topics", &args.topic, "records"]))
            .query(&[("keyFormat", &args.formats.key_format), ("valueFormat", &args.formats.value_format)])
            .query(&(("limit", limit), ("partition", args.partition), ("after", after)));
        session.client.send(request)
    };
    let mut cursor = "start".to_owned();
    if !args.from_start {
        let page = read(args.limit.max(1), None)?;
        items(&page["items"]).iter().take(args.limit).rev().try_for_each(|record| print(session, record))?;
        cursor = plain(&page["next"]);
    }
    let mut is_behind = args.from_start;
    while is_behind || args.follow {
        if !is_behind {
            thread::sleep(POLL);
        }
        match read(FOLLOW_PAGE, Some(&cursor)) {
            Ok(page) => {
                items(&page["items"]).iter().try_for_each(|record| print(session, record))?;
                (is_behind, cursor) = (!items(&page["items"]).is_empty(), plain(&page["next"]));
            }
            Err(refusal) if args.follow && refusal.is_passing() => {
                eprintln!("{refusal}");
                thread::sleep(POLL * 10);
            }
            Err(refusal) => return Err(refusal.into()),
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn print(session: &Session, record: &Value) -> Result<()> {
    let time = record["timestamp"].as_i64().and_then(|ms| jiff::Timestamp::from_millisecond(ms).ok());
    let time = time.map_or_else(|| record["timestamp"].to_string(), |time| format!("{time:.3}"));
    let [partition, offset, key, value] = ["partition", "offset", "key", "value"].map(|part| plain(&record[part]));
    let problem = record.get("error").map(|error| format!("  ({})", plain(error))).unwrap_or_default();
    session.show(record, || line(format!("{time}  {partition}@{offset}  {key}  {value}{problem}"))).map(drop)
}

pub fn produce(session: &Session, args: ProduceArgs) -> Result<ExitCode> {
    let source: Box<dyn Read> = match args.file.as_ref().filter(|file| file.as_os_str() != "-") {
        Some(file) => Box::new(File::open(file).with_context(|| format!("cannot read {}", file.display()))?),
        None => Box::new(io::stdin()),
    };
    if let Some(partitions) = args.create {
        let request = session.client.request(Method::POST, &["topics"]);
        match session.client.send(request.json(&json!({"name": args.topic, "partitions": partitions}))) {
            Err(refusal) if refusal.status != Some(reqwest::StatusCode::CONFLICT) => return Err(refusal.into()),
            _ => {}
        }
    }
    let mut lines = Lines { input: BufReader::with_capacity(BATCH_BYTES, source), number: 0 };
    let mut written = 0;
    let copied = (|| loop {
        let batch = lines.batch(args.values)?;
        if batch.is_empty() {
            return anyhow::Ok(());
        }
        // Records are passed on as text, so that numbers keep their digits.
        let (key_format, value_format) = (json!(args.formats.key_format), json!(args.formats.value_format));
        let body =
            format!(r#"{{"keyFormat":{key_format},"valueFormat":{value_format},"records":[{}]}}"#, batch.join(","));
        let request = session.client.request(Method::POST, &["topics", &args.topic, "records"]);
        session.client.send(request.header("Content-Type", "application/json").body(body))?;
        written += batch.len();
    })();
    copied.with_context(|| format!("stopped after writing {written} records"))?;
    session
        .show(&json!({"topic": args.topic, "written": written}), || line(format!("{}: {written} written", args.topic)))
}

struct Lines {
    input: BufReader<Box<dyn Read>>,
    number: usize,
}

impl Lines {
    /// The records that can be had without waiting, so that a typed line goes at once. Empty at the end.
    fn batch(&mut self, bare_values: bool) -> Result<Vec<String>> {
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while batch.is_empty()
            || (!self.input.buffer().is_empty() && batch.len() < BATCH_RECORDS && bytes < BATCH_BYTES)
        {
            self.number += 1;
            let mut text = String::new();
            let read = self.input.by_ref().take(MAX_BODY_BYTES as u64).read_line(&mut text);
            if read.with_context(|| format!("cannot read line {}", self.number))? == 0 {
                break;
            }
            ensure!(text.len() < MAX_BODY_BYTES, "line {} is longer than {} MiB", self.number, MAX_BODY_BYTES >> 20);
            let text = text.trim_start_matches('\u{feff}').trim();
            if !text.is_empty() {
                serde_json::from_str::<&RawValue>(text).with_context(|| format!("line {} is not JSON", self.number))?;
                batch.push(if bare_values { format!(r#"{{"value":{text}}}"#) } else { text.to_owned() });
                bytes += text.len();
            }
        }
        Ok(batch)
    }
}
