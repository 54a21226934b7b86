//! The line that names a table's columns.

use super::heading::{Heading, LIKENESSES};
use super::line::Line;
use super::{Error, number};

#[derive(Debug)]
pub(super) struct Header {
    pub line: u64,
    pub names: Vec<String>,
    headings: Vec<Heading>,
    /// Whether a row could be the same, as it could if the header is one word or only numbers.
    could_be_row: bool,
}

impl Header {
    /// Among the first `lines` of a file. Those above it are titles.
    pub fn find(lines: &[Line]) -> Result<Self, Error> {
        let mut widths: Vec<_> = lines.iter().map(width).filter(|&cells| cells > 1).collect();
        widths.sort_unstable();
        let place = match widths.get(widths.len().saturating_sub(1) / 2) {
            Some(&usual) => below_titles(lines, usual),
            None => in_one_column(lines),
        };
        Self::new(lines.get(place).ok_or(Error::Empty)?)
    }

    /// The first of `lines` that is nothing but the `heading`, with at most a title above it.
    pub fn alone(lines: &[Line], heading: &str) -> Option<Self> {
        // Other punctuation would take `te,xt` for it too.
        let is_heading = |line: &&Line| {
            line.len() == 1 && line.text(0).to_lowercase() == heading.trim().to_lowercase()
        };
        Self::new(lines.iter().take(2).find(is_heading)?).ok()
    }

    fn new(line: &Line) -> Result<Self, Error> {
        // A data frame without names numbers its columns.
        let is_numbered = line.len() > 1
            && line
                .filled()
                .zip(0..)
                .all(|(name, index)| name == index.to_string());
        if line.filled().all(number::is_number) && !is_numbered {
            return Err(Error::NoHeader(line.number));
        }
        let names: Vec<String> = line.texts().map(String::from).collect();
        Ok(Self {
            line: line.number,
            could_be_row: is_numbered || line.filled().count() == 1,
            headings: line.texts().map(Heading::new).collect(),
            names,
        })
    }

    /// Whether `line` is a row: below the header, and neither a rule nor the header again.
    pub fn is_row(&self, line: &Line) -> bool {
        let is_repeated = self
            .names
            .iter()
            .zip(0..)
            .all(|(name, column)| name == line.text(column));
        // A tree would answer a rule of dashes as a row of missing values. One dash alone is such a value.
        let is_rule =
            self.names.len() > 1 && line.filled().flat_map(str::bytes).all(|byte| byte == b'-');
        line.number > self.line && !is_rule && (self.could_be_row || !is_repeated)
    }

    pub fn column(&self, name: &str) -> Result<Option<usize>, Error> {
        let wanted = Heading::new(name.trim());
        for is_like in LIKENESSES {
            let mut found = (0..self.names.len()).filter(|&column| {
                !self.names[column].is_empty() && is_like(&self.headings[column], &wanted)
            });
            match (found.next(), found.next()) {
                (Some(first), Some(second)) => {
                    return Err(Error::RepeatedColumn {
                        name: name.into(),
                        first,
                        second,
                    });
                }
                (Some(only), None) => return Ok(Some(only)),
                (None, _) => {}
            }
        }
        Ok(None)
    }
}

/// The filled cells, and the first, which the heading of a data frame's index leaves empty.
fn width(line: &Line) -> usize {
    line.texts().skip(1).filter(|text| !text.is_empty()).count() + 1
}

/// The first line that is over half as wide as is `usual`, unless the next is more like a header.
fn below_titles(lines: &[Line], usual: usize) -> usize {
    let is_wide = |line: &Line| width(line) > 1 && 2 * width(line) > usual;
    let mut place = lines.iter().position(is_wide).unwrap_or(0);
    while let [line, next, _, ..] = &lines[place..]
        && (width(next) > width(line) || line.text(0).ends_with(':'))
        && !next.filled().any(number::is_number)
    {
        place += 1;
    }
    place
}

/// The first line, unless it is a title: an empty line and a heading follow it, and then numbers.
fn in_one_column(lines: &[Line]) -> usize {
    let is_value = |line: &Line| {
        line.filled()
            .all(|text| number::is_number(text) || crate::row::is_missing(text))
    };
    match lines.iter().position(is_value) {
        Some(first @ 2..) if lines[first - 1].number > lines[first - 2].number + 1 => first - 1,
        _ => 0,
    }
}
