//! A file that holds disk space back for the control log, so that stores which fill the disk do not end the node.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

const BYTES: u64 = 8 << 20;
/// Small, since whatever filled the disk may take what the log does not.
const STEP_BYTES: u64 = 64 << 10;

fn beside(path: &Path) -> io::Result<File> {
    File::options().append(true).create(true).open(path.with_file_name("reserve"))
}

/// Makes the reserve whole, if the disk has room for all of it.
pub fn fill(path: &Path) -> io::Result<()> {
    let mut reserve = beside(path)?;
    let held = reserve.metadata()?.len();
    match io::copy(&mut io::repeat(0).take(BYTES.saturating_sub(held)), &mut reserve) {
        Ok(_) => Ok(()),
        Err(_) => reserve.set_len(held),
    }
}

/// Repeats a write to `path` that finds the disk full, each time with more of the reserve given up.
pub fn draw_on(path: &Path, mut write: impl FnMut() -> io::Result<()>) -> io::Result<()> {
    loop {
        let error = match write() {
            Err(error) if matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded) => error,
            outcome => return outcome,
        };
        let reserve = beside(path)?;
        match reserve.metadata()?.len() {
            0 => {
                let message = format!("cannot write {}: {error}. Free some space, then start again", path.display());
                return Err(io::Error::new(error.kind(), message));
            }
            held => reserve.set_len(held.saturating_sub(STEP_BYTES))?,
        }
    }
}
