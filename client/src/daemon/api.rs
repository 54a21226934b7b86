//! The HTTP API and the page. `docs/daemon.md` describes them.

use std::sync::Arc;
use std::time::SystemTime;

use axum::Router;
use axum::body::Body;
use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::from_fn_with_state;
use axum::response::Response;
use axum::routing::{MethodRouter, get, post};
use base64::prelude::{BASE64_STANDARD, Engine};
use onn_console::{About, name_of};
use serde::Serialize;
use serde_json::json;
use tokio::sync::oneshot;
use tokio::task::spawn_blocking;
use tokio_stream::StreamExt;

use super::guard::{Guard, keep_sites_out, keep_users_out};
use super::pool::{Job, Pool};
use super::refusal::{Refusal, respond};
use super::upload;
use crate::ServedModel;
use crate::results::{Asking, Bill, Outcome, Questions, Step, answerer};
use crate::scan::{self, Origin, Sample};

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
            "input": model.input().to_string(),
            "revision": answerer(&model).revision_in_hex(),
            "task": model.plan().output.task.to_string(),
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
    let questions = Questions::new(&pool.client, &model);
    let mut jobs = Vec::new();
    let mut pending = Vec::new();
    for Sample { origin, scan } in upload::read(request, &model, pool.reading).await? {
        pending.push(match scan {
            Ok(scan) => {
                let (done, finished) = oneshot::channel();
                let asking = Asking::new(&questions, origin, &scan);
                let seen = wants_details.then(|| scan.pixels.clone());
                jobs.push(Job {
                    model: model.clone(),
                    pixels: scan.pixels,
                    finish: Box::new(|result| _ = done.send(result)),
                });
                Ok((asking, finished, seen))
            }
            Err(error) => Err(failed(origin, Refusal::unprocessable(error))),
        });
    }
    if !pool.submit(jobs) {
        return Err(Refusal::unavailable(
            "the daemon is stopping, or too many scans are waiting; try again later",
        ));
    }

    let mut arrivals = Vec::new();
    for sample in pending {
        arrivals.push(match sample {
            Ok((asking, finished, seen)) => match finished.await {
                Ok(Ok((reply, share))) => Ok(Arrival {
                    step: Step::Asked(asking, reply, share),
                    seen,
                }),
                Ok(Err(error)) => Err(failed(asking.origin, Refusal::from(&*error))),
                Err(_) => Err(failed(
                    asking.origin,
                    Refusal::unavailable("the daemon is stopping"),
                )),
            },
            Err(earlier) => Err(earlier),
        });
    }
    // Decoding stays off this thread, which reads other uploads.
    let lines = arrivals.len();
    if wants_details {
        // The page sends its next scan on these headers, so nothing decrypted may shape or delay them.
        let status = overall_status(&arrivals);
        return Ok(respond(
            status,
            lines,
            deferred(move || write(arrivals, &model).1),
        ));
    }
    let written = spawn_blocking(move || write(arrivals, &model)).await;
    let (status, body) =
        written.map_err(|error| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, error))?;
    Ok(respond(status, lines, body))
}

/// How far a sample has come, or why it has not.
type Progress<T> = Result<T, Box<Failed>>;

struct Failed {
    origin: Origin,
    refusal: Refusal,
}

fn failed(origin: Origin, refusal: Refusal) -> Box<Failed> {
    Box::new(Failed { origin, refusal })
}

/// A reply that has not been decoded, with the pixels if they are to be shown.
struct Arrival {
    step: Step,
    seen: Option<Vec<u8>>,
}

fn overall_status<T>(samples: &[Progress<T>]) -> StatusCode {
    let failures: Option<Vec<_>> = samples.iter().map(|one| one.as_ref().err()).collect();
    failures.map_or(StatusCode::OK, |failures| failures[0].refusal.status)
}

/// Decodes the replies, and gives the status that follows and a line for each.
fn write(arrivals: Vec<Progress<Arrival>>, model: &Arc<ServedModel>) -> (StatusCode, String) {
    let mut answers = Vec::new();
    for arrival in arrivals {
        answers.push(arrival.and_then(|arrival| answer(arrival, model)));
    }
    let status = overall_status(&answers);
    let line = |answer: Progress<String>| {
        answer.unwrap_or_else(|failed| {
            let Failed { origin, refusal } = *failed;
            let mut line = json!(About::new(&origin, answerer(model), SystemTime::now()));
            line["image"] = name_of(&origin.file).into();
            line["error"] = refusal.message.into();
            line.to_string()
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

fn answer(Arrival { step, seen }: Arrival, model: &Arc<ServedModel>) -> Progress<String> {
    // The costliest step is taken whether or not the reply decodes.
    let seen = seen.map(|pixels| {
        let png = scan::preview(&pixels, model.input());
        format!("data:image/png;base64,{}", BASE64_STANDARD.encode(png))
    });
    let outcome = Outcome::of(step, model, None);
    let record = outcome
        .record()
        .map_err(|failure| failed(outcome.origin.clone(), Refusal::unprocessable(failure)))?;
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
