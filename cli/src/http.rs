//! What any caller of a node needs, be it another node or the command line.

use std::{fs, path::Path};

use anyhow::{Context, Result, ensure};
use millrace_config::Secret;
use reqwest::{
    Certificate,
    header::{AUTHORIZATION, HeaderMap, HeaderValue},
};

pub fn authorization(token: Option<&Secret>) -> Result<HeaderMap> {
    let Some(token) = token else { return Ok(HeaderMap::new()) };
    let mut value =
        HeaderValue::try_from(format!("Bearer {}", token.expose())).context("the token is not plain text")?;
    value.set_sensitive(true);
    Ok(HeaderMap::from_iter([(AUTHORIZATION, value)]))
}

/// The only authorities to trust, or `None` for the system's. Plain HTTP needs none, so it works where there are none.
pub fn authorities(scheme: &str, file: Option<&Path>) -> Result<Option<Vec<Certificate>>> {
    let Some(file) = file else { return Ok((scheme == "http").then(Vec::new)) };
    let about = || format!("cannot read certificates from {}", file.display());
    let certificates = Certificate::from_pem_bundle(&fs::read(file).with_context(about)?).with_context(about)?;
    ensure!(!certificates.is_empty(), "{} holds no PEM certificate", file.display());
    Ok(Some(certificates))
}
