//! [`ClusterState`] as Raft's state machine: in memory, rebuilt at start from the last snapshot and the log.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures::{Stream, TryStreamExt};
use openraft::storage::{EntryResponder, RaftStateMachine};
use openraft::type_config::alias::{LogIdOf, SnapshotMetaOf, SnapshotOf, StoredMembershipOf};
use openraft::{EntryPayload, RaftSnapshotBuilder, Snapshot, StoredMembership};
use parking_lot::Mutex;
use tokio::sync::watch;

use super::{Types, blocking, journal};
use crate::state::ClusterState;

type Meta = SnapshotMetaOf<Types>;
type Saved = (Meta, Arc<ClusterState>);

pub struct StateMachine {
    applied: Meta,
    state: watch::Sender<Arc<ClusterState>>,
    snapshots: Snapshots,
}

/// The newest snapshot, on disk and in memory.
#[derive(Clone)]
struct Snapshots {
    path: PathBuf,
    newest: Arc<Mutex<Option<Saved>>>,
}

impl Snapshots {
    /// A snapshot that was built while a later one was installed is not kept.
    async fn save(&self, snapshot: Saved) -> io::Result<()> {
        let Self { path, newest } = self.clone();
        blocking(move || {
            let mut newest = newest.lock();
            if newest.as_ref().is_none_or(|(meta, _)| meta.last_log_id <= snapshot.0.last_log_id) {
                journal::save(&path, &snapshot)?;
                *newest = Some(snapshot);
            }
            Ok(())
        })
        .await
    }
}

impl StateMachine {
    pub fn open(folder: &Path) -> io::Result<Self> {
        let path = folder.join("snapshot");
        let saved: Option<Saved> = journal::load(&path)?;
        let (applied, state) = saved.clone().unwrap_or_default();
        let snapshots = Snapshots { path, newest: Arc::new(Mutex::new(saved)) };
        Ok(Self { applied, state: watch::Sender::new(state), snapshots })
    }

    pub fn subscribe(&self) -> watch::Receiver<Arc<ClusterState>> {
        self.state.subscribe()
    }
}

impl RaftStateMachine<Types> for StateMachine {
    type SnapshotData = Arc<ClusterState>;
    type SnapshotBuilder = SnapshotBuilder;

    async fn applied_state(&mut self) -> io::Result<(Option<LogIdOf<Types>>, StoredMembershipOf<Types>)> {
        Ok((self.applied.last_log_id, self.applied.last_membership.clone()))
    }

    async fn apply<S>(&mut self, mut entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        while let Some((entry, responder)) = entries.try_next().await? {
            self.applied.last_log_id = Some(entry.log_id);
            let mut commands = Vec::new();
            match entry.payload {
                EntryPayload::Blank => {}
                EntryPayload::Normal(proposal) => commands = proposal.0,
                EntryPayload::Membership(membership) => {
                    self.applied.last_membership = StoredMembership::new(Some(entry.log_id), membership);
                }
            }
            let mut outcome = Ok(());
            self.state.send_modify(|state| outcome = Arc::make_mut(state).apply(entry.log_id.index, commands));
            if let Some(responder) = responder {
                responder.send(outcome);
            }
        }
        Ok(())
    }

    async fn get_snapshot_builder(&mut self) -> SnapshotBuilder {
        SnapshotBuilder { snapshot: (self.applied.clone(), self.state.borrow().clone()), into: self.snapshots.clone() }
    }

    async fn install_snapshot(&mut self, meta: &Meta, state: Arc<ClusterState>) -> io::Result<()> {
        self.snapshots.save((meta.clone(), state.clone())).await?;
        self.applied = meta.clone();
        self.state.send_replace(state);
        Ok(())
    }

    async fn get_current_snapshot(&mut self) -> io::Result<Option<SnapshotOf<Types, Arc<ClusterState>>>> {
        Ok(self.snapshots.newest.lock().clone().map(|(meta, snapshot)| Snapshot { meta, snapshot }))
    }
}

pub struct SnapshotBuilder {
    snapshot: Saved,
    into: Snapshots,
}

impl RaftSnapshotBuilder<Types> for SnapshotBuilder {
    type SnapshotData = Arc<ClusterState>;

    async fn build_snapshot(&mut self) -> io::Result<SnapshotOf<Types, Arc<ClusterState>>> {
        self.into.save(self.snapshot.clone()).await?;
        let (meta, snapshot) = self.snapshot.clone();
        Ok(Snapshot { meta, snapshot })
    }
}
