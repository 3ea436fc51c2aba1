//! Fields, properties, methods and indexes.

use super::Frame;
use super::call::with_args;
use crate::advice::{cannot_index, dereferenced_null, missing_method};
use crate::builtins::{self, Call};
use crate::error::{EvalError, Result, describe};
use crate::limits::check_value;
use crate::ops::{bounds, convert, utf16};
use crate::program::{Access, FieldSite, How, Node, Reshape};
use crate::value::Value;

impl Node {
    #[inline(never)]
    pub(super) fn field(&self, site: &FieldSite, access: &Access, frame: &Frame) -> Result {
        match self.args[0].borrowed(frame, &mut None)? {
            Value::Map(map) => site.find(map).cloned().ok_or_else(|| self.fault(builtins::lacks(map, &site.name))),
            other => self.access_on(other, access, frame),
        }
    }

    #[inline(never)]
    pub(super) fn reshape(&self, reshape: &Reshape, access: &Access, frame: &Frame) -> Result {
        match self.args[0].borrowed(frame, &mut None)? {
            Value::Map(map) => {
                let member = self.args.get(2).map(|member| member.owned(frame)).transpose()?;
                let result = Value::Map(reshape.apply(map, member));
                frame.budget.spend(map.len()).and_then(|()| check_value(&result)).map_err(|error| self.fault(error))?;
                Ok(result)
            }
            other => self.access_on(other, access, frame),
        }
    }

    #[inline(never)]
    pub(super) fn access(&self, access: &Access, frame: &Frame) -> Result {
        self.access_on(self.args[0].borrowed(frame, &mut None)?, access, frame)
    }

    #[inline]
    fn access_on(&self, target: &Value, access: &Access, frame: &Frame) -> Result {
        let args = &self.args[1..];
        match &access.how {
            How::Method(overloads) | How::Property(overloads) if let Some(builtin) = overloads.on(target.kind()) => {
                self.call_builtin(builtin, target.plain(), &access.prepared, args, frame)
            }
            How::Index if !target.is_null() => {
                let mut slot = None;
                let position = args[0].borrowed(frame, &mut slot)?;
                index(&Call { this: target, args: &[position], prepared: &access.prepared, budget: frame.budget })
                    .map_err(|error| self.fault(error))
            }
            _ => self.not_applicable(target, access, frame),
        }
    }

    #[inline(never)]
    fn not_applicable(&self, target: &Value, access: &Access, frame: &Frame) -> Result {
        // As in Spring, a method's arguments are evaluated even if its target is null.
        let args = if matches!(access.how, How::Method(_)) { &self.args[1..] } else { &[] };
        with_args(args, frame, |_| match target {
            Value::Null if access.link.safe => Ok(Value::Null),
            Value::Null => Err(self.fault(dereferenced_null(&access.purpose(), access.link))),
            Value::BadText(_) => Err(self.fault(EvalError::bad_text())),
            _ => Err(missing_method(Some(&describe(target)), &[target.kind()], access, args.len())),
        })
    }
}

impl Access {
    /// What it does to its target, to complete "… is null, so it cannot ".
    pub(crate) fn purpose(&self) -> String {
        match self.how {
            How::Method(_) => format!("answer `{}(…)`", self.name.text),
            How::Property(_) => format!("give `{}`", self.name.text),
            How::Index => "be indexed".to_owned(),
        }
    }
}

fn index(call: &Call) -> Result {
    let key = call.args[0];
    let position = || {
        let position = key.as_int().or_else(|| convert::to_int(key));
        position.ok_or_else(|| EvalError::mismatch(1, key, "an index needs an integer"))
    };
    match call.this {
        Value::Map(_) if key.is_null() => Err(EvalError::mismatch(1, key, "an index needs a value")),
        Value::Map(_) => builtins::member(call),
        Value::List(items) | Value::Set(items) => bounds::item_at(items, position()?).cloned(),
        Value::Str(text) => {
            call.budget.read(text.len())?;
            Ok(Value::str(utf16::char_of(utf16::unit_at(text, position()?)?).encode_utf8(&mut [0; 4])))
        }
        Value::Bytes(bytes) => {
            let position = position()?;
            let byte = usize::try_from(position).ok().and_then(|position| bytes.get(position));
            byte.map(|&byte| Value::Int((byte as i8).into()))
                .ok_or_else(|| bounds::out_of_range(position, bytes.len(), "bytes"))
        }
        Value::BadText(_) => Err(EvalError::bad_text()),
        other => Err(cannot_index(&describe(other))),
    }
}
