//! Has the rows of the records that come next brought into the processor's cache. With many keys, waiting for memory
//! is otherwise the largest cost of a stateful record.

use millrace_codec::{Codecs, Decoder, Side};
use millrace_expr::Reads;
use millrace_statestore::{Key, State, WARMED_KEYS};
use millrace_topology::{Input, Origin, Plan};

use crate::stored::{KeyBuffer, tag};
use crate::{Feed, Headers};

pub(super) struct Foresight {
    /// For each input whose keys are cheap to read: their decoder, and how many more records are warm.
    inputs: Vec<Option<(Decoder, usize)>>,
    keys: Vec<Key>,
    buffer: KeyBuffer,
}

impl Foresight {
    pub fn new(plan: &Plan, sub: usize, codecs: &Codecs) -> Self {
        let sub = &plan.subs[sub];
        let decoder = |input: &Input| {
            let Origin::Topic(topic) = &input.origin else { return None };
            let format = &plan.topology.nodes[sub.steps[input.steps[0]].node].op.source()?.key_format;
            let is_of_use = !sub.stores.is_empty() && !format.needs_registry();
            is_of_use.then(|| (Decoder::new(format, &Reads::All, topic, Side::Key, codecs), 0))
        };
        Self { inputs: sub.inputs.iter().map(decoder).collect(), keys: Vec::new(), buffer: KeyBuffer::default() }
    }

    /// Call it before each record.
    #[inline]
    pub fn look_ahead(&mut self, input: usize, feed: &impl Feed, state: &State) {
        let Some((decoder, warm)) = &mut self.inputs[input] else { return };
        if *warm == 0 {
            *warm = WARMED_KEYS;
            if state.is_cold(tag::ROWS) {
                let canonical = |raw| {
                    let key = decoder.decode(Some(raw), Headers::NONE).ok()?;
                    self.buffer.encode(&key).ok().map(Key::of)
                };
                self.keys.clear();
                self.keys.extend(feed.coming_keys(input).take(WARMED_KEYS).filter_map(canonical));
                state.warm(tag::ROWS, &self.keys);
            }
        }
        *warm -= 1;
    }
}
