//! `millrace serve`.

use std::process::ExitCode;

use anyhow::{Result, bail};
pub use millrace_config::SettingsArgs as Args;

pub fn run(args: Args) -> Result<ExitCode> {
    let settings = args.load()?;
    bail!("this build has no node to serve on {}", settings.listen)
}
