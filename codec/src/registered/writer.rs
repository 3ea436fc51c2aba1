use std::time::Duration;

use coarsetime::Instant;
use millrace_expr::{Value, json};

use super::Place;
use super::rehearsal::Rehearsal;
use crate::error::Flaw;
use crate::framing::{SchemaId, WrittenWith, starts_with_name};
use crate::registry::{Patience, RegistryError};
use crate::schema::PayloadWriter;
use crate::{CodecError, Encoded, SchemaIdPlace};

/// How often a sink that follows its subject looks for a new version.
const REFRESH: Duration = Duration::from_secs(5);
/// For that look, which holds no record up: its answer is picked up the next time.
const IN_PASSING: Patience =
    Patience { max_age: Duration::from_secs(8), max_age_of_refusal: Duration::from_secs(8), wait: Duration::ZERO };
/// How many source schemas an encoder keeps ready.
const MAX_TARGETS: usize = 256;

/// Every record asks, and the precise clock costs as much as writing a small one.
#[inline]
fn now() -> Instant {
    Instant::now_without_cache_update()
}

/// Writes with an inline schema, the subject's, or the one that an unchanged value was read with.
pub(crate) struct RegisteredWriter {
    place: Place,
    targets: Vec<Target>,
    /// The target of the last record, unless it was null.
    last: Option<usize>,
    rehearsal: Option<Rehearsal>,
}

/// How values that were read with one schema, or with none, are written.
struct Target {
    /// The name of that schema; see [`crate::framing`]. It is empty for none.
    source: Box<[u8]>,
    name: Vec<u8>,
    /// Whether it is the same schema, so that a payload passes through.
    passes: bool,
    writer: PayloadWriter,
    refresh_at: Option<Instant>,
}

impl RegisteredWriter {
    pub(crate) fn new(place: Place) -> RegisteredWriter {
        RegisteredWriter { place, targets: Vec::new(), last: None, rehearsal: None }
    }

    #[inline]
    pub(crate) fn header(&self) -> Option<&[u8]> {
        let last = self.last.filter(|_| self.place.options.schema_id == SchemaIdPlace::Header)?;
        Some(&self.targets[last].name)
    }

    pub(crate) fn write(&mut self, value: &Value, out: &mut Vec<u8>) -> Result<Encoded, CodecError> {
        self.last = None;
        if value.is_null() {
            return Ok(Encoded::Null);
        }
        if self.place.rehearsal {
            return self.rehearse(value, out);
        }
        let source = value.as_map().and_then(WrittenWith::of).map_or(&[][..], WrittenWith::name);
        let is_it = |target: &Target| target.source.len() == source.len() && starts_with_name(source, &target.source);
        let index = match self.targets.iter().position(is_it) {
            Some(index) => self.refreshed(index),
            None => {
                let target = self.choose(source, Patience::RECORD)?;
                self.targets.truncate(MAX_TARGETS - 1);
                self.targets.insert(0, target);
                0
            }
        };
        if let Err(flaw) = self.write_with(index, value, out) {
            self.write_with_newer(index, flaw, value, out)?;
        }
        self.last = Some(index);
        Ok(Encoded::Bytes)
    }

    #[inline]
    fn write_with(&mut self, index: usize, value: &Value, out: &mut Vec<u8>) -> Result<(), Flaw> {
        let (target, start) = (&mut self.targets[index], out.len());
        if self.place.options.schema_id == SchemaIdPlace::Prefix {
            out.extend_from_slice(&target.name);
        }
        match value.as_map().filter(|map| target.passes && WrittenWith::of(map).is_some_and(WrittenWith::has_payload)) {
            Some(map) => out.extend_from_slice(map.origin().map_or(&[], |origin| origin.bytes())),
            None => target.writer.write(value, out).inspect_err(|_| out.truncate(start))?,
        }
        Ok(())
    }

    /// A value that does not fit may fit a version that was registered a moment ago.
    #[cold]
    fn write_with_newer(
        &mut self,
        index: usize,
        mut flaw: Flaw,
        value: &Value,
        out: &mut Vec<u8>,
    ) -> Result<(), CodecError> {
        if self.place.is_floating() {
            let newer = self.choose(&self.targets[index].source, Patience::RECORD)?;
            if newer.name != self.targets[index].name {
                self.targets[index] = newer;
                let Err(newer_flaw) = self.write_with(index, value, out) else { return Ok(()) };
                flaw = newer_flaw;
            }
        }
        Err(self.misfit(flaw))
    }

    /// While the registry is away, the schema in use stays.
    #[inline]
    fn refreshed(&mut self, index: usize) -> usize {
        if self.targets[index].refresh_at.is_some_and(|due| now() >= due) {
            match self.choose(&self.targets[index].source, IN_PASSING) {
                Ok(fresh) => self.targets[index] = fresh,
                Err(_) => self.targets[index].refresh_at = Some(now() + (REFRESH / 5).into()),
            }
        }
        index
    }

    /// With no schema to write with no record is at fault, so every failure here stalls the topology.
    #[cold]
    fn choose(&self, source_name: &[u8], patience: Patience) -> Result<Target, CodecError> {
        let stall = |error: RegistryError| {
            CodecError::Outage(format!(
                "no schema to write the {}s of `{}` with: {error}",
                self.place.side.name(),
                self.place.topic
            ))
        };
        let mut path = source_name;
        let source = match SchemaId::read(&mut path).map(|id| self.place.named(id, &mut path, patience)) {
            Some(Err(error @ RegistryError::Unavailable(_))) => return Err(stall(error)),
            source => source.and_then(Result::ok),
        };
        let chosen = self.place.for_writing(source.as_ref(), patience).map_err(stall)?;
        let (number, guid) = (chosen.registered.id.map(SchemaId::Number), chosen.registered.guid.map(SchemaId::Guid));
        let id = match self.place.options.schema_id {
            SchemaIdPlace::Prefix => number.or(guid),
            SchemaIdPlace::Header => guid,
        };
        let no_guid = "the Schema Registry gave it no GUID, which a header needs; remove `schemaId`";
        let id = id.ok_or_else(|| stall(RegistryError::Unusable(no_guid.to_owned())))?;
        let path = chosen.record.message_path();
        let passes = source.is_some_and(|source| {
            source.registered.text == chosen.registered.text && source.record.message_path() == path
        });
        Ok(Target {
            source: source_name.into(),
            name: id.name(path.as_deref()),
            passes,
            writer: chosen.record.writer(),
            refresh_at: self.place.is_floating().then(|| now() + REFRESH.into()),
        })
    }

    fn rehearse(&mut self, value: &Value, out: &mut Vec<u8>) -> Result<Encoded, CodecError> {
        let conformed = self.rehearsal.get_or_insert_with(|| Rehearsal::new(&self.place)).conform(value);
        let written = conformed.and_then(|value| Ok(json::write(&value, out)?));
        written.map(|()| Encoded::Bytes).map_err(|flaw| self.misfit(flaw))
    }

    fn misfit(&self, flaw: Flaw) -> CodecError {
        let Place { side, topic, .. } = &self.place;
        flaw.makes(format_args!(
            "the {} does not fit the `{}` schema of `{topic}`",
            side.name(),
            self.place.format_name()
        ))
    }
}
