//! Reports to the leader. A node's first heartbeat is also its request to join.

use std::net::{IpAddr, SocketAddr};
use std::time::{Duration, Instant};

use millrace_coordinator::leader::Heartbeat;
use millrace_coordinator::state::Identity;
use millrace_coordinator::{NodeId, wire};
use millrace_protocol::Report;
use millrace_worker::Worker;
use serde::{Deserialize, Serialize};

use crate::Node;
use crate::peers::{Contact, Request};

const INTERVAL: Duration = Duration::from_millis(250);
const RETRY_INTERVAL: Duration = Duration::from_millis(50);
/// A burst of changes is reported together.
const MIN_INTERVAL: Duration = Duration::from_millis(2);
const TIMEOUT: Duration = Duration::from_secs(1);
const WARN_INTERVAL: Duration = Duration::from_secs(10);

#[derive(Serialize, Deserialize)]
pub(crate) enum Reception {
    Taken,
    NotLeader(Option<Contact>),
    Refused(String),
}

#[derive(Clone, PartialEq)]
enum Recipient {
    Member(NodeId),
    Seed(String),
}

impl Node {
    pub(super) async fn send_heartbeats(&self) {
        let (mut recipient, mut known) = (None, self.consensus.leadership());
        let mut warned_at = Instant::now();
        for sequence in 0.. {
            let Some(to) = recipient.take().or_else(|| self.guess_leader(sequence)) else {
                known = self.consensus.leadership_change(known).await;
                continue;
            };
            let beat_and_pause = async {
                let reception = self.send_heartbeat(&to, sequence).await;
                let mut pause = RETRY_INTERVAL;
                match reception {
                    Ok(Reception::Taken) => {
                        *self.leader_reached.lock() = Some(Instant::now());
                        (recipient, pause) = (Some(to.clone()), INTERVAL);
                    }
                    Ok(Reception::NotLeader(hint)) => {
                        recipient = hint.as_ref().map(|leader| Recipient::Member(leader.node));
                        hint.into_iter().for_each(|leader| self.peers.learn(leader));
                    }
                    Ok(Reception::Refused(reason)) => self.fail(reason),
                    Err(reason) if !self.reaches_leader() && warned_at.elapsed() > WARN_INTERVAL => {
                        tracing::warn!("no leader is in reach ({reason}); running tasks go on");
                        warned_at = Instant::now();
                    }
                    Err(_) => {}
                }
                tokio::time::sleep(MIN_INTERVAL).await;
                tokio::time::timeout(pause, self.report_now.notified()).await.ok();
            };
            tokio::select! {
                () = beat_and_pause => {}
                leadership = self.consensus.leadership_change(known) => {
                    (known, recipient) = (leadership, leadership.leader.map(Recipient::Member));
                }
            }
        }
    }

    /// Every other guess is the leader that Raft last named; the rest go round the seeds and the coordinators.
    fn guess_leader(&self, attempt: u64) -> Option<Recipient> {
        let named = self.consensus.leadership().leader.map(Recipient::Member);
        let state = self.consensus.state();
        let coordinators = state.members.iter().filter(|(node, member)| member.info.coordinator && **node != self.id);
        let seeds = self.settings.join.iter().cloned().map(Recipient::Seed);
        let others: Vec<_> = seeds.chain(coordinators.map(|(node, _)| Recipient::Member(*node))).collect();
        let other = others.get((attempt / 2) as usize % others.len().max(1)).cloned();
        if attempt.is_multiple_of(2) { named.or(other) } else { other.or(named) }
    }

    async fn send_heartbeat(&self, to: &Recipient, sequence: u64) -> Result<Reception, String> {
        let beat = Heartbeat {
            node: self.id,
            info: self.info.clone(),
            sequence,
            uptime: self.started.elapsed(),
            applied: self.consensus.state().applied_by(self.id, self.info.session),
            presence: *self.presence.lock(),
            reaches_kafka: self.kafka_outage().is_none(),
            report: self.local_report(None),
        };
        let (identity, prefix) = (self.consensus.state().identity, self.kafka.prefix().to_owned());
        let request = Request::Heartbeat { beat, identity, prefix };
        match to {
            Recipient::Member(node) => self.ask(*node, request, TIMEOUT).await,
            Recipient::Seed(address) => {
                let answer = self.peers.call_address(address, None, request, TIMEOUT).await?;
                wire::decode(&answer).map_err(|error| error.to_string())
            }
        }
    }

    pub(crate) fn take_heartbeat(&self, beat: Heartbeat, identity: Option<Identity>, prefix: &str) -> Reception {
        let (address, own_prefix) = (&self.info.address, self.kafka.prefix());
        if prefix != own_prefix {
            return Reception::Refused(format!("the cluster at {address} uses --prefix {own_prefix}, not {prefix}"));
        }
        if identity.zip(self.consensus.state().identity).is_some_and(|(theirs, ours)| theirs != ours) {
            let advice = "empty the data folder to join it";
            return Reception::Refused(format!(
                "this data folder belongs to another cluster than the one at {address}; {advice}"
            ));
        }
        if beat.node != self.id && beat.info.address == *address {
            return Reception::Refused(format!("another node advertises {address}; give each its own --advertise"));
        }
        if beat.node != self.id
            && ip_of(address).is_some_and(|ip| ip.is_unspecified())
            && !ip_of(&beat.info.address).is_some_and(|ip| ip.is_loopback())
        {
            return Reception::Refused(format!(
                "a node of that cluster gives its address as {address}, which others cannot call; restart it with --advertise HOST:PORT"
            ));
        }
        if let Some(leader) = self.leader.lock().as_mut() {
            if leader.heard(beat, self.started.elapsed()) {
                self.step_now.notify_one();
            }
            if self.consensus.leads_a_quorum() {
                return Reception::Taken;
            }
        }
        let leader = self.consensus.leadership().leader.filter(|leader| *leader != self.id);
        Reception::NotLeader(leader.and_then(|leader| self.peers.contact(leader)))
    }

    pub(crate) fn local_report(&self, topology: Option<&str>) -> Report {
        let mut report = self.worker.as_ref().map(Worker::report).unwrap_or_default();
        if let Some(topology) = topology {
            report.tasks.retain(|task| task.task.topology == topology);
            report.standbys.retain(|standby| standby.task.topology == topology);
            report.dormant.clear();
        }
        report
    }
}

fn ip_of(address: &str) -> Option<IpAddr> {
    address.parse::<SocketAddr>().ok().map(|address| address.ip())
}
