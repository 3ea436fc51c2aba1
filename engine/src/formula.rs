//! A node's compiled expression, evaluated on records.

use millrace_expr::{Bindings, EvalError, Functions, Program, Reads, Value, Var};
use millrace_topology::Expression;

use crate::fault::{Cause, Fault, Outcome};
use crate::record::{Place, Record};
use crate::trace::Trace;
use crate::{Event, Headers, SetupError};

#[derive(Clone)]
pub(crate) struct Formula {
    program: Program,
    field: String,
    uses_metadata: bool,
    /// With the index of the node.
    trace: Option<(Trace, usize)>,
}

impl Formula {
    pub fn compile(node: &str, expression: &Expression, functions: &Functions) -> Result<Self, SetupError> {
        let field = expression.field.clone();
        let program =
            millrace_expr::compile(&expression.text, &expression.sees.scope(), functions).map_err(|problems| {
                let cause = problems.first().map(|problem| problem.message.clone()).unwrap_or_default();
                SetupError::Expression { node: node.into(), field: field.clone(), cause }
            })?;
        let metadata = [Var::Timestamp, Var::Headers, Var::Topic, Var::Partition, Var::Offset];
        Ok(Self { uses_metadata: metadata.into_iter().any(|var| program.uses(var)), program, field, trace: None })
    }

    pub fn traced(self, trace: Trace, node: usize) -> Self {
        Self { uses_metadata: true, trace: Some((trace, node)), ..self }
    }

    /// For going over a row's old value again, which a trace has already shown.
    pub fn untraced(&self) -> Self {
        Self { trace: None, ..self.clone() }
    }

    pub fn reads(&self, var: Var) -> Reads {
        self.program.reads(var)
    }

    #[inline]
    pub fn eval(&self, record: &Record) -> Outcome<Value> {
        self.run(record, Bindings::new(record.key, record.value), Program::eval)
    }

    #[inline]
    pub fn test(&self, record: &Record) -> Outcome<bool> {
        self.run(record, Bindings::new(record.key, record.value), Program::test)
    }

    #[inline]
    pub fn eval_with(&self, record: &Record, var: Var, value: &Value) -> Outcome<Value> {
        self.run(record, Bindings::new(record.key, record.value).with(var, value), Program::eval)
    }

    #[inline]
    pub fn eval_pair(&self, record: &Record, left: &Value, right: &Value) -> Outcome<Value> {
        let bindings =
            Bindings::EMPTY.with(Var::Key, record.key).with(Var::LeftValue, left).with(Var::RightValue, right);
        self.run(record, bindings, Program::eval)
    }

    pub fn eval_headers(&self, record: &Record) -> Outcome<Headers> {
        Headers::from_value(&self.eval(record)?).map_err(|problem| self.refuse(problem))
    }

    /// Reads what the expression gave as epoch milliseconds.
    pub fn as_timestamp(&self, value: &Value) -> Outcome<i64> {
        const WANTED: &str = "epoch milliseconds or ISO-8601 text with an offset, such as 2027-01-02T12:00:00Z";
        let time = match (value.as_int(), value.as_str()) {
            (Some(time), _) => time,
            (_, Some(text)) => match millrace_expr::time::parse_instant(text) {
                Ok(time) => time,
                Err(_) => return Err(self.refuse(format!("'{text}' is not {WANTED}; #parseTime reads other forms"))),
            },
            _ => return Err(self.wrong_kind(value, WANTED)),
        };
        if time < 0 {
            return Err(self.refuse(format!("{value} is before 1970, and Kafka has no negative timestamps")));
        }
        Ok(time)
    }

    /// The failure for a result that the operator cannot use.
    pub fn refuse(&self, problem: impl std::fmt::Display) -> Fault {
        Fault::record(format!("{}: {problem}", self.field))
    }

    pub fn wrong_kind(&self, value: &Value, wanted: &str) -> Fault {
        self.refuse(format!("gave {}, but must give {wanted}", value.kind().described()))
    }

    #[inline]
    fn run<T: Clone + Into<Value>>(
        &self,
        record: &Record,
        bindings: Bindings,
        how: impl Fn(&Program, &Bindings) -> Result<T, EvalError>,
    ) -> Outcome<T> {
        let result = if self.uses_metadata {
            self.run_with_metadata(record, bindings, &how)
        } else {
            how(&self.program, &bindings)
        };
        result.map_err(|error| Fault::new(Cause::Expression { field: self.field.clone(), error }))
    }

    fn run_with_metadata<T: Clone + Into<Value>>(
        &self,
        record: &Record,
        bindings: Bindings,
        how: &dyn Fn(&Program, &Bindings) -> Result<T, EvalError>,
    ) -> Result<T, EvalError> {
        let position = self.trace.as_ref().map_or(Ok(None), |(trace, _)| trace.before_evaluating())?;
        let timestamp = Value::Int(record.timestamp);
        let wants_headers = self.program.uses(Var::Headers) || self.trace.is_some();
        let headers = if wants_headers { record.headers.to_value() } else { Value::Null };
        let mut bindings = bindings.with(Var::Timestamp, &timestamp).with(Var::Headers, &headers);
        if let Some(Place { topic, partition, offset }) = record.place {
            let [partition, offset] = position.as_ref().map_or([partition, offset], <[Value; 2]>::each_ref);
            bindings = bindings.with(Var::Topic, topic).with(Var::Partition, partition).with(Var::Offset, offset);
        }
        let result = how(&self.program, &bindings);
        if let Some((trace, node)) = &self.trace {
            let bindings = Box::new(Var::ALL.map(|var| bindings.get(var).clone()));
            let (field, result) = (self.field.clone(), result.clone().map(Into::into));
            trace.add(*node, record, Event::Evaluated { field, bindings, result });
        }
        result
    }
}

/// One record dated 2099 would close every window, so it fails instead.
#[inline]
pub(crate) fn check_not_future(timestamp: i64, max_future: Option<i64>, wall_ms: i64) -> Outcome {
    match max_future {
        Some(max_future) if timestamp > wall_ms.saturating_add(max_future) => {
            let shown =
                jiff::Timestamp::from_millisecond(timestamp).map(|time| format!(" ({time})")).unwrap_or_default();
            Err(Fault::record(format!(
                "the timestamp {timestamp}{shown} is over maxFuture ({max_future} ms) past the wall clock; timestamps \
                 are epoch milliseconds. If it is right, raise config.maxFuture or set it to null"
            )))
        }
        _ => Ok(()),
    }
}
