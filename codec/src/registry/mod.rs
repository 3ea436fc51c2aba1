//! The Schema Registry client: what can be asked, and a cache that keeps an outage from blocking a thread.
//!
//! Each lookup runs on a thread of its own. Its caller waits a moment, then is told of an outage and asks again
//! later, so a registry that hangs stalls only the topologies that need it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

mod http;
mod request;

use http::Http;
pub use http::RegistrySettings;
pub use request::resolve_references;
pub(crate) use request::{Registered, Request};

/// The longest that anyone waits for a lookup whose last try met an outage.
const RETRY_WAIT: Duration = Duration::from_millis(100);
/// The least time between a lookup that met an outage and the next for the same thing.
const OUTAGE_PAUSE: Duration = Duration::from_millis(500);
/// Past this, finished lookups are forgotten. Bytes in another format can name any number of ids.
const MAX_ENTRIES: usize = 2_048;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum RegistryError {
    /// No such subject, version or id.
    #[error("{0}")]
    Missing(String),
    /// The schema is invalid, incompatible, or needs something that we do not do.
    #[error("{0}")]
    Unusable(String),
    #[error("{0}")]
    Unavailable(String),
}

/// How fresh an answer must be, and how long to wait for one.
#[derive(Clone, Copy)]
pub(crate) struct Patience {
    /// For an answer that can change, such as a subject's latest version.
    pub max_age: Duration,
    pub max_age_of_refusal: Duration,
    /// Counted from the start of the lookup, so that callers who come later do not wait it all again.
    pub wait: Duration,
}

impl Patience {
    /// For a record that cannot go on without the answer.
    pub(crate) const RECORD: Patience = Patience {
        max_age: Duration::from_secs(1),
        max_age_of_refusal: Duration::from_secs(1),
        wait: Duration::from_secs(3),
    };
    /// For a person who is typing, and may have just registered something.
    pub(crate) const EDITOR: Patience =
        Patience { max_age: Duration::ZERO, max_age_of_refusal: Duration::ZERO, wait: Duration::from_millis(700) };
}

pub(crate) type Answer = Result<Arc<Registered>, RegistryError>;

pub(crate) struct Registry {
    http: Http,
    entries: Mutex<HashMap<Request, Entry>>,
    answered: Condvar,
}

#[derive(Default)]
struct Entry {
    last: Option<(Answer, Instant)>,
    /// The last answer, if it was a schema, or else the one before an outage.
    found: Option<Arc<Registered>>,
    /// Set while a lookup runs.
    started: Option<Instant>,
}

impl Entry {
    fn fresh_answer(&self, request: &Request, patience: Patience) -> Option<Answer> {
        let (answer, at) = self.last.as_ref()?;
        let fresh = match answer {
            Ok(_) if request.is_permanent() => true,
            Err(RegistryError::Unavailable(_)) => at.elapsed() < OUTAGE_PAUSE,
            Ok(_) => at.elapsed() < patience.max_age,
            Err(_) => at.elapsed() < patience.max_age_of_refusal,
        };
        fresh.then(|| answer.clone())
    }

    fn outage(&self) -> Option<&RegistryError> {
        self.last.as_ref()?.0.as_ref().err().filter(|error| matches!(error, RegistryError::Unavailable(_)))
    }
}

impl Registry {
    pub(crate) fn new(settings: RegistrySettings) -> Result<Registry, String> {
        Ok(Registry { http: Http::new(settings)?, entries: Mutex::default(), answered: Condvar::new() })
    }

    pub(crate) fn get(self: &Arc<Self>, request: &Request, patience: Patience) -> Answer {
        let mut entries = self.entries.lock();
        if let Some(answer) = entries.get(request).and_then(|entry| entry.fresh_answer(request, patience)) {
            return answer;
        }
        if entries.len() >= MAX_ENTRIES {
            entries.retain(|_, entry| entry.started.is_some());
        }
        let entry = entries.entry(request.clone()).or_default();
        if entry.started.is_none() {
            let (registry, request) = (Arc::clone(self), request.clone());
            let lookup = std::thread::Builder::new().name("schema-lookup".to_owned());
            lookup
                .spawn(move || registry.look_up(&request))
                .map_err(|error| RegistryError::Unavailable(format!("cannot start a schema lookup: {error}")))?;
            entry.started = Some(Instant::now());
        }

        loop {
            let entry = entries.get(request).ok_or_else(|| self.silent())?;
            let wait = if entry.outage().is_some() { patience.wait.min(RETRY_WAIT) } else { patience.wait };
            match (entry.started, &entry.last) {
                (Some(started), _) if started.elapsed() < wait => {
                    self.answered.wait_until(&mut entries, started + wait);
                }
                (None, Some((answer, _))) => return answer.clone(),
                _ => return Err(entry.outage().cloned().unwrap_or_else(|| self.silent())),
            }
        }
    }

    /// The last answer however old, without waiting. What was never asked is looked up for the next caller.
    pub(crate) fn cached(self: &Arc<Self>, request: &Request) -> Answer {
        let known = |entry: &Entry| entry.found.clone().map(Ok).or_else(|| Some(entry.last.as_ref()?.0.clone()));
        let answer = self.entries.lock().get(request).and_then(known);
        match answer {
            None | Some(Err(RegistryError::Unavailable(_))) => {
                self.get(request, Patience { wait: Duration::ZERO, ..Patience::RECORD })
            }
            Some(answer) => answer,
        }
    }

    /// Blocks until the registry answers or the call times out.
    pub(crate) fn subjects(&self) -> Result<Vec<String>, RegistryError> {
        self.http.call(&["subjects"], &[], None)
    }

    fn silent(&self) -> RegistryError {
        RegistryError::Unavailable(format!("{} has not answered yet", self.http.name()))
    }

    fn look_up(&self, request: &Request) {
        let known = self.entries.lock().get(request).and_then(|entry| entry.found.clone());
        // A schema is anyone's text, given to another project's parser: a panic must not leave the lookup unanswered.
        let send = std::panic::AssertUnwindSafe(|| request.send(&self.http, known.clone()));
        let answer = std::panic::catch_unwind(send)
            .unwrap_or_else(|_| Err(RegistryError::Unusable("the schema could not be parsed".to_owned())));
        let found = if matches!(answer, Err(RegistryError::Unavailable(_))) { known } else { answer.clone().ok() };
        let entry = Entry { found, last: Some((answer, Instant::now())), started: None };
        self.entries.lock().insert(request.clone(), entry);
        self.answered.notify_all();
    }
}
