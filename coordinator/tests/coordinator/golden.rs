//! Files that format version 1 wrote, which every later release must open. `WRITE_GOLDEN=1` writes them anew.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use millrace_coordinator::backup::{Entries, Mirror};
use millrace_coordinator::raft::{LogStore, Proposal, StateMachine, Types, journal};
use millrace_coordinator::state::{ClusterState, Command, Drain, EditKind};
use millrace_protocol::{Epoch, OffsetMove, SourceTopic};
use openraft::storage::{RaftLogStorageExt, RaftStateMachine};
use openraft::testing::log_id;
use openraft::type_config::alias::EntryOf;
use openraft::{EntryPayload, RaftLogReader};

use crate::backup::busy_state;
use crate::fixtures::revised;

#[tokio::test]
async fn the_log_the_snapshot_and_the_control_topic_still_open() {
    let mut state = busy_state();
    let mut next = revised(&state.topologies["a"].spec.deployment);
    let starts = [("in".to_owned(), vec![7])].into();
    let draft = Arc::make_mut(&mut next);
    draft
        .sources
        .insert("t".into(), SourceTopic { partitions: 1, topic_id: "id".into(), misplaced_keys: true, starts });
    draft.moves.push(OffsetMove { topic: "t".into(), partition: 0, offset: 9, at: Epoch { generation: 1, index: 1 } });
    let kind = EditKind::Version { now_ms: 5, drain: Some(Drain::Required), fresh_sources: vec!["in".into()] };
    let commands = vec![Command::Edit { next, kind }];
    state.apply(2, commands.clone()).unwrap();
    let entry =
        EntryOf::<Types> { log_id: log_id::<Types>(1, 1, 2), payload: EntryPayload::Normal(Proposal(commands)) };

    let (golden, scratch) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/golden"), tempfile::tempdir().unwrap());
    let copy = |from: &Path, to: &Path| {
        ["log", "snapshot", "control"].map(|name| fs::copy(from.join(name), to.join(name)).unwrap())
    };
    let folder = scratch.path();
    if std::env::var_os("WRITE_GOLDEN").is_some() {
        LogStore::open(folder).unwrap().blocking_append([entry.clone()]).await.unwrap();
        StateMachine::open(folder)
            .unwrap()
            .install_snapshot(&Default::default(), Arc::new(state.clone()))
            .await
            .unwrap();
        let changes = Mirror::open(Entries::new(), &state, 1, 1, false).unwrap().catch_up(&state);
        let entries: Entries = changes.into_iter().map(|(key, value)| (key, value.unwrap())).collect();
        journal::save(&folder.join("control"), &entries).unwrap();
        copy(folder, &golden);
    }
    copy(&golden, folder);

    assert_eq!(LogStore::open(folder).unwrap().try_get_log_entries(..).await.unwrap(), [entry]);
    assert_eq!(**StateMachine::open(folder).unwrap().subscribe().borrow(), state);
    let entries = journal::load(&folder.join("control")).unwrap().unwrap();
    let backup = Mirror::open(entries, &ClusterState::default(), 2, 1, true).unwrap().backup().unwrap();
    assert!(backup.topologies.iter().eq(state.topologies.values().map(|topology| &topology.spec)));
    assert_eq!((backup.lanes.len(), backup.code), (1, state.code));
}
