//! Edits: what one would do to state, and making it.

use std::sync::Arc;

use millrace_coordinator::state::{Change, Command, Drain, EditKind, Refusal, TopologySpec, TopologyState, Version};
use millrace_protocol::Deployment;
use millrace_topology::{Difference, Op, Reset, Topology, diff};
use serde_json::Value;

use super::find;
use super::functions::require_modules_of;
use super::topologies::{info, is_ready, parse_definition};
use crate::{EditOptions, EditPlan, Edited, Error, Node, Result, TopologyInfo, wall_ms};

impl Node {
    /// Creates the topology, or replaces its definition. Putting the deployed definition changes nothing,
    /// unless one of its function modules has a newer version.
    pub async fn put(&self, name: &str, definition: Value, options: EditOptions) -> Result<Edited> {
        let topology = self.validate_named(name, &definition).await?;
        let state = self.current().await?;
        let deployed = state.topologies.get(name).map(|topology| &topology.spec);
        if let Some(expected) =
            options.if_match.filter(|expected| Some(*expected) != deployed.map(TopologySpec::version))
        {
            let actual =
                deployed.map_or("does not exist".to_owned(), |spec| format!("is at version {}", spec.version()));
            return Err(Error::VersionMismatch(format!(
                "topology '{name}' {actual}, not at version {expected}; read it again"
            )));
        }
        let Some(spec) = deployed else {
            return Ok(Edited { created: true, topology: self.create(definition).await? });
        };
        let is_wanted = |deployment: &Deployment| self.is_deployed(deployment, &topology, &definition);
        let pending = TopologyInfo { version: spec.version() + 1, definition: definition.clone() };
        match &spec.change {
            None if is_wanted(&spec.deployment) && !asks_for_new_reset(spec, &options) => {
                return Ok(Edited { created: false, topology: info(spec) });
            }
            None => {}
            Some(Change::Switch { next, version: Some(_), .. }) if is_wanted(next) => {
                return Ok(Edited { created: false, topology: pending });
            }
            Some(Change::Switch { .. }) => return Err(Refusal::Changing(name.to_owned()).into()),
            Some(Change::Delete) => return Err(Refusal::Deleting(name.to_owned()).into()),
        }

        let (draft, diff) = self.compare(&spec.deployment, &topology, &definition, options.reset.clone()).await?;
        refuse_unaccepted(&diff.resets, &options.reset)?;
        let is_source = |id: &&String| topology.node(id).is_some_and(|node| node.op.source().is_some());
        let has_no_position = |id: &&String| draft.sources.values().all(|source| !source.starts.contains_key(*id));
        let fresh_sources = fresh_nodes(&diff).filter(is_source).filter(has_no_position).cloned().collect();
        let drain = match diff.must_drain.is_empty() {
            true => (!self.plan_for(&spec.deployment)?.repartitions.is_empty()).then_some(Drain::Preferred),
            false => Some(Drain::Required),
        };
        let next = self.prepare(topology, draft).await?;
        let kind = EditKind::Version { now_ms: wall_ms(), drain, fresh_sources };
        let state = self.change(name, Command::Edit { next, kind }, is_ready).await?;
        match state.topologies.get(name).and_then(|topology| topology.spec.abandoned_edit.as_ref()) {
            None => Ok(Edited { created: false, topology: pending }),
            Some(cause) => Err(Error::Conflict(format!(
                "the edit was given up: the new version cannot read the old one's repartition topics, and those could \
                 not be emptied, because {cause}. First get past that with an edit of the config alone, such as \
                 onError; or give up the records in them with ?reset={}",
                diff.must_drain.join(",")
            ))),
        }
    }

    /// Deploys an earlier definition as a new version.
    pub async fn rollback(&self, name: &str, version: u64, options: EditOptions) -> Result<Edited> {
        let state = self.current().await?;
        let versions = &find(&state, name)?.spec.versions;
        let Some(earlier) = versions.iter().find(|earlier| earlier.number == version) else {
            let (first, last) = (versions[0].number, versions[versions.len() - 1].number);
            return Err(Error::NotFound(format!(
                "topology '{name}' has versions {first} to {last}, and no version {version}"
            )));
        };
        require_modules_of(earlier, &state)?;
        self.put(name, parse_definition(&earlier.definition), options).await
    }

    /// What [`Node::put`] would do.
    pub async fn plan(&self, name: &str, definition: Value) -> Result<EditPlan> {
        let topology = self.validate_named(name, &definition).await?;
        let state = self.current().await?;
        let Some(TopologyState { spec, .. }) = state.topologies.get(name).map(Arc::as_ref) else {
            let added = topology.nodes.iter().map(|node| node.id.clone()).collect();
            self.prepare_new(topology, &definition).await?;
            return Ok(EditPlan { changed: true, added, ..EditPlan::default() });
        };
        match &spec.change {
            Some(Change::Delete) => return Err(Refusal::Deleting(name.to_owned()).into()),
            Some(Change::Switch { next, version: Some(_), .. }) if !self.is_deployed(next, &topology, &definition) => {
                return Err(Refusal::Changing(name.to_owned()).into());
            }
            _ => {}
        }
        let (_, diff) = self.compare(&spec.deployment, &topology, &definition, Vec::new()).await?;
        Ok(EditPlan {
            version: Some(spec.version()),
            changed: !self.is_deployed(&spec.deployment, &topology, &definition),
            kept: diff.kept,
            added: diff.added,
            dropped: diff.dropped,
            resets: diff.resets,
        })
    }

    /// Whether `deployment` has this definition, and the newest version of each function module that it calls.
    fn is_deployed(&self, deployment: &Deployment, topology: &Topology, definition: &Value) -> bool {
        parse_definition(&deployment.definition) == *definition && deployment.modules == self.modules_for(topology)
    }

    async fn validate_named(&self, name: &str, definition: &Value) -> Result<Topology> {
        let topology = self.validate(definition).await?;
        if topology.name != name {
            return Err(Error::BadRequest(format!(
                "the path names topology '{name}', but the body's name is '{}'",
                topology.name
            )));
        }
        Ok(topology)
    }

    /// The draft of the next deployment, and what it does to state.
    async fn compare(
        &self,
        old: &Arc<Deployment>,
        topology: &Topology,
        definition: &Value,
        reset: Vec<String>,
    ) -> Result<(Deployment, Difference)> {
        let draft = Deployment { revision: old.revision + 1, definition: definition.to_string(), ..(**old).clone() };
        let (old, next) = (old.clone(), self.prepare(topology.clone(), draft).await?);
        self.off_thread(move |node| {
            let plan = node.plan_for(&old)?;
            if let Some(unknown) = reset.iter().find(|id| plan.topology.node(id).is_none()) {
                return Err(Error::BadRequest(format!(
                    "cannot reset '{unknown}': the deployed version has no such node"
                )));
            }
            let asked = reset.into_iter().map(|node| Reset { node, reason: "it was asked for".into() });
            let recreated = readers_of_recreated_topics(&old, &next);
            let (mut draft, diff) = node.keep_what_fits(&old, &next, asked.chain(recreated.clone()).collect())?;
            // A stream loses its place in the recreated topic alone; a table has to load all of its topics again.
            let is_stream = |id: &String| plan.topology.node(id).is_some_and(|node| matches!(node.op, Op::Stream(_)));
            for Reset { node, .. } in recreated.iter().filter(|reset| is_stream(&reset.node)) {
                for (topic, source) in &mut draft.sources {
                    let before = old.sources.get(topic).filter(|before| before.topic_id == source.topic_id);
                    source
                        .starts
                        .extend(before.and_then(|it| it.starts.get(node)).map(|at| (node.clone(), at.clone())));
                }
            }
            Ok((draft, diff))
        })
        .await
    }

    /// Gives `next`, which is named as if all state were kept, new names for the state that is not.
    pub(super) fn keep_what_fits(
        &self,
        old: &Arc<Deployment>,
        next: &Arc<Deployment>,
        mut forced: Vec<Reset>,
    ) -> Result<(Deployment, Difference)> {
        let plans = (self.plan_for(old)?, self.plan_for(next)?);
        let (before, after) =
            (self.kafka.internal_topic_owners(old, &plans.0), self.kafka.internal_topic_owners(next, &plans.1));
        // Provisioning would create a lost topic again, empty, as if nothing were missing.
        if let Some(topology) = self.consensus.state().topologies.get(&old.name).filter(|it| it.spec.provisioned) {
            let damaged = self.kafka.damaged_internal_topics(old, &topology.spec.baseline, &plans.0)?;
            forced.extend(damaged.into_iter().map(|(node, reason)| Reset { node, reason }));
        }
        let difference = diff(&plans.0, &plans.1, &forced, &self.rebuilt_functions(old, next));

        let mut next = (**next).clone();
        let resized = after.iter().filter(|(topic, owner)| before.get(*topic).is_some_and(|was| was != *owner));
        let renewed = fresh_nodes(&difference).chain(resized.map(|(_, (node, _))| node));
        next.born.extend(renewed.map(|node| (node.clone(), next.revision)));
        next.born.retain(|node, _| !difference.dropped.contains(node));
        for source in next.sources.values_mut().chain(next.former_sources.values_mut()) {
            source.starts.retain(|node, _| fresh_nodes(&difference).all(|fresh| fresh != node));
        }
        next.moves.retain(|moved| next.sources.contains_key(&moved.topic));
        Ok((next, difference))
    }
}

/// For a request with the deployed definition. One that repeats the last edit must not empty its nodes a second time,
/// unless `If-Match` shows that its sender knows of that edit.
fn asks_for_new_reset(spec: &TopologySpec, options: &EditOptions) -> bool {
    let has_node = |version: &Version, id: &str| {
        let definition = parse_definition(&version.definition);
        definition["nodes"].as_array().is_some_and(|nodes| nodes.iter().any(|node| node["id"] == id))
    };
    let was_just_reset = |id: &String| match spec.versions.as_slice() {
        [.., before, last] if has_node(before, id) && !has_node(last, id) => true,
        _ => spec.deployment.born.get(id) == Some(&spec.deployment.revision),
    };
    let may_be_repeat = options.if_match.is_none() && spec.broken.is_none();
    options.reset.iter().any(|id| !(may_be_repeat && was_just_reset(id)))
}

fn fresh_nodes(difference: &Difference) -> impl Iterator<Item = &String> {
    difference.added.iter().chain(difference.resets.iter().map(|reset| &reset.node))
}

/// An edit must not paper over a topic that was created again: the old offsets mean nothing in it.
fn readers_of_recreated_topics(old: &Deployment, next: &Deployment) -> Vec<Reset> {
    let mut resets = Vec::new();
    for (topic, source) in &old.sources {
        if next.sources.get(topic).is_some_and(|now| now.topic_id != source.topic_id) {
            let reason = format!("topic '{topic}' was deleted and created again, so its position is lost");
            resets.extend(source.starts.keys().map(|node| Reset { node: node.clone(), reason: reason.clone() }));
        }
    }
    resets
}

fn refuse_unaccepted(resets: &[Reset], accepted: &[String]) -> Result<()> {
    let unaccepted = resets.iter().filter(|reset| !accepted.contains(&reset.node));
    let reasons: Vec<_> = unaccepted.map(|Reset { node, reason }| format!("'{node}': {reason}")).collect();
    if reasons.is_empty() {
        return Ok(());
    }
    let (reasons, nodes) =
        (reasons.join("; "), resets.iter().map(|reset| reset.node.as_str()).collect::<Vec<_>>().join(","));
    Err(Error::Conflict(format!("this edit would lose state. {reasons}. To accept that, add ?reset={nodes}")))
}
