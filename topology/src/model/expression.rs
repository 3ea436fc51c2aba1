use millrace_expr::{Scope, Var};

use super::{AggregateFunction, Destination, Fold, Metadata, Op};

/// The text of an expression field, with its place and what it may name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Expression {
    pub text: String,
    /// The path from its node: `predicate`, `branches/0/predicate`, `fields/total/of`.
    pub field: String,
    pub sees: Sees,
    pub gives: Gives,
}

/// The roots and variables of an expression. All but `Nothing` also see the record's metadata.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sees {
    /// An `initializer`.
    Nothing,
    /// `key` and `value`.
    Record,
    /// `key`, `value` and `#aggValue`.
    Accumulator,
    /// `key`, `#leftValue` and `#rightValue`.
    Pair,
    /// `key`, `value` and `#state`.
    State,
    /// `key`, `value` and `#envelope`: the `timestamp` of a Debezium source.
    Envelope,
}

/// What an expression must give.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gives {
    Anything,
    Boolean,
    List,
    Map,
    Text,
    /// Epoch milliseconds or ISO-8601 text.
    Time,
}

impl Sees {
    pub fn scope(self) -> Scope {
        match self {
            Sees::Nothing => Scope::EMPTY,
            Sees::Record => Scope::RECORD,
            Sees::Accumulator => Scope::RECORD.with(Var::AggValue),
            Sees::Pair => Scope::PAIR,
            Sees::State => Scope::RECORD.with(Var::State),
            Sees::Envelope => Scope::RECORD.with(Var::Envelope),
        }
    }

    pub fn names(self) -> Vec<&'static str> {
        self.scope().vars().map(Var::name).collect()
    }
}

impl Op {
    /// The timestamp that it sets on the records that it passes on.
    pub fn new_timestamp(&self) -> Option<&Expression> {
        match self {
            Op::Map { metadata, .. } | Op::MapValues { metadata, .. } => metadata.timestamp.as_ref(),
            _ => None,
        }
    }

    pub fn expressions(&self) -> Vec<&Expression> {
        match self {
            Op::Stream(source) | Op::Table { source, .. } | Op::GlobalTable(source) => {
                source.timestamp.iter().collect()
            }
            Op::Filter { predicate: only, .. }
            | Op::SelectKey { key: only }
            | Op::FlatMapValues { values: only }
            | Op::FlatMap { records: only }
            | Op::Peek { message: only } => vec![only],
            Op::MapValues { value, metadata } => [value].into_iter().chain(metadata.expressions()).collect(),
            Op::Map { key, value, metadata } => [key, value].into_iter().chain(metadata.expressions()).collect(),
            Op::Split { branches } => branches.iter().flat_map(|branch| &branch.predicate).collect(),
            Op::GroupBy { key, value } => [key].into_iter().chain(value).collect(),
            Op::Aggregate(aggregate) => aggregate.fold.expressions(),
            Op::Join(join) => join.lookup_key.iter().chain(&join.foreign_key).chain([&join.joiner]).collect(),
            Op::Deduplicate { by, .. } => by.iter().collect(),
            Op::Process { on_record, on_timer, .. } => [on_record].into_iter().chain(on_timer).collect(),
            Op::To(to) => match &to.destination {
                Destination::Computed(topic) => [topic].into_iter().chain(to.metadata.expressions()).collect(),
                Destination::Topic(_) => to.metadata.expressions().collect(),
            },
            Op::Merge
            | Op::Repartition { .. }
            | Op::ToTable { .. }
            | Op::ToStream
            | Op::GroupByKey
            | Op::Suppress(_) => Vec::new(),
        }
    }
}

impl Metadata {
    fn expressions(&self) -> impl Iterator<Item = &Expression> {
        self.headers.iter().chain(&self.timestamp)
    }
}

impl Fold {
    pub fn subtractor(&self) -> Option<&Expression> {
        match self {
            Fold::Reduce { subtractor, .. } | Fold::Aggregate { subtractor, .. } => subtractor.as_ref(),
            _ => None,
        }
    }

    fn expressions(&self) -> Vec<&Expression> {
        match self {
            Fold::Count => Vec::new(),
            Fold::Reduce { adder, subtractor } => [adder].into_iter().chain(subtractor).collect(),
            Fold::Aggregate { initializer, adder, subtractor, merger } => {
                [initializer, adder].into_iter().chain(subtractor).chain(merger).collect()
            }
            Fold::Cogroup { initializer, adders, merger } => {
                [initializer].into_iter().chain(adders).chain(merger).collect()
            }
            Fold::Fields(fields) => fields
                .iter()
                .flat_map(|field| {
                    let by = if let AggregateFunction::TopK { by, .. } = &field.function { by.as_ref() } else { None };
                    field.condition.iter().chain(&field.of).chain(by)
                })
                .collect(),
        }
    }
}
