//! Building lists, maps and text.

use smallvec::SmallVec;

use super::Frame;
use crate::error::Result;
use crate::limits::TextBuilder;
use crate::ops::convert;
use crate::program::Node;
use crate::value::{Layout, List, Map, Value};

impl Node {
    /// Evaluates all operands into a buffer on the stack, and hands it to `build`.
    #[inline(always)]
    fn assemble(&self, frame: &Frame, build: impl FnOnce(&mut [Value]) -> Value) -> Result {
        let mut values = SmallVec::<[Value; 8]>::with_capacity(self.args.len());
        for arg in &self.args {
            values.push(arg.owned(frame)?);
        }
        let value = build(&mut values);
        // The operands are shared, not copied, so only their size and depth are checked.
        crate::limits::check_value(&value).map_err(|error| self.fault(error))?;
        Ok(value)
    }

    #[inline(never)]
    pub(super) fn list(&self, frame: &Frame) -> Result {
        self.assemble(frame, |items| Value::List(List::take(items)))
    }

    #[inline(never)]
    pub(super) fn record(&self, layout: &Layout, frame: &Frame) -> Result {
        self.assemble(frame, |values| Value::Map(Map::take(layout.clone(), values)))
    }

    #[inline(never)]
    pub(super) fn map(&self, frame: &Frame) -> Result {
        let Value::List(parts) = self.list(frame)? else { unreachable!("an inline list is a list") };
        self.built(Value::map(parts.as_chunks().0.iter().map(|[key, value]| (key, value.clone()))), frame)
    }

    #[inline(never)]
    pub(super) fn concat(&self, frame: &Frame) -> Result {
        let mut text = TextBuilder::default();
        for part in &self.args {
            convert::append(part.borrowed(frame, &mut None)?, &mut text).map_err(|error| part.fault(error))?;
        }
        self.built(text.finish(), frame)
    }
}
