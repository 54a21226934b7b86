//! Decoding, recording and printing answers.
//!
//! A cheating server can make an answer depend on a pixel, and time what the client does next. So
//! all of this runs on threads that no session waits for.

mod cost;
mod csv;
mod journal;
mod printer;

use std::path::PathBuf;
use std::sync::Arc;

use onn_console::Record;
use serde::Serialize;

pub(crate) use self::cost::{Cost, Share};
pub(crate) use self::journal::{Answered, Entry, Journal, Key, Question};
pub(crate) use self::printer::{Format, Printer, Printout};
use crate::scan::{Inferred, Scan};
use crate::{Answer, Reply, ServedModel, Undecodable};

/// What to tell a user who has to wait after Ctrl-C.
pub(crate) const FINISHING: &str =
    "finishing the scans that have been paid for; press Ctrl-C again to give them up";

/// What an answer says of its scan. None of it leaves the lab.
#[derive(Clone)]
pub(crate) struct Origin {
    pub(crate) file: PathBuf,
    inferred: Option<Inferred>,
}

impl Origin {
    pub(crate) fn new(file: PathBuf, scan: &Scan) -> Self {
        Self {
            file,
            inferred: scan.inferred.clone(),
        }
    }
}

/// What became of one image.
pub(crate) struct Outcome {
    pub(crate) origin: Origin,
    pub(crate) model: Arc<ServedModel>,
    pub(crate) answer: Result<Answer, Undecodable>,
    /// None if the answer comes from a journal.
    pub(crate) share: Option<Share>,
}

/// The client's own fields of a line of JSON.
#[derive(Serialize)]
pub(crate) struct Bill {
    protocol: String,
    #[serde(flatten)]
    share: Share,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    resumed: bool,
}

impl Outcome {
    pub(crate) fn open(origin: Origin, reply: &Reply, share: Share) -> Self {
        Self {
            origin,
            model: reply.model().clone(),
            answer: reply.open(),
            share: Some(share),
        }
    }

    pub(crate) fn record(&self) -> Result<Record<'_>, Undecodable> {
        let answer = self.answer.as_ref().map_err(|error| *error)?;
        let output = &self.model.plan().output;
        Ok(Record::new(
            &self.origin.file,
            self.origin.inferred.as_ref(),
            answer,
            output,
            self.model.reveal(),
        ))
    }

    pub(crate) fn bill(&self) -> Bill {
        Bill {
            protocol: self.model.protocol().to_string(),
            share: self.share.unwrap_or_default(),
            resumed: self.share.is_none(),
        }
    }
}

/// What to tell a user whose reply does not decode.
pub(crate) fn warn_of(error: Undecodable) -> String {
    format!("{error}; do not send this scan again, or tell the server's operator which it was")
}
