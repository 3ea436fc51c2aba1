//! A task's part in a replay: it reads the dead-letter topic, one partition after another, and takes its own letters.

use std::sync::Arc;
use std::time::Instant;

use millrace_engine::{Halt, Head, RawRecord, Receipt, Signature, Task};
use millrace_protocol::TaskId;

use super::room::Size;
use crate::blueprint::Blueprint;
use crate::dead_letters::{Replayed, entrance};
use crate::reader::{Consumers, Reader, Signal};
use crate::trouble::Trouble;

const SLICE_LETTERS: usize = 512;

pub struct Replayer {
    letters: Letters,
    consumers: Arc<Consumers>,
    signal: Arc<Signal>,
    /// With the partition that it reads.
    reader: Option<(usize, Reader)>,
    /// It has come further since the last seal.
    pub has_moved: bool,
}

struct Letters {
    blueprint: Arc<Blueprint>,
    sub: usize,
    signature: Signature,
    /// One for each input that has the task's partition.
    replayed: Vec<Replayed>,
}

impl Replayer {
    pub fn new(
        task: &mut Task,
        id: &TaskId,
        blueprint: &Arc<Blueprint>,
        replayed: Vec<Replayed>,
        consumers: &Arc<Consumers>,
        signal: &Arc<Signal>,
    ) -> Self {
        let signature = Signature {
            group: blueprint.names.stem.clone(),
            revision: blueprint.deployment.revision,
            partition: id.partition,
            inputs: blueprint.input_topics(id.sub, id.partition),
        };
        task.sign(signature.clone());
        let letters = Letters { blueprint: blueprint.clone(), sub: id.sub as usize, signature, replayed };
        let (consumers, signal) = (consumers.clone(), signal.clone());
        let mut replayer = Self { letters, consumers, signal, reader: None, has_moved: false };
        replayer.read_on();
        replayer
    }

    /// Replays a slice of the letters that have been fetched, and tells whether more may be waiting.
    pub fn work(&mut self, task: &mut Task, wall_ms: i64, limit: Size) -> Result<bool, Halt> {
        for _ in 0..SLICE_LETTERS {
            let Some((partition, reader)) = &mut self.reader else { return Ok(false) };
            let (partition, end) = (*partition, self.letters.ends()[*partition]);
            let reached = match reader.peek() {
                Head::Record(letter) if letter.offset < end => {
                    if Size::of(task).reaches(limit) || !self.letters.offer(&letter, partition, task, wall_ms)? {
                        return Ok(true);
                    }
                    reader.advance();
                    reader.next_offset()
                }
                Head::Record(_) => end,
                Head::CaughtUp { next_offset } if next_offset >= end => end,
                Head::CaughtUp { .. } | Head::Lagging => return Ok(false),
            };
            for done in &mut self.letters.replayed {
                done.offsets[partition] = done.offsets[partition].max(reached);
            }
            self.has_moved = true;
            if reached == end {
                self.read_on();
            }
        }
        Ok(true)
    }

    pub fn progress(&self) -> Vec<Replayed> {
        self.letters.replayed.clone()
    }

    /// Gives the reason for opening the task again, which passes over letters that are gone.
    pub fn tend(&mut self, now: Instant) -> Option<Trouble> {
        let (_, reader) = self.reader.as_mut()?;
        reader.tend(now);
        let Trouble::Lasting(failure) = reader.trouble()? else { return None };
        Some(Trouble::Passing(format!("cannot replay from '{}': {}", reader.topic(), failure.cause)))
    }

    fn read_on(&mut self) {
        self.reader = None;
        let Some(replay) = &self.letters.blueprint.deployment.replay else { return };
        self.reader = replay.ends.iter().enumerate().find_map(|(partition, end)| {
            let from = self.letters.replayed.iter().map(|done| done.offsets[partition]).min()?;
            let open = || Reader::new(&self.consumers, &replay.topic, partition as u32, from, &self.signal);
            (from < *end).then(|| (partition, open()))
        });
    }
}

impl Letters {
    fn ends(&self) -> &[i64] {
        self.blueprint.deployment.replay.as_ref().map_or(&[], |replay| &replay.ends)
    }

    /// Tells whether the letter is dealt with, as one that is not the task's to replay is at once.
    fn offer(&self, letter: &RawRecord, partition: usize, task: &mut Task, wall_ms: i64) -> Result<bool, Halt> {
        let Signature { group, partition: own, inputs, .. } = &self.signature;
        let way_in = Receipt::find(letter.headers).and_then(|receipt| {
            let present = inputs.iter().enumerate().filter_map(|(input, topic)| Some((input, topic.as_ref()?)));
            let ((input, _), done) = present.zip(&self.replayed).find(|((_, topic), _)| **topic == receipt.input)?;
            let is_due =
                receipt.group == *group && receipt.partition == *own && letter.offset >= done.offsets[partition];
            is_due
                .then(|| entrance(&self.blueprint.deployment, &self.blueprint.plan, &receipt, (self.sub, input)).ok())?
        });
        way_in.map_or(Ok(true), |way_in| task.replay(&way_in, letter, wall_ms))
    }
}
