//! Picks the input whose next record is the earliest.
//!
//! It waits for an input that has lag, so that a table which is still loading is not missed. An empty repartition topic
//! has lag too, as long as its writers have source records that are older than the record at hand.
//! If a table's has several writers, their older rows may also lie behind a newer one, so it is read on past that.

use millrace_topology::{Action, Origin, Plan};

use super::Task;
use crate::survey::Survey;
use crate::time::Listing;
use crate::{Feed, Head};

pub(super) enum Next {
    Input(usize),
    Drained,
    Lagging,
}

pub(super) struct Merge {
    /// The inputs that have the task's partition. On a tie the earlier one goes first.
    contenders: Vec<Contender>,
    cut: Option<Cut>,
}

struct Contender {
    input: usize,
    head: Known,
    /// Its writers can be waited for: it carries marks, and they do not wait for this task.
    is_awaited: bool,
    /// It leads to a table that a stream looks rows up in.
    feeds_table: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Known {
    Nothing,
    Record { timestamp: i64, offset: i64 },
    Empty,
}

/// The ends of all sources at one moment. Records from before it need wait only for other records from before it.
struct Cut {
    since_ms: i64,
    /// The input and offset of the record that it was asked for.
    asked_for: (usize, i64),
    /// For each lane, once the listing is there.
    ends: Option<Vec<i64>>,
}

impl Merge {
    pub fn new(plan: &Plan, sub: usize, partition: u32) -> Self {
        let (survey, planned) = (Survey(plan), &plan.subs[sub]);
        let looked_up = |store| planned.steps.iter().any(|step| step.action == Action::LookupJoin { rows: store });
        let keepers = (0..planned.steps.len()).filter(|&step| planned.steps[step].store.is_some_and(looked_up));
        let feed_tables: Vec<_> = keepers.flat_map(|keeper| survey.feeders((sub, keeper))).collect();
        let inputs = planned.inputs.iter().enumerate().filter(|(_, input)| partition < input.partitions);
        let mut contenders: Vec<_> = inputs
            .map(|(input, planned)| Contender {
                input,
                head: Known::Nothing,
feeds_table: planned.steps.iter().any(|step| feed_tables.contains(step)),
is_awaited: matches!(planned.origin, Origin::Repartition(index) if plan.repartitions[index].marks && !survey.is_cycle(index)),
            })
            .collect();
        // A row is there for the stream records of its own millisecond.
        contenders.sort_by_key(|contender| !contender.feeds_table);
        Self { contenders, cut: None }
    }

    pub fn forget_heads(&mut self) {
        self.contenders.iter_mut().for_each(|contender| contender.head = Known::Nothing);
    }
}

impl Task {
    /// An input found empty is not looked at again in the same run.
    #[inline]
    pub(super) fn next_input(&mut self, feed: &mut impl Feed) -> Next {
        if let [only] = self.merge.contenders.as_slice() {
            return Next::Input(only.input);
        }
        let (mut earliest, mut has_awaited) = (None, false);
        for (place, Contender { input, head, is_awaited, .. }) in self.merge.contenders.iter_mut().enumerate() {
            if *head == Known::Nothing {
                *head = match feed.peek(*input) {
                    Head::Record(raw) => Known::Record {
                        timestamp: self.inputs[*input].timestamp(&raw, self.positions[*input]),
                        offset: raw.offset,
                    },
                    Head::CaughtUp { next_offset } => {
                        self.positions[*input].catch_up(next_offset);
                        Known::Empty
                    }
                    Head::Lagging => return Next::Lagging,
                };
            }
            if let Known::Record { timestamp, offset } = *head
                && earliest.is_none_or(|(least, _, _)| timestamp < least)
            {
                earliest = Some((timestamp, offset, place));
            }
            has_awaited |= *is_awaited;
        }
        let Some((timestamp, offset, place)) = earliest else { return Next::Drained };
        let turn = if has_awaited && !self.is_draining {
            self.turn_before(place, timestamp, offset, feed)
        } else {
            Some(place)
        };
        match turn.map(|place| &mut self.merge.contenders[place]) {
            Some(contender) if contender.head != Known::Empty => {
                contender.head = Known::Nothing;
                Next::Input(contender.input)
            }
            _ => Next::Drained,
        }
    }

    /// A contender that may yet give a record which belongs before that of `place`, or else `place` itself. `None` while
    /// that cannot be told.
    fn turn_before(&mut self, place: usize, timestamp: i64, offset: i64, feed: &mut impl Feed) -> Option<usize> {
        let (lanes, state, plan) = (&self.timeline.lanes, &self.flow.state, &*self.plan);
        let Contender { input, feeds_table, .. } = self.merge.contenders[place];
        let hides_rows = |other: &Contender| other.feeds_table && !feeds_table && lanes.of_input[other.input].len() > 1;
        let is_behind = |(_, other): &(usize, &Contender)| {
            other.is_awaited
                && (other.head == Known::Empty || hides_rows(other))
                && lanes.frontier(other.input, state) <= timestamp
        };
        let mut behind = self.merge.contenders.iter().enumerate().filter(is_behind).peekable();
        // Marks, and the messages of a foreign-key join, have no place in time.
        if timestamp == crate::time::NEVER || lanes.of_input[input].is_empty() || behind.peek().is_none() {
            return Some(place);
        }
        let is_short_of = |ends: &[i64], input: usize| {
            let progress =
                |lane: usize| lanes.all[lane].writer.as_ref().map_or(offset, |writer| state.read(writer.progress));
            lanes.of_input[input].clone().any(|lane| progress(lane) < ends[lane])
        };
        let covers = |cut: &Cut| {
            cut.asked_for == (input, offset) || cut.ends.as_ref().is_some_and(|ends| is_short_of(ends, input))
        };
        let cut = match &mut self.merge.cut {
            Some(cut) if covers(cut) => cut,
            cut => cut.insert(Cut { since_ms: self.flow.batch.wall_ms, asked_for: (input, offset), ends: None }),
        };
        if cut.ends.is_none() {
            let mut listing = Listing::new(plan, feed, cut.since_ms);
            let ends = lanes.all.iter().map(|lane| match &lane.writer {
                Some(writer) => listing.full_progress(writer.repartition, writer.partition),
                None => listing.input_end(&plan.subs[self.sub].inputs[lane.input].origin, self.partition),
            });
            cut.ends = ends.collect();
        }
        let ends = cut.ends.as_ref()?;
        Some(behind.find(|(_, other)| is_short_of(ends, other.input)).map_or(place, |(other, _)| other))
    }

    pub(crate) fn rename_input(&mut self, input: usize, topic: &str) {
        self.inputs[input].rename(topic);
    }
}
