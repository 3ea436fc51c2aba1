//! What the body of a built-in is given. Its arguments fit its signature already, so reading them cannot fail.

use std::borrow::Cow;
use std::sync::Arc;

use crate::error::{EvalError, Result};
use crate::limits::Budget;
use crate::pattern::Pattern;
use crate::time::{self, TimeZone};
use crate::value::{Map, NULL, Value};

/// What was made, once, of the literal arguments of one call.
#[derive(Default)]
pub(crate) struct Prepared {
    pub pattern: Option<Arc<Pattern>>,
    pub zone: Option<TimeZone>,
    pub secret: Option<Arc<[u8]>>,
}

#[derive(Clone, Copy)]
pub(crate) struct Call<'a> {
    /// The target of a method, and otherwise null.
    pub this: &'a Value,
    pub args: &'a [&'a Value],
    pub prepared: &'a Prepared,
    pub budget: &'a Budget,
}

impl<'a> Call<'a> {
    #[inline]
    pub fn text(&self) -> &'a str {
        self.this.as_str().unwrap_or_default()
    }

    #[inline]
    pub fn items(&self) -> &'a [Value] {
        self.this.as_items().unwrap_or_default()
    }

    #[inline]
    pub fn map(&self) -> &'a Map {
        self.this.as_map().expect("a map's method is called on a map")
    }

    /// An argument, or null if it was left out.
    #[inline]
    pub fn arg(&self, index: usize) -> &'a Value {
        self.args.get(index).copied().unwrap_or(&NULL)
    }

    /// All arguments from `first` on.
    pub fn rest(&self, first: usize) -> impl ExactSizeIterator<Item = Value> + 'a {
        self.args[first..].iter().map(|arg| (*arg).clone())
    }

    #[inline]
    pub fn str(&self, index: usize) -> &'a str {
        self.arg(index).as_str().unwrap_or_default()
    }

    #[inline]
    pub fn int(&self, index: usize) -> i64 {
        self.int_or(index, 0)
    }

    #[inline]
    pub fn int_or(&self, index: usize, default: i64) -> i64 {
        self.arg(index).as_int().unwrap_or(default)
    }

    #[inline]
    pub fn double(&self, index: usize) -> f64 {
        self.arg(index).as_double().unwrap_or(f64::NAN)
    }

    pub fn flag(&self, index: usize) -> bool {
        self.arg(index).as_bool().unwrap_or_default()
    }

    pub fn char(&self, index: usize) -> char {
        if let Value::Char(character) = self.arg(index) { *character } else { char::default() }
    }

    #[inline]
    pub fn list(&self, index: usize) -> &'a [Value] {
        self.arg(index).as_items().unwrap_or_default()
    }

    /// Bytes, or the UTF-8 of text.
    pub fn bytes(&self, index: usize) -> Cow<'a, [u8]> {
        match self.arg(index) {
            Value::Bytes(bytes) => Cow::Borrowed(bytes),
            Value::Str(text) => Cow::Borrowed(text.as_bytes()),
            other => Cow::Owned(other.to_string().into_bytes()),
        }
    }

    #[inline]
    pub fn pattern(&self, index: usize) -> Result<Cow<'a, Arc<Pattern>>> {
        match &self.prepared.pattern {
            Some(pattern) => Ok(Cow::Borrowed(pattern)),
            None => Pattern::computed(self.str(index), self.budget).map(Cow::Owned),
        }
    }

    /// The zone that an argument names, and UTC if it is left out.
    pub fn zone(&self, index: usize) -> Result<Cow<'a, TimeZone>> {
        match (&self.prepared.zone, self.arg(index).as_str()) {
            (Some(zone), _) => Ok(Cow::Borrowed(zone)),
            (None, Some(name)) => time::zone(name).map(Cow::Owned).map_err(EvalError::invalid),
            (None, None) => Ok(Cow::Owned(TimeZone::UTC)),
        }
    }
}
