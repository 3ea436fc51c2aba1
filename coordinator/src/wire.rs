//! The binary form of all control data that is stored or sent: a version byte, then bincode.
//!
//! bincode has no field names, so a change to any encoded type needs a new version.

use std::io;

use bincode::config::{Config, standard};
use serde::Serialize;
use serde::de::DeserializeOwned;

const VERSION: u8 = 1;

/// Bounds what a corrupt length can make the decoder allocate.
pub const MAX_BYTES: usize = 1 << 30;

fn config() -> impl Config {
    standard().with_limit::<MAX_BYTES>()
}

pub fn encode(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = vec![VERSION];
    bincode::serde::encode_into_std_write(value, &mut bytes, config()).expect("control data has known lengths");
    bytes
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> io::Result<T> {
    let invalid = |message: String| io::Error::new(io::ErrorKind::InvalidData, message);
    match bytes.split_first() {
        Some((&VERSION, body)) => match bincode::serde::borrow_decode_from_slice(body, config()) {
            Ok((value, read)) if read == body.len() => Ok(value),
            Ok(_) => Err(invalid("control data has trailing bytes".into())),
            Err(error) => Err(invalid(format!("control data is corrupt: {error}"))),
        },
        Some((version, _)) => Err(invalid(format!(
            "control data has format version {version}, and this Millrace reads version {VERSION}: upgrade it"
        ))),
        None => Err(invalid("control data is empty".into())),
    }
}
