use millrace_expr::{Reads, Value, json};

use super::Place;
use super::rehearsal::Rehearsal;
use crate::error::Flaw;
use crate::framing::{SchemaId, starts_with_name};
use crate::registry::{Patience, RegistryError};
use crate::schema::PayloadReader;
use crate::{CodecError, Headers, other_format_hint};

/// How many schemas a decoder keeps ready.
const MAX_KNOWN: usize = 256;

/// Reads each record by the schema that wrote it.
pub(crate) struct RegisteredReader {
    place: Place,
    reads: Reads,
    keeps_schema: bool,
    known: Vec<Known>,
    rehearsal: Option<Rehearsal>,
}

struct Known {
    /// See [`crate::framing`]. No name starts another.
    name: Box<[u8]>,
    id: SchemaId,
    reader: PayloadReader,
}

impl RegisteredReader {
    pub(crate) fn new(place: Place, reads: &Reads, keeps_schema: bool) -> RegisteredReader {
        RegisteredReader { place, reads: reads.clone(), keeps_schema, known: Vec::new(), rehearsal: None }
    }

    #[inline]
    pub(crate) fn read(&mut self, bytes: &[u8], headers: &dyn Headers) -> Result<Value, CodecError> {
        let header = headers.last(self.place.side.schema_id_header());
        let named = header.unwrap_or(bytes);
        let index = match self.known.iter().position(|known| starts_with_name(named, &known.name)) {
            Some(index) => index,
            None if self.place.rehearsal && header.is_none() && bytes.first().is_some_and(|first| *first > 1) => {
                return self.read_plain(bytes);
            }
            None => self.learn(named, header.is_some())?,
        };
        let Known { name, id, reader } = &mut self.known[index];
        reader.read(if header.is_some() { bytes } else { &bytes[name.len()..] }).map_err(|flaw| {
            let (side, format) = (self.place.side.name(), self.place.format_name());
            flaw.makes(format_args!("the {side} is not valid `{format}` of {id}"))
        })
    }

    #[cold]
    fn learn(&mut self, named: &[u8], is_header: bool) -> Result<usize, CodecError> {
        let mut rest = named;
        let Some(id) = SchemaId::read(&mut rest) else { return Err(self.unframed(named, is_header)) };
        let patience = if self.place.rehearsal { Patience::EDITOR } else { Patience::RECORD };
        let chosen = self.place.named(id, &mut rest, patience).map_err(|error| match error {
            RegistryError::Unavailable(reason) => CodecError::Outage(reason),
            RegistryError::Missing(_) => self.refusal(&format!(
                "it names {id}, which the Schema Registry lacks; check the topic's format and the registry's URL"
            )),
            RegistryError::Unusable(cause) => self.refusal(&format!("it names {id}, but {cause}")),
        })?;
        let written_as = chosen.registered.text.schema_type;
        if written_as != self.place.schema_type {
            return Err(self.refusal(&format!("it names {id}, so use the format `{}`", written_as.format_name())));
        }
        let name = &named[..named.len() - rest.len()];
        let reader = chosen.record.reader(&self.reads, self.keeps_schema.then_some(name));
        self.known.truncate(MAX_KNOWN - 1);
        self.known.insert(0, Known { name: name.into(), id, reader });
        Ok(0)
    }

    /// A record from a file, which is made to look as it would if its schema had written it.
    #[cold]
    fn read_plain(&mut self, bytes: &[u8]) -> Result<Value, CodecError> {
        let Ok(value) = json::parse(bytes) else { return Err(self.unframed(bytes, false)) };
        match self.rehearsal.get_or_insert_with(|| Rehearsal::new(&self.place)).conform(&value) {
            // An older version of the subject may have written it.
            Err(_) if self.place.is_floating() => Ok(value),
            conformed => conformed
                .map_err(|flaw| flaw.makes(format_args!("the {} does not fit its schema", self.place.side.name()))),
        }
    }

    fn unframed(&self, bytes: &[u8], is_header: bool) -> CodecError {
        if is_header {
            return self.refusal(&format!("its header {} holds no schema id", self.place.side.schema_id_header()));
        }
        let hint = other_format_hint(bytes).or_else(|| {
            let is_text = !bytes.is_empty() && str::from_utf8(bytes).is_ok_and(|text| !text.contains(char::is_control));
            let hint = match bytes {
                _ if json::parse(bytes).is_ok() => "it is plain JSON, so use the format `json`",
                [b'O', b'b', b'j', 1, ..] => "it is an Avro container file, which holds its own schema",
                _ if is_text => "it is text, so use the format `string`",
                _ => return None,
            };
            Some(hint.to_owned())
        });
        let hint = hint.map(|hint| format!("; {hint}")).unwrap_or_default();
        self.refusal(&format!("it does not start with a zero byte and a schema id{hint}"))
    }

    fn refusal(&self, cause: &str) -> CodecError {
        Flaw::new(cause).makes(format_args!(
            "the {} cannot be read as `{}`",
            self.place.side.name(),
            self.place.format_name()
        ))
    }
}
