//! Reads each kind of store in its own key order.

use millrace_expr::Value;
use millrace_statestore::{Backend, Coder, Direction, Key, StoreError, Stored, read_register};
use serde_json::value::RawValue;

use super::selection::Selection;
use super::{Item, Part, QueryError};
use crate::files::write_json;
use crate::ops::aggregate::{Bounds, Closing, Declared, Hops, merge_rows};
use crate::record::Held;
use crate::stored::{Content, Row, Spelling, Timed, tag};
use crate::time::{CLOCK, NEVER};

/// A part ends early once it is this large.
const MAX_PART_BYTES: usize = 8 << 20;

pub(super) enum Layout {
    Rows,
    /// When each `by` of a `deduplicate` last passed, and is forgotten.
    Passed,
    /// The updates that a `suppress` holds.
    Held,
    Versions,
    Windows(Closing),
    Panes(Closing, Hops),
    /// With the windows' size.
    Sliding(Closing, i64),
    Sessions,
}

/// Whether to go on.
type Step = Result<bool, StoreError>;

struct Scan<'a> {
    selection: &'a Selection,
    declared: Option<&'a Declared>,
    backend: &'a dyn Backend,
    part: Part,
    bytes: usize,
}

impl Layout {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Rows | Self::Passed | Self::Held => "keyValue",
            Self::Versions => "versioned",
            Self::Sessions => "session",
            Self::Windows(_) | Self::Panes(..) | Self::Sliding(..) => "window",
        }
    }

    pub fn read(
        &self,
        selection: &Selection,
        declared: Option<&Declared>,
        backend: &dyn Backend,
    ) -> Result<Part, QueryError> {
        let mut scan = Scan { selection, declared, backend, part: Part::default(), bytes: 0 };
        let closed =
            |closing: &Closing| read_register(backend, CLOCK).map(|now| closing.closed_through(now.unwrap_or(NEVER)));
        let times = &selection.times;
        match self {
            Self::Rows => scan.by_key(tag::ROWS, &[], |scan, key, row| scan.add(key, key, None, &row, None)),
            Self::Passed => scan.by_key(tag::TIMERS, &[], |scan, key, Timed::<i64> { time, value: timestamp }| {
                let content = Content::Value(Value::map([("forgetAt", time.into())]));
                scan.add(key, key, None, &Row { content, timestamp, spelling: Spelling::default() }, None)
            }),
            Self::Held => scan.by_key(tag::TIMERS, &[], |scan, key, update: Timed<Held>| {
                scan.add(key, key, None, &Row::of(&update.value.as_record()), None)
            }),
            Self::Versions => scan.versions(),
            Self::Windows(closing) => scan.windows(closing),
            Self::Panes(closing, hops) => scan.panes(*hops, closed(closing)?),
            Self::Sliding(closing, size) => {
                let closed = closed(closing)?;
                scan.by_key(tag::SLIDING_WINDOWS, &[], |scan, key, row: Row| {
                    let start = Key::trailing_time(key).1;
                    let end = start.saturating_add(*size);
                    if end > closed && times.contains(&start) && !row.content.is_null() {
                        scan.add(key, key, Some((start, end)), &row, None)
                    } else {
                        Ok(true)
                    }
                })
            }
            Self::Sessions => scan.by_key(tag::SESSIONS, &[], |scan, key, Timed::<Row> { time: start, value: row }| {
                let overlaps = row.timestamp >= *times.start() && start <= *times.end();
                if overlaps { scan.add(key, key, Some((start, row.timestamp)), &row, None) } else { Ok(true) }
            }),
        }?;
        Ok(scan.part)
    }
}

impl Scan<'_> {
    /// Visits the entries that have `prefix` and then a selected key, from the cursor on.
    fn by_key<V: Stored>(
        &mut self,
        tag: u8,
        prefix: &[u8],
        mut visit: impl FnMut(&mut Self, &[u8], V) -> Step,
    ) -> Step {
        let (mut coder, mut step) = (Coder::new(tag), Ok(true));
        for (from, to) in &self.selection.keys {
            let from = Key::of(prefix).bytes(from).max(self.selection.start.clone());
            let to = to.as_ref().map(|to| Key::of(prefix).bytes(to)).or_else(|| Key::of(prefix).prefix_end());
            if step == Ok(true) && to.as_ref().is_none_or(|to| from < *to) {
                coder.scan(self.backend, &from, to.as_deref(), Direction::Forward, |key, value| {
                    step = visit(self, key, value);
                    step == Ok(true)
                })?;
            }
        }
        step
    }

    /// `key` begins with the row's canonical key.
    fn add(&mut self, place: &[u8], key: &[u8], window: Option<Bounds>, row: &Row, valid_to: Option<i64>) -> Step {
        self.part.has_more = self.part.items.len() == self.selection.limit || self.bytes > MAX_PART_BYTES;
        if !self.part.has_more {
            let key = row.spelling.key(key)?;
            let key = window.map_or(key.clone(), |(start, end)| Value::windowed(key, start, end));
            let item = Item {
                key: raw(&key)?,
                value: raw(&row.content.result(self.declared))?,
                timestamp: row.timestamp,
                valid_to,
            };
            self.bytes += item.key.get().len() + item.value.get().len();
            self.part.items.push((hex::encode(place), item));
        }
        Ok(!self.part.has_more)
    }

    /// A version is given once the next one has shown how long it was valid.
    fn versions(&mut self) -> Step {
        let times = self.selection.as_of.map_or(self.selection.times.clone(), |time| time..=time);
        let give = |scan: &mut Self, (key, row): (Key, Row), valid_to: Option<i64>| {
            let is_valid = row.timestamp <= *times.end() && valid_to.is_none_or(|end| end > *times.start());
            if is_valid && !row.content.is_null() { scan.add(&key, &key, None, &row, valid_to) } else { Ok(true) }
        };
        let mut previous = None::<(Key, Row)>;
        let goes_on = self.by_key(tag::VERSIONS, &[], |scan, key, row: Row| {
            let (row_key, time) = Key::trailing_time(key);
            let Some(version) = previous.replace((Key::of(key), row)) else { return Ok(true) };
            let valid_to = (Key::trailing_time(&version.0).0 == row_key).then_some(time);
            give(scan, version, valid_to)
        })?;
        previous.filter(|_| goes_on).map_or(Ok(false), |last| give(self, last, None))
    }

    /// They lie by end and then key, so this seeks the selected keys in each end that there is.
    fn windows(&mut self, closing: &Closing) -> Step {
        let mut from = Key::at(*self.selection.times.start()).max(self.selection.start.clone());
        loop {
            let mut next_end = None;
            Coder::<Row>::new(tag::WINDOWS).scan(self.backend, &from, None, Direction::Forward, |key, _| {
                next_end = Some(Key::leading_time(key).0);
                false
            })?;
            let bounds = next_end.map(|end| (closing.start_of(end), end));
            let Some((start, end)) = bounds.filter(|(start, _)| start <= self.selection.times.end()) else {
                return Ok(false);
            };
            let add = |scan: &mut Self, key: &[u8], row| scan.add(key, Key::leading_time(key).1, bounds, &row, None);
            if self.selection.times.contains(&start) && !self.by_key(tag::WINDOWS, &Key::at(end), add)?
                || end == i64::MAX
            {
                return Ok(false);
            }
            from = Key::at(end + 1);
        }
    }

    /// Merges each key's panes into its open windows. A window's place is its key and its start.
    fn panes(&mut self, hops: Hops, closed: i64) -> Step {
        let give = |scan: &mut Self, key: &[u8], panes: &[(i64, Row)]| -> Step {
            let Selection { times, start: cursor, .. } = scan.selection;
            let first_wanted =
                hops.first_start(closed).max(hops.last_start((*times.start()).max(0).saturating_add(hops.advance - 1)));
            let (mut start, mut panes) = (first_wanted, panes);
            loop {
                panes = &panes[panes.partition_point(|(pane, _)| *pane < start)..];
                let Some((first, _)) = panes.first() else { return Ok(true) };
                start = start.max(hops.first_start(*first));
                let (end, place) = (start.saturating_add(hops.size), Key::of(key).time(start));
                if start > *times.end() {
                    return Ok(true);
                }
                if place >= *cursor {
                    let mut inside = panes.iter().take_while(|(pane, _)| *pane < end);
                    let merged = inside.try_fold(None, |merged, (_, pane)| {
                        merge_rows(scan.declared, Option::as_ref(&merged), Some(pane))
                    });
                    let merged = merged.map_err(|fault| StoreError::Corrupt(fault.0.cause.to_string()))?;
                    if !merged.map_or(Ok(true), |row| scan.add(&place, key, Some((start, end)), &row, None))? {
                        return Ok(false);
                    }
                }
                start += hops.advance;
            }
        };
        let (mut key, mut panes) = (Key::default(), Vec::new());
        let goes_on = self.by_key(tag::PANES, &[], |scan, place, row| {
            let (pane_key, start) = Key::trailing_time(place);
            let goes_on = *key == *pane_key
                || give(scan, &std::mem::replace(&mut key, Key::of(pane_key)), &std::mem::take(&mut panes))?;
            panes.push((start, row));
            Ok(goes_on)
        })?;
        if goes_on { give(self, &key, &panes) } else { Ok(false) }
    }
}

fn raw(value: &Value) -> Result<Box<RawValue>, StoreError> {
    let mut text = Vec::new();
    write_json(value, &mut text);
    serde_json::from_slice(&text).map_err(|error| StoreError::Corrupt(error.to_string()))
}
