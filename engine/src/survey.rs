//! What the engine works out from a plan's graph, across repartitions.

use std::collections::BTreeSet;

use millrace_topology::{Action, Emit, JoinType, Op, Origin, Plan, Step, Until, WindowKind};

/// A sub-topology and one of its steps.
pub(crate) type StepId = (usize, usize);

#[derive(Clone, Copy)]
pub(crate) struct Survey<'a>(pub &'a Plan);

impl<'a> Survey<'a> {
    pub fn step(self, (sub, step): StepId) -> &'a Step {
        &self.0.subs[sub].steps[step]
    }

    pub fn op(self, id: StepId) -> &'a Op {
        &self.0.topology.nodes[self.step(id).node].op
    }

    pub fn keeps_clock(self, id: StepId) -> bool {
        self.step(id).clocked
    }

    /// Whether its clock alone can make the step give records.
    pub fn holds_records(self, id: StepId) -> bool {
        self.keeps_clock(id)
            && match (&self.step(id).action, self.op(id)) {
                (Action::Table { ttl, .. }, _) => ttl.is_some(),
                (Action::Apply, Op::Aggregate(aggregate)) => aggregate.emit == Emit::Final || aggregate.ttl.is_some(),
                (Action::StreamJoin, Op::Join(join)) => join.join_type != JoinType::Inner,
                (Action::Materialize { .. }, _) | (_, Op::Deduplicate { .. }) => false,
                _ => true,
            }
    }

    /// How long the step keeps what it has seen, in event time.
    pub fn span_ms(self, id: StepId) -> i64 {
        const DAY_MS: i64 = 86_400_000;
        match self.op(id) {
            Op::Aggregate(aggregate) => aggregate.window.as_ref().map_or(0, |window| {
                window.grace.saturating_add(match window.kind {
                    WindowKind::Tumbling { size } | WindowKind::Hopping { size, .. } | WindowKind::Sliding { size } => {
                        size
                    }
                    WindowKind::Session { gap } => gap,
                    WindowKind::Calendar { .. } => DAY_MS,
                })
            }),
            Op::Join(join) => join.window.map_or(0, |window| window.before + window.after + window.grace),
            Op::Suppress(Until::Elapsed(span)) | Op::Deduplicate { within: span, .. } => *span,
            _ => 0,
        }
    }

    /// Whether the step's records have interleaved with those of other tasks, in a topic that carries marks.
    pub fn follows_several_writers(self, id: StepId) -> bool {
        self.upstream(id).into_iter().any(|from| self.has_several_writers(from))
    }

    /// Whether the step writes or reads a topic that carries the marks of several tasks.
    pub fn has_several_writers(self, id: StepId) -> bool {
        self.marked_repartition(id).is_some_and(|index| self.writers(index) > 1)
    }

    pub fn writers(self, repartition: usize) -> u32 {
        self.0.subs[self.0.repartitions[repartition].writer_sub].partitions
    }

    /// The repartition that the step writes or reads, if it carries marks.
    pub fn marked_repartition(self, id: StepId) -> Option<usize> {
        match self.step(id).action {
            Action::Write { repartition } | Action::Read { repartition } => {
                self.0.repartitions[repartition].marks.then_some(repartition)
            }
            _ => None,
        }
    }

    pub fn writer(self, repartition: usize) -> StepId {
        let sub = self.0.repartitions[repartition].writer_sub;
        let step = self.0.subs[sub].steps.iter().position(|step| step.action == Action::Write { repartition });
        (sub, step.expect("every repartition has a writer"))
    }

    /// The steps that get the step's records, through any repartition.
    pub fn children(self, id: StepId) -> Vec<StepId> {
        if let Action::Write { repartition } = self.step(id).action {
            let sub = self.0.repartitions[repartition].reader_sub;
            let inputs =
                self.0.subs[sub].inputs.iter().filter(|input| input.origin == Origin::Repartition(repartition));
            return inputs.flat_map(|input| &input.steps).map(|&step| (sub, step)).collect();
        }
        self.step(id).outputs.iter().flat_map(|output| &output.targets).map(|target| (id.0, target.step)).collect()
    }

    /// The step and all that its records reach.
    pub fn downstream(self, id: StepId) -> BTreeSet<StepId> {
        reach(id, |id| self.children(id))
    }

    /// The step and those of its own sub-topology whose records reach it with no repartition between.
    pub fn feeders(self, (sub, step): StepId) -> BTreeSet<usize> {
        let mut found = BTreeSet::from([step]);
        for (index, earlier) in self.0.subs[sub].steps[..step].iter().enumerate().rev() {
            if earlier.outputs.iter().flat_map(|output| &output.targets).any(|target| found.contains(&target.step)) {
                found.insert(index);
            }
        }
        found
    }

    /// The step and all that event time reaches it from.
    pub fn upstream(self, id: StepId) -> BTreeSet<StepId> {
        let heads = reach(id, |id| {
            self.feeders(id)
                .into_iter()
                .filter(|&step| self.is_reader((id.0, step)))
                .filter_map(|step| self.marked_repartition((id.0, step)))
                .map(|repartition| self.writer(repartition))
                .collect()
        });
        heads.into_iter().flat_map(|id| self.feeders(id).into_iter().map(move |step| (id.0, step))).collect()
    }

    /// Whether the sub-topology's own output can come back to it through the repartition.
    pub fn is_cycle(self, repartition: usize) -> bool {
        let all = &self.0.repartitions;
        let next = |sub| all.iter().filter(|other| other.writer_sub == sub).map(|other| other.reader_sub).collect();
        reach(all[repartition].reader_sub, next).contains(&all[repartition].writer_sub)
    }

    fn is_reader(self, id: StepId) -> bool {
        matches!(self.step(id).action, Action::Read { .. })
    }
}

fn reach<T: Copy + Ord>(start: T, next: impl Fn(T) -> Vec<T>) -> BTreeSet<T> {
    let (mut found, mut open) = (BTreeSet::from([start]), vec![start]);
    while let Some(item) = open.pop() {
        open.extend(next(item).into_iter().filter(|&next| found.insert(next)));
    }
    found
}
