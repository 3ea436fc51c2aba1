//! Has the rows of the records that come next brought into the processor's cache. With many keys, waiting for memory
//! is otherwise the largest cost of a stateful record.

use std::ops::Range;

use millrace_codec::internal::{canonical_key, canonical_string};
use millrace_codec::{Codecs, Decoder, Format, Primitive, Side};
use millrace_expr::Reads;
use millrace_statestore::{State, WARMED_KEYS};
use millrace_topology::{Input, Origin, Plan};

use crate::stored::tag;
use crate::{Feed, Headers};

pub(super) struct Foresight {
    /// For each input whose keys are cheap to read: how, and how many more records are warm.
    inputs: Vec<Option<(Keys, usize)>>,
    /// Canonical keys, one after the other, and where each lies.
    bytes: Vec<u8>,
    places: Vec<Range<usize>>,
}

enum Keys {
    /// These need no decoding. One that is not UTF-8 warms nothing.
    Strings,
    Other(Decoder),
}

impl Foresight {
    pub fn new(plan: &Plan, sub: usize, codecs: &Codecs) -> Self {
        let sub = &plan.subs[sub];
        let keys = |input: &Input| {
            let Origin::Topic(topic) = &input.origin else { return None };
            let format = &plan.topology.nodes[sub.steps[input.steps[0]].node].op.source()?.key_format;
            let is_of_use = !sub.stores.is_empty() && !format.needs_registry();
            is_of_use.then(|| match format {
                Format::Primitive(Primitive::String) => (Keys::Strings, 0),
                _ => (Keys::Other(Decoder::new(format, &Reads::All, topic, Side::Key, codecs)), 0),
            })
        };
        Self { inputs: sub.inputs.iter().map(keys).collect(), bytes: Vec::new(), places: Vec::new() }
    }

    /// Call it before each record.
    #[inline]
    pub fn look_ahead(&mut self, input: usize, feed: &impl Feed, state: &State) {
        let Some((keys, warm)) = &mut self.inputs[input] else { return };
        if *warm == 0 {
            *warm = WARMED_KEYS;
            if state.is_cold(tag::ROWS) {
                self.bytes.clear();
                self.places.clear();
                feed.coming_keys(input).take(WARMED_KEYS).for_each(|raw| {
                    let start = self.bytes.len();
                    match keys {
                        Keys::Strings => canonical_string(raw, &mut self.bytes),
                        Keys::Other(decoder) => {
                            let key = decoder.decode(Some(raw), Headers::NONE).unwrap_or_default();
                            canonical_key(&key, &mut self.bytes);
                        }
                    }
                    self.places.push(start..self.bytes.len());
                });
                state.warm(tag::ROWS, &self.bytes, &self.places);
            }
        }
        *warm -= 1;
    }
}
