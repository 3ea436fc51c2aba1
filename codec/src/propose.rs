//! Writes a schema for values of a known shape, for a person to look over and give to a sink.

use std::collections::{BTreeSet, HashSet};
use std::fmt::Write;

use millrace_expr::{Field, Knowledge, MapShape, Rest, Shape};
use serde_json::{Map, Value as Json, json};

use crate::SchemaType;

/// The text of a schema that holds values of `shape`, with `name` for its record.
///
/// Avro and Protobuf have no type for "anything", so what is unknown is proposed as an optional string.
pub fn propose_schema(schema_type: SchemaType, name: &str, shape: &Shape) -> String {
    let (shape, mut names) = (shape.without_null(), Names::default());
    match schema_type {
        SchemaType::Avro => format!("{:#}", avro(&shape, name, &mut names)),
        SchemaType::Protobuf => {
            let mut file = ProtoFile { names, ..ProtoFile::default() };
            let wrapped = Shape::map([("value", Field::new(shape.clone(), Knowledge::Declared))], Rest::Absent);
            file.message(&as_record(&shape).or_else(|| as_record(&wrapped)).unwrap_or_else(no_fields), name);
            let imports: String = file.imports.iter().map(|path| format!("import \"{path}\";\n\n")).collect();
            format!("syntax = \"proto3\";\n\n{imports}{}", file.messages.join("\n"))
        }
        SchemaType::Json => {
            let mut schema =
                json!({ "$schema": "http://json-schema.org/draft-07/schema#", "title": names.fresh(name) });
            if let (Json::Object(head), Json::Object(rest)) = (&mut schema, json_schema(&shape)) {
                head.extend(rest);
            }
            format!("{schema:#}")
        }
    }
}

fn no_fields() -> MapShape {
    MapShape { fields: Default::default(), rest: Rest::Absent }
}

/// The fields of a shape that is best written as a record: one whose names are known, and allowed in a schema.
fn as_record(shape: &Shape) -> Option<MapShape> {
    let is_name = |name: &str| {
        !name.is_empty()
            && !name.starts_with(|first: char| first.is_ascii_digit())
            && name.chars().all(|character| character.is_ascii_alphanumeric() || character == '_')
    };
    match shape {
        Shape::Map(map) if !map.fields.is_empty() && map.fields.keys().all(|name| is_name(name)) => {
            Some((**map).clone())
        }
        Shape::Windowed(key) => as_record(&crate::outline::windowed_as_map(key)),
        _ => None,
    }
}

/// A field seen both as `2` and as `2.5` is a double.
fn kinds(shape: &Shape) -> Vec<&Shape> {
    let all = shape.alternatives();
    let is_absorbed = |kind: &Shape| match kind {
        Shape::Int => all.contains(&Shape::Double) || all.contains(&Shape::Decimal),
        Shape::Float => all.contains(&Shape::Double),
        Shape::Char | Shape::Uuid => all.contains(&Shape::Str),
        Shape::Set(_) => all.iter().any(|other| matches!(other, Shape::List(_))),
        _ => *kind == Shape::Null,
    };
    all.iter().filter(|kind| !is_absorbed(kind)).collect()
}

fn member_of(shape: &Shape) -> Shape {
    match shape {
        Shape::Map(map) => map.member(),
        Shape::Entry(entry) => entry.1.clone(),
        _ => Shape::Unknown,
    }
}

/// The names of records, each used once.
#[derive(Default)]
struct Names(HashSet<String>);

impl Names {
    fn fresh(&mut self, hint: &str) -> String {
        let words = hint.split(|character: char| !character.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        let name: String = words.map(|word| word[..1].to_uppercase() + &word[1..]).collect();
        let name = if name.starts_with(char::is_alphabetic) { name } else { format!("Record{name}") };
        let mut candidates = (1..).map(|count| if count == 1 { name.clone() } else { format!("{name}{count}") });
        candidates.find(|candidate| self.0.insert(candidate.clone())).unwrap_or_default()
    }
}

fn avro(shape: &Shape, name: &str, names: &mut Names) -> Json {
    let kinds = kinds(shape);
    let is_nullable = shape.is_optional() || shape.is_unknown();
    let mut branches: Vec<Json> = is_nullable.then(|| json!("null")).into_iter().collect();
    branches.extend(kinds.iter().map(|kind| avro_branch(kind, name, names)));
    if kinds.is_empty() {
        branches.push(json!("string"));
    }
    if branches.len() == 1 { branches.remove(0) } else { branches.into() }
}

fn avro_branch(shape: &Shape, name: &str, names: &mut Names) -> Json {
    if let Some(record) = as_record(shape) {
        let name = names.fresh(name);
        let fields = record.fields.iter().map(|(name, field)| {
            let mut json = json!({ "name": name.as_str(), "type": avro(&field.shape, name, names) });
            if json["type"][0] == "null" {
                json["default"] = Json::Null;
            }
            json
        });
        return json!({ "type": "record", "name": name, "fields": fields.collect::<Vec<_>>() });
    }
    match shape {
        Shape::Bool => json!("boolean"),
        Shape::Int => json!("long"),
        Shape::Float => json!("float"),
        Shape::Double => json!("double"),
        Shape::Decimal => json!({ "type": "bytes", "logicalType": "decimal", "precision": 38, "scale": 9 }),
        Shape::Bytes => json!("bytes"),
        Shape::Uuid => json!({ "type": "string", "logicalType": "uuid" }),
        Shape::List(item) | Shape::Set(item) => json!({ "type": "array", "items": avro(item, name, names) }),
        Shape::Map(_) | Shape::Entry(_) => json!({ "type": "map", "values": avro(&member_of(shape), name, names) }),
        _ => json!("string"),
    }
}

fn json_schema(shape: &Shape) -> Json {
    let branch = |kind: &Shape| match kind {
        Shape::Unknown => json!({}),
        Shape::Bool => json!({ "type": "boolean" }),
        Shape::Int => json!({ "type": "integer" }),
        Shape::Float | Shape::Double | Shape::Decimal => json!({ "type": "number" }),
        Shape::List(item) | Shape::Set(item) => json!({ "type": "array", "items": json_schema(item) }),
        Shape::Windowed(key) => json_schema(&crate::outline::windowed_as_map(key)),
        Shape::Entry(_) => json!({ "type": "object" }),
        Shape::Map(map) => {
            let properties = map.fields.iter().map(|(name, field)| (name.to_string(), json_schema(&field.shape)));
            let required =
                map.fields.iter().filter(|(_, field)| !field.shape.is_optional() && !field.shape.is_unknown());
            json!({
                "type": "object",
                "properties": properties.collect::<Map<_, _>>(),
                "required": required.map(|(name, _)| name.as_str()).collect::<Vec<_>>(),
                "additionalProperties": if let Rest::Any(member) = &map.rest { json_schema(member) } else { json!(false) },
            })
        }
        _ => json!({ "type": "string" }),
    };
    let mut branches: Vec<Json> = kinds(shape).into_iter().map(branch).collect();
    match branches.len() {
        0 => json!({}),
        1 if !shape.is_optional() => branches.remove(0),
        _ => {
            json!({ "anyOf": branches.into_iter().chain(shape.is_optional().then(|| json!({ "type": "null" }))).collect::<Vec<_>>() })
        }
    }
}

#[derive(Default)]
struct ProtoFile {
    names: Names,
    imports: BTreeSet<&'static str>,
    messages: Vec<String>,
}

impl ProtoFile {
    /// Adds the message before those that it uses, so that the first one is the record's. Gives its name.
    fn message(&mut self, record: &MapShape, name: &str) -> String {
        let (name, place) = (self.names.fresh(name), self.messages.len());
        self.messages.push(String::new());
        let mut text = format!("message {name} {{\n");
        for ((field_name, field), number) in record.fields.iter().zip(1..) {
            let declared = match kinds(&field.shape)[..] {
                [Shape::List(item) | Shape::Set(item)] => format!("repeated {}", self.item(item, field_name)),
                [map @ (Shape::Map(_) | Shape::Entry(_))] if as_record(map).is_none() => {
                    format!("map<string, {}>", self.item(&member_of(map), field_name))
                }
                [] | [Shape::Unknown] => "optional string".to_owned(),
                _ if field.shape.is_optional() => {
                    format!("optional {}", self.item(&field.shape.without_null(), field_name))
                }
                _ => self.item(&field.shape, field_name),
            };
            let _ = writeln!(text, "  {declared} {field_name} = {number};");
        }
        self.messages[place] = text + "}\n";
        name
    }

    fn item(&mut self, shape: &Shape, name: &str) -> String {
        let mut imported = |path, name: &str| {
            self.imports.insert(path);
            name.to_owned()
        };
        match kinds(shape)[..] {
            _ if shape.is_optional() => imported("google/protobuf/struct.proto", "google.protobuf.Value"),
            [Shape::Bool] => "bool".to_owned(),
            [Shape::Int] => "int64".to_owned(),
            [Shape::Float] => "float".to_owned(),
            [Shape::Double] => "double".to_owned(),
            [Shape::Bytes] => "bytes".to_owned(),
            [] | [Shape::Str | Shape::Char | Shape::Uuid] => "string".to_owned(),
            [Shape::Decimal] => imported("confluent/type/decimal.proto", "confluent.type.Decimal"),
            [kind] if let Some(record) = as_record(kind) => self.message(&record, name),
            _ => imported("google/protobuf/struct.proto", "google.protobuf.Value"),
        }
    }
}
