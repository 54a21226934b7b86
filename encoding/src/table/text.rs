//! Delimited text (RFC 4180), with any line endings.
//!
//! The parser is fed one line at a time. That gives each row its true line number, and shows when a
//! quote runs on into the next line.

use std::io::{self, BufRead, BufReader, Read};

use csv_core::ReadRecordResult;
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::line::{Form, Line, Lines};
use super::source::Source;
use super::{Error, Fault, MAX_CELLS, MAX_ROW_BYTES};

/// The delimiter of a table with one column. UTF-8 never has this byte.
pub(super) const UNDELIMITED: u8 = 0xff;

pub(super) fn lines(source: &Source, delimiter: u8) -> Result<Lines, Error> {
    let mut parser = Parser {
        text: decode(source)?,
        csv: csv_core::ReaderBuilder::new().delimiter(delimiter).build(),
        delimiter,
        lines_read: 0,
        raw: Vec::new(),
        cells: vec![0; MAX_ROW_BYTES + 1],
        ends: vec![0; MAX_CELLS],
    };
    let mut has_failed = false;
    let lines = std::iter::from_fn(move || {
        let line = (!has_failed).then(|| parser.next().transpose())??;
        has_failed = line.is_err();
        Some(line)
    });
    Ok(Box::new(
        lines.filter(|line| !line.as_ref().is_ok_and(Line::is_blank)),
    ))
}

/// As UTF-8. Bytes that are no text become replacement characters.
pub(super) fn decode(source: &Source) -> io::Result<BufReader<Box<dyn Read + Send>>> {
    let decoded = DecodeReaderBytesBuilder::new()
        .encoding(Some(encoding_rs::UTF_8))
        .bom_override(true)
        .build(source.bytes()?);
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
        let (mut written, mut count) = (0, 0);
        loop {
            let start = self.raw.len();
            let has_more = self.read_line()?;
            let is_too_long = self.raw.len() > MAX_ROW_BYTES;
            match (start, has_more, is_too_long) {
                (0, false, _) => return Ok(None),
                (0, _, true) => return Err(Error::RowTooLong(number)),
                (0, ..) if self.raw == b"\n" => return Ok(Some(Line::new(number))),
                (_, false, _) | (.., true) => return Err(Error::OpenQuote(number)),
                _ => {}
            }
            let (result, _, bytes, ends) = self.csv.read_record(
                &self.raw[start..],
                &mut self.cells[written..],
                &mut self.ends[count..],
            );
            written += bytes;
            count += ends;
            match result {
                ReadRecordResult::InputEmpty => {}
                ReadRecordResult::Record if start > 0 && self.hides_rows() => {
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
    /// a quote is left over, or each line is parted like a row of its own.
    fn hides_rows(&self) -> bool {
        let count = |text: &[u8], wanted: u8| text.iter().filter(|&&byte| byte == wanted).count();
        let lines = self.raw.split(|&byte| byte == b'\n');
        let mut delimiters =
            (lines.filter(|line| !line.is_empty())).map(|line| count(line, self.delimiter));
        let first = delimiters.next().unwrap_or(0);
        count(&self.raw, b'"') % 2 == 1 || (first > 1 && delimiters.all(|other| other == first))
    }

    fn line(&self, number: u64, count: usize) -> Line {
        let mut line = Line::new(number);
        let mut start = 0;
        for &end in &self.ends[..count] {
            let text = String::from_utf8_lossy(&self.cells[start..end]);
            if text.contains(char::REPLACEMENT_CHARACTER) {
                line.push(&text, Form::Faulty(Fault::NotText));
            } else {
                line.push(&text, Form::Text);
            }
            start = end;
        }
        line
    }
}
