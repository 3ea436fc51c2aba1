//! The quick way through the commonest fields of Avro and Protobuf records: a number or a text that is well formed.
//! Anything else is left untouched for the general readers, which alone report flaws.

use millrace_expr::Value;

use crate::fields::{self, is_ascii};
use crate::varint::{self, take, take_array};

/// What to do with one field, worked out once for a schema and the fields that are read.
#[derive(Clone, Copy, Default)]
pub(crate) struct Step {
    action: Action,
    slot: u32,
}

/// A field's type, by its bytes.
#[derive(Clone, Copy)]
pub(crate) enum Plain {
    Text,
    Int,
    Long,
    Double,
}

/// The type and whether it is built in one tag, so that each field costs one jump.
#[derive(Clone, Copy, Default)]
enum Action {
    #[default]
    Leave,
    Text,
    Int,
    Long,
    Double,
    SkipText,
    SkipInt,
    SkipLong,
    SkipDouble,
}

/// Where the two languages differ.
pub(crate) trait Numbers {
    fn long(bits: u64) -> i64;
    fn int(bits: u64) -> Option<i32>;
}

impl Step {
    /// With no `slot` the field is only checked.
    pub(crate) fn new(plain: Plain, slot: Option<usize>) -> Step {
        let (build, skip) = match plain {
            Plain::Text => (Action::Text, Action::SkipText),
            Plain::Int => (Action::Int, Action::SkipInt),
            Plain::Long => (Action::Long, Action::SkipLong),
            Plain::Double => (Action::Double, Action::SkipDouble),
        };
        Step { action: if slot.is_some() { build } else { skip }, slot: slot.unwrap_or(0) as u32 }
    }

    /// Reads the field at the start of `input` into its slot, and gives what follows it.
    #[inline(always)]
    pub(crate) fn take<'a, N: Numbers>(self, mut input: &'a [u8], values: &mut [Value]) -> Option<&'a [u8]> {
        let (rest, slot) = (&mut input, self.slot as usize);
        match self.action {
            Action::Leave => return None,
            Action::Text => values[slot] = Value::str(fields::text(sized::<N>(rest)?).ok()?),
            Action::Int => values[slot] = Value::Int(N::int(varint::read(rest)?)?.into()),
            Action::Long => values[slot] = Value::Int(N::long(varint::read(rest)?)),
            Action::Double => values[slot] = Value::Double(f64::from_le_bytes(take_array(rest)?)),
            Action::SkipText => is_ascii(sized::<N>(rest)?).then_some(())?,
            Action::SkipInt => _ = N::int(varint::read(rest)?)?,
            Action::SkipLong => _ = varint::read(rest)?,
            Action::SkipDouble => _ = take_array::<8>(rest)?,
        }
        Some(input)
    }
}

#[inline(always)]
fn sized<'a, N: Numbers>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let len = usize::try_from(N::long(varint::read(input)?)).ok()?;
    take(input, len)
}
