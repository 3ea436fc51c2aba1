//! Carries event time from a task's lanes, through its operators, to its clocks and its marks.

use millrace_statestore::{Register, State};
use millrace_topology::{Action, Plan, StoreKind};

use super::{Clock, ClockStatus, Idleness, Lanes, NEVER, Pace, Pull};
use crate::Position;
use crate::fault::Outcome;
use crate::flow::{Flow, Hold};
use crate::pack::Mark;
use crate::survey::{StepId, Survey};

/// A writer may run this many spans of the longest window downstream ahead of its siblings.
const LEAD_SPANS: i64 = 4;
const MIN_LEAD_MS: i64 = 60_000;

pub(crate) struct Timeline {
    pub lanes: Lanes,
    /// Absent if no frontier matters to the task.
    pub idleness: Option<Idleness>,
    /// Each record moves the frontiers before it is processed, as `idleTimeout` asks.
    pub moves_per_record: bool,
    pub steps: Vec<StepTime>,
    readings: Vec<Reading>,
}

pub(crate) struct StepTime {
    pub frontier: Register,
    pub clock: Option<Clock>,
    /// The lanes whose records reach it.
    lanes: Vec<usize>,
    parents: Vec<usize>,
    /// The joins that look up its versions for a re-keyed stream. Its history must reach back to their slowest writer.
    slow_readers: Vec<usize>,
    /// It writes a repartition that carries marks.
    announced: Option<Announced>,
    max_lead_ms: Option<i64>,
}

/// The last mark. It is not stored: after a restart the same mark is sent once more.
struct Announced {
    time: Register,
    progress: Register,
    settled: Register,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pass {
    /// Moves clocks and does what is due.
    Advance,
    /// Also flushes and writes marks.
    Seal,
}

/// The time at one place in the graph.
#[derive(Clone, Copy)]
struct Reading {
    /// The least time among the lanes that count.
    least: Option<i64>,
    /// Among the lanes that are left out: the greatest time, and the wall time at which it was true.
    idle: (i64, i64),
    /// Time alone can still make something upstream give records.
    holding: bool,
}

impl Reading {
    const NONE: Self = Self { least: None, idle: (NEVER, NEVER), holding: false };

    fn meet(self, other: Self) -> Self {
        Self {
            least: self.least.into_iter().chain(other.least).min(),
            idle: (self.idle.0.max(other.idle.0), self.idle.1.max(other.idle.1)),
            holding: self.holding || other.holding,
        }
    }

    fn time(self, wall_ms: i64) -> i64 {
        match (self.least, self.idle) {
            (Some(time), _) | (None, (time @ NEVER, _)) => time,
            (None, (time, since)) => time.saturating_add(wall_ms.saturating_sub(since).max(0)),
        }
    }
}

impl Timeline {
    pub fn new(plan: &Plan, sub: usize, partition: u32, state: &mut State) -> Self {
        let (survey, config) = (Survey(plan), &plan.topology.config);
        let lanes = Lanes::new(plan, sub, partition, state);
        let mut steps: Vec<_> =
            (0..plan.subs[sub].steps.len()).map(|step| StepTime::new(survey, (sub, step), &lanes, state)).collect();
        for (index, step) in plan.subs[sub].steps.iter().enumerate() {
            step.outputs
                .iter()
                .flat_map(|output| &output.targets)
                .for_each(|target| steps[target.step].parents.push(index));
        }
        let waits =
            |step: &&StepTime| step.announced.is_some() || step.clock.is_some_and(|clock| clock.waits_for_frontier());
        let rivals: Vec<_> = steps.iter().filter(waits).map(|step| step.lanes.clone()).collect();
        let idleness = (!rivals.is_empty()).then(|| match config.idle_timeout {
            Some(timeout) => Idleness::leaving_out(timeout),
            None => Idleness::raising(config.max_idle, rivals),
        });
        let moves_per_record = idleness.is_some() && config.idle_timeout.is_some();
        Self { readings: vec![Reading::NONE; steps.len()], lanes, idleness, moves_per_record, steps }
    }

    /// Visits the steps in order, so that an operator's results arrive before the time that released them.
    pub fn pass(&mut self, pass: Pass, flow: &mut Flow, positions: &[Position]) -> Outcome {
        let Some(wall_ms) = self.idleness.as_ref().map(Idleness::checked_at) else {
            return (0..self.steps.len()).try_for_each(|index| self.catch_up(index, NEVER, pass, flow));
        };
        self.readings.fill(Reading::NONE);
        for lane in &self.lanes.all {
            let time = flow.state.read(lane.time);
            let reading = match lane.left_out {
                true => Reading { idle: (time, flow.state.read(lane.timed_at)), ..Reading::NONE },
                false => Reading { least: Some(time), holding: !lane.is_settled(&flow.state), ..Reading::NONE },
            };
            self.readings[lane.step] = self.readings[lane.step].meet(reading);
        }
        for (index, step) in self.steps.iter().enumerate() {
            let input =
                step.parents.iter().fold(self.readings[index], |input, &parent| input.meet(self.readings[parent]));
            let readers = step.slow_readers.iter().map(|&reader| flow.state.read(self.steps[reader].frontier));
            self.catch_up(index, readers.fold(input.time(wall_ms), i64::min), pass, flow)?;
            let time = flow.state.read(step.frontier);
            self.readings[index] = match flow.stages[index].operator.hold(&mut flow.state, time)? {
                _ if step.lanes.is_empty() => Reading::NONE,
                _ if flow.batch.unfinished => Reading { least: Some(NEVER), holding: true, ..input },
                Hold::Unflushed => Reading { least: Some(NEVER), holding: true, ..input },
                Hold::Holding(time) if self.moves_per_record => Reading { least: Some(time), holding: true, ..input },
                Hold::Empty(held) if step.clock.is_none() && held == time => input,
                Hold::Empty(time) | Hold::Holding(time) => {
                    Reading { least: input.least.map(|_| time), idle: (time, wall_ms), holding: input.holding }
                }
            };
            if pass == Pass::Seal
                && !flow.batch.unfinished
                && let Some(mark) = self.new_mark(index, &flow.state, positions)
                && let Some(announced) = &step.announced
            {
                flow.state.write(announced.time, mark.time);
                flow.state.write(announced.progress, mark.progress);
                flow.state.write(announced.settled, mark.settled.into());
                let (operator, mut cx) = flow.enter(index);
                operator.announce(mark, &mut cx)?;
            }
        }
        Ok(())
    }

    /// Whether a seal would write a mark.
    pub fn has_news(&self, state: &State, positions: &[Position]) -> bool {
        (0..self.steps.len()).any(|step| self.new_mark(step, state, positions).is_some())
    }

    pub fn pace(&self, state: &State) -> Option<Pace> {
        let pace = |step: &StepTime| {
            let time = step.lanes.iter().map(|&lane| state.read(self.lanes.all[lane].time)).max()?;
            Some(Pace { time, max_lead_ms: step.max_lead_ms.filter(|_| time != NEVER)? })
        };
        self.steps.iter().filter_map(pace).min_by_key(|pace| pace.max_lead_ms)
    }

    pub fn clocks(&self, plan: &Plan, sub: usize, partition: u32, state: &State) -> Vec<ClockStatus> {
        let status = |(step, planned): (&StepTime, &millrace_topology::Step)| {
            let clock = step.clock?;
            let lanes = step.lanes.iter().map(|&lane| &self.lanes.all[lane]);
            let greatest = lanes.clone().map(|lane| state.read(lane.time)).max();
            let slowest = lanes.filter(|lane| !lane.left_out).min_by_key(|lane| state.read(lane.time));
            Some(ClockStatus {
                node: plan.topology.nodes[planned.node].id.clone(),
                time: Some(clock.now(state)).filter(|&time| time != NEVER),
                waiting_for: slowest
                    .filter(|lane| {
                        clock.waits_for_frontier()
                            && clock.is_held_back(state)
                            && Some(state.read(lane.time)) < greatest
                    })
                    .map(|lane| lane.describe(plan, sub, partition)),
            })
        };
        self.steps.iter().zip(&plan.subs[sub].steps).filter_map(status).collect()
    }

    /// Moves the step's frontier to `time`, once it has taken the records that came before.
    fn catch_up(&self, index: usize, time: i64, pass: Pass, flow: &mut Flow) -> Outcome {
        let (step, (operator, mut cx)) = (&self.steps[index], flow.enter(index));
        if operator.work_off(&mut cx)? {
            cx.state.raise(step.frontier, time);
            if let Some(clock) = step.clock {
                clock.follow(cx.state);
                operator.catch_up(&mut cx)?;
            }
        }
        if pass == Pass::Seal { operator.flush(&mut cx) } else { Ok(()) }
    }

    fn new_mark(&self, index: usize, state: &State, positions: &[Position]) -> Option<Mark> {
        let (step, reading) = (&self.steps[index], self.readings[index]);
        let last = step.announced.as_ref()?;
        let lanes = step.lanes.iter().map(|&lane| &self.lanes.all[lane]);
        let progress = lanes.clone().map(|lane| match &lane.writer {
            Some(writer) => state.read(writer.progress),
            None => positions[lane.input].offset,
        });
        let greatest = lanes.clone().map(|lane| state.read(lane.time)).max();
        let is_level = lanes.filter(|lane| !lane.left_out).all(|lane| Some(state.read(lane.time)) == greatest);
        let mark =
            Mark { time: state.read(step.frontier), progress: progress.sum(), settled: is_level && !reading.holding };
        // Readers move a settled, silent writer's time by their own wall clock, so a quiet topology writes nothing.
        let time_is_news = mark.time != state.read(last.time) && !(mark.settled && reading.least.is_none());
        (time_is_news
            || mark.progress != state.read(last.progress)
            || i64::from(mark.settled) != state.read(last.settled))
        .then_some(mark)
    }
}

impl StepTime {
    fn new(survey: Survey, id: StepId, lanes: &Lanes, state: &mut State) -> Self {
        let step = survey.step(id);
        let keeps_clock = survey.keeps_clock(id);
        let is_versioned =
            step.store.is_some_and(|store| survey.0.subs[id.0].stores[store].kind == StoreKind::Versions);
        let is_slow_reader = |&other: &usize| {
            matches!(survey.step((id.0, other)).action, Action::LookupJoin { rows } if is_versioned && step.store == Some(rows))
                && survey.follows_several_writers((id.0, other))
        };
        let slow_readers: Vec<_> = (0..survey.0.subs[id.0].steps.len()).filter(is_slow_reader).collect();
        let lanes: Vec<_> =
            slow_readers.iter().chain([&id.1]).flat_map(|&step| lanes.reaching(survey.0, id.0, step)).collect();
        let frontier = state.register(step.store.filter(|_| keeps_clock), "frontier", NEVER);
        let writes_marks = matches!(step.action, Action::Write { .. }) && survey.marked_repartition(id).is_some();
        let announced = writes_marks.then(|| Announced {
            time: state.register(None, "", NEVER),
            progress: state.register(None, "", 0),
            settled: state.register(None, "", 1),
        });
        let max_lead_ms = (writes_marks && survey.has_several_writers(id))
            .then(|| survey.0.downstream(id).into_iter().map(|later| survey.span_ms(later)).max())
            .flatten()
            .filter(|&span| span > 0)
            .map(|span| span.saturating_mul(LEAD_SPANS).max(MIN_LEAD_MS));
        let clock = keeps_clock.then(|| {
            let (pull, follows_frontier) = clock_rule(survey, id, !lanes.is_empty());
            let pull = if pull == Pull::Full && !slow_readers.is_empty() { Pull::ToFrontier } else { pull };
            Clock::new(state, step.store, frontier, pull, follows_frontier)
        });
        Self { frontier, clock, lanes, parents: Vec::new(), slow_readers, announced, max_lead_ms }
    }
}

/// What moves a step's clock: how far records do, and whether its frontier does alone.
fn clock_rule(survey: Survey, id: StepId, has_lanes: bool) -> (Pull, bool) {
    let upstream = survey.upstream(id);
    let is_source = |&from: &StepId| matches!(survey.step(from).action, Action::Source { .. });
    if !has_lanes || !upstream.iter().any(is_source) {
        return (Pull::Full, false);
    }
    if survey.0.topology.config.idle_timeout.is_some() {
        return (Pull::None, true);
    }
    // Its task tells readers that time has passed, so it must have given all that it held for that time, even if it has
    // seen no later record itself. That cannot be promised for timestamps that its sources' time does not follow.
    let has_other_times = || {
        let followed: Vec<_> =
            upstream.iter().copied().filter(is_source).flat_map(|from| survey.restampers(from)).collect();
        upstream.iter().any(|from| survey.op(*from).new_timestamp().is_some() && !followed.contains(from))
    };
    let sends_to_a_clock = |later| survey.has_several_writers(later) && survey.leads_to_a_clock(later);
    let follows_frontier =
        survey.holds_records(id) && survey.0.downstream(id).into_iter().any(sends_to_a_clock) && !has_other_times();
    (if survey.follows_several_writers(id) { Pull::ToFrontier } else { Pull::Full }, follows_frontier)
}
