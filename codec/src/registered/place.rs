use std::sync::Arc;

use crate::framing::SchemaId;
use crate::registry::{Patience, Registered, Registry, RegistryError, Request};
use crate::schema::{RecordType, Schema, SchemaText};
use crate::{SchemaOptions, SchemaType, Side, SubjectStrategy};

/// One side of one topic, with its format's options and the registry to ask.
#[derive(Clone)]
pub(crate) struct Place {
    pub schema_type: SchemaType,
    pub options: SchemaOptions,
    pub topic: String,
    pub side: Side,
    pub registry: Option<Arc<Registry>>,
    pub rehearsal: bool,
    pub cached_only: bool,
}

/// A type of record, and the registered schema that it is in.
#[derive(Clone)]
pub(crate) struct Chosen {
    pub registered: Arc<Registered>,
    pub record: RecordType,
}

impl Place {
    pub(crate) fn format_name(&self) -> &'static str {
        self.schema_type.format_name()
    }

    fn ask(&self, request: &Request, patience: Patience) -> Result<Arc<Registered>, RegistryError> {
        let absent =
            || format!("`{}` needs a Schema Registry; start the node with --schema-registry URL", self.format_name());
        let registry = self.registry.as_ref().ok_or_else(|| RegistryError::Unavailable(absent()))?;
        if self.cached_only { registry.cached(request) } else { registry.get(request, patience) }
    }

    /// The schema and the type that a record names. A Protobuf message's path is taken off the front of `input`.
    pub(super) fn named(&self, id: SchemaId, input: &mut &[u8], patience: Patience) -> Result<Chosen, RegistryError> {
        let request = match id {
            SchemaId::Guid(guid) => Request::Guid(guid),
            // On a source, `subject` only informs the editor.
            SchemaId::Number(id) => Request::Id { id, subject: self.topic_subject() },
        };
        let registered = self.ask(&request, patience)?;
        let record = registered.schema.read_record_type(input).map_err(RegistryError::Unusable)?;
        Ok(Chosen { registered, record })
    }

    fn topic_subject(&self) -> String {
        format!("{}-{}", self.topic, self.side.name())
    }

    fn subject(&self, record: Option<&str>) -> Result<String, RegistryError> {
        let nameless = "this `subjectStrategy` names the subject after the record, so give its full name as `message`";
        let record = record.ok_or_else(|| RegistryError::Missing(nameless.to_owned()));
        match (&self.options.subject, self.options.subject_strategy) {
            (Some(subject), _) => Ok(subject.clone()),
            (None, _) if self.topic.is_empty() && self.options.subject_strategy != SubjectStrategy::Record => {
                Err(RegistryError::Missing("the topic is not known, so neither is its subject".to_owned()))
            }
            (None, SubjectStrategy::Topic) => Ok(self.topic_subject()),
            (None, SubjectStrategy::Record) => record.map(str::to_owned),
            (None, SubjectStrategy::TopicRecord) => Ok(format!("{}-{}", self.topic, record?)),
        }
    }

    /// Whether the schema is the subject's latest, or the source's, and so can change while the topology runs.
    pub(crate) fn is_floating(&self) -> bool {
        self.options.schema.is_none() && self.options.version.is_none()
    }

    /// The schema that the options name, without registering anything.
    pub(crate) fn declared(&self, patience: Patience) -> Result<Chosen, RegistryError> {
        match self.inline_text() {
            Some(text) => self.inline(text, patience),
            None => self.subject_version(self.options.message.as_deref(), patience),
        }
    }

    /// As [`Place::declared`], for plain JSON that borrows a subject to describe it.
    pub(crate) fn declared_in_any_language(&self, patience: Patience) -> Result<Chosen, RegistryError> {
        let request = Request::Version { subject: self.subject(None)?, version: self.options.version };
        let registered = self.ask(&request, patience)?;
        Ok(Chosen { record: registered.schema.record_type(None).map_err(RegistryError::Unusable)?, registered })
    }

    /// Refuses an inline schema that its subject would not take.
    pub(crate) fn check_compatibility(&self, declared: &Chosen, patience: Patience) -> Result<(), RegistryError> {
        let Some(text) = self.inline_text().filter(|_| self.registry.is_some()) else { return Ok(()) };
        let subject = Some(self.subject(declared.record.full_name())?);
        self.ask(&Request::Check { subject, text }, patience).map(drop)
    }

    /// The schema that a sink writes a value with, given the one it was read with if it is unchanged.
    pub(super) fn for_writing(&self, source: Option<&Chosen>, patience: Patience) -> Result<Chosen, RegistryError> {
        if let Some(text) = self.inline_text() {
            let Chosen { record, .. } = self.inline(text.clone(), patience)?;
            let registered =
                self.ask(&Request::Register { subject: self.subject(record.full_name())?, text }, patience)?;
            return Ok(Chosen { registered, record });
        }
        let message = self.options.message.as_deref();
        let source = source.filter(|source| {
            let asked_for = |name| source.registered.schema.record_type(Some(name)).ok();
            source.registered.text.schema_type == self.schema_type
                && message
                    .is_none_or(|name| asked_for(name).is_some_and(|it| it.full_name() == source.record.full_name()))
        });
        let Some(source) = source else {
            return match (self.subject_version(message, patience), &self.options.source_topic) {
                (Err(missing @ RegistryError::Missing(_)), Some(topic)) if self.takes_sources_schema() => {
                    match (Place { topic: topic.clone(), ..self.clone() }).subject_version(message, patience) {
                        Err(RegistryError::Missing(_) | RegistryError::Unusable(_)) => Err(missing),
                        chosen => chosen,
                    }
                }
                (chosen, _) => chosen,
            };
        };

        let name = source.record.full_name();
        let named = match self.subject_version(name, patience) {
            Err(RegistryError::Missing(_)) if self.takes_sources_schema() => return Ok(source.clone()),
            named => named?,
        };
        if !self.is_floating() || named.registered.text == source.registered.text {
            return Ok(named);
        }
        match self.ask(&Request::Find { subject: self.subject(name)?, text: source.registered.text.clone() }, patience)
        {
            Ok(registered) => Ok(Chosen { registered, record: source.record.clone() }),
            Err(RegistryError::Missing(_)) => Ok(named),
            Err(error) => Err(error),
        }
    }

    /// Whether an unchanged value keeps its schema when the subject has none.
    pub(crate) fn takes_sources_schema(&self) -> bool {
        self.is_floating() && self.options.subject.is_none()
    }

    fn inline_text(&self) -> Option<SchemaText> {
        let (text, references) = (self.options.schema.clone()?, self.options.references.clone());
        Some(SchemaText { schema_type: self.schema_type, text, references })
    }

    fn inline(&self, text: SchemaText, patience: Patience) -> Result<Chosen, RegistryError> {
        let registered = if text.references.is_empty() {
            let schema = Schema::parse(text.schema_type, &text.text, &[]).map_err(RegistryError::Unusable)?;
            Arc::new(Registered { id: None, guid: None, text, schema })
        } else {
            self.ask(&Request::Check { subject: None, text }, patience)?
        };
        let record = registered.schema.record_type(self.options.message.as_deref()).map_err(RegistryError::Unusable)?;
        Ok(Chosen { registered, record })
    }

    /// `record` is the type to prefer, when the options name none.
    fn subject_version(&self, record: Option<&str>, patience: Patience) -> Result<Chosen, RegistryError> {
        let (subject, version) = (self.subject(record)?, self.options.version);
        let registered =
            self.ask(&Request::Version { subject: subject.clone(), version }, patience).map_err(|error| {
                let RegistryError::Missing(_) = error else { return error };
                let what = version.map_or("no schema".to_owned(), |version| format!("no version {version}"));
                RegistryError::Missing(format!(
                    "the subject `{subject}` has {what}; register one, or give the format a `schema`"
                ))
            })?;
        let found = registered.text.schema_type;
        if found != self.schema_type {
            let (found, wanted) = (found.format_name(), self.format_name());
            return Err(RegistryError::Unusable(format!(
                "the subject `{subject}` has a schema for `{found}`, not `{wanted}`"
            )));
        }
        let record = match registered.schema.record_type(record) {
            Err(_) if self.options.message.is_none() => registered.schema.record_type(None),
            record => record,
        };
        Ok(Chosen { record: record.map_err(RegistryError::Unusable)?, registered })
    }
}
