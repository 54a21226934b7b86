//! The first pass over a table: what its rows show about how it is written.

use super::header::Header;
use super::line::{Form, Line, Lines};
use super::number::{self, Mark, Reading};
use super::text::UNDELIMITED;
use super::{Error, Fault, Ragged};

#[derive(Debug)]
pub(super) struct Survey {
    pub header: Header,
    pub rows: u64,
    /// Names the header.
    pub digest: [u8; 32],
    /// None for a workbook.
    delimiter: Option<u8>,
    columns: Vec<Marks>,
    all: Marks,
    /// Whether a row writes out an empty last cell, so that a shorter row has lost one.
    keeps_empty_ends: bool,
}

/// The decimal marks of numbers that can be read in only one way.
#[derive(Clone, Copy, Debug, Default)]
struct Marks {
    has_point: bool,
    has_comma: bool,
}

impl Marks {
    fn add(&mut self, mark: Mark) {
        self.has_point |= mark == Mark::Point;
        self.has_comma |= mark == Mark::Comma;
    }
}

impl Survey {
    pub fn new(header: Header, lines: Lines, delimiter: Option<u8>) -> Result<Self, Error> {
        let mut hasher = blake3::Hasher::new_derive_key("onn table header 1");
        for name in &header.names {
            hasher.update(&(name.len() as u64).to_le_bytes());
            hasher.update(name.as_bytes());
        }
        let mut survey = Self {
            rows: 0,
            digest: hasher.finalize().into(),
            delimiter,
            columns: vec![Marks::default(); header.names.len()],
            all: Marks::default(),
            keeps_empty_ends: false,
            header,
        };
        for line in lines {
            let line = line?;
            if survey.header.is_row(&line) {
                survey.add(&line);
            }
        }
        Ok(survey)
    }

    fn add(&mut self, row: &Line) {
        self.rows += 1;
        self.keeps_empty_ends |= row.len() == self.columns.len() && row.extent() < row.len();
        for (column, marks) in self.columns.iter_mut().enumerate().take(row.len()) {
            if row.form(column) == Form::Text
                && let Some(Reading::Marked(mark, _)) = number::read(row.text(column))
            {
                marks.add(mark);
                self.all.add(mark);
            }
        }
    }

    /// The number that `text` is in that `column`.
    pub fn number(&self, column: usize, text: &str) -> Result<f64, Fault> {
        match number::read(text).ok_or(Fault::NotANumber)? {
            Reading::Plain(number) | Reading::Marked(_, number) => Ok(number),
            Reading::Either { point, comma } => match self.mark(column, text) {
                Some(Mark::Point) => Ok(point),
                Some(Mark::Comma) => Ok(comma),
                None => Err(Fault::Ambiguous),
            },
        }
    }

    /// The column's own mark, or else the whole table's.
    fn mark(&self, column: usize, text: &str) -> Option<Mark> {
        let own = self.columns.get(column).copied().unwrap_or_default();
        let is_plain_csv = matches!(self.delimiter, Some(b',' | UNDELIMITED));
        let marks = if own.has_point || own.has_comma {
            own
        } else if is_plain_csv && text.contains('.') {
            // Programs that part cells by commas write decimal points, so only a table with
            // nothing but decimal commas raises a doubt.
            return (self.all.has_point || !self.all.has_comma).then_some(Mark::Point);
        } else {
            self.all
        };
        match (marks.has_point, marks.has_comma) {
            (true, false) => Some(Mark::Point),
            (false, true) => Some(Mark::Comma),
            _ => None,
        }
    }

    /// A workbook places each cell. In text, one delimiter too many or too few shifts the rest.
    pub fn check(&self, row: &Line) -> Result<(), Ragged> {
        let cells = row.len();
        let headings = self.columns.len();
        let is_long = row.extent() > headings;
        let is_short = cells < headings && (self.keeps_empty_ends || cells == 1);
        if self.delimiter.is_some() && (is_long || is_short) {
            return Err(Ragged { cells, headings });
        }
        Ok(())
    }
}
