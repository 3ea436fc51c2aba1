//! Confluent's wire format: how a record names the schema that wrote it.
//!
//! A *name* is the bytes that do so, the same in a prefix and in a header: 0 and a four-byte id, or 1 and a GUID,
//! then for Protobuf the path to the message.

use std::sync::Arc;

use millrace_expr::{Encoding, Map};
use uuid::Uuid;

use crate::varint::{self, take_array};

const MAX_PATH_STEPS: i64 = 100;

/// A record's headers, for the formats that may find their schema's id there.
pub trait Headers {
    /// The value of the last header with this name.
    fn last(&self, name: &str) -> Option<&[u8]>;
}

/// A record with no headers.
pub struct NoHeaders;

impl Headers for NoHeaders {
    fn last(&self, _: &str) -> Option<&[u8]> {
        None
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SchemaId {
    Number(u32),
    Guid(Uuid),
}

impl SchemaId {
    pub(crate) fn read(input: &mut &[u8]) -> Option<SchemaId> {
        match input.split_off_first()? {
            0 => Some(SchemaId::Number(u32::from_be_bytes(take_array(input)?))),
            1 => Some(SchemaId::Guid(Uuid::from_bytes(take_array(input)?))),
            _ => None,
        }
    }

    /// The name of this schema, and for Protobuf of the message at `path` in it.
    pub(crate) fn name(self, path: Option<&[usize]>) -> Vec<u8> {
        let mut name = match self {
            SchemaId::Number(id) => [&[0][..], &id.to_be_bytes()].concat(),
            SchemaId::Guid(guid) => [&[1][..], guid.as_bytes()].concat(),
        };
        match path {
            None => {}
            Some([0]) => name.push(0),
            Some(path) => {
                [path.len()].iter().chain(path).for_each(|&step| varint::write_signed(step as i64, &mut name))
            }
        }
        name
    }
}

impl std::fmt::Display for SchemaId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            SchemaId::Number(id) => write!(f, "schema {id}"),
            SchemaId::Guid(guid) => write!(f, "schema {guid}"),
        }
    }
}

/// A call to memcmp costs more than comparing the five or six bytes that most names have.
#[inline(always)]
pub(crate) fn starts_with_name(bytes: &[u8], name: &[u8]) -> bool {
    match (bytes.get(..name.len()), name.len()) {
        (_, 0) => true,
        (Some(start), 4..=8) => {
            start.first_chunk::<4>() == name.first_chunk() && start.last_chunk::<4>() == name.last_chunk()
        }
        (start, _) => start == Some(name),
    }
}

/// The indexes that lead to a Protobuf message. A count of zero stands for the first message.
pub(crate) fn read_message_path(input: &mut &[u8]) -> Option<Vec<usize>> {
    match varint::read_signed(input)? {
        0 => Some(vec![0]),
        count @ 1..=MAX_PATH_STEPS => (0..count).map(|_| usize::try_from(varint::read_signed(input)?).ok()).collect(),
        _ => None,
    }
}

/// The encoding of a map that was read with a registered schema, by which a sink knows an unchanged value.
pub(crate) struct WrittenWith {
    name: Box<[u8]>,
    /// Decodes the payload. A map that has been through a store has lost its payload, and has only the name.
    payload: Option<Arc<dyn Encoding>>,
}

impl WrittenWith {
    pub(crate) fn new(name: &[u8], payload: Arc<dyn Encoding>) -> WrittenWith {
        WrittenWith { name: name.into(), payload: Some(payload) }
    }

    pub(crate) fn named(name: &[u8]) -> WrittenWith {
        WrittenWith { name: name.into(), payload: None }
    }

    #[inline]
    pub(crate) fn of(map: &Map) -> Option<&WrittenWith> {
        map.origin()?.encoding()
    }

    pub(crate) fn name(&self) -> &[u8] {
        &self.name
    }

    pub(crate) fn has_payload(&self) -> bool {
        self.payload.is_some()
    }
}

impl Encoding for WrittenWith {
    fn decode(&self, bytes: &[u8]) -> Map {
        self.payload.as_ref().map(|payload| payload.decode(bytes)).unwrap_or_default()
    }
}
