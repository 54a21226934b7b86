//! Which character parts the cells of a text.

use std::io::Read;

use super::Error;
use super::header::Header;
use super::line::{self, Line};
use super::source::Source;
use super::text::{self, DECLARATION, Quotes, UNDELIMITED};

/// Of two that do equally well the later wins, since a comma may be only a decimal one.
const DELIMITERS: [u8; 4] = *b"|,;\t";
/// Bytes that are searched for a sign that the file is not text.
const OPENING_BYTES: u64 = 512;

/// The delimiter that the file declares, or else the one that parts the most lines alike. There is
/// none if the first line is just the heading of the table's `prose`.
pub(super) fn find(source: &Source, prose: Option<&str>) -> Result<u8, Error> {
    let mut start = Vec::new();
    text::decode(source)?
        .take(OPENING_BYTES)
        .read_to_end(&mut start)?;
    // A database may leave one zero byte in a text. Images, and UTF-16 with no mark, have many.
    if start.iter().filter(|&&byte| byte == 0).count() > 1 {
        return Err(Error::UnknownFormat);
    }
    if let Some(delimiter) = declared(&start) {
        return Ok(delimiter);
    }
    if let Some(heading) = prose {
        let first = text::lines(source, UNDELIMITED, Quotes::Enclose)?.next();
        if first
            .is_some_and(|line| line.is_ok_and(|line| Header::alone(&[line], heading).is_some()))
        {
            return Ok(UNDELIMITED);
        }
    }
    let mut best = (1, UNDELIMITED);
    for delimiter in DELIMITERS {
        let opening = |quotes| line::opening(text::lines(source, delimiter, quotes)?);
        let lines = match opening(Quotes::Enclose) {
            // A stray quote must not make the right delimiter lose, or it would never be reported.
            Err(Error::OpenQuote(_)) => opening(Quotes::AreText)?,
            lines => lines?,
        };
        if lines.is_empty() {
            return Err(Error::Empty);
        }
        let alike = parted_alike(&lines);
        if alike >= best.0 && !parts_only_numbers(&lines) {
            best = (alike, delimiter);
        }
    }
    Ok(best.1)
}

fn declared(start: &[u8]) -> Option<u8> {
    let start = start.strip_prefix(b"\"").unwrap_or(start);
    match *start.strip_prefix(DECLARATION.as_bytes())? {
        [delimiter, b'\r' | b'\n' | b'"', ..] if delimiter.is_ascii() => Some(delimiter),
        _ => None,
    }
}

/// The most lines that have the same number of cells, and more than one.
fn parted_alike(lines: &[Line]) -> usize {
    let alike = |line: &Line| {
        lines
            .iter()
            .filter(|other| other.len() == line.len())
            .count()
    };
    let parted = lines.iter().filter(|line| line.len() > 1);
    parted.map(alike).max().unwrap_or(0)
}

/// As commas do to one column of decimals under its heading.
fn parts_only_numbers(lines: &[Line]) -> bool {
    lines[0].len() == 1
        && lines.iter().all(|line| line.len() <= 2)
        && matches!(Header::find(lines), Err(Error::NoHeader(_)))
}
