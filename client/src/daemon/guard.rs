//! Keeping other web sites out.
//!
//! Any page that the user opens can make the browser call loopback. The browser then names that page
//! in `Origin` and `Sec-Fetch-Site`. A page that points its own name at 127.0.0.1 (DNS rebinding)
//! passes as the same origin, but cannot keep that name out of `Host`.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::api::Refusal;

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

pub(super) async fn guard(
    State(hosts): State<Arc<[String]>>,
    request: Request,
    next: Next,
) -> Response {
    let mut response = match check(&request, &hosts) {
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
