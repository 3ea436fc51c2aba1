//! A failure on its way from an operator to the task.

use millrace_codec::CodecError;
use millrace_codec::internal::Corrupt;
use millrace_expr::{EvalError, Var};
use millrace_statestore::{Key, StoreError, TooLarge};

use crate::Event;
use crate::record::{Held, Record};

pub(crate) type Outcome<T = ()> = Result<T, Fault>;

/// Boxed, so that an [`Outcome`] fits a register.
pub(crate) struct Fault(pub Box<FaultDetails>);

pub(crate) struct FaultDetails {
    pub cause: Cause,
    /// The node that failed and its input, once the failure has left that node.
    pub culprit: Option<(usize, Held)>,
}

pub(crate) enum Cause {
    Expression {
        field: String,
        error: EvalError,
    },
    /// The record cannot be decoded, encoded or stored.
    Record(String),
    /// Going on would give wrong results, so `onError` does not apply.
    Fatal(String),
    Outage(String),
    Store(StoreError),
    /// No failure: the operator has done a burst of the work that a record set off, and will go on from this bookmark.
    Busy(Key),
}

impl Fault {
    #[cold]
    pub fn new(cause: Cause) -> Self {
        Self(Box::new(FaultDetails { cause, culprit: None }))
    }

    pub fn record(message: impl Into<String>) -> Self {
        Self::new(Cause::Record(message.into()))
    }

    /// Names `node` as the one that failed, unless one further down already is.
    #[cold]
    pub fn blame(mut self, node: usize, input: &Record) -> Self {
        self.0.culprit.get_or_insert_with(|| (node, input.to_held()));
        self
    }

    /// Whether the topology's `onError` decides what happens.
    pub fn is_bad_record(&self) -> bool {
        matches!(self.0.cause, Cause::Expression { .. } | Cause::Record(_))
    }

    /// An expression of the current node failed because the record's value is null.
    pub fn is_from_null_value(&self) -> bool {
        self.0.culprit.is_none()
            && matches!(&self.0.cause, Cause::Expression { error, .. } if error.null_root() == Some(Var::Value))
    }
}

impl Cause {
    pub fn to_event(&self) -> Event {
        let (field, error) = match self {
            Cause::Expression { field, error } => (Some(field.clone()), Some(error.clone())),
            _ => (None, None),
        };
        Event::Failed { cause: self.to_string(), field, error }
    }
}

impl std::fmt::Display for Cause {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Cause::Expression { field, error } => write!(f, "{field}: {error}"),
            Cause::Record(message) | Cause::Fatal(message) | Cause::Outage(message) => f.write_str(message),
            Cause::Store(error) => error.fmt(f),
            Cause::Busy(_) => f.write_str("the record must wait for earlier work"),
        }
    }
}

impl From<StoreError> for Fault {
    fn from(error: StoreError) -> Self {
        Self::new(Cause::Store(error))
    }
}

impl From<TooLarge> for Fault {
    fn from(error: TooLarge) -> Self {
        Self::record(format!("{error}; keep less for one key, or raise the producer's message.max.bytes"))
    }
}

/// Says which half of the record a codec failed on.
pub(crate) fn codec_fault(doing: &str, error: CodecError) -> Fault {
    match error {
        CodecError::Outage(reason) => Fault::new(Cause::Outage(reason)),
        error => Fault::record(format!("cannot {doing}: {error}")),
    }
}

pub(crate) fn corrupt(error: Corrupt) -> StoreError {
    StoreError::Corrupt(error.to_string())
}
