//! Diagnostics, tokens, completions, hover, samples and preview.
//!
//! Each request is answered afresh. Its topology is validated, samples are chosen for each source, and the engine
//! rehearses them; verdicts, previews and completions are then read off what each node saw.

mod analysis;
mod assist;
mod fetch;
mod focus;
mod outside;
mod preview;
mod profile;
mod propose;
mod protocol;
mod rehearsal;
mod samples;
mod verdicts;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use analysis::Analysis;
use millrace_codec::Codecs;
use millrace_expr::{Bindings, Functions, Scope, Value, Var};
use millrace_topology::{Diagnostic, Parsed};
use outside::Outside;
pub use outside::{TopicReader, TopicRecord};
pub use protocol::*;
pub use samples::MAX_TYPED_SAMPLES;

/// Remembers samples and schemas between requests.
pub struct Editor {
    outside: Outside,
    /// Codecs that neither write to the registry nor wait for it.
    rehearsal: Codecs,
}

/// Lets a newer request stop an older one.
#[derive(Clone, Default)]
pub struct Cancel(Arc<AtomicBool>);

/// How long a piece of work may go on.
#[derive(Clone)]
pub(crate) struct Allowance(Cancel, Instant);

impl Allowance {
    fn new(cancel: &Cancel, time: Duration) -> Self {
        Self(cancel.clone(), Instant::now() + time)
    }

    fn is_spent(&self) -> bool {
        self.0.check().is_err() || Instant::now() > self.1
    }
}

/// An editor with what one request runs under. Its calls may block for most of a second.
#[derive(Clone, Copy)]
pub struct Session<'a> {
    pub editor: &'a Editor,
    /// The server's custom functions and secrets.
    pub functions: &'a Functions,
    pub cancel: &'a Cancel,
}

impl Editor {
    /// With no `topics`, only typed samples are real.
    pub fn new(codecs: Codecs, topics: Option<Arc<dyn TopicReader>>) -> Self {
        Self { rehearsal: codecs.rehearsal().cached_only(), outside: Outside::new(codecs, topics) }
    }
}

impl Cancel {
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    fn check(&self) -> Result<(), Refusal> {
        if self.0.load(Ordering::Relaxed) { Err(Refusal::Cancelled) } else { Ok(()) }
    }
}

impl Session<'_> {
    pub fn validate(&self, request: &Request) -> Result<Validation, Refusal> {
        let alone = focus::standalone(request);
        let request = alone.as_ref().unwrap_or(request);
        let analysis = Analysis::new(self, request, None)?;
        let mut diagnostics = verdicts::diagnostics(&analysis);
        for diagnostic in diagnostics.iter_mut().filter(|diagnostic| alone.is_some() && diagnostic.node.is_some()) {
            (diagnostic.pointer, diagnostic.node, diagnostic.field) = (EXPRESSION.into(), None, None);
        }
        Ok(Validation { valid: analysis.validated.is_valid(), diagnostics, notes: analysis.notes })
    }

    pub fn preview(&self, request: &Request) -> Result<Preview, Refusal> {
        if let Some(text) = request.expression.as_ref().filter(|_| focus::is_standalone(request)) {
            return Ok(match self.evaluate(text, request) {
                Ok(value) => Preview { value: Some(value), ..Default::default() },
                Err(problems) => {
                    let diagnostics = problems.iter().map(|problem| Diagnostic::in_text(EXPRESSION, text, problem));
                    Preview { diagnostics: Some(diagnostics.collect()), ..Default::default() }
                }
            });
        }
        let analysis = Analysis::new(self, request, None)?;
        Ok(preview::preview(&analysis, request.only.as_deref(), verdicts::diagnostics(&analysis)))
    }

    fn evaluate(&self, text: &str, request: &Request) -> Result<Value, Vec<millrace_expr::Diagnostic>> {
        let (functions, _) = Parsed::new(&request.topology).topology.with_functions(self.functions);
        let program = millrace_expr::compile(text, &Scope::RECORD, &functions)?;
        let (key, value, headers) = (Value::from(&request.key), Value::from(&request.value), Value::map::<Value>([]));
        let bindings = Bindings::new(&key, &value).with(Var::Timestamp, &Value::Int(0)).with(Var::Headers, &headers);
        program.eval(&bindings).map_err(|error| vec![error.to_diagnostic()])
    }
}

/// The pointer of an expression by itself, in its request.
const EXPRESSION: &str = "/expression";
