//! Reads a format from a topology, reporting every problem with its place.

use serde::Deserialize;
use serde_json::{Map, Value as Json};

use super::{FORMATS, Format, SchemaIdPlace, SchemaOptions, SchemaType, SubjectStrategy, WindowedOptions};
use crate::Primitive;

/// Something wrong in the JSON of a format.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FormatProblem {
    /// A JSON pointer from the format itself: empty, or such as `/inner/type`.
    pub pointer: String,
    pub message: String,
    /// The closest known name, when an unknown one was given.
    pub suggestion: Option<String>,
}

/// The options that the format of this name takes.
pub(super) fn option_names(format: &str) -> &'static [&'static str] {
    match format {
        "json" => &["subject", "version"],
        "avro" | "protobuf" | "jsonSchema" => {
            &["subject", "version", "schema", "references", "message", "subjectStrategy", "schemaId"]
        }
        "connectJson" => &["schema"],
        "windowed" => &["inner", "size", "session"],
        "debezium" => &["inner"],
        _ => &[],
    }
}

impl Format {
    /// Reads a format's name, or an object with `type` and options.
    pub fn parse(json: &Json) -> Result<Format, Vec<FormatProblem>> {
        let mut problems = Vec::new();
        match parse_at(json, "", &mut problems) {
            Some(format) if problems.is_empty() => Ok(format),
            _ => Err(problems),
        }
    }
}

fn parse_at(json: &Json, pointer: &str, problems: &mut Vec<FormatProblem>) -> Option<Format> {
    let none = Map::new();
    let mut options = Options { members: json.as_object().unwrap_or(&none), pointer, problems };
    let (name, name_at) = if json.is_object() { (&json["type"], Some("type")) } else { (json, None) };
    let names = FORMATS.map(|(name, _)| name);
    let Some(name) = name.as_str() else {
        let message = format!("a format is a name, or an object whose `type` is one: {}", names.join(", "));
        options.refuse(None, message);
        return None;
    };
    let format = match name {
        _ if let Some(primitive) = Primitive::named(name) => Format::Primitive(primitive),
        "json" => Format::Json(Some(options.schema()).filter(|options| **options != SchemaOptions::default())),
        "connectJson" => Format::ConnectJson(options.connect_schema()),
        "avro" => Format::Registry(SchemaType::Avro, options.schema()),
        "protobuf" => Format::Registry(SchemaType::Protobuf, options.schema()),
        "jsonSchema" => Format::Registry(SchemaType::Json, options.schema()),
        "windowed" => Format::Windowed(Box::new(options.windowed())),
        "debezium" => Format::Debezium(Box::new(options.debezium_inner())),
        _ => {
            options.unknown(name_at, "format", name, &names);
            return None;
        }
    };
    let known = option_names(name);
    for member in options.members.keys().filter(|member| *member != "type" && !known.contains(&member.as_str())) {
        options.unknown(Some(member), &format!("`{name}` option"), member, known);
    }
    Some(format)
}

struct Options<'a> {
    members: &'a Map<String, Json>,
    pointer: &'a str,
    problems: &'a mut Vec<FormatProblem>,
}

impl<'a> Options<'a> {
    fn pointer_to(&self, member: Option<&str>) -> String {
        let step = member.map(|member| format!("/{}", member.replace('~', "~0").replace('/', "~1")));
        format!("{}{}", self.pointer, step.unwrap_or_default())
    }

    fn refuse(&mut self, member: Option<&str>, message: String) {
        self.problems.push(FormatProblem { pointer: self.pointer_to(member), message, suggestion: None });
    }

    fn unknown(&mut self, member: Option<&str>, what: &str, name: &str, known: &[&str]) {
        let closest = millrace_expr::closest(name, known.iter().copied());
        let way_out = match closest {
            Some(closest) => format!("did you mean `{closest}`?"),
            None if known.is_empty() => "this format takes none".to_owned(),
            None => format!("use one of {}", known.join(", ")),
        };
        self.problems.push(FormatProblem {
            pointer: self.pointer_to(member),
            message: format!("unknown {what} `{name}`; {way_out}"),
            suggestion: closest.map(str::to_owned),
        });
    }

    fn get<T>(&mut self, member: &str, expected: &str, read: impl FnOnce(&'a Json) -> Option<T>) -> Option<T> {
        let value = read(self.members.get(member).filter(|value| !value.is_null())?);
        if value.is_none() {
            self.refuse(Some(member), format!("`{member}` must be {expected}"));
        }
        value
    }

    fn name(&mut self, member: &str) -> Option<String> {
        self.get(member, "a name, as text", |json| json.as_str().filter(|text| !text.is_empty()).map(str::to_owned))
    }

    fn choice<T: Copy + Default>(&mut self, member: &str, choices: &[(&str, T)]) -> T {
        let Some(name) = self.name(member) else { return T::default() };
        let found = choices.iter().find(|(choice, _)| *choice == name);
        if found.is_none() {
            let names: Vec<_> = choices.iter().map(|(choice, _)| *choice).collect();
            self.unknown(Some(member), &format!("`{member}`"), &name, &names);
        }
        found.map(|(_, value)| *value).unwrap_or_default()
    }

    fn schema_text(&mut self) -> Option<String> {
        self.get("schema", "a schema, as text or as JSON", |json| match json {
            Json::String(text) => Some(text.clone()),
            Json::Object(_) | Json::Array(_) => Some(json.to_string()),
            _ => None,
        })
    }

    fn connect_schema(&mut self) -> Option<String> {
        let text = self.schema_text()?;
        if let Err(flaw) = crate::connect::Type::parse_text(&text) {
            self.refuse(Some("schema"), format!("this is not a Connect schema: {flaw}"));
        }
        Some(text)
    }

    fn schema(&mut self) -> Box<SchemaOptions> {
        let version = self.get("version", "a number from 1 up, or \"latest\"", |json| match json {
            Json::String(text) if text == "latest" => Some(None),
            _ => json.as_u64().and_then(|number| u32::try_from(number).ok()).filter(|number| *number > 0).map(Some),
        });
        let options = SchemaOptions {
            subject: self.name("subject"),
            version: version.flatten(),
            schema: self.schema_text(),
            references: self
                .get("references", "a list of {\"name\", \"subject\", \"version\"}", |json| Vec::deserialize(json).ok())
                .unwrap_or_default(),
            message: self.name("message"),
            source_topic: None,
            subject_strategy: self.choice(
                "subjectStrategy",
                &[
                    ("topic", SubjectStrategy::Topic),
                    ("record", SubjectStrategy::Record),
                    ("topicRecord", SubjectStrategy::TopicRecord),
                ],
            ),
            schema_id: self.choice("schemaId", &[("prefix", SchemaIdPlace::Prefix), ("header", SchemaIdPlace::Header)]),
        };
        if options.schema.is_some() && options.version.is_some() {
            self.refuse(Some("version"), "give `schema` or `version`, not both: each picks the schema".to_owned());
        }
        if options.subject.is_some() && options.subject_strategy != SubjectStrategy::Topic {
            let message = "give `subject` or `subjectStrategy`, not both: each names the subject";
            self.refuse(Some("subjectStrategy"), message.to_owned());
        }
        if options.schema.is_none() && !options.references.is_empty() {
            self.refuse(Some("references"), "`references` belong to an inline `schema`; give one".to_owned());
        }
        Box::new(options)
    }

    fn inner(&mut self) -> Option<Format> {
        parse_at(self.members.get("inner")?, &self.pointer_to(Some("inner")), self.problems)
    }

    fn windowed(&mut self) -> WindowedOptions {
        let inner = self.inner().unwrap_or(Format::STRING);
        if matches!(inner, Format::Debezium(_)) {
            self.refuse(Some("inner"), "the key inside a window cannot be `debezium`".to_owned());
        }
        let size_ms = self.get("size", "a positive duration, such as 60000 or \"1m\"", |json| {
            let text = || millrace_expr::time::parse_duration(json.as_str()?).ok();
            json.as_i64().or_else(text).filter(|ms| *ms > 0)
        });
        let session = self.get("session", "true or false", Json::as_bool).unwrap_or(false);
        if session && size_ms.is_some() {
            self.refuse(Some("size"), "a session has no fixed `size`; remove it".to_owned());
        }
        WindowedOptions { inner, size_ms, session }
    }

    fn debezium_inner(&mut self) -> Format {
        let inner = self.inner().unwrap_or(Format::ConnectJson(None));
        if !matches!(inner, Format::Json(_) | Format::ConnectJson(_) | Format::Registry(..)) {
            let message =
                format!("Debezium does not write `{inner}`; use connectJson, json, avro, protobuf or jsonSchema");
            self.refuse(Some("inner"), message);
        }
        inner
    }
}
