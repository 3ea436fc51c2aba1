//! The records that a stream-stream join keeps as partners, and has no room for in memory.
//!
//! They lie in buckets by segment of time and key, so finding partners takes a point lookup or two and never a seek,
//! and expiry drops whole segments from the head of the store. A bucket that fills up continues in numbered chunks for
//! each side, so a hot key rewrites no more than one chunk for each record.

use millrace_statestore::{Key, Register, Slot, Space, State, Stored};

use crate::fault::Outcome;
use crate::time::Queue;
use crate::wire::{self, Decoded};

const CHUNK_BYTES: usize = 512;
const IS_RIGHT: u8 = 1;
const IS_MATCHED: u8 = 2;
const HAS_TICKET: u8 = 4;

#[derive(Clone, Copy)]
pub(super) struct Partner<'a> {
    pub side: usize,
    pub timestamp: i64,
    pub matched: bool,
    /// Its place in the waiting room, from which it is given alone if it never matches.
    pub ticket: Option<i64>,
    pub value: &'a [u8],
}

#[derive(Clone, Default)]
pub(super) struct Bucket {
    /// How many chunks of each side follow. A chunk has none itself.
    chunks: [u32; 2],
    entries: Vec<u8>,
}

pub(super) struct Partners {
    pub buckets: Queue<Bucket>,
    pub segment_ms: i64,
    /// No record here has a later timestamp.
    pub newest: Register,
}

impl Partners {
    pub fn add(&self, state: &mut State, key: &[u8], partner: Partner) -> Outcome {
        let (side, head_key) = (partner.side, Key::at(partner.timestamp / self.segment_ms).bytes(key));
        let head = state.slot(self.space(), &head_key)?;
        state.raise(self.newest, partner.timestamp);
        let chunks = state.value(head).map_or(0, |head| head.chunks[side]);
        let mut last =
            if chunks == 0 { head } else { state.slot(self.space(), &chunk_key(&head_key, side, chunks))? };
        if state.value(last).is_some_and(|bucket| bucket.entries.len() + partner.value.len() > CHUNK_BYTES) {
            let mut grown = state.value(head).cloned().unwrap_or_default();
            grown.chunks[side] += 1;
            state.set(head, Some(grown))?;
            last = state.slot(self.space(), &chunk_key(&head_key, side, chunks + 1))?;
        }
        let (chunks, earlier) = state.value(last).map_or(([0; 2], &[][..]), |bucket| (bucket.chunks, &bucket.entries));
        let mut entries = Vec::with_capacity(earlier.len() + partner.value.len() + 16);
        entries.extend_from_slice(earlier);
        partner.write(&mut entries);
        Ok(state.set(last, Some(Bucket { chunks, entries }))?)
    }

    /// Visits the key's records of `side` with timestamps in `from..=to`, as they were, and marks them as matched.
    /// Those with equal timestamps come in order of arrival.
    #[inline]
    pub fn claim(
        &self,
        state: &mut State,
        key: &[u8],
        side: usize,
        (from, to): (i64, i64),
        mut visit: impl FnMut(Partner) -> Decoded<()>,
    ) -> Outcome {
        if from > state.read(self.newest) {
            return Ok(());
        }
        let mut claim_in = |state: &mut State, slot: Slot<Bucket>| -> Outcome {
            let Some(bucket) = state.value(slot) else { return Ok(()) };
            let (mut rest, mut marked) = (&bucket.entries[..], None);
            while !rest.is_empty() {
                let at = bucket.entries.len() - rest.len();
                let partner = Partner::read(&mut rest)?;
                if partner.side == side && (from..=to).contains(&partner.timestamp) {
                    visit(partner)?;
                    if !partner.matched {
                        marked.get_or_insert_with(|| bucket.clone()).entries[at] |= IS_MATCHED;
                    }
                }
            }
            Ok(marked.map_or(Ok(()), |marked| state.set(slot, Some(marked)))?)
        };
        for segment in from.max(0) / self.segment_ms..=to / self.segment_ms {
            let head_key = Key::at(segment).bytes(key);
            let Some(head) = state.find(self.space(), &head_key)? else { continue };
            claim_in(state, head)?;
            for number in 1..=state.value(head).map_or(0, |head| head.chunks[side]) {
                let chunk = state.slot(self.space(), &chunk_key(&head_key, side, number))?;
                claim_in(state, chunk)?;
            }
        }
        Ok(())
    }

    /// Drops one bucket whose records are all older than `before`, and gives it with its key.
    #[inline]
    pub fn expire(&self, state: &mut State, before: i64) -> Outcome<Option<(Key, Bucket)>> {
        Ok(self.buckets.pop(state, before.max(0) / self.segment_ms - 1)?.map(|due| (due.key, due.value)))
    }

    fn space(&self) -> Space<Bucket> {
        self.buckets.0
    }
}

fn chunk_key(head: &Key, side: usize, number: u32) -> Key {
    head.clone().bytes(&[side as u8]).bytes(&number.to_be_bytes())
}

impl Bucket {
    pub fn for_each(&self, mut visit: impl FnMut(Partner) -> Outcome) -> Outcome {
        let mut rest = &self.entries[..];
        while !rest.is_empty() {
            visit(Partner::read(&mut rest)?)?;
        }
        Ok(())
    }
}

impl<'a> Partner<'a> {
    #[inline]
    pub fn write(&self, out: &mut Vec<u8>) {
        out.push(
            self.side as u8 * IS_RIGHT
                + u8::from(self.matched) * IS_MATCHED
                + u8::from(self.ticket.is_some()) * HAS_TICKET,
        );
        wire::put_i64(self.timestamp, out);
        self.ticket.iter().for_each(|&ticket| wire::put_len(ticket as usize, out));
        wire::put_bytes(self.value, out);
    }

    #[inline]
    pub fn read(bytes: &mut &'a [u8]) -> Decoded<Self> {
        let flags = wire::take_u8(bytes)?;
        Ok(Self {
            side: usize::from(flags & IS_RIGHT),
            matched: flags & IS_MATCHED != 0,
            timestamp: wire::take_i64(bytes)?,
            ticket: (flags & HAS_TICKET != 0).then(|| wire::take_len(bytes)).transpose()?.map(|ticket| ticket as i64),
            value: wire::take_bytes(bytes)?,
        })
    }
}

impl Stored for Bucket {
    type Codec = ();

    fn encode(&self, _: &mut (), out: &mut Vec<u8>) {
        self.chunks.iter().for_each(|&count| wire::put_len(count as usize, out));
        out.extend_from_slice(&self.entries);
    }

    fn decode(_: &mut (), mut bytes: &[u8]) -> Decoded<Self> {
        let chunks = [wire::take_len(&mut bytes)? as u32, wire::take_len(&mut bytes)? as u32];
        Ok(Self { chunks, entries: bytes.to_vec() })
    }

    fn heap_bytes(&self) -> usize {
        self.entries.capacity()
    }
}
