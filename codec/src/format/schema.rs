//! The part of the topology's published JSON Schema that describes formats.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Map, Value as Json, json};

use super::parse::option_names;
use super::{FORMATS, Format};

impl JsonSchema for Format {
    fn schema_name() -> Cow<'static, str> {
        "Format".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let options = option_schemas(generator);
        let mut forms = vec![json!({ "type": "string", "enum": FORMATS.map(|(name, _)| name) })];
        for (name, description) in FORMATS {
            let mut properties = Map::from_iter([("type".to_owned(), json!({ "const": name }))]);
            properties.extend(option_names(name).iter().map(|&option| (option.to_owned(), options[option].clone())));
            forms.push(json!({
                "description": description,
                "type": "object",
                "properties": properties,
                "required": ["type"],
                "additionalProperties": false,
            }));
        }
        json_schema!({ "description": "A format's name, or an object with `type` and options", "anyOf": forms })
    }
}

fn option_schemas(generator: &mut SchemaGenerator) -> Json {
    json!({
        "subject": { "type": "string", "description": "The registry subject; `{topic}-key` or `{topic}-value` by default" },
        "version": {
            "anyOf": [{ "type": "integer", "minimum": 1 }, { "const": "latest" }],
            "description": "The subject's version; the latest by default",
        },
        "schema": { "type": ["string", "object", "array"], "description": "A schema given inline, which a sink registers" },
        "references": {
            "type": "array",
            "description": "Registered schemas that the inline one uses",
            "items": {
                "type": "object",
                "properties": {
                    "name": { "type": "string" },
                    "subject": { "type": "string" },
                    "version": { "type": "integer" },
                },
                "required": ["name", "subject", "version"],
            },
        },
        "message": { "type": "string", "description": "The Protobuf message or Avro record; the schema's first by default" },
        "subjectStrategy": { "enum": ["topic", "record", "topicRecord"], "description": "How the subject is named" },
        "schemaId": { "enum": ["prefix", "header"], "description": "Where a sink puts the schema's id" },
        "inner": generator.subschema_for::<Format>(),
        "size": { "type": ["integer", "string"], "description": "The windows' length, by which a source knows their ends" },
        "session": { "type": "boolean", "description": "Whether the windows are sessions" },
    })
}
