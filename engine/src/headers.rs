//! A record's headers, in the one form that records, stores and output share.

use std::sync::Arc;

use millrace_expr::Value;

use crate::{HeaderVisitor, RawHeaders};

const NULL_LEN: u32 = u32::MAX;

/// Names and values in order, each as a 32-bit length and its bytes. Cheap to clone, and free when empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Headers(Option<Arc<Vec<u8>>>);

impl Headers {
    pub const NONE: &Self = &Self(None);

    pub fn read(raw: &dyn RawHeaders) -> Self {
        let mut headers = Self::default();
        raw.for_each(&mut |name, value| headers.push(name, value));
        headers
    }

    pub fn push(&mut self, name: &[u8], value: Option<&[u8]>) {
        let out = Arc::make_mut(self.0.get_or_insert_default());
        for part in [Some(name), value] {
            out.extend_from_slice(&part.map_or(NULL_LEN, |bytes| bytes.len() as u32).to_le_bytes());
            out.extend_from_slice(part.unwrap_or_default());
        }
    }

    pub fn iter(&self) -> HeaderIter<'_> {
        HeaderIter(self.as_bytes())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// The map that `#headers` is: each name's last value, as text if it is UTF-8.
    pub fn to_value(&self) -> Value {
        thread_local! {
            static NO_HEADERS: Value = Value::map::<Value>([]);
        }
        if self.is_empty() {
            return NO_HEADERS.with(Value::clone);
        }
        let shown = |bytes: &[u8]| str::from_utf8(bytes).map_or_else(|_| Value::bytes(bytes), Value::str);
        Value::map(
            self.iter().map(|(name, value)| (Value::str(String::from_utf8_lossy(name)), value.map(shown).into())),
        )
    }

    /// The inverse of [`Headers::to_value`]. Numbers and booleans become their text.
    pub fn from_value(value: &Value) -> Result<Self, String> {
        let map = value
            .as_map()
            .ok_or_else(|| format!("headers are a map of names to values, not {}", value.kind().described()))?;
        let mut headers = Self::default();
        for (name, value) in map.iter() {
            let name = name.to_text();
            match value {
                Value::Null => headers.push(name.as_bytes(), None),
                Value::Bytes(bytes) | Value::BadText(bytes) => headers.push(name.as_bytes(), Some(bytes)),
                Value::List(_) | Value::Set(_) | Value::Map(_) | Value::Entry(_) | Value::Windowed(_) => {
                    let kind = value.kind().described();
                    return Err(format!("the header '{name}' is {kind}; give text or bytes, such as #toJson(…)"));
                }
                _ => headers.push(name.as_bytes(), Some(value.to_string().as_bytes())),
            }
        }
        Ok(headers)
    }

    pub(crate) fn from_bytes(bytes: &[u8]) -> Self {
        Self((!bytes.is_empty()).then(|| Arc::new(bytes.to_vec())))
    }

    pub(crate) fn as_bytes(&self) -> &[u8] {
        self.0.as_deref().map_or(&[], Vec::as_slice)
    }
}

impl RawHeaders for Headers {
    fn for_each(&self, visit: &mut HeaderVisitor) {
        self.iter().for_each(|(name, value)| visit(name, value));
    }
}

impl millrace_codec::Headers for Headers {
    fn last(&self, name: &str) -> Option<&[u8]> {
        self.iter().filter(|(found, _)| *found == name.as_bytes()).last()?.1
    }
}

/// Gives `(name, value)`.
#[derive(Clone, Copy, Debug)]
pub struct HeaderIter<'a>(pub(crate) &'a [u8]);

impl<'a> HeaderIter<'a> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn part(&mut self) -> Option<Option<&'a [u8]>> {
        let (len, rest) = self.0.split_first_chunk()?;
        let len = u32::from_le_bytes(*len);
        let (part, rest) = rest.split_at_checked(if len == NULL_LEN { 0 } else { len as usize })?;
        self.0 = rest;
        Some((len != NULL_LEN).then_some(part))
    }
}

impl<'a> Iterator for HeaderIter<'a> {
    type Item = (&'a [u8], Option<&'a [u8]>);

    fn next(&mut self) -> Option<Self::Item> {
        Some((self.part()??, self.part()?))
    }
}
