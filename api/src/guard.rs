//! Decides who may make a request, and logs each change with who made it.
//!
//! A node on loopback needs no token, so it must tell its own console from other pages in the same browser. `Origin`
//! gives away a page of another site, and `Host` one whose name was pointed at 127.0.0.1.

use std::{
    convert::Infallible,
    net::{IpAddr, SocketAddr},
    sync::Arc,
};

use axum::{
    extract::{ConnectInfo, FromRequestParts, MatchedPath, Query, Request, State},
    http::{
        HeaderMap, HeaderValue, Method, StatusCode, Uri,
        header::{self, HeaderName},
        request::Parts,
        uri::Authority,
    },
    middleware::Next,
    response::{IntoResponse, Response},
};
use millrace_config::{Secret, Settings, Token, TokenRole};
use serde::Deserialize;
use subtle::ConstantTimeEq;

use crate::{
    Api,
    error::{ApiError, Result},
};

/// Routes that hold nothing of the user's.
const OPEN_ROUTES: [&str; 5] = ["/", "/health", "/health/live", "/openapi.json", "/schema/topology.json"];
const PEER_ROUTES: &str = "/internal/";

pub struct Guard {
    on_loopback: bool,
    /// Names besides loopback's by which this node is known.
    hosts: Vec<String>,
    tokens: Vec<Token>,
    /// The one that nodes show each other.
    cluster_token: Option<Secret>,
}

/// The role of a request's sender: none on an open route without a valid token.
#[derive(Clone, Copy)]
pub struct Caller(pub Option<TokenRole>);

/// The API as the sender may use it. With the real secrets, a reader could test guesses against pseudonyms.
pub(crate) struct ForCaller(pub(crate) Api);

impl FromRequestParts<Api> for ForCaller {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, api: &Api) -> Result<Self, Infallible> {
        let is_admin = matches!(parts.extensions.get(), Some(Caller(Some(TokenRole::Admin))));
        Ok(Self(if is_admin { Api { withheld_secrets: Arc::default(), ..api.clone() } } else { api.clone() }))
    }
}

impl Guard {
    pub fn new(settings: &Settings) -> Self {
        let names = settings.allowed_hosts.iter().chain(&settings.advertise);
        Self {
            on_loopback: settings.listen.ip().is_loopback(),
            hosts: names.filter_map(|name| Some(name.parse::<Authority>().ok()?.host().to_lowercase())).collect(),
            tokens: settings.tokens.clone(),
            cluster_token: settings.token.clone(),
        }
    }

    fn check_site(&self, headers: &HeaderMap) -> Result<()> {
        let host = text(headers, header::HOST).and_then(|host| host.parse::<Authority>().ok());
        let is_ours = |host: &Authority| is_loopback(host.host()) || self.is_named(host);
        if self.on_loopback && !host.as_ref().is_some_and(is_ours) {
            return Err(forbidden(
                "this node answers only to localhost; to use another name, set a token and add the name to --allowed-hosts",
            ));
        }
        if headers.contains_key(header::ORIGIN) {
            let page =
                text(headers, header::ORIGIN).and_then(|origin| origin.parse::<Uri>().ok()?.into_parts().authority);
            // A proxy may change the Host. Every local server shares the name localhost, so that never vouches.
            let is_proxied = |page: &Authority| self.is_named(page) && !is_loopback(page.host());
            if !page.is_some_and(|page| Some(&page) == host.as_ref() || is_proxied(&page)) {
                return Err(forbidden(
                    "a page of another site may not call this node; behind a proxy, add its name to --allowed-hosts",
                ));
            }
        }
        Ok(())
    }

    fn is_named(&self, authority: &Authority) -> bool {
        self.hosts.iter().any(|name| name.eq_ignore_ascii_case(authority.host()))
    }

    fn identify(&self, request: &Request) -> Option<(&str, TokenRole)> {
        if self.tokens.is_empty() {
            return Some(("anonymous", TokenRole::Admin));
        }
        let shown = shown_token(request)?;
        let token = self.tokens.iter().find(|token| token.secret.expose().as_bytes().ct_eq(shown.as_bytes()).into())?;
        // What nodes ask of each other is not logged, so no named token may ask it.
        let is_impostor =
            request.uri().path().starts_with(PEER_ROUTES) && self.cluster_token.as_ref() != Some(&token.secret);
        Some((&token.name, if is_impostor { TokenRole::Reader } else { token.role }))
    }
}

pub async fn check(State(guard): State<Arc<Guard>>, mut request: Request, next: Next) -> Result<Response> {
    guard.check_site(request.headers())?;
    let route = request.extensions().get::<MatchedPath>().map_or(request.uri().path(), MatchedPath::as_str);
    let needed = needed_role(request.method(), route);
    let is_change = needed == Some(TokenRole::Admin) && !route.starts_with(PEER_ROUTES);
    let (who, role) = guard.identify(&request).unzip();
    let refusal = (role < needed).then(|| match role {
        None => ApiError::new(
            StatusCode::UNAUTHORIZED,
            "this node needs a valid token: send `Authorization: Bearer TOKEN`, or set MILLRACE_TOKEN for the CLI",
        ),
        Some(_) if route.starts_with(PEER_ROUTES) => {
            forbidden("only nodes may call this, with the cluster's own token")
        }
        Some(_) => forbidden("this token may only read; use one with the admin role"),
    });

    request.extensions_mut().insert(Caller(role));
    let (method, uri) = (request.method().clone(), request.uri().clone());
    let from = request.extensions().get::<ConnectInfo<SocketAddr>>().map(|peer| peer.ip().to_string());
    let who = who.unwrap_or_default().to_owned();
    let answer = async move {
        let response = match refusal {
            Some(refusal) => refusal.into_response(),
            None => next.run(request).await,
        };
        if is_change {
            let (status, path) = (response.status().as_u16(), uri.path());
            let target = response.headers().get(header::LOCATION).and_then(|location| location.to_str().ok());
            let reset = uri.query().and_then(|query| query.split('&').find_map(|pair| pair.strip_prefix("reset=")));
            tracing::info!(target: "audit", who, from, %method, path, reset, created = target, status, "change");
        }
        response
    };
    // A change runs to its end, and is logged, even if its sender hangs up.
    let mut response = if is_change { tokio::spawn(answer).await? } else { answer.await };
    response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response.headers_mut().insert(header::X_FRAME_OPTIONS, HeaderValue::from_static("DENY"));
    Ok(response)
}

fn needed_role(method: &Method, route: &str) -> Option<TokenRole> {
    let is_read = matches!(*method, Method::GET | Method::HEAD);
    if route.starts_with(PEER_ROUTES) {
        Some(TokenRole::Admin)
    } else if is_read && (OPEN_ROUTES.contains(&route) || route == "/console" || route.starts_with("/console/")) {
        None
    } else if is_read || route.starts_with("/editor/") || route == "/topologies/{name}/plan" {
        Some(TokenRole::Reader)
    } else {
        Some(TokenRole::Admin)
    }
}

fn shown_token(request: &Request) -> Option<String> {
    #[derive(Deserialize)]
    struct InQuery {
        access_token: String,
    }

    if let Some((scheme, token)) =
        text(request.headers(), header::AUTHORIZATION).and_then(|value| value.split_once(' '))
    {
        return scheme.eq_ignore_ascii_case("bearer").then(|| token.trim().to_owned());
    }
    // A browser cannot put a header on a WebSocket.
    text(request.headers(), header::UPGRADE).filter(|protocol| protocol.eq_ignore_ascii_case("websocket"))?;
    Query::<InQuery>::try_from_uri(request.uri()).ok().map(|query| query.0.access_token)
}

fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

fn text(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

fn forbidden(message: &str) -> ApiError {
    ApiError::new(StatusCode::FORBIDDEN, message)
}
