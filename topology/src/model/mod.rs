//! A topology as typed data. Durations and times are milliseconds.

mod config;
mod expression;
mod op;

use millrace_codec::Format;
use serde::Serialize;

use crate::spec::Operator;

pub use config::{Config, Guarantee, OnError};
pub use expression::{Expression, Gives, Sees};
pub use op::*;

pub type Millis = i64;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Topology {
    pub name: String,
    pub description: Option<String>,
    pub config: Config,
    pub functions: Vec<NamedFunction>,
    /// In document order.
    pub nodes: Vec<Node>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct NamedFunction {
    pub name: String,
    pub params: Vec<String>,
    pub body: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub id: String,
    /// Its place in the document's `nodes`, which pointers name.
    pub position: usize,
    pub operator: &'static Operator,
    pub from: Vec<OutputName>,
    pub op: Op,
    pub output: DeclaredOutput,
}

/// `id`, or `id.port`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct OutputName {
    pub node: String,
    pub port: Option<String>,
}

/// What a node says that it gives. It informs the editor and changes no record.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DeclaredOutput {
    pub key_format: Option<Format>,
    pub value_format: Option<Format>,
}

/// What flows along an edge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Kind {
    Stream,
    Table,
    GlobalTable,
    GroupedStream,
    GroupedTable,
}

/// One of a node's outputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Port {
    Main,
    /// A branch of a `split`, by position.
    Branch(usize),
    Late,
}

impl Topology {
    pub fn node(&self, id: &str) -> Option<&Node> {
        self.nodes.iter().find(|node| node.id == id)
    }

    /// Every `stream`, `table` and `globalTable`.
    pub fn sources(&self) -> impl Iterator<Item = (&Node, &Source)> {
        self.nodes.iter().filter_map(|node| Some((node, node.op.source()?)))
    }

    pub fn dead_letter_topic(&self) -> String {
        self.config.dead_letter_topic.clone().unwrap_or_else(|| format!("{}-dlq", self.name))
    }
}

impl Node {
    /// The outputs that other nodes may read. A join has `Late` only for some inputs, which validation checks.
    pub fn ports(&self) -> Vec<Port> {
        match &self.op {
            Op::To(_) => Vec::new(),
            Op::Split { branches } => (0..branches.len()).map(Port::Branch).collect(),
            Op::Aggregate(Aggregate { window: Some(_), .. }) | Op::Join(_) | Op::Process { grace: Some(_), .. } => {
                vec![Port::Main, Port::Late]
            }
            _ => vec![Port::Main],
        }
    }

    /// How `from` names one of its outputs.
    pub fn output_name(&self, port: Port) -> String {
        match (port, &self.op) {
            (Port::Branch(index), Op::Split { branches }) => format!("{}.{}", self.id, branches[index].name),
            (Port::Late, _) => format!("{}.late", self.id),
            _ => self.id.clone(),
        }
    }
}

impl std::fmt::Display for Kind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Kind::Stream => "stream",
            Kind::Table => "table",
            Kind::GlobalTable => "global table",
            Kind::GroupedStream => "grouped stream",
            Kind::GroupedTable => "grouped table",
        })
    }
}

impl std::fmt::Display for OutputName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.port {
            Some(port) => write!(f, "{}.{port}", self.node),
            None => f.write_str(&self.node),
        }
    }
}
