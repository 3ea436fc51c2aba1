//! Wording for names that do not exist.

use std::borrow::Cow;

use millrace_expr::closest;

const MAX_SHOWN_CHARS: usize = 100;
const MAX_LISTED_NAMES: usize = 30;

/// A message that goes on from `lead` to the closest known name, or else to all of them, and that closest name.
pub fn unknown<'a>(lead: &str, name: &str, known: impl Iterator<Item = &'a str> + Clone) -> (String, Option<&'a str>) {
    let near = closest(name, known.clone());
    let advice = match near {
        Some(near) => format!("did you mean `{near}`?"),
        None if known.clone().next().is_none() => "there are none yet".into(),
        None => format!("use one of {}", quoted(known)),
    };
    (format!("{lead} `{}`; {advice}", clipped(name)), near)
}

pub fn quoted<'a>(mut names: impl Iterator<Item = &'a str>) -> String {
    let listed: Vec<_> = names.by_ref().take(MAX_LISTED_NAMES).map(|name| format!("`{}`", clipped(name))).collect();
    listed.join(", ") + if names.next().is_some() { ", …" } else { "" }
}

/// A user's text, short enough for a message.
pub fn clipped(text: &str) -> Cow<'_, str> {
    text.char_indices().nth(MAX_SHOWN_CHARS).map_or(text.into(), |(end, _)| format!("{}…", &text[..end]).into())
}

/// A field's description as the rest of a sentence.
pub(crate) fn in_sentence(doc: &str) -> String {
    let mut characters = doc.chars();
    characters.next().into_iter().flat_map(char::to_lowercase).chain(characters).collect()
}
