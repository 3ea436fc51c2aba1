//! Reads `millrace.toml`. Its errors give a line and a column but never quote the file, which may hold secrets.

use std::{collections::BTreeMap, error::Error as _, fs, ops::Range, path::Path};

use clap::{Args, Command, FromArgMatches, ValueEnum};
use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

use crate::{ConfigError, Secret, Settings, Token, TokenRole};

type Value<'a> = Spanned<DeValue<'a>>;

struct Problem(Range<usize>, String);

/// Sets what the file names, except the settings that are skipped.
pub(crate) fn apply(
    path: &Path,
    settings: &mut Settings,
    is_skipped: &dyn Fn(&str) -> bool,
) -> Result<(), ConfigError> {
    let text = fs::read_to_string(path)
        .map_err(|error| ConfigError(format!("cannot read the settings file {}: {error}", path.display())))?;
    let text = text.trim_start_matches('\u{feff}');
    apply_text(text, settings, is_skipped).map_err(|Problem(span, message)| {
        let before = text.get(..span.start).unwrap_or(text);
        let line = before.matches('\n').count() + 1;
        let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
        ConfigError(format!("{}:{line}:{column}: {message}", path.display()))
    })
}

fn apply_text(text: &str, settings: &mut Settings, is_skipped: &dyn Fn(&str) -> bool) -> Result<(), Problem> {
    let root = DeTable::parse(text).map_err(|error| Problem(error.span().unwrap_or(0..0), error.message().into()))?;
    // Without defaults and variables, an update touches only the one flag that it is given.
    let flags = Settings::augment_args_for_update(Command::new("millrace").no_binary_name(true))
        .mut_args(|arg| arg.default_value(None).env(None));
    let known: Vec<&str> =
        flags.get_arguments().filter_map(|arg| arg.get_long()).chain(["kafka", "secrets", "tokens"]).collect();
    for (key, value) in root.get_ref() {
        let name = key.get_ref().replace(['_', '.'], "-");
        match name.as_str() {
            _ if !known.contains(&name.as_str()) => return Err(unknown(key.span(), key.get_ref(), &known)),
            _ if is_skipped(&name) => {}
            "kafka" => read_dotted("", without_settings(table(value)?, &known)?, &mut settings.kafka)?,
            "secrets" => read_dotted("", without_settings(table(value)?, &known)?, &mut settings.secrets)?,
            "tokens" => read_tokens(table(value)?, settings)?,
            _ if value.get_ref().as_array().is_some_and(|items| items.is_empty()) => {}
            _ => flags
                .clone()
                .try_get_matches_from([format!("--{name}={}", text_of(value)?)])
                .and_then(|matches| settings.update_from_arg_matches(&matches))
                .map_err(|error| Problem(value.span(), format!("bad value for `{name}`: {}", reason(&error))))?,
        }
    }
    Ok(())
}

fn reason(error: &clap::Error) -> String {
    match (error.source(), error.get(clap::error::ContextKind::ValidValue)) {
        (Some(source), _) => source.to_string(),
        (None, Some(choices)) => format!("choose from {choices}"),
        (None, None) => error.kind().to_string(),
    }
}

fn unknown(span: Range<usize>, name: &str, known: &[&str]) -> Problem {
    Problem(span, format!("unknown setting `{name}`; the closest is `{}`", closest(name, known)))
}

pub(crate) fn closest<'a>(name: &str, known: &[&'a str]) -> &'a str {
    known.iter().max_by(|a, b| strsim::jaro_winkler(name, a).total_cmp(&strsim::jaro_winkler(name, b))).unwrap_or(&"")
}

/// A line added at the file's end lands in its last table, where a `token` would leave the node open.
fn without_settings<'a, 'i>(entries: &'a DeTable<'i>, known: &[&str]) -> Result<&'a DeTable<'i>, Problem> {
    let is_setting = |name: &str| known.contains(&name.replace('_', "-").as_str());
    match entries.iter().find(|(key, value)| is_setting(key.get_ref()) && value.get_ref().as_table().is_none()) {
        Some((key, _)) => {
            Err(Problem(key.span(), format!("`{}` is a setting; move it above the first table", key.get_ref())))
        }
        None => Ok(entries),
    }
}

/// TOML reads an unquoted `security.protocol` as nested tables, so their names are joined again.
fn read_dotted(path: &str, entries: &DeTable<'_>, into: &mut BTreeMap<String, Secret>) -> Result<(), Problem> {
    for (key, value) in entries {
        let name = format!("{path}{}", key.get_ref());
        match value.get_ref() {
            DeValue::Table(nested) => read_dotted(&format!("{name}."), nested, into)?,
            _ => drop(into.insert(name, secret(value)?)),
        }
    }
    Ok(())
}

fn read_tokens(entries: &DeTable<'_>, settings: &mut Settings) -> Result<(), Problem> {
    for (name, entry) in entries {
        let (mut role, mut token) = (TokenRole::Reader, None);
        for (key, value) in table(entry)? {
            match key.get_ref().as_ref() {
                "token" => token = Some(secret(value)?),
                "role" => {
                    role = TokenRole::from_str(&text_of(value)?, true)
                        .map_err(|_| Problem(value.span(), "a role is `reader` or `admin`".into()))?;
                }
                other => return Err(unknown(key.span(), other, &["token", "role"])),
            }
        }
        let secret = token.ok_or_else(|| Problem(name.span(), "this entry needs a `token`".into()))?;
        settings.tokens.push(Token { name: name.get_ref().to_string(), role, secret });
    }
    Ok(())
}

fn table<'a, 'i>(value: &'a Value<'i>) -> Result<&'a DeTable<'i>, Problem> {
    value.get_ref().as_table().ok_or_else(|| Problem(value.span(), "expected a table".into()))
}

fn secret(value: &Value<'_>) -> Result<Secret, Problem> {
    text_of(value)?.parse().map_err(|reason| Problem(value.span(), reason))
}

/// The value as it would be written after a flag.
fn text_of(value: &Value<'_>) -> Result<String, Problem> {
    match value.get_ref() {
        DeValue::String(text) => Ok(text.to_string()),
        DeValue::Integer(number) => Ok(number.to_string()),
        DeValue::Float(number) => Ok(number.to_string()),
        DeValue::Boolean(flag) => Ok(flag.to_string()),
        DeValue::Array(items) => Ok(items.iter().map(text_of).collect::<Result<Vec<_>, _>>()?.join(",")),
        DeValue::Table(_) | DeValue::Datetime(_) => {
            Err(Problem(value.span(), "expected text, a number, a boolean or a list".into()))
        }
    }
}
