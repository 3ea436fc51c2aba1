//! Files of checksummed records that survive a crash at any point.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::reserve;
use crate::wire;

/// A record's length, the length's checksum, and the record's checksum.
const HEADER_BYTES: usize = 12;

pub struct Journal {
    path: PathBuf,
    file: File,
}

impl Journal {
    /// Reads every record. A damaged end is a write that a crash cut short, and is dropped; other damage is an error.
    pub fn open<T: DeserializeOwned>(path: &Path) -> io::Result<(Self, Vec<T>)> {
        let file = File::options().append(true).create(true).open(path)?;
        let bytes = fs::read(path)?;
        let (mut records, mut end) = (Vec::new(), 0);
        while let Some(record) = unframe(&bytes[end..]) {
            records.push(wire::decode(record)?);
            end += HEADER_BYTES + record.len();
        }
        if (end..bytes.len()).any(|start| unframe(&bytes[start..]).is_some()) {
            return Err(damaged(path, end));
        }
        file.set_len(end as u64)?;
        if bytes.is_empty() {
            sync_parent(path)?;
        }
        Ok((Self { path: path.to_owned(), file }, records))
    }

    pub fn append(&mut self, records: &[impl Serialize]) -> io::Result<()> {
        let (bytes, end) = (frames(records), self.file.metadata()?.len());
        reserve::draw_on(&self.path, || {
            self.file.write_all(&bytes).or_else(|error| self.file.set_len(end).and(Err(error)))
        })
    }

    pub fn sync(&self) -> io::Result<()> {
        self.file.sync_data()?;
        reserve::fill(&self.path)
    }

    pub fn rewrite(&mut self, records: &[impl Serialize]) -> io::Result<()> {
        replace(&self.path, &frames(records))?;
        self.file = File::options().append(true).open(&self.path)?;
        Ok(())
    }
}

/// Replaces a file with one record, durably and all at once.
pub fn save(path: &Path, record: &impl Serialize) -> io::Result<()> {
    replace(path, &frames(&[record]))
}

/// Reads what [`save`] wrote.
pub fn load<T: DeserializeOwned>(path: &Path) -> io::Result<Option<T>> {
    match fs::read(path) {
        Ok(bytes) => wire::decode(unframe(&bytes).ok_or_else(|| damaged(path, 0))?).map(Some),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let draft = path.with_extension("new");
    reserve::draw_on(path, || {
        let mut file = File::create(&draft)?;
        file.write_all(bytes)?;
        file.sync_data()
    })?;
    fs::rename(draft, path)?;
    sync_parent(path)
}

fn sync_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), |folder| File::open(folder)?.sync_all())
}

fn damaged(path: &Path, at: usize) -> io::Error {
    let message = format!(
        "{} is damaged at byte {at}. Empty the data folder, then start with --join HOST:PORT, or with --recover if no \
         other node is left",
        path.display()
    );
    io::Error::new(io::ErrorKind::InvalidData, message)
}

fn frames(records: &[impl Serialize]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for record in records.iter().map(wire::encode) {
        let length = (record.len() as u32).to_le_bytes();
        bytes.extend([length, checksum(&length), checksum(&record)].as_flattened());
        bytes.extend(record);
    }
    bytes
}

fn unframe(bytes: &[u8]) -> Option<&[u8]> {
    let (length, rest) = bytes.split_first_chunk::<4>()?;
    let (record_sum, rest) = rest.strip_prefix(&checksum(length))?.split_first_chunk::<4>()?;
    rest.get(..u32::from_le_bytes(*length) as usize).filter(|record| checksum(record) == *record_sum)
}

fn checksum(bytes: &[u8]) -> [u8; 4] {
    crc32fast::hash(bytes).to_le_bytes()
}
