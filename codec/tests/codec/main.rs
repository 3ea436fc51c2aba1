//! The formats, through the crate's public API.

mod internal;
mod support;
