//! The HTTP API and the page. `docs/daemon.md` describes them.

use std::path::PathBuf;
use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::from_fn_with_state;
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get, post};
use base64::prelude::{BASE64_STANDARD, Engine};
use onn_console::describe_input;
use serde::Serialize;
use serde_json::json;
use tokio::sync::oneshot;
use tokio::task::spawn_blocking;
use tokio_stream::StreamExt;

use super::guard::{Guard, keep_sites_out, keep_users_out};
use super::pool::{Job, Pool, QUEUE_LIMIT};
use super::upload;
use crate::results::{Bill, Origin, Outcome, Share, warn_of};
use crate::{Error, Reply, ServedModel, scan};

const JSON: &str = "application/json";
const JSON_LINES: &str = "application/x-ndjson";
const SCRIPT: &str = "text/javascript; charset=utf-8";

pub(super) fn router(pool: Arc<Pool>, guard: Guard) -> Router {
    let guard = Arc::new(guard);
    let lost = async || {
        let message = "the daemon serves GET /, GET /status and POST /classify";
        Refusal::new(StatusCode::NOT_FOUND, message)
    };
    let misused = async || {
        let message = "POST scans to /classify, and GET anything else";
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
        respond(
            self.status,
            1,
            format!("{}\n", json!({"error": self.message})),
        )
    }
}

fn respond(status: StatusCode, lines: usize, body: impl Into<Body>) -> Response {
    let kind = if lines == 1 { JSON } else { JSON_LINES };
    (status, [(header::CONTENT_TYPE, kind)], body.into()).into_response()
}

/// A body that is written on another thread, and that the headers do not wait for.
fn deferred(write: impl FnOnce() -> String + Send + 'static) -> Body {
    Body::from_stream(tokio_stream::once(write).then(spawn_blocking))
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
        "problem": status.problem.map(|error| error.to_string()).or(status.folder_problem),
        "server": target.address,
        "server_name": target.names.as_ref().map(|names| &names.0),
        "client_name": target.names.as_ref().map(|names| &names.1),
        "model": status.model.map(describe),
        "queries_left": status.queries_left,
        "circuits_ahead": status.circuits,
        "waiting": status.waiting,
        "max_request_bytes": upload::MAX_BYTES,
    });
    respond(StatusCode::OK, 1, format!("{body}\n"))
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
    for (name, scan) in upload::read(request, &model, pool.reading).await? {
        let (done, finished) = oneshot::channel();
        let pending = scan.map(|scan| {
            let origin = Origin::new(name.clone(), &scan);
            let seen = wants_details.then(|| scan.pixels.clone());
            jobs.push(Job {
                model: model.clone(),
                pixels: scan.pixels,
                finish: Box::new(|result| _ = done.send(result)),
            });
            (finished, origin, seen)
        });
        images.push((name, pending));
    }
    if !pool.submit(jobs) {
        return Err(Refusal::unavailable(format_args!(
            "the daemon is stopping, or {QUEUE_LIMIT} scans are waiting; try again later"
        )));
    }

    let mut arrivals = Vec::new();
    for (name, pending) in images {
        let arrival = match pending {
            Ok((finished, origin, seen)) => match finished.await {
                Ok(Ok((reply, share))) => Ok(Arrival {
                    origin,
                    reply,
                    share,
                    seen,
                }),
                Ok(Err(error)) => Err(Refusal::from(&*error)),
                Err(_) => Err(Refusal::unavailable("the daemon is stopping")),
            },
            Err(error) => Err(Refusal::unprocessable(error)),
        };
        arrivals.push((name, arrival));
    }
    // Decoding stays off this thread, which reads other uploads.
    let lines = arrivals.len();
    if wants_details {
        // The page sends its next scan on these headers, so nothing decrypted may shape or delay them.
        let status = overall_status(&arrivals);
        return Ok(respond(status, lines, deferred(|| write(arrivals).1)));
    }
    let written = spawn_blocking(|| write(arrivals)).await;
    let (status, body) =
        written.map_err(|error| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, error))?;
    Ok(respond(status, lines, body))
}

/// An image's name, and how far it has come.
type Named<T> = (PathBuf, Result<T, Refusal>);

/// A reply that has not been decoded, with the pixels if they are to be shown.
struct Arrival {
    origin: Origin,
    reply: Reply,
    share: Share,
    seen: Option<Vec<u8>>,
}

fn overall_status<T>(images: &[Named<T>]) -> StatusCode {
    let refusals: Option<Vec<_>> = images.iter().map(|(_, one)| one.as_ref().err()).collect();
    refusals.map_or(StatusCode::OK, |refusals| refusals[0].status)
}

/// Decodes the replies, and gives the status that follows and a line for each.
fn write(arrivals: Vec<Named<Arrival>>) -> (StatusCode, String) {
    let decode = |(name, arrival): Named<Arrival>| {
        let line = arrival.and_then(answer);
        (name, line)
    };
    let answers: Vec<_> = arrivals.into_iter().map(decode).collect();
    let status = overall_status(&answers);
    let line = |(name, line): Named<String>| {
        line.unwrap_or_else(|refusal| {
            json!({"image": name.to_string_lossy(), "error": refusal.message}).to_string()
        }) + "\n"
    };
    (status, answers.into_iter().map(line).collect())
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

fn answer(
    Arrival {
        origin,
        reply,
        share,
        seen,
    }: Arrival,
) -> Result<String, Refusal> {
    // The costliest step is taken whether or not the reply decodes.
    let seen = seen.map(|pixels| {
        let png = scan::preview(&pixels, reply.model().input());
        format!("data:image/png;base64,{}", BASE64_STANDARD.encode(png))
    });
    let outcome = Outcome::open(origin, &reply, share);
    let record = outcome
        .record()
        .map_err(|error| Refusal::unprocessable(warn_of(error)))?;
    let details = seen.map(|seen| Details {
        verdict: record.verdict(),
        likeliest: record.likeliest(),
        seen,
    });
    Ok(record.to_json(Extras {
        bill: outcome.bill(),
        details,
    }))
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::net::TcpStream;
    use std::sync::Barrier;
    use std::time::Duration;

    use super::*;

    #[tokio::test]
    async fn headers_leave_while_a_deferred_body_is_still_being_written() {
        static HEADERS_SEEN: Barrier = Barrier::new(2);
        let held = async || {
            deferred(|| {
                HEADERS_SEEN.wait();
                "the answer".into()
            })
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut socket = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        tokio::spawn(axum::serve(listener, Router::new().route("/", get(held))).into_future());
        let calling = spawn_blocking(move || {
            // The deadline only turns a hang into a failure.
            socket.set_read_timeout(Some(Duration::from_secs(60)))?;
            socket.write_all(b"GET / HTTP/1.0\r\n\r\n")?;
            let early = socket.peek(&mut [0]);
            HEADERS_SEEN.wait();
            let mut response = String::new();
            early.and(socket.read_to_string(&mut response))?;
            std::io::Result::Ok(response)
        });
        assert!(calling.await.unwrap().unwrap().ends_with("the answer"));
    }
}
