use std::{
    io,
    os::unix::process::CommandExt,
    process::{Child, Command, ExitStatus, Stdio},
    thread,
    time::{Duration, Instant},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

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
        let mut watchdog = Command::new("/bin/sh")
            .args(["-c", "trap '' HUP; read -r line; kill -s KILL 0"])
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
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
