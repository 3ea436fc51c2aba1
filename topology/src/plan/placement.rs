//! Where records lie, and moving them so that equal keys meet.

use millrace_codec::{Format, Primitive};

use super::builder::{Builder, Tail};
use super::types::*;
use crate::{Kind, Op, Port, Source, Topics};

#[derive(Clone, Debug)]
pub struct Placement {
    pub layout: Layout,
    pub partitions: u32,
    /// The source steps whose records are still in the partitions that their producers chose.
    lying: Vec<usize>,
}

impl Placement {
    pub fn new(layout: Layout, partitions: u32) -> Self {
        Self { layout, partitions, lying: Vec::new() }
    }

    pub fn hashed(hashing: Hashing, partitions: u32) -> Self {
        Self::new(Layout::Hashed(hashing), partitions)
    }

    pub fn of_source(source: &Source, topics: &[TopicFacts], step: usize) -> Self {
        let partitions = topics.iter().map(|topic| topic.partitions).max().unwrap_or(1);
        let misplaced = topics.iter().any(|topic| topic.misplaced_keys);
        // A topic that a pattern picks up later may have any number of partitions.
        let uniform = matches!(source.topics, Topics::Named(_))
            && topics.iter().all(|topic| topic.partitions == partitions)
            && (topics.len() == 1 || !misplaced);
        let layout = match &source.key_format {
            format if !uniform || !source.trust_partitioning.unwrap_or(format.is_byte_stable()) => Layout::Scattered,
            format if misplaced || *format == Format::Primitive(Primitive::Void) => Layout::Foreign,
            Format::Primitive(Primitive::String) => Layout::Hashed(Hashing::Canonical),
            format if format.is_byte_stable() => Layout::Hashed(Hashing::Format(format.clone())),
            format => Layout::Trusted(format.name()),
        };
        Self { layout, partitions, lying: vec![step] }
    }

    pub fn merged<'a>(mut inputs: impl Iterator<Item = &'a Placement>) -> Self {
        let mut all = inputs.next().expect("a merge has an input").clone();
        for input in inputs {
            let same_source = all.layout == input.layout && all.lying == input.lying;
            if !(all.meets(input) || same_source && all.partitions == input.partitions) {
                all.layout = Layout::Scattered;
            }
            all.partitions = all.partitions.max(input.partitions);
            all.lying.extend(&input.lying);
            all.lying.sort_unstable();
            all.lying.dedup();
        }
        all
    }

    /// Whether a key is sure to be in the same partition of both.
    fn meets(&self, other: &Placement) -> bool {
        matches!(self.layout, Layout::Hashed(_) | Layout::Trusted(_))
            && self.layout == other.layout
            && self.partitions == other.partitions
    }

    /// The same partitions, for records that we put there.
    pub fn alike(&self) -> Self {
        Self::new(self.layout.clone(), self.partitions)
    }

    fn is_hashed(&self) -> bool {
        matches!(self.layout, Layout::Hashed(_))
    }
}

impl Builder<'_> {
    pub fn repartition(&mut self, records: Tail, name: String, to: Placement, by: PartitionBy) -> Tail {
        let repartition = self.draft.repartitions.len();
        self.draft.repartitions.push(Repartition {
            name,
            node: self.node,
            partitions: to.partitions,
            by,
            hashing: if let Layout::Hashed(hashing) = &to.layout { hashing.clone() } else { Hashing::Canonical },
            edge: Edge::unread(records.kind),
            marks: false,
            writer_sub: 0,
            reader_sub: 0,
        });
        self.step(Action::Write { repartition }, std::slice::from_ref(&records));
        let step = self.detached(Action::Read { repartition }, vec![records.kind]);
        self.spreads.insert(step, (to.layout.clone(), to.partitions));
        let origin = Origin::Repartition(repartition);
        self.draft.inputs.push(Input { origin, partitions: to.partitions, steps: vec![step] });
        Tail { step, port: Port::Main, placement: to, ..records }
    }

    fn rehash(&mut self, records: Tail, name: String) -> Tail {
        let to = Placement::hashed(Hashing::Canonical, records.placement.partitions);
        self.repartition(records, name, to, PartitionBy::Key)
    }

    /// The records with equal keys in one partition.
    pub fn grouped(&mut self, records: Tail) -> Tail {
        if records.placement.layout == Layout::Scattered { self.rehash(records, self.id().into()) } else { records }
    }

    /// The records placed so that other records can be sent to their keys.
    pub fn addressable(&mut self, records: Tail, side: &str) -> Tail {
        if !records.placement.is_hashed() {
            return self.rehash(records, format!("{}.{side}", self.id()));
        }
        self.check_placement(&records.placement);
        records
    }

    /// The sides with equal keys in one partition of all. As few move as can, and a stream rather than a table.
    pub fn together(&mut self, sides: Vec<(Tail, String)>) -> Vec<Tail> {
        let placements = || sides.iter().map(|(side, _)| &side.placement);
        let target = if placements().all(|placement| placement.meets(&sides[0].0.placement)) {
            sides[0].0.placement.alike()
        } else {
            let anchors = sides.iter().map(|(side, _)| side).filter(|side| side.placement.is_hashed());
            let staying = |anchor: &Tail| placements().filter(|other| other.meets(&anchor.placement)).count();
            let best = anchors.max_by_key(|side| (side.kind == Kind::Table, staying(side), side.placement.partitions));
            let most = placements().map(|placement| placement.partitions).max().unwrap_or(1);
            best.map_or(Placement::hashed(Hashing::Canonical, most), |anchor| anchor.placement.alike())
        };
        let place = |(side, name): (Tail, String)| {
            if side.placement.meets(&target) {
                self.check_placement(&side.placement);
                return side;
            }
            self.repartition(side, format!("{}.{name}", self.id()), target.clone(), PartitionBy::Key)
        };
        sides.into_iter().map(place).collect()
    }

    fn check_placement(&mut self, placement: &Placement) {
        for &step in &placement.lying {
            self.draft.steps[step].action = Action::Source { check_placement: true };
        }
    }

    /// Moves a source table's records before they are stored, if a join or an aggregate could not use them as they lie.
    pub fn settle_table(&mut self, records: Tail) -> Tail {
        let unusable = match records.placement.layout {
            Layout::Scattered => self.table_reaches(|op| matches!(op, Op::Join(_) | Op::GroupBy { .. })),
            Layout::Foreign => self.table_reaches(|op| matches!(op, Op::Join(_))),
            Layout::Trusted(_) | Layout::Hashed(_) => false,
        };
        if unusable { self.rehash(records, self.id().into()) } else { records }
    }

    fn table_reaches(&self, wanted: impl Fn(&Op) -> bool) -> bool {
        let mut pending = self.graph.readers[self.node].clone();
        while let Some(node) = pending.pop() {
            match &self.topology.nodes[node].op {
                op if wanted(op) => return true,
                Op::Filter { .. } | Op::MapValues { .. } | Op::Suppress(_) => pending.extend(&self.graph.readers[node]),
                _ => {}
            }
        }
        false
    }
}
