//! A query, checked and turned into ranges of canonical keys.

use std::ops::RangeInclusive;

use millrace_codec::internal::{canonical_key, canonical_prefix};
use millrace_expr::{Value, json};
use millrace_statestore::Key;

use super::layouts::Layout;
use super::{DEFAULT_LIMIT, MAX_LIMIT, Query, QueryError};

pub(super) struct Selection {
    /// In order, each from a key up to but excluding another.
    pub keys: Vec<(Key, Option<Key>)>,
    pub times: RangeInclusive<i64>,
    /// Only one version of each row is wanted.
    pub as_of: Option<i64>,
    pub limit: usize,
    /// The least place that is wanted.
    pub start: Key,
}

impl Selection {
    pub fn new(query: &Query, layout: &Layout) -> Result<Self, QueryError> {
        let refuse = |message: &str| Err(QueryError::BadQuery(message.into()));
        let (has_range, has_times) =
            (query.from.is_some() || query.to.is_some(), query.time_from.or(query.time_to).is_some());
        if [query.key.is_some(), query.prefix.is_some(), has_range].into_iter().filter(|&given| given).count() > 1 {
            return refuse("give only one of a key, a prefix, and a range with from and to");
        }
        match layout {
            Layout::Versions if has_times && query.as_of.is_some() => {
                return refuse("give asOf, or timeFrom and timeTo, not both");
            }
            Layout::Versions => {}
            _ if query.as_of.is_some() => return refuse("asOf needs a table with a history"),
            Layout::Rows | Layout::Passed | Layout::Held if has_times => {
                return refuse("timeFrom and timeTo need a store of windows, sessions or versions");
            }
            _ => {}
        }
        let limit = query.limit.unwrap_or(DEFAULT_LIMIT);
        if !(1..=MAX_LIMIT).contains(&limit) {
            return refuse(&format!("limit is from 1 to {MAX_LIMIT}; pass a page's next as after to get more"));
        }
        let Ok(after) = query.after.as_ref().map(hex::decode).transpose() else {
            return refuse("after must be the next of an earlier page");
        };
        Ok(Self {
            keys: key_ranges(query),
            times: query.time_from.unwrap_or(i64::MIN)..=query.time_to.unwrap_or(i64::MAX),
            as_of: (!has_times).then(|| query.as_of.unwrap_or(i64::MAX)),
            limit,
            start: after.map_or_else(Key::default, |after| Key::of(&after).successor()),
        })
    }
}

fn key_ranges(query: &Query) -> Vec<(Key, Option<Key>)> {
    let under = |prefix: Key| (prefix.clone(), prefix.prefix_end());
    let parsed = |text: &String| canonical(&json::parse(text.as_bytes()).unwrap_or_else(|_| text.into()));
    if let Some(text) = &query.key {
        let mut keys = vec![canonical(&text.into()), parsed(text)];
        keys.sort();
        keys.dedup();
        return keys.into_iter().map(under).collect();
    }
    if let Some(text) = &query.prefix {
        let mut prefix = Vec::new();
        canonical_prefix(text, &mut prefix);
        return vec![under(Key::of(&prefix))];
    }
    vec![(
        query.from.as_ref().map(parsed).unwrap_or_default(),
        query.to.as_ref().and_then(|to| parsed(to).prefix_end()),
    )]
}

fn canonical(key: &Value) -> Key {
    let mut bytes = Vec::new();
    canonical_key(key, &mut bytes);
    Key::of(&bytes)
}
