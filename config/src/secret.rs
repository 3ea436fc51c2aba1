use std::{env, fmt, fs, str::FromStr};

/// Text that never shows in `Debug` output. `${file:PATH}` and `${env:NAME}` stand for the text kept there.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(String);

impl Secret {
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl FromStr for Secret {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let reference = text.strip_prefix("${").and_then(|rest| rest.strip_suffix('}'));
        let value = match reference.map(|reference| reference.split_once(':').unwrap_or_default()) {
            Some(("file", path)) => {
                let text = fs::read_to_string(path).map_err(|error| format!("cannot read {path}: {error}"))?;
                text.trim_start_matches('\u{feff}').trim_matches(['\r', '\n']).to_owned()
            }
            Some(("env", name)) => env::var(name).map_err(|_| format!("the variable {name} is not set"))?,
            // Taken as it stands, a template that nothing filled in would be a secret that anyone can guess.
            Some(_) => return Err("a reference is written ${file:PATH} or ${env:NAME}".to_owned()),
            None => text.to_owned(),
        };
        Ok(Self(value))
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[hidden]")
    }
}
