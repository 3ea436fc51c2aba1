//! Avro. `apache-avro` parses a schema; records are read and written here, straight from and to values.

mod reader;
mod writer;

use std::collections::HashMap;

use apache_avro::schema::{InnerDecimalSchema, Name, RecordSchema, UuidSchema};
use apache_avro::schema_compatibility::{Compatibility, SchemaCompatibility};
use millrace_expr::{Layout, Value};
pub(crate) use reader::Reader;
use serde_json::Value as Json;
pub(crate) use writer::Writer;

use crate::coerce;
use crate::outline::{Member, Outline, Part, Record as RecordPart, Time};
use crate::schema::Import;

/// An index into a schema's nodes, which lets a record refer to itself.
pub(crate) type NodeId = usize;

pub(crate) struct Schema {
    nodes: Vec<Node>,
    pub root: NodeId,
    parsed: apache_avro::Schema,
    imported: Vec<apache_avro::Schema>,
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
        let (parsed, imported) =
            apache_avro::Schema::parse_str_with_list(text, imports.iter().map(|import| &import.text))
                .map_err(|error| error.to_string())?;
        let mut compiler = Compiler::default();
        for schema in &imported {
            compiler.add(schema);
        }
        let root = compiler.add(&parsed);
        Ok(Schema { nodes: compiler.finish()?, root, parsed, imported })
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

    /// Why this schema cannot read everything that `writer` wrote, if it cannot.
    pub(crate) fn cannot_read(&self, writer: &Schema) -> Option<String> {
        let [written, read] = [writer, self].map(|schema| {
            let mut whole = schema.parsed.clone();
            whole.denormalize(&schema.imported).map_or_else(|_| schema.parsed.clone(), |()| whole)
        });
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

#[derive(Default)]
struct Compiler<'a> {
    /// `None` for a name that is used, and not yet defined.
    nodes: Vec<Option<Node>>,
    named: HashMap<String, NodeId>,
    /// Converted last, when all the types that they use are known.
    defaults: Vec<(NodeId, usize, &'a Json)>,
}

impl<'a> Compiler<'a> {
    fn id_of(&mut self, name: Option<&Name>) -> NodeId {
        let fresh = self.nodes.len();
        let id = name.map_or(fresh, |name| *self.named.entry(name.fullname(None)).or_insert(fresh));
        self.nodes.resize_with(self.nodes.len().max(id + 1), || None);
        id
    }

    fn add(&mut self, schema: &'a apache_avro::Schema) -> NodeId {
        use apache_avro::Schema as Parsed;
        let id = self.id_of(schema.name());
        let binary = |size, meaning| Node::Binary { size, meaning };
        let node = match schema {
            Parsed::Ref { .. } => return id,
            Parsed::Null => Node::Null,
            Parsed::Boolean => Node::Boolean,
            Parsed::Int => Node::Int(None),
            Parsed::Long => Node::Long(None),
            Parsed::Date => Node::Int(Some(Time::Date)),
            Parsed::TimeMillis => Node::Int(Some(Time::OfDay { digits: 3 })),
            Parsed::TimeMicros => Node::Long(Some(Time::OfDay { digits: 6 })),
            Parsed::TimestampMillis | Parsed::LocalTimestampMillis => Node::Long(Some(Time::Epoch { digits: 3 })),
            Parsed::TimestampMicros | Parsed::LocalTimestampMicros => Node::Long(Some(Time::Epoch { digits: 6 })),
            Parsed::TimestampNanos | Parsed::LocalTimestampNanos => Node::Long(Some(Time::Epoch { digits: 9 })),
            Parsed::Float => Node::Float,
            Parsed::Double => Node::Double,
            Parsed::String => Node::String,
            Parsed::Bytes => binary(None, Meaning::Bytes),
            Parsed::Fixed(fixed) => binary(Some(fixed.size), Meaning::Bytes),
            Parsed::Duration(fixed) => binary(Some(fixed.size), Meaning::Duration),
            Parsed::BigDecimal => binary(None, Meaning::BigDecimal),
            Parsed::Decimal(decimal) => binary(
                if let InnerDecimalSchema::Fixed(fixed) = &decimal.inner { Some(fixed.size) } else { None },
                Meaning::Decimal { precision: usize::from(decimal.precision) as u64, scale: decimal.scale as i64 },
            ),
            Parsed::Uuid(UuidSchema::String) => Node::UuidText,
            Parsed::Uuid(UuidSchema::Bytes) => binary(None, Meaning::Uuid),
            Parsed::Uuid(UuidSchema::Fixed(fixed)) => binary(Some(fixed.size), Meaning::Uuid),
            Parsed::Enum(symbols) => Node::Enum(Layout::closed(&symbols.symbols)),
            Parsed::Array(array) => Node::Array(self.add(&array.items)),
            Parsed::Map(map) => Node::Map(self.add(&map.types)),
            Parsed::Union(union) => Node::Union(union.variants().iter().map(|branch| self.add(branch)).collect()),
            Parsed::Record(record) => Node::Record(self.record(id, record)),
        };
        self.nodes[id] = Some(node);
        id
    }

    fn record(&mut self, id: NodeId, record: &'a RecordSchema) -> Record {
        let fields = record.fields.iter().enumerate().map(|(index, field)| {
            self.defaults.extend(field.default.as_ref().map(|default| (id, index, default)));
            let (aliases, documentation) = (field.aliases.clone(), field.doc.clone());
            Field { node: self.add(&field.schema), aliases, default: None, documentation }
        });
        let names = Layout::closed(record.fields.iter().map(|field| &field.name));
        Record { name: record.name.fullname(None), names, fields: fields.collect() }
    }

    fn finish(self) -> Result<Vec<Node>, String> {
        if let Some((name, _)) = self.named.iter().find(|(_, id)| self.nodes[**id].is_none()) {
            return Err(format!("the type `{name}` is not defined"));
        }
        let mut nodes: Vec<Node> = self.nodes.into_iter().flatten().collect();
        for (id, index, json) in self.defaults {
            let Node::Record(record) = &nodes[id] else { continue };
            let default = record.fields.get(index).and_then(|field| default_value(&nodes, field.node, json));
            if let Node::Record(Record { fields, .. }) = &mut nodes[id]
                && let Some(field) = fields.get_mut(index)
            {
                field.default = default;
            }
        }
        Ok(nodes)
    }
}

/// A schema gives a default as JSON, with bytes as the characters U+0000 to U+00FF.
fn default_value(nodes: &[Node], id: NodeId, json: &Json) -> Option<Value> {
    match (&nodes[id], json) {
        (Node::Union(branches), _) => branches.iter().find_map(|&branch| default_value(nodes, branch, json)),
        (Node::Null, Json::Null)
        | (Node::Boolean, Json::Bool(_))
        | (Node::String | Node::UuidText | Node::Enum(_), Json::String(_)) => Some(json.into()),
        (Node::Int(_) | Node::Long(_), _) => json.as_i64().map(Value::Int),
        (Node::Float | Node::Double, _) => {
            let number = Value::Double(json.as_f64().or_else(|| json.as_str()?.parse().ok())?);
            if matches!(nodes[id], Node::Float) { coerce::float(&number).ok().map(Value::Float) } else { Some(number) }
        }
        (Node::Binary { meaning, .. }, Json::String(text)) => {
            let bytes = text.chars().map(|character| u8::try_from(character).ok()).collect::<Option<Vec<u8>>>()?;
            reader::binary(&bytes, *meaning).ok()
        }
        (Node::Array(item), Json::Array(items)) => {
            items.iter().map(|json| default_value(nodes, *item, json)).collect::<Option<Vec<_>>>().map(Value::from)
        }
        (Node::Map(_) | Node::Record(_), Json::Object(members)) => {
            let node_of = |name: &str| match &nodes[id] {
                Node::Record(record) => Some(record.fields[record.names.slot(name)?].node),
                Node::Map(member) => Some(*member),
                _ => None,
            };
            let members = members.iter().map(|(name, json)| Some((name, default_value(nodes, node_of(name)?, json)?)));
            members.collect::<Option<_>>().map(Value::Map)
        }
        _ => None,
    }
}
