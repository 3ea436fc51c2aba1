//! Diagnostics, tokens, completions, hover, samples and preview.

mod protocol;

pub use protocol::*;
