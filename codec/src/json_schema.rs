//! JSON Schema. A payload is plain JSON; `boon` checks what a sink writes.

use std::collections::HashMap;

use boon::{Compiler, Draft, ErrorKind, InstanceToken, SchemaIndex, Schemas, UrlLoader, ValidationError};
use millrace_expr::{Map, Value, json};
use reqwest::Url;
use serde_json::Value as Json;

use crate::coerce;
use crate::error::Flaw;
use crate::outline::{Member, Outline, Part, PartId, Record};
use crate::schema::Import;

/// Where the schema pretends to be, so that relative references have something to start from.
const ROOT: &str = "https://registry.invalid/schema.json";
/// How far the outline follows references, which the limit on JSON's nesting does not bound.
const MAX_OUTLINE_DEPTH: usize = 100;

pub(crate) struct Schema {
    validators: Schemas,
    validator: SchemaIndex,
    pub title: Option<String>,
    pub outline: Outline,
    has_defaults: bool,
}

/// The schemas that references name. Nothing else is ever loaded, from a file or from the network.
#[derive(Clone)]
struct Imported(Vec<(String, Json)>);

impl Imported {
    fn find(&self, target: &str) -> Option<&Json> {
        let ends_with =
            |name: &str| target.strip_suffix(name.trim_start_matches("./")).is_some_and(|start| start.ends_with('/'));
        let exact = self.0.iter().find(|(name, schema)| name == target || schema["$id"] == target);
        exact
            .or_else(|| self.0.iter().filter(|(name, _)| ends_with(name)).max_by_key(|(name, _)| name.len()))
            .map(|it| &it.1)
    }
}

impl UrlLoader for Imported {
    fn load(&self, url: &str) -> Result<Json, Box<dyn std::error::Error>> {
        Ok(self.find(url).ok_or("it is not among the schema's references")?.clone())
    }
}

impl Schema {
    pub(crate) fn parse(text: &str, imports: &[Import]) -> Result<Schema, String> {
        let parse = |text: &str| {
            serde_json::from_str::<Json>(text.trim_start_matches('\u{FEFF}')).map_err(|error| error.to_string())
        };
        let root = parse(text)?;
        let imported = imports.iter().map(|import| Ok((import.name.clone(), parse(&import.text)?)));
        let imported = Imported(imported.collect::<Result<_, String>>()?);

        let (mut compiler, mut validators) = (Compiler::new(), Schemas::new());
        compiler.set_default_draft(Draft::V7);
        compiler.use_loader(Box::new(imported.clone()));
        let explain = |error: boon::CompileError| format!("{error:#}").replace(ROOT, "schema").replace('\n', " ");
        compiler.add_resource(ROOT, root.clone()).map_err(explain)?;
        let validator = compiler.compile(ROOT, &mut validators).map_err(explain)?;

        let outline = Outline { parts: vec![Part::Any], root: ANY, is_json: true };
        let mut outliner = Outliner { imported: &imported, outline, seen: HashMap::new() };
        outliner.outline.root = outliner.part(&root, &root, 0);
        let outline = outliner.outline;
        let has_default =
            |part: &Part| matches!(part, Part::Record(it) if it.members.iter().any(|member| member.default.is_some()));
        let has_defaults = outline.parts.iter().any(has_default);
        Ok(Schema { validators, validator, title: root["title"].as_str().map(str::to_owned), outline, has_defaults })
    }

    pub(crate) fn write(&self, value: &Value, out: &mut Vec<u8>) -> Result<(), Flaw> {
        let start = out.len();
        let filled = self.has_defaults.then(|| self.with_defaults(self.outline.root, value, 0));
        json::write(filled.as_ref().unwrap_or(value), out)?;
        let written = serde_json::from_slice(&out[start..])
            .map_err(|error| Flaw::new(format!("it cannot be checked: {error}")))?;
        self.validators.validate(&written, self.validator).map_err(|error| flaw_of(&error))
    }

    fn with_defaults(&self, id: PartId, value: &Value, hops: usize) -> Value {
        let parts = &self.outline.parts;
        match (&parts[id], value) {
            (Part::List(item), Value::List(items) | Value::Set(items)) => {
                Value::list(items.iter().map(|value| self.with_defaults(*item, value, 0)))
            }
            (Part::Record(record), Value::Map(map)) => {
                let part_of = |key: &Value| record.members.iter().find(|it| it.name == key.to_text()).map(|it| it.part);
                let given = map.iter().map(|(key, value)| {
                    (key.clone(), self.with_defaults(part_of(key).or(record.rest).unwrap_or(ANY), value, 0))
                });
                let absent = record.members.iter().filter(|member| map.layout().slot(&member.name).is_none());
                let defaults = absent.filter_map(|member| Some(((&member.name).into(), member.default.clone()?)));
                given.chain(defaults).collect::<Map>().into()
            }
            // With several objects to choose from, a default could change which one the value is.
            (Part::Union(branches), Value::Map(_) | Value::List(_)) if hops < MAX_OUTLINE_DEPTH => {
                let mut nested = branches
                    .iter()
                    .filter(|it| matches!(parts[**it], Part::Record(_) | Part::List(_) | Part::Union(_)));
                match (nested.next(), nested.next()) {
                    (Some(only), None) => self.with_defaults(*only, value, hops + 1),
                    _ => value.clone(),
                }
            }
            _ => value.clone(),
        }
    }
}

/// The deepest cause, which in a union is the branch that came closest.
fn flaw_of(error: &ValidationError<'_, '_>) -> Flaw {
    fn deepest<'e, 's, 'v>(error: &'e ValidationError<'s, 'v>) -> &'e ValidationError<'s, 'v> {
        let depth = |cause: &&ValidationError| {
            (cause.instance_location.tokens.len(), !matches!(cause.kind, ErrorKind::Type { .. }))
        };
        error.causes.iter().rev().map(deepest).max_by_key(depth).unwrap_or(error)
    }
    let cause = deepest(error);
    let flaw = match &cause.kind {
        ErrorKind::Required { want } if !want.is_empty() => coerce::missing_field(want[0]),
        kind => Flaw::new(kind.to_string().chars().take(300).collect::<String>()),
    };
    cause.instance_location.tokens.iter().rev().fold(flaw, |flaw, token| match token {
        InstanceToken::Prop(name) => flaw.in_field(name),
        InstanceToken::Item(index) => flaw.in_item(index),
    })
}

const ANY: PartId = 0;

/// Follows the keywords that tell a value's type. It leaves out the others, which only narrow it.
struct Outliner<'a> {
    imported: &'a Imported,
    outline: Outline,
    /// By the address of a schema's JSON.
    seen: HashMap<*const Json, PartId>,
}

impl<'a> Outliner<'a> {
    fn part(&mut self, document: &'a Json, schema: &'a Json, depth: usize) -> PartId {
        if let Some(&id) = self.seen.get(&std::ptr::from_ref(schema)) {
            return id;
        }
        if !schema.is_object() || depth > MAX_OUTLINE_DEPTH {
            return ANY;
        }
        let id = self.outline.add(Part::Any);
        self.seen.insert(schema, id);
        self.outline.parts[id] = self.describe(document, schema, depth + 1);
        id
    }

    fn describe(&mut self, document: &'a Json, schema: &'a Json, depth: usize) -> Part {
        let all = |keyword: &str| schema[keyword].as_array();
        if let Some(reference) = schema["$ref"].as_str() {
            let target = self.resolve(document, reference);
            return target
                .map_or(Part::Any, |(document, schema)| Part::Union(vec![self.part(document, schema, depth)]));
        }
        if let Some(values) = all("enum").map(Vec::as_slice).or(schema.get("const").map(std::slice::from_ref)) {
            return Part::OneOf(values.iter().map(Value::from).collect());
        }
        let is_object = schema.get("properties").is_some() || all("allOf").is_some_and(|all| all.len() > 1);
        match (&schema["type"], all("oneOf").or(all("anyOf")).or(all("allOf"))) {
            (Json::String(name), _) => self.of_type(name, document, schema, depth),
            (Json::Array(names), _) => {
                let parts: Vec<_> = names
                    .iter()
                    .map(|name| self.of_type(name.as_str().unwrap_or(""), document, schema, depth))
                    .collect();
                Part::Union(parts.into_iter().map(|part| self.outline.add(part)).collect())
            }
            _ if is_object => Some(self.record(document, schema, depth))
                .filter(|it| !it.members.is_empty())
                .map_or(Part::Any, Part::Record),
            (_, Some(branches)) => {
                Part::Union(branches.iter().map(|branch| self.part(document, branch, depth)).collect())
            }
            _ => Part::Any,
        }
    }

    fn resolve(&self, document: &'a Json, reference: &str) -> Option<(&'a Json, &'a Json)> {
        let (target, pointer) = reference.split_once('#').unwrap_or((reference, ""));
        let document = match target {
            "" => document,
            _ => self
                .imported
                .find(target)
                .or_else(|| self.imported.find(Url::parse(ROOT).ok()?.join(target).ok()?.as_str()))?,
        };
        Some((document, document.pointer(&percent_encoding::percent_decode_str(pointer).decode_utf8_lossy())?))
    }

    fn of_type(&mut self, name: &str, document: &'a Json, schema: &'a Json, depth: usize) -> Part {
        match name {
            "null" => Part::Null,
            "boolean" => Part::Bool,
            "integer" => Part::Int,
            "number" => Part::Number,
            "string" if schema["format"] == "date-time" => Part::OneOf(vec!["2025-01-01T12:00:00Z".into()]),
            "string" => Part::Str,
            "array" if schema.get("prefixItems").is_none() => Part::List(self.part(document, &schema["items"], depth)),
            "array" => Part::List(ANY),
            "object" => Part::Record(self.record(document, schema, depth)),
            _ => Part::Any,
        }
    }

    fn record(&mut self, document: &'a Json, schema: &'a Json, depth: usize) -> Record {
        let is_required = |name: &str| schema["required"].as_array().is_some_and(|all| all.iter().any(|it| it == name));
        let mut members: Vec<Member> = Vec::new();
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            members.push(Member {
                required: is_required(name),
                default: property.get("default").map(Value::from),
                documentation: property["description"].as_str().map(str::to_owned),
                ..Member::required(name, self.part(document, property, depth))
            });
        }
        for base in schema["allOf"].as_array().into_iter().flatten() {
            let mut id = self.part(document, base, depth);
            if let Part::Union(reference) = &self.outline.parts[id]
                && let [target] = reference[..]
            {
                id = target;
            }
            let Part::Record(base) = &self.outline.parts[id] else { continue };
            let inherited: Vec<_> =
                base.members.iter().filter(|it| members.iter().all(|own| own.name != it.name)).cloned().collect();
            members.extend(inherited);
        }
        let rest = match &schema["additionalProperties"] {
            _ if schema.get("patternProperties").is_some() => Some(ANY),
            Json::Bool(false) => None,
            others => Some(self.part(document, others, depth)),
        };
        Record { members, is_closed: false, rest, is_timestamp: false }
    }
}
