use std::fmt;

use millrace_expr::json::JsonError;

/// Why a record was not read or written.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CodecError {
    /// The record itself is at fault, and goes to `onError`.
    #[error("{0}")]
    BadRecord(String),
    /// The record may be fine: wait and try it again.
    #[error("{0}")]
    Outage(String),
    /// A Debezium message that is no change to a row. It is dropped and counted.
    #[error("the record is a Debezium message, not a row")]
    NotData,
}

/// Something wrong at one place inside a value. Its path grows as it is passed outwards.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Flaw(Box<(String, String)>);

impl Flaw {
    #[cold]
    pub(crate) fn new(message: impl Into<String>) -> Flaw {
        Flaw(Box::new((String::new(), message.into())))
    }

    #[cold]
    pub(crate) fn in_field(mut self, name: impl fmt::Display) -> Flaw {
        self.0.0.insert_str(0, &format!(".{name}"));
        self
    }

    #[cold]
    pub(crate) fn in_item(mut self, index: impl fmt::Display) -> Flaw {
        self.0.0.insert_str(0, &format!("[{index}]"));
        self
    }

    #[cold]
    pub(crate) fn advising(mut self, way_out: &str) -> Flaw {
        self.0.1 = format!("{}; {way_out}", self.0.1);
        self
    }

    /// A bad record: `what` is wrong, because of this.
    #[cold]
    pub(crate) fn makes(self, what: impl fmt::Display) -> CodecError {
        CodecError::BadRecord(format!("{what}: {self}"))
    }
}

impl From<JsonError> for Flaw {
    fn from(error: JsonError) -> Flaw {
        Flaw::new(error.to_string())
    }
}

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MAX_PATH_CHARS: usize = 200;
        let (path, message) = &*self.0;
        let path = path.strip_prefix('.').unwrap_or(path);
        match path.char_indices().nth(MAX_PATH_CHARS) {
            _ if path.is_empty() => f.write_str(message),
            Some((cut, _)) => write!(f, "at `{}…`, {message}", &path[..cut]),
            None => write!(f, "at `{path}`, {message}"),
        }
    }
}
