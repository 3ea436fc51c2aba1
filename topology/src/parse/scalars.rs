//! The values that hold no other: durations, names, choices and numbers.

use jiff::tz;
use millrace_expr::{closest, time};
use serde_json::Value as Json;

use crate::limits::{MAX_DURATION_MS, MAX_ID_CHARS, MAX_NAME_CHARS};
use crate::names::{clipped, unknown};
use crate::spec::Type;
use crate::{Millis, Pattern, StartFrom};

const MAX_TOPIC_CHARS: usize = 249;

pub struct Wrong {
    pub code: &'static str,
    /// Goes on from the field's name.
    pub message: String,
    pub fix: Option<String>,
}

fn invalid(message: impl Into<String>, fix: Option<&str>) -> Wrong {
    Wrong { code: "invalid-value", message: message.into(), fix: fix.map(Into::into) }
}

fn must_be(fits: bool, wanted: &str, json: &Json) -> Result<(), Wrong> {
    if fits { Ok(()) } else { Err(invalid(format!("must be {wanted}, not {}", describe(json)), None)) }
}

pub fn check(ty: Type, json: &Json) -> Result<(), Wrong> {
    let text = json.as_str();
    match ty {
        Type::Text | Type::OutputName => must_be(text.is_some(), "text", json),
        Type::Boolean => must_be(json.is_boolean(), "true or false", json),
        Type::Integer { min, max } => {
            let fits = json.as_u64().is_some_and(|number| (min..=max).contains(&number));
            must_be(fits, &format!("a whole number from {min} to {max}"), json)
        }
        Type::Percent => must_be(json.as_f64().is_some_and(|p| p > 0.0 && p <= 100.0), "above 0 and at most 100", json),
        Type::Choice(names) if text.is_some_and(|text| names.contains(&text)) => Ok(()),
        Type::Choice(names) => {
            let given = text.map_or_else(|| describe(json), Into::into);
            let (message, fix) = unknown("cannot be", &given, names.iter().copied());
            Err(Wrong { code: "unknown-value", ..invalid(message, fix) })
        }
        Type::Expression(..) | Type::FunctionBody => expression(json),
        Type::Duration | Type::DurationOrNull => duration(json).map(drop).map_err(|why| invalid(why, None)),
        Type::PositiveDuration => must_be(duration(json).map_err(|why| invalid(why, None))? > 0, "longer than 0", json),
        Type::DurationOr(word) if text == Some(word) || duration(json).is_ok() => Ok(()),
        Type::DurationOr(word) => Err(word_or(json, &[word], "a duration such as \"10s\"")),
        Type::StartFrom if start_from(json).is_some() => Ok(()),
        Type::StartFrom => Err(word_or(
            json,
            &["earliest", "latest"],
            "an instant such as \"2026-01-31T12:00:00Z\", or a duration ago such as \"1h\"",
        )),
        Type::Zone => zone(json),
        Type::TopologyName => {
            let fits = is_name(text, MAX_NAME_CHARS, "._-") && !text.is_some_and(|name| name.starts_with(['.', '-']));
            must_be(fits, &format!("1 to {MAX_NAME_CHARS} letters, digits, `_`, or after the first, `.` and `-`"), json)
        }
        Type::Id => must_be(
            is_name(text, MAX_ID_CHARS, "_-"),
            &format!("1 to {MAX_ID_CHARS} letters, digits, `-` or `_`"),
            json,
        ),
        Type::Identifier => {
            let fits = is_name(text, MAX_ID_CHARS, "_") && !text.is_some_and(|name| name.starts_with(char::is_numeric));
            must_be(fits, &format!("1 to {MAX_ID_CHARS} letters, `_`, or after the first, digits"), json)
        }
        Type::Topic => must_be(
            text.is_some_and(is_topic_name),
            &format!("a topic's name, of 1 to {MAX_TOPIC_CHARS} letters, digits, `.`, `_` or `-`"),
            json,
        ),
        Type::Pattern => {
            must_be(text.is_some_and(|text| (1..=1000).contains(&text.len())), "text of 1 to 1000 bytes", json)?;
            Pattern::new(text.unwrap_or_default()).map(drop).map_err(|error| {
                let error = error.to_string();
                let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
                invalid(format!("must be a regular expression, such as `orders-.*`: {cause}"), None)
            })
        }
        _ => Ok(()),
    }
}

fn expression(json: &Json) -> Result<(), Wrong> {
    match json {
        Json::String(text) if text.trim().is_empty() => {
            Err(Wrong { code: "missing-field", ..invalid("is empty; write an expression", None) })
        }
        Json::Number(_) | Json::Bool(_) => {
            Err(invalid(format!("is an expression, so write it as text: \"{json}\""), Some(&json.to_string())))
        }
        _ => must_be(json.is_string(), "an expression in quotes", json),
    }
}

fn zone(json: &Json) -> Result<(), Wrong> {
    let name = json.as_str().unwrap_or_default();
    if time::zone(name).is_ok() {
        return Ok(());
    }
    let zones: Vec<_> = tz::db().available().collect();
    let near = closest(name, zones.iter().map(|zone| zone.as_str()));
    let example = near.unwrap_or("Europe/Berlin");
    Err(invalid(format!("must be an IANA time zone, such as `{example}`, not {}", describe(json)), near))
}

fn word_or(json: &Json, words: &[&str], otherwise: &str) -> Wrong {
    let near = json.as_str().and_then(|text| closest(text, words.iter().copied()));
    let words = crate::names::quoted(words.iter().copied());
    invalid(format!("must be {words}, or {otherwise}, not {}", describe(json)), near)
}

fn is_name(text: Option<&str>, max_chars: usize, signs: &str) -> bool {
    text.is_some_and(|text| {
        (1..=max_chars).contains(&text.len()) && text.chars().all(|c| c.is_ascii_alphanumeric() || signs.contains(c))
    })
}

/// Whether Kafka accepts `name` for a topic.
pub fn is_topic_name(name: &str) -> bool {
    is_name(Some(name), MAX_TOPIC_CHARS, "._-") && name != "." && name != ".."
}

/// Milliseconds, or text such as `10s` or `PT5M`. The error goes on from the field's name.
pub fn duration(json: &Json) -> Result<Millis, String> {
    let millis = json.as_str().map_or(json.as_i64(), |text| time::parse_duration(text).ok()).ok_or_else(|| {
        let forms = r#"whole milliseconds, or text such as "500ms", "10s", "5m", "1h", "7d" or "PT5M""#;
        let near = json.as_str().and_then(closest_duration).map(|near| format!("; did you mean \"{near}\"?"));
        format!("must be a duration ({forms}), not {}{}", describe(json), near.unwrap_or_default())
    })?;
    match millis {
        ..0 => Err(format!("must not be negative, but is {}", describe(json))),
        0..=MAX_DURATION_MS => Ok(millis),
        _ => Err(format!("must be at most 1000 years, not {}", describe(json))),
    }
}

fn closest_duration(text: &str) -> Option<String> {
    const UNITS: [(&str, &str); 10] = [
        ("milliseconds", "ms"),
        ("millis", "ms"),
        ("seconds", "s"),
        ("sec", "s"),
        ("minutes", "m"),
        ("min", "m"),
        ("hours", "h"),
        ("hrs", "h"),
        ("days", "d"),
        ("day", "d"),
    ];
    let (number, unit) = text.split_at(text.find(char::is_alphabetic)?);
    let near = closest(unit.trim(), UNITS.map(|(name, _)| name))?;
    let mended = format!("{}{}", number.trim(), UNITS.iter().find(|(name, _)| *name == near)?.1);
    time::parse_duration(&mended).is_ok().then_some(mended)
}

pub fn start_from(json: &Json) -> Option<StartFrom> {
    match json.as_str() {
        Some("earliest") => Some(StartFrom::Earliest),
        Some("latest") => Some(StartFrom::Latest),
        text => duration(json).map(StartFrom::Ago).ok().or_else(|| time::parse_instant(text?).map(StartFrom::At).ok()),
    }
}

pub fn describe(json: &Json) -> String {
    match json {
        Json::Array(_) => "a list".into(),
        Json::Object(_) => "an object".into(),
        Json::String(text) => Json::from(clipped(text)).to_string(),
        _ => json.to_string(),
    }
}
