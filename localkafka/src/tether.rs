use std::{
    io,
    os::unix::process::CommandExt,
    path::Path,
    process::{Child, Command, ExitStatus, Stdio},
    thread,
    time::{Duration, Instant},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use tempfile::TempDir;

/// A child process that is killed when this value is dropped or this process ends, even by SIGKILL.
///
/// The child shares a new process group with a shell that waits for the end of a pipe, whose other end only this
/// process holds. The group also keeps a terminal's Ctrl-C from the child, so that its parent can stop things in order.
pub struct Tethered {
    child: Child,
    watchdog: Child,
}

impl Tethered {
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        let mut watchdog = after_our_end("kill -s KILL 0").spawn()?;
        match command.process_group(watchdog.id() as i32).stdin(Stdio::null()).spawn() {
            Ok(child) => Ok(Self { child, watchdog }),
            Err(error) => watchdog.wait().and(Err(error)),
        }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// `None` while the child runs.
    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().ok().flatten()
    }

    /// Does nothing once the child has ended, as its id may by then be another process's.
    pub fn signal(&mut self, signal: Signal) {
        if self.exit_status().is_none() {
            let _ = kill(Pid::from_raw(self.pid() as i32), signal);
        }
    }

    /// `None` if the child still runs after `patience`.
    pub fn wait(&mut self, patience: Duration) -> Option<ExitStatus> {
        let deadline = Instant::now() + patience;
        while self.exit_status().is_none() && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(20));
        }
        self.exit_status()
    }

    /// Sends SIGTERM, and SIGKILL after `patience`, in which case it gives `None`.
    pub fn terminate(mut self, patience: Duration) -> Option<ExitStatus> {
        self.signal(Signal::SIGTERM);
        self.wait(patience)
    }
}

impl Drop for Tethered {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        // Waiting closes the watchdog's pipe first.
        let _ = self.watchdog.wait();
    }
}

/// A temporary folder that is removed even if this process is killed, or ends without dropping it.
pub(crate) struct Scratch {
    folder: TempDir,
    sweeper: Child,
}

impl Scratch {
    pub fn new() -> io::Result<Self> {
        let folder = TempDir::with_prefix("millrace-kafka-")?;
        // The pause lets the processes that write there die first.
        let sweeper = after_our_end(r#"sleep 1; rm -rf -- "$0""#).arg(folder.path()).spawn()?;
        Ok(Self { folder, sweeper })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = self.sweeper.kill();
        let _ = self.sweeper.wait();
    }
}

/// A shell, leading a process group of its own, that runs `script` once its standard input is closed.
fn after_our_end(script: &str) -> Command {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", &format!("trap '' HUP; read -r line; {script}")]);
    shell.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    shell
}
