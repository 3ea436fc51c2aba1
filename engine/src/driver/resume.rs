//! Carries the first partition of each input from one driver to another, as Kafka would from one release to the next.

use millrace_topology::{Origin, Plan};

use super::Driver;
use super::topics::Log;
use crate::{Message, Position, SetupError};

fn input_names(plan: &Plan) -> impl Iterator<Item = String> {
    plan.subs.iter().flat_map(|sub| &sub.inputs).map(|input| match &input.origin {
        Origin::Topic(topic) => topic.clone(),
        Origin::Pattern(pattern) => pattern.as_str().to_owned(),
        Origin::Repartition(index) => format!("{}-repartition", plan.repartitions[*index].name),
    })
}

impl Driver {
    /// Each input's name, its committed position and the records from there on.
    pub fn uncommitted(&self) -> impl Iterator<Item = (String, Position, Vec<Message>)> {
        let inputs = input_names(&self.plan).zip(self.logs.iter().flatten());
        inputs.map(|(name, partitions)| (name, partitions[0].committed, partitions[0].uncommitted()))
    }

    /// Takes one item of [`Driver::uncommitted`], and restarts the tasks.
    pub fn resume_input(&mut self, name: &str, committed: Position, messages: Vec<Message>) -> Result<(), SetupError> {
        let found = input_names(&self.plan).zip(self.logs.iter_mut().flatten()).find(|(other, _)| other == name);
        if let Some((_, partitions)) = found {
            partitions[0] = Log::resumed(committed, messages);
        }
        (0..self.task_count()).try_for_each(|task| self.restart_task(task))
    }
}
