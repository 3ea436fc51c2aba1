//! A node's settings. A flag beats a `MILLRACE_*` variable, which beats `millrace.toml`, which beats the default.

mod file;
mod load;
mod secret;
mod settings;

pub use load::{ConfigError, SettingsArgs, mistyped_variables};
pub use secret::Secret;
pub use settings::{LogFormat, NodeRole, Settings, Token, TokenRole, socket_address};
