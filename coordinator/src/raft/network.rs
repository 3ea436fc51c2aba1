//! Raft's calls as one message type, which the node carries.

use std::sync::Arc;
use std::time::Duration;

use openraft::errors::{RPCError, ReplicationClosed, StreamingError, Unreachable};
use openraft::network::RPCOption;
use openraft::raft::{
    AppendEntriesRequest, AppendResult, SnapshotResponse, StreamAppendError, TransferLeaderRequest,
    TransferLeaderResponse, VoteRequest, VoteResponse,
};
use openraft::type_config::alias::{LogIdOf, SnapshotMetaOf, SnapshotOf, VoteOf};
use openraft::{EmptyNode, RaftNetworkFactory, RaftNetworkV2, Snapshot};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Consensus, Types};
use crate::state::ClusterState;
use crate::{NodeId, wire};

/// Raft's own deadline for entries is one heartbeat, which is too short for one that holds a function module.
const ENTRIES_TIMEOUT: Duration = Duration::from_secs(10);
const CALL_TIMEOUT: Duration = Duration::from_secs(1);

/// Brings a message to [`Consensus::handle`] on another node, and its answer back.
pub trait Transport: Clone + Send + Sync + 'static {
    fn send(
        &self,
        to: NodeId,
        message: Message,
        timeout: Duration,
    ) -> impl Future<Output = Result<Vec<u8>, String>> + Send;
}

#[derive(Serialize, Deserialize)]
pub struct Message(Call);

#[derive(Serialize, Deserialize)]
enum Call {
    Append(AppendEntriesRequest<Types>),
    Vote(VoteRequest<Types>),
    PreVote(VoteRequest<Types>),
    Snapshot(VoteOf<Types>, SnapshotMetaOf<Types>, Arc<ClusterState>),
    TransferLeader(TransferLeaderRequest<Types>),
}

type Appended = Result<Option<LogIdOf<Types>>, StreamAppendError<Types>>;

impl Consensus {
    pub async fn handle(&self, message: Message) -> Result<Vec<u8>, String> {
        fn answer(result: Result<impl Serialize, impl ToString>) -> Result<Vec<u8>, String> {
            result.map(|answer| wire::encode(&answer)).map_err(|error| error.to_string())
        }
        let raft = &self.raft;
        match message.0 {
            Call::Append(request) => {
                answer(raft.append_entries(request).await.map(|result| -> Appended { result.map_err(Into::into) }))
            }
            Call::Vote(request) => answer(raft.vote(request).await),
            Call::PreVote(request) => answer(raft.pre_vote(request).await),
            Call::Snapshot(vote, meta, snapshot) => {
                answer(raft.install_full_snapshot(vote, Snapshot { meta, snapshot }).await)
            }
            Call::TransferLeader(request) => answer(raft.handle_transfer_leader(request).await),
        }
    }
}

pub(super) struct Network<T>(pub T);

impl<T: Transport> RaftNetworkFactory<Types> for Network<T> {
    type Network = Link<T>;

    async fn new_client(&mut self, to: NodeId, _: &EmptyNode) -> Link<T> {
        Link { transport: self.0.clone(), to }
    }
}

pub(super) struct Link<T> {
    transport: T,
    to: NodeId,
}

impl<T: Transport> Link<T> {
    async fn call<A: DeserializeOwned>(&self, call: Call, timeout: Duration) -> Result<A, Unreachable<Types>> {
        let answer = self.transport.send(self.to, Message(call), timeout).await.map_err(Unreachable::from_string)?;
        wire::decode(&answer).map_err(Unreachable::from_string)
    }
}

type Answer<A> = Result<A, RPCError<Types>>;

impl<T: Transport> RaftNetworkV2<Types> for Link<T> {
    type SnapshotData = Arc<ClusterState>;

    async fn append_entries(
        &mut self,
        request: AppendEntriesRequest<Types>,
        _: RPCOption,
    ) -> Answer<AppendResult<Types>> {
        let timeout = if request.entries.is_empty() { CALL_TIMEOUT } else { ENTRIES_TIMEOUT };
        Ok(self.call::<Appended>(Call::Append(request), timeout).await?.map_err(Into::into))
    }

    async fn vote(&mut self, request: VoteRequest<Types>, _: RPCOption) -> Answer<VoteResponse<Types>> {
        Ok(self.call(Call::Vote(request), CALL_TIMEOUT).await?)
    }

    async fn pre_vote(&mut self, request: VoteRequest<Types>, _: RPCOption) -> Answer<VoteResponse<Types>> {
        Ok(self.call(Call::PreVote(request), CALL_TIMEOUT).await?)
    }

    async fn transfer_leader(
        &mut self,
        request: TransferLeaderRequest<Types>,
        _: RPCOption,
    ) -> Answer<TransferLeaderResponse<Types>> {
        Ok(self.call(Call::TransferLeader(request), CALL_TIMEOUT).await?)
    }

    async fn full_snapshot(
        &mut self,
        vote: VoteOf<Types>,
        snapshot: SnapshotOf<Types, Arc<ClusterState>>,
        cancel: impl Future<Output = ReplicationClosed> + Send + 'static,
        option: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        tokio::select! {
            answer = self.call(Call::Snapshot(vote, snapshot.meta, snapshot.snapshot), option.soft_ttl()) => Ok(answer?),
            closed = cancel => Err(closed.into()),
        }
    }
}
