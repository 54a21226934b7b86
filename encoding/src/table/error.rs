//! Why a table, a row or a cell cannot be read.

use std::io;

use super::{MAX_CELLS, MAX_EXPANSION, MAX_PIPED_BYTES, MAX_ROW_BYTES};
use crate::quote::{list, quote};

/// Headings or sheets that a message shows.
const SHOWN_HEADINGS: usize = 6;
/// Missing columns that a message shows. A server chooses their names, and could fill a screen.
const SHOWN_MISSING: usize = 200;

const SAVE_AS_UTF_8: &str = "save the table as \"CSV UTF-8\"";

/// Why a table could not be read. The caller names the file.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum Error {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("the folder holds no tables")]
    EmptyFolder,
    #[error("a table from a pipe can have at most {} MiB; save it as a file", MAX_PIPED_BYTES >> 20)]
    PipeTooLong,
    #[error("not an .xlsx workbook, nor text in UTF-8 or UTF-16; {SAVE_AS_UTF_8}")]
    UnknownFormat,
    #[error("a workbook must be .xlsx and have no password; save it as that, or as \"CSV UTF-8\"")]
    OtherWorkbook,
    #[error("the workbook is damaged or cut short ({})", quote(.0))]
    Damaged(String),
    #[error(
        "the workbook is too large, or unpacks to over {MAX_EXPANSION} times its size; {SAVE_AS_UTF_8}"
    )]
    WorkbookTooLarge,
    #[error("several sheets have data ({}); choose one with --sheet", list(.0, SHOWN_HEADINGS))]
    SeveralSheets(Vec<String>),
    #[error("the workbook has no sheet {}; it has {}", quote(.0), list(.1, SHOWN_HEADINGS))]
    NoSuchSheet(String, Vec<String>),
    #[error("the table is empty")]
    Empty,
    #[error("the table has a header and no rows")]
    NoRows,
    #[error("line {0} holds only numbers; the table needs a header that names its columns")]
    NoHeader(u64),
    #[error("line {0} is over the limit of {MAX_CELLS} cells or {mib} MiB", mib = MAX_ROW_BYTES >> 20)]
    RowTooLong(u64),
    #[error("line {0} opens a quote that it does not close, which hides the rows after it")]
    OpenQuote(u64),
    #[error("columns {} and {} could both be {}; rename one", first + 1, second + 1, quote(name))]
    RepeatedColumn {
        name: String,
        first: usize,
        second: usize,
    },
    #[error(
        "the table has no column {}; its header, on line {line}, has {}{}",
        list(names, SHOWN_MISSING),
        list(header, SHOWN_HEADINGS),
        encoding_advice(header)
    )]
    MissingColumns {
        names: Vec<String>,
        header: Vec<String>,
        line: u64,
    },
    #[error("the table needs a column of file names; call it \"image\", or name it with --column")]
    NoFileColumn,
}

impl Error {
    pub(super) fn damaged(cause: impl ToString) -> Self {
        Self::Damaged(cause.to_string())
    }
}

/// Why a cell cannot be read. Each message follows the cell's text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum Fault {
    #[error("is not a number")]
    NotANumber,
    #[error(
        "could be in thousands or have decimals; write it without a thousands separator, or with one more decimal"
    )]
    Ambiguous,
    #[error("is not text in UTF-8 or UTF-16; {SAVE_AS_UTF_8}")]
    NotText,
    #[error("is a date or a time; format the cell as a number or as text")]
    Date,
    #[error("is a spreadsheet's error")]
    Error,
    #[error("is a formula with no saved value; open the workbook in a spreadsheet and save it")]
    Formula,
}

/// A row whose cells may not lie under their headings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "the header has {headings} cells and the row has {cells}, so its values may be in the wrong columns"
)]
pub struct Ragged {
    /// The row's.
    pub cells: usize,
    /// The header's.
    pub headings: usize,
}

fn encoding_advice(header: &[String]) -> String {
    if header
        .iter()
        .any(|name| name.contains(char::REPLACEMENT_CHARACTER))
    {
        return format!("; the header {}", Fault::NotText);
    }
    String::new()
}
