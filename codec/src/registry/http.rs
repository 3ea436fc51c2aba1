//! Calls to a Schema Registry's REST API: logins, TLS, retries and the meaning of its errors.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use reqwest::blocking::{Client, Response};
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Certificate, Identity, Method, StatusCode, Url};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::RegistryError;

const MEDIA_TYPE: &str = "application/vnd.schemaregistry.v1+json";
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
const ATTEMPTS_PER_URL: usize = 3;
const RETRY_PAUSE: Duration = Duration::from_millis(50);

/// Where the Schema Registry is, and how to log in.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct RegistrySettings {
    /// One URL, or several of one cluster separated by commas.
    pub url: String,
    /// A user and a password.
    pub basic_auth: Option<(String, String)>,
    pub bearer_token: Option<String>,
    /// PEM certificates to trust in place of the system's.
    pub ca_file: Option<PathBuf>,
    /// A PEM client certificate, with its key unless `key_file` is given.
    pub certificate_file: Option<PathBuf>,
    pub key_file: Option<PathBuf>,
    /// Sent with every request, such as `target-sr-cluster`.
    pub headers: Vec<(String, String)>,
}

impl fmt::Debug for RegistrySettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Even the URL may hold a password.
        f.debug_struct("RegistrySettings").finish_non_exhaustive()
    }
}

pub(super) struct Http {
    /// Without their logins, so that they can be shown.
    urls: Vec<Url>,
    basic_auth: Option<(String, String)>,
    bearer_token: Option<String>,
    headers: HeaderMap,
    authorities: Option<Vec<Certificate>>,
    identity: Option<Identity>,
    /// Built by the first lookup, on its own thread: a blocking client cannot be built inside an async runtime.
    client: OnceLock<Result<Client, String>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ErrorBody {
    error_code: u32,
    message: String,
}

impl Http {
    pub(super) fn new(settings: RegistrySettings) -> Result<Http, String> {
        let mut basic_auth = settings.basic_auth;
        let mut urls = Vec::new();
        for text in settings.url.split(',') {
            let mut url = Url::parse(text.trim())
                .ok()
                .filter(|url| matches!(url.scheme(), "http" | "https"))
                .ok_or("the Schema Registry's URL must look like http://host:8081 or https://host")?;
            if let Some(password) = url.password() {
                let decode = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
                basic_auth.get_or_insert((decode(url.username()), decode(password)));
            }
            // Neither can fail on an HTTP URL.
            let _ = (url.set_username(""), url.set_password(None));
            urls.push(url);
        }
        if basic_auth.is_some() && settings.bearer_token.is_some() {
            return Err("give the Schema Registry a password or a bearer token, not both".to_owned());
        }

        let mut headers = HeaderMap::new();
        for (name, value) in &settings.headers {
            let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
            let (name, value) =
                header.ok_or_else(|| format!("the Schema Registry header `{name}` is not valid HTTP"))?;
            headers.append(name, value);
        }
        let identity = match (&settings.certificate_file, &settings.key_file) {
            (None, None) => None,
            (None, Some(_)) => return Err("the Schema Registry's client key needs its certificate".to_owned()),
            (Some(certificate), key) => {
                let key = key.as_deref().map(read).transpose()?.unwrap_or_default();
                let pem = [read(certificate)?, key].join(&b'\n');
                Some(Identity::from_pem(&pem).map_err(|_| not_pem(certificate, "a certificate with its private key"))?)
            }
        };
        let authorities = settings.ca_file.as_deref().map(|path| {
            let found = Certificate::from_pem_bundle(&read(path)?).ok().filter(|found| !found.is_empty());
            found.ok_or_else(|| not_pem(path, "a certificate"))
        });
        let authorities = authorities.transpose()?;
        let bearer_token = settings.bearer_token;
        Ok(Http { urls, basic_auth, bearer_token, headers, authorities, identity, client: OnceLock::new() })
    }

    pub(super) fn name(&self) -> String {
        format!("the Schema Registry at {}", self.urls[0].as_str().trim_end_matches('/'))
    }

    /// A GET, or with a body a POST. Each step of `path` is percent-encoded.
    pub(super) fn call<T: DeserializeOwned>(
        &self,
        path: &[&str],
        query: &[(&str, &str)],
        body: Option<&serde_json::Value>,
    ) -> Result<T, RegistryError> {
        let client = self.client.get_or_init(|| self.build_client()).as_ref().map_err(|cause| self.outage(cause))?;
        let mut cause = String::new();
        for (attempt, base) in self.urls.iter().cycle().take(self.urls.len() * ATTEMPTS_PER_URL).enumerate() {
            std::thread::sleep(RETRY_PAUSE * (attempt / self.urls.len()) as u32);
            let mut url = base.clone();
            if let Ok(mut steps) = url.path_segments_mut() {
                steps.pop_if_empty().extend(path);
            }
            let method = if body.is_some() { Method::POST } else { Method::GET };
            let mut request = client.request(method, url).query(query).header(ACCEPT, MEDIA_TYPE);
            if let Some(body) = body {
                request = request.header(CONTENT_TYPE, MEDIA_TYPE).body(body.to_string());
            }
            if let Some((user, password)) = &self.basic_auth {
                request = request.basic_auth(user, Some(password));
            }
            if let Some(token) = &self.bearer_token {
                request = request.bearer_auth(token);
            }
            match request.send() {
                Ok(response) if is_passing(response.status()) => cause = format!("answers {}", response.status()),
                Ok(response) => return self.interpret(response),
                Err(error) => cause = format!("cannot be reached: {}", root_cause(&error)),
            }
        }
        Err(self.outage(&cause))
    }

    fn build_client(&self) -> Result<Client, String> {
        // An error only says that the process has chosen its provider already.
        #[expect(deprecated, reason = "the other provider needs a long C build")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut builder = Client::builder().timeout(REQUEST_TIMEOUT).default_headers(self.headers.clone());
        if self.authorities.is_some() || self.urls.iter().all(|url| url.scheme() == "http") {
            builder = builder.tls_certs_only(self.authorities.clone().unwrap_or_default());
        }
        if let Some(identity) = &self.identity {
            builder = builder.identity(identity.clone());
        }
        builder.build().map_err(|error| format!("cannot be called: {}", root_cause(&error)))
    }

    fn interpret<T: DeserializeOwned>(&self, response: Response) -> Result<T, RegistryError> {
        let status = response.status();
        if status.is_success() {
            return response.json().map_err(|error| {
                self.outage(&format!("gave an answer that cannot be read ({}); check its URL", root_cause(&error)))
            });
        }
        let ErrorBody { error_code, message } = response.json().unwrap_or_default();
        Err(match status.as_u16() {
            401 | 403 => self.outage(&format!("refused the login ({status}); check the credentials and their rights")),
            // A 404 without one of the registry's own codes comes from a proxy or a wrong path.
            404 if (40401..=40499).contains(&error_code) => RegistryError::Missing(message),
            409 | 422 => RegistryError::Unusable(format!("the Schema Registry refused the schema: {message}")),
            _ => self.outage(&format!("answers {status}; check its URL")),
        })
    }

    fn outage(&self, cause: &str) -> RegistryError {
        RegistryError::Unavailable(format!("{} {cause}", self.name()))
    }
}

fn is_passing(status: StatusCode) -> bool {
    matches!(status.as_u16(), 408 | 429 | 500 | 502..=504)
}

fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}

fn read(path: &Path) -> Result<Vec<u8>, String> {
    std::fs::read(path).map_err(|error| format!("cannot read {} for the Schema Registry: {error}", path.display()))
}

fn not_pem(path: &Path, expected: &str) -> String {
    format!("{}, given for the Schema Registry, does not hold {expected} in PEM form", path.display())
}
