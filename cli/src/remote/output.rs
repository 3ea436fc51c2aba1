//! Tables for people and JSON for scripts.

use std::io::{self, Write};

use serde_json::Value;
use tabwriter::TabWriter;

/// A value for a terminal: text without its quotes, and no control character as itself.
pub fn plain(value: &Value) -> String {
    let text = match value {
        Value::Null => return "-".to_owned(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    text.chars().map(|c| if c.is_control() { c.escape_default().to_string() } else { c.to_string() }).collect()
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// Unlike `println!`, reports a closed pipe as an error, which ends the command quietly.
pub fn line(text: impl std::fmt::Display) -> io::Result<()> {
    writeln!(io::stdout(), "{text}")
}

/// Prints the named members of each row, under their names.
pub fn table(columns: &[&str], rows: &[Value]) -> io::Result<()> {
    let mut table = TabWriter::new(io::stdout());
    writeln!(table, "{}", columns.join("\t").to_uppercase())?;
    for row in rows {
        writeln!(table, "{}", columns.iter().map(|column| plain(&row[column])).collect::<Vec<_>>().join("\t"))?;
    }
    table.flush()
}
