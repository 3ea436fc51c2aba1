//! Runs the samples through the engine's own operators.

mod cast;
mod contexts;
mod doubts;
mod observed;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use cast::Cast;
pub use cast::{Trust, set_field};
pub use contexts::{Context, initial};
use millrace_codec::Codecs;
use millrace_engine::{Driver, DriverSetup, TracedRecord};
use millrace_expr::Functions;
use millrace_topology::*;
pub use observed::{Effect, Failure, Observed, Seen};
use serde_json::Value as Json;

use crate::samples::{Feeding, SampleSet};
use crate::{Allowance, Cancel, Refusal};

/// After this long, the rest of the samples are left out.
const TIME_ALLOWED: Duration = Duration::from_secs(5);
const SECOND_LOOK: Duration = Duration::from_secs(3);
/// Limits like the time, on what all expressions give and on the steps that one sample sets off.
const MAX_RESULT_BYTES: usize = 256 << 20;
const MAX_EVENTS_PER_SAMPLE: usize = 100_000;
/// How often a rehearsal is run again with a stand-in for an expression that failed on every record.
const MAX_RERUNS: usize = 3;

pub struct Stage<'a> {
    pub json: &'a Json,
    /// By node: whether to run it.
    pub wanted: &'a [bool],
    pub validated: &'a Validated,
    pub samples: &'a SampleSet,
    pub codecs: &'a Codecs,
    /// Without the topology's own.
    pub functions: &'a Functions,
    pub cancel: &'a Cancel,
}

pub struct Rehearsal {
    /// By node.
    pub nodes: Vec<Observed>,
    /// Why it ended before the samples did.
    pub cut_short: Option<String>,
    /// For evaluating its samples again, part by part.
    pub second_look: Allowance,
}

impl Stage<'_> {
    /// A record that fails goes no further in its task, so an expression that always fails would hide the nodes
    /// beside it as well as those after it. It is then run again as if it were broken.
    pub fn rehearse(&self) -> Result<Rehearsal, Refusal> {
        let time = &Allowance::new(self.cancel, TIME_ALLOWED);
        let mut failing = HashSet::new();
        let mut rehearsal = self.run(&failing, time)?;
        for _ in 0..MAX_RERUNS {
            let known = failing.len();
            failing.extend(
                rehearsal.nodes.iter().enumerate().filter_map(|(index, node)| Some((index, always_fails(node)?))),
            );
            if failing.len() == known || rehearsal.cut_short.is_some() {
                break;
            }
            let earlier = std::mem::replace(&mut rehearsal, self.run(&failing, time)?);
            for (index, before) in earlier.nodes.into_iter().enumerate() {
                if failing.iter().any(|(node, _)| *node == index) {
                    let now = &mut rehearsal.nodes[index];
                    (now.arrivals, now.failures, now.dropped) = (before.arrivals, before.failures, before.dropped);
                    now.evaluations = before.evaluations;
                    now.outputs.iter_mut().chain(&mut now.states).for_each(|effect| effect.cause = None);
                }
            }
        }
        Ok(rehearsal)
    }

    fn run(&self, failing: &HashSet<(usize, String)>, time: &Allowance) -> Result<Rehearsal, Refusal> {
        let (cast, plan) = Cast::planned(self, failing);
        let mut nodes: Vec<_> =
            cast.standings.iter().map(|&standing| Observed { standing, ..Default::default() }).collect();
        let played = self.play(&cast, plan, &mut nodes, time);
        self.cancel.check()?;
        Ok(Rehearsal {
            nodes,
            second_look: Allowance::new(self.cancel, SECOND_LOOK),
            cut_short: played.err().map(|why| format!("not all samples were run: {why}")),
        })
    }

    fn play(&self, cast: &Cast, plan: Plan, nodes: &mut [Observed], time: &Allowance) -> Result<(), String> {
        let setup = DriverSetup {
            codecs: self.codecs.clone(),
            functions: self.functions.clone(),
            trace: true,
            stores_each_commit: false,
            ..Default::default()
        };
        let mut driver = Driver::new(Arc::new(plan), setup).map_err(|error| error.to_string())?;
        let own_time = time.clone();
        driver.limit_trace(move |size| {
            size.events < MAX_EVENTS_PER_SAMPLE && size.result_bytes < MAX_RESULT_BYTES && !own_time.is_spent()
        });
        let why_stopped = || match time.is_spent() {
            true => format!("they took more than {} seconds", TIME_ALLOWED.as_secs()),
            false => "they give too many records, or too large ones".to_owned(),
        };
        for (sample, feeding) in self.samples.feed.iter().enumerate() {
            driver.set_position(self.samples.fed(sample).and_then(|fed| fed.provenance.position()));
            let done = match feeding {
                Feeding::Record(fed) => driver.pipe(&fed.topic, fed.message.clone()),
                Feeding::Wait(millis) => driver.wait(*millis),
            };
            if driver.is_past_limit() || time.is_spent() {
                return Err(why_stopped());
            }
            observed::file(nodes, self.validated, cast, &mut driver, sample, false);
            done.map_err(|halt| halt.to_string())?;
        }
        for &index in &self.validated.graph.order {
            let Some(player) = cast.roles.iter().position(|role| *role == index) else { continue };
            for port in self.validated.topology.nodes[index].ports() {
                let Some(seen) = self.assumption(index, port, nodes) else { continue };
                let TracedRecord { key, value, timestamp, .. } = &seen.record;
                // What fails on an assumed record proves nothing.
                let _ = driver.inject(player, port, key, value, *timestamp);
                observed::file(nodes, self.validated, cast, &mut driver, seen.sample, true);
            }
        }
        Ok(())
    }

    /// The record to carry on from an output that no sample reached.
    fn assumption(&self, index: usize, port: Port, nodes: &[Observed]) -> Option<Seen> {
        let Validated { topology, graph, functions, .. } = self.validated;
        let node = &nodes[index];
        let takes_stream = graph.input_kind(index, 0) == Some(Kind::Stream);
        if node.standing.gives.is_none() || node.passed(port, takes_stream).next().is_some() {
            return None;
        }
        let first = |side| nodes[graph.input(index, side)?.node].given(graph.input(index, side)?.port).next();
        match (&topology.nodes[index].op, port) {
            (_, Port::Late) => first(0).filter(|_| graph.is_read(OutputId { node: index, port })).cloned(),
            (Op::Filter { .. } | Op::Split { .. } | Op::Suppress(_), _) => first(0).cloned(),
            (Op::Aggregate(_), _) => {
                node.twin.iter().map(|effect| &effect.seen).rfind(|seen| !seen.record.value.is_null()).cloned()
            }
            (Op::Join(join), _) => {
                let (left, right) = (first(0)?, first(1)?);
                let joiner = millrace_expr::compile(&join.joiner.text, &join.joiner.sees.scope(), functions).ok()?;
                let value = joiner.eval(&Context::pair(left, right).bindings());
                Some(Seen { record: TracedRecord { value: value.ok()?, ..left.record.clone() }, ..left.clone() })
            }
            _ => None,
        }
    }
}

/// The field of the expression that stopped every record, if one did.
fn always_fails(node: &Observed) -> Option<String> {
    let field = node.failures.first()?.field.clone()?;
    let failed = node.failures.iter().filter(|failure| failure.field.as_ref() == Some(&field)).count();
    (failed >= node.evaluations(&field).len()).then_some(field)
}
