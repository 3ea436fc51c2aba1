//! What a node does unasked: follow the control state, report to the leader, and lead when elected.

mod backup;
mod effects;
mod heartbeat;
mod inspect;
mod lead;
mod leave;

use std::time::Duration;

use millrace_worker::Worker;

use crate::peers::Contact;
use crate::{Health, Node};

const KAFKA_CHECK_INTERVAL: Duration = Duration::from_secs(1);
/// A few slow answers from a busy broker are not an outage.
const KAFKA_CHECK_RETRIES: usize = 4;
/// A node that has not reached a leader for this long says that there is none.
const LEADERLESS_AFTER: Duration = Duration::from_secs(3);

impl Node {
    pub(crate) fn run_in_background(&self) {
        let node = self.clone();
        let loops = tokio::spawn(async move {
            tokio::select! {
                () = node.follow_state() => String::new(),
                () = node.send_heartbeats() => String::new(),
                () = node.watch_kafka() => String::new(),
                () = node.lead_when_elected() => String::new(),
                reason = node.keep_registering_modules() => reason,
                reason = node.consensus.stopped() => format!("the control log has stopped: {reason}"),
            }
        });
        let node = self.clone();
        tokio::spawn(
            async move { node.fail(loops.await.unwrap_or_else(|panic| format!("a fault in Millrace: {panic}"))) },
        );
    }

    async fn follow_state(&self) {
        let (mut states, mut was_admitted) = (self.consensus.watch_state(), false);
        loop {
            let state = states.borrow_and_update().clone();
            let is_admitted = state.applied_by(self.id, self.info.session).is_some();
            if std::mem::replace(&mut was_admitted, is_admitted) != is_admitted {
                self.report_now.notify_one();
            }
            state.members.iter().for_each(|(node, member)| self.peers.learn(Contact::new(*node, &member.info)));
            self.plans.lock().retain(|name, _| state.topologies.contains_key(name));
            if let Some(worker) = &self.worker
                && let Some(assignment) = state.assignment(self.id, self.info.session)
            {
                worker.apply(assignment);
            }
            self.step_now.notify_one();
            drop(state);
            if states.changed().await.is_err() {
                std::future::pending::<()>().await;
            }
        }
    }

    async fn watch_kafka(&self) {
        loop {
            let retries = if *self.kafka_health.lock() == Some(Ok(())) { KAFKA_CHECK_RETRIES } else { 1 };
            let check = move |node: &Node| {
                (0..retries).fold(node.kafka().health(), |health, _| health.or_else(|_| node.kafka().health()))
            };
            let health = self.off_thread(check).await;
            match (self.kafka_health.lock().replace(health.clone()), health) {
                (None | Some(Ok(())), Err(reason)) => tracing::warn!("{reason}; retrying"),
                (Some(Err(_)), Ok(())) => tracing::info!("Kafka is reachable again"),
                _ => {}
            }
            tokio::time::sleep(KAFKA_CHECK_INTERVAL).await;
        }
    }

    pub(crate) fn kafka_outage(&self) -> Option<String> {
        self.kafka_health.lock().clone()?.err()
    }

    pub(crate) fn reaches_leader(&self) -> bool {
        self.leader_reached.lock().is_some_and(|at| at.elapsed() < LEADERLESS_AFTER)
    }

    pub fn health(&self) -> Health {
        let state = self.consensus.state();
        let is_member = state.applied_by(self.id, self.info.session).is_some();
        let cluster = match self.backup_error.lock().clone() {
            Some(error) => Err(error),
            None if !self.reaches_leader() => {
                Err("there is no leader: more than half of the voters must be running".into())
            }
            None if state.identity.is_none() && self.settings.join.is_empty() => {
                Err("the cluster has not reached Kafka yet".into())
            }
            None if !is_member => {
                Err(format!("waiting to be admitted; the leader must be able to reach {}", self.info.address))
            }
            None => Ok(()),
        };
        let reached = self.kafka_health.lock().clone().unwrap_or_else(|| Err("connecting to Kafka".into()));
        Health {
            kafka: reached.and(self.worker.as_ref().and_then(Worker::producer_trouble).map_or(Ok(()), Err)),
            cluster,
        }
    }
}
