//! `millrace run`.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use millrace_engine::files::Player;
use millrace_engine::{DropReason, NodeCounts};

use crate::files::read_topology;
use crate::input::{BUFFER_BYTES, Input};
use crate::offline::Offline;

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
    let (driver, warnings) = args.offline.load()?.driver(&document)?;
    if !warnings.is_empty() {
        eprintln!("{}\n", document.render(&warnings));
    }
    let inputs =
        args.input.iter().map(|input| Input::open(input, &driver.plan().topology)).collect::<Result<Vec<_>>>()?;
    let (mut player, mut out) = (Player::new(driver), BufWriter::with_capacity(BUFFER_BYTES, io::stdout().lock()));
    let outcome = inputs.into_iter().try_for_each(|input| play(input, &mut player, &mut out));
    out.flush()?;
    report_drops(player.driver.counts());
    outcome.map(|()| ExitCode::SUCCESS)
}

fn play(mut input: Input, player: &mut Player, out: &mut impl Write) -> Result<()> {
    let mut printed = Vec::new();
    while let Some(line) = input.next_line()? {
        let played = player.play(&line);
        printed.clear();
        for record in player.take_output() {
            record.write(&mut printed);
            printed.push(b'\n');
        }
        out.write_all(&printed)?;
        played.with_context(|| input.place())?;
        // Whoever feeds a pipe line by line sees each result before the next line is needed.
        if input.may_block() {
            out.flush()?;
        }
    }
    Ok(())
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
