//! Regular expressions with Java's syntax and results, matched in time that the step budget bounds.

mod classes;
mod replacement;
mod translate;

use std::cell::RefCell;
use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use regex::{Regex, RegexBuilder};
use smallvec::SmallVec;

use crate::error::{EvalError, Result, shorten};
use crate::limits::{
    Budget, MAX_COMPILED_REGEX_BYTES, MAX_COMPUTED_REGEX_BYTES, MAX_REGEX_CHARS, MAX_TOTAL_REGEX_BYTES, TextBuilder,
};
use crate::value::{Layout, List, Map, Value};
use replacement::Replacement;

/// Per thread, of the patterns that were computed from a record.
const MAX_CACHED_PATTERNS: usize = 32;
const STEPS_TO_COMPILE: usize = 2_000;

thread_local! {
    static RECENT: RefCell<Vec<Arc<Pattern>>> = const { RefCell::new(Vec::new()) };
}

pub(crate) struct Pattern {
    source: String,
    regex: Regex,
    anchored: OnceLock<Result<Regex>>,
    /// For a pattern that ends with `$`: the variant that [`Pattern::before_final_break`] gives.
    loose: Option<OnceLock<Result<Regex>>>,
    /// The one ASCII character that it stands for, if it is that simple.
    delimiter: Option<u8>,
    group_names: Layout,
    size: usize,
    looks_far: bool,
    max_bytes: usize,
}

fn invalid(source: &str, reason: &str) -> EvalError {
    EvalError::new("invalid-regex", format!("the regular expression '{}' is refused: {reason}", shorten(source)))
}

/// `None` if it needs more than `max_bytes`.
fn build_within(source: &str, regex: &str, max_bytes: usize) -> Result<Option<Regex>> {
    match RegexBuilder::new(regex).size_limit(max_bytes).build() {
        Ok(regex) => Ok(Some(regex)),
        Err(regex::Error::CompiledTooBig(_)) => Ok(None),
        Err(other) => Err(invalid(source, other.to_string().rsplit("error: ").next().unwrap_or_default())),
    }
}

fn build(source: &str, regex: &str, max_bytes: usize) -> Result<Regex> {
    build_within(source, regex, max_bytes)?.ok_or_else(|| too_large(source))
}

fn too_large(source: &str) -> EvalError {
    invalid(source, "it is too large once its repetitions are written out; write `+`, and test `length()`")
}

/// The memory that one expression's literal patterns have taken.
#[derive(Default)]
pub(crate) struct PatternMemory(usize);

impl PatternMemory {
    /// The library does not tell a pattern's size, so each counts as the first of these that it fits.
    const SIZES: [usize; 4] = [256 << 10, 1 << 20, 4 << 20, MAX_COMPILED_REGEX_BYTES];

    fn build(&mut self, source: &str, regex: &str) -> Result<Regex> {
        let before = self.0;
        for size in Self::SIZES {
            self.0 = before + size;
            if self.0 > MAX_TOTAL_REGEX_BYTES {
                let limit = MAX_TOTAL_REGEX_BYTES >> 20;
                let reason = format!("with it the expression's patterns pass {limit} MiB; use fewer or simpler ones");
                return Err(invalid(source, &reason));
            }
            if let Some(built) = build_within(source, regex, size)? {
                return Ok(built);
            }
        }
        Err(too_large(source))
    }
}

impl Pattern {
    pub(crate) fn literal(source: &str, memory: &mut PatternMemory) -> Result<Pattern> {
        Pattern::new(source, MAX_COMPILED_REGEX_BYTES, |regex| memory.build(source, regex))
    }

    fn new(source: &str, max_bytes: usize, build: impl FnOnce(&str) -> Result<Regex>) -> Result<Pattern> {
        if source.chars().nth(MAX_REGEX_CHARS).is_some() {
            return Err(invalid(source, &format!("it is longer than the limit of {MAX_REGEX_CHARS} characters")));
        }
        let translation = translate::translate(source).map_err(|reason| invalid(source, &reason))?;
        let regex = build(&translation.regex)?;
        let delimiter = match *source.as_bytes() {
            [only] if !b".$|()[{^?*+\\".contains(&only) => Some(only),
            [b'\\', escaped] if escaped.is_ascii_punctuation() => Some(escaped),
            _ => None,
        };
        Ok(Pattern {
            source: source.to_owned(),
            group_names: Layout::open(regex.capture_names().flatten()),
            regex,
            anchored: OnceLock::new(),
            loose: translation.ends_loosely.then(OnceLock::new),
            delimiter,
            size: translation.size,
            looks_far: translation.looks_far,
            max_bytes,
        })
    }

    /// A pattern that is known only during an evaluation. Its cost does not depend on what is cached.
    pub(crate) fn computed(source: &str, budget: &Budget) -> Result<Arc<Pattern>> {
        let pattern = RECENT.with_borrow_mut(|recent| {
            if let Some(known) = recent.iter().find(|known| known.source == source) {
                return Ok(known.clone());
            }
            let pattern = Arc::new(
                Pattern::new(source, MAX_COMPUTED_REGEX_BYTES, |regex| build(source, regex, MAX_COMPUTED_REGEX_BYTES))
                    .or_else(|error| budget.spend(50 * STEPS_TO_COMPILE).and(Err(error)))?,
            );
            recent.truncate(MAX_CACHED_PATTERNS - 1);
            recent.insert(0, pattern.clone());
            Ok(pattern)
        })?;
        let hash = foldhash::fast::FixedState::default().hash_one(source);
        if budget.last_regex.replace(hash) != hash {
            budget.spend(STEPS_TO_COMPILE + 100 * pattern.size)?;
        }
        Ok(pattern)
    }

    /// At worst, a search looks at each part of the pattern for each byte.
    #[inline]
    fn pay_for(&self, text: &str, budget: &Budget) -> Result<()> {
        budget.read(text.len().saturating_mul(self.size))
    }

    /// The engine cannot look ahead, so for a final `$` this variant takes the line break at the end of `text` too,
    /// and its last group marks where the match really ends.
    #[inline]
    fn before_final_break(&self, text: &str) -> Result<Option<&Regex>> {
        let Some(loose) = self.loose.as_ref().filter(|_| text.ends_with(['\n', '\r'])) else { return Ok(None) };
        let variant = || format!(r"{}()(?:\r\n|\r|\n)?\z", self.regex.as_str().trim_end_matches(r"\z"));
        loose
            .get_or_init(|| build(&self.source, &variant(), self.max_bytes))
            .as_ref()
            .map(Some)
            .map_err(EvalError::clone)
    }

    /// Whether all of `text` matches.
    #[inline]
    pub(crate) fn matches(&self, text: &str, budget: &Budget) -> Result<bool> {
        self.pay_for(text, budget)?;
        let anchored =
            self.anchored.get_or_init(|| build(&self.source, &format!("\\A(?:{})\\z", self.regex), self.max_bytes));
        anchored.as_ref().map(|regex| regex.is_match(text)).map_err(EvalError::clone)
    }

    /// Calls `found` with each match while it answers true. As in Java, an empty match may follow another directly.
    #[inline]
    fn each_match(
        &self,
        text: &str,
        budget: &Budget,
        mut found: impl FnMut(Range<usize>) -> Result<bool>,
    ) -> Result<()> {
        self.pay_for(text, budget)?;
        let (loose, mut from) = (self.before_final_break(text)?, 0);
        while from <= text.len() {
            // Many searches that each read on to the end would take quadratic time.
            budget.spend(1 + if self.looks_far { (text.len() - from) / 256 } else { 0 })?;
            let next = match (self.delimiter, loose) {
                (None, Some(loose)) => loose.captures_at(text, from).and_then(|groups| {
                    Some(groups.get(0)?.start()..groups.get(groups.len() - 1).or(groups.get(0))?.end())
                }),
                (Some(byte), _) => memchr::memchr(byte, &text.as_bytes()[from..]).map(|at| from + at..from + at + 1),
                (None, None) => self.regex.find_at(text, from).map(|found| found.range()),
            };
            let Some(range) = next else { break };
            let skipped = if range.is_empty() { text[range.end..].chars().next().map_or(1, char::len_utf8) } else { 0 };
            from = range.end + skipped;
            if !found(range)? {
                break;
            }
        }
        Ok(())
    }

    /// Java's `split`: a positive `limit` bounds the pieces, and 0 drops the empty ones at the end.
    pub(crate) fn split(&self, text: &str, limit: i64, budget: &Budget) -> Result {
        let mut pieces = SmallVec::<[Value; 8]>::new();
        let mut start = 0;
        self.each_match(text, budget, |range| {
            if limit > 0 && pieces.len() as i64 + 1 >= limit {
                return Ok(false);
            }
            if range.end > 0 {
                pieces.push(text[start..range.start].into());
                start = range.end;
            }
            crate::limits::check_bytes(pieces.len() * size_of::<Value>()).map(|()| true)
        })?;
        pieces.push(text[start..].into());
        while limit == 0 && start > 0 && pieces.last().and_then(Value::as_str) == Some("") {
            pieces.pop();
        }
        Ok(Value::List(List::take(&mut pieces)))
    }

    /// Java's `replaceAll`, or `replaceFirst` unless `all`.
    pub(crate) fn replace(&self, text: &str, template: &str, all: bool, budget: &Budget) -> Result {
        let mut out = TextBuilder::default();
        let (searcher, mut replacement) = (self.before_final_break(text)?.unwrap_or(&self.regex), None);
        let mut copied = 0;
        self.each_match(text, budget, |range| {
            out.push(&text[copied..range.start])?;
            copied = range.end;
            // Java finds fault with a template only once something matches.
            let replacement = match &mut replacement {
                Some(known) => known,
                unknown => unknown.insert(Replacement::parse(template, &self.regex)?),
            };
            replacement.write(searcher, text, range, &mut out, budget).map(|()| all)
        })?;
        out.push(&text[copied..])?;
        Ok(out.finish())
    }

    /// The named groups of the first match as a map, or null.
    pub(crate) fn extract(&self, text: &str, budget: &Budget) -> Result {
        self.pay_for(text, budget)?;
        let Some(groups) = self.before_final_break(text)?.unwrap_or(&self.regex).captures(text) else {
            return Ok(Value::Null);
        };
        let named = self.regex.capture_names().zip(groups.iter()).filter(|(name, _)| name.is_some());
        let mut values: SmallVec<[Value; 8]> =
            named.map(|(_, group)| group.map(|group| group.as_str()).into()).collect();
        Ok(Value::Map(Map::take(self.group_names.clone(), &mut values)))
    }

    pub(crate) fn group_names(&self) -> &Layout {
        &self.group_names
    }
}
