//! The replacement text of `replaceAll`, with its `$1`, `${name}` and `\$`.

use std::ops::Range;

use regex::{CaptureLocations, Regex};
use smallvec::SmallVec;

use crate::error::{EvalError, Result, shorten};
use crate::limits::{Budget, TextBuilder};

enum Piece<'a> {
    Text(&'a str),
    Group(usize),
}

pub(super) struct Replacement<'a> {
    pieces: SmallVec<[Piece<'a>; 4]>,
    /// Room for the groups, once one is needed.
    groups: Option<CaptureLocations>,
}

impl<'a> Replacement<'a> {
    pub(super) fn parse(template: &'a str, regex: &Regex) -> Result<Replacement<'a>> {
        let invalid = |reason: &str| EvalError::invalid(format!("the replacement '{}' {reason}", shorten(template)));
        let mut replacement = Replacement { pieces: SmallVec::new(), groups: None };
        let mut rest = template;
        while let Some(at) = rest.find(['\\', '$']) {
            replacement.pieces.push(Piece::Text(&rest[..at]));
            let after = &rest[at + 1..];
            let (piece, length) = if rest[at..].starts_with('\\') {
                let length = after.chars().next().ok_or_else(|| invalid("ends with `\\`"))?.len_utf8();
                (Piece::Text(&after[..length]), length)
            } else {
                let group = group_reference(after, regex);
                group.ok_or_else(|| invalid("has a `$` that names no group; write `\\$` for a dollar sign"))?
            };
            replacement.pieces.push(piece);
            rest = &after[length..];
        }
        replacement.pieces.push(Piece::Text(rest));
        Ok(replacement)
    }

    /// Writes what replaces the match that `regex` found at `found`.
    pub(super) fn write(
        &mut self,
        regex: &Regex,
        text: &str,
        found: Range<usize>,
        out: &mut TextBuilder,
        budget: &Budget,
    ) -> Result<()> {
        budget.spend(self.pieces.len())?;
        if self.pieces.iter().any(|piece| matches!(piece, Piece::Group(1..))) {
            regex.captures_read_at(self.groups.get_or_insert_with(|| regex.capture_locations()), text, found.start);
        }
        self.pieces.iter().try_for_each(|piece| match piece {
            Piece::Text(literal) => out.push(literal),
            Piece::Group(0) => out.push(&text[found.clone()]),
            Piece::Group(group) => {
                let range = self.groups.as_ref().and_then(|groups| groups.get(*group));
                out.push(range.map_or("", |(start, end)| &text[start..end]))
            }
        })
    }
}

/// The group that the text after a `$` names, and how long the name is. A number takes as many digits as name one.
fn group_reference(after: &str, regex: &Regex) -> Option<(Piece<'static>, usize)> {
    if let Some(braced) = after.strip_prefix('{') {
        let (name, _) = braced.split_once('}')?;
        let group = regex.capture_names().position(|other| other == Some(name))?;
        return Some((Piece::Group(group), name.len() + 2));
    }
    let digits = after.bytes().take(9).take_while(u8::is_ascii_digit).count();
    let numbers = (1..=digits).filter_map(|length| Some((after[..length].parse::<usize>().ok()?, length)));
    let (group, length) = numbers.take_while(|(group, _)| *group < regex.captures_len()).last()?;
    Some((Piece::Group(group), length))
}
