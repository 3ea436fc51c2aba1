//! Every operator: what it takes, its fields, and how they become an [`Op`].

use millrace_codec::{Direction, Side};

use super::parts::{AGGREGATE_FIELD, BRANCH, JOIN_WINDOW, WINDOW};
use super::{Field, Inputs, Operator, Type, optional, required};
use crate::Kind::{GlobalTable, GroupedStream, GroupedTable, Stream, Table};
use crate::limits::{MAX_ENTRIES, MAX_PARTITIONS};
use crate::parse::build;
use crate::{Fold, Gives, Kind, Op, Sees, Until};

const NO_INPUT: Inputs = Inputs { min: 0, max: 0, kinds: &[] };
const STREAM: Inputs = one(&[Stream]);
const STREAM_OR_TABLE: Inputs = one(&[Stream, Table]);
const GROUPED: Inputs = one(&[GroupedStream, GroupedTable, Stream]);

const fn one(kinds: &'static [Kind]) -> Inputs {
    Inputs { min: 1, max: 1, kinds }
}

const fn on_record(gives: Gives) -> Type {
    Type::Expression(Sees::Record, gives)
}

const ANY: Type = on_record(Gives::Anything);
const FOLDING: Type = Type::Expression(Sees::Accumulator, Gives::Anything);
const PAIRING: Type = Type::Expression(Sees::Pair, Gives::Anything);
const STARTING: Type = Type::Expression(Sees::Nothing, Gives::Anything);
const PROCESSING: Type = Type::Expression(Sees::State, Gives::Map);

const TABLE_TOPIC: Field = required("topic", Type::Topic, "The topic to read");
const KEY_FORMAT: Field =
    optional("keyFormat", Type::Format(Side::Key, Direction::Source), "How keys are read").or(r#""string""#);
const VALUE_FORMAT: Field =
    optional("valueFormat", Type::Format(Side::Value, Direction::Source), "How values are read").or(r#""json""#);
const EVENT_TIME: Field = optional(
    "timestamp",
    on_record(Gives::Time),
    "The record's time, as epoch milliseconds or ISO-8601 text with an offset; Kafka's own if left out",
);
const TRUST: Field = optional(
    "trustPartitioning",
    Type::Boolean,
    "True if equal keys always have equal bytes, which saves a repartition; false to repartition whatever the format",
);
const PREDICATE: Field = required("predicate", on_record(Gives::Boolean), "The condition");
const NEW_KEY: Field = required("key", ANY, "The new key");
const NEW_VALUE: Field = required("value", ANY, "The new value");
const HEADERS: Field =
    optional("headers", on_record(Gives::Map), "A map that replaces all headers, such as `#headers.with('a', 'b')`");
const TIMESTAMP: Field =
    optional("timestamp", on_record(Gives::Time), "The new timestamp, as epoch milliseconds or ISO-8601 text");
const TTL: Field = optional("ttl", Type::PositiveDuration, "Deletes a row this long after its greatest timestamp");
const WINDOWED: Field = optional("window", WINDOW, "Keeps one result for each key and window");
const EMIT: Field = optional(
    "emit",
    Type::Choice(&["every", "latest", "final"]),
    "Gives each update, at most one for each key and commit, or one when the window closes",
)
.or(r#""every""#);
const SUBTRACTOR: Field = optional("subtractor", FOLDING, "On a table: `#aggValue` with the row's old value taken out");
const MERGER: Field = optional("merger", PAIRING, "With sessions: `#leftValue` and `#rightValue` as one result");

pub static OPERATORS: &[Operator] = &[
    Operator {
        name: "stream",
        group: "Sources",
        summary: "Reads topics as a stream of events",
        inputs: NO_INPUT,
        gives: &[Stream],
        fields: &[
            optional("topic", Type::OneOrMore(&Type::Topic), "The topic to read, or a list of them"),
            optional("pattern", Type::Pattern, "In place of `topic`: a regular expression for whole topic names"),
            KEY_FORMAT,
            VALUE_FORMAT,
            EVENT_TIME,
            optional(
                "startFrom",
                Type::StartFrom,
                "Where the first deployment starts: `earliest`, `latest`, an ISO-8601 instant, or a duration ago",
            )
            .or(r#""earliest""#),
            TRUST,
        ],
        build: |f| Op::Stream(build::source(f)),
    },
    Operator {
        name: "table",
        group: "Sources",
        summary: "Reads a topic as the latest value of each key",
        inputs: NO_INPUT,
        gives: &[Table],
        fields: &[
            TABLE_TOPIC,
            KEY_FORMAT,
            VALUE_FORMAT,
            EVENT_TIME,
            optional("history", Type::Duration, "Keeps versions this long, so a join finds the row as of its record"),
            TTL,
            TRUST,
        ],
        build: |f| Op::Table { source: build::source(f), history: f.duration("history"), ttl: f.duration("ttl") },
    },
    Operator {
        name: "globalTable",
        group: "Sources",
        summary: "Keeps a whole topic on every worker, to look up by any key",
        inputs: NO_INPUT,
        gives: &[GlobalTable],
        fields: &[TABLE_TOPIC, KEY_FORMAT, VALUE_FORMAT],
        build: |f| Op::GlobalTable(build::source(f)),
    },
    Operator {
        name: "filter",
        group: "Transform",
        summary: "Keeps the records that meet a condition",
        inputs: STREAM_OR_TABLE,
        gives: &[Stream, Table],
        fields: &[PREDICATE],
        build: |f| Op::Filter { predicate: f.required("predicate"), negate: false },
    },
    Operator {
        name: "filterNot",
        group: "Transform",
        summary: "Drops the records that meet a condition",
        inputs: STREAM_OR_TABLE,
        gives: &[Stream, Table],
        fields: &[PREDICATE],
        build: |f| Op::Filter { predicate: f.required("predicate"), negate: true },
    },
    Operator {
        name: "mapValues",
        group: "Transform",
        summary: "Gives each record a new value",
        inputs: STREAM_OR_TABLE,
        gives: &[Stream, Table],
        fields: &[NEW_VALUE, HEADERS, TIMESTAMP],
        build: |f| Op::MapValues { value: f.required("value"), metadata: build::metadata(f) },
    },
    Operator {
        name: "selectKey",
        group: "Transform",
        summary: "Gives each record a new key",
        inputs: STREAM,
        gives: &[Stream],
        fields: &[NEW_KEY],
        build: |f| Op::SelectKey { key: f.required("key") },
    },
    Operator {
        name: "map",
        group: "Transform",
        summary: "Gives each record a new key and value, both from the incoming record",
        inputs: STREAM,
        gives: &[Stream],
        fields: &[NEW_KEY, NEW_VALUE, HEADERS, TIMESTAMP],
        build: |f| Op::Map { key: f.required("key"), value: f.required("value"), metadata: build::metadata(f) },
    },
    Operator {
        name: "flatMapValues",
        group: "Transform",
        summary: "Turns each record into any number, with the same key",
        inputs: STREAM,
        gives: &[Stream],
        fields: &[required("values", on_record(Gives::List), "A list of values")],
        build: |f| Op::FlatMapValues { values: f.required("values") },
    },
    Operator {
        name: "flatMap",
        group: "Transform",
        summary: "Turns each record into any number, with new keys",
        inputs: STREAM,
        gives: &[Stream],
        fields: &[required("records", on_record(Gives::List), "A list of `{'key': …, 'value': …}`")],
        build: |f| Op::FlatMap { records: f.required("records") },
    },
    Operator {
        name: "peek",
        group: "Transform",
        summary: "Logs a message for each record and passes the record on",
        inputs: STREAM,
        gives: &[Stream],
        fields: &[required("message", ANY, "What to log")],
        build: |f| Op::Peek { message: f.required("message") },
    },
    Operator {
        name: "split",
        group: "Route",
        summary: "Sends each record to the first branch that it matches",
        inputs: STREAM,
        gives: &[Stream],
        fields: &[required("branches", Type::List(&BRANCH), "The branches, in the order in which they are tried")],
        build: build::split,
    },
    Operator {
        name: "merge",
        group: "Route",
        summary: "Makes one stream of several",
        inputs: Inputs { min: 1, max: MAX_ENTRIES, kinds: &[Stream] },
        gives: &[Stream],
        fields: &[],
        build: |_| Op::Merge,
    },
    Operator {
        name: "repartition",
        group: "Route",
        summary: "Spreads records over partitions by key",
        inputs: STREAM,
        gives: &[Stream],
        fields: &[optional(
            "partitions",
            Type::Integer { min: 1, max: MAX_PARTITIONS },
            "How many; as many as its input has if left out",
        )],
        build: |f| Op::Repartition { partitions: f.integer("partitions") },
    },
    Operator {
        name: "toTable",
        group: "Tables",
        summary: "Keeps the latest value of each key of a stream",
        inputs: STREAM,
        gives: &[Table],
        fields: &[TTL],
        build: |f| Op::ToTable { ttl: f.duration("ttl") },
    },
    Operator {
        name: "toStream",
        group: "Tables",
        summary: "Gives each update of a table as a record",
        inputs: one(&[Table]),
        gives: &[Stream],
        fields: &[],
        build: |_| Op::ToStream,
    },
    Operator {
        name: "suppress",
        group: "Tables",
        summary: "Holds a table's updates back and gives only the latest",
        inputs: one(&[Table]),
        gives: &[Table],
        fields: &[required("until", Type::DurationOr("windowCloses"), "`windowCloses`, or how long to hold an update")],
        build: |f| Op::Suppress(f.duration("until").map_or(Until::WindowCloses, Until::Elapsed)),
    },
    Operator {
        name: "groupByKey",
        group: "Aggregate",
        summary: "Groups a stream by its key, as an aggregate does without being asked",
        inputs: STREAM,
        gives: &[GroupedStream],
        fields: &[],
        build: |_| Op::GroupByKey,
    },
    Operator {
        name: "groupBy",
        group: "Aggregate",
        summary: "Groups by a new key",
        inputs: STREAM_OR_TABLE,
        gives: &[GroupedStream, GroupedTable],
        fields: &[
            required("key", ANY, "The group's key"),
            optional("value", ANY, "On a table: what the aggregate sees"),
        ],
        build: |f| Op::GroupBy { key: f.required("key"), value: f.expression("value") },
    },
    Operator {
        name: "count",
        group: "Aggregate",
        summary: "Counts the records of each key",
        inputs: GROUPED,
        gives: &[Table],
        fields: &[WINDOWED, EMIT, TTL],
        build: |f| build::aggregate(f, Fold::Count),
    },
    Operator {
        name: "reduce",
        group: "Aggregate",
        summary: "Combines the values of each key, starting from the first",
        inputs: GROUPED,
        gives: &[Table],
        fields: &[required("adder", FOLDING, "`#aggValue` with `value` added"), SUBTRACTOR, WINDOWED, EMIT, TTL],
        build: |f| {
            build::aggregate(f, Fold::Reduce { adder: f.required("adder"), subtractor: f.expression("subtractor") })
        },
    },
    Operator {
        name: "aggregate",
        group: "Aggregate",
        summary: "Folds the records of each key into a result, by expressions or by declared `fields`",
        inputs: GROUPED,
        gives: &[Table],
        fields: &[
            optional("initializer", STARTING, "The result before any record"),
            optional("adder", FOLDING, "`#aggValue` with the record added"),
            SUBTRACTOR,
            MERGER,
            optional("fields", Type::Map(&AGGREGATE_FIELD), "In place of the expressions: the members of the result"),
            WINDOWED,
            EMIT,
            TTL,
        ],
        build: |f| build::aggregate(f, build::fold(f)),
    },
    Operator {
        name: "cogroup",
        group: "Aggregate",
        summary: "Folds several streams into one result for each key",
        inputs: Inputs { min: 1, max: MAX_ENTRIES, kinds: &[GroupedStream, Stream] },
        gives: &[Table],
        fields: &[
            required("initializer", STARTING, "The result before any record"),
            required("adders", Type::Map(&FOLDING), "An adder for each input, by its name in `from`"),
            MERGER,
            WINDOWED,
            EMIT,
            TTL,
        ],
        build: |f| build::aggregate(f, build::cogroup(f)),
    },
    Operator {
        name: "join",
        group: "Join",
        summary: "Pairs the records of a left and a right input",
        inputs: Inputs { min: 2, max: 2, kinds: &[Stream, Table, GlobalTable] },
        gives: &[Stream, Table],
        fields: &[
            optional("type", Type::Choice(&["inner", "left", "outer"]), "Which sides are kept without a partner")
                .or(r#""inner""#),
            required("joiner", PAIRING, "The result, from `#leftValue` and `#rightValue`"),
            optional("window", JOIN_WINDOW, "Two streams: how far apart in time partners may be"),
            optional("grace", Type::Duration, "A stream and a versioned table: how long a record waits for its row"),
            optional("lookupKey", ANY, "A stream and a global table: the key to look up; the record's if left out"),
            optional("foreignKey", ANY, "Two tables: the key of the right row that a left row names"),
        ],
        build: build::join,
    },
    Operator {
        name: "deduplicate",
        group: "State",
        summary: "Drops repeats within a span of event time",
        inputs: STREAM,
        gives: &[Stream],
        fields: &[
            required("within", Type::PositiveDuration, "A record this close to the last one that passed is a repeat"),
            optional("by", ANY, "What makes two records the same; null passes").or(r#""key""#),
        ],
        build: |f| Op::Deduplicate { within: f.duration("within").unwrap_or(1), by: f.expression("by") },
    },
    Operator {
        name: "process",
        group: "State",
        summary: "Runs your own logic with one state and one timer for each key",
        inputs: one(&[Stream, GroupedStream]),
        gives: &[Stream],
        fields: &[
            required("onRecord", PROCESSING, "Null, or a map of `state`, `emit` (a list) and `timer`"),
            optional("onTimer", PROCESSING, "The same, when the key's timer is due"),
            optional("grace", Type::Duration, "Holds records this long, and runs them in order of time"),
        ],
        build: |f| Op::Process {
            on_record: f.required("onRecord"),
            on_timer: f.expression("onTimer"),
            grace: f.duration("grace"),
        },
    },
    Operator {
        name: "to",
        group: "Sinks",
        summary: "Writes to a topic",
        inputs: STREAM_OR_TABLE,
        gives: &[],
        fields: &[
            optional("topic", Type::Topic, "The topic to write, created if it is missing"),
            optional("topicExpression", on_record(Gives::Text), "In place of `topic`: the topic for each record"),
            optional(
                "keyFormat",
                Type::Format(Side::Key, Direction::Sink),
                "How keys are written. Left out, an unchanged key keeps its bytes, and a new one is text or JSON",
            ),
            optional("valueFormat", Type::Format(Side::Value, Direction::Sink), "How values are written")
                .or(r#""json""#),
            HEADERS,
            TIMESTAMP,
        ],
        build: build::sink,
    },
];
