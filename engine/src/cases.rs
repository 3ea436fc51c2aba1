//! Test cases as files hold them: a topology, its input, and what its sinks should write.

use std::collections::{BTreeMap, VecDeque};

use millrace_codec::internal::canonical_key;
use millrace_expr::{Bindings, Functions, Map, NULL, Scope, Value, json};

use crate::Driver;
use crate::files::{FileRecord, InputLine, Player, check_fields, check_record_fields, write_json};

#[derive(Clone, Debug)]
pub struct Case {
    pub name: Option<String>,
    /// The definition, or the path of its file.
    pub topology: Value,
    pub input: Vec<InputLine>,
    /// For expressions that name one.
    pub secrets: Vec<(String, Vec<u8>)>,
    /// For each topic that is compared, objects with the fields to compare.
    expect: Vec<(String, Vec<Value>)>,
    /// Order counts only among records with equal keys.
    per_key: bool,
}

impl Case {
    pub fn parse(case: &Value) -> Result<Self, String> {
        let members = case.as_map().ok_or("a case is an object with topology, input and expect")?;
        check_fields(case, &["name", "description", "topology", "input", "expect", "order", "secrets"])?;
        let field = |name: &str| members.get(name).ok_or_else(|| format!("the case has no \"{name}\""));
        let lines = field("input")?.as_items().ok_or("input is a list of records")?.iter().enumerate();
        let topics = field("expect")?.as_map().ok_or("expect is an object with a list of records for each topic")?;
        let none = Map::default();
        let secrets = members
            .get("secrets")
            .map_or(Some(&none), Value::as_map)
            .ok_or("secrets is an object of names and values")?;
        let expect = topics.iter().map(|(topic, records)| {
            let records = records.as_items().filter(|records| records.iter().all(|record| record.as_map().is_some()));
            let records =
                records.ok_or_else(|| format!("expect/{topic} is a list of records such as {{\"value\": 1}}"))?;
            records.iter().try_for_each(check_record_fields).map_err(|error| format!("expect/{topic}: {error}"))?;
            Ok((topic.to_string(), records.to_vec()))
        });
        Ok(Self {
            name: members.get("name").map(Value::to_string),
            topology: field("topology")?.clone(),
            input: lines
                .map(|(index, line)| InputLine::parse(line).map_err(|error| format!("input/{index}: {error}")))
                .collect::<Result<_, _>>()?,
            secrets: secrets.iter().map(|(name, secret)| (name.to_string(), secret.to_string().into())).collect(),
            expect: expect.collect::<Result<_, String>>()?,
            per_key: match members.get("order").map(Value::as_str) {
                None => false,
                Some(Some("perKey")) => true,
                Some(_) => return Err("order is \"perKey\", or is left out".into()),
            },
        })
    }

    /// Plays the input, calling `between` after each line, and describes the first failure or each topic's difference.
    pub fn run(&self, driver: Driver, mut between: impl FnMut(&mut Driver)) -> Result<(), String> {
        let mut player = Player::new(driver);
        for (index, line) in self.input.iter().enumerate() {
            player.play(line).map_err(|error| format!("input/{index}: {error}"))?;
            between(&mut player.driver);
        }
        self.compare(&player.take_output().collect::<Vec<_>>())
    }

    pub fn compare(&self, output: &[FileRecord]) -> Result<(), String> {
        let differences = self.expect.iter().filter_map(|(topic, expected)| {
            let actual: Vec<_> = output.iter().filter(|record| record.topic == *topic).map(as_written).collect();
            let difference =
                if self.per_key { differ_per_key(expected, &actual) } else { differ_in_order(expected, &actual) }?;
            Some(format!("topic {topic} ({} records expected, {} written), {difference}", expected.len(), actual.len()))
        });
        let differences: Vec<_> = differences.collect();
        if differences.is_empty() { Ok(()) } else { Err(differences.join("\n")) }
    }
}

/// Checks a line of an expression file: `{"expression", "key"?, "value"?}` with `"expect"` or `"error": true`.
pub fn check_expression(line: &Value, functions: &Functions) -> Result<(), String> {
    check_fields(line, &["name", "description", "expression", "key", "value", "expect", "error"])?;
    let text = member(line, "expression").and_then(Value::as_str).ok_or("a line needs an \"expression\"")?;
    let bindings = Bindings::new(member(line, "key").unwrap_or(&NULL), member(line, "value").unwrap_or(&NULL));
    let result = millrace_expr::compile(text, &Scope::RECORD, functions)
        .map_err(|problems| problems.into_iter().map(|problem| problem.message).collect::<Vec<_>>().join("; "))
        .and_then(|program| program.eval(&bindings).map_err(|error| error.to_string()));
    match (member(line, "expect"), member(line, "error").and_then(Value::as_bool), result) {
        (None, Some(true), Err(_)) => Ok(()),
        (None, Some(true), Ok(value)) => Err(format!("{text}\n  expected: an error\n  got:      {}", shown(&value))),
        (Some(expected), _, Ok(value))
            if json::parse(shown(&value).as_bytes()).is_ok_and(|value| value == *expected) =>
        {
            Ok(())
        }
        (Some(expected), _, got) => {
            let got = got.map_or_else(|error| format!("an error: {error}"), |value| shown(&value));
            Err(format!("{text}\n  expected: {}\n  got:      {got}", shown(expected)))
        }
        (None, ..) => Err("a line needs \"expect\", or \"error\": true".into()),
    }
}

fn member<'a>(object: &'a Value, name: &str) -> Option<&'a Value> {
    object.as_map()?.get(name)
}

fn shown(value: &Value) -> String {
    let mut text = Vec::new();
    write_json(value, &mut text);
    String::from_utf8_lossy(&text).into()
}

/// The record as `run` prints it, read back, so that both sides of a comparison are plain JSON.
fn as_written(record: &FileRecord) -> Value {
    let mut text = Vec::new();
    record.write(&mut text);
    json::parse(&text).unwrap_or_default()
}

fn fits(expected: &Value, actual: &Value) -> bool {
    expected.as_map().into_iter().flat_map(|map| map.iter()).all(|(name, value)| {
        match actual.as_map().and_then(|map| map.lookup(name)) {
            Some(actual) => actual == value,
            None => value.as_map().is_some_and(|headers| headers.is_empty()),
        }
    })
}

fn describe(place: &str, expected: Option<&Value>, actual: Option<&Value>) -> String {
    let actual = actual.and_then(Value::as_map).map(|record| Value::Map(record.without(&"topic".into())));
    let show = |record: Option<&Value>| record.map_or("no record".into(), shown);
    format!("{place}:\n  expected: {}\n  got:      {}", show(expected), show(actual.as_ref()))
}

fn differ_in_order(expected: &[Value], actual: &[Value]) -> Option<String> {
    let differs = |&index: &usize| {
        !expected.get(index).zip(actual.get(index)).is_some_and(|(expected, actual)| fits(expected, actual))
    };
    let index = (0..expected.len().max(actual.len())).find(differs)?;
    Some(describe(&format!("record {}", index + 1), expected.get(index), actual.get(index)))
}

fn differ_per_key(expected: &[Value], actual: &[Value]) -> Option<String> {
    let key_of = |record| {
        let mut canonical = Vec::new();
        canonical_key(member(record, "key")?, &mut canonical);
        Some(canonical)
    };
    let mut unmatched = BTreeMap::<_, VecDeque<_>>::new();
    actual.iter().for_each(|record| unmatched.entry(key_of(record)).or_default().push_back(record));
    // One that names no key takes whichever key's next record fits, once the others have taken theirs.
    let (keyed, keyless): (Vec<_>, Vec<_>) =
        expected.iter().enumerate().partition(|(_, record)| member(record, "key").is_some());
    for (index, record) in keyed.into_iter().chain(keyless) {
        let queue = match key_of(record) {
            None => unmatched.values_mut().find(|queue| queue.front().is_some_and(|next| fits(record, next))),
            key => unmatched.get_mut(&key),
        };
        let next = queue.and_then(VecDeque::pop_front);
        if !next.is_some_and(|next| fits(record, next)) {
            return Some(describe(
                &format!("expected record {} against its key's next", index + 1),
                Some(record),
                next,
            ));
        }
    }
    unmatched.values().flatten().next().map(|extra| describe("after its key's last", None, Some(extra)))
}
