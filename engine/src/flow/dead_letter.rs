//! What becomes of a record that failed.

use millrace_codec::partition;
use millrace_expr::Value;
use millrace_topology::OnError;

use super::Batch;
use crate::fault::{Cause, Fault, Outcome};
use crate::output::OutputEntry;
use crate::record::Place;
use crate::{Destination, DropReason, Headers, Placement, RawRecord};

const MAX_MESSAGE_BYTES: usize = 2_000;

/// What is known of where a failed record came from.
#[derive(Clone, Copy, Default)]
pub(crate) struct Evidence<'a> {
    pub place: Option<&'a Place>,
    /// Absent after a repartition or a timer.
    pub source: Option<&'a RawRecord<'a>>,
}

impl Batch {
    /// Applies `onError` to a failure whose work has been undone. Gives the failure back if the task must stop.
    #[cold]
    pub fn reject(&mut self, mut fault: Fault, evidence: Evidence) -> Outcome {
        let Some((node, input)) = fault.0.culprit.as_ref().filter(|_| fault.is_bad_record()) else { return Err(fault) };
        let (node, cause) = (*node, fault.0.cause.to_string());
        if let Some(trace) = &self.trace {
            trace.add(node, &input.as_record(), fault.0.cause.to_event());
        }
        let reason = match self.on_error {
            OnError::Fail => return Err(fault),
            OnError::Skip => DropReason::Skipped,
            OnError::DeadLetter => {
                if let Err(unsent) = self.send_dead_letter(&fault, &cause, evidence) {
                    fault.0.cause = Cause::Fatal(format!("{cause}; and it is no dead letter, as {}", unsent.0.cause));
                    return Err(fault);
                }
                DropReason::DeadLetter
            }
        };
        self.counts[node].dropped[reason as usize] += 1;
        Ok(())
    }

    fn send_dead_letter(&mut self, fault: &Fault, cause: &str, evidence: Evidence) -> Outcome {
        let Some((node, input)) = &fault.0.culprit else { return Ok(()) };
        let shown;
        let (key, value, mut headers, timestamp) = match evidence.source {
            Some(raw) => (raw.key, raw.value, Headers::read(raw.headers), raw.timestamp),
            None => {
                shown = (input.key.as_str().map(Into::into).or_else(|| as_json(&input.key)), as_json(&input.value));
                (shown.0.as_deref(), shown.1.as_deref(), input.headers.clone(), input.timestamp)
            }
        };
        let exception = match &fault.0.cause {
            Cause::Expression { error, .. } => error.code(),
            _ => "bad-record",
        };
        let mut add = |name: &str, text: &str| headers.push(name.as_bytes(), Some(text.as_bytes()));
        add("__streams.errors.exception", exception);
        add("__streams.errors.message", &cause[..cause.floor_char_boundary(MAX_MESSAGE_BYTES)]);
        if let Some(place) = evidence.place {
            add("__streams.errors.topic", &place.topic.to_string());
            add("__streams.errors.partition", &place.partition.to_string());
            add("__streams.errors.offset", &place.offset.to_string());
        }
        add("millrace.node", &self.counts[*node].node);

        let start = self.output.arena.len();
        self.output.arena.extend_from_slice(key.unwrap_or_default());
        self.output.arena.extend_from_slice(value.unwrap_or_default());
        let entry = OutputEntry {
            destination: Destination::DeadLetter,
            placement: key.map_or(Placement::Any, |key| Placement::Hash(partition::hash(key))),
            start,
            key_len: key.map(|key| key.len() as u32),
            value_len: value.map(|value| value.len() as u32),
            headers_len: 0,
            timestamp: timestamp.max(0),
            text_key: evidence.source.is_some() || input.key.as_str().is_some(),
        };
        self.send(entry, &headers)
    }
}

fn as_json(value: &Value) -> Option<Vec<u8>> {
    let mut text = Vec::new();
    crate::files::write_json(value, &mut text);
    (!value.is_null()).then_some(text)
}
