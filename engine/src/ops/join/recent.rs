//! The newest partners of a stream-stream join: a log in memory, which the store keeps in large blocks.
//!
//! So a record costs no entry of its own in the store or the changelog, and no read. The oldest leave first: when they
//! expire, or for the [`super::partners::Partners`] once the log outgrows its share of memory.
//!
//! Entries are numbered. Two registers hold the range that counts, so undoing a record is undoing those.

use std::collections::VecDeque;
use std::hash::BuildHasher;
use std::sync::Arc;

use hashbrown::DefaultHashBuilder;
use millrace_statestore::{Coder, Direction, Key, Order, Register, Space, State, StoreError, Stored, TooLarge};

use super::partners::Partner;
use crate::fault::Outcome;
use crate::ops::Workshop;
use crate::stored::tag;
use crate::time::NEVER;
use crate::wire::{self, Decoded};

const BLOCK_BYTES: usize = 32 << 10;
/// More than an entry takes beyond its key and value, and a block beyond its entries.
const FRAMING_BYTES: usize = 96;
/// An entry's link, and its share of the heads.
const INDEX_BYTES: usize = size_of::<Link>() + 8;
const MIN_HEADS: usize = 256;

/// The least and the greatest timestamp.
pub(super) type Span = (i64, i64);

pub(super) struct Recent {
    stored: Space<Entries>,
    first: Register,
    end: Register,
    segment_ms: i64,
    max_bytes: usize,
    blocks: VecDeque<Block>,
    /// How many blocks have left the front. It wraps.
    gone_blocks: u32,
    /// How many of the blocks the store has.
    stored_blocks: usize,
    /// One for each entry in the blocks, from the number `base`.
    links: VecDeque<Link>,
    base: i64,
    /// By hash of key, side and segment of time: the low bits of the last such entry's number. None is ever removed, since
    /// one that is stale leads out of the range, or to entries with other hashes.
    heads: Vec<u32>,
    hasher: DefaultHashBuilder,
    /// No entry of each side has a later timestamp.
    newest: [i64; 2],
    /// The open batch's new matches: the number of the entry that made each, and of the one that it found.
    matches: Vec<(i64, i64)>,
    /// What `first` held at the last flush.
    flushed_first: i64,
}

struct Block {
    first: i64,
    /// The memory that all earlier blocks ever took.
    after_bytes: usize,
    entries: Entries,
}

#[derive(Clone)]
struct Entries(Arc<Vec<u8>>);

#[derive(Clone, Copy)]
struct Link {
    hash: u32,
    /// The head that it replaced.
    previous: u32,
    block: u32,
    at: u16,
    matched: bool,
}

pub(super) struct Entry<'a> {
    pub key: &'a [u8],
    pub partner: Partner<'a>,
    /// Where it was the first match of some entry. Blocks never change, so a restore marks those again.
    pub claimed: Option<Span>,
}

impl Recent {
    pub fn open(shop: &mut Workshop, segment_ms: i64) -> Result<Self, StoreError> {
        let [first, end] = ["first", "end"].map(|name| shop.state.register(Some(shop.store()), name, 0));
        let mut blocks = Vec::new();
        let backend = &*shop.setup.stores[shop.store()];
        Coder::new(tag::RECENT).scan(backend, &[], None, Direction::Forward, |key, entries: Entries| {
            blocks.push((Key::leading_time(key).0, entries));
            true
        })?;
        let mut log = Self {
            stored: shop.space(tag::RECENT, Order::Any)?,
            first,
            end,
            segment_ms,
            max_bytes: shop.setup.max_record_bytes,
            blocks: VecDeque::new(),
            gone_blocks: 0,
            stored_blocks: blocks.len(),
            links: VecDeque::new(),
            base: blocks.first().map_or(shop.state.read(end), |(first, _)| *first),
            heads: vec![0; MIN_HEADS],
            hasher: DefaultHashBuilder::default(),
            newest: [NEVER; 2],
            matches: Vec::new(),
            flushed_first: 0,
        };
        for (_, entries) in blocks {
            log.begin_block(entries.clone());
            let mut rest = &entries.0[..];
            while !rest.is_empty() {
                let (at, entry) = (entries.0.len() - rest.len(), Entry::read(&mut rest)?);
                if let Some(span) = entry.claimed {
                    log.mark(log.base, entry.key, 1 - entry.partner.side, span, |_| Ok(()))?;
                }
                log.link(&entry, at);
            }
        }
        log.matches = Vec::new();
        Ok(log)
    }

    /// Visits the key's records of `side` within `span`, newest first and as they were, and marks them as matched.
    /// Tells whether any was not before. An entry that says so must then be added.
    #[inline]
    pub fn claim(
        &mut self,
        state: &State,
        key: &[u8],
        side: usize,
        span: Span,
        visit: impl FnMut(Partner) -> Decoded<()>,
    ) -> Decoded<bool> {
        self.drop_undone(state);
        let known = self.matches.len();
        self.mark(state.read(self.first), key, side, span, visit)?;
        Ok(self.matches.len() > known)
    }

    /// Follows a claim. Gives the bytes that the entry takes.
    #[inline]
    pub fn add(&mut self, state: &mut State, entry: &Entry) -> Outcome<usize> {
        let bytes = entry.key.len() + entry.partner.value.len() + FRAMING_BYTES;
        if bytes > self.max_bytes {
            return Err(TooLarge { bytes, max_bytes: self.max_bytes }.into());
        }
        let has_room = |last: &Block| last.entries.0.len() + bytes <= BLOCK_BYTES.min(self.max_bytes);
        if self.blocks.len() == self.stored_blocks || !self.blocks.back().is_some_and(has_room) {
            self.begin_block(Entries(Arc::new(Vec::with_capacity(BLOCK_BYTES / 64))));
        }
        let out = Arc::make_mut(&mut self.blocks.back_mut().expect("a block is open").entries.0);
        let at = out.len();
        entry.write(out);
        let bytes = out.len() - at;
        self.link(entry, at);
        state.write(self.end, self.next_number());
        Ok(bytes)
    }

    #[inline]
    pub fn oldest(&mut self, state: &State) -> Decoded<Option<Entry<'_>>> {
        self.drop_undone(state);
        self.links.get((state.read(self.first) - self.base) as usize).map(|link| self.entry(link)).transpose()
    }

    #[inline]
    pub fn drop_oldest(&self, state: &mut State) {
        state.write(self.first, state.read(self.first) + 1);
    }

    /// The memory that the entries which count take.
    #[inline]
    pub fn bytes(&self, state: &State) -> usize {
        let first = (state.read(self.first) - self.base) as usize;
        self.links.get(first).map_or(0, |link| {
            self.all_bytes() - self.block(link).after_bytes - usize::from(link.at)
                + (self.links.len() - first) * INDEX_BYTES
        })
    }

    /// Brings the store up to date. It may be undone and repeated until [`Recent::sealed`].
    pub fn flush(&mut self, state: &mut State) -> Outcome {
        self.drop_undone(state);
        self.flushed_first = state.read(self.first);
        let spent = self.spent_blocks();
        for block in self.blocks.range(..spent.min(self.stored_blocks)) {
            state.put(self.stored, &Key::at(block.first), None)?;
        }
        for block in self.blocks.range_mut(spent.max(self.stored_blocks)..) {
            Arc::make_mut(&mut block.entries.0).shrink_to_fit();
            state.put(self.stored, &Key::at(block.first), Some(block.entries.clone()))?;
        }
        Ok(())
    }

    pub fn sealed(&mut self) {
        let spent = self.spent_blocks();
        let base = self.blocks.get(spent).map_or(self.next_number(), |block| block.first);
        self.links.drain(..(base - self.base) as usize);
        self.blocks.drain(..spent);
        (self.base, self.stored_blocks) = (base, self.blocks.len());
        self.gone_blocks = self.gone_blocks.wrapping_add(spent as u32);
        self.matches.clear();
        if self.heads.len() > MIN_HEADS.max(16 * self.links.len()) {
            self.links.shrink_to_fit();
            self.relink();
        }
    }

    /// How many blocks held only entries that had left at the last flush.
    fn spent_blocks(&self) -> usize {
        let first = self.links.get((self.flushed_first - self.base) as usize);
        first.map_or(self.blocks.len(), |link| link.block.wrapping_sub(self.gone_blocks) as usize)
    }

    #[inline]
    fn mark(
        &mut self,
        first: i64,
        key: &[u8],
        side: usize,
        (from, to): Span,
        mut visit: impl FnMut(Partner) -> Decoded<()>,
    ) -> Decoded<()> {
        let (from, to, claimant) = (from.max(0), to.min(self.newest[side]), self.next_number());
        if from > to {
            return Ok(());
        }
        for segment in from / self.segment_ms..=to / self.segment_ms {
            let hash = self.hash(key, side, segment);
            let (mut number, mut next) = (claimant, self.heads[hash as usize & (self.heads.len() - 1)]);
            while let back @ 1.. = i64::from((number as u32).wrapping_sub(next))
                && number - back >= first
            {
                number -= back;
                let place = (number - self.base) as usize;
                let link = self.links[place];
                next = link.previous;
                if link.hash != hash {
                    continue;
                }
                let Entry { key: found, partner, .. } = self.entry(&link)?;
                let time = partner.timestamp;
                if found == key
                    && partner.side == side
                    && (from..=to).contains(&time)
                    && time / self.segment_ms == segment
                {
                    visit(partner)?;
                    if !std::mem::replace(&mut self.links[place].matched, true) {
                        self.matches.push((claimant, number));
                    }
                }
            }
        }
        Ok(())
    }

    #[inline]
    fn drop_undone(&mut self, state: &State) {
        let end = state.read(self.end);
        while let Some((_, found)) = self.matches.pop_if(|(claimant, _)| *claimant >= end) {
            self.links[(found - self.base) as usize].matched = false;
        }
        while self.next_number() > end
            && let Some(link) = self.links.pop_back()
        {
            let mask = self.heads.len() - 1;
            self.heads[link.hash as usize & mask] = link.previous;
            match self.blocks.back_mut() {
                Some(last) if link.at > 0 => Arc::make_mut(&mut last.entries.0).truncate(link.at.into()),
                _ => drop(self.blocks.pop_back()),
            }
        }
    }

    fn begin_block(&mut self, entries: Entries) {
        self.blocks.push_back(Block { first: self.next_number(), after_bytes: self.all_bytes(), entries });
    }

    /// Indexes the entry that lies `at` in the last block.
    #[inline]
    fn link(&mut self, entry: &Entry, at: usize) {
        let Partner { side, timestamp, matched, .. } = entry.partner;
        let hash = self.hash(entry.key, side, timestamp / self.segment_ms);
        let (number, head) = (self.next_number() as u32, hash as usize & (self.heads.len() - 1));
        let block = self.gone_blocks.wrapping_add(self.blocks.len() as u32 - 1);
        let previous = std::mem::replace(&mut self.heads[head], number);
        self.links.push_back(Link { hash, previous, block, at: at as u16, matched });
        self.newest[side] = self.newest[side].max(timestamp);
        if self.links.len() > self.heads.len() {
            self.relink();
        }
    }

    fn relink(&mut self) {
        self.heads = vec![(self.base - 1) as u32; self.links.len().next_power_of_two().max(MIN_HEADS)];
        let mask = self.heads.len() - 1;
        for (link, number) in self.links.iter_mut().zip(self.base..) {
            link.previous = std::mem::replace(&mut self.heads[link.hash as usize & mask], number as u32);
        }
    }

    #[inline]
    fn hash(&self, key: &[u8], side: usize, segment: i64) -> u32 {
        self.hasher.hash_one((key, segment.wrapping_mul(2) | side as i64)) as u32
    }

    #[inline]
    fn next_number(&self) -> i64 {
        self.base + self.links.len() as i64
    }

    #[inline]
    fn all_bytes(&self) -> usize {
        self.blocks.back().map_or(0, |last| last.after_bytes + last.entries.0.len() + FRAMING_BYTES)
    }

    #[inline]
    fn block(&self, link: &Link) -> &Block {
        &self.blocks[link.block.wrapping_sub(self.gone_blocks) as usize]
    }

    #[inline]
    fn entry(&self, link: &Link) -> Decoded<Entry<'_>> {
        let mut entry = Entry::read(&mut &self.block(link).entries.0[link.at.into()..])?;
        entry.partner.matched = link.matched;
        Ok(entry)
    }
}

impl<'a> Entry<'a> {
    #[inline]
    fn write(&self, out: &mut Vec<u8>) {
        self.partner.write(out);
        wire::put_bytes(self.key, out);
        out.push(self.claimed.is_some().into());
        if let Some((from, to)) = self.claimed {
            wire::put_len(self.partner.timestamp.wrapping_sub(from) as usize, out);
            wire::put_len(to.wrapping_sub(self.partner.timestamp) as usize, out);
        }
    }

    #[inline]
    fn read(bytes: &mut &'a [u8]) -> Decoded<Self> {
        let mut entry = Self { partner: Partner::read(bytes)?, key: wire::take_bytes(bytes)?, claimed: None };
        if wire::take_u8(bytes)? != 0 {
            let (time, before, after) = (entry.partner.timestamp, wire::take_len(bytes)?, wire::take_len(bytes)?);
            entry.claimed = Some((time.wrapping_sub(before as i64), time.wrapping_add(after as i64)));
        }
        Ok(entry)
    }
}

impl Stored for Entries {
    type Codec = ();

    fn encode(&self, _: &mut (), out: &mut Vec<u8>) {
        out.extend_from_slice(&self.0);
    }

    fn decode(_: &mut (), bytes: &[u8]) -> Decoded<Self> {
        Ok(Self(Arc::new(bytes.to_vec())))
    }

    fn heap_bytes(&self) -> usize {
        self.0.len()
    }

    fn max_encoded_bytes(&self) -> usize {
        self.0.len()
    }
}
