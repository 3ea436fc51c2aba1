//! The roots and variables that an expression sees: which exist, their shapes, and their values.

use crate::{NULL, Shape, Value};

/// A root or a variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Var {
    Key,
    Value,
    AggValue,
    LeftValue,
    RightValue,
    Timestamp,
    Headers,
    State,
    Envelope,
    Topic,
    Partition,
    Offset,
}

impl Var {
    pub const ALL: [Var; 12] = [
        Var::Key,
        Var::Value,
        Var::AggValue,
        Var::LeftValue,
        Var::RightValue,
        Var::Timestamp,
        Var::Headers,
        Var::State,
        Var::Envelope,
        Var::Topic,
        Var::Partition,
        Var::Offset,
    ];

    /// As it is written in an expression.
    pub fn name(self) -> &'static str {
        match self {
            Var::Key => "key",
            Var::Value => "value",
            Var::AggValue => "#aggValue",
            Var::LeftValue => "#leftValue",
            Var::RightValue => "#rightValue",
            Var::Timestamp => "#timestamp",
            Var::Headers => "#headers",
            Var::State => "#state",
            Var::Envelope => "#envelope",
            Var::Topic => "#topic",
            Var::Partition => "#partition",
            Var::Offset => "#offset",
        }
    }

    pub fn documentation(self) -> &'static str {
        match self {
            Var::Key => "The record's key.",
            Var::Value => "The record's value.",
            Var::AggValue => "The aggregate so far.",
            Var::LeftValue => "The left side's value.",
            Var::RightValue => "The right side's value.",
            Var::Timestamp => "The record's time, in epoch milliseconds.",
            Var::Headers => "Each header's last value by name: text if it is UTF-8, else bytes, or null.",
            Var::State => "This key's state; null at first.",
            Var::Envelope => "The whole Debezium change event; null for a tombstone.",
            Var::Topic => "The topic that the record was read from; null once it has lost its source record.",
            Var::Partition => "The partition that the record was read from; null once it has lost its source record.",
            Var::Offset => "The record's offset in its partition; null once it has lost its source record.",
        }
    }
}

/// The roots and variables that exist for one expression.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Scope(u16);

impl Scope {
    pub const EMPTY: Scope = Scope(0);
    pub(crate) const ALL: Scope = Scope((1 << Var::ALL.len()) - 1);
    const METADATA: Scope = Scope::EMPTY
        .with(Var::Key)
        .with(Var::Timestamp)
        .with(Var::Headers)
        .with(Var::Topic)
        .with(Var::Partition)
        .with(Var::Offset);
    /// `key`, `value` and the record's metadata.
    pub const RECORD: Scope = Scope::METADATA.with(Var::Value);
    /// `key`, `#leftValue`, `#rightValue` and the record's metadata.
    pub const PAIR: Scope = Scope::METADATA.with(Var::LeftValue).with(Var::RightValue);

    #[must_use]
    pub const fn with(self, var: Var) -> Scope {
        Scope(self.0 | 1 << var as u16)
    }

    #[inline]
    pub const fn contains(self, var: Var) -> bool {
        self.0 & 1 << var as u16 != 0
    }

    pub fn vars(self) -> impl Iterator<Item = Var> {
        Var::ALL.into_iter().filter(move |var| self.contains(*var))
    }
}

/// The values for one evaluation. One that is not bound is null.
#[derive(Clone, Copy, Debug)]
pub struct Bindings<'a>([&'a Value; Var::ALL.len()]);

impl<'a> Bindings<'a> {
    pub const EMPTY: Bindings<'static> = Bindings([&NULL; Var::ALL.len()]);

    #[inline]
    pub fn new(key: &'a Value, value: &'a Value) -> Bindings<'a> {
        Bindings::EMPTY.with(Var::Key, key).with(Var::Value, value)
    }

    #[inline]
    #[must_use]
    pub fn with(mut self, var: Var, value: &'a Value) -> Bindings<'a> {
        self.0[var as usize] = value;
        self
    }

    #[inline]
    pub fn get(&self, var: Var) -> &'a Value {
        self.0[var as usize]
    }
}

/// What is known of each root and variable before any record arrives.
#[derive(Clone, Debug, PartialEq)]
pub struct Shapes([Shape; Var::ALL.len()]);

impl Default for Shapes {
    fn default() -> Shapes {
        Shapes(Default::default())
            .with(Var::Timestamp, Shape::Int)
            .with(Var::Topic, Shape::Str)
            .with(Var::Partition, Shape::Int)
            .with(Var::Offset, Shape::Int)
            .with(Var::Headers, Shape::map_of(Shape::Unknown))
    }
}

impl Shapes {
    #[must_use]
    pub fn with(mut self, var: Var, shape: Shape) -> Shapes {
        self.0[var as usize] = shape;
        self
    }

    pub fn get(&self, var: Var) -> &Shape {
        &self.0[var as usize]
    }
}
