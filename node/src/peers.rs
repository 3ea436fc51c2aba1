//! Calls between nodes: one route, carrying one message type.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::StatusCode;
use axum::routing::post;
use millrace_coordinator::leader::Heartbeat;
use millrace_coordinator::raft::{Message, Transport};
use millrace_coordinator::state::{Command, Identity, NodeInfo};
use millrace_coordinator::{NodeId, wire};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::requests::StoreRead;
use crate::{Node, NodeSettings};

const ROUTE: &str = "/internal/peer";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Contact {
    pub node: NodeId,
    pub session: u64,
    pub address: String,
}

#[derive(Serialize, Deserialize)]
pub enum Request {
    Raft(Message),
    /// Any member takes it, and sends a node that is new or lost on to the leader.
    Heartbeat {
        beat: Heartbeat,
        identity: Option<Identity>,
        prefix: String,
    },
    Propose(Vec<Command>),
    ReadIndex,
    /// The worker's report, for one topology or all.
    Report(Option<String>),
    Metrics(String),
    Read(StoreRead),
}

#[derive(Serialize, Deserialize)]
struct Envelope {
    from: Contact,
    /// A new node at an old address must not answer for the one that it replaced.
    to: Option<NodeId>,
    request: Request,
}

#[derive(Clone)]
pub struct Peers(Arc<Directory>);

struct Directory {
    me: Contact,
    client: reqwest::Client,
    scheme: &'static str,
    /// From the control state and from whoever calls, since a node may restart at another address.
    contacts: Mutex<HashMap<NodeId, Contact>>,
}

impl Contact {
    pub fn new(node: NodeId, info: &NodeInfo) -> Self {
        Self { node, session: info.session, address: info.address.clone() }
    }
}

impl Peers {
    pub fn new(me: NodeId, info: &NodeInfo, settings: &NodeSettings) -> Self {
        let me = Contact::new(me, info);
        Self(Arc::new(Directory {
            contacts: Mutex::new([(me.node, me.clone())].into()),
            me,
            client: settings.peer_client.clone(),
            scheme: if settings.peer_tls { "https" } else { "http" },
        }))
    }

    pub fn learn(&self, contact: Contact) {
        let mut contacts = self.0.contacts.lock();
        if contacts.get(&contact.node).is_none_or(|known| known.session < contact.session) {
            contacts.insert(contact.node, contact);
        }
    }

    pub fn contact(&self, node: NodeId) -> Option<Contact> {
        self.0.contacts.lock().get(&node).cloned()
    }

    async fn call(&self, node: NodeId, request: Request, timeout: Duration) -> Result<Vec<u8>, String> {
        let contact = self.contact(node).ok_or("its address is not known yet")?;
        self.call_address(&contact.address, Some(node), request, timeout).await
    }

    pub async fn call_address(
        &self,
        address: &str,
        to: Option<NodeId>,
        request: Request,
        timeout: Duration,
    ) -> Result<Vec<u8>, String> {
        let body = wire::encode(&Envelope { from: self.0.me.clone(), to, request });
        let call = self.0.client.post(format!("{}://{address}{ROUTE}", self.0.scheme)).body(body).timeout(timeout);
        let unreachable = |error: reqwest::Error| {
            let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
            format!("cannot reach {address}: {}", causes.last().unwrap_or(&error))
        };
        let response = call.send().await.map_err(unreachable)?;
        let (status, body) = (response.status(), response.bytes().await.map_err(unreachable)?);
        match status {
            StatusCode::OK => Ok(body.into()),
            _ => Err(format!("{address} answered {status}: {:.300}", String::from_utf8_lossy(&body))),
        }
    }
}

impl Transport for Peers {
    async fn send(&self, to: NodeId, message: Message, timeout: Duration) -> Result<Vec<u8>, String> {
        self.call(to, Request::Raft(message), timeout).await
    }
}

impl Node {
    /// The route that other nodes call. Whoever can call it controls the cluster.
    pub fn peer_router(&self) -> Router {
        Router::new().route(ROUTE, post(receive)).layer(DefaultBodyLimit::max(wire::MAX_BYTES)).with_state(self.clone())
    }

    /// Asks any node, this one included.
    pub(crate) async fn ask<A: DeserializeOwned>(
        &self,
        node: NodeId,
        request: Request,
        timeout: Duration,
    ) -> Result<A, String> {
        let answer = if node == self.id {
            tokio::time::timeout(timeout, self.answer(request)).await.map_err(|_| "it timed out".to_owned())?
        } else {
            self.peers.call(node, request, timeout).await
        };
        wire::decode(&answer?).map_err(|error| error.to_string())
    }

    async fn answer(&self, request: Request) -> Result<Vec<u8>, String> {
        Ok(match request {
            Request::Raft(message) => self.consensus.handle(message).await?,
            Request::Heartbeat { beat, identity, prefix } => {
                wire::encode(&self.take_heartbeat(beat, identity, &prefix))
            }
            Request::Propose(_) | Request::ReadIndex if !self.consensus.leads_a_quorum() => {
                return Err("the last leader has lost its quorum".into());
            }
            Request::Propose(commands) => wire::encode(&self.consensus.propose(commands).await?),
            Request::ReadIndex => wire::encode(&self.consensus.read_index().await?),
            Request::Report(topology) => wire::encode(&self.local_report(topology.as_deref())),
            Request::Metrics(topology) => {
                wire::encode(&self.off_thread(move |node| node.metrics().remove(&topology)).await)
            }
            Request::Read(read) => wire::encode(&self.off_thread(move |node| node.read_locally(&read)).await?),
        })
    }
}

async fn receive(State(node): State<Node>, body: Bytes) -> Result<Vec<u8>, (StatusCode, String)> {
    let envelope: Envelope = wire::decode(&body).map_err(|error| (StatusCode::BAD_REQUEST, error.to_string()))?;
    if envelope.to.is_some_and(|to| to != node.id) {
        return Err((StatusCode::GONE, "another node is at this address now".into()));
    }
    node.peers.learn(envelope.from);
    node.answer(envelope.request).await.map_err(|reason| (StatusCode::SERVICE_UNAVAILABLE, reason))
}
