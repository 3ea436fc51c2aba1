//! Walks over a plan's steps, across repartitions.

use std::collections::BTreeSet;

use super::types::*;

impl Plan {
    pub fn step(&self, (sub, step): StepId) -> &Step {
        &self.subs[sub].steps[step]
    }

    /// The steps that get the step's records, through any repartition.
    pub fn children(&self, id: StepId) -> Vec<StepId> {
        if let Action::Write { repartition } = self.step(id).action {
            return vec![self.reader(repartition)];
        }
        self.step(id).outputs.iter().flat_map(|output| &output.targets).map(|target| (id.0, target.step)).collect()
    }

    /// The step and all that its records reach.
    pub fn downstream(&self, id: StepId) -> BTreeSet<StepId> {
        reach(id, |id| self.children(id))
    }

    pub(super) fn reader(&self, repartition: usize) -> StepId {
        let sub = self.repartitions[repartition].reader_sub;
        let input = self.subs[sub].inputs.iter().find(|input| input.origin == Origin::Repartition(repartition));
        (sub, input.expect("every repartition has a reader").steps[0])
    }
}

/// `start` and all that `next` leads to from it.
pub fn reach<T: Copy + Ord>(start: T, next: impl Fn(T) -> Vec<T>) -> BTreeSet<T> {
    let (mut found, mut open) = (BTreeSet::from([start]), vec![start]);
    while let Some(item) = open.pop() {
        open.extend(next(item).into_iter().filter(|&next| found.insert(next)));
    }
    found
}
