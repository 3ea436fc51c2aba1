//! What the engine works out from a plan's graph, across repartitions.

use std::collections::BTreeSet;

pub(crate) use millrace_topology::StepId;
use millrace_topology::{Action, Emit, Join, JoinType, Op, Plan, Step, Until, WindowKind, reach};

#[derive(Clone, Copy)]
pub(crate) struct Survey<'a>(pub &'a Plan);

impl<'a> Survey<'a> {
    pub fn step(self, id: StepId) -> &'a Step {
        self.0.step(id)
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
            Op::Aggregate(aggregate) => aggregate.window.as_ref().map_or(aggregate.ttl.unwrap_or(0), |window| {
                window.grace.saturating_add(match window.kind {
                    WindowKind::Tumbling { size } | WindowKind::Hopping { size, .. } | WindowKind::Sliding { size } => {
                        size
                    }
                    WindowKind::Session { gap } => gap,
                    WindowKind::Calendar { .. } => DAY_MS,
                })
            }),
            Op::Join(Join { window: Some(window), .. }) => (window.before + window.after + window.grace).max(1),
            Op::Join(Join { grace: Some(span), .. })
            | Op::Process { grace: Some(span), .. }
            | Op::ToTable { ttl: Some(span) }
            | Op::Table { ttl: Some(span), .. } => (*span).max(1),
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

    pub fn leads_to_a_clock(self, id: StepId) -> bool {
        self.0.downstream(id).into_iter().any(|later| self.keeps_clock(later))
    }

    /// The steps that set the timestamps of a source's records, if none gets to a clock or a repartition without,
    /// and all lead to the same clocks. The source's time is then the greatest that they have set.
    pub fn restampers(self, source: StepId) -> BTreeSet<StepId> {
        let sets_time = |id| self.op(id).new_timestamp().is_some();
        let needs_time = |id| self.keeps_clock(id) || self.marked_repartition(id).is_some();
        let mut found =
            reach(source, |id| if sets_time(id) || needs_time(id) { Vec::new() } else { self.0.children(id) });
        let counts = matches!(self.step(source).action, Action::Source { .. })
            && self.0.topology.config.idle_timeout.is_none()
            && !found.iter().any(|&id| needs_time(id));
        found.retain(|&id| counts && sets_time(id) && self.leads_to_a_clock(id));
        let clocks = |&id| self.0.downstream(id).into_iter().filter(|&later| self.keeps_clock(later)).collect();
        let have_the_same_clocks = found.iter().map(clocks).collect::<BTreeSet<Vec<_>>>().len() == 1;
        if have_the_same_clocks { found } else { BTreeSet::new() }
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
