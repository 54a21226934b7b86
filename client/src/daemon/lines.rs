//! The line of JSON that a caller gets for each sample.

use std::sync::Arc;

use axum::http::StatusCode;
use base64::prelude::{BASE64_STANDARD, Engine};
use onn_console::name_of;
use serde::Serialize;
use serde_json::json;

use super::pending::{Pending, Unanswered};
use super::refusal::Refusal;
use crate::results::{Bill, Failure, Outcome, Step};
use crate::sample::Origin;
use crate::{Input, ServedModel, scan};

/// A sample's result to come, with its pixels if they are to be shown.
pub(super) struct Awaited {
    pub(super) pending: Pending,
    pub(super) seen: Option<Vec<u8>>,
}

/// The same once it has come. Nothing in it has been decoded.
pub(super) struct Arrival {
    step: Result<Step, (Origin, Refusal)>,
    seen: Option<Vec<u8>>,
}

impl Awaited {
    /// Blocks the thread.
    pub(super) fn wait(self) -> Arrival {
        let refuse = |unanswered: Box<Unanswered>| match *unanswered {
            Unanswered(origin, Some(error)) => (origin, Refusal::from(&*error)),
            Unanswered(origin, None) => (origin, Refusal::unavailable("the daemon is stopping")),
        };
        Arrival {
            step: self.pending.wait().map_err(refuse),
            seen: self.seen,
        }
    }
}

impl Arrival {
    /// The status of a sample that got no reply. It depends on no answer and no misfit.
    pub(super) fn refusal(&self) -> Option<StatusCode> {
        match &self.step {
            Ok(Step::Asked(..)) => None,
            Ok(_) => Some(StatusCode::UNPROCESSABLE_ENTITY),
            Err((_, refusal)) => Some(refusal.status),
        }
    }
}

#[derive(Serialize)]
struct Extras {
    #[serde(flatten)]
    bill: Bill,
    #[serde(flatten)]
    details: Option<Details>,
}

/// What the page shows.
#[derive(Serialize)]
struct Details {
    verdict: String,
    likeliest: Vec<(String, f64)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    seen: Option<String>,
    /// The header and the row that `--csv` would print, which the page exports.
    csv: (String, String),
}

/// The scan among a sample's `values`, if the model reads one.
pub(super) fn pixels(values: &[u16], model: &ServedModel) -> Option<Vec<u8>> {
    let size = model.image()?.shape.size();
    let start = match model.inputs()[0] {
        Input::Image(_) => 0,
        _ => values.len() - size,
    };
    Some(Vec::from_iter(
        values[start..][..size].iter().map(|&value| value as u8),
    ))
}

/// Decodes the reply. Gives the status of the sample if it has no answer, and its line.
pub(super) fn write(
    Arrival { step, seen }: Arrival,
    model: &Arc<ServedModel>,
    wants_details: bool,
) -> (Option<StatusCode>, String) {
    let step = match step {
        Ok(step) => step,
        Err((origin, refusal)) => {
            let reason = Failure::Unanswered(refusal.message.clone());
            let outcome = Outcome::unsent(origin, model, reason);
            return failure(&outcome, refusal, wants_details, model);
        }
    };
    // The costliest step is taken whether or not the reply decodes.
    let seen = seen.zip(model.image()).map(|(pixels, image)| {
        let png = scan::preview(&pixels, image);
        format!("data:image/png;base64,{}", BASE64_STANDARD.encode(png))
    });
    let outcome = Outcome::of(step, model, None);
    let record = match outcome.record() {
        Ok(record) => record,
        Err(reason) => {
            return failure(
                &outcome,
                Refusal::unprocessable(reason),
                wants_details,
                model,
            );
        }
    };
    let extras = Extras {
        bill: outcome.bill(),
        details: wants_details.then(|| Details {
            verdict: record.verdict(),
            likeliest: record.likeliest(),
            seen,
            csv: outcome.csv(),
        }),
    };
    (None, record.to_json(extras) + "\n")
}

fn failure(
    outcome: &Outcome,
    refusal: Refusal,
    wants_details: bool,
    model: &ServedModel,
) -> (Option<StatusCode>, String) {
    let origin = &outcome.origin;
    let mut line = json!(outcome.about());
    if wants_details {
        line["csv"] = json!(outcome.csv());
    }
    let kind = match (origin.is_text, model.reads_tables()) {
        (true, _) => "file",
        (_, true) => "table",
        _ => "image",
    };
    line[kind] = name_of(&origin.file).into();
    if let Some(image) = &origin.image {
        line["image"] = name_of(image).into();
    }
    line["error"] = refusal.message.into();
    (Some(refusal.status), format!("{line}\n"))
}
