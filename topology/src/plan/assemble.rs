//! Groups the draft's steps into sub-topologies, and works out which repartitions carry event time.

use std::collections::HashMap;

use super::builder::Draft;
use super::types::*;
use crate::Topology;

pub fn assemble(topology: &Topology, mut draft: Draft) -> Plan {
    carry_time(topology, &mut draft);
    let inputs = merge_inputs(&mut draft);
    let sub_of = number_subs(&mut draft, &inputs);

    let empty = SubTopology { partitions: 1, inputs: Vec::new(), steps: Vec::new(), stores: Vec::new() };
    let mut subs = vec![empty; sub_of.iter().max().map_or(0, |last| last + 1)];
    let (mut step_at, mut store_at) = (vec![0; draft.steps.len()], vec![0; draft.steps.len()]);
    for &index in &draft.order {
        let sub = &mut subs[sub_of[index]];
        (step_at[index], store_at[index]) = (sub.steps.len(), sub.stores.len());
        sub.steps.push(draft.steps[index].clone());
        sub.stores.extend(draft.stores.remove(&index));
    }
    for (index, sub) in subs.iter_mut().enumerate() {
        for step in &mut sub.steps {
            let targets = step.outputs.iter_mut().flat_map(|output| &mut output.targets);
            targets.for_each(|target| target.step = step_at[target.step]);
            step.store.iter_mut().chain(looked_up(&mut step.action)).for_each(|store| *store = store_at[*store]);
            match step.action {
                Action::Write { repartition } => draft.repartitions[repartition].writer_sub = index,
                Action::Read { repartition } => draft.repartitions[repartition].reader_sub = index,
                _ => {}
            }
        }
    }
    for mut input in inputs {
        let sub = &mut subs[sub_of[input.steps[0]]];
        input.steps.iter_mut().for_each(|step| *step = step_at[*step]);
        sub.partitions = sub.partitions.max(input.partitions);
        sub.inputs.push(input);
    }
    let Draft { repartitions, sinks, globals, .. } = draft;
    Plan { topology: topology.clone(), subs, repartitions, sinks, globals }
}

/// The stores of other steps that a step reads.
fn looked_up(action: &mut Action) -> Vec<&mut usize> {
    match action {
        Action::TableJoin { left_rows, right_rows } => vec![left_rows, right_rows],
        Action::LookupJoin { rows }
        | Action::ForeignKeyRespond { right_rows: rows }
        | Action::ForeignKeyResolve { left_rows: rows } => vec![rows],
        _ => Vec::new(),
    }
}

fn targets(step: &Step) -> impl Iterator<Item = usize> {
    step.outputs.iter().flat_map(|output| &output.targets).map(|target| target.step)
}

fn carry_time(topology: &Topology, draft: &mut Draft) {
    // Whether the order of a step's records in time matters, to it or to a step after it.
    let mut timely = vec![false; draft.steps.len()];
    // Whether a step leads, within its task, to something that follows its source's clock.
    let mut feeds_clock = vec![false; draft.steps.len()];
    for index in draft.order.clone().into_iter().rev() {
        let step = &draft.steps[index];
        timely[index] |= step.clocked || targets(step).any(|target| timely[target]);
        feeds_clock[index] =
            step.clocked && topology.config.idle_timeout.is_some() || targets(step).any(|target| feeds_clock[target]);
        match step.action {
            Action::LookupJoin { rows } => (timely[index], timely[rows]) = (true, true),
            Action::TableJoin { .. } => timely[index] = true,
            Action::Read { repartition } if timely[index] => {
                draft.repartitions[repartition].marks = true;
                draft.keep(index, format!("{}.marks", draft.repartitions[repartition].name), StoreKind::Marks, None);
            }
            Action::Write { repartition } => {
                timely[index] = draft.repartitions[repartition].marks;
                feeds_clock[index] = timely[index];
            }
            Action::Source { .. } if feeds_clock[index] => {
                draft.keep(index, format!("{}.clock", topology.nodes[step.node].id), StoreKind::Clock, None);
            }
            _ => {}
        }
    }
}

/// One input for each topic, in document order, since a consumer cannot hold a partition twice.
fn merge_inputs(draft: &mut Draft) -> Vec<Input> {
    draft.inputs.sort_by_key(|input| draft.steps[input.steps[0]].node);
    let mut merged: Vec<Input> = Vec::new();
    let mut by_topic = HashMap::new();
    for input in draft.inputs.drain(..) {
        let place = match &input.origin {
            Origin::Topic(topic) => *by_topic.entry(topic.clone()).or_insert(merged.len()),
            _ => merged.len(),
        };
        match merged.get_mut(place) {
            Some(known) => known.steps.extend(input.steps),
            None => merged.push(input),
        }
    }
    merged
}

/// The sub-topology of each step: steps share one if a record, a store or a topic links them.
fn number_subs(draft: &mut Draft, inputs: &[Input]) -> Vec<usize> {
    let mut links = vec![Vec::new(); draft.steps.len()];
    let mut link = |a: usize, b: usize| {
        links[a].push(b);
        links[b].push(a);
    };
    for (index, step) in draft.steps.iter_mut().enumerate() {
        targets(step).for_each(|target| link(index, target));
        looked_up(&mut step.action).into_iter().for_each(|keeper| link(index, *keeper));
    }
    inputs.iter().flat_map(|input| input.steps.windows(2)).for_each(|pair| link(pair[0], pair[1]));

    let mut sub_of = vec![None; draft.steps.len()];
    let mut count = 0;
    for &first in &draft.order {
        if sub_of[first].is_some() {
            continue;
        }
        let mut pending = vec![first];
        while let Some(step) = pending.pop() {
            if sub_of[step].replace(count).is_none() {
                pending.extend(&links[step]);
            }
        }
        count += 1;
    }
    sub_of.into_iter().flatten().collect()
}
