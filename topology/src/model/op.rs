//! The operators and their settings.

use jiff::tz::TimeZone;
use millrace_codec::Format;
use regex::Regex;

use super::{Expression, Millis};

#[derive(Clone, Debug, PartialEq)]
pub enum Op {
    Stream(Source),
    Table {
        source: Source,
        history: Option<Millis>,
        ttl: Option<Millis>,
    },
    GlobalTable(Source),
    /// `filter`, or with `negate`, `filterNot`.
    Filter {
        predicate: Expression,
        negate: bool,
    },
    MapValues {
        value: Expression,
        metadata: Metadata,
    },
    SelectKey {
        key: Expression,
    },
    Map {
        key: Expression,
        value: Expression,
        metadata: Metadata,
    },
    FlatMapValues {
        values: Expression,
    },
    FlatMap {
        records: Expression,
    },
    Peek {
        message: Expression,
    },
    Split {
        branches: Vec<Branch>,
    },
    Merge,
    Repartition {
        partitions: Option<u32>,
    },
    ToTable {
        ttl: Option<Millis>,
    },
    ToStream,
    GroupByKey,
    GroupBy {
        key: Expression,
        value: Option<Expression>,
    },
    /// `count`, `reduce`, `aggregate` and `cogroup`.
    Aggregate(Aggregate),
    Suppress(Until),
    Join(Join),
    Deduplicate {
        within: Millis,
        by: Option<Expression>,
    },
    Process {
        on_record: Expression,
        on_timer: Option<Expression>,
        grace: Option<Millis>,
    },
    To(To),
}

impl Op {
    pub fn source(&self) -> Option<&Source> {
        match self {
            Op::Stream(source) | Op::Table { source, .. } | Op::GlobalTable(source) => Some(source),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    pub topics: Topics,
    pub key_format: Format,
    pub value_format: Format,
    pub timestamp: Option<Expression>,
    pub start_from: StartFrom,
    /// `Some(true)`: equal keys have equal bytes. `Some(false)`: repartition before any state. `None`: by format.
    pub trust_partitioning: Option<bool>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Topics {
    Named(Vec<String>),
    Pattern(Pattern),
}

impl Topics {
    pub fn matches(&self, topic: &str) -> bool {
        match self {
            Topics::Named(names) => names.iter().any(|name| name == topic),
            Topics::Pattern(pattern) => pattern.matches(topic),
        }
    }
}

/// A regular expression that must match the whole name of a topic.
#[derive(Clone, Debug)]
pub struct Pattern {
    text: String,
    whole: Regex,
}

impl Pattern {
    pub fn new(text: &str) -> Result<Self, regex::Error> {
        // Alone first: `a)(b` is valid only once it is wrapped.
        Regex::new(text)?;
        Ok(Self { text: text.into(), whole: Regex::new(&format!("^(?:{text})$"))? })
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn matches(&self, topic: &str) -> bool {
        self.whole.is_match(topic)
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StartFrom {
    Earliest,
    Latest,
    /// Epoch milliseconds.
    At(i64),
    Ago(Millis),
}

/// New headers and a new timestamp. Both see the incoming record.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Metadata {
    pub headers: Option<Expression>,
    pub timestamp: Option<Expression>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Branch {
    pub name: String,
    pub predicate: Option<Expression>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Aggregate {
    pub fold: Fold,
    pub window: Option<Window>,
    pub emit: Emit,
    pub ttl: Option<Millis>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Fold {
    Count,
    Reduce {
        adder: Expression,
        subtractor: Option<Expression>,
    },
    Aggregate {
        initializer: Expression,
        adder: Expression,
        subtractor: Option<Expression>,
        merger: Option<Expression>,
    },
    /// `adders` are in the order of `from`.
    Cogroup {
        initializer: Expression,
        adders: Vec<Expression>,
        merger: Option<Expression>,
    },
    Fields(Vec<AggregateField>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct AggregateField {
    pub name: String,
    pub function: AggregateFunction,
    /// `None` is the record's value, except that `count` then counts every record.
    pub of: Option<Expression>,
    /// The field `where`.
    pub condition: Option<Expression>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum AggregateFunction {
    Count,
    Distinct,
    Sum,
    Min,
    Max,
    Avg,
    First,
    Last,
    Percentile { p: f64, digits: u32 },
    TopK { k: usize, by: Option<Expression>, ties: bool },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Window {
    pub kind: WindowKind,
    pub grace: Millis,
}

#[derive(Clone, Debug, PartialEq)]
pub enum WindowKind {
    Tumbling { size: Millis },
    Hopping { size: Millis, advance: Millis },
    Sliding { size: Millis },
    Session { gap: Millis },
    Calendar { unit: CalendarUnit, zone: TimeZone },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CalendarUnit {
    Day,
    Week,
    Month,
    Year,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Emit {
    Every,
    Latest,
    Final,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Until {
    WindowCloses,
    Elapsed(Millis),
}

/// The kinds of its inputs tell which of the five joins it is; the plan's [`crate::Action`] says so.
#[derive(Clone, Debug, PartialEq)]
pub struct Join {
    pub join_type: JoinType,
    pub joiner: Expression,
    pub window: Option<JoinWindow>,
    pub grace: Option<Millis>,
    pub lookup_key: Option<Expression>,
    pub foreign_key: Option<Expression>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JoinType {
    Inner,
    Left,
    Outer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct JoinWindow {
    pub before: Millis,
    pub after: Millis,
    pub grace: Millis,
}

#[derive(Clone, Debug, PartialEq)]
pub struct To {
    pub destination: Destination,
    /// As written; [`crate::Sink::key`] settles the default.
    pub key_format: Option<Format>,
    pub value_format: Format,
    pub metadata: Metadata,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Destination {
    Topic(String),
    Computed(Expression),
}
