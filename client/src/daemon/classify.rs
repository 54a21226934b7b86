//! `POST /classify`: scans are answered together, and texts and the rows of tables as a stream.

use std::sync::{Arc, mpsc};
use std::{iter, thread};

use axum::body::Body;
use axum::extract::{Query, Request, State};
use axum::http::StatusCode;
use axum::response::Response;
use serde::Deserialize;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::sync::oneshot;
use tokio::task::{JoinError, spawn_blocking};
use tokio_stream::StreamExt;
use tokio_stream::wrappers::UnboundedReceiverStream;

use super::lines::{self, Arrival, Awaited};
use super::pending::{FirstError, Pending};
use super::pool::{Job, Pool};
use super::refusal::{Refusal, respond, respond_in_lines};
use super::upload::{self, Upload};
use super::{document, models};
use crate::results::{Asking, Questions, Step};
use crate::sample::Sample;
use crate::{Fitting, ServedModel};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Options {
    model: Option<String>,
    #[serde(default)]
    details: Switch,
}

/// An option that its bare name turns on.
#[derive(Default, Deserialize, PartialEq)]
enum Switch {
    #[serde(rename = "true", alias = "")]
    On,
    #[default]
    #[serde(rename = "false")]
    Off,
}

/// A line for each sample. The status is that of the first failure, if no sample was answered.
pub(super) async fn classify(
    State(pool): State<Arc<Pool>>,
    request: Request,
) -> Result<Response, Refusal> {
    let Query(options) = Query::<Options>::try_from_uri(request.uri()).map_err(|_| {
        let message = "the only options are ?model=NAME and ?details; give a column of ids in the form, as in: curl -F id=COLUMN";
        Refusal::new(StatusCode::BAD_REQUEST, message)
    })?;
    let wants_details = options.details == Switch::On;
    let wants_document = document::is_preferred(request.headers());
    let is_default = options.model.is_none();
    let model = models::for_caller(&pool, options.model).await?;
    // The daemon's `--generate` need only suit its default model.
    let reading = match is_default {
        true => pool.reading.clone(),
        false => model.reading(&pool.reading),
    };
    let upload = upload::read(request, &model, &reading).await?;
    let call = Call {
        questions: Questions::new(&pool.client, &model, upload.fitting),
        fitting: upload.fitting,
        first_error: FirstError::default(),
        pool,
        model,
        wants_details,
    };
    let lines = match call.model.reads_tables() {
        false => call.answer_together(upload).await?,
        true => call.stream(upload).await?,
    };
    Ok(if wants_document {
        document::of(lines)
    } else {
        lines
    })
}

struct Call {
    pool: Arc<Pool>,
    model: Arc<ServedModel>,
    questions: Questions,
    fitting: Fitting,
    wants_details: bool,
    first_error: FirstError,
}

impl Call {
    async fn answer_together(self, upload: Upload) -> Result<Response, Refusal> {
        let (jobs, awaited) = self.prepare(upload.samples);
        drop(upload.turn);
        if !self.pool.submit(jobs) {
            return Err(Refusal::unavailable(
                "the daemon is stopping, or too many scans are waiting; try again later",
            ));
        }
        let waiting = spawn_blocking(|| Vec::from_iter(awaited.into_iter().map(Awaited::wait)));
        let arrivals = waiting.await?;
        let count = arrivals.len();
        let early_status = overall_status(arrivals.iter().map(Arrival::refusal));
        // Decoding stays off this thread, which reads other uploads.
        let write = move || {
            let write = |arrival| lines::write(arrival, &self.model, self.wants_details);
            let (refusals, text): (Vec<_>, String) = arrivals.into_iter().map(write).unzip();
            (overall_status(refusals), text)
        };
        if self.wants_details {
            // The page sends its next scan on these headers, so nothing decrypted may shape or delay them.
            return Ok(respond(early_status, count, deferred(|| write().1)));
        }
        let (status, body) = spawn_blocking(write).await?;
        Ok(respond(status, count, body))
    }

    /// One thread feeds the pool and another writes the lines. Neither waits for the caller to read,
    /// and the first does not wait for the second. The headers go with the first reply, undecoded.
    async fn stream(self, upload: Upload) -> Result<Response, Refusal> {
        let (status, has_status) = oneshot::channel();
        let (lines, body) = unbounded_channel();
        spawn_blocking(move || {
            let (groups, to_write) = mpsc::channel();
            thread::scope(|scope| {
                scope.spawn(|| self.write_all(to_write.into_iter().flatten(), status, &lines));
                self.feed(upload, groups, || lines.is_closed());
            });
        });
        let stopping = |_| Refusal::unavailable("the daemon is stopping");
        let status = has_status.await.map_err(stopping)?;
        let body = UnboundedReceiverStream::new(body).map(Ok::<String, JoinError>);
        Ok(respond_in_lines(status, Body::from_stream(body)))
    }

    /// Nothing more is paid for once the caller has hung up, or a query has failed.
    fn feed(
        &self,
        upload: Upload,
        groups: mpsc::Sender<Vec<Awaited>>,
        has_hung_up: impl Fn() -> bool,
    ) {
        let mut samples = upload.samples.into_iter();
        while samples.len() > 0 && !has_hung_up() {
            let group = samples.by_ref().take(Pool::group_for(&self.model));
            let (jobs, awaited) = self.prepare(group);
            match self.first_error.get() {
                Some(error) => jobs.into_iter().for_each(|job| job.fail(error)),
                None => _ = self.pool.submit_in_turn(jobs),
            }
            _ = groups.send(awaited);
        }
    }

    fn write_all(
        &self,
        awaited: impl Iterator<Item = Awaited>,
        status: oneshot::Sender<StatusCode>,
        lines: &UnboundedSender<String>,
    ) {
        let write =
            |arrival| _ = lines.send(lines::write(arrival, &self.model, self.wants_details).1);
        let mut arrivals = awaited.map(Awaited::wait);
        let mut first_refusal = None;
        while let Some(arrival) = arrivals.next() {
            let Some(refusal) = arrival.refusal() else {
                _ = status.send(StatusCode::OK);
                return iter::once(arrival).chain(arrivals).for_each(write);
            };
            first_refusal.get_or_insert(refusal);
            write(arrival);
        }
        _ = status.send(first_refusal.unwrap_or(StatusCode::OK));
    }

    fn prepare(&self, samples: impl IntoIterator<Item = Sample>) -> (Vec<Job>, Vec<Awaited>) {
        let mut jobs = Vec::new();
        let prepare = |Sample {
                           origin, content, ..
                       }| {
            let content = match content {
                Ok(content) => content,
                Err(error) => {
                    let pending = Pending::Settled(Step::Unreadable(origin, error));
                    return Awaited {
                        pending,
                        seen: None,
                    };
                }
            };
            let seen = (self.wants_details).then(|| lines::pixels(&content.values, &self.model));
            let asking = Asking::new(&self.questions, origin, &content);
            let first_error = self.first_error.clone();
            let (job, pending) = Pending::ask(
                asking,
                content.values,
                &self.model,
                self.fitting,
                move |error| {
                    _ = error.map(|error| first_error.set(error.clone()));
                },
            );
            jobs.push(job);
            let seen = seen.flatten();
            Awaited { pending, seen }
        };
        let awaited = samples.into_iter().map(prepare).collect();
        (jobs, awaited)
    }
}

/// That of the first sample, if all were refused.
fn overall_status(refusals: impl IntoIterator<Item = Option<StatusCode>>) -> StatusCode {
    let refusals: Option<Vec<_>> = refusals.into_iter().collect();
    (refusals.and_then(|all| all.first().copied())).unwrap_or(StatusCode::OK)
}

/// A body that is written on another thread, and that the headers do not wait for.
fn deferred(write: impl FnOnce() -> String + Send + 'static) -> Body {
    Body::from_stream(tokio_stream::once(write).then(spawn_blocking))
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::net::TcpStream;
    use std::sync::Barrier;
    use std::time::Duration;

    use axum::Router;
    use axum::routing::get;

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
