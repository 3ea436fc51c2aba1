use millrace_expr::{Reads, Value};

use crate::{CodecError, Encoded, Headers};

pub(crate) struct RegisteredReader(CodecError);
pub(crate) struct RegisteredWriter(CodecError);

impl RegisteredReader {
    pub(crate) fn new(refusal: CodecError, _: &Reads, _: bool) -> RegisteredReader {
        RegisteredReader(refusal)
    }

    pub(crate) fn read(&mut self, _: &[u8], _: &dyn Headers) -> Result<Value, CodecError> {
        Err(self.0.clone())
    }
}

impl RegisteredWriter {
    pub(crate) fn new(refusal: CodecError) -> RegisteredWriter {
        RegisteredWriter(refusal)
    }

    pub(crate) fn write(&mut self, _: &Value, _: &mut Vec<u8>) -> Result<Encoded, CodecError> {
        Err(self.0.clone())
    }

    pub(crate) fn header(&self) -> Option<&[u8]> {
        None
    }
}
