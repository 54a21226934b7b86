//! One sheet of an `.xlsx` workbook, a row at a time.

use std::io::BufReader;
use std::panic::{self, AssertUnwindSafe};
use std::sync::mpsc::{self, SyncSender};
use std::thread;

use calamine::{
    CellErrorType, DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx,
    XlsxFormulaMetadata,
};

use super::line::{Form, Line, Lines};
use super::source::{Bytes, Source};
use super::{Error, Fault, MAX_CELLS, MAX_ROW_BYTES, MAX_SHEET_CELLS};

/// Rows that wait to be taken.
const ROWS_AHEAD: usize = 32;

type Workbook = Xlsx<BufReader<Box<dyn Bytes>>>;

/// The name of the sheet that is `wanted`, or else of the only one that is shown and has data.
pub(super) fn choose_sheet(source: &Source, wanted: Option<&str>) -> Result<String, Error> {
    caught(|| {
        let mut workbook = open(source)?;
        let mut names = Vec::new();
        for sheet in workbook.sheets_metadata().to_vec() {
            // Names of sheets differ by more than their letter case.
            if wanted.is_some_and(|wanted| wanted.to_lowercase() == sheet.name.to_lowercase()) {
                return Ok(sheet.name);
            }
            if sheet.typ == SheetType::WorkSheet
                && sheet.visible == SheetVisible::Visible
                && has_data(&mut workbook, &sheet.name)?
            {
                names.push(sheet.name);
            }
        }
        match (wanted, names.len()) {
            (_, 0) => Err(Error::Empty),
            (None, 1) => Ok(names.remove(0)),
            (None, _) => Err(Error::SeveralSheets(names)),
            (Some(wanted), _) => Err(Error::NoSuchSheet(wanted.into(), names)),
        }
    })
}

/// The reader of cells borrows its workbook, so both live on a thread, which ends with the lines.
pub(super) fn lines(source: &Source, sheet: &str) -> Result<Lines, Error> {
    let (sender, receiver) = mpsc::sync_channel(ROWS_AHEAD);
    let source = source.clone();
    let sheet = sheet.to_owned();
    thread::Builder::new().spawn(move || {
        if let Err(error) = caught(|| send_lines(&source, &sheet, &sender)) {
            _ = sender.send(Err(error));
        }
    })?;
    Ok(Box::new(receiver.into_iter()))
}

fn open(source: &Source) -> Result<Workbook, Error> {
    Xlsx::new(BufReader::new(source.bytes()?)).map_err(Error::damaged)
}

/// A fault in the parser must refuse one file, and neither end the program nor cut the table short.
fn caught<T>(read: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    panic::catch_unwind(AssertUnwindSafe(read))
        .unwrap_or_else(|_| Err(Error::damaged("its reader failed")))
}

fn has_data(workbook: &mut Workbook, sheet: &str) -> Result<bool, Error> {
    let mut cells = workbook
        .worksheet_cells_reader(sheet)
        .map_err(Error::damaged)?;
    while let Some(cell) = cells.next_cell().map_err(Error::damaged)? {
        if !content(cell.get_value(), None).0.trim().is_empty() {
            return Ok(true);
        }
    }
    Ok(false)
}

fn send_lines(
    source: &Source,
    sheet: &str,
    sender: &SyncSender<Result<Line, Error>>,
) -> Result<(), Error> {
    let mut workbook = open(source)?;
    let mut cells = workbook
        .worksheet_cells_reader(sheet)
        .map_err(Error::damaged)?;
    // False once no one reads the lines.
    let send = |line: Line| line.is_blank() || sender.send(Ok(line)).is_ok();
    let mut line = Line::new(1);
    let mut cells_sent = 0;
    while let Some(cell) = cells
        .next_cell_with_formula_metadata()
        .map_err(Error::damaged)?
    {
        let (text, form) = content(&cell.value, cell.formula.as_ref());
        if text.is_empty() {
            continue;
        }
        let number = u64::from(cell.pos.0) + 1;
        let column = cell.pos.1 as usize;
        if (number, column) < (line.number, line.len()) {
            return Err(Error::damaged("its cells are out of order"));
        }
        if number > line.number {
            cells_sent += line.len() as u64;
            if cells_sent > MAX_SHEET_CELLS {
                return Err(Error::WorkbookTooLarge);
            }
            let finished = std::mem::replace(&mut line, Line::new(number));
            if !send(finished) {
                return Ok(());
            }
        }
        if column >= MAX_CELLS || line.bytes() + text.len() > MAX_ROW_BYTES {
            return Err(Error::RowTooLong(number));
        }
        while line.len() < column {
            line.push("", Form::Text);
        }
        line.push(&text, form);
    }
    send(line);
    Ok(())
}

/// A number's text is the shortest that gives the same float again.
fn content(value: &DataRef, formula: Option<&XlsxFormulaMetadata>) -> (String, Form) {
    match value {
        DataRef::Int(number) => (number.to_string(), Form::Number),
        DataRef::Float(number) => (number.to_string(), Form::Number),
        DataRef::String(text) => (text.clone(), Form::Text),
        DataRef::SharedString(text) => ((*text).into(), Form::Text),
        DataRef::Bool(true) => ("TRUE".into(), Form::Text),
        DataRef::Bool(false) => ("FALSE".into(), Form::Text),
        DataRef::DateTime(time) => (date(time), Form::Faulty(Fault::Date)),
        DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            (text.clone(), Form::Faulty(Fault::Date))
        }
        // It is how a spreadsheet says that a value is missing.
        DataRef::Error(CellErrorType::NA) => ("#N/A".into(), Form::Text),
        DataRef::Error(error) => (error.to_string(), Form::Faulty(Fault::Error)),
        DataRef::Empty => match formula {
            Some(XlsxFormulaMetadata::Normal { formula }) => {
                (format!("={formula}"), Form::Faulty(Fault::Formula))
            }
            Some(_) => ("=…".into(), Form::Faulty(Fault::Formula)),
            None => (String::new(), Form::Text),
        },
    }
}

fn date(time: &ExcelDateTime) -> String {
    // From the first day that a spreadsheet can show, to the end of the year 9999.
    const DAYS: std::ops::Range<f64> = 1.0..2_958_466.0;
    if time.is_duration() || !DAYS.contains(&time.as_f64()) {
        return format!("{} days", time.as_f64());
    }
    match time.to_ymd_hms_milli() {
        (year, month, day, 0, 0, 0, _) => format!("{year}-{month:02}-{day:02}"),
        (year, month, day, hour, minute, second, _) => {
            format!("{year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}")
        }
    }
}
