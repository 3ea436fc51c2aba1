//! The questions that we ask a registry, each of which ends in a prepared schema.

use std::collections::HashSet;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value as Json, json};
use uuid::Uuid;

use super::{Answer, Http, RegistryError};
use crate::schema::{Import, Schema, SchemaText};
use crate::{Reference, SchemaType};

const MAX_REFERENCES: usize = 1_000;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Request {
    /// Ids belong to a context, which the subject tells.
    Id {
        id: u32,
        subject: String,
    },
    Guid(Uuid),
    /// `None` is the latest version.
    Version {
        subject: String,
        version: Option<u32>,
    },
    /// The version of a subject that has this very schema.
    Find {
        subject: String,
        text: SchemaText,
    },
    Register {
        subject: String,
        text: SchemaText,
    },
    /// The schema with its references, if the subject would take it. Nothing is registered.
    Check {
        subject: Option<String>,
        text: SchemaText,
    },
}

/// A prepared schema, and what the registry calls it.
pub(crate) struct Registered {
    /// Unknown for a schema that was only checked.
    pub id: Option<u32>,
    pub guid: Option<Uuid>,
    pub text: SchemaText,
    pub schema: Schema,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SchemaBody {
    id: Option<u32>,
    guid: Option<String>,
    schema_type: Option<SchemaType>,
    schema: String,
    references: Option<Vec<Reference>>,
    #[serde(default)]
    rule_set: Json,
}

#[derive(Deserialize)]
struct IdBody {
    id: u32,
}

#[derive(Deserialize)]
struct CompatibilityBody {
    is_compatible: bool,
    #[serde(default)]
    messages: Vec<String>,
}

impl Request {
    /// Whether a schema, once found for this request, stays the answer.
    pub(super) fn is_permanent(&self) -> bool {
        !matches!(self, Request::Version { version: None, .. } | Request::Check { .. })
    }

    /// Asks the registry. `known` is the previous answer, which is kept if it still holds.
    pub(super) fn send(&self, http: &Http, known: Option<Arc<Registered>>) -> Answer {
        let body: SchemaBody = match self {
            Request::Id { id, subject } => by_id(http, *id, subject)?,
            Request::Guid(guid) => by_guid(http, &guid.to_string())?,
            Request::Version { subject, version } => {
                let version = version.map_or("latest".to_owned(), |version| version.to_string());
                http.call(&["subjects", subject, "versions", &version], &[], None)?
            }
            Request::Find { subject, text } => http.call(&["subjects", subject], &[], Some(&request_body(text)))?,
            Request::Register { subject, text } => register(http, subject, text)?,
            Request::Check { subject, text } => {
                let checked = known.map_or_else(|| prepare(http, None, None, text.clone()), Ok)?;
                subject.iter().try_for_each(|subject| check_compatibility(http, subject, text))?;
                return Ok(checked);
            }
        };
        if let Some(known) = known.filter(|known| known.id.is_some() && known.id == body.id) {
            return Ok(known);
        }
        refuse_rules(&body.rule_set)?;
        let text = SchemaText {
            schema_type: body.schema_type.unwrap_or_default(),
            text: body.schema,
            references: body.references.unwrap_or_default(),
        };
        prepare(http, body.id, body.guid.and_then(|guid| guid.parse().ok()), text)
    }
}

fn request_body(text: &SchemaText) -> Json {
    json!({ "schemaType": text.schema_type, "schema": text.text, "references": text.references })
}

fn by_id(http: &Http, id: u32, subject: &str) -> Result<SchemaBody, RegistryError> {
    let path = ["schemas", "ids", &id.to_string()];
    let body = match http.call(&path, &[("subject", subject)], None) {
        // Under a record strategy the topic's subject does not hold the schema.
        Err(RegistryError::Missing(_)) => http.call(&path, &[], None),
        found => found,
    };
    Ok(SchemaBody { id: Some(id), ..body? })
}

fn by_guid(http: &Http, guid: &str) -> Result<SchemaBody, RegistryError> {
    let body: SchemaBody = http.call(&["schemas", "guids", guid], &[], None)?;
    // Reading needs no number. It only lets a sink that passes the record on give it the usual prefix.
    let ids = || http.call::<Vec<IdBody>>(&["schemas", "guids", guid, "ids"], &[], None).ok();
    Ok(SchemaBody { id: body.id.or_else(|| Some(ids()?.first()?.id)), guid: Some(guid.to_owned()), ..body })
}

fn register(http: &Http, subject: &str, text: &SchemaText) -> Result<SchemaBody, RegistryError> {
    let body = request_body(text);
    // Looking first lets a login that may only read use a schema that is there already.
    match http.call(&["subjects", subject], &[], Some(&body)) {
        Err(RegistryError::Missing(_)) => {
            let IdBody { id } = http.call(&["subjects", subject, "versions"], &[], Some(&body))?;
            by_id(http, id, subject)
        }
        found => found,
    }
}

fn check_compatibility(http: &Http, subject: &str, text: &SchemaText) -> Result<(), RegistryError> {
    let body = request_body(text);
    // A schema that is already a version is used as it is, whatever came after it.
    match http.call::<IdBody>(&["subjects", subject], &[], Some(&body)) {
        Err(RegistryError::Missing(_)) => {}
        found => return found.map(drop),
    }
    let path = ["compatibility", "subjects", subject, "versions", "latest"];
    match http.call(&path, &[("verbose", "true")], Some(&body)) {
        Ok(CompatibilityBody { is_compatible: false, messages }) => Err(RegistryError::Unusable(format!(
            "the schema is not compatible with the latest version of the subject `{subject}`: {}",
            messages.join("; ")
        ))),
        Ok(_) | Err(RegistryError::Missing(_)) => Ok(()),
        Err(error) => Err(error),
    }
}

/// Rules that transform records are the client's to run. Ignoring them would pass ciphertext on, or write secrets
/// in the clear.
fn refuse_rules(rule_set: &Json) -> Result<(), RegistryError> {
    let rules = rule_set.as_object().into_iter().flat_map(|kinds| kinds.values()).filter_map(Json::as_array).flatten();
    match rules.into_iter().find(|rule| rule["disabled"] != true) {
        Some(rule) => Err(RegistryError::Unusable(format!(
            "the schema has the rule {} of type {}, and Millrace runs no schema rules; read the topic as `bytes`",
            rule["name"], rule["type"]
        ))),
        None => Ok(()),
    }
}

fn prepare(http: &Http, id: Option<u32>, guid: Option<Uuid>, text: SchemaText) -> Answer {
    let imports = resolve_references(&text.references, RegistryError::Unusable, |reference| {
        let Reference { subject, version, .. } = reference;
        let version = if *version < 0 { "latest".to_owned() } else { version.to_string() };
        match http.call::<SchemaBody>(&["subjects", subject, "versions", &version], &[("deleted", "true")], None) {
            Ok(body) => Ok((body.schema, body.references.unwrap_or_default())),
            Err(RegistryError::Missing(_)) => Err(RegistryError::Unusable(format!(
                "the schema refers to version {version} of the subject `{subject}`, which the registry lacks"
            ))),
            Err(error) => Err(error),
        }
    })?;
    let schema = Schema::parse(text.schema_type, &text.text, &imports).map_err(RegistryError::Unusable)?;
    Ok(Arc::new(Registered { id, guid, text, schema }))
}

/// Every schema that these references lead to, each name once however often it is used. `refuse` makes an error of a
/// sentence.
pub fn resolve_references<E>(
    references: &[Reference],
    refuse: impl FnOnce(String) -> E,
    mut fetch: impl FnMut(&Reference) -> Result<(String, Vec<Reference>), E>,
) -> Result<Vec<Import>, E> {
    let mut waiting: std::collections::VecDeque<Reference> = references.iter().cloned().collect();
    let mut seen = HashSet::new();
    let mut imports = Vec::new();
    while let Some(reference) = waiting.pop_front() {
        if seen.insert(reference.name.clone()) {
            if imports.len() == MAX_REFERENCES {
                return Err(refuse(format!(
                    "the schema's references lead to more than the limit of {MAX_REFERENCES} schemas; merge some of them"
                )));
            }
            let (text, references) = fetch(&reference)?;
            waiting.extend(references);
            imports.push(Import { name: reference.name, text });
        }
    }
    Ok(imports)
}
