//! The HTTP API and the page. `docs/daemon.md` and `openapi.json` describe them.

use std::sync::Arc;

use axum::Router;
use axum::extract::rejection::QueryRejection;
use axum::extract::{DefaultBodyLimit, Query, State};
use axum::http::{StatusCode, header};
use axum::middleware::from_fn_with_state;
use axum::response::Response;
use axum::routing::{MethodRouter, get, post};
use serde::Deserialize;
use serde_json::json;
use tokio::task::spawn_blocking;

use super::classify::classify;
use super::dicom::Spool;
use super::guard::{Guard, keep_sites_out, keep_users_out};
use super::pool::Pool;
use super::refusal::{JSON, Refusal, respond};
use super::{models, upload};
use crate::results::{answerer, schema};
use crate::session::queries_each;
use crate::{ModelInfo, ServedModel, Table};

/// The room for a model's columns in the status, which the page fetches every second.
const TABLE_BYTES: usize = 64 << 10;

const SCRIPT: &str = "text/javascript; charset=utf-8";

const OPENAPI: &str = include_str!("openapi.json");

/// The page's files, each with its path and its type.
const PAGE: &[(&str, &str, &str)] = &[
    (
        "/",
        "text/html; charset=utf-8",
        include_str!("page/index.html"),
    ),
    (
        "/page.css",
        "text/css; charset=utf-8",
        include_str!("page/page.css"),
    ),
    ("/export.js", SCRIPT, include_str!("page/export.js")),
    ("/icon.svg", "image/svg+xml", include_str!("page/icon.svg")),
    ("/kept.js", SCRIPT, include_str!("page/kept.js")),
    ("/models.js", SCRIPT, include_str!("page/models.js")),
    ("/page.js", SCRIPT, include_str!("page/page.js")),
    ("/tables.js", SCRIPT, include_str!("page/tables.js")),
    ("/text.js", SCRIPT, include_str!("page/text.js")),
    ("/uploader.js", SCRIPT, include_str!("page/uploader.js")),
];

type Route = MethodRouter<Arc<Pool>>;

pub(super) fn router(pool: Arc<Pool>, spool: Option<Arc<Spool>>, guard: Guard) -> Router {
    let guard = Arc::new(guard);
    let lost = async || {
        let message = "the daemon serves GET /, GET /status, GET /models and POST /classify, as GET /openapi.json describes";
        Refusal::new(StatusCode::NOT_FOUND, message)
    };
    let misused = async || {
        let message = "POST scans, tables or texts to /classify, and GET anything else";
        Refusal::new(StatusCode::METHOD_NOT_ALLOWED, message)
    };
    let mut router = Router::new();
    for (path, route) in operations(spool) {
        router = router.route(path, route);
    }
    router = router.route_layer(from_fn_with_state(guard.clone(), keep_users_out));
    for &(path, kind, text) in PAGE {
        router = router.route(path, file(kind, text));
    }
    router
        .fallback(lost)
        .method_not_allowed_fallback(misused)
        .layer(DefaultBodyLimit::max(upload::MAX_BYTES))
        .layer(from_fn_with_state(guard, keep_sites_out))
        .with_state(pool)
}

fn operations(spool: Option<Arc<Spool>>) -> [(&'static str, Route); 4] {
    [
        ("/classify", post(classify)),
        ("/models", get(list_models)),
        ("/openapi.json", file(JSON, OPENAPI)),
        (
            "/status",
            get(move |pool, query| status(pool, query, spool)),
        ),
    ]
}

fn file(kind: &'static str, text: &'static str) -> Route {
    get(move || async move { ([(header::CONTENT_TYPE, kind)], text) })
}

async fn list_models(State(pool): State<Arc<Pool>>) -> Result<Response, Refusal> {
    let default = pool.status().model.map(|model| model.info().name.clone());
    let offered = models::ask_server(move || Ok(models::offered(&pool)?)).await?;
    let describe = |model: &ModelInfo| {
        json!({
            "name": model.name,
            "default": Some(&model.name) == default.as_ref(),
            "input": model.input,
            "task": model.task,
        })
    };
    let body = json!({"models": Vec::from_iter(offered.iter().map(describe))});
    Ok(respond(StatusCode::OK, 1, format!("{body}\n")))
}

#[derive(Deserialize)]
struct StatusOptions {
    model: Option<String>,
}

async fn status(
    State(pool): State<Arc<Pool>>,
    options: Result<Query<StatusOptions>, QueryRejection>,
    spool: Option<Arc<Spool>>,
) -> Result<Response, Refusal> {
    let options = options.map_err(|error| Refusal::new(StatusCode::BAD_REQUEST, error))?;
    let status = pool.status();
    let target = &pool.client.target;
    let model = match options.0.model {
        Some(name) => Some(models::for_caller(&pool, Some(name)).await?),
        None => status.model,
    };
    let dicom = spawn_blocking(|| spool.map(|spool| spool.status())).await?;
    let describe = |model: Arc<ServedModel>| {
        json!({
            "name": model.info().name,
            "notice": model.info().notice,
            "input": model.plan().inputs_in_words(),
            "table": Table::within(model.inputs(), TABLE_BYTES).as_ref().map(schema::to_json),
            "text": model.text().map(|text| json!({
                "tokens": text.tokens,
                "generates": model.plan().output.task.is_next_token,
            })),
            "revision": answerer(&model).revision_in_hex(),
            "modalities": model.image().map(|image| &image.modalities),
            "task": model.plan().output.task.to_string(),
            "classes": model.labels().len(),
            "protocol": model.protocol().to_string(),
            "reveal": model.reveal().to_string(),
            "noise": model.noise().map(|noise| noise.deviation),
        })
    };
    let body = json!({
        "connected": status.is_connected,
        "problem": status.problem.map(|error| error.to_string()).or(status.folder_problem),
        "server": target.address,
        "server_name": target.names.as_ref().map(|names| &names.0),
        "client_name": target.names.as_ref().map(|names| &names.1),
        "model": model.map(describe),
        "fingerprint": pool.client.expected.map(|expected| expected.to_string()),
        "controls": pool.controls.as_ref().map(|controls| controls.status()),
        "dicom": dicom,
        "queries_left": status.queries_left,
        "circuits_ahead": status.circuits,
        "waiting": status.waiting,
        "id_column": pool.reading.id,
        "truncate": pool.reading.fitting.truncate,
        "generate": queries_each(pool.reading.fitting),
        "max_request_bytes": upload::MAX_BYTES,
    });
    Ok(respond(StatusCode::OK, 1, format!("{body}\n")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_description_has_every_operation_and_no_other() {
        let description: serde_json::Value = serde_json::from_str(OPENAPI).unwrap();
        let mut paths = Vec::from_iter(description["paths"].as_object().unwrap().keys());
        paths.sort();
        assert_eq!(paths, operations(None).map(|(path, _)| path));
    }
}
