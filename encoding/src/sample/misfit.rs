//! Why a sample that is sent gets no answer.

use std::fmt;

use crate::quote::{list, quote};
use crate::row::{Column, Kind, Unfit};
use crate::{scan, table, text};

/// Faulty cells of a row that a message shows.
const SHOWN_CELLS: usize = 4;
/// Categories that a message shows beside an unknown one.
const SHOWN_CATEGORIES: usize = 5;

/// Why a model cannot take a sample that can be read. The caller names its origin.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Misfit {
    /// The model's preprocessing spoils the scan.
    #[error(transparent)]
    Scan(#[from] scan::Misfit),
    /// The row has too many cells or too few.
    #[error(transparent)]
    Ragged(#[from] table::Ragged),
    /// It has nothing in any of the model's columns, as a note below a table does.
    #[error("it is empty in all the model's columns; if every value is missing, write NA in one")]
    Blank,
    /// Some cells do not suit their columns.
    #[error("{0}")]
    Cells(Cells),
    /// The text is empty or too long, or the model's tokenizer fails on it.
    #[error(transparent)]
    Text(#[from] text::Unfit),
}

/// The cells of a row that a model cannot take. It displays the column and the value of the first few.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cells {
    shown: Vec<String>,
    count: usize,
}

/// Why one cell gives no entry.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub(super) enum Cause {
    #[error(transparent)]
    Unreadable(#[from] table::Fault),
    #[error(transparent)]
    Unfit(#[from] Unfit),
}

impl Cells {
    /// `column` is the model's, if it reads the cell.
    pub(super) fn add(&mut self, heading: &str, text: &str, cause: Cause, column: Option<&Column>) {
        self.count += 1;
        if self.shown.len() == SHOWN_CELLS {
            return;
        }
        let mut message = format!("column {}: {} {cause}", quote(heading), quote(text));
        if let (Cause::Unfit(Unfit::UnknownCategory), Some(Kind::Category(names))) =
            (cause, column.map(|column| &column.kind))
        {
            message += &format!(" ({})", list(names, SHOWN_CATEGORIES));
        }
        self.shown.push(message);
    }

    pub(super) fn into_misfit(self) -> Option<Misfit> {
        (self.count > 0).then_some(Misfit::Cells(self))
    }
}

impl fmt::Display for Cells {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.shown.join("; "))?;
        match self.count - self.shown.len() {
            0 => Ok(()),
            rest => write!(f, "; and {rest} more"),
        }
    }
}
