//! What all decoders and encoders of a process share, and what it can tell the editor of a format.

use std::fmt;
use std::sync::Arc;

use millrace_expr::{Shape, Value};

use crate::registered::Place;
use crate::registry::{Patience, Registry, RegistryError};
use crate::{CodecError, Format, RegistrySettings, SchemaOptions, SchemaType, Side};

/// The handle with the Schema Registry's client and its cache. The default has no registry.
#[derive(Clone, Default)]
pub struct Codecs {
    registry: Option<Arc<Registry>>,
    rehearsal: bool,
    cached_only: bool,
}

/// What a format's schema says of the values that it reads.
#[derive(Clone, Debug)]
pub struct Description {
    pub shape: Shape,
    /// A value made up from the schema, for a topic with no records yet.
    pub sample: Value,
}

impl Codecs {
    /// Checks the settings and reads their files, but does not call the registry.
    pub fn new(settings: RegistrySettings) -> Result<Codecs, CodecError> {
        let registry = Registry::new(settings).map_err(CodecError::Outage)?;
        Ok(Codecs { registry: Some(Arc::new(registry)), ..Codecs::default() })
    }

    pub fn has_registry(&self) -> bool {
        self.registry.is_some()
    }

    /// Codecs for files and previews, which register nothing. Registry formats and `connectJson` also read plain
    /// JSON, and registry formats write it, fitted to their schema where one is known.
    #[must_use]
    pub fn rehearsal(&self) -> Codecs {
        Codecs { rehearsal: true, ..self.clone() }
    }

    /// Codecs that never call the registry. They use its last answers however old, and take the lack of one for an
    /// outage.
    #[must_use]
    pub fn cached_only(&self) -> Codecs {
        Codecs { cached_only: true, ..self.clone() }
    }

    /// The registry's subjects, or none without a registry. It blocks.
    pub fn subjects(&self) -> Result<Vec<String>, CodecError> {
        let subjects = self.registry.as_ref().map_or(Ok(Vec::new()), |registry| registry.subjects());
        subjects.map_err(|error| CodecError::Outage(error.to_string()))
    }

    pub(crate) fn is_rehearsal(&self) -> bool {
        self.rehearsal
    }

    pub(crate) fn place(&self, schema_type: SchemaType, options: &SchemaOptions, topic: &str, side: Side) -> Place {
        let Codecs { registry, rehearsal, cached_only } = self.clone();
        Place { schema_type, options: options.clone(), topic: topic.to_owned(), side, registry, rehearsal, cached_only }
    }

    /// What the format's inline schema, or its subject's, says. It is `None` if there is no schema.
    ///
    /// It blocks for under a second. `Outage` means that the registry did not say, and `BadRecord` that the schema
    /// cannot be used.
    pub fn describe(&self, format: &Format, topic: &str, side: Side) -> Result<Option<Description>, CodecError> {
        let place = match format {
            Format::Registry(schema_type, options) => self.place(*schema_type, options, topic, side),
            Format::Json(Some(options)) => self.place(SchemaType::Json, options, topic, side),
            Format::Windowed(options) => {
                return Ok(self.describe(&options.inner, topic, side)?.map(|Description { shape, sample }| {
                    Description { shape: Shape::windowed(shape), sample: Value::windowed(sample, 0, options.end_of(0)) }
                }));
            }
            Format::Debezium(inner) => {
                return Ok(self.describe(inner, topic, side)?.and_then(|whole| crate::debezium::describe(whole, side)));
            }
            _ => return Ok(None),
        };
        let declared = match format {
            Format::Json(_) => place.declared_in_any_language(Patience::EDITOR),
            _ => place.declared(Patience::EDITOR),
        };
        let outline = match declared {
            Ok(chosen) => chosen.record.outline(),
            Err(RegistryError::Missing(_)) => return Ok(None),
            Err(RegistryError::Unusable(cause)) => return Err(CodecError::BadRecord(cause)),
            Err(RegistryError::Unavailable(reason)) => return Err(CodecError::Outage(reason)),
        };
        let description = Description { shape: outline.shape(), sample: outline.sample() };
        Ok(Some(if matches!(format, Format::Json(_)) { description.through_json() } else { description }))
    }

    /// Why a sink in this format could not write values of `shape`: a sentence for each thing that must fail.
    ///
    /// Pass `unchanged` if the values may come straight from a source in the same format, whose schema will then do.
    /// A computed topic is empty. It blocks for about a second at most, and its only error is an `Outage`.
    pub fn check_sink(
        &self,
        format: &Format,
        topic: &str,
        side: Side,
        shape: &Shape,
        unchanged: bool,
    ) -> Result<Vec<String>, CodecError> {
        let place = match (format, shape) {
            (Format::Registry(schema_type, options), _) => self.place(*schema_type, options, topic, side),
            (Format::Windowed(options), Shape::Windowed(key)) => {
                return self.check_sink(&options.inner, topic, side, key, unchanged);
            }
            (Format::Windowed(options), _) => {
                return self.check_sink(&options.inner, topic, side, &Shape::Unknown, unchanged);
            }
            _ => return Ok(Vec::new()),
        };
        // An inline schema is worth checking values against even if its subject cannot be asked.
        let compatible = |chosen| match place.check_compatibility(&chosen, Patience::EDITOR) {
            Err(error @ RegistryError::Unusable(_)) => Err(error),
            _ => Ok(chosen),
        };
        match place.declared(Patience::EDITOR).and_then(compatible) {
            // The subject may hold the source's schema as an older version.
            Ok(_) if unchanged && place.is_floating() => Ok(Vec::new()),
            Ok(chosen) => {
                let what = format!("the {} does not fit the `{format}` schema of `{topic}`", side.name());
                Ok(chosen.record.outline().misfits(shape).iter().map(|flaw| format!("{what}: {flaw}")).collect())
            }
            Err(RegistryError::Missing(_)) if (unchanged || topic.is_empty()) && place.takes_sources_schema() => {
                Ok(Vec::new())
            }
            Err(RegistryError::Missing(cause) | RegistryError::Unusable(cause)) => Ok(vec![cause]),
            Err(RegistryError::Unavailable(reason)) => Err(CodecError::Outage(reason)),
        }
    }
}

impl Description {
    /// As plain JSON would hold these values: with no bytes, no decimals, and no name that fails.
    fn through_json(self) -> Description {
        let text = millrace_expr::json::to_string(&self.sample).unwrap_or_default();
        Description {
            shape: json_shape(&self.shape),
            sample: millrace_expr::json::parse(text.as_bytes()).unwrap_or_default(),
        }
    }
}

fn json_shape(shape: &Shape) -> Shape {
    use millrace_expr::{Field, Rest};
    Shape::union_of(shape.alternatives().iter().map(|shape| {
        match shape {
            Shape::Bytes | Shape::Uuid => Shape::Str,
            Shape::Float | Shape::Decimal => Shape::Double,
            Shape::List(item) => Shape::list(json_shape(item)),
            Shape::Map(map) => Shape::map(
                map.fields
                    .iter()
                    .map(|(name, field)| (name.clone(), Field { shape: json_shape(&field.shape), ..field.clone() })),
                if let Rest::Any(member) = &map.rest { Rest::Any(json_shape(member)) } else { Rest::Absent },
            ),
            other => other.clone(),
        }
    }))
}

impl fmt::Debug for Codecs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Codecs")
            .field("has_registry", &self.has_registry())
            .field("rehearsal", &self.rehearsal)
            .finish()
    }
}
