//! The scans of a request, within limits.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::multipart::MultipartError;
use axum::extract::{FromRequest, Multipart, Request};
use axum::http::{StatusCode, header};
use tokio::sync::Semaphore;

use super::pool::Pool;
use super::refusal::Refusal;
use crate::ServedModel;
use crate::scan::{self, Sample};

pub(super) const MAX_BYTES: usize = 128 << 20;
pub(super) const MAX_IMAGES: usize = 256;

/// The time for a body to arrive, once its turn has come.
const DEADLINE: Duration = Duration::from_secs(60);

/// Requests that are read and decoded at once, which bounds memory. Others wait their turn.
static TURNS: Semaphore = Semaphore::const_new(4);

const USAGE: &str = "send each scan as a form field named image, as in: curl -F image=@scan.png";

/// An uploaded file's name is only ever repeated, never opened.
pub(super) async fn read(
    request: Request,
    model: &Arc<ServedModel>,
    reading: scan::Options,
) -> Result<Vec<Sample>, Refusal> {
    let stated = request.headers().get(header::CONTENT_LENGTH);
    let stated = stated.and_then(|length| length.to_str().ok()?.parse::<u64>().ok());
    if stated.is_some_and(|length| length > MAX_BYTES as u64) {
        return Err(too_large());
    }
    let form = Multipart::from_request(request, &()).await;
    let form = form.map_err(|_| Refusal::new(StatusCode::BAD_REQUEST, USAGE))?;
    let turn = TURNS.acquire().await;
    let late = |_| Refusal::new(StatusCode::REQUEST_TIMEOUT, "the upload took over 60 s");
    let files = tokio::time::timeout(DEADLINE, files(form)).await;
    let files = files.map_err(late)??;
    let model = model.clone();
    // The turn goes along, since decoding goes on even if the caller hangs up.
    let decoding = tokio::task::spawn_blocking(move || {
        let _turn = turn;
        let room = Pool::room_for(&model);
        let mut samples = Vec::new();
        for (name, bytes) in files {
            samples.extend(scan::read(&name, &bytes, model.input(), reading));
            if samples.len() > room {
                let message = format!(
                    "a request for this model holds at most {room} images, frames included; for more, use onn-client --input"
                );
                return Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, message));
            }
        }
        Ok(samples)
    });
    let failed = |error| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, error);
    decoding.await.map_err(failed)?
}

async fn files(mut form: Multipart) -> Result<Vec<(PathBuf, bytes::Bytes)>, Refusal> {
    let mut files = Vec::new();
    while let Some(field) = form.next_field().await.map_err(malformed)? {
        if !matches!(field.name(), Some("image" | "input")) {
            return Err(Refusal::new(StatusCode::BAD_REQUEST, USAGE));
        }
        if files.len() == MAX_IMAGES {
            return Err(too_large());
        }
        let name = field.file_name().unwrap_or("image").into();
        files.push((name, field.bytes().await.map_err(malformed)?));
    }
    if files.is_empty() {
        return Err(Refusal::new(StatusCode::BAD_REQUEST, USAGE));
    }
    Ok(files)
}

fn malformed(error: MultipartError) -> Refusal {
    match error.status() {
        StatusCode::PAYLOAD_TOO_LARGE => too_large(),
        _ => Refusal::new(StatusCode::BAD_REQUEST, error.body_text()),
    }
}

fn too_large() -> Refusal {
    let message = format!(
        "a request holds at most {MAX_IMAGES} scans and {} MiB; for more, use onn-client --image",
        MAX_BYTES >> 20
    );
    Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, message)
}
