//! Real Raft nodes in one process, joined by a switchboard that can unplug them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use millrace_coordinator::leader::RaftChange;
use millrace_coordinator::raft::{Consensus, Message, SNAPSHOT_EVERY, Transport};
use millrace_coordinator::state::Command;
use millrace_coordinator::{NodeId, wire};
use parking_lot::Mutex;
use tempfile::TempDir;

use crate::fixtures::{deployment, found};

type Switchboard = Arc<Mutex<BTreeMap<NodeId, Consensus>>>;

#[derive(Clone)]
struct Line(NodeId, Switchboard);

impl Transport for Line {
    async fn send(&self, to: NodeId, message: Message, _: Duration) -> Result<Vec<u8>, String> {
        let plugged = self.1.lock().clone();
        let target = plugged.get(&self.0).and(plugged.get(&to)).ok_or("unplugged")?;
        target.handle(wire::decode(&wire::encode(&message)).unwrap()).await
    }
}

async fn start(id: NodeId, folder: &TempDir, board: &Switchboard) -> Consensus {
    let node = Consensus::open(id, folder.path(), Line(id, board.clone())).await.unwrap();
    board.lock().insert(id, node.clone());
    node
}

async fn eventually(condition: impl Fn() -> bool) {
    let wait = async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), wait).await.unwrap();
}

#[tokio::test]
async fn a_late_joiner_gets_a_snapshot_and_a_restart_keeps_the_state() {
    let (board, folders) = (Switchboard::default(), [(); 2].map(|()| TempDir::new().unwrap()));
    let first = start(1, &folders[0], &board).await;
    first.found().await.unwrap();
    eventually(|| first.leads_a_quorum()).await;
    first.propose(vec![found(), Command::Create { deployment: deployment("a", "x", 2), now_ms: 0 }]).await.unwrap();
    let log_bytes = || folders[0].path().join("log").metadata().unwrap().len();
    futures::future::try_join_all((0..SNAPSHOT_EVERY * 9 / 10).map(|_| first.propose(Vec::new()))).await.unwrap();
    let untruncated = log_bytes();
    futures::future::try_join_all((0..SNAPSHOT_EVERY / 5).map(|_| first.propose(Vec::new()))).await.unwrap();
    eventually(|| log_bytes() < untruncated / 2).await;

    let second = start(2, &folders[1], &board).await;
    first.change(RaftChange::AddLearners([2].into())).await.unwrap();
    eventually(|| second.state() == first.state()).await;
    assert!(folders[1].path().join("snapshot").exists());

    second.shutdown().await;
    let alone = start(2, &folders[1], &Switchboard::default()).await;
    assert_eq!(alone.state(), first.state());
}

#[tokio::test]
async fn a_node_that_is_cut_off_raises_no_term_and_a_majority_elects() {
    let (board, folders) = (Switchboard::default(), [(); 3].map(|()| TempDir::new().unwrap()));
    let mut nodes = Vec::new();
    for (id, folder) in (1..).zip(&folders) {
        nodes.push(start(id, folder, &board).await);
    }
    nodes[0].found().await.unwrap();
    eventually(|| nodes[0].leads_a_quorum()).await;
    nodes[0].change(RaftChange::AddLearners([2, 3].into())).await.unwrap();
    nodes[0].change(RaftChange::SetVoters([1, 2, 3].into())).await.unwrap();
    eventually(|| nodes.iter().all(|node| node.view().voters.len() == 3 && !node.view().is_joint)).await;

    board.lock().remove(&3);
    let term = nodes[2].leadership().term;
    tokio::time::sleep(Duration::from_secs(3)).await;
    assert_eq!(nodes[2].leadership().term, term);

    board.lock().insert(3, nodes[2].clone());
    board.lock().remove(&1);
    eventually(|| !nodes[0].leads_a_quorum() && nodes[1..].iter().any(Consensus::leads_a_quorum)).await;
}
