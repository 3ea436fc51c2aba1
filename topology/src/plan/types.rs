//! What the engine and the worker run. Names are logical: the worker adds its prefix and the incarnation.

use std::collections::BTreeMap;

use millrace_codec::Format;
use millrace_expr::Reads;

use crate::{Kind, Millis, Pattern, Port, Topology, Window};

/// What the plan rests on: the topics that exist, of which each source takes those that it names or matches.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sources {
    pub topics: BTreeMap<String, TopicFacts>,
    /// Topics are not known ahead, so a `pattern` becomes one input, [`Origin::Pattern`].
    pub open_patterns: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TopicFacts {
    pub partitions: u32,
    /// Some keys lie where Java's partitioner would not put them.
    pub misplaced_keys: bool,
}

#[derive(Clone, Debug)]
pub struct Plan {
    /// Every `node` below is an index into its `nodes`.
    pub topology: Topology,
    pub subs: Vec<SubTopology>,
    pub repartitions: Vec<Repartition>,
    pub sinks: Vec<Sink>,
    pub globals: Vec<Global>,
}

/// A sub-topology and one of its steps.
pub type StepId = (usize, usize);

/// Steps that share a task. Task `p` reads partition `p` of each input that has one.
#[derive(Clone, Debug)]
pub struct SubTopology {
    /// The most that any input has.
    pub partitions: u32,
    pub inputs: Vec<Input>,
    /// Each step comes after all that feed it.
    pub steps: Vec<Step>,
    pub stores: Vec<Store>,
}

/// A topic that a sub-topology reads. No other sub-topology of the plan reads it.
#[derive(Clone, Debug)]
pub struct Input {
    pub origin: Origin,
    pub partitions: u32,
    /// The [`Action::Source`] steps that get each record, in document order, or the one [`Action::Read`].
    pub steps: Vec<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Origin {
    Topic(String),
    /// Every topic that matches. Only under [`Sources::open_patterns`].
    Pattern(Pattern),
    Repartition(usize),
}

#[derive(Clone, Debug)]
pub struct Step {
    /// The node that it works for; a node may have several steps.
    pub node: usize,
    pub action: Action,
    /// What arrives at each side, and what this step and all after it read of that. A source has one: what it decodes.
    pub inputs: Vec<Edge>,
    /// `Main` and then `Late` if that is read, or every branch of a split. A sink and a writer have none.
    pub outputs: Vec<Output>,
    /// Its own store, in [`SubTopology::stores`].
    pub store: Option<usize>,
    /// It closes, expires or releases something as event time moves.
    pub clocked: bool,
}

#[derive(Clone, Debug)]
pub struct Output {
    pub port: Port,
    pub edge: Edge,
    /// In the order in which they get each record.
    pub targets: Vec<Target>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target {
    pub step: usize,
    /// The index into the step's `inputs`: 0 is a join's left side.
    pub side: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Edge {
    pub kind: Kind,
    pub needs: Needs,
}

/// What is read of a record from here on. The rest need not be decoded, sent or buffered.
#[derive(Clone, Debug, PartialEq)]
pub struct Needs {
    pub key: Reads,
    pub value: Reads,
    pub headers: bool,
    /// A table's change must carry the row's previous value.
    pub old_value: bool,
    /// A store of versions must hear of the deletes that a filter withholds, to end older versions that come late.
    pub every_version: bool,
}

/// What a step does. Its settings are in its node's [`crate::Op`]. `rows` name stores of [`StoreKind::Rows`] or
/// [`StoreKind::Versions`] in the same sub-topology, which an earlier step keeps.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// Decodes a source's records and gives a stream, for a `table` too: [`Action::Table`] follows.
    Source {
        /// It is joined as it lies, so a key in a partition that Java's partitioner would not pick stops the topology.
        check_placement: bool,
    },
    /// Turns a stream into a table: `table` and `toTable`.
    Table {
        history: Option<Millis>,
        ttl: Option<Millis>,
    },
    /// Keeps the rows of a table that has no store of rows, for lookups and old values, and passes each change on.
    Materialize {
        history: Option<Millis>,
    },
    /// The node's operator as it stands: the stateless ones, aggregates, `deduplicate` and `process`. A table's `groupBy`
    /// has a store of each row's group if it could not work that out again.
    Apply,
    /// `window` is that of the aggregate whose keys arrive, if it is known.
    Suppress {
        window: Option<Window>,
    },
    StreamJoin,
    /// Has one input, the stream. Its store holds the records that wait out `grace`.
    LookupJoin {
        rows: usize,
    },
    /// Has one input, the stream.
    GlobalJoin {
        global: usize,
    },
    /// Its store holds the joined rows.
    TableJoin {
        left_rows: usize,
        right_rows: usize,
    },
    /// Turns changes of the left table into requests, keyed by the foreign key. It has a store of each row's foreign key
    /// if it could not work that out again.
    ForeignKeyRequest,
    /// Side 0 is requests and side 1 the right table. Gives responses, keyed as the left table. Its store holds
    /// which left rows name each right row.
    ForeignKeyRespond {
        right_rows: usize,
    },
    /// Joins responses to the left rows. Its store holds the joined rows.
    ForeignKeyResolve {
        left_rows: usize,
    },
    Write {
        repartition: usize,
    },
    /// Has a store if the repartition carries marks.
    Read {
        repartition: usize,
    },
    Sink {
        sink: usize,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Store {
    /// The node's id, or `id.suffix` for a store that only serves the node's workings.
    pub name: String,
    pub node: usize,
    pub kind: StoreKind,
    /// How its keys are spread, and over how many of the tasks. `None` if it holds no keys.
    pub spread: Option<(Layout, u32)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StoreKind {
    Rows,
    Versions,
    /// Accumulators; the node's window says how they are keyed.
    Aggregate,
    Suppression,
    JoinBuffer,
    GraceBuffer,
    Subscriptions,
    Deduplication,
    Process,
    /// A reader's marks and frontier.
    Marks,
    /// A source's greatest timestamp, for the marks of the repartitions that it feeds or for `idleTimeout`.
    Clock,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Repartition {
    /// The id of the node that needs it, with a suffix if that node has several inputs.
    pub name: String,
    pub node: usize,
    pub partitions: u32,
    pub by: PartitionBy,
    pub hashing: Hashing,
    /// What each entry must hold.
    pub edge: Edge,
    /// It leads to a join or to a node that keeps a clock, so it carries event time.
    pub marks: bool,
    pub writer_sub: usize,
    pub reader_sub: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PartitionBy {
    Key,
    /// The value of the `by` of the node, a `deduplicate`.
    DeduplicateBy,
}

/// How keys are spread over partitions.
#[derive(Clone, Debug, PartialEq)]
pub enum Layout {
    /// Equal keys may be in different partitions.
    Scattered,
    /// Equal keys are together, by a partitioner that is not Java's.
    Foreign,
    /// Placed by bytes in this format, which the author vouches for but which we could not write again.
    Trusted(&'static str),
    Hashed(Hashing),
}

/// Which bytes of a key go to murmur2. A windowed key is hashed by its inner key.
#[derive(Clone, Debug, PartialEq)]
pub enum Hashing {
    /// A string's UTF-8, so that it meets a source with `string` keys; the canonical key of anything else.
    Canonical,
    /// The key in a source's primitive format. One that does not fit the format is hashed as `Canonical`.
    Format(Format),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Sink {
    pub node: usize,
    /// `None` if it is computed for each record.
    pub topic: Option<String>,
    pub key: SinkKey,
    pub value_format: Format,
    /// For a topic that has to be created: that of its source.
    pub partitions: u32,
    /// A table feeds it, so a topic that has to be created is compacted.
    pub from_table: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum SinkKey {
    /// The sink's own `keyFormat`.
    Declared(Format),
    /// The key is still the one that a source read in this format, and keeps its bytes.
    Unchanged(Format),
    /// Text if it is a string, and JSON otherwise.
    New,
}

/// A global table. Its store is named by its node's id.
#[derive(Clone, Debug, PartialEq)]
pub struct Global {
    pub node: usize,
    pub topic: String,
    pub partitions: u32,
}
