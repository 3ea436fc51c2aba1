//! How much of a value something reads, so that a decoder builds no more.

use std::collections::BTreeSet;

use smol_str::SmolStr;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Reads {
    /// At most whether it is null.
    #[default]
    Nothing,
    /// These top-level members, each by its name. A member that is absent may be given as null. A value that is
    /// not a map is read whole.
    Fields(BTreeSet<SmolStr>),
    All,
}

impl Reads {
    pub fn fields<N: Into<SmolStr>>(names: impl IntoIterator<Item = N>) -> Reads {
        Reads::Fields(names.into_iter().map(Into::into).collect())
    }

    #[must_use]
    pub fn union(&self, other: &Reads) -> Reads {
        match (self, other) {
            (Reads::All, _) | (_, Reads::All) => Reads::All,
            (Reads::Nothing, reads) | (reads, Reads::Nothing) => reads.clone(),
            (Reads::Fields(a), Reads::Fields(b)) => Reads::Fields(a | b),
        }
    }

    pub fn includes(&self, name: &str) -> bool {
        match self {
            Reads::Nothing => false,
            Reads::Fields(names) => names.contains(name),
            Reads::All => true,
        }
    }
}
