//! The Schema Registry client.
#![allow(dead_code)]

mod http;

pub use http::RegistrySettings;

pub(crate) enum RegistryError {
    Missing(String),
    Unusable(String),
    Unavailable(String),
}
