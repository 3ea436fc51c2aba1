//! Refuses event time that is set too late to be kept safe from a backlog.
//!
//! A repartition's writers tell how far they have come in the timestamps that they know. Once their records have
//! interleaved, nothing tells how far each has come in a timestamp that is only then read from the data.

use std::collections::BTreeMap;

use millrace_expr::{Reads, Var};

use super::reach;
use super::types::*;
use crate::*;

pub fn check(plan: &Plan) -> Vec<Diagnostic> {
    let node = |id: StepId| &plan.topology.nodes[plan.step(id).node];
    // A window's results leave in order of time, whatever order its records came in.
    let is_window =
        |id| plan.step(id).clocked && matches!(node(id).op, Op::Aggregate(Aggregate { window: Some(_), .. }));
    let drops_late = |&id: &StepId| plan.step(id).clocked && node(id).ports().contains(&Port::Late);
    let mut errors = BTreeMap::new();
    for (index, repartition) in plan.repartitions.iter().enumerate() {
        let interleaves = repartition.marks && plan.subs[repartition.writer_sub].partitions > 1;
        // Under `idleTimeout` only sources move clocks, whatever the order.
        if !interleaves || plan.topology.config.idle_timeout.is_some() {
            continue;
        }
        let mixed = reach(plan.reader(index), |id| if is_window(id) { Vec::new() } else { plan.children(id) });
        for id in mixed.into_iter().filter(|&id| node(id).op.new_timestamp().is_some_and(reads_data)) {
            let Some(clocked) = plan.downstream(id).into_iter().find(drops_late) else { continue };
            let (mixer, clocked) = (&plan.topology.nodes[repartition.node].id, &node(clocked).id);
            let message = format!(
                "this sets event time after `{mixer}` has mixed the records of several partitions, so under a backlog \
                 `{clocked}` would drop those of the slower ones as late. Set it in the source's `timestamp`, or before \
                 the key changes"
            );
            errors.insert(id, node(id).error("unsafe-timestamp", "timestamp", message));
        }
    }
    errors.into_values().collect()
}

fn reads_data(expression: &Expression) -> bool {
    let tree = millrace_expr::parse(&expression.text);
    tree.reads(Var::Value) != Reads::Nothing || tree.uses(Var::Headers)
}
