//! Repartition records. Kafka's cost is per record, so each one packs many entries: records, and marks of event time.
//!
//! A pack is the format version, its writer's partition, and entries. Each entry begins with a byte that tells its
//! kind and a time.

use millrace_statestore::StoreError;

use crate::fault::{Fault, Outcome};
use crate::output::{Output, OutputEntry};
use crate::wire::{self, Decoded};
use crate::{Destination, Placement};

const FORMAT_VERSION: u8 = 1;
const PACK_BYTES: usize = 64 << 10;
const MAX_HEADER_BYTES: usize = 6;
const TIME: u8 = 128;
const UNSETTLED_MARK: u8 = 129;
const SETTLED_MARK: u8 = 130;

/// How far one writer has come. It follows all the records that it accounts for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Mark {
    pub time: i64,
    /// The sum of the source offsets that the writer's output reflects, through all hops.
    pub progress: i64,
    /// Without new source records the writer has nothing more to give, so a reader may pass it.
    pub settled: bool,
}

pub(crate) enum Entry {
    /// To be read by a [`crate::wire::RecordCodec`].
    Record {
        timestamp: i64,
    },
    /// The writer's time for the records that follow.
    Time(i64),
    Mark(Mark),
}

/// Gives the writer's partition, and leaves the entries.
pub(crate) fn read_header(pack: &mut &[u8]) -> Decoded<usize> {
    match wire::take_u8(pack)? {
        FORMAT_VERSION => wire::take_len(pack),
        version => Err(StoreError::Corrupt(format!("its format version is {version}, not {FORMAT_VERSION}"))),
    }
}

/// Moves past a mark, and stays before a record.
#[inline]
pub(crate) fn read_entry(entries: &mut &[u8]) -> Decoded<Entry> {
    let mut rest = *entries;
    let (kind, time) = (wire::take_u8(&mut rest)?, wire::take_i64(&mut rest)?);
    let entry = match kind {
        ..TIME => return Ok(Entry::Record { timestamp: time }),
        TIME => Entry::Time(time),
        _ => Entry::Mark(Mark { time, progress: wire::take_i64(&mut rest)?, settled: kind == SETTLED_MARK }),
    };
    *entries = rest;
    Ok(entry)
}

pub(crate) fn write_time(time: i64, out: &mut Vec<u8>) {
    out.push(TIME);
    wire::put_i64(time, out);
}

pub(crate) fn write_mark(mark: Mark, out: &mut Vec<u8>) {
    out.push(if mark.settled { SETTLED_MARK } else { UNSETTLED_MARK });
    wire::put_i64(mark.time, out);
    wire::put_i64(mark.progress, out);
}

/// The open batch's entries for every partition that the task repartitions to.
pub(crate) struct Packs {
    outlets: Vec<Outlet>,
    /// An outlet and its length before each write that can still be undone.
    undo: Vec<(usize, usize)>,
    bytes: usize,
    max_entry_bytes: usize,
}

struct Outlet {
    repartition: u32,
    partition: u32,
    entries: Vec<u8>,
    /// Where each pack but the first begins.
    cuts: Vec<usize>,
}

impl Packs {
    pub fn new(max_record_bytes: usize) -> Self {
        let max_entry_bytes = max_record_bytes.saturating_sub(MAX_HEADER_BYTES);
        Self { outlets: Vec::new(), undo: Vec::new(), bytes: 0, max_entry_bytes }
    }

    /// Gives the outlet of the repartition's first partition; the others follow it.
    pub fn add_outlets(&mut self, repartition: u32, partitions: u32) -> usize {
        let outlet = |partition| Outlet { repartition, partition, entries: Vec::new(), cuts: Vec::new() };
        self.outlets.extend((0..partitions).map(outlet));
        self.outlets.len() - partitions as usize
    }

    #[inline]
    pub fn append(&mut self, index: usize, write: impl FnOnce(&mut Vec<u8>)) -> Outcome {
        let outlet = &mut self.outlets[index];
        let start = outlet.entries.len();
        self.undo.push((index, start));
        write(&mut outlet.entries);
        let len = outlet.entries.len() - start;
        self.bytes += len;
        if len > self.max_entry_bytes {
            return Err(too_large(len, self.max_entry_bytes));
        }
        let pack_start = outlet.cuts.last().copied().unwrap_or(0);
        if start > pack_start && start + len - pack_start > PACK_BYTES.min(self.max_entry_bytes) {
            outlet.cuts.push(start);
        }
        Ok(())
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    #[inline]
    pub fn writes(&self) -> usize {
        self.undo.len()
    }

    pub fn undo_to(&mut self, writes: usize) {
        for (index, len) in self.undo.drain(writes..).rev() {
            let outlet = &mut self.outlets[index];
            self.bytes -= outlet.entries.len() - len;
            outlet.entries.truncate(len);
            outlet.cuts.pop_if(|cut| *cut >= len);
        }
    }

    #[inline]
    pub fn forget_undo(&mut self) {
        self.undo.clear();
    }

    /// Moves the entries to `output`. The packs carry the wall time, so that retention does not go by event time.
    pub fn seal(&mut self, writer: u32, wall_ms: i64, output: &mut Output) {
        for outlet in self.outlets.iter_mut().filter(|outlet| !outlet.entries.is_empty()) {
            let mut from = 0;
            for to in outlet.cuts.drain(..).chain([outlet.entries.len()]) {
                let start = output.arena.len();
                output.arena.push(FORMAT_VERSION);
                wire::put_len(writer as usize, &mut output.arena);
                output.arena.extend_from_slice(&outlet.entries[from..to]);
                output.entries.push(OutputEntry {
                    destination: Destination::Repartition(outlet.repartition),
                    placement: Placement::Exact(outlet.partition),
                    start,
                    key_len: None,
                    value_len: Some((output.arena.len() - start) as u32),
                    headers_len: 0,
                    timestamp: wall_ms,
                    text_key: false,
                });
                from = to;
            }
            outlet.entries.clear();
        }
        self.bytes = 0;
    }
}

#[cold]
pub(crate) fn too_large(bytes: usize, max_bytes: usize) -> Fault {
    Fault::record(format!(
        "the record would take {bytes} bytes, and at most {max_bytes} can be sent; make it smaller, or raise a \
         sink topic's max.message.bytes and restart the topology"
    ))
}
