//! The format as data. Parsing, the JSON Schema and the reference page all read these tables.

mod operators;
mod parts;
mod reference;
mod schema;

use millrace_codec::{Direction, Side};

pub use operators::OPERATORS;
pub(crate) use parts::{COMMON_FIELDS, DOCUMENT};
pub use reference::reference;
pub use schema::json_schema;

use crate::parse::Fields;
use crate::{Gives, Kind, Op, Sees};

pub struct Operator {
    pub name: &'static str,
    /// Where the console's palette lists it.
    pub group: &'static str,
    pub summary: &'static str,
    pub inputs: Inputs,
    /// The kinds that its main output may have; none for a sink.
    pub gives: &'static [Kind],
    pub fields: &'static [Field],
    pub(crate) build: fn(&Fields<'_>) -> Op,
}

pub struct Inputs {
    pub min: usize,
    pub max: usize,
    pub kinds: &'static [Kind],
}

#[derive(Clone, Copy)]
pub struct Field {
    pub name: &'static str,
    pub ty: Type,
    pub required: bool,
    /// As JSON text.
    pub default: Option<&'static str>,
    pub doc: &'static str,
}

#[derive(Clone, Copy)]
pub enum Type {
    Any,
    Text,
    Boolean,
    Integer {
        min: u64,
        max: u64,
    },
    /// A number in (0, 100].
    Percent,
    Choice(&'static [&'static str]),
    Expression(Sees, Gives),
    FunctionBody,
    Duration,
    PositiveDuration,
    DurationOrNull,
    /// A duration, or this word.
    DurationOr(&'static str),
    StartFrom,
    Zone,
    TopologyName,
    Id,
    Identifier,
    Topic,
    Pattern,
    OutputName,
    Format(Side, Direction),
    /// A format that describes a node's output, and is neither read nor written.
    DeclaredFormat,
    /// One, or a list of them.
    OneOrMore(&'static Type),
    List(&'static Type),
    /// An object whose names the author chooses.
    Map(&'static Type),
    Object(&'static [Field]),
    /// An object whose member `tag` says which other members it has.
    Tagged {
        tag: &'static str,
        variants: &'static [Variant],
    },
    Nodes,
}

pub struct Variant {
    pub name: &'static str,
    pub doc: &'static str,
    pub fields: &'static [Field],
}

const fn required(name: &'static str, ty: Type, doc: &'static str) -> Field {
    Field { name, ty, required: true, default: None, doc }
}

const fn optional(name: &'static str, ty: Type, doc: &'static str) -> Field {
    Field { required: false, ..required(name, ty, doc) }
}

impl Field {
    const fn or(self, default: &'static str) -> Self {
        Field { default: Some(default), ..self }
    }
}

impl Operator {
    pub fn named(name: &str) -> Option<&'static Operator> {
        OPERATORS.iter().find(|operator| operator.name == name)
    }

    /// Its `from`, unless it is a source.
    pub(crate) fn from(&self) -> Option<Field> {
        let doc = "What it reads: a node's id, `id.output`, or a list of them";
        (self.inputs.max > 0).then_some(required("from", Type::OneOrMore(&Type::OutputName), doc))
    }
}

impl std::fmt::Debug for Operator {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name)
    }
}

impl PartialEq for Operator {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}
