//! Answers as lines of text, JSON or CSV.

use serde::{Deserialize, Serialize};

use super::{Outcome, csv};

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Format {
    /// For people
    Text,
    /// A line of JSON for each sample
    Json,
    /// A table for a spreadsheet
    Csv,
}

/// One answer, ready to print. It needs no model, so it can wait in a journal.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Printout {
    pub(crate) format: Format,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) csv_header: Option<String>,
    pub(crate) text: String,
}

impl Printout {
    /// Only CSV has a row for a failure.
    pub(crate) fn new(format: Format, outcome: &Outcome) -> Option<Self> {
        let (csv_header, text) = match format {
            Format::Text => (None, outcome.record().ok()?.to_string()),
            Format::Json => (None, outcome.record().ok()?.to_json(outcome.bill())),
            Format::Csv => {
                let (header, row) = csv::lines(outcome);
                (Some(header), row)
            }
        };
        Some(Self {
            format,
            csv_header,
            text,
        })
    }
}

/// Puts a header before the first row of CSV, and wherever the columns change.
#[derive(Default)]
pub(crate) struct Printer {
    pub(crate) last_csv_header: Option<String>,
}

impl Printer {
    /// The lines to print next, without the last line's end.
    pub(crate) fn lines(&mut self, printout: Printout) -> String {
        match printout.csv_header {
            Some(header) if self.last_csv_header.as_ref() != Some(&header) => {
                format!("{}\n{}", self.last_csv_header.insert(header), printout.text)
            }
            _ => printout.text,
        }
    }
}
