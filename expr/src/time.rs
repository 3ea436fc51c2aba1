//! Durations, instants and calendar units. Times are epoch milliseconds; an error is a message for the user.

use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::strtime::{self, BrokenDownTime};
use jiff::fmt::temporal::{DateTimePrinter, Pieces};
use jiff::tz::Offset;
pub use jiff::tz::TimeZone;
use jiff::{Span, SpanRelativeTo, Timestamp};

use crate::error::shorten;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CalendarUnit {
    Day,
    /// From Monday.
    Week,
    Month,
    Year,
}

impl CalendarUnit {
    pub const NAMES: [(&str, CalendarUnit); 4] = [
        ("day", CalendarUnit::Day),
        ("week", CalendarUnit::Week),
        ("month", CalendarUnit::Month),
        ("year", CalendarUnit::Year),
    ];

    pub fn parse(name: &str) -> Result<CalendarUnit, String> {
        let found = CalendarUnit::NAMES.iter().find(|(known, _)| *known == name).map(|(_, unit)| *unit);
        found.ok_or_else(|| format!("'{}' is not a calendar unit; use day, week, month or year", shorten(name)))
    }
}

/// The milliseconds in text such as `500`, `500ms`, `10s`, `5m`, `1h`, `7d` or `PT5M`.
pub fn parse_duration(text: &str) -> Result<i64, String> {
    let from_span = || {
        let duration = text.parse::<Span>().ok()?.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?;
        i64::try_from(duration.as_millis()).ok().filter(|_| duration.subsec_nanos() % 1_000_000 == 0)
    };
    text.parse().ok().or_else(from_span).filter(|millis| *millis >= 0).ok_or_else(|| {
        format!(
            "'{}' is not a duration; write milliseconds, or text such as 500ms, 10s, 5m, 1h, 7d or PT5M",
            shorten(text)
        )
    })
}

/// An IANA zone, or a fixed offset such as `+02:00`.
pub fn zone(name: &str) -> Result<TimeZone, String> {
    let parser = jiff::fmt::temporal::DateTimeParser::new();
    let zone = if name == "Z" { Ok(TimeZone::UTC) } else { parser.parse_time_zone(name) };
    zone.map_err(|_| format!("'{}' is not a time zone; use an IANA name such as Europe/Berlin", shorten(name)))
}

/// ISO-8601 text that has an offset.
pub fn parse_instant(text: &str) -> Result<i64, String> {
    text.parse().map(millis).map_err(|_| {
        format!("'{}' is not an ISO-8601 time with an offset, such as 2024-03-01T12:00:00Z", shorten(text))
    })
}

/// Text in a strftime `pattern`, or in ISO-8601. An offset or a zone in the text beats `zone`.
pub fn parse(text: &str, pattern: Option<&str>, zone: &TimeZone) -> Result<i64, String> {
    let parsed = match pattern {
        Some(pattern) => parse_with(pattern, text, zone),
        None => parse_iso(text, zone),
    };
    parsed.map(millis).map_err(|error| match pattern {
        Some(pattern) if !pattern.contains('%') => not_strftime(pattern),
        Some(pattern) => {
            let cause = error.to_string().replace("strptime parsing failed: ", "");
            format!("'{}' is not a time in the pattern '{}': {}", shorten(text), shorten(pattern), shorten(&cause))
        }
        None => format!("'{}' is not an ISO-8601 time; give a pattern such as '%d.%m.%Y %H:%M'", shorten(text)),
    })
}

pub(crate) fn not_strftime(pattern: &str) -> String {
    format!("the pattern '{}' has no `%`; patterns are strftime, such as '%Y-%m-%d %H:%M:%S'", shorten(pattern))
}

fn parse_iso(text: &str, zone: &TimeZone) -> Result<Timestamp, jiff::Error> {
    let pieces = Pieces::parse(text)?;
    let local = pieces.date().to_datetime(pieces.time().unwrap_or(Time::midnight()));
    resolve(local, pieces.to_numeric_offset(), pieces.to_time_zone()?.as_ref().unwrap_or(zone))
}

fn parse_with(pattern: &str, text: &str, zone: &TimeZone) -> Result<Timestamp, jiff::Error> {
    let fields = BrokenDownTime::parse(pattern, text)?;
    if let Some(timestamp) = fields.timestamp() {
        return Ok(timestamp);
    }
    let named = fields.iana_time_zone().map(TimeZone::get).transpose()?;
    resolve(fields.to_datetime()?, fields.offset(), named.as_ref().unwrap_or(zone))
}

/// A repeated local time is the earlier one, and a skipped one moves forward.
fn resolve(local: DateTime, offset: Option<Offset>, zone: &TimeZone) -> Result<Timestamp, jiff::Error> {
    offset.map_or_else(|| zone.to_timestamp(local), |offset| offset.to_timestamp(local))
}

fn millis(timestamp: Timestamp) -> i64 {
    timestamp.as_nanosecond().div_euclid(1_000_000) as i64
}

fn timestamp(millis: i64) -> Result<Timestamp, String> {
    Timestamp::from_millisecond(millis).map_err(|_| out_of_range(millis))
}

fn out_of_range(millis: i64) -> String {
    format!("{millis} is outside the years -9999 to 9999; times are epoch milliseconds")
}

/// A time in a strftime `pattern`, or in ISO-8601 with milliseconds.
pub fn format(millis: i64, pattern: Option<&str>, zone: &TimeZone) -> Result<String, String> {
    const PRINTER: DateTimePrinter = DateTimePrinter::new().precision(Some(3));
    let time = timestamp(millis)?;
    match (pattern, zone.to_offset(time)) {
        (None, Offset::UTC) => Ok(PRINTER.timestamp_to_string(&time)),
        (None, offset) => Ok(PRINTER.timestamp_with_offset_to_string(&time, offset)),
        (Some(pattern), _) => strtime::format(pattern, &time.to_zoned_datetime(zone.clone()))
            .map_err(|error| format!("the pattern '{}' is not strftime: {error}", shorten(pattern))),
    }
}

/// The start of the day, week, month or year that holds `millis`, and the start of the next.
pub fn calendar_window(millis: i64, unit: CalendarUnit, zone: &TimeZone) -> Result<(i64, i64), String> {
    let date = zone.to_datetime(timestamp(millis)?).date();
    let window = || {
        let (first, length) = match unit {
            CalendarUnit::Day => (date, Span::new().days(1)),
            CalendarUnit::Week => {
                (date.checked_sub(Span::new().days(date.weekday().to_monday_zero_offset()))?, Span::new().days(7))
            }
            CalendarUnit::Month => (date.first_of_month(), Span::new().months(1)),
            CalendarUnit::Year => (date.first_of_year(), Span::new().years(1)),
        };
        let start = |date: Date| zone.to_timestamp(date.to_datetime(Time::midnight())).map(self::millis);
        Ok((start(first)?, start(first.checked_add(length)?)?))
    };
    window().map_err(|_: jiff::Error| out_of_range(millis))
}

pub fn start_of(millis: i64, unit: CalendarUnit, zone: &TimeZone) -> Result<i64, String> {
    calendar_window(millis, unit, zone).map(|(start, _)| start)
}
