//! The partitions that a task's event time comes from. A lane is a source's partition, or one writer of a repartition.

use std::collections::HashMap;
use std::ops::Range;

use millrace_statestore::{Register, State};
use millrace_topology::{Action, Origin, Plan};

use super::NEVER;
use crate::Feed;
use crate::pack::Mark;
use crate::survey::Survey;

pub(crate) struct Lane {
    pub input: usize,
    /// The source's or the reader's step.
    pub step: usize,
    pub writer: Option<Writer>,
    pub time: Register,
    /// The wall time at which `time` was true.
    pub timed_at: Register,
    /// The wall time of its last record or progress.
    pub heard_at: Register,
    /// It is silent, and has been found to have nothing to read.
    pub left_out: bool,
    /// The steps whose timestamps move it, in place of its source's.
    pub restampers: Vec<usize>,
}

pub(crate) struct Writer {
    pub repartition: usize,
    pub partition: u32,
    pub progress: Register,
    pub settled: Register,
    /// Only the records that get as far as a new timestamp move its time, so it can be silent while it makes progress.
    pub is_restamped: bool,
}

pub(crate) struct Lanes {
    pub all: Vec<Lane>,
    /// The lanes of each input. A repartition without marks has none.
    pub of_input: Vec<Range<usize>>,
    /// The task's sub-topology and partition.
    pub task: (usize, u32),
}

impl Lanes {
    pub fn new(plan: &Plan, sub: usize, partition: u32, state: &mut State) -> Self {
        let (survey, mut all, mut of_input) = (Survey(plan), Vec::new(), Vec::new());
        for (index, input) in plan.subs[sub].inputs.iter().enumerate() {
            let start = all.len();
            for &step in input.steps.iter().filter(|_| partition < input.partitions) {
                let store = plan.subs[sub].steps[step].store;
                let restampers: Vec<_> = survey.restampers((sub, step)).into_iter().map(|(_, step)| step).collect();
                let is_restamped = matches!(input.origin, Origin::Repartition(index) if has_restamps(survey, index));
                let mut add = |name: &str, writer: Option<(usize, u32)>| {
                    let mut register = |part, initial| state.register(store, &format!("{name}/{part}"), initial);
                    all.push(Lane {
                        input: index,
                        step,
                        time: register("time", NEVER),
                        timed_at: register("timed", NEVER),
                        heard_at: register("heard", NEVER),
                        writer: writer.map(|(repartition, partition)| Writer {
                            repartition,
                            partition,
                            progress: register("progress", 0),
                            settled: register("settled", 1),
                            is_restamped,
                        }),
                        left_out: false,
                        restampers: restampers.clone(),
                    });
                };
                match &input.origin {
                    Origin::Topic(topic) => add(topic, None),
                    Origin::Pattern(_) => add("*", None),
                    &Origin::Repartition(repartition) if plan.repartitions[repartition].marks => {
                        (0..survey.writers(repartition))
                            .for_each(|writer| add(&writer.to_string(), Some((repartition, writer))));
                    }
                    Origin::Repartition(_) => {}
                }
            }
            of_input.push(start..all.len());
        }
        Self { all, of_input, task: (sub, partition) }
    }

    /// The lanes whose records reach a step.
    pub fn reaching(&self, plan: &Plan, sub: usize, step: usize) -> Vec<usize> {
        let feeders = Survey(plan).feeders((sub, step));
        (0..self.all.len()).filter(|&lane| feeders.contains(&self.all[lane].step)).collect()
    }

    /// The least time among an input's lanes.
    pub fn frontier(&self, input: usize, state: &State) -> i64 {
        self.all[self.of_input[input].clone()].iter().map(|lane| state.read(lane.time)).min().unwrap_or(NEVER)
    }
}

fn has_restamps(survey: Survey, repartition: usize) -> bool {
    let (sub, step) = survey.writer(repartition);
    let is_source = |&step: &usize| matches!(survey.step((sub, step)).action, Action::Source { .. });
    survey.feeders((sub, step)).into_iter().filter(is_source).any(|step| !survey.restampers((sub, step)).is_empty())
}

impl Lane {
    /// Takes in a source record's timestamp, or a writer's time ahead of a record.
    #[inline]
    pub fn observe(&mut self, state: &mut State, time: i64, wall_ms: i64) {
        state.raise(self.time, time);
        state.raise(self.timed_at, wall_ms);
        state.raise(self.heard_at, wall_ms);
        self.left_out = false;
    }

    pub fn take_mark(&mut self, state: &mut State, mark: Mark, wall_ms: i64) {
        let Some(Writer { progress, settled, is_restamped, .. }) = self.writer else { return };
        let speaks =
            if is_restamped { mark.time > state.read(self.time) } else { mark.progress != state.read(progress) };
        if speaks {
            state.raise(self.heard_at, wall_ms);
        }
        state.write(progress, mark.progress);
        state.write(settled, mark.settled.into());
        state.raise(self.time, mark.time);
        state.raise(self.timed_at, wall_ms);
        self.left_out = false;
    }

    pub fn is_settled(&self, state: &State) -> bool {
        self.writer.as_ref().is_none_or(|writer| state.read(writer.settled) != 0)
    }

    pub fn describe(&self, plan: &Plan, sub: usize, partition: u32) -> String {
        match (&self.writer, &plan.subs[sub].inputs[self.input].origin) {
            (Some(writer), _) => {
                format!(
                    "partition {} before the repartition '{}'",
                    writer.partition, plan.repartitions[writer.repartition].name
                )
            }
            (None, Origin::Topic(topic)) => format!("partition {partition} of '{topic}'"),
            (None, _) => format!("the source '{}'", plan.topology.nodes[plan.subs[sub].steps[self.step].node].id),
        }
    }
}

/// The progress that writers have once they have read their sources to the ends in one listing.
pub(crate) struct Listing<'a, F> {
    plan: &'a Plan,
    feed: &'a mut F,
    since_ms: i64,
    totals: HashMap<usize, i64>,
}

impl<'a, F: Feed> Listing<'a, F> {
    pub fn new(plan: &'a Plan, feed: &'a mut F, since_ms: i64) -> Self {
        Self { plan, feed, since_ms, totals: HashMap::new() }
    }

    /// `None` while the listing is not there.
    pub fn full_progress(&mut self, repartition: usize, writer: u32) -> Option<i64> {
        let (sub, step) = Survey(self.plan).writer(repartition);
        let feeders = Survey(self.plan).feeders((sub, step));
        let mut sum = 0;
        for input in self.plan.subs[sub].inputs.iter().filter(|input| writer < input.partitions) {
            let lanes = input.steps.iter().filter(|step| feeders.contains(step)).count() as i64;
            if lanes > 0 {
                sum += lanes * self.input_end(&input.origin, writer)?;
            }
        }
        Some(sum)
    }

    /// A source partition's end, or the full progress of all a repartition's writers.
    pub fn input_end(&mut self, origin: &Origin, partition: u32) -> Option<i64> {
        match origin {
            Origin::Topic(topic) => self.feed.source_end(topic, partition, self.since_ms),
            Origin::Pattern(pattern) => self.feed.source_end(pattern.as_str(), partition, self.since_ms),
            &Origin::Repartition(repartition) if self.plan.repartitions[repartition].marks => {
                if let Some(&total) = self.totals.get(&repartition) {
                    return Some(total);
                }
                let writers = 0..Survey(self.plan).writers(repartition);
                let total = writers.map(|writer| self.full_progress(repartition, writer)).sum::<Option<i64>>()?;
                self.totals.insert(repartition, total);
                Some(total)
            }
            Origin::Repartition(_) => Some(0),
        }
    }
}
