//! Makes a topology that runs out of one that is unfinished.
//!
//! A broken expression gets a harmless stand-in, so that its node still shows what arrives. A node that cannot run is
//! left out with all that reads it. A windowed aggregate gets a twin with the other kind of `emit`, so that both its
//! updates and its closed windows show.

use std::collections::HashSet;

use millrace_topology::*;
use serde_json::{Value as Json, json};

use super::Stage;
use crate::samples::stand_in_topic;

/// How far a node's records can be believed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trust {
    /// They come, at least in part, from made-up samples.
    #[default]
    MadeUp,
    /// They are real, but a stand-in upstream let them through.
    Assumed,
    Exact,
}

#[derive(Clone, Copy, Default)]
pub struct Standing {
    pub runs: bool,
    pub takes: Trust,
    /// `None` if a stand-in makes what it gives meaningless.
    pub gives: Option<Trust>,
    /// A source upstream holds more than was sampled.
    pub is_partial: bool,
    /// The samples may lack the values that a deployment would see: totals of more records, or a merge's other input.
    pub lacks_values: bool,
}

pub struct Cast {
    pub topology: Topology,
    /// For each of its nodes, the node of the real topology that it plays.
    pub roles: Vec<usize>,
    /// Its nodes from this one on are twins.
    pub first_twin: usize,
    /// For each node of the real topology.
    pub standings: Vec<Standing>,
}

impl Cast {
    /// `failing` names more expressions to treat as broken, by node and field.
    pub fn planned(stage: &Stage<'_>, failing: &HashSet<(usize, String)>) -> (Self, Plan) {
        let mut wanted = stage.wanted.to_vec();
        loop {
            let cast = Cast::new(&Stage { wanted: &wanted, ..*stage }, failing);
            match Plan::new(&cast.topology, &Sources::single_partition(&cast.topology)) {
                Ok(plan) => return (cast, plan),
                // Such as a join whose `window` is misspelt, which validation does not call missing as well.
                Err(errors) => {
                    let at_fault: Vec<_> =
                        errors.iter().filter_map(Diagnostic::place).map(|(at, _)| cast.roles[at]).collect();
                    let left_out = if at_fault.is_empty() { &cast.roles } else { &at_fault };
                    left_out.iter().for_each(|&node| wanted[node] = false);
                }
            }
        }
    }

    fn new(stage: &Stage<'_>, failing: &HashSet<(usize, String)>) -> Self {
        let Stage { json, validated, samples, wanted, .. } = *stage;
        let Validated { topology, graph, diagnostics, .. } = validated;
        let mut standings = vec![Standing::default(); topology.nodes.len()];
        // What an unknown secret gives is nothing that a deployment would.
        let functions = validated.functions.with_known_secrets_only();
        let mut scripts = vec![None; topology.nodes.len()];
        for &index in graph.order.iter().filter(|index| wanted[**index]) {
            let node = &topology.nodes[index];
            let errors =
                || diagnostics.iter().filter(|d| d.is_error() && d.place().is_some_and(|(at, _)| at == node.position));
            let expressions = node.op.expressions();
            let is_about = |error: &Diagnostic, e: &Expression| {
                error.field.as_ref() == Some(&e.field) && !is_harmless(error, node)
            };
            let given: Option<Vec<_>> =
                graph.inputs[index].iter().map(|input| standings[input.as_ref()?.node].gives).collect();
            let Some(given) = given else { continue };
            let inputs = || graph.inputs[index].iter().flatten().map(|input| standings[input.node]);
            let own = if node.op.source().is_none() || samples.is_real(index) { Trust::Exact } else { Trust::MadeUp };
            // A merge keeps its inputs' records apart, so the real ones can still be judged.
            let is_mixed =
                matches!(node.op, Op::Merge) && given.contains(&Trust::MadeUp) && given.contains(&Trust::Exact);
            let takes = given.into_iter().filter(|trust| !is_mixed || *trust > Trust::MadeUp).fold(own, Trust::min);
            let is_partial = inputs().any(|input| input.is_partial)
                || samples.sources.get(&index).is_some_and(|source| source.partial);
            let accumulates = matches!(node.op, Op::Aggregate(_) | Op::Process { .. });
            let lacks_values = is_mixed || is_partial && accumulates || inputs().any(|input| input.lacks_values);
            standings[index].takes = takes;
            let unwired = node.from.len() < node.operator.inputs.min;
            if unwired
                || errors().any(|error| !is_harmless(error, node) && !expressions.iter().any(|e| is_about(error, e)))
            {
                continue;
            }
            let mut script = json["nodes"][node.position].clone();
            let mut gives = Some(takes);
            for expression in &expressions {
                let broken = errors().any(|error| is_about(error, expression))
                    || failing.contains(&(index, expression.field.clone()))
                    || millrace_expr::compile(&expression.text, &expression.sees.scope(), &functions).is_err();
                if broken {
                    let (text, keeps_shape) = stand_in(node, expression);
                    set_field(&mut script, &expression.field, text);
                    gives = gives.filter(|_| keeps_shape).min(Some(Trust::Assumed));
                }
            }
            name_topics(node, &mut script);
            standings[index] = Standing { runs: true, takes, gives, is_partial, lacks_values };
            scripts[index] = Some(script);
        }
        let own: Vec<_> =
            scripts.into_iter().enumerate().filter_map(|(index, script)| Some((index, script?))).collect();
        let twins: Vec<_> =
            own.iter().filter_map(|(index, script)| Some((*index, twin(&topology.nodes[*index], script)?))).collect();
        let first_twin = own.len();
        let (roles, nodes): (_, Vec<_>) = own.into_iter().chain(twins).take(limits::MAX_NODES).unzip();
        let mut cast = Parsed::new(&json!({ "nodes": nodes })).topology;
        cast.name = topology.name.clone();
        cast.functions = topology.functions.clone();
        cast.config = Config { on_error: OnError::Skip, ..topology.config.clone() };
        Cast { topology: cast, roles, first_twin, standings }
    }
}

/// An error that blocks a deployment but not a rehearsal.
fn is_harmless(error: &Diagnostic, node: &Node) -> bool {
    let field = error.field.as_deref().unwrap_or_default();
    matches!(&*error.code, "no-registry" | "key-mismatch" | "internal-topic")
        || error.code == "unknown-field" && error.start.is_none()
        || field == "topic" && (error.code == "missing-field" || matches!(node.op, Op::To(_)))
        || ["description", "startFrom", "output"].contains(&field.split('/').next().unwrap_or_default())
}

/// What runs in place of a broken expression, and whether the node's records keep the shape that they would have.
fn stand_in(node: &Node, expression: &Expression) -> (&'static str, bool) {
    match (&node.op, expression.gives, expression.sees) {
        (Op::Filter { negate: true, .. } | Op::Split { .. }, ..) => ("false", true),
        (_, Gives::Boolean, _) => ("true", true),
        (_, Gives::Time, _) => ("#timestamp", true),
        (_, Gives::Text, _) => ("'assumed'", true),
        (_, Gives::Map, Sees::Record) => ("#headers", true),
        (_, Gives::List, _) => ("{}", false),
        (_, _, Sees::Accumulator) => ("#aggValue", false),
        (Op::Aggregate(_), _, Sees::Pair) => ("#rightValue", false),
        (Op::Peek { .. } | Op::Deduplicate { .. }, ..) => ("null", true),
        _ => ("null", false),
    }
}

/// Sets the expression at a path, whose last step may be new. It says whether the path led anywhere.
pub fn set_field(node: &mut Json, field: &str, text: &str) -> bool {
    let path = format!("/{field}");
    let (parent, name) = path.rsplit_once('/').unwrap_or_default();
    if let (Some(node), "/adders") = (node.as_object_mut(), parent) {
        node.entry("adders").or_insert_with(|| json!({}));
    }
    let members = node.pointer_mut(parent).and_then(Json::as_object_mut);
    members.map(|members| members.insert(name.replace("~1", "/").replace("~0", "~"), text.into())).is_some()
}

/// Lets a source be fed by its id, and a sink run before it has a topic.
fn name_topics(node: &Node, script: &mut Json) {
    match (node.op.source().map(|source| &source.topics), &node.op) {
        (Some(Topics::Named(names)), _) if names.is_empty() => script["topic"] = stand_in_topic(node).into(),
        (Some(Topics::Pattern(pattern)), _) => {
            script["pattern"] = format!("(?:{})|{}", pattern.as_str(), stand_in_topic(node)).into();
        }
        (_, Op::To(To { destination: Destination::Topic(topic), .. })) if !is_topic_name(topic) => {
            script["topic"] = "unnamed".into();
        }
        _ => {}
    }
}

fn twin(node: &Node, script: &Json) -> Option<Json> {
    let Op::Aggregate(Aggregate { window: Some(_), emit, .. }) = &node.op else { return None };
    let mut twin = script.clone();
    twin["id"] = format!("{}~twin", node.id).into();
    twin["emit"] = if *emit == Emit::Final { "every" } else { "final" }.into();
    Some(twin)
}
