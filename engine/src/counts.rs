//! What each node took, gave and dropped.

use millrace_topology::{Node, Op};

/// Why a record gave no result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum DropReason {
    Late,
    NullKey,
    NullValue,
    JoinMiss,
    /// A filter refused it, or no branch of a split took it.
    Filtered,
    Duplicate,
    /// Its format says that it is no change to a row.
    NotData,
    /// It failed under `onError: skip`.
    Skipped,
    DeadLetter,
}

impl DropReason {
    pub const ALL: [Self; 9] = [
        Self::Late,
        Self::NullKey,
        Self::NullValue,
        Self::JoinMiss,
        Self::Filtered,
        Self::Duplicate,
        Self::NotData,
        Self::Skipped,
        Self::DeadLetter,
    ];

    /// The reason as metrics and previews spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Late => "late",
            Self::NullKey => "null_key",
            Self::NullValue => "null_value",
            Self::JoinMiss => "join_miss",
            Self::Filtered => "filtered",
            Self::Duplicate => "duplicate",
            Self::NotData => "not_data",
            Self::Skipped => "skipped",
            Self::DeadLetter => "dead_letter",
        }
    }
}

/// One node's counts in one task, since the last seal.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NodeCounts {
    pub node: String,
    pub records_in: u64,
    pub records_out: u64,
    /// What left by each branch of a split, by name and in order.
    pub branches: Vec<(String, u64)>,
    /// In the order of [`DropReason::ALL`].
    pub dropped: [u64; DropReason::ALL.len()],
}

impl NodeCounts {
    pub(crate) fn of(node: &Node) -> Self {
        let branches = if let Op::Split { branches } = &node.op { branches.as_slice() } else { &[] };
        let branches = branches.iter().map(|branch| (branch.name.clone(), 0)).collect();
        Self { node: node.id.clone(), branches, ..Self::default() }
    }

    pub fn add(&mut self, other: &Self) {
        self.records_in += other.records_in;
        self.records_out += other.records_out;
        self.branches.iter_mut().zip(&other.branches).for_each(|((_, sum), (_, count))| *sum += count);
        self.dropped.iter_mut().zip(other.dropped).for_each(|(sum, count)| *sum += count);
    }

    /// The reasons that occurred, with how often.
    pub fn drops(&self) -> impl Iterator<Item = (DropReason, u64)> {
        DropReason::ALL.into_iter().zip(self.dropped).filter(|(_, count)| *count > 0)
    }
}
