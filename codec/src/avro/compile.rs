//! Turns the library's parsed schema into nodes.

use std::collections::HashMap;

use apache_avro::schema::{InnerDecimalSchema, Name, RecordSchema, UuidSchema};
use millrace_expr::{Layout, Value};
use serde_json::Value as Json;

use super::{Field, Meaning, Node, NodeId, Record, reader};
use crate::coerce;
use crate::outline::Time;

/// The nodes and the root of the first text. The others are its references.
pub(super) fn compile(texts: &[String]) -> Result<(Vec<Node>, NodeId), String> {
    let lenient = texts.iter().map(|text| {
        let mut json: Json = serde_json::from_str(text).map_err(|error| error.to_string())?;
        hide_defaults(&mut json);
        Ok(json.to_string())
    });
    let (parsed, imported) = parse_texts(&lenient.collect::<Result<Vec<_>, String>>()?)?;
    let mut compiler = Compiler::default();
    for schema in &imported {
        compiler.add(schema);
    }
    let root = compiler.add(&parsed);
    Ok((compiler.finish()?, root))
}

pub(super) fn parse_texts(texts: &[String]) -> Result<(apache_avro::Schema, Vec<apache_avro::Schema>), String> {
    apache_avro::Schema::parse_str_with_list(&texts[0], &texts[1..]).map_err(|error| error.to_string())
}

const HIDDEN_DEFAULT: &str = "millrace.default";

/// Registries hold schemas with defaults that do not fit their fields, which the parser refuses. Their records can be
/// read all the same, so defaults go past it under another name, and one that does not fit counts as none.
fn hide_defaults(schema: &mut Json) {
    match schema {
        Json::Array(parts) => parts.iter_mut().for_each(hide_defaults),
        Json::Object(members) => {
            let fields = members.get_mut("fields").and_then(Json::as_array_mut).into_iter().flatten();
            for field in fields.filter_map(Json::as_object_mut) {
                if let Some(default) = field.remove("default") {
                    field.insert(HIDDEN_DEFAULT.to_owned(), default);
                }
            }
            let inner =
                members.iter_mut().filter(|(name, _)| matches!(name.as_str(), "type" | "fields" | "items" | "values"));
            inner.for_each(|(_, part)| hide_defaults(part));
        }
        _ => {}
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
            self.defaults.extend(field.custom_attributes.get(HIDDEN_DEFAULT).map(|default| (id, index, default)));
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
