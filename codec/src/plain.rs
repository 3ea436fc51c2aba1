//! Records in files hold plain JSON. These turn it into the bytes that a [rehearsal](Codecs::rehearsal) reads, and
//! the bytes that one writes back into it.

use millrace_expr::{Reads, Value};

use crate::{
    CodecError, Codecs, Decoder, Encoded, Encoder, Format, NoHeaders, Primitive, Side, WindowedOptions, coerce,
};

/// The bytes that a topic in `format` would hold for this key or value.
pub fn to_bytes(format: &Format, value: &Value) -> Result<Option<Vec<u8>>, CodecError> {
    let mut bytes = Vec::new();
    let format = stand_in(format);
    let encoded =
        Encoder::new(&format, "", Side::Value, &Codecs::default()).encode(&typed(&format, value)?, &mut bytes);
    let encoded = encoded.map_err(|error| CodecError::BadRecord(error.to_string().replacen("the value", "it", 1)))?;
    Ok((encoded == Encoded::Bytes).then_some(bytes))
}

/// What a file shows for bytes in `format`.
pub fn from_bytes(format: &Format, bytes: Option<&[u8]>) -> Result<Value, CodecError> {
    let format = match format {
        Format::Debezium(inner) => return from_bytes(inner, bytes),
        Format::ConnectJson(_) | Format::Primitive(Primitive::Void) => format.clone(),
        _ => stand_in(format),
    };
    Decoder::new(&format, &Reads::All, "", Side::Value, &Codecs::default().rehearsal()).decode(bytes, &NoHeaders)
}

/// The format whose bytes a rehearsal has in place of this one's.
fn stand_in(format: &Format) -> Format {
    match format {
        Format::Json(_) | Format::ConnectJson(_) | Format::Registry(..) | Format::Debezium(_) => Format::JSON,
        Format::Windowed(options) => {
            Format::Windowed(Box::new(WindowedOptions { inner: stand_in(&options.inner), ..(**options).clone() }))
        }
        _ => format.clone(),
    }
}

/// Restores the types that JSON lacks.
fn typed(format: &Format, value: &Value) -> Result<Value, CodecError> {
    match (format, value) {
        (Format::Primitive(Primitive::Bytes), Value::Str(_)) => match coerce::bytes(value) {
            Ok(bytes) => Ok(Value::bytes(&*bytes)),
            Err(flaw) => Err(flaw.makes("it cannot be written as `bytes`")),
        },
        (Format::Windowed(options), Value::Map(map)) => {
            let time = |name| map.get("window")?.as_map()?.get(name)?.as_int();
            match (map.get("key"), time("start"), time("end")) {
                (Some(key), Some(start), Some(end)) => Ok(Value::windowed(typed(&options.inner, key)?, start, end)),
                _ => Err(CodecError::BadRecord(
                    r#"a windowed key is written as {"key": …, "window": {"start": …, "end": …}}"#.to_owned(),
                )),
            }
        }
        _ => Ok(value.clone()),
    }
}
