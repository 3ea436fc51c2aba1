//! Asking a topology's tasks to replay its dead letters, and seeing how far they are.

use std::sync::Arc;

use millrace_coordinator::state::{Command, EditKind, Refusal};
use millrace_protocol::Deployment;
use millrace_worker::Ledger;

use super::find;
use super::topologies::is_ready;
use crate::{Error, Node, Result};

impl Node {
    pub async fn dead_letters(&self, name: &str) -> Result<Ledger> {
        let deployment = find(&*self.current().await?, name)?.spec.deployment.clone();
        self.require_kafka()?;
        self.off_thread(move |node| Ok(node.kafka.ledger(deployment.clone(), node.plan_for(&deployment)?)?)).await
    }

    /// Has every dead letter so far replayed, unless it has been already.
    pub async fn replay_dead_letters(&self, name: &str) -> Result<()> {
        let state = self.current().await?;
        let spec = &find(&state, name)?.spec;
        if spec.change.is_some() {
            return Err(Refusal::Changing(name.to_owned()).into());
        }
        if let Some(cause) = &spec.broken {
            return Err(Error::Conflict(format!("topology '{name}' has failed, so mend that first: {cause}")));
        }
        self.require_kafka()?;
        let old = spec.deployment.clone();
        let replay = self.off_thread(move |node| Ok::<_, Error>(node.kafka.next_replay(&old, &*node.plan_for(&old)?)?));
        let (old, Some(replay)) = (&*spec.deployment, replay.await?) else {
            let advice = "set \"onError\": \"deadLetter\" in its config to keep the records that fail";
            return Err(Error::Conflict(format!("topology '{name}' has no dead-letter topic; {advice}")));
        };
        if old.replay.as_ref().is_none_or(|last| (&last.topic_id, &last.ends) != (&replay.topic_id, &replay.ends)) {
            let next = Arc::new(Deployment { revision: old.revision + 1, replay: Some(replay), ..old.clone() });
            self.change(name, Command::Edit { next, kind: EditKind::Topics }, is_ready).await?;
        }
        Ok(())
    }
}
