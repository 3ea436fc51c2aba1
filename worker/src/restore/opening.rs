//! What must be known and loaded before a granted task can run.

use std::sync::{Arc, Weak};

use millrace_engine::Position;
use millrace_protocol::{Epoch, Grant};
use millrace_statestore::Backend;
use parking_lot::Mutex;

use crate::blueprint::{Blueprint, TopicRules};
use crate::dead_letters::Replayed;
use crate::deploy::{check_source, how_to_reset};
use crate::positions::{self, Note};
use crate::reader::Signal;
use crate::stores::Claim;
use crate::trouble::Trouble;
use crate::worker::Shared;
use crate::{Kafka, OffsetQuery};

pub enum Stage {
    Loading { done: u64, total: u64 },
    Ready(Opened),
    Stopped(Trouble),
}

pub struct Opened {
    pub positions: Vec<Position>,
    pub stores: Vec<Claim>,
    pub globals: Vec<Arc<dyn Backend>>,
    pub rules: TopicRules,
    pub replayed: Vec<Replayed>,
}

/// A lane's wish to run a task. Dropping it calls the work off.
pub struct Ticket {
    pub stage: Mutex<Stage>,
    signal: Arc<Signal>,
}

/// The part of an opening that the restoring thread does.
pub struct Request {
    pub ticket: Weak<Ticket>,
    pub grant: Grant,
    pub blueprint: Arc<Blueprint>,
    pub survey: Survey,
    /// Local state has proved damaged.
    pub rebuild: bool,
}

/// Where Kafka says that the task stands.
#[derive(Clone)]
pub struct Survey {
    pub positions: Vec<Position>,
    /// The first and the end offset of each changelog.
    pub changelogs: Vec<(i64, i64)>,
    pub rules: TopicRules,
    pub replayed: Vec<Replayed>,
    /// No input has a committed offset, which is right only for a task with no state.
    pub never_committed: bool,
}

impl Ticket {
    pub fn open(
        shared: &Arc<Shared>,
        grant: Grant,
        blueprint: Arc<Blueprint>,
        rebuild: bool,
        signal: Arc<Signal>,
    ) -> Arc<Self> {
        let ticket = Arc::new(Self { stage: Mutex::new(Stage::Loading { done: 0, total: 0 }), signal });
        let (weak, worker) = (Arc::downgrade(&ticket), shared.clone());
        shared.chores.run(move || {
            if weak.strong_count() == 0 {
                return;
            }
            match survey(&worker, &grant, &blueprint) {
                Ok(survey) => worker.restores.push(Request { ticket: weak, grant, blueprint, survey, rebuild }),
                Err(trouble) => {
                    weak.upgrade().into_iter().for_each(|ticket| ticket.end(Stage::Stopped(trouble.clone())))
                }
            }
        });
        ticket
    }

    pub fn end(&self, stage: Stage) {
        *self.stage.lock() = stage;
        self.signal.raise();
    }
}

/// Offsets come first: reading them waits out the last owner's transaction, so the changelog ends then include it.
fn survey(shared: &Shared, grant: &Grant, blueprint: &Blueprint) -> Result<Survey, Trouble> {
    let (sub, partition) = (grant.task.sub, grant.task.partition);
    let kafka = &shared.kafka;
    let topics = blueprint.input_topics(sub, partition);
    let inputs: Vec<_> = topics.iter().flatten().map(|topic| (topic.as_str(), partition)).collect();
    check_topics(kafka, blueprint, &inputs)?;
    let offsets = kafka.group_offsets(&blueprint.names.stem, &inputs)?;
    let mut committed: Vec<_> = offsets.iter().map(positions::read).collect();
    check_offsets(shared, blueprint, &inputs, &mut committed)?;
    let newest = committed.iter().flatten().map(|(_, note)| *note).max_by_key(|note| note.epoch).unwrap_or_default();
    if newest.epoch > grant.epoch {
        return Err(Trouble::Passing("a later owner has committed for this task".into()));
    }

    let changelogs: Vec<_> = blueprint.store_names(sub).map(|store| blueprint.names.changelog(store)).collect();
    let asked: Vec<_> = changelogs.iter().map(|topic| (topic.as_str(), partition)).collect();
    let reached =
        |store: String| shared.stores.database.store(&store).checkpoint().offsets.first().copied().unwrap_or(0);
    let local: Vec<_> = blueprint.local_stores(sub, partition).map(reached).collect();
    let (starts, ends) =
        (kafka.list_offsets(&asked, OffsetQuery::Start)?, kafka.list_offsets(&asked, OffsetQuery::End)?);
    let short_of_commit =
        newest.revision == blueprint.deployment.revision && ends.iter().sum::<i64>() < newest.changelog_total;
    if short_of_commit || local.iter().zip(&ends).any(|(local, end)| local > end) {
        return Err(Trouble::lasting(format!(
            "partition {partition} of a changelog ({}) holds less than was committed to it: it was recreated or truncated. {}",
            changelogs.join(", "),
            how_to_reset(&blueprint.stateful_nodes(sub))
        )));
    }

    let never_committed = committed.iter().all(Option::is_none);
    let mut committed = committed.into_iter();
    let positions = topics.iter().map(|topic| match topic {
        Some(topic) => positions::resume_at(&blueprint.deployment, topic, partition, committed.next().flatten()),
        None => Position::default(),
    });
    let moved =
        blueprint.deployment.moves.iter().any(|moved| inputs.contains(&(moved.topic.as_str(), moved.partition)));
    Ok(Survey {
        positions: positions.collect(),
        changelogs: starts.into_iter().zip(ends).collect(),
        rules: blueprint.topic_rules(kafka)?,
        replayed: kafka.resume_replay(&blueprint.deployment, &offsets)?,
        never_committed: never_committed && !moved,
    })
}

/// A transaction waits for every partition that it writes, so a task whose output cannot be taken stays off its lane.
fn check_topics(kafka: &Kafka, blueprint: &Blueprint, inputs: &[(&str, u32)]) -> Result<(), Trouble> {
    let sources = || inputs.iter().filter_map(|(topic, _)| Some((*topic, blueprint.deployment.sources.get(*topic)?)));
    let described = kafka.describe(&sources().map(|(topic, _)| topic).collect::<Vec<_>>())?;
    for (topic, source) in sources() {
        // One broker may be behind. The leader fails the topology if it finds the same.
        check_source(topic, source, &described).map_err(Trouble::Passing)?;
    }
    kafka.unwritable(&blueprint.written_topics())?.map_or(Ok(()), |reason| Err(Trouble::Passing(reason)))
}

fn check_offsets(
    shared: &Shared,
    blueprint: &Blueprint,
    inputs: &[(&str, u32)],
    committed: &mut [Option<(Position, Note)>],
) -> Result<(), Trouble> {
    let (deployment, orders) = (&blueprint.deployment, shared.orders().unwrap_or_default());
    let Some(baseline) = orders.assignment.baselines.get(&deployment.name) else { return Ok(()) };
    for (&(topic, partition), committed) in inputs.iter().zip(committed) {
        if !baseline.expects_offset(deployment, topic, partition) {
            continue;
        }
        let Some((_, note)) = committed else {
            let way_out = match deployment.internal_topics.iter().any(|topic| topic.ends_with("-repartition")) {
                true => "DELETE its offsets to compute everything again",
                false => "move its offsets to where it should go on",
            };
            return Err(Trouble::in_topic(
                topic,
                format!(
                    "group '{}' has lost its offset in partition {partition}: it expired or was deleted, and reading from \
                     the start would repeat records. Stop the topology and {way_out}",
                    blueprint.names.stem
                ),
            ));
        };
        // An offset set with Kafka's tools has no epoch, yet is newer than a move that has taken effect.
        if note.epoch == Epoch::default() {
            note.epoch = deployment
                .moves
                .iter()
                .map(|moved| moved.at)
                .filter(|at| *at <= baseline.as_of)
                .max()
                .unwrap_or_default();
        }
    }
    Ok(())
}
