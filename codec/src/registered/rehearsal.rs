use millrace_expr::{Reads, Value};

use super::Place;
use crate::error::Flaw;
use crate::registry::{Patience, RegistryError};
use crate::schema::{PayloadReader, PayloadWriter};

/// What a schema would do to a value, for a run on files or a preview, which must register nothing.
pub(super) enum Rehearsal {
    Known(Box<(PayloadWriter, PayloadReader)>),
    /// There is no registry to ask, or it does not say.
    Unknown,
    Broken(String),
}

impl Rehearsal {
    pub(super) fn new(place: &Place) -> Rehearsal {
        match place.declared(Patience::EDITOR) {
            Ok(chosen) => Rehearsal::Known(Box::new((chosen.record.writer(), chosen.record.reader(&Reads::All, None)))),
            Err(RegistryError::Unusable(cause)) => Rehearsal::Broken(cause),
            Err(_) => Rehearsal::Unknown,
        }
    }

    /// The value as a consumer would read it back, with its defaults filled in.
    pub(super) fn conform(&mut self, value: &Value) -> Result<Value, Flaw> {
        match self {
            Rehearsal::Known(codec) if !value.is_null() => {
                let mut payload = Vec::new();
                codec.0.write(value, &mut payload)?;
                codec.1.read(&payload)
            }
            Rehearsal::Broken(cause) => Err(Flaw::new(cause.as_str())),
            _ => Ok(value.clone()),
        }
    }
}
