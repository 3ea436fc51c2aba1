//! Checked JSON into the typed model. A field that the check refused reads as absent.

use jiff::tz::TimeZone;
use millrace_codec::Format;

use super::{Fields, scalars};
use crate::*;

pub fn config(f: &Fields<'_>) -> Config {
    let default = Config::default();
    Config {
        guarantee: if f.text("guarantee") == Some("atLeastOnce") { Guarantee::AtLeastOnce } else { default.guarantee },
        commit_interval: f.duration("commitInterval"),
        on_error: match f.text("onError") {
            Some("deadLetter") => OnError::DeadLetter,
            Some("skip") => OnError::Skip,
            _ => default.on_error,
        },
        dead_letter_topic: f.text("deadLetterTopic").map(Into::into),
        max_future: if f.is_null("maxFuture") { None } else { f.duration("maxFuture").or(default.max_future) },
        max_idle: f.duration("maxIdle").unwrap_or(default.max_idle),
        idle_timeout: f.duration("idleTimeout"),
        standbys: f.integer("standbys").unwrap_or(default.standbys),
    }
}

pub fn source(f: &Fields<'_>) -> Source {
    let value_format = f.format("valueFormat").unwrap_or(Format::JSON);
    let mut timestamp = f.expression("timestamp");
    if let (Some(timestamp), Format::Debezium(_)) = (&mut timestamp, &value_format) {
        timestamp.sees = Sees::Envelope;
    }
    let mut names = f.names("topic");
    names.sort_unstable();
    names.dedup();
    Source {
        topics: match f.text("pattern").and_then(|pattern| Pattern::new(pattern).ok()) {
            Some(pattern) => Topics::Pattern(pattern),
            None => Topics::Named(names.into_iter().map(Into::into).collect()),
        },
        key_format: f.format("keyFormat").unwrap_or(Format::STRING),
        value_format,
        timestamp,
        start_from: f.get("startFrom").and_then(scalars::start_from).unwrap_or(StartFrom::Earliest),
        trust_partitioning: f.boolean("trustPartitioning"),
    }
}

pub fn metadata(f: &Fields<'_>) -> Metadata {
    Metadata { headers: f.expression("headers"), timestamp: f.expression("timestamp") }
}

pub fn split(f: &Fields<'_>) -> Op {
    let branch = |b: Fields<'_>| Branch {
        name: b.text("name").unwrap_or_default().into(),
        predicate: b.expression("predicate"),
    };
    Op::Split { branches: f.children("branches").into_iter().map(|(_, fields)| branch(fields)).collect() }
}

pub fn aggregate(f: &Fields<'_>, fold: Fold) -> Op {
    let emit = match f.text("emit") {
        Some("latest") => Emit::Latest,
        Some("final") => Emit::Final,
        _ => Emit::Every,
    };
    Op::Aggregate(Aggregate { fold, window: f.child("window").map(|w| window(&w)), emit, ttl: f.duration("ttl") })
}

fn window(f: &Fields<'_>) -> Window {
    let length = |name| f.duration(name).unwrap_or(1);
    let kind = match f.text("type") {
        Some("hopping") => WindowKind::Hopping {
            size: f.duration("size").unwrap_or(length("advance")),
            advance: f.duration("advance").unwrap_or(length("size")),
        },
        Some("sliding") => WindowKind::Sliding { size: length("size") },
        Some("session") => WindowKind::Session { gap: length("gap") },
        Some("calendar") => WindowKind::Calendar {
            unit: match f.text("unit") {
                Some("week") => CalendarUnit::Week,
                Some("month") => CalendarUnit::Month,
                Some("year") => CalendarUnit::Year,
                _ => CalendarUnit::Day,
            },
            zone: f.text("zone").and_then(|zone| millrace_expr::time::zone(zone).ok()).unwrap_or(TimeZone::UTC),
        },
        _ => WindowKind::Tumbling { size: length("size") },
    };
    Window { kind, grace: f.duration("grace").unwrap_or(0) }
}

pub fn fold(f: &Fields<'_>) -> Fold {
    if f.get("fields").is_some() {
        return Fold::Fields(f.children("fields").into_iter().map(|(name, f)| aggregate_field(name, &f)).collect());
    }
    Fold::Aggregate {
        initializer: f.required("initializer"),
        adder: f.required("adder"),
        subtractor: f.expression("subtractor"),
        merger: f.expression("merger"),
    }
}

fn aggregate_field(name: String, f: &Fields<'_>) -> AggregateField {
    let function = match f.text("fn") {
        Some("distinct") => AggregateFunction::Distinct,
        Some("sum") => AggregateFunction::Sum,
        Some("min") => AggregateFunction::Min,
        Some("max") => AggregateFunction::Max,
        Some("avg") => AggregateFunction::Avg,
        Some("first") => AggregateFunction::First,
        Some("last") => AggregateFunction::Last,
        Some("percentile") => AggregateFunction::Percentile {
            p: f.get("p").and_then(|p| p.as_f64()).unwrap_or(50.0),
            digits: f.integer("digits").unwrap_or(3),
        },
        Some("topK") => AggregateFunction::TopK {
            k: f.integer("k").unwrap_or(1),
            by: f.expression("by"),
            ties: f.boolean("ties").unwrap_or(false),
        },
        _ => AggregateFunction::Count,
    };
    AggregateField { name, function, of: f.expression("of"), condition: f.expression("where") }
}

pub fn cogroup(f: &Fields<'_>) -> Fold {
    Fold::Cogroup {
        initializer: f.required("initializer"),
        adders: f.names("from").into_iter().map(|input| f.entry("adders", input)).collect(),
        merger: f.expression("merger"),
    }
}

pub fn join(f: &Fields<'_>) -> Op {
    Op::Join(Join {
        join_type: match f.text("type") {
            Some("left") => JoinType::Left,
            Some("outer") => JoinType::Outer,
            _ => JoinType::Inner,
        },
        joiner: f.required("joiner"),
        window: f.child("window").map(|window| {
            let [before, after, grace] = ["before", "after", "grace"].map(|name| window.duration(name).unwrap_or(0));
            JoinWindow { before, after, grace }
        }),
        grace: f.duration("grace"),
        lookup_key: f.expression("lookupKey"),
        foreign_key: f.expression("foreignKey"),
    })
}

pub fn sink(f: &Fields<'_>) -> Op {
    Op::To(To {
        destination: match f.expression("topicExpression") {
            Some(expression) => Destination::Computed(expression),
            None => Destination::Topic(f.text("topic").unwrap_or_default().into()),
        },
        key_format: f.format("keyFormat"),
        value_format: f.format("valueFormat").unwrap_or(Format::JSON),
        metadata: metadata(f),
    })
}
