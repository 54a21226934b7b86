//! Delimited text (RFC 4180), with any line endings.
//!
//! The parser is fed one line at a time. That gives each row its true line number, and shows when a
//! quote runs on into the next line.

use std::io::{self, BufRead, BufReader, Read};

use csv_core::ReadRecordResult;

use super::line::{Form, Line, Lines};
use super::source::Source;
use super::{Error, Fault, MAX_CELLS, MAX_ROW_BYTES};

/// The delimiter of a table with one column. UTF-8 never has this byte.
pub(super) const UNDELIMITED: u8 = 0xff;
/// Opens a first line that names the delimiter, such as `sep=;`, which Excel obeys.
pub(super) const DECLARATION: &str = "sep=";

/// What a quote at the start of a cell does.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Quotes {
    Enclose,
    AreText,
}

pub(super) fn lines(source: &Source, delimiter: u8, quotes: Quotes) -> Result<Lines, Error> {
    let mut parser = Parser {
        text: decode(source)?,
        csv: csv_core::ReaderBuilder::new()
            .delimiter(delimiter)
            .quoting(quotes == Quotes::Enclose)
            .build(),
        delimiter,
        lines_read: 0,
        raw: Vec::new(),
        cells: Vec::new(),
        ends: Vec::new(),
    };
    let mut has_failed = false;
    let lines = std::iter::from_fn(move || {
        if has_failed {
            return None;
        }
        let line = parser.next().transpose()?;
        has_failed = line.is_err();
        Some(line)
    });
    let is_skipped = |line: &Line| {
        line.is_blank() || (line.number == 1 && line.text(0).starts_with(DECLARATION))
    };
    Ok(Box::new(
        lines.filter(move |line| !line.as_ref().is_ok_and(is_skipped)),
    ))
}

/// As UTF-8.
pub(super) fn decode(source: &Source) -> io::Result<BufReader<Box<dyn Read + Send>>> {
    let decoded = crate::unicode::decoded(source.bytes()?);
    Ok(BufReader::new(Box::new(decoded)))
}

struct Parser {
    text: BufReader<Box<dyn Read + Send>>,
    csv: csv_core::Reader,
    delimiter: u8,
    lines_read: u64,
    /// The row's lines as they are written, each ended by a line feed.
    raw: Vec<u8>,
    cells: Vec<u8>,
    ends: Vec<usize>,
}

impl Parser {
    fn next(&mut self) -> Result<Option<Line>, Error> {
        self.raw.clear();
        let number = self.lines_read + 1;
        let mut written = 0;
        let mut count = 0;
        loop {
            let start = self.raw.len();
            let has_more = self.read_line()?;
            let is_too_long = self.raw.len() > MAX_ROW_BYTES;
            if start > 0 {
                // Only an open quote carries a row on to another line.
                if !has_more || is_too_long {
                    return Err(Error::OpenQuote(number));
                }
            } else if !has_more {
                return Ok(None);
            } else if is_too_long {
                return Err(Error::RowTooLong(number));
            } else if self.raw == b"\n" {
                return Ok(Some(Line::new(number)));
            }
            // No byte gives more than one byte or one cell.
            self.cells.resize(self.raw.len() + 1, 0);
            self.ends.resize((self.raw.len() + 1).min(MAX_CELLS), 0);
            let (result, _, bytes, ends) = self.csv.read_record(
                &self.raw[start..],
                &mut self.cells[written..],
                &mut self.ends[count..],
            );
            written += bytes;
            count += ends;
            match result {
                ReadRecordResult::InputEmpty => {}
                ReadRecordResult::Record if start > 0 && self.hides_rows(count) => {
                    return Err(Error::OpenQuote(number));
                }
                ReadRecordResult::Record => return Ok(Some(self.line(number, count))),
                _ => return Err(Error::RowTooLong(number)),
            }
        }
    }

    /// Adds a line to `raw`, or enough of one to be too long. It is false at the end of the file.
    fn read_line(&mut self) -> io::Result<bool> {
        let start = self.raw.len();
        while self.raw.len() <= MAX_ROW_BYTES {
            let buffer = self.text.fill_buf()?;
            if buffer.is_empty() && self.raw.len() == start {
                return Ok(false);
            }
            let end = buffer.iter().position(|byte| matches!(byte, b'\n' | b'\r'));
            let length = end.unwrap_or(buffer.len());
            self.raw.extend_from_slice(&buffer[..length]);
            self.text.consume(length);
            if end.is_some() || length == 0 {
                break;
            }
        }
        for ending in *b"\r\n" {
            if self.text.fill_buf()?.first() == Some(&ending) {
                self.text.consume(1);
            }
        }
        self.raw.push(b'\n');
        self.lines_read += 1;
        Ok(true)
    }

    /// Whether a row of several lines comes from a stray quote, and not from a cell with line breaks:
    /// the quote that ends it lies within a cell, or each line has as many `cells` as the whole.
    fn hides_rows(&self, cells: usize) -> bool {
        let lines = || {
            self.raw
                .split(|&byte| byte == b'\n')
                .filter(|line| !line.is_empty())
        };
        let ends_within_cell =
            |line| after_closing_quote(line).is_some_and(|next| next != self.delimiter);
        let mut counts =
            lines().map(|line| line.iter().filter(|&&byte| byte == self.delimiter).count());
        lines().skip(1).any(ends_within_cell)
            || (cells > 2 && counts.all(|count| count + 1 == cells))
    }

    fn line(&self, number: u64, count: usize) -> Line {
        let mut line = Line::new(number);
        let mut start = 0;
        for &end in &self.ends[..count] {
            let text = String::from_utf8_lossy(&self.cells[start..end]);
            if text.contains(char::REPLACEMENT_CHARACTER) {
                line.push(&text, Form::Faulty(Fault::NotText));
            } else {
                line.push(unquoted(&text), Form::Text);
            }
            start = end;
        }
        line
    }
}

/// People type a space after a comma, and the parser then takes the quotes for part of the cell.
fn unquoted(cell: &str) -> &str {
    let inner = || {
        cell.strip_prefix(' ')?
            .trim()
            .strip_prefix('"')?
            .strip_suffix('"')
    };
    inner().unwrap_or(cell)
}

/// The next byte but spaces, in a line that starts within quotes, where two quotes stand for one.
fn after_closing_quote(mut line: &[u8]) -> Option<u8> {
    loop {
        line = match *line {
            [b'"', b'"', ..] => &line[2..],
            [b'"', ref rest @ ..] => return rest.iter().copied().find(|&next| next != b' '),
            [_, ..] => &line[1..],
            [] => return None,
        };
    }
}
