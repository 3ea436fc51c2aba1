//! The files that a command is given.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use millrace_topology::{Document, limits::MAX_DOCUMENT_BYTES};
use walkdir::WalkDir;

pub const TOPOLOGY_EXTENSIONS: &[&str] = &["json", "jsonc", "yaml", "yml"];

/// Each path that is a file, and in each folder, at any depth and by name, the visible files with these extensions.
pub fn expand(paths: &[PathBuf], extensions: &[&str]) -> Result<Vec<PathBuf>> {
    let is_visible =
        |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
    let mut files = Vec::new();
    for path in paths {
        for entry in WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_visible) {
            let entry =
                entry.map_err(std::io::Error::from).with_context(|| format!("cannot read {}", path.display()))?;
            let extension = entry.path().extension().unwrap_or_default();
            let is_wanted =
                entry.depth() == 0 || extensions.iter().any(|wanted| extension.eq_ignore_ascii_case(wanted));
            if is_wanted && !entry.file_type().is_dir() {
                files.push(entry.into_path());
            }
        }
    }
    Ok(files)
}

pub fn read_topology(path: &Path) -> Result<Document> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_DOCUMENT_BYTES as u64 + 1).read_to_end(&mut bytes));
    read.with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(
        bytes.len() <= MAX_DOCUMENT_BYTES,
        "{}: a topology may be at most {} MiB",
        path.display(),
        MAX_DOCUMENT_BYTES >> 20
    );
    Ok(Document::parse(path, &bytes)?)
}
