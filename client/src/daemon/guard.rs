//! Keeping other users and other web sites out.
//!
//! A caller is the daemon's own user, as the kernel tells, or else has the token.
//!
//! Any page that the user opens can make the browser call loopback. The browser then names that page
//! in `Origin` and `Sec-Fetch-Site`. A page that points its own name at 127.0.0.1 (DNS rebinding)
//! passes as the same origin, but cannot keep that name out of `Host`.

use std::net::IpAddr;
use std::sync::Arc;

use anyhow::ensure;
use axum::extract::connect_info::Connected;
use axum::extract::{ConnectInfo, Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use axum::serve::IncomingStream;
use onn_proto::LocalUser;
use tokio::net::TcpListener;

use super::refusal::Refusal;

const RESPONSE_HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    ("cross-origin-resource-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("cache-control", "no-store"),
];

const SHORTEST_TOKEN: usize = 16;

/// Whom the daemon serves.
pub(super) struct Guard {
    /// Its names besides those of loopback.
    hosts: Vec<String>,
    /// Digests compare in constant time.
    token: Option<blake3::Hash>,
    trusts_root: bool,
}

impl Guard {
    pub(super) fn new(
        hosts: Vec<String>,
        token: Option<&str>,
        trusts_root: bool,
    ) -> anyhow::Result<Self> {
        let is_fit = |token: &str| {
            token.len() >= SHORTEST_TOKEN && token.bytes().all(|byte| byte.is_ascii_graphic())
        };
        ensure!(
            token.is_none_or(is_fit),
            "ONN_TOKEN needs at least {SHORTEST_TOKEN} printable ASCII characters, without spaces"
        );
        let token = token.map(|token| blake3::hash(token.as_bytes()));
        Ok(Self {
            hosts,
            token,
            trusts_root,
        })
    }

    fn has_token(&self, request: &Request) -> bool {
        let header = request.headers().get(header::AUTHORIZATION);
        let shown = header.and_then(|value| value.to_str().ok()?.split_once(' '));
        shown.is_some_and(|(scheme, token)| {
            scheme.eq_ignore_ascii_case("bearer")
                && self.token == Some(blake3::hash(token.trim().as_bytes()))
        })
    }
}

/// What is known of a connection as it is accepted.
#[derive(Clone, Copy)]
pub(super) struct Caller(LocalUser);

impl Connected<IncomingStream<'_, TcpListener>> for Caller {
    fn connect_info(stream: IncomingStream<'_, TcpListener>) -> Self {
        Self(LocalUser::at_far_end(stream.io()))
    }
}

/// For all but the page's own files, which hold no data.
pub(super) async fn keep_users_out(
    State(guard): State<Arc<Guard>>,
    ConnectInfo(Caller(user)): ConnectInfo<Caller>,
    request: Request,
    next: Next,
) -> Response {
    let is_trusted = user == LocalUser::Own || (user == LocalUser::Root && guard.trusts_root);
    if is_trusted || guard.has_token(&request) {
        return next.run(request).await;
    }
    let reason = match guard.token {
        Some(_) => {
            "the daemon needs its token, which is ONN_TOKEN or else was printed: add #token=TOKEN to the page's address, or send the header Authorization: Bearer TOKEN"
        }
        None => "the daemon serves only the user who started it; ONN_TOKEN lets others in",
    };
    Refusal::new(StatusCode::FORBIDDEN, reason).into_response()
}

pub(super) async fn keep_sites_out(
    State(guard): State<Arc<Guard>>,
    request: Request,
    next: Next,
) -> Response {
    let mut response = match check(&request, &guard.hosts) {
        Ok(()) => next.run(request).await,
        Err(reason) => Refusal::new(StatusCode::FORBIDDEN, reason).into_response(),
    };
    for (name, value) in RESPONSE_HEADERS {
        let value = HeaderValue::from_static(value);
        response.headers_mut().insert(name, value);
    }
    response
}

fn check(request: &Request, hosts: &[String]) -> Result<(), &'static str> {
    let headers = request.headers();
    let host = headers
        .get(header::HOST)
        .and_then(|host| host.to_str().ok());
    let Some(host) = host.filter(|host| is_ours(host, hosts)) else {
        return Err(
            "call the daemon as localhost or 127.0.0.1, or start it with --allow-host NAME",
        );
    };
    let own_origin = format!("http://{host}");
    let is_foreign = |name, allowed: &[&str]| {
        let mut values = headers.get_all(name).iter();
        values.any(|value| !allowed.iter().any(|allowed| value == allowed))
    };
    // A link from elsewhere may open the page, which holds no data and cannot be framed.
    let opens_page = request.method() == Method::GET && request.uri().path() == "/";
    if is_foreign("origin", &[&own_origin])
        || (is_foreign("sec-fetch-site", &["same-origin", "none"]) && !opens_page)
    {
        return Err("other web sites may not call the daemon");
    }
    Ok(())
}

/// Any port passes, since a container's may be published under another.
fn is_ours(host: &str, allowed: &[String]) -> bool {
    let Ok(authority) = host.parse::<Authority>() else {
        return false;
    };
    let name = authority.host();
    let address = name.trim_matches(['[', ']']).parse::<IpAddr>();
    address.is_ok_and(|address| address.is_loopback())
        || name.eq_ignore_ascii_case("localhost")
        || allowed.iter().any(|other| name.eq_ignore_ascii_case(other))
}
