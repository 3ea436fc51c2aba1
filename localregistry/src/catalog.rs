//! The registry's contents, its rules, and the file that keeps them.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;

use millrace_codec::schema::{Schema, resolve_references};
use millrace_codec::{Reference, SchemaType};
use serde::{Deserialize, Deserializer, Serialize};

use crate::error::{Error, Result};

const FORMAT_VERSION: u32 = 1;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Catalog {
    format_version: u32,
    /// A schema's id is its index plus one.
    schemas: Vec<Stored>,
    subjects: BTreeMap<String, Vec<Version>>,
    pub level: Level,
    pub subject_levels: BTreeMap<String, Level>,
}

/// A schema as clients send it.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Source {
    #[serde(default, deserialize_with = "null_as_default")]
    pub schema_type: SchemaType,
    pub schema: String,
    #[serde(default, deserialize_with = "null_as_default")]
    pub references: Vec<Reference>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Stored {
    pub id: u32,
    pub guid: String,
    #[serde(flatten)]
    pub source: Source,
    /// Equal for two texts of one schema.
    canonical: String,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Version {
    pub version: u32,
    pub id: u32,
    /// A deleted version keeps its number, and can still be referred to.
    deleted: bool,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub(crate) enum Level {
    None,
    #[default]
    Backward,
    BackwardTransitive,
    Forward,
    ForwardTransitive,
    Full,
    FullTransitive,
}

fn null_as_default<'de, D: Deserializer<'de>, T: Default + Deserialize<'de>>(
    input: D,
) -> std::result::Result<T, D::Error> {
    Ok(Option::deserialize(input)?.unwrap_or_default())
}

impl Catalog {
    pub(crate) fn load(file: Option<&Path>) -> io::Result<Catalog> {
        let Some(file) = file.filter(|file| file.exists()) else {
            let (schemas, subjects, level, subject_levels) = Default::default();
            return Ok(Catalog { format_version: FORMAT_VERSION, schemas, subjects, level, subject_levels });
        };
        let unreadable =
            |cause: String| io::Error::other(format!("cannot read the schemas in {}: {cause}", file.display()));
        let text = std::fs::read(file).map_err(|error| unreadable(error.to_string()))?;
        let catalog: Catalog = serde_json::from_slice(&text).map_err(|error| unreadable(error.to_string()))?;
        match catalog.format_version {
            FORMAT_VERSION => Ok(catalog),
            other => Err(unreadable(format!("its format version is {other}, which only a newer Millrace reads"))),
        }
    }

    pub(crate) fn save(&self, file: &Path) -> io::Result<()> {
        let mut fresh = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(Path::new(".")))?;
        fresh.write_all(&serde_json::to_vec_pretty(self)?)?;
        fresh.as_file().sync_all()?;
        fresh.persist(file)?;
        Ok(())
    }

    pub(crate) fn by_id(&self, id: u32) -> Result<&Stored> {
        self.schemas.get((id as usize).wrapping_sub(1)).ok_or_else(Error::no_schema)
    }

    pub(crate) fn by_guid(&self, guid: &str) -> Result<&Stored> {
        self.schemas.iter().find(|stored| stored.guid == guid).ok_or_else(Error::no_schema)
    }

    /// Every version that is not deleted, with its subject.
    pub(crate) fn all_versions(&self) -> impl Iterator<Item = (&str, Version)> {
        let all = self
            .subjects
            .iter()
            .flat_map(|(subject, versions)| versions.iter().map(|version| (subject.as_str(), *version)));
        all.filter(|(_, version)| !version.deleted)
    }

    pub(crate) fn versions(&self, subject: &str, with_deleted: bool) -> Result<Vec<Version>> {
        let all = self.subjects.get(subject).into_iter().flatten().copied();
        let versions: Vec<Version> = all.filter(|version| with_deleted || !version.deleted).collect();
        if versions.is_empty() { Err(Error::no_subject(subject)) } else { Ok(versions) }
    }

    /// `wanted` is a number, or `latest` or -1.
    pub(crate) fn version(&self, subject: &str, wanted: &str, with_deleted: bool) -> Result<Version> {
        let mut versions = self.versions(subject, with_deleted)?;
        let found = match (wanted, wanted.parse::<u32>()) {
            ("latest" | "-1", _) => versions.pop(),
            (_, Ok(number @ 1..)) => versions.into_iter().find(|version| version.version == number),
            _ => {
                return Err(Error::new(42202, format!("The version '{wanted}' is not a positive number or 'latest'.")));
            }
        };
        found.ok_or_else(|| Error::new(40402, format!("Version {wanted} not found.")))
    }

    pub(crate) fn parse(&self, source: &Source) -> Result<Schema> {
        let imports =
            resolve_references(&source.references, Error::invalid_schema, |Reference { subject, version, .. }| {
                let found =
                    self.version(subject, &version.to_string(), true).and_then(|version| self.by_id(version.id));
                let found =
                    found.map_err(|error| Error::invalid_schema(format!("Invalid reference: {}", error.message)))?;
                Ok((found.source.schema.clone(), found.source.references.clone()))
            })?;
        Schema::parse(source.schema_type, &source.schema, &imports).map_err(Error::invalid_schema)
    }

    /// The id that this schema has, whatever its spacing, and its canonical text.
    fn identify(&self, source: &Source) -> Result<(Option<u32>, String)> {
        let serialized = self.parse(source)?.serialized();
        let compact = || serde_json::from_str::<serde_json::Value>(&source.schema).ok().map(|json| json.to_string());
        let canonical = serialized.or_else(compact).unwrap_or_else(|| source.schema.clone());
        let is_it = |stored: &&Stored| {
            (stored.source.schema_type, &stored.canonical, &stored.source.references)
                == (source.schema_type, &canonical, &source.references)
        };
        Ok((self.schemas.iter().find(is_it).map(|stored| stored.id), canonical))
    }

    pub(crate) fn find(&self, subject: &str, source: &Source) -> Result<Version> {
        let (versions, (id, _)) = (self.versions(subject, false)?, self.identify(source)?);
        versions.into_iter().find(|version| Some(version.id) == id).ok_or_else(Error::no_schema)
    }

    pub(crate) fn register(&mut self, subject: &str, source: Source) -> Result<Version> {
        if let Ok(version) = self.find(subject, &source) {
            return Ok(version);
        }
        let (id, canonical) = self.identify(&source)?;
        if let Some(cause) = self.incompatibility(subject, None, &source)? {
            return Err(Error::new(409, format!("it is incompatible with an earlier schema of `{subject}`: {cause}")));
        }
        let id = id.unwrap_or_else(|| {
            let id = self.schemas.len() as u32 + 1;
            self.schemas.push(Stored { id, guid: uuid::Uuid::new_v4().to_string(), source, canonical });
            id
        });
        let versions = self.subjects.entry(subject.to_owned()).or_default();
        let version = Version { version: versions.last().map_or(1, |last| last.version + 1), id, deleted: false };
        versions.push(version);
        Ok(version)
    }

    pub(crate) fn level_of(&self, subject: &str) -> Level {
        self.subject_levels.get(subject).copied().unwrap_or(self.level)
    }

    /// Compares a schema with one version of the subject, or with those that its level asks for.
    pub(crate) fn incompatibility(
        &self,
        subject: &str,
        only: Option<Version>,
        source: &Source,
    ) -> Result<Option<String>> {
        use Level::{Backward, BackwardTransitive, Forward, ForwardTransitive, Full, FullTransitive};
        let (level, new) = (self.level_of(subject), self.parse(source)?);
        let versions = only.map_or_else(|| self.versions(subject, false).unwrap_or_default(), |version| vec![version]);
        let count = if matches!(level, Backward | Forward | Full) { 1 } else { versions.len() };
        for version in versions.iter().rev().take(count) {
            let old = self.parse(&self.by_id(version.id)?.source)?;
            let cause = match level {
                Level::None => None,
                Backward | BackwardTransitive => new.cannot_read(&old),
                Forward | ForwardTransitive => old.cannot_read(&new),
                Full | FullTransitive => new.cannot_read(&old).or_else(|| old.cannot_read(&new)),
            };
            if cause.is_some() {
                return Ok(cause);
            }
        }
        Ok(None)
    }

    /// Deletes one version, or all, and gives their numbers. Their ids go on answering, so old records stay readable.
    pub(crate) fn delete(&mut self, subject: &str, wanted: Option<&str>, permanent: bool) -> Result<Vec<u32>> {
        let doomed = match wanted {
            Some(wanted) => vec![self.version(subject, wanted, permanent)?],
            None => self.versions(subject, permanent)?,
        };
        let numbers: Vec<u32> = doomed.iter().map(|version| version.version).collect();
        let is_doomed = |it: &Reference| it.subject == subject && numbers.contains(&(it.version as u32));
        let refers =
            |version: Version| self.by_id(version.id).is_ok_and(|it| it.source.references.iter().any(is_doomed));
        if let Some((user, _)) = self.all_versions().find(|(_, version)| refers(*version)) {
            return Err(Error::new(42206, format!("The subject '{user}' refers to this schema.")));
        }
        let versions = self.subjects.entry(subject.to_owned()).or_default();
        versions.iter_mut().for_each(|version| version.deleted |= numbers.contains(&version.version));
        versions.retain(|version| !(permanent && numbers.contains(&version.version)));
        Ok(numbers)
    }
}
