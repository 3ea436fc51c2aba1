//! Calls to a node's REST API.

use std::{fmt, path::Path, process::ExitCode, time::Duration};

use anyhow::{Result, ensure};
use millrace_config::Secret;
use millrace_topology::Diagnostic;
use reqwest::{
    Method, StatusCode, Url,
    blocking::{self, RequestBuilder},
};
use serde_json::Value;

use crate::http;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const ANSWER_TIMEOUT: Duration = Duration::from_secs(120);

// Exit codes, beside 1 for any other failure and clap's 2 for wrong usage.
const NOT_FOUND: u8 = 3;
pub const CONFLICT: u8 = 4;
const NOT_ALLOWED: u8 = 5;
const UNAVAILABLE: u8 = 6;

pub struct Client {
    url: Url,
    http: blocking::Client,
}

/// A request that did not succeed.
#[derive(Debug)]
pub struct Refusal {
    /// `None` if no node answered.
    pub status: Option<StatusCode>,
    /// The API's error body.
    pub body: Value,
}

impl Client {
    pub fn new(url: Url, token: Option<&Secret>, authorities: Option<&Path>) -> Result<Self> {
        ensure!(matches!(url.scheme(), "http" | "https"), "write the URL like http://127.0.0.1:8083");
        let mut http = blocking::Client::builder()
            .default_headers(http::authorization(token)?)
            .connect_timeout(CONNECT_TIMEOUT)
            .timeout(ANSWER_TIMEOUT);
        if let Some(authorities) = http::authorities(url.scheme(), authorities)? {
            http = http.tls_certs_only(authorities);
        }
        if matches!(url.host_str(), Some("127.0.0.1" | "localhost" | "[::1]")) {
            http = http.no_proxy();
        }
        Ok(Self { url, http: http.build()? })
    }

    /// Each segment is escaped, so a name or a key may hold any character.
    pub fn request(&self, method: Method, segments: &[&str]) -> RequestBuilder {
        let mut url = self.url.clone();
        url.path_segments_mut().expect("an HTTP URL has a path").pop_if_empty().extend(segments);
        self.http.request(method, url)
    }

    pub fn get(&self, segments: &[&str]) -> Result<Value, Refusal> {
        self.send(self.request(Method::GET, segments))
    }

    /// The answer's body; null if it has none.
    pub fn send(&self, request: RequestBuilder) -> Result<Value, Refusal> {
        let refusal = |status, message: String| Refusal { status, body: serde_json::json!({"message": message}) };
        let node = self.url.origin().ascii_serialization();
        let (status, text) =
            request.send().and_then(|answer| Ok((answer.status(), answer.text()?))).map_err(|error| {
                let cause = anyhow::Error::from(error).root_cause().to_string();
                refusal(None, format!("no node answers at {node} ({cause}); start one, or name another with --url"))
            })?;
        match serde_json::from_str(if text.is_empty() { "null" } else { &text }) {
            Ok(body) if status.is_success() => Ok(body),
            Ok(body @ Value::Object(_)) => Err(Refusal { status: Some(status), body }),
            _ => Err(refusal(Some(status), format!("{node} answered {status}, and not as Millrace does"))),
        }
    }
}

impl Refusal {
    /// Whether the same request may succeed shortly.
    pub fn is_passing(&self) -> bool {
        matches!(self.status, None | Some(StatusCode::SERVICE_UNAVAILABLE | StatusCode::TOO_MANY_REQUESTS))
    }

    /// The problems of an invalid topology.
    pub fn diagnostics(&self) -> Option<Vec<Diagnostic>> {
        serde_json::from_value(self.body["diagnostics"].clone()).ok()
    }

    pub fn exit_code(&self) -> ExitCode {
        ExitCode::from(match self.status {
            Some(StatusCode::NOT_FOUND) => NOT_FOUND,
            Some(StatusCode::CONFLICT | StatusCode::PRECONDITION_FAILED) => CONFLICT,
            Some(StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => NOT_ALLOWED,
            _ if self.is_passing() => UNAVAILABLE,
            _ => 1,
        })
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.diagnostics() {
            Some(diagnostics) => {
                f.write_str("the topology is not valid")?;
                diagnostics.iter().try_for_each(|diagnostic| write!(f, "\n  {diagnostic}"))
            }
            None => f.write_str(&super::output::plain(&self.body["message"])),
        }
    }
}

impl std::error::Error for Refusal {}
