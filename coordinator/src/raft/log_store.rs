//! The Raft log and vote: held in memory, and journalled to one file that is rewritten at each purge.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::io;
use std::ops::RangeBounds;
use std::path::Path;
use std::sync::Arc;

use openraft::storage::{IOFlushed, RaftLogStorage};
use openraft::type_config::alias::{EntryOf, LogIdOf, VoteOf};
use openraft::{LogState, RaftLogReader};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::journal::Journal;
use super::{Types, blocking};

#[derive(Clone, Serialize, Deserialize)]
enum Record {
    Vote(VoteOf<Types>),
    Committed(Option<LogIdOf<Types>>),
    Entry(EntryOf<Types>),
    TruncateFrom(u64),
    Purged(LogIdOf<Types>),
}

#[derive(Default)]
struct Log {
    vote: Option<VoteOf<Types>>,
    committed: Option<LogIdOf<Types>>,
    purged: Option<LogIdOf<Types>>,
    entries: BTreeMap<u64, EntryOf<Types>>,
}

impl Log {
    fn apply(&mut self, record: Record) {
        match record {
            Record::Vote(vote) => self.vote = Some(vote),
            Record::Committed(committed) => self.committed = committed,
            Record::Entry(entry) => drop(self.entries.insert(entry.log_id.index, entry)),
            Record::TruncateFrom(index) => drop(self.entries.split_off(&index)),
            Record::Purged(last) => {
                (self.entries, self.purged) = (self.entries.split_off(&(last.index + 1)), Some(last))
            }
        }
    }

    fn records(&self) -> Vec<Record> {
        let head = [self.vote.map(Record::Vote), self.purged.map(Record::Purged)].into_iter().flatten();
        head.chain(self.entries.values().cloned().map(Record::Entry))
            .chain([Record::Committed(self.committed)])
            .collect()
    }
}

#[derive(Clone)]
pub struct LogStore {
    log: Arc<Mutex<Log>>,
    journal: Arc<Mutex<Journal>>,
}

impl LogStore {
    pub fn open(folder: &Path) -> io::Result<Self> {
        let (journal, records) = Journal::open(&folder.join("log"))?;
        let mut log = Log::default();
        records.into_iter().for_each(|record| log.apply(record));
        Ok(Self { log: Arc::new(Mutex::new(log)), journal: Arc::new(Mutex::new(journal)) })
    }

    async fn write(&self, records: Vec<Record>) -> io::Result<()> {
        let store = self.clone();
        blocking(move || {
            let mut journal = store.journal.lock();
            journal.append(&records)?;
            journal.sync()?;
            let mut log = store.log.lock();
            records.into_iter().for_each(|record| log.apply(record));
            Ok(())
        })
        .await
    }
}

impl RaftLogReader<Types> for LogStore {
    async fn try_get_log_entries<R>(&mut self, range: R) -> io::Result<Vec<EntryOf<Types>>>
    where
        R: RangeBounds<u64> + Clone + Debug + Send,
    {
        let log = self.log.lock();
        let from = log.entries.range((range.start_bound(), std::ops::Bound::Unbounded));
        Ok(from.take_while(|(index, _)| range.contains(index)).map(|(_, entry)| entry.clone()).collect())
    }

    async fn read_vote(&mut self) -> io::Result<Option<VoteOf<Types>>> {
        Ok(self.log.lock().vote)
    }
}

impl RaftLogStorage<Types> for LogStore {
    type LogReader = Self;

    async fn get_log_state(&mut self) -> io::Result<LogState<Types>> {
        let log = self.log.lock();
        let last = log.entries.values().next_back().map(|entry| entry.log_id);
        Ok(LogState { last_purged_log_id: log.purged, last_log_id: last.or(log.purged) })
    }

    async fn get_log_reader(&mut self) -> Self {
        self.clone()
    }

    async fn save_vote(&mut self, vote: &VoteOf<Types>) -> io::Result<()> {
        self.write(vec![Record::Vote(*vote)]).await
    }

    /// Not synced: losing it only makes a restarted node wait to hear it from the leader.
    async fn save_committed(&mut self, committed: Option<LogIdOf<Types>>) -> io::Result<()> {
        self.log.lock().committed = committed;
        self.journal.lock().append(&[Record::Committed(committed)])
    }

    async fn read_committed(&mut self) -> io::Result<Option<LogIdOf<Types>>> {
        Ok(self.log.lock().committed)
    }

    async fn append<I>(&mut self, entries: I, callback: IOFlushed<Types>) -> io::Result<()>
    where
        I: IntoIterator<Item = EntryOf<Types>> + Send,
    {
        self.write(entries.into_iter().map(Record::Entry).collect()).await?;
        callback.io_completed(Ok(()));
        Ok(())
    }

    async fn truncate_after(&mut self, last: Option<LogIdOf<Types>>) -> io::Result<()> {
        self.write(vec![Record::TruncateFrom(last.map_or(0, |last| last.index + 1))]).await
    }

    async fn purge(&mut self, last: LogIdOf<Types>) -> io::Result<()> {
        self.log.lock().apply(Record::Purged(last));
        let (records, journal) = (self.log.lock().records(), self.journal.clone());
        blocking(move || journal.lock().rewrite(&records)).await
    }
}
