//! The parts of a topology other than the operators themselves.

use super::{Field, Type, Variant, optional, required};
use crate::{Gives, Sees};

pub const DOCUMENT: &[Field] = &[
    optional("$schema", Type::Text, "Where a text editor finds this JSON Schema"),
    required("name", Type::TopologyName, "What the topology is called in the API, in metrics and in internal topics"),
    optional("description", Type::Text, "A note for people"),
    optional("config", Type::Object(CONFIG), "Guarantees, errors and time"),
    optional("functions", Type::Map(&Type::Object(FUNCTION)), "Named expressions, called as `#name(…)`"),
    required("nodes", Type::Nodes, "The sources, operators and sinks, in any order"),
];

pub const COMMON_FIELDS: &[Field] = &[
    required("id", Type::Id, "The name of the node and of its stores, internal topics and metrics"),
    required("op", Type::Text, "The operator"),
    optional("description", Type::Text, "A note for people"),
    optional("output", Type::Object(OUTPUT), "Declares what the node gives; the editor restarts from it"),
    optional("ui", Type::Any, "The canvas's own data"),
];

const OUTPUT: &[Field] = &[
    optional("keyFormat", Type::DeclaredFormat, "The type or schema of its keys"),
    optional("valueFormat", Type::DeclaredFormat, "The type or schema of its values"),
];

pub const FUNCTION: &[Field] = &[
    optional("params", Type::List(&Type::Identifier), "The names that the body sees, as `#name`").or("[]"),
    required("body", Type::FunctionBody, "An expression over the parameters and other functions"),
    optional("description", Type::Text, "A note for people"),
];

pub const CONFIG: &[Field] = &[
    optional("guarantee", Type::Choice(&["exactlyOnce", "atLeastOnce"]), "Whether a crash may repeat output")
        .or(r#""exactlyOnce""#),
    optional("commitInterval", Type::Duration, "Left out, it commits once the input is drained, and at least each second"),
    optional(
        "onError",
        Type::Choice(&["fail", "deadLetter", "skip"]),
        "Whether a record that fails stops the topology, goes to `deadLetterTopic`, or is only counted",
    )
    .or(r#""fail""#),
    optional("deadLetterTopic", Type::Topic, "Where failed records go; `{name}-dlq` if left out"),
    optional(
        "maxFuture",
        Type::DurationOrNull,
        "Where a node keeps a clock, a record stamped further past the wall clock goes to `onError`; null lifts the bound",
    )
    .or(r#""1h""#),
    optional("maxIdle", Type::Duration, "How long a partition with nothing to read holds back the others' clock")
        .or(r#""1s""#),
    optional("idleTimeout", Type::PositiveDuration, "After this long without records, clocks follow the wall clock"),
    optional("standbys", Type::Integer { min: 0, max: 16 }, "Warm copies of each task's state on other workers").or("1"),
];

const GRACE: Field =
    required("grace", Type::Duration, "How long after its end a window still takes records; 0 for not at all");
const SIZE: Field = required("size", Type::PositiveDuration, "The length of a window");

pub const WINDOW: Type = Type::Tagged {
    tag: "type",
    variants: &[
        Variant { name: "tumbling", doc: "Windows of one size, end to end", fields: &[SIZE, GRACE] },
        Variant {
            name: "hopping",
            doc: "Windows of one size that overlap",
            fields: &[
                SIZE,
                required("advance", Type::PositiveDuration, "How far apart windows start, at most `size`"),
                GRACE,
            ],
        },
        Variant {
            name: "sliding",
            doc: "A window that ends at each record, and one that starts just after it",
            fields: &[required("size", Type::Duration, "The most that two records of a window are apart"), GRACE],
        },
        Variant {
            name: "session",
            doc: "Runs of records with no long pause",
            fields: &[required("gap", Type::PositiveDuration, "The longest pause within a session"), GRACE],
        },
        Variant {
            name: "calendar",
            doc: "Local days, weeks from Monday, months or years",
            fields: &[
                required("unit", Type::Choice(&["day", "week", "month", "year"]), "The length of a window"),
                required("zone", Type::Zone, "An IANA time zone, such as `Europe/Berlin`"),
                GRACE,
            ],
        },
    ],
};

pub const JOIN_WINDOW: Type = Type::Object(&[
    required("before", Type::Duration, "How much earlier than the left record the right one may be"),
    required("after", Type::Duration, "How much later than the left record the right one may be"),
    required("grace", Type::Duration, "How long a record waits for partners that come out of order; 0 for not at all"),
]);

pub const BRANCH: Type = Type::Object(&[
    required("name", Type::Id, "Other nodes read the branch as `id.name`"),
    optional(
        "predicate",
        Type::Expression(Sees::Record, Gives::Boolean),
        "Left out of the last branch, it takes the rest",
    ),
]);

const OF: Field =
    optional("of", Type::Expression(Sees::Record, Gives::Anything), "What to take of each record; null skips it")
        .or(r#""value""#);
const WHERE: Field = optional("where", Type::Expression(Sees::Record, Gives::Boolean), "Which records count");

const fn plain(name: &'static str, doc: &'static str) -> Variant {
    Variant { name, doc, fields: &[OF, WHERE] }
}

pub const AGGREGATE_FIELD: Type = Type::Tagged {
    tag: "fn",
    variants: &[
        plain("count", "How many values; with no `of`, how many records"),
        plain("distinct", "How many different values, exactly"),
        plain("sum", "The sum"),
        plain("min", "The least"),
        plain("max", "The greatest"),
        plain("avg", "The mean, as a double"),
        plain("first", "The earliest by timestamp, then arrival"),
        plain("last", "The latest by timestamp, then arrival"),
        Variant {
            name: "percentile",
            doc: "The value of rank ⌈p·n/100⌉, as a double",
            fields: &[
                OF,
                WHERE,
                required("p", Type::Percent, "Which percentile, above 0 and at most 100"),
                optional("digits", Type::Integer { min: 1, max: 15 }, "The significant digits that are kept").or("3"),
            ],
        },
        Variant {
            name: "topK",
            doc: "The `k` values with the greatest `by`, descending",
            fields: &[
                OF,
                WHERE,
                required("k", Type::Integer { min: 1, max: 100_000 }, "How many to keep"),
                optional("by", Type::Expression(Sees::Record, Gives::Anything), "What to rank by; `of` if left out"),
                optional("ties", Type::Boolean, "Also keep all that tie with the last").or("false"),
            ],
        },
    ],
};
