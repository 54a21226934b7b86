//! The cells of one line, before it is known to be a title, the header or a row.

use super::{Error, Fault, MAX_ROW_BYTES};

/// Lines that are searched for the delimiter and the header.
const OPENING_LINES: usize = 100;

/// The lines of a file that are not empty. Nothing follows an error.
pub(super) type Lines = Box<dyn Iterator<Item = Result<Line, Error>> + Send>;

#[derive(Clone, Debug, Default)]
pub(super) struct Line {
    /// From 1, as an editor or a spreadsheet shows it.
    pub number: u64,
    /// All cells, one after another.
    text: String,
    /// Where each ends, and what it is.
    cells: Vec<(usize, Form)>,
}

/// What the file says that a cell is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Form {
    Text,
    /// A workbook's, whose text has a decimal point.
    Number,
    Faulty(Fault),
}

impl Line {
    pub fn new(number: u64) -> Self {
        Self {
            number,
            ..Self::default()
        }
    }

    pub fn push(&mut self, text: &str, form: Form) {
        self.text += crate::unicode::trimmed(text);
        self.cells.push((self.text.len(), form));
    }

    pub fn len(&self) -> usize {
        self.cells.len()
    }

    /// Whether no cell holds anything.
    pub fn is_blank(&self) -> bool {
        self.text.is_empty()
    }

    /// About the memory that it takes.
    pub fn bytes(&self) -> usize {
        self.text.len() + size_of_val(&self.cells[..])
    }

    /// Empty beyond the last cell.
    pub fn text(&self, column: usize) -> &str {
        let Some(&(end, _)) = self.cells.get(column) else {
            return "";
        };
        let start = column.checked_sub(1).map_or(0, |last| self.cells[last].0);
        &self.text[start..end]
    }

    pub fn form(&self, column: usize) -> Form {
        self.cells.get(column).map_or(Form::Text, |&(_, form)| form)
    }

    pub fn texts(&self) -> impl Iterator<Item = &str> {
        (0..self.len()).map(|column| self.text(column))
    }

    pub fn filled(&self) -> impl Iterator<Item = &str> {
        self.texts().filter(|text| !text.is_empty())
    }

    /// The cells up to the last that holds anything.
    pub fn extent(&self) -> usize {
        let last = (0..self.len()).rfind(|&column| !self.text(column).is_empty());
        last.map_or(0, |last| last + 1)
    }
}

/// The first few of `lines`.
pub(super) fn opening(lines: Lines) -> Result<Vec<Line>, Error> {
    let mut opening = Vec::new();
    let mut bytes = 0;
    for line in lines.take(OPENING_LINES) {
        let line = line?;
        bytes += line.bytes();
        opening.push(line);
        if bytes > 2 * MAX_ROW_BYTES {
            break;
        }
    }
    Ok(opening)
}
