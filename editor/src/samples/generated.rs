//! A made-up record for a source that has no real one. It keeps the preview flowing, and proves nothing.

use millrace_codec::{Format, Primitive, plain};
use millrace_engine::Message;
use millrace_expr::Value;
use millrace_topology::{FormatUse, Node, Source};
use serde_json::{Value as Json, json};

use super::{Fed, Provenance, topic_of};
use crate::outside::Facts;
use crate::{Hint, SampleOrigin};

/// Its origin, how it was made, and the record.
pub fn sample(
    node: &Node,
    source: &Source,
    facts: &Facts,
    hint: Option<&Hint>,
) -> (SampleOrigin, &'static str, Option<Fed>) {
    let [key, value] = &node.topic_formats()[..] else { unreachable!("a source has a format for each side") };
    let no_hint = Hint::default();
    let hint = hint.unwrap_or(&no_hint);
    let bytes = |used: &FormatUse<'_>, hinted: &Json| {
        let declared = facts.schema(used).map(|description| description.sample.clone());
        let hinted = Some(hinted).filter(|json| !json.is_null()).map(Value::from);
        let row = declared.or(hinted).unwrap_or_else(|| Value::from(&primitive(used.format)));
        let is_change_event = matches!(used.format, Format::Debezium(_)) && used.field == value.field;
        let whole = if is_change_event { Value::map([("op", Value::str("r")), ("after", row)]) } else { row };
        plain::to_bytes(used.format, &whole).ok()
    };
    let record = bytes(key, &hint.key).zip(bytes(value, &hint.value)).map(|(key, value)| Fed {
        topic: topic_of(node, source),
        message: Message { key, value, timestamp: 0, headers: Default::default() },
        provenance: Provenance::Generated,
    });
    match facts.schema(value) {
        Some(_) => (SampleOrigin::Schema, "generated from the schema", record),
        None if hint.value.is_null() => (SampleOrigin::Primitive, "a placeholder for its format", record),
        None => (SampleOrigin::Primitive, "made from the hint", record),
    }
}

fn primitive(format: &Format) -> Json {
    match format {
        Format::Primitive(primitive) => match primitive {
            Primitive::String => json!("sample"),
            Primitive::Bytes => json!("c2FtcGxl"),
            Primitive::Short | Primitive::Int | Primitive::Long => json!(1),
            Primitive::Float | Primitive::Double => json!(1.5),
            Primitive::Boolean => json!(true),
            Primitive::Uuid => json!("00000000-0000-4000-8000-000000000001"),
            Primitive::Void => Json::Null,
        },
        Format::Windowed(options) => {
            json!({"key": primitive(&options.inner), "window": {"start": 0, "end": options.end_of(0)}})
        }
        _ => json!({}),
    }
}
