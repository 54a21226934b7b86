//! Decoding, recording and printing answers.
//!
//! A cheating server can make an answer depend on a pixel, and time what the client does next. So
//! all of this runs on threads that no session waits for.

mod cost;
mod csv;
mod journal;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use onn_console::{Record, print};
use serde::Serialize;

pub(crate) use self::cost::{Cost, Share};
pub(crate) use self::journal::{Answered, Journal, Key};
use crate::{Answer, Reply, ServedModel, Undecodable};

/// What became of one image.
pub(crate) struct Outcome {
    pub(crate) image: PathBuf,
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
    pub(crate) fn open(image: PathBuf, reply: &Reply, share: Share) -> Self {
        Self {
            image,
            model: reply.model().clone(),
            answer: reply.open(),
            share: Some(share),
        }
    }

    pub(crate) fn record(&self) -> Result<Record<'_>, Undecodable> {
        let answer = self.answer.as_ref().map_err(|error| *error)?;
        let output = &self.model.plan().output;
        Ok(Record::new(
            &self.image,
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

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Format {
    /// For people
    Text,
    /// A line of JSON for each image
    Json,
    /// A table for a spreadsheet
    Csv,
}

/// Answers on standard output.
pub(crate) struct Printer {
    format: Format,
    last_header: String,
}

impl Printer {
    pub(crate) fn new(format: Format) -> Self {
        Self {
            format,
            last_header: String::new(),
        }
    }

    /// Prints an `outcome`, given its `record`.
    pub(crate) fn print(&mut self, outcome: &Outcome, record: &Record<'_>) -> Result<()> {
        match self.format {
            Format::Text => print(record),
            Format::Json => print(record.to_json(outcome.bill())),
            Format::Csv => {
                let (header, row) = csv::lines(outcome, record);
                if header != self.last_header {
                    print(&header)?;
                    self.last_header = header;
                }
                print(row)
            }
        }
    }
}
