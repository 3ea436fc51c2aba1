use std::any::Any;
use std::sync::{Arc, OnceLock};

use triomphe::ThinArc;

use super::Map;

/// A format, with its schema if it has one, that can decode a record which it has already validated.
pub trait Encoding: Any + Send + Sync {
    /// All members of the record, as a map that is not [projected](Map::projected).
    fn decode(&self, bytes: &[u8]) -> Map;
}

/// The bytes that a map was read from, in one allocation.
#[derive(Clone)]
pub struct Origin(ThinArc<Source, u8>);

struct Source {
    encoding: Arc<dyn Encoding>,
    whole: OnceLock<Map>,
}

impl Origin {
    pub fn new(bytes: &[u8], encoding: Arc<dyn Encoding>) -> Origin {
        Origin(ThinArc::from_header_and_slice(Source { encoding, whole: OnceLock::new() }, bytes))
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.0.slice
    }

    /// The encoding, if it is an `E`: an encoder asks this before it passes the bytes through.
    #[inline]
    pub fn encoding<E: Encoding>(&self) -> Option<&E> {
        (&*self.0.header.header.encoding as &dyn Any).downcast_ref()
    }

    pub(super) fn whole(&self) -> &Map {
        let source = &self.0.header.header;
        source.whole.get_or_init(|| source.encoding.decode(self.bytes()))
    }
}
