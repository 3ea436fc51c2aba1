//! Java's named character classes. Most cover ASCII only.

pub(super) const LINE_BREAKS: &str = "\\n-\\r\\x{85}\\x{2028}\\x{2029}";

/// The class of `\d`, `\W` and the like.
pub(super) fn shorthand(letter: char, unicode: bool) -> Option<String> {
    let members = match letter.to_ascii_lowercase() {
        'd' | 's' | 'w' if unicode => return Some(format!("\\{letter}")),
        'd' => "0-9",
        's' => "\\t-\\r\\x20",
        'w' => "0-9A-Za-z_",
        'h' => "\\t\\x20\\x{a0}\\x{1680}\\x{180e}\\x{2000}-\\x{200a}\\x{202f}\\x{205f}\\x{3000}",
        'v' => LINE_BREAKS,
        _ => return None,
    };
    Some(format!("[{}{members}]", if letter.is_ascii_uppercase() { "^" } else { "" }))
}

/// The class of `\p{name}`, or if `negated` of `\P{name}`.
pub(super) fn property(name: &str, negated: bool, ignore_case: bool) -> String {
    let members = match name {
        "Lower" | "Upper" if ignore_case => "[:alpha:]".to_owned(),
        "Lu" | "Ll" | "Lt" if ignore_case => "\\p{LC}".to_owned(),
        "Lower" | "Upper" | "ASCII" | "Alpha" | "Digit" | "Alnum" | "Punct" | "Graph" | "Print" | "Blank" | "Cntrl"
        | "XDigit" | "Space" => format!("[:{}:]", name.to_ascii_lowercase()),
        "InCombiningDiacriticalMarks" => "\\x{300}-\\x{36f}".to_owned(),
        "InBasicLatin" => "[:ascii:]".to_owned(),
        _ => format!("\\p{{{}}}", name.strip_prefix("Is").or_else(|| name.strip_prefix("java")).unwrap_or(name)),
    };
    format!("[{}{members}]", if negated { "^" } else { "" })
}
