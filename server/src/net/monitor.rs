//! What a server tells those who watch it: gRPC health, and metrics over HTTP.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use hyper::header::CONTENT_TYPE;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tonic_health::ServingStatus::{NotServing, Serving};
use tonic_health::server::HealthReporter;

use super::accept;
use super::lobby::Lobby;
use crate::{Shared, metrics};

/// How soon a revocation stops a request in flight, and health shows that the ledger is gone.
const REVIEW_EVERY: Duration = Duration::from_millis(500);

/// The most that a request for metrics can make the server buffer.
const REQUEST_BYTES: usize = 1 << 14;

const OPENMETRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

impl Shared {
    pub(crate) fn is_ready(&self) -> bool {
        !self.is_draining() && self.gate.can_charge()
    }
}

/// `liveness` stays up when the ledger is down, since a restart would not bring that back.
pub(super) async fn report_health(shared: &Shared, health: &HealthReporter) {
    let status = if shared.is_ready() {
        Serving
    } else {
        NotServing
    };
    for (service, status) in [
        ("", status),
        ("onn.v1.Inference", status),
        ("liveness", Serving),
    ] {
        health.set_service_status(service, status).await;
    }
}

pub(super) async fn watch_ledger(shared: Arc<Shared>, health: HealthReporter) {
    loop {
        tokio::time::sleep(REVIEW_EVERY).await;
        let was_ready = shared.is_ready();
        let reviewer = shared.clone();
        _ = tokio::task::spawn_blocking(move || reviewer.gate.review()).await;
        if shared.is_ready() != was_ready {
            report_health(&shared, &health).await;
        }
    }
}

pub(super) async fn serve_metrics(listener: TcpListener, shared: Arc<Shared>) {
    let lobby = Lobby::default();
    loop {
        let stream = accept(&listener).await;
        let shared = shared.clone();
        let displaced = lobby.enter();
        let pages = service_fn(move |request| {
            std::future::ready(Ok::<_, Infallible>(page(&shared, request.uri().path())))
        });
        let connection = http1::Builder::new()
            .keep_alive(false)
            .max_buf_size(REQUEST_BYTES)
            .serve_connection(TokioIo::new(stream), pages);
        tokio::spawn(async {
            tokio::select! {
                _ = connection => {}
                () = displaced => {}
            }
        });
    }
}

fn page(shared: &Shared, path: &str) -> Response<String> {
    let plain = |status, text: &str| (status, "text/plain", text.into());
    let (status, kind, text) = match path {
        "/metrics" => (StatusCode::OK, OPENMETRICS, metrics::encode(shared)),
        "/healthz" if shared.is_ready() => plain(StatusCode::OK, "serving\n"),
        "/healthz" => plain(StatusCode::SERVICE_UNAVAILABLE, "not serving\n"),
        _ => plain(StatusCode::NOT_FOUND, "try /metrics or /healthz\n"),
    };
    let response = Response::builder()
        .status(status)
        .header(CONTENT_TYPE, kind);
    response.body(text).expect("the header is valid")
}
