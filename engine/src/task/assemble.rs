//! Builds a task from its plan.

use std::sync::Arc;

use millrace_statestore::State;
use millrace_topology::{Action, Plan, SubTopology, Target};

use super::foresight::Foresight;
use super::input::Input;
use super::merge::Merge;
use super::{Task, TaskSetup};
use crate::flow::{Batch, Flow, Hold, Ledger, Link, Outlet, Stage, Wiring};
use crate::ops::{self, Workshop};
use crate::time::{NEVER, Timeline};
use crate::trace::Trace;
use crate::{Sealed, SetupError};

impl Task {
    pub(crate) fn assemble(
        plan: &Arc<Plan>,
        sub: usize,
        partition: u32,
        setup: TaskSetup,
        trace: Option<Trace>,
    ) -> Result<Self, SetupError> {
        let (planned, functions) = (&plan.subs[sub], plan.topology.with_functions(setup.functions).0);
        let setup = TaskSetup { functions: &functions, ..setup };
        let mut state = State::new(setup.stores.clone(), setup.cache_bytes, setup.max_record_bytes)?;
        let mut batch = Batch::new(&plan.topology, setup.max_record_bytes, setup.sink_rules.clone(), trace);
        let timeline = Timeline::new(plan, sub, partition, &mut state);
        let (state_ref, batch_ref, tables) = (&mut state, &mut batch, Default::default());
        let mut shop = Workshop {
            plan,
            id: (sub, 0),
            partition,
            setup: &setup,
            state: state_ref,
            batch: batch_ref,
            timeline: &timeline,
            tables,
        };
        let mut stages = Vec::new();
        for step in 0..planned.steps.len() {
            shop.id.1 = step;
            stages
                .push(Stage { operator: ops::build(&mut shop)?, wiring: wiring(plan, planned, step, shop.ledger()?) });
        }
        let inputs = (0..planned.inputs.len()).map(|index| Input::new(&mut shop, index)).collect::<Result<_, _>>()?;
        batch.owes_flush =
            stages.iter().any(|stage| matches!(stage.operator.hold(&mut state, NEVER), Ok(Hold::Unflushed)));
        let mut task = Self {
            plan: plan.clone(),
            sub,
            partition,
            flow: Flow { stages, state, batch },
            timeline,
            inputs,
            merge: Merge::new(plan, sub, partition),
            foresight: Foresight::new(plan, sub, setup.codecs),
            sealed_positions: setup.positions.clone(),
            positions: setup.positions,
            spare: Sealed::default(),
            halt: None,
            is_halted: false,
            is_draining: false,
            cache_bytes: 0,
            deferred_state_bytes: 0,
        };
        task.set_cache_bytes(setup.cache_bytes);
        Ok(task)
    }
}

fn wiring(plan: &Plan, sub: &SubTopology, index: usize, ledger: Option<Ledger>) -> Wiring {
    let step = &sub.steps[index];
    let link = |&Target { step, side }: &Target| Link {
        skip: step - index - 1,
        side,
        takes_every_version: sub.steps[step].inputs[side].needs.every_version,
    };
    let outlet = |(number, output): (usize, &millrace_topology::Output)| Outlet {
        port: output.port,
        is_exit: gives_results(sub, index, number)
            && output.targets.iter().all(|target| sub.steps[target.step].node != step.node),
        links: output.targets.iter().map(link).collect(),
    };
    let input_ids = plan.topology.nodes[step.node].from.iter().map(ToString::to_string).collect();
    Wiring { node: step.node, outputs: step.outputs.iter().enumerate().map(outlet).collect(), input_ids, ledger }
}

/// Whether the output carries its node's results, rather than the node's input on the way to its operator.
pub(super) fn gives_results(sub: &SubTopology, index: usize, output: usize) -> bool {
    let step = &sub.steps[index];
    let feeds = |earlier: &millrace_topology::Step| {
        earlier.outputs.iter().flat_map(|output| &output.targets).any(|target| target.step == index)
    };
    match step.action {
        Action::Read { .. } => false,
        Action::Materialize { .. } => {
            !sub.steps.iter().any(|earlier| matches!(earlier.action, Action::Read { .. }) && feeds(earlier))
        }
        _ => step.outputs[output]
            .targets
            .iter()
            .map(|target| &sub.steps[target.step])
            .all(|next| next.node != step.node || matches!(next.action, Action::Materialize { .. })),
    }
}
