use crate::{CodecError, RegistrySettings, SchemaOptions, SchemaType, Side};

/// What all decoders and encoders of a process share.
#[derive(Clone, Debug, Default)]
pub struct Codecs {
    registry: Option<RegistrySettings>,
    rehearsal: bool,
}

impl Codecs {
    pub fn new(settings: RegistrySettings) -> Result<Codecs, CodecError> {
        Ok(Codecs { registry: Some(settings), rehearsal: false })
    }

    pub fn has_registry(&self) -> bool {
        self.registry.is_some()
    }

    pub fn rehearsal(&self) -> Codecs {
        Codecs { rehearsal: true, ..self.clone() }
    }

    pub(crate) fn is_rehearsal(&self) -> bool {
        self.rehearsal
    }

    pub(crate) fn place(&self, schema_type: SchemaType, _: &SchemaOptions, _: &str, _: Side) -> CodecError {
        CodecError::Outage(format!("this build cannot use `{}`", schema_type.format_name()))
    }
}
