//! Java's regular expressions, rewritten for the linear-time engine so that they mean the same.

use std::fmt::Write;

use super::classes::{self, LINE_BREAKS};

type Outcome<T = ()> = Result<T, String>;

pub(super) struct Translation {
    pub regex: String,
    /// How many characters and classes it has once repetitions are written out.
    pub size: usize,
    /// Whether it has `*`, `+` or `{n,}` in a place where a search may read far past its match.
    pub looks_far: bool,
    /// Whether it ends with a `$`, which Java lets match before a final line break.
    pub ends_loosely: bool,
}

#[derive(Clone, Copy, Default)]
struct Flags {
    ignore_case: bool,
    unicode_case: bool,
    unicode_classes: bool,
    multiline: bool,
    dot_all: bool,
    unix_lines: bool,
    comments: bool,
}

enum Escape {
    Literal(char),
    Class(String),
}

struct Translator<'a> {
    rest: &'a str,
    out: String,
    flags: Flags,
    /// For each open group, the flags and the size before it.
    groups: Vec<(Flags, usize)>,
    size: usize,
    /// The size of what a repetition here would repeat.
    last: Option<usize>,
    atoms: usize,
    unbounded: bool,
}

pub(super) fn translate(pattern: &str) -> Outcome<Translation> {
    let mut translator = Translator {
        rest: pattern,
        out: String::new(),
        flags: Flags::default(),
        groups: Vec::new(),
        size: 0,
        last: None,
        atoms: 0,
        unbounded: false,
    };
    while let Some(character) = translator.next_significant() {
        translator.item(character)?;
    }
    if !translator.groups.is_empty() {
        return Err("a `(` is never closed; write `\\(` for the character".to_owned());
    }
    let Translator { out, size, atoms, unbounded, .. } = translator;
    let ends_loosely = out.ends_with("\\z") && !pattern.ends_with("\\z");
    Ok(Translation { regex: out, size, looks_far: unbounded && atoms > 1, ends_loosely })
}

fn unsupported<T>(what: &str) -> Outcome<T> {
    Err(format!("{what} is not supported, since matching must take bounded time"))
}

impl<'a> Translator<'a> {
    fn next(&mut self) -> Option<char> {
        let character = self.rest.chars().next()?;
        self.rest = &self.rest[character.len_utf8()..];
        Some(character)
    }

    fn next_significant(&mut self) -> Option<char> {
        loop {
            match self.next()? {
                '#' if self.flags.comments => self.rest = self.rest.split_once('\n').map_or("", |(_, after)| after),
                space if self.flags.comments && space.is_ascii_whitespace() => {}
                character => return Some(character),
            }
        }
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn until(&mut self, end: &str) -> Option<&'a str> {
        let (inside, rest) = self.rest.split_once(end)?;
        self.rest = rest;
        Some(inside)
    }

    fn quoted(&mut self) -> &'a str {
        self.until("\\E").unwrap_or_else(|| std::mem::take(&mut self.rest))
    }

    fn atom(&mut self, regex: &str) {
        let fold = self.flags.ignore_case && self.flags.unicode_case;
        let _ = if fold { write!(self.out, "(?i:{regex})") } else { self.out.write_str(regex) };
        self.size = self.size.saturating_add(1);
        self.atoms += 1;
        self.last = Some(1);
    }

    fn literal(&mut self, character: char) {
        self.atom(&format!("[{}]", self.range(character, character)));
    }

    /// Java ignores the case of ASCII letters only, unless asked for more.
    fn range(&self, low: char, high: char) -> String {
        let write = |low: u32, high: u32| format!("\\x{{{low:x}}}-\\x{{{high:x}}}");
        let mut ranges = write(low.into(), high.into());
        for (first, last) in [('a', 'z'), ('A', 'Z')] {
            let (low, high) = (low.max(first), high.min(last));
            if self.flags.ignore_case && low <= high {
                ranges += &write(u32::from(low) ^ 0x20, u32::from(high) ^ 0x20);
            }
        }
        ranges
    }

    fn item(&mut self, character: char) -> Outcome {
        let Flags { multiline, dot_all, unix_lines, .. } = self.flags;
        match character {
            '(' => self.open_group()?,
            ')' => {
                let (flags, size) = self.groups.pop().ok_or("a `)` closes nothing; write `\\)` for the character")?;
                self.flags = flags;
                self.last = Some(self.size - size);
                self.out.push(')');
            }
            '|' => {
                self.last = None;
                self.out.push('|');
            }
            '*' | '+' | '?' | '{' => self.repetition(character)?,
            '[' => {
                let class = self.class(0)?;
                self.atom(&class);
            }
            '.' if dot_all => self.atom("(?s:.)"),
            '.' if unix_lines => self.atom("[^\\n]"),
            '.' => self.atom("[^\\n\\r\\x{85}\\x{2028}\\x{2029}]"),
            '^' | '$' if multiline => self.atom(&format!("(?m{}:{character})", if unix_lines { "" } else { "R" })),
            '^' => self.atom("\\A"),
            '$' => self.atom("\\z"),
            '\\' => self.escape_outside_class()?,
            _ => self.literal(character),
        }
        Ok(())
    }

    fn open_group(&mut self) -> Outcome {
        let outer = (self.flags, self.size);
        self.last = None;
        if !self.eat("?") {
            self.out.push('(');
        } else if self.eat("=") || self.eat("!") {
            return unsupported("looking ahead with `(?=` or `(?!`");
        } else if self.eat("<=") || self.eat("<!") {
            return unsupported("looking behind with `(?<=` or `(?<!`");
        } else if self.eat(">") {
            return unsupported("the atomic group `(?>`");
        } else if self.eat("<") {
            let name = self.until(">").ok_or("a group's name must end with `>`")?;
            let _ = write!(self.out, "(?<{name}>");
        } else if self.read_flags()? == ')' {
            return Ok(());
        } else {
            self.out.push_str("(?:");
        }
        self.groups.push(outer);
        Ok(())
    }

    /// Reads flags up to `:` or `)`, and says which it was.
    fn read_flags(&mut self) -> Outcome<char> {
        let mut on = true;
        loop {
            match self.next().ok_or("a `(?` is never closed")? {
                end @ (':' | ')') => return Ok(end),
                '-' => on = false,
                'i' => self.flags.ignore_case = on,
                'u' => self.flags.unicode_case = on,
                'U' => (self.flags.unicode_classes, self.flags.unicode_case) = (on, on),
                'm' => self.flags.multiline = on,
                's' => self.flags.dot_all = on,
                'd' => self.flags.unix_lines = on,
                'x' => self.flags.comments = on,
                other => return Err(format!("`(?{other}` is not a flag; a named group is `(?<name>…)`")),
            }
        }
    }

    fn repetition(&mut self, symbol: char) -> Outcome {
        let repeated = self.last.take();
        let repeated =
            repeated.ok_or_else(|| format!("`{symbol}` repeats nothing; write `\\{symbol}` for the character"))?;
        self.out.push(symbol);
        self.unbounded |= matches!(symbol, '*' | '+');
        if symbol == '{' {
            let malformed = "`{` must begin a count such as `{2,5}`; write `\\{` for the character";
            let counts = self.until("}").ok_or(malformed)?;
            let most = counts.split(',').rfind(|count| !count.is_empty()).and_then(|count| count.parse::<usize>().ok());
            let most = most.filter(|_| !counts.starts_with(',') && !counts.contains(' ')).ok_or(malformed)?;
            self.size = self.size.saturating_add(repeated.saturating_mul(most.saturating_sub(1)));
            self.unbounded |= counts.ends_with(',');
            let _ = write!(self.out, "{counts}}}");
        }
        if self.eat("+") {
            return unsupported("possessive repetition such as `*+`");
        }
        if self.eat("?") {
            self.out.push('?');
        }
        Ok(())
    }

    fn escape_outside_class(&mut self) -> Outcome {
        if self.eat("Q") {
            self.quoted().chars().for_each(|character| self.literal(character));
            return Ok(());
        }
        let anchors = [("A", "\\A"), ("z", "\\z"), ("Z", "\\z"), ("b", "\\b"), ("B", "\\B")];
        if let Some((_, anchor)) = anchors.iter().find(|(letter, _)| self.eat(letter)) {
            self.atom(anchor);
        } else if self.eat("R") {
            self.atom(&format!("(?:\\r\\n|[{LINE_BREAKS}])"));
        } else {
            match self.escape()? {
                Escape::Literal(character) => self.literal(character),
                Escape::Class(class) => self.atom(&class),
            }
        }
        Ok(())
    }

    fn escape(&mut self) -> Outcome<Escape> {
        let letter = self.next().ok_or("it ends with `\\`; write `\\\\` for the character")?;
        if let Some(class) = classes::shorthand(letter, self.flags.unicode_classes) {
            return Ok(Escape::Class(class));
        }
        Ok(Escape::Literal(match letter {
            't' => '\t',
            'n' => '\n',
            'r' => '\r',
            'f' => '\x0c',
            'a' => '\x07',
            'e' => '\x1b',
            'c' => self
                .next()
                .filter(char::is_ascii)
                .map(|key| char::from(key as u8 ^ 64))
                .ok_or("`\\c` needs a letter")?,
            '0' | 'x' | 'u' => {
                self.code(letter).ok_or_else(|| format!("`\\{letter}` is not followed by a character's code"))?
            }
            'p' | 'P' => {
                let name =
                    if self.eat("{") { self.until("}").map(str::to_owned) } else { self.next().map(String::from) };
                let name = name.ok_or("`\\p` needs a name, as in `\\p{L}`")?;
                return Ok(Escape::Class(classes::property(&name, letter == 'P', self.flags.ignore_case)));
            }
            '1'..='9' | 'k' => return unsupported("a back reference such as `\\1`"),
            _ if letter.is_ascii_alphabetic() => return Err(format!("`\\{letter}` is not supported")),
            _ => letter,
        }))
    }

    /// The character after `\0`, `\x` or `\u`.
    fn code(&mut self, letter: char) -> Option<char> {
        let code = match letter {
            'x' if self.eat("{") => u32::from_str_radix(self.until("}")?, 16).ok()?,
            'x' => self.digits(2, 16)?,
            'u' => match self.digits(4, 16)? {
                high @ 0xD800..0xDC00 if self.eat("\\u") => {
                    return char::decode_utf16([high as u16, self.digits(4, 16)? as u16]).next()?.ok();
                }
                unit => unit,
            },
            _ => {
                let most = if self.rest.starts_with(['0', '1', '2', '3']) { 3 } else { 2 };
                self.digits(self.rest.chars().take(most).take_while(|digit| digit.is_digit(8)).count(), 8)?
            }
        };
        char::from_u32(code)
    }

    fn digits(&mut self, count: usize, radix: u32) -> Option<u32> {
        let (digits, rest) = self.rest.split_at_checked(count)?;
        self.rest = rest;
        u32::from_str_radix(digits, radix).ok()
    }

    /// A class, from after its `[`.
    fn class(&mut self, depth: usize) -> Outcome<String> {
        const MAX_CLASS_DEPTH: usize = 20;
        const UNCLOSED: &str = "a `[` is never closed; write `\\[` for the character";
        if depth > MAX_CLASS_DEPTH {
            return Err("its classes are nested too deeply".to_owned());
        }
        let opening = if self.eat("^") { "[^" } else { "[" };
        let mut members = String::new();
        loop {
            let low = match self.next_significant().ok_or(UNCLOSED)? {
                ']' if !members.is_empty() => return Ok(format!("{opening}{members}]")),
                '[' => Escape::Class(self.class(depth + 1)?),
                '&' if self.eat("&") => Escape::Class("&&".to_owned()),
                '\\' if self.eat("Q") => Escape::Class(self.quoted().chars().map(|one| self.range(one, one)).collect()),
                '\\' => self.escape()?,
                character => Escape::Literal(character),
            };
            members += &match low {
                Escape::Class(class) => class,
                Escape::Literal(low)
                    if !self.rest.starts_with("-]") && !self.rest.starts_with("-[") && self.eat("-") =>
                {
                    let high = match self.next().ok_or(UNCLOSED)? {
                        '\\' => self.escape()?,
                        character => Escape::Literal(character),
                    };
                    match high {
                        Escape::Literal(high) if low <= high => self.range(low, high),
                        _ => return Err(format!("the range that begins at `{low}` must end with a later character")),
                    }
                }
                Escape::Literal(only) => self.range(only, only),
            };
        }
    }
}
