//! The HTTP API and the page. `docs/daemon.md` describes them.

use std::sync::Arc;

use axum::Router;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{StatusCode, header};
use axum::middleware::from_fn_with_state;
use axum::response::Response;
use axum::routing::{MethodRouter, get, post};
use serde_json::json;

use super::classify::classify;
use super::guard::{Guard, keep_sites_out, keep_users_out};
use super::pool::Pool;
use super::refusal::{Refusal, respond};
use super::upload;
use crate::results::{answerer, inputs_of, schema};
use crate::session::queries_each;
use crate::{ServedModel, Table};

/// The room for a model's columns in the status, which the page fetches every second.
const TABLE_BYTES: usize = 64 << 10;

const SCRIPT: &str = "text/javascript; charset=utf-8";

pub(super) fn router(pool: Arc<Pool>, guard: Guard) -> Router {
    let guard = Arc::new(guard);
    let lost = async || {
        let message = "the daemon serves GET /, GET /status and POST /classify";
        Refusal::new(StatusCode::NOT_FOUND, message)
    };
    let misused = async || {
        let message = "POST scans, tables or texts to /classify, and GET anything else";
        Refusal::new(StatusCode::METHOD_NOT_ALLOWED, message)
    };
    Router::new()
        .route("/status", get(status))
        .route("/classify", post(classify))
        .route_layer(from_fn_with_state(guard.clone(), keep_users_out))
        .route(
            "/",
            file("text/html; charset=utf-8", include_str!("page/index.html")),
        )
        .route(
            "/page.css",
            file("text/css; charset=utf-8", include_str!("page/page.css")),
        )
        .route("/tables.js", file(SCRIPT, include_str!("page/tables.js")))
        .route("/text.js", file(SCRIPT, include_str!("page/text.js")))
        .route("/page.js", file(SCRIPT, include_str!("page/page.js")))
        .route(
            "/uploader.js",
            file(SCRIPT, include_str!("page/uploader.js")),
        )
        .route(
            "/icon.svg",
            file("image/svg+xml", include_str!("page/icon.svg")),
        )
        .fallback(lost)
        .method_not_allowed_fallback(misused)
        .layer(DefaultBodyLimit::max(upload::MAX_BYTES))
        .layer(from_fn_with_state(guard, keep_sites_out))
        .with_state(pool)
}

fn file(kind: &'static str, text: &'static str) -> MethodRouter<Arc<Pool>> {
    get(move || async move { ([(header::CONTENT_TYPE, kind)], text) })
}

async fn status(State(pool): State<Arc<Pool>>) -> Response {
    let (status, target) = (pool.status(), &pool.client.target);
    let describe = |model: Arc<ServedModel>| {
        json!({
            "name": model.info().name,
            "notice": model.info().notice,
            "input": inputs_of(&model),
            "table": Table::within(model.inputs(), TABLE_BYTES).as_ref().map(schema::to_json),
            "text": model.text().map(|text| json!({
                "tokens": text.tokens,
                "generates": model.plan().output.task.is_next_token,
            })),
            "revision": answerer(&model).revision_in_hex(),
            "task": model.plan().output.task.to_string(),
            "classes": model.labels().len(),
            "protocol": model.protocol().to_string(),
            "reveal": model.reveal().to_string(),
            "noise": model.noise().map(|noise| noise.deviation),
        })
    };
    let body = json!({
        "connected": status.sessions > 0,
        "problem": status.problem.map(|error| error.to_string()).or(status.folder_problem),
        "server": target.address,
        "server_name": target.names.as_ref().map(|names| &names.0),
        "client_name": target.names.as_ref().map(|names| &names.1),
        "model": status.model.map(describe),
        "fingerprint": pool.client.expected.map(|expected| expected.to_string()),
        "controls": pool.controls.as_ref().map(|controls| controls.status()),
        "queries_left": status.queries_left,
        "circuits_ahead": status.circuits,
        "waiting": status.waiting,
        "id_column": pool.reading.id,
        "truncate": pool.reading.fitting.truncate,
        "generate": queries_each(pool.reading.fitting),
        "max_request_bytes": upload::MAX_BYTES,
    });
    respond(StatusCode::OK, 1, format!("{body}\n"))
}
