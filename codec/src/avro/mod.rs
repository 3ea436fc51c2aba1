//! Avro. `apache-avro` parses a schema; records are read and written here, straight from and to values.

mod compile;
mod reader;
mod writer;

use apache_avro::schema_compatibility::{Compatibility, SchemaCompatibility};
use millrace_expr::{Layout, Value};
pub(crate) use reader::Reader;
pub(crate) use writer::Writer;

use crate::outline::{Member, Outline, Part, Record as RecordPart, Time};
use crate::schema::Import;

/// An index into a schema's nodes, which lets a record refer to itself.
pub(crate) type NodeId = usize;

pub(crate) struct Schema {
    nodes: Vec<Node>,
    pub root: NodeId,
    /// The schema's own text, then those of its references.
    texts: Vec<String>,
}

enum Node {
    Null,
    Boolean,
    Int(Option<Time>),
    Long(Option<Time>),
    Float,
    Double,
    String,
    UuidText,
    /// Bytes after their length, or exactly `size` of them.
    Binary {
        size: Option<usize>,
        meaning: Meaning,
    },
    Enum(Layout),
    Array(NodeId),
    Map(NodeId),
    Union(Box<[NodeId]>),
    Record(Record),
}

#[derive(Clone, Copy)]
enum Meaning {
    Bytes,
    Decimal {
        precision: u64,
        scale: i64,
    },
    /// The digits and then the scale, each as Avro writes them.
    BigDecimal,
    Uuid,
    Duration,
}

const DURATION_PARTS: [&str; 3] = ["months", "days", "millis"];

struct Record {
    name: String,
    names: Layout,
    fields: Vec<Field>,
}

struct Field {
    node: NodeId,
    aliases: Vec<String>,
    default: Option<Value>,
    documentation: Option<String>,
}

impl Schema {
    pub(crate) fn parse(text: &str, imports: &[Import]) -> Result<Schema, String> {
        let texts: Vec<String> =
            [text].into_iter().chain(imports.iter().map(|import| &*import.text)).map(str::to_owned).collect();
        let (nodes, root) = compile::compile(&texts)?;
        Ok(Schema { nodes, root, texts })
    }

    /// The records that a payload can be: the root, or the branches of a union there.
    pub(crate) fn top_records(&self) -> impl Iterator<Item = (NodeId, &str)> {
        let tops = if let Node::Union(branches) = &self.nodes[self.root] {
            branches
        } else {
            std::slice::from_ref(&self.root)
        };
        tops.iter()
            .filter_map(|&id| if let Node::Record(record) = &self.nodes[id] { Some((id, &*record.name)) } else { None })
    }

    /// A schema of nothing but `bytes` has a payload with no length.
    fn is_raw_bytes(&self) -> bool {
        matches!(self.nodes[self.root], Node::Binary { size: None, .. })
    }

    fn is_nullable(&self, id: NodeId) -> bool {
        match &self.nodes[id] {
            Node::Union(branches) => branches.iter().any(|&branch| matches!(self.nodes[branch], Node::Null)),
            node => matches!(node, Node::Null),
        }
    }

    /// Why this schema cannot read everything that `writer` wrote, if it cannot. Schemas with a default that
    /// does not fit its field are not compared.
    pub(crate) fn cannot_read(&self, writer: &Schema) -> Option<String> {
        let whole = |schema: &Schema| {
            let (mut whole, imported) = compile::parse_texts(&schema.texts).ok()?;
            whole.denormalize(&imported).ok().map(|()| whole)
        };
        let (written, read) = (whole(writer)?, whole(self)?);
        match SchemaCompatibility::can_read(&written, &read) {
            Ok(Compatibility::Full) => None,
            Ok(Compatibility::Partial) => {
                Some("an enum lacks a symbol, or a union a branch, that was written".to_owned())
            }
            Err(error) => Some(error.to_string()),
        }
    }

    pub(crate) fn outline(&self, root: NodeId) -> Outline {
        let integer = self.nodes.len();
        let parts = self.nodes.iter().map(|node| match node {
            Node::Null => Part::Null,
            Node::Boolean => Part::Bool,
            Node::Int(time) | Node::Long(time) => time.map_or(Part::Int, Part::Time),
            Node::Float => Part::Float,
            Node::Double => Part::Double,
            Node::String => Part::Str,
            Node::UuidText => Part::OneOf(vec![uuid::Uuid::nil().to_string().into()]),
            Node::Binary { size, meaning: Meaning::Bytes } => Part::Bytes(*size),
            Node::Binary { meaning: Meaning::Decimal { scale, .. }, .. } => Part::Decimal(*scale),
            Node::Binary { meaning: Meaning::BigDecimal, .. } => Part::Decimal(2),
            Node::Binary { meaning: Meaning::Uuid, .. } => Part::Uuid,
            Node::Binary { meaning: Meaning::Duration, .. } => {
                Part::Record(RecordPart::closed(DURATION_PARTS.map(|name| Member::required(name, integer)).into()))
            }
            Node::Enum(symbols) => Part::OneOf(symbols.keys().to_vec()),
            Node::Array(item) => Part::List(*item),
            Node::Map(member) => Part::Map(*member),
            Node::Union(branches) => Part::Union(branches.to_vec()),
            Node::Record(record) => {
                let members = record.names.keys().iter().zip(&record.fields).map(|(name, field)| Member {
                    aliases: field.aliases.clone(),
                    required: field.default.is_none() && !self.is_nullable(field.node),
                    default: field.default.clone(),
                    documentation: field.documentation.clone(),
                    ..Member::required(&name.to_text(), field.node)
                });
                Part::Record(RecordPart::closed(members.collect()))
            }
        });
        Outline { parts: parts.chain([Part::Int]).collect(), root, is_json: false }
    }
}
