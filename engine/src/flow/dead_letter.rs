//! What becomes of a record that failed.

use millrace_codec::partition;
use millrace_expr::Value;
use millrace_topology::OnError;

use super::Batch;
use crate::fault::{Cause, Fault, Outcome};
use crate::output::OutputEntry;
use crate::receipt::{self, Receipt, Spot, Undone};
use crate::record::{Place, Record};
use crate::{Destination, DropReason, Headers, Placement, RawRecord};

const MAX_MESSAGE_BYTES: usize = 2_000;

/// What is known of where a failed record came from.
#[derive(Clone, Copy, Default)]
pub(crate) struct Evidence<'a> {
    pub place: Option<&'a Place>,
    pub work: Work<'a>,
}

/// What a replay would have to do again.
#[derive(Clone, Copy, Default)]
pub(crate) enum Work<'a> {
    #[default]
    Unrepeatable,
    /// `starts` has the source nodes of the input, each with the first offset that it takes.
    Source {
        input: usize,
        raw: &'a RawRecord<'a>,
        starts: &'a [(usize, i64)],
    },
    Repartition {
        input: usize,
        offset: i64,
        record: &'a Record<'a>,
    },
    Held {
        node: usize,
        spot: Spot,
        record: &'a Record<'a>,
    },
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
        let source = if let Work::Source { raw, .. } = evidence.work { Some(raw) } else { None };
        let (key, value, mut headers, timestamp) = match source {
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

        let entry = OutputEntry {
            destination: Destination::DeadLetter,
            placement: key.map_or(Placement::Any, |key| Placement::Hash(partition::hash(key))),
            start: self.output.arena.len(),
            key_len: key.map(|key| key.len() as u32),
            value_len: value.map(|value| value.len() as u32),
            headers_len: 0,
            timestamp: timestamp.max(0),
            text_key: source.is_some() || input.key.as_str().is_some(),
        };
        let receipt = self.receipt(evidence.work);
        let mut send = |receipt: Option<&Receipt>| {
            let mut headers = headers.clone();
            receipt.inspect(|receipt| headers.push(receipt::HEADER, Some(&receipt.to_json())));
            self.output.arena.extend_from_slice(key.unwrap_or_default());
            self.output.arena.extend_from_slice(value.unwrap_or_default());
            self.send(entry, &headers)
        };
        // A receipt that holds the record may be what makes the letter too large.
        send(receipt.as_ref()).or_else(|_| send(receipt.map(Receipt::without_work).as_ref()))
    }

    fn receipt(&self, work: Work) -> Option<Receipt> {
        let (signature, id) = (self.signature.as_ref()?, |node: usize| self.counts[node].node.clone());
        let (input, undone) = match work {
            Work::Unrepeatable => (None, None),
            Work::Source { input, raw, starts } => {
                let RawRecord { offset, timestamp, .. } = *raw;
                let nodes = starts.iter().filter(|(_, start)| offset >= *start).map(|(node, _)| id(*node)).collect();
                let headers = Headers::read(raw.headers).iter().count();
                (Some(input), Some(Undone::Source { nodes, offset, timestamp, headers }))
            }
            Work::Repartition { input, offset, record } => {
                (Some(input), Some(Undone::Repartition { offset, record: receipt::pack(record) }))
            }
            Work::Held { node, spot, record } => {
                (None, Some(Undone::Held { node: id(node), spot, record: receipt::pack(record) }))
            }
        };
        Some(Receipt::new(signature, input, undone))
    }
}

fn as_json(value: &Value) -> Option<Vec<u8>> {
    let mut text = Vec::new();
    crate::files::write_json(value, &mut text);
    (!value.is_null()).then_some(text)
}
