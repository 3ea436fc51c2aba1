//! A record's headers, in the one form that records, stores and output share.

use std::sync::Arc;

use crate::RawHeaders;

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

    pub(crate) fn as_bytes(&self) -> &[u8] {
        self.0.as_deref().map_or(&[], Vec::as_slice)
    }
}

impl RawHeaders for Headers {
    fn for_each(&self, visit: &mut dyn FnMut(&[u8], Option<&[u8]>)) {
        self.iter().for_each(|(name, value)| visit(name, value));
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
