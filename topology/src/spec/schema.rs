//! The published JSON Schema. Members that begin with `x-` are for the console.

use millrace_codec::Format;
use schemars::SchemaGenerator;
use serde_json::{Map, Value as Json, json};

use super::{COMMON_FIELDS, DOCUMENT, Field, OPERATORS, Operator, Type};
use crate::limits::{MAX_DURATION_MS, MAX_ENTRIES, MAX_ID_CHARS, MAX_NAME_CHARS, MAX_NODES};

pub fn json_schema() -> Json {
    let mut generator = SchemaGenerator::default();
    generator.subschema_for::<Format>();
    let mut definitions = generator.take_definitions(true);
    definitions.extend(OPERATORS.iter().map(|operator| (operator.name.to_owned(), operator_schema(operator))));
    let head = json!({ "$schema": "https://json-schema.org/draft/2020-12/schema", "title": "Millrace topology" });
    merged(merged(head, object(DOCUMENT)), json!({ "$defs": definitions }))
}

fn operator_schema(operator: &Operator) -> Json {
    let (identity, notes) = COMMON_FIELDS.split_at(2);
    let mut schema = object(&[identity, operator.from().as_slice(), operator.fields, notes].concat());
    schema["properties"]["op"] = json!({ "const": operator.name });
    let named_outputs = match operator.name {
        "split" => json!({ "x-branches": "branches" }),
        "count" | "reduce" | "aggregate" | "cogroup" | "join" | "process" => json!({ "x-late": true }),
        _ => json!({}),
    };
    let inputs = &operator.inputs;
    let about = json!({
        "title": operator.name,
        "description": operator.summary,
        "x-group": operator.group,
        "x-inputs": { "min": inputs.min, "max": inputs.max, "kinds": inputs.kinds },
        "x-gives": operator.gives,
    });
    merged(merged(about, named_outputs), schema)
}

fn object(fields: &[Field]) -> Json {
    let properties: Map<_, _> = fields.iter().map(|field| (field.name.to_owned(), field_schema(field))).collect();
    let required: Vec<_> = fields.iter().filter(|field| field.required).map(|field| field.name).collect();
    json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
}

fn field_schema(field: &Field) -> Json {
    let mut schema = merged(json!({ "description": field.doc }), type_schema(field.ty));
    if let Some(default) = field.default {
        schema["default"] = serde_json::from_str(default).expect("a default is JSON");
    }
    schema
}

fn type_schema(ty: Type) -> Json {
    let name = |widget: &str, pattern: &str, max: usize| json!({ "type": "string", "pattern": pattern, "maxLength": max, "x-widget": widget });
    let duration = |types: &[&str], min: i64| json!({ "type": types, "minimum": min, "maximum": MAX_DURATION_MS, "x-widget": "duration" });
    let time = ["integer", "string"];
    match ty {
        Type::Any => json!({}),
        Type::Text => json!({ "type": "string" }),
        Type::Boolean => json!({ "type": "boolean" }),
        Type::Integer { min, max } => json!({ "type": "integer", "minimum": min, "maximum": max }),
        Type::Percent => json!({ "type": "number", "exclusiveMinimum": 0, "maximum": 100 }),
        Type::Choice(names) => json!({ "type": "string", "enum": names }),
        Type::Expression(sees, _) => json!({ "type": "string", "x-widget": "expression", "x-sees": sees.names() }),
        Type::FunctionBody => json!({ "type": "string", "x-widget": "expression", "x-sees": [] }),
        Type::Duration => duration(&time, 0),
        Type::PositiveDuration => duration(&time, 1),
        Type::DurationOrNull => duration(&["integer", "string", "null"], 0),
        Type::DurationOr(word) => merged(duration(&time, 0), json!({ "examples": [word, "10s"] })),
        Type::StartFrom => merged(duration(&time, 0), json!({ "examples": ["earliest", "latest", "1h"] })),
        Type::Zone => json!({ "type": "string", "examples": ["UTC", "Europe/Berlin"] }),
        Type::TopologyName => name("name", "^[A-Za-z0-9_][A-Za-z0-9._-]*$", MAX_NAME_CHARS),
        Type::Id => name("name", "^[A-Za-z0-9_-]+$", MAX_ID_CHARS),
        Type::Identifier => name("name", "^[A-Za-z_][A-Za-z0-9_]*$", MAX_ID_CHARS),
        Type::Topic => name("topic", "^[A-Za-z0-9._-]+$", 249),
        Type::Pattern => json!({ "type": "string" }),
        Type::OutputName => json!({ "type": "string", "x-widget": "input" }),
        Type::Format(..) | Type::DeclaredFormat => json!({ "$ref": "#/$defs/Format", "x-widget": "format" }),
        Type::OneOrMore(item) => {
            let one = type_schema(*item);
            let more = json!({ "type": "array", "items": one, "minItems": 1, "maxItems": MAX_ENTRIES });
            json!({ "x-widget": one["x-widget"], "anyOf": [one, more] })
        }
        Type::List(item) => json!({ "type": "array", "items": type_schema(*item), "maxItems": MAX_ENTRIES }),
        Type::Map(item) => {
            json!({ "type": "object", "additionalProperties": type_schema(*item), "maxProperties": MAX_ENTRIES })
        }
        Type::Object(fields) => object(fields),
        Type::Tagged { tag, variants } => {
            let forms = variants.iter().map(|variant| {
                let mut form = object(&[&[super::required(tag, Type::Text, "")], variant.fields].concat());
                form["properties"][tag] = json!({ "const": variant.name });
                merged(json!({ "title": variant.name, "description": variant.doc }), form)
            });
            json!({ "x-tag": tag, "oneOf": forms.collect::<Vec<_>>() })
        }
        Type::Nodes => {
            let forms: Vec<_> = OPERATORS.iter().map(|op| json!({ "$ref": format!("#/$defs/{}", op.name) })).collect();
            json!({ "type": "array", "minItems": 1, "maxItems": MAX_NODES, "items": { "x-tag": "op", "oneOf": forms } })
        }
    }
}

fn merged(mut first: Json, second: Json) -> Json {
    if let (Some(members), Json::Object(more)) = (first.as_object_mut(), second) {
        members.extend(more);
    }
    first
}
