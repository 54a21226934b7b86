//! One row of a table.

use std::sync::Arc;

use super::line::{Form, Line};
use super::survey::Survey;
use super::{Fault, Ragged};
use crate::row::is_missing;

const TRUTH_VALUES: [(&str, f64); 4] = [("true", 1.0), ("false", 0.0), ("yes", 1.0), ("no", 0.0)];

/// One row of a table.
#[derive(Clone, Debug)]
pub struct Record {
    /// Its place from 1, not counting titles, the header or empty rows.
    pub row: u64,
    /// The line of the text on which it starts, or the row of the sheet.
    pub line: u64,
    cells: Line,
    survey: Arc<Survey>,
}

/// One cell, apart from its row.
#[derive(Clone, Debug, PartialEq)]
pub struct Cell {
    /// As [`Record::text`].
    pub text: String,
    /// As [`Record::number`].
    pub number: Result<Option<f64>, Fault>,
}

impl Record {
    pub(super) fn new(row: u64, cells: Line, survey: Arc<Survey>) -> Self {
        Self {
            row,
            line: cells.number,
            cells,
            survey,
        }
    }

    /// A cell, trimmed. It is empty if the row ends before it.
    pub fn text(&self, column: usize) -> &str {
        self.cells.text(column)
    }

    /// Why a cell is neither text nor a number, if it is not.
    pub fn fault(&self, column: usize) -> Option<Fault> {
        match self.cells.form(column) {
            Form::Faulty(fault) => Some(fault),
            _ => None,
        }
    }

    /// The nearest float to a cell, or none if it [is missing](is_missing). Truth values are 1 and 0.
    ///
    /// # Errors
    ///
    /// If it is no finite number, or could be either of two.
    pub fn number(&self, column: usize) -> Result<Option<f64>, Fault> {
        let text = self.text(column);
        let is_named = |(name, _): &&(&str, f64)| text.eq_ignore_ascii_case(name);
        match self.cells.form(column) {
            Form::Faulty(fault) => Err(fault),
            _ if is_missing(text) => Ok(None),
            Form::Number => match text.parse() {
                Ok(number) if f64::is_finite(number) => Ok(Some(number)),
                _ => Err(Fault::NotANumber),
            },
            Form::Text => match TRUTH_VALUES.iter().find(is_named) {
                Some(&(_, number)) => Ok(Some(number)),
                None => self.survey.number(column, text).map(Some),
            },
        }
    }

    /// A copy of a cell.
    pub fn cell(&self, column: usize) -> Cell {
        Cell {
            text: self.text(column).into(),
            number: self.number(column),
        }
    }

    /// Checks that its cells lie under their headings.
    ///
    /// # Errors
    ///
    /// If it has more cells than the header, or has lost some.
    pub fn check(&self) -> Result<(), Ragged> {
        self.survey.check(&self.cells)
    }

    /// Names the header and all of its cells, whichever of them a model reads.
    pub fn digest(&self) -> [u8; 32] {
        let mut bytes = vec![u8::from(self.check().is_ok())];
        for column in 0..self.cells.extent() {
            let text = self.text(column);
            bytes.extend((text.len() as u64).to_le_bytes());
            bytes.extend(text.as_bytes());
            // The same text can be another number in another table.
            let number = self.number(column).ok().flatten();
            bytes.extend(number.unwrap_or(f64::INFINITY).to_le_bytes());
        }
        blake3::keyed_hash(&self.survey.digest, &bytes).into()
    }
}
