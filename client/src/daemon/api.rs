//! The HTTP API and the page. `docs/daemon.md` describes them.

use std::path::PathBuf;
use std::sync::Arc;

use axum::Router;
use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get, post};
use base64::prelude::{BASE64_STANDARD, Engine};
use onn_console::describe_input;
use serde::Serialize;
use serde_json::json;
use tokio::sync::oneshot;

use super::pool::{Finished, Job, Pool, QUEUE_LIMIT};
use super::{guard, upload};
use crate::results::{Bill, Outcome, warn_of};
use crate::{Error, ServedModel, scan};

const JSON: &str = "application/json";
const JSON_LINES: &str = "application/x-ndjson";

pub(super) fn router(pool: Arc<Pool>, hosts: Vec<String>) -> Router {
    let guard = axum::middleware::from_fn_with_state(Arc::from(hosts), guard::guard);
    let lost = async || {
        let message = "the daemon serves GET /, GET /status and POST /classify";
        Refusal::new(StatusCode::NOT_FOUND, message)
    };
    let misused = async || {
        let message = "POST scans to /classify, and GET anything else";
        Refusal::new(StatusCode::METHOD_NOT_ALLOWED, message)
    };
    Router::new()
        .route(
            "/",
            file("text/html; charset=utf-8", include_str!("page/index.html")),
        )
        .route(
            "/page.css",
            file("text/css; charset=utf-8", include_str!("page/page.css")),
        )
        .route(
            "/page.js",
            file(
                "text/javascript; charset=utf-8",
                include_str!("page/page.js"),
            ),
        )
        .route(
            "/icon.svg",
            file("image/svg+xml", include_str!("page/icon.svg")),
        )
        .route("/status", get(status))
        .route("/classify", post(classify))
        .fallback(lost)
        .method_not_allowed_fallback(misused)
        .layer(DefaultBodyLimit::max(upload::MAX_BYTES))
        .layer(guard)
        .with_state(pool)
}

/// Why a request, or one image of it, has no answer.
pub(super) struct Refusal {
    status: StatusCode,
    message: String,
}

impl Refusal {
    pub(super) fn new(status: StatusCode, message: impl ToString) -> Self {
        Self {
            status,
            message: message.to_string(),
        }
    }

    /// Not a status of the 500s, which callers retry by themselves.
    fn unprocessable(message: impl ToString) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, message)
    }

    fn unavailable(message: impl ToString) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, message)
    }
}

impl From<&Error> for Refusal {
    fn from(error: &Error) -> Self {
        match error {
            Error::BudgetSpent(_) => Self::new(StatusCode::PAYMENT_REQUIRED, error),
            Error::ModelChanged => {
                Self::unavailable("the server's model was replaced; send the scan again")
            }
            _ if error.is_transient() => Self::unavailable(error),
            _ => Self::new(StatusCode::BAD_GATEWAY, error),
        }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        respond(self.status, &[json!({"error": self.message}).to_string()])
    }
}

fn respond(status: StatusCode, lines: &[String]) -> Response {
    let kind = if lines.len() == 1 { JSON } else { JSON_LINES };
    let body = lines.join("\n") + "\n";
    (status, [(header::CONTENT_TYPE, kind)], body).into_response()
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
            "input": describe_input(model.input()),
            "classes": model.labels().len(),
            "protocol": model.protocol().to_string(),
            "reveal": model.reveal().to_string(),
        })
    };
    let body = json!({
        "connected": status.sessions > 0,
        "problem": status.problem.map(|error| error.to_string()),
        "server": target.address,
        "server_name": target.names.as_ref().map(|names| &names.0),
        "client_name": target.names.as_ref().map(|names| &names.1),
        "model": status.model.map(describe),
        "queries_left": status.queries_left,
        "circuits_ahead": status.circuits,
        "waiting": status.waiting,
        "max_request_bytes": upload::MAX_BYTES,
    });
    respond(StatusCode::OK, &[body.to_string()])
}

/// A line for each image. The status is that of the first failure, if no image was answered.
async fn classify(State(pool): State<Arc<Pool>>, request: Request) -> Result<Response, Refusal> {
    let wants_details = match request.uri().query().unwrap_or_default() {
        "" => false,
        "details" => true,
        _ => {
            return Err(Refusal::new(
                StatusCode::BAD_REQUEST,
                "the only option is ?details",
            ));
        }
    };
    let status = pool.status();
    let Some(model) = status.model else {
        let waiting = || Refusal::unavailable("the daemon has not reached the server yet");
        return Err(status
            .problem
            .map_or_else(waiting, |error| (&*error).into()));
    };
    let (mut jobs, mut images) = (Vec::new(), Vec::new());
    for (name, pixels) in upload::read(request, &model).await? {
        let (done, finished) = oneshot::channel();
        let pending = pixels.map(|pixels| {
            let seen = wants_details.then(|| pixels.clone());
            jobs.push(Job {
                model: model.clone(),
                pixels,
                finish: Box::new(|result| _ = done.send(result)),
            });
            (finished, seen)
        });
        images.push((name, pending));
    }
    if !pool.submit(jobs) {
        return Err(Refusal::unavailable(format_args!(
            "the daemon is stopping, or {QUEUE_LIMIT} scans are waiting; try again later"
        )));
    }

    let (mut lines, mut statuses) = (Vec::new(), Vec::new());
    for (name, pending) in images {
        let line = match pending {
            Ok((finished, seen)) => match finished.await {
                Ok(finished) => answer(name.clone(), finished, seen),
                Err(_) => Err(Refusal::unavailable("the daemon is stopping")),
            },
            Err(error) => Err(Refusal::unprocessable(error)),
        };
        statuses.push(
            line.as_ref()
                .map_or_else(|refusal| refusal.status, |_| StatusCode::OK),
        );
        lines.push(line.unwrap_or_else(|refusal| {
            json!({"image": name.to_string_lossy(), "error": refusal.message}).to_string()
        }));
    }
    let success = statuses.iter().find(|status| status.is_success());
    Ok(respond(*success.unwrap_or(&statuses[0]), &lines))
}

#[derive(Serialize)]
struct Extras<'a> {
    #[serde(flatten)]
    bill: Bill,
    #[serde(flatten)]
    details: Option<Details<'a>>,
}

/// What the page shows.
#[derive(Serialize)]
struct Details<'a> {
    verdict: String,
    likeliest: Vec<(&'a str, f64)>,
    seen: String,
}

fn answer(name: PathBuf, finished: Finished, seen: Option<Vec<u8>>) -> Result<String, Refusal> {
    let (reply, share) = finished.map_err(|error| Refusal::from(&*error))?;
    let outcome = Outcome::open(name, &reply, share);
    let record = outcome
        .record()
        .map_err(|error| Refusal::unprocessable(warn_of(error)))?;
    let details = seen.map(|pixels| {
        let png = scan::preview(&pixels, outcome.model.input());
        Details {
            verdict: record.verdict(),
            likeliest: record.likeliest(),
            seen: format!("data:image/png;base64,{}", BASE64_STANDARD.encode(png)),
        }
    });
    Ok(record.to_json(Extras {
        bill: outcome.bill(),
        details,
    }))
}
