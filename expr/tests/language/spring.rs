//! Random expressions against real Spring, which is asked through a command that the environment names.

use std::io::Write;
use std::process::Command;

use millrace_expr::{Value, json};

use crate::cases::evaluate;
use crate::fixtures::{parse_json, setting};
use crate::generator::{Generator, KEY, RECORD};

/// What the error of either side says where docs/expressions.md lists a difference.
const LISTED_DIFFERENCES: [&str; 6] = [
    // Spring finds an overload ambiguous, as in `T(Math).max(2, 3.5)`.
    "EL1031E",
    // Spring tells a 32-bit integer from a 64-bit one.
    "Integer.compareTo",
    "'java.lang.String' and 'java.lang.Long'",
    // Spring wraps or saturates where an integer overflows, as in `big ^ 2`.
    "does not fit a 64-bit integer",
    // Spring repeats text up to 256 characters only.
    "EL1076E",
    // We refuse a malformed regex even in a branch that is not taken.
    "the regular expression",
];

/// `SPRING_EVAL` reads lines of `{"expression", "key", "value"}` and prints `{"value"}` or `{"error"}` for each.
/// With `SPRING_CASES`, the answers that we agree with are saved to that file. `EXPRESSIONS` names a file
/// of expressions, one a line, to try instead of random ones.
#[test]
#[ignore = "needs Spring"]
fn random_expressions_agree_with_spring() {
    let mut generator = Generator::new(setting("SEED", 1));
    let expressions: Vec<String> = match std::env::var("EXPRESSIONS") {
        Ok(path) => std::fs::read_to_string(path).unwrap().lines().map(str::to_owned).collect(),
        Err(_) => (0..setting("CASES", 50_000)).map(|_| generator.expression()).collect(),
    };
    let (key, record) = (parse_json(KEY), parse_json(RECORD));
    let answers = ask_spring(&expressions, &key, &record);
    assert_eq!(answers.len(), expressions.len());

    let (mut agreed, mut values, mut listed, mut differences) = (String::new(), 0, 0, Vec::new());
    for (expression, answer) in expressions.iter().zip(&answers) {
        let answer = answer.as_map().unwrap();
        let ours = evaluate(expression, &key, &record);
        let error = answer.get("error").map(Value::to_string).or_else(|| ours.clone().err()).unwrap_or_default();
        if ours.as_ref().ok() == answer.get("value") {
            values += usize::from(ours.is_ok());
            let outcome = ours.map_or(("error", true.into()), |value| ("expect", value));
            agreed += &(json::to_string(&Value::map([("expression", expression.into()), outcome])).unwrap() + "\n");
        } else if LISTED_DIFFERENCES.iter().any(|mark| error.contains(mark))
            || ours
                .as_ref()
                .ok()
                .zip(answer.get("value"))
                .is_some_and(|(ours, theirs)| differ_in_spare_digits(ours, theirs))
        {
            listed += 1;
        } else {
            differences.push(format!("{expression}\n    Spring: {answer:?}\n    ours: {ours:?}"));
        }
    }
    println!(
        "{values} equal values, {} failures in both, {listed} listed differences",
        agreed.lines().count() - values
    );
    if let Ok(path) = std::env::var("SPRING_CASES") {
        std::fs::write(path, agreed).unwrap();
    }
    differences.sort_by_key(String::len);
    assert!(differences.is_empty(), "{} differences:\n{}", differences.len(), differences.join("\n"));
}

/// Whether two results differ only in digits that Java 17 prints beyond those that tell a number from its neighbours.
fn differ_in_spare_digits(ours: &Value, theirs: &Value) -> bool {
    let number = regex::Regex::new(r"\d+\.\d+E-?\d+|\d{18,}").unwrap();
    let rounded = |value: &Value| {
        let shortest = |found: &regex::Captures| match found[0].bytes().filter(u8::is_ascii_digit).count() {
            ..=11 => found[0].parse::<f32>().unwrap().to_string(),
            _ => found[0].parse::<f64>().unwrap().to_string(),
        };
        number.replace_all(&value.to_string(), shortest).into_owned()
    };
    ours.kind() == theirs.kind() && ours.to_string() != theirs.to_string() && rounded(ours) == rounded(theirs)
}

fn ask_spring(expressions: &[String], key: &Value, record: &Value) -> Vec<Value> {
    let mut questions = tempfile::NamedTempFile::new().unwrap();
    for expression in expressions {
        let line = Value::map([("expression", expression.into()), ("key", key.clone()), ("value", record.clone())]);
        writeln!(questions, "{}", json::to_string(&line).unwrap()).unwrap();
    }
    let command = std::env::var("SPRING_EVAL").expect("SPRING_EVAL names the command that runs Spring");
    let output = Command::new("sh").args(["-c", &command]).stdin(questions.reopen().unwrap()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().lines().map(parse_json).collect()
}
