use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

use millrace_coordinator::raft::{LogStore, Proposal, StateMachine, Types};
use millrace_coordinator::state::{ClusterState, Command, Refusal};
use openraft::storage::{RaftLogStorage, RaftLogStorageExt};
use openraft::testing::log::{ApplicationStoreBuilder, ApplicationSuite, StoreBuilder, Suite};
use openraft::testing::{blank_ent, log_id};
use openraft::type_config::alias::EntryOf;
use openraft::{EntryPayload, RaftLogReader, StorageError, Vote};
use tempfile::TempDir;

use crate::fixtures::{deployment, found};

struct Stores;

impl StoreBuilder<Types, LogStore, StateMachine, TempDir> for Stores {
    async fn build(&self) -> Result<(TempDir, LogStore, StateMachine), StorageError<Types>> {
        let folder = TempDir::new().unwrap();
        let (log, machine) = (LogStore::open(folder.path()).unwrap(), StateMachine::open(folder.path()).unwrap());
        Ok((folder, log, machine))
    }
}

fn commands() -> impl Iterator<Item = (u64, Command)> {
    let create = |name, incarnation| Command::Create { deployment: deployment(name, incarnation, 2), now_ms: 0 };
    (0..).zip([create("a", "w"), found(), create("a", "x"), create("a", "y"), create("b", "z")])
}

impl ApplicationStoreBuilder<Types, LogStore, StateMachine, TempDir> for Stores {
    type State = Arc<ClusterState>;

    fn entries(&self) -> Vec<EntryOf<Types>> {
        let entry = |(index, command)| EntryOf::<Types> {
            log_id: log_id::<Types>(1, 1, index),
            payload: EntryPayload::Normal(Proposal(vec![command])),
        };
        commands().map(entry).collect()
    }

    fn expected_responses(&self) -> Vec<Result<(), Refusal>> {
        vec![Err(Refusal::NotFounded), Ok(()), Ok(()), Err(Refusal::Exists("a".into())), Ok(())]
    }

    fn expected_state(&self) -> Self::State {
        let mut state = ClusterState::default();
        commands().for_each(|(index, command)| drop(state.apply(index, vec![command])));
        Arc::new(state)
    }

    async fn read_state(&self, machine: &mut StateMachine) -> io::Result<Self::State> {
        Ok(machine.subscribe().borrow().clone())
    }
}

#[tokio::test]
async fn passes_openrafts_storage_suite() {
    Suite::test_all(Stores).await.unwrap();
}

#[tokio::test]
async fn passes_openrafts_application_suite() {
    ApplicationSuite::test_all(&Stores).await.unwrap();
}

async fn append(log: &mut LogStore, term: u64, indexes: std::ops::Range<u64>) {
    log.blocking_append(indexes.map(|index| blank_ent::<Types>(term, 1, index))).await.unwrap();
}

async fn indexes(folder: &Path) -> Vec<(u64, u64)> {
    let entries = LogStore::open(folder).unwrap().try_get_log_entries(..).await.unwrap();
    entries.iter().map(|entry| (entry.log_id.leader_id.term, entry.log_id.index)).collect()
}

#[tokio::test]
async fn everything_is_there_after_a_restart() {
    let folder = TempDir::new().unwrap();
    let mut log = LogStore::open(folder.path()).unwrap();
    log.save_vote(&Vote::new(2, 1)).await.unwrap();
    append(&mut log, 1, 0..6).await;
    log.save_committed(Some(log_id::<Types>(1, 1, 2))).await.unwrap();
    log.purge(log_id::<Types>(1, 1, 1)).await.unwrap();
    log.truncate_after(Some(log_id::<Types>(1, 1, 3))).await.unwrap();
    append(&mut log, 2, 4..5).await;

    assert_eq!(indexes(folder.path()).await, [(1, 2), (1, 3), (2, 4)]);
    let mut log = LogStore::open(folder.path()).unwrap();
    assert_eq!(log.read_vote().await.unwrap(), Some(Vote::new(2, 1)));
    assert_eq!(log.read_committed().await.unwrap(), Some(log_id::<Types>(1, 1, 2)));
    assert_eq!(log.get_log_state().await.unwrap().last_purged_log_id, Some(log_id::<Types>(1, 1, 1)));
}

#[tokio::test]
async fn a_write_cut_short_anywhere_is_dropped_and_earlier_damage_is_refused() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("log");
    let mut log = LogStore::open(folder.path()).unwrap();
    append(&mut log, 1, 0..1).await;
    let first = fs::read(&path).unwrap().len();
    append(&mut log, 1, 1..2).await;
    let whole = fs::read(&path).unwrap();

    for cut in first..whole.len() {
        fs::write(&path, &whole[..cut]).unwrap();
        append(&mut LogStore::open(folder.path()).unwrap(), 2, 1..2).await;
        assert_eq!(indexes(folder.path()).await, [(1, 0), (2, 1)]);
    }
    for byte in 0..first {
        let mut damaged = whole.clone();
        damaged[byte] ^= 0x10;
        fs::write(&path, damaged).unwrap();
        assert!(LogStore::open(folder.path()).err().unwrap().to_string().contains("is damaged at byte 0"));
    }
}
