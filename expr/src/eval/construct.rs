//! Building lists, maps and text.

use super::Frame;
use crate::error::Result;
use crate::limits::{TextBuilder, check_value};
use crate::ops::convert;
use crate::program::{Node, Op};
use crate::value::{Layout, List, Map, Value};

impl Node {
    /// Evaluates the operands straight into their places in a container.
    #[inline(always)]
    fn fill(&self, places: &mut [Value], frame: &Frame) -> Result<()> {
        for (arg, place) in self.args.iter().zip(places) {
            let number = if let Op::Arithmetic(op) = arg.op { arg.quick_arithmetic(op, frame) } else { None };
            match number {
                Some(number) => *place = number.into_value(),
                None => *place = arg.owned(frame)?,
            }
        }
        Ok(())
    }

    /// The operands are shared, not copied, so only their size and depth are checked.
    #[inline(always)]
    fn checked(&self, container: Value) -> Result {
        check_value(&container).map_err(|error| self.fault(error))?;
        Ok(container)
    }

    #[inline(never)]
    pub(super) fn list(&self, frame: &Frame) -> Result {
        self.checked(Value::List(List::filled(self.args.len(), |items| self.fill(items, frame))?))
    }

    #[inline(never)]
    pub(super) fn record(&self, layout: &Layout, frame: &Frame) -> Result {
        self.checked(Value::Map(Map::filled(layout.clone(), |values| self.fill(values, frame))?))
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
