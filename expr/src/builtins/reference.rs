//! The reference page, written from the table.

use std::fmt::Write;

use super::{BUILTINS, Owner, SECTIONS};

const INTRODUCTION: &str = "\
# Expression reference

Every function, method and constant of the [expression language](expressions.md). This page is generated from the \
table that evaluation, validation and completion use, and its examples run as tests.

In a signature, `?` marks an optional parameter and `...` one that repeats. `value` is anything but null, and `text` \
is a string that is not converted from another type. `same` is the type of the target, or of the first argument, and \
`item` is the type of its items. A method with no arguments can be written as a property: `text.length`, \
`entry.key`, `list.empty`. A `#function` gives null if its first argument is null. In the examples, `key` is the key \
`'ann'` in the window from 0 to 60000.
";

/// The Markdown of `docs/expressions-reference.md`.
pub fn reference_page() -> String {
    let code = |text: &str| format!("`{}`", text.replace('|', "\\|"));
    let mut page = INTRODUCTION.to_owned();
    let mut builtins = BUILTINS.iter();
    for section in SECTIONS.iter().take_while(|section| section.owner != Owner::Operator) {
        let _ = write!(page, "\n## {}\n\n| signature | gives | example |\n| --- | --- | --- |\n", section.title);
        for builtin in builtins.by_ref().take(section.rows.len()) {
            let (example, result) = builtin.row.example;
            let (signature, prose) = (code(&builtin.signature()), builtin.documentation());
            let _ = writeln!(page, "| {signature} | {prose} | {} → {} |", code(example), code(result));
        }
    }
    page
}
