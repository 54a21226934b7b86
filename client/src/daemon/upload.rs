//! The samples of a request, within limits.

use std::num::NonZeroUsize;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::multipart::{Field, MultipartError};
use axum::extract::{FromRequest, Multipart, Request};
use axum::http::{StatusCode, header};
use bytes::Bytes;
use onn_encoding::table;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::attached;
use super::pool::Pool;
use super::refusal::Refusal;
use crate::sample::{self, Images, Sample};
use crate::{Fitting, ServedModel};

pub(super) const MAX_BYTES: usize = 128 << 20;
const MAX_FILES: usize = 256;
const MAX_ROWS: usize = 100_000;
/// Every row keeps a copy of its table's name.
const MAX_NAME_BYTES: usize = 1024;

/// The time for a body to arrive, once its turn has come.
const DEADLINE: Duration = Duration::from_secs(60);

/// Requests whose samples are held outside the pool at once, which bounds memory. Others wait their turn.
static TURNS: Semaphore = Semaphore::const_new(4);

const USAGE: &str = "send each file as a form field named input, as in: curl -F input=@scan.png, or for a table: curl -F input=@patients.csv -F id=COLUMN, or type a text: curl --form-string 'text=No findings.'; name a model in the address: /classify?model=NAME";

pub(super) struct Upload {
    pub(super) samples: Vec<Sample>,
    pub(super) fitting: Fitting,
    pub(super) turn: SemaphorePermit<'static>,
}

/// An uploaded file. Its name is only ever repeated, never opened.
pub(super) struct File {
    pub(super) name: String,
    pub(super) bytes: Bytes,
    /// By its name or by its field's. It matters where both tables and scans can come.
    is_table: bool,
}

/// What a form asks about.
struct Inputs {
    typed: Vec<Bytes>,
    files: Vec<File>,
}

/// The form's fields override the options for `reading`.
pub(super) async fn read(
    request: Request,
    model: &Arc<ServedModel>,
    reading: &sample::Options,
) -> Result<Upload, Refusal> {
    let stated = request.headers().get(header::CONTENT_LENGTH);
    let stated = stated.and_then(|length| length.to_str().ok()?.parse::<u64>().ok());
    if stated.is_some_and(|length| length > MAX_BYTES as u64) {
        return Err(too_large());
    }
    let form = Multipart::from_request(request, &()).await;
    let form = form.map_err(|_| Refusal::new(StatusCode::BAD_REQUEST, USAGE))?;
    let turn = TURNS.acquire().await.expect("it is never closed");
    let late = |_| Refusal::new(StatusCode::REQUEST_TIMEOUT, "the upload took over 60 s");
    let mut reading = reading.clone();
    let inputs = tokio::time::timeout(DEADLINE, inputs(form, &mut reading)).await;
    let inputs = inputs.map_err(late)??;
    if !inputs.typed.is_empty() {
        model
            .require_text()
            .map_err(|error| Refusal::from(&error))?;
    }
    (model.check_new_tokens(reading.fitting.new_tokens)).map_err(|error| Refusal::from(&error))?;
    let reading = model.reading(&reading);
    let model = model.clone();
    // The turn goes along, since decoding goes on even if the caller hangs up.
    let decoding = tokio::task::spawn_blocking(move || {
        let samples = samples(inputs, &model, &reading)?;
        Ok(Upload {
            samples,
            fitting: reading.fitting,
            turn,
        })
    });
    decoding.await?
}

async fn inputs(mut form: Multipart, reading: &mut sample::Options) -> Result<Inputs, Refusal> {
    let mut typed = Vec::new();
    let mut files = Vec::new();
    while let Some(field) = form.next_field().await.map_err(malformed)? {
        let option = match field.name() {
            Some("id") => &mut reading.id,
            Some("column") => &mut reading.file_column,
            Some("sheet") => &mut reading.sheet,
            Some("truncate") => {
                reading.fitting.truncate = parsed(field, "truncate is true or false").await?;
                continue;
            }
            Some("generate") => {
                let count: NonZeroUsize = parsed(field, "generate is a number from 1").await?;
                reading.fitting.new_tokens = count.get();
                continue;
            }
            Some("text") if typed.len() == MAX_FILES => return Err(too_large()),
            Some("text") => {
                typed.push(field.bytes().await.map_err(malformed)?);
                continue;
            }
            Some(kind @ ("image" | "input" | "table")) => {
                // Browsers and curl escape a quote so, as the HTML standard asks.
                let name = field.file_name().unwrap_or(kind).replace("%22", "\"");
                if files.len() == MAX_FILES || name.len() > MAX_NAME_BYTES {
                    return Err(too_large());
                }
                files.push(File {
                    is_table: kind == "table" || table::is_table(name.as_ref()),
                    bytes: field.bytes().await.map_err(malformed)?,
                    name,
                });
                continue;
            }
            _ => return Err(Refusal::new(StatusCode::BAD_REQUEST, USAGE)),
        };
        *option = Some(field.text().await.map_err(malformed)?).filter(|text| !text.is_empty());
    }
    if typed.is_empty() && files.is_empty() {
        return Err(Refusal::new(StatusCode::BAD_REQUEST, USAGE));
    }
    Ok(Inputs { typed, files })
}

async fn parsed<T: FromStr>(field: Field<'_>, advice: &str) -> Result<T, Refusal> {
    let text = field.text().await.map_err(malformed)?;
    (text.trim().parse()).map_err(|_| Refusal::new(StatusCode::BAD_REQUEST, advice))
}

/// All are read before any is sent, so that a request past a limit costs nothing.
fn samples(
    Inputs { typed, mut files }: Inputs,
    model: &ServedModel,
    reading: &sample::Options,
) -> Result<Vec<Sample>, Refusal> {
    let mut images = Images::None;
    if model.row().is_some() && model.image().is_some() && files.iter().any(|file| file.is_table) {
        let scans = files.extract_if(.., |file| !file.is_table).collect();
        images = attached::images(scans, &files, reading)?;
    }
    let (room, kind) = match model.image() {
        Some(_) => (Pool::room_for(model), "images, frames included"),
        None if model.text().is_some() => (Pool::room_for(model), "texts"),
        None => (MAX_ROWS.min(Pool::fitting_in_memory(model)), "rows"),
    };
    let too_many = || {
        let message = format!(
            "a request for this model holds at most {room} {kind}; for more, use onn-client --input"
        );
        Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, message)
    };
    let typed = (1..)
        .zip(typed)
        .map(|(number, text)| sample::typed(number, text, model.inputs(), reading));
    let in_files = files.into_iter().map(|file| {
        let mut reading = reading.clone();
        // Naming its column makes a table of a file that is not named like one.
        if file.is_table && model.text().is_some() && !table::is_table(file.name.as_ref()) {
            reading
                .file_column
                .get_or_insert(sample::TEXT_COLUMN.into());
        }
        sample::read(file.name.as_ref(), file.bytes, model.inputs(), &reading)
    });
    let mut samples = Vec::new();
    for read in typed.chain(in_files) {
        if read.rows().unwrap_or(0) > (room - samples.len()) as u64 {
            return Err(too_many());
        }
        samples.extend(
            read.with_images(images.clone())
                .take(room + 1 - samples.len()),
        );
        if samples.len() > room {
            return Err(too_many());
        }
    }
    Ok(samples)
}

fn malformed(error: MultipartError) -> Refusal {
    match error.status() {
        StatusCode::PAYLOAD_TOO_LARGE => too_large(),
        _ => Refusal::new(StatusCode::BAD_REQUEST, error.body_text()),
    }
}

fn too_large() -> Refusal {
    let message = format!(
        "a request holds at most {MAX_FILES} scans, tables or texts, with names of up to {MAX_NAME_BYTES} bytes, and {} MiB; for more, use onn-client --input",
        MAX_BYTES >> 20
    );
    Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, message)
}
