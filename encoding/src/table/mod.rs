//! Tables as people save them: text with commas, semicolons or tabs, and `.xlsx` workbooks.
//!
//! A table is read twice, in constant memory. The first pass settles how its numbers are written and
//! finds whatever refuses the whole file; the second gives its rows. Nothing here looks at a model,
//! so a server cannot choose which rows a table has.

mod archive;
mod delimiter;
mod error;
mod format;
mod header;
mod heading;
mod line;
mod number;
mod record;
mod source;
mod survey;
mod text;
mod workbook;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use self::format::Format;
use self::header::Header;
use self::line::Lines;
use self::source::Source;
use self::survey::Survey;

pub use self::error::{Error, Fault, Ragged};
pub(crate) use self::heading::Heading;
pub use self::record::{Cell, Record};

/// Bytes in one row.
pub const MAX_ROW_BYTES: usize = 1 << 22;
/// Cells in one row: a spreadsheet's columns four times over.
pub const MAX_CELLS: usize = 1 << 16;
/// Bytes from a pipe, which must be held in memory to be read twice.
pub const MAX_PIPED_BYTES: u64 = 1 << 28;
/// Bytes in a workbook, once it is unpacked.
pub const MAX_WORKBOOK_BYTES: u64 = 1 << 31;
/// How many times its own size a workbook may unpack to. Spreadsheets write about 10.
pub const MAX_EXPANSION: u64 = 100;
/// Bytes in a workbook's list of distinct texts, which is held in memory.
pub const MAX_SHARED_BYTES: u64 = 1 << 28;
/// Cells in a sheet, with the empty ones before the last of each row.
pub const MAX_SHEET_CELLS: u64 = 1 << 28;

/// The usual headings of a column of file names, the likeliest first.
pub const FILE_COLUMNS: [&str; 7] = ["image", "input", "file", "filename", "path", "name", "id"];

/// Those of formats with no reader are here too, so that such a table is reported and not passed over.
const EXTENSIONS: [&str; 7] = ["csv", "ods", "tsv", "xls", "xlsb", "xlsm", "xlsx"];

/// Whether a file is named like a table, and is not the lock that Excel keeps beside an open one.
pub fn is_table(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    crate::find::has_extension(path, &EXTENSIONS) && !name.as_encoded_bytes().starts_with(b"~$")
}

/// The rows of a table, in order. Nothing follows an error.
pub struct Table {
    name: PathBuf,
    survey: Arc<Survey>,
    lines: Lines,
    rows_read: u64,
}

impl Table {
    /// The table in the file at `path`.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, or holds no table.
    pub fn open(path: &Path) -> Result<Self, Error> {
        Self::open_sheet(path, None)
    }

    /// As [`Table::open`], for the contents of a file. The `name` is only repeated.
    ///
    /// # Errors
    ///
    /// If they hold no table.
    pub fn read(name: &Path, bytes: impl AsRef<[u8]>) -> Result<Self, Error> {
        Self::read_sheet(name, bytes, None)
    }

    /// As [`Table::open`], with the `sheet` to read if the file is a workbook.
    ///
    /// # Errors
    ///
    /// Also if a workbook has no such sheet.
    pub fn open_sheet(path: &Path, sheet: Option<&str>) -> Result<Self, Error> {
        Self::load(path, None, sheet, None)
    }

    /// As [`Table::read`], with the `sheet` to read if the file is a workbook.
    ///
    /// # Errors
    ///
    /// Also if a workbook has no such sheet.
    pub fn read_sheet(
        name: &Path,
        bytes: impl AsRef<[u8]>,
        sheet: Option<&str>,
    ) -> Result<Self, Error> {
        Self::load(name, Some(bytes.as_ref()), sheet, None)
    }

    /// The table in `bytes`, or else in the file `name`. If its first line is just the heading of
    /// its `prose`, it has one column, whatever commas and semicolons that holds.
    pub(crate) fn load(
        name: &Path,
        bytes: Option<&[u8]>,
        sheet: Option<&str>,
        prose: Option<&str>,
    ) -> Result<Self, Error> {
        let source = &match bytes {
            Some(bytes) => Source::Memory(bytes.into()),
            None => Source::open(name)?,
        };
        let format = Format::of(source, sheet, prose)?;
        let lines = || format.lines(source);
        let opening = line::opening(lines()?)?;
        let header = match prose.and_then(|heading| Header::alone(&opening, heading)) {
            Some(header) if opening.iter().all(|line| line.len() == 1) => header,
            _ => Header::find(&opening)?,
        };
        let survey = Survey::new(header, lines()?, format.delimiter())?;
        Ok(Self {
            name: name.into(),
            survey: Arc::new(survey),
            lines: lines()?,
            rows_read: 0,
        })
    }

    /// The file's name.
    pub fn name(&self) -> &Path {
        &self.name
    }

    /// The headings, trimmed. A column without one, such as a data frame's index, has an empty one.
    pub fn header(&self) -> &[String] {
        &self.survey.header.names
    }

    /// How many rows it has in all.
    pub fn rows(&self) -> u64 {
        self.survey.rows
    }

    /// The column with that very `name`; or else in another letter case; or else with other spaces
    /// and punctuation, since exporters write `mean radius` as `mean_radius`.
    ///
    /// # Errors
    ///
    /// If two columns match equally well.
    pub fn column(&self, name: &str) -> Result<Option<usize>, Error> {
        self.survey.header.column(name)
    }

    /// The column of file names: the one that is `given`, or else the first of [`FILE_COLUMNS`].
    ///
    /// # Errors
    ///
    /// Unless there is exactly one of that name.
    pub fn file_column(&self, given: Option<&str>) -> Result<usize, Error> {
        if let Some(name) = given {
            return self
                .column(name)?
                .ok_or_else(|| self.lacks(vec![name.into()]));
        }
        let mut found = FILE_COLUMNS.iter().map(|name| self.column(name));
        found
            .find_map(Result::transpose)
            .unwrap_or(Err(Error::NoFileColumn))
    }

    /// The error that says that it has no columns of these `names`.
    pub fn lacks(&self, names: Vec<String>) -> Error {
        let header = &self.survey.header;
        Error::MissingColumns {
            names,
            header: header.names.clone(),
            line: header.line,
        }
    }
}

impl Iterator for Table {
    type Item = Result<Record, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        let header = &self.survey.header;
        let line = self
            .lines
            .find(|line| line.as_ref().map_or(true, |line| header.is_row(line)))?;
        self.rows_read += 1;
        Some(line.map(|line| Record::new(self.rows_read, line, self.survey.clone())))
    }
}
