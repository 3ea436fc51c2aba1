//! Selection and projection.

use smallvec::SmallVec;

use super::Frame;
use crate::advice::dereferenced_null;
use crate::diagnostic::Span;
use crate::error::{EvalError, Result, describe};
use crate::limits::check_value;
use crate::ops::convert;
use crate::program::{Iteration, Node};
use crate::scope::Var;
use crate::syntax::Loop;
use crate::value::{Layout, List, Map, Value};

type Items = SmallVec<[Value; 8]>;

impl Node {
    #[inline(never)]
    pub(super) fn iterate(&self, mode: Loop, iteration: &Iteration, frame: &Frame) -> Result {
        let mut slot = None;
        let target = self.args[0].borrowed(frame, &mut slot)?;
        let made: Vec<Value>;
        let elements: &[Value] = match target {
            Value::List(items) | Value::Set(items) => items,
            Value::Null if iteration.link.safe => return Ok(Value::Null),
            other => {
                made = elements_of(other, mode, iteration, frame).map_err(|error| self.fault(error))?;
                &made
            }
        };
        let mut results = Items::new();
        for this in elements {
            frame.budget.spend(iteration.steps_per_element).map_err(|error| self.fault(error))?;
            let inner = Frame { this, ..*frame };
            if mode == Loop::Project {
                results.push(self.args[1].owned(&inner)?);
            } else if self.args[1].predicate(&inner, "a selection")? {
                results.push(this.clone());
                if mode == Loop::First {
                    break;
                }
            }
        }
        let result = gather(mode, target, results);
        check_value(&result).map_err(|error| self.fault(error))?;
        Ok(result)
    }

    #[inline(never)]
    pub(super) fn entry_part(&self, part: Var, frame: &Frame) -> Result {
        match self.args[0].borrowed(frame, &mut None)? {
            Value::Entry(entry) => Ok(if part == Var::Key { &entry.0 } else { &entry.1 }.clone()),
            _ => Err(ambiguous_root(part, self.span).at(self.span)),
        }
    }
}

fn elements_of(target: &Value, mode: Loop, iteration: &Iteration, frame: &Frame) -> Result<Vec<Value>> {
    match target {
        Value::Map(map) => {
            frame.budget.spend(4 * map.len())?;
            Ok(map.iter().map(|(key, value)| Value::entry(key.clone(), value.clone())).collect())
        }
        Value::Bytes(bytes) => frame.budget.spend(2 * bytes.len()).map(|()| convert::signed_bytes(bytes)),
        Value::Null => Err(dereferenced_null(&format!("go through `{}`", mode.symbol()), iteration.link)),
        other => Err(cannot_iterate(mode, &describe(other))),
    }
}

/// A selection from a map gives a map, even of its first or last entry.
fn gather(mode: Loop, target: &Value, mut results: Items) -> Value {
    let kept = match (mode, results.len().checked_sub(1)) {
        (Loop::All | Loop::Project, _) => &mut results[..],
        (_, Some(last)) => &mut results[last..],
        (_, None) => return Value::Null,
    };
    match (mode, target) {
        (Loop::All | Loop::First | Loop::Last, Value::Map(_)) => {
            let entries =
                || kept.iter().filter_map(|entry| if let Value::Entry(entry) = entry { Some(entry) } else { None });
            let mut values: Items = entries().map(|entry| entry.1.clone()).collect();
            Value::Map(Map::take(Layout::open(entries().map(|entry| &entry.0)), &mut values))
        }
        (Loop::First | Loop::Last, _) => std::mem::take(&mut kept[0]),
        _ => Value::List(List::take(kept)),
    }
}

pub(crate) fn cannot_iterate(mode: Loop, subject: &str) -> EvalError {
    EvalError::new("type-mismatch", format!("`{}` needs a list, a set or a map, not {subject}", mode.symbol()))
}

/// A bare `key` or `value` at `span`, in a loop over something other than a map's entries.
pub(crate) fn ambiguous_root(part: Var, span: Span) -> EvalError {
    let name = part.name();
    let message = format!(
        "in a loop over a list, `{name}` alone is ambiguous: write `#root.{name}` for the record's, or `#this` for \
         the element (`#this.get('{name}')` for its field)"
    );
    EvalError::new("ambiguous-root", message).with_fix(span, format!("#root.{name}"))
}
