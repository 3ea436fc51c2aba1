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
        let reference = text.strip_prefix("${").and_then(|rest| rest.strip_suffix('}')?.split_once(':'));
        let value = match reference {
            Some(("file", path)) => {
                let text = fs::read_to_string(path).map_err(|error| format!("cannot read {path}: {error}"))?;
                text.trim_start_matches('\u{feff}').trim_matches(['\r', '\n']).to_owned()
            }
            Some(("env", name)) => env::var(name).map_err(|_| format!("the variable {name} is not set"))?,
            _ => text.to_owned(),
        };
        Ok(Self(value))
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[hidden]")
    }
}
