//! A CSV file, as spreadsheets and data frames save it.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use onn_console::{name_of, printable};

const MAX_BYTES: u64 = 1 << 28;

pub(in crate::cli) struct Table {
    /// The file's name, safe to print.
    pub(super) name: String,
    pub(super) header: Vec<String>,
    pub(super) rows: Vec<Row>,
    /// Whether some number can only have a decimal point, and whether some can only have a decimal comma.
    has_decimal_point: bool,
    has_decimal_comma: bool,
}

pub(super) struct Row {
    line: u64,
    /// Trimmed.
    cells: Vec<String>,
}

impl Row {
    pub(super) fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }

    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }
}

impl Table {
    pub(in crate::cli) fn read(path: &Path) -> Result<Self> {
        let name = printable(name_of(path));
        let read = || {
            let mut bytes = Vec::new();
            File::open(path)?
                .take(MAX_BYTES + 1)
                .read_to_end(&mut bytes)?;
            ensure!(
                bytes.len() as u64 <= MAX_BYTES,
                "it is over {} MiB",
                MAX_BYTES >> 20
            );
            let (text, _, is_damaged) = encoding_rs::UTF_8.decode(&bytes);
            ensure!(
                !is_damaged,
                "it is not text in UTF-8 or UTF-16; save it as \"CSV UTF-8\""
            );
            Self::parse(name.clone(), &text)
        };
        read().with_context(|| name.clone())
    }

    pub(super) fn parse(name: String, text: &str) -> Result<Self> {
        // The right delimiter parts the most rows. Of equals, the comma may be only a decimal one.
        let readings = [b',', b';', b'\t'].map(|delimiter| rows(text, delimiter));
        let parted = |rows: &Vec<Row>| rows.iter().filter(|row| row.cells.len() > 1).count();
        let rows = readings
            .into_iter()
            .max_by_key(parted)
            .expect("there are three");
        // A title fills only the first cell, which the header of a data frame's index leaves empty.
        let is_title = |row: &Row| row.filled() == usize::from(!row.cell(0).is_empty());
        let mut rows = rows.into_iter().skip_while(is_title);
        let header = rows
            .next()
            .context("it needs a header, with a column of file names and one of answers")?;
        let rows: Vec<Row> = rows.filter(|row| row.filled() > 0).collect();
        let has_decimal = |mark: char| {
            let is_decimal = |cell: &String| {
                cell.contains(mark) && !could_be_thousands(cell) && decimal(cell).is_some()
            };
            rows.iter().flat_map(|row| &row.cells).any(is_decimal)
        };
        Ok(Self {
            name,
            header: header.cells,
            has_decimal_point: has_decimal('.'),
            has_decimal_comma: has_decimal(','),
            rows,
        })
    }

    /// The column with the first of `names` that any has, in any letter case.
    pub(super) fn column(&self, names: &[impl AsRef<str>]) -> Option<usize> {
        names
            .iter()
            .find_map(|name| find_name(&self.header, name.as_ref()))
    }

    /// Truth values count as 1 and 0.
    pub(super) fn number(&self, row: &Row, column: usize) -> Result<f64> {
        let cell = row.cell(column).to_lowercase();
        let is_decimal_mark = if cell.contains(',') {
            self.has_decimal_comma && !self.has_decimal_point
        } else {
            self.has_decimal_point || !self.has_decimal_comma
        };
        match &*cell {
            "true" | "yes" => Ok(1.0),
            "false" | "no" => Ok(0.0),
            _ if could_be_thousands(&cell) && !is_decimal_mark => Err(self.fault(
                row,
                column,
                "could be in thousands; save numbers with a decimal point and no other separator",
            )),
            _ => decimal(&cell).ok_or_else(|| self.fault(row, column, "is not a number")),
        }
    }

    pub(super) fn fault(&self, row: &Row, column: usize, fault: &str) -> anyhow::Error {
        anyhow!(
            "{}, line {}, column {:?}: {:?} {fault}",
            self.name,
            row.line,
            self.header[column],
            row.cell(column)
        )
    }
}

/// The place of `name` among `names`: as it is written, or else in another letter case.
pub(super) fn find_name(names: &[String], name: &str) -> Option<usize> {
    names.iter().position(|own| own == name).or_else(|| {
        let name = name.to_lowercase();
        names.iter().position(|own| own.to_lowercase() == name)
    })
}

/// With a decimal point or a decimal comma.
fn decimal(cell: &str) -> Option<f64> {
    let number = cell.replace(',', ".").parse().ok();
    number.filter(|number: &f64| number.is_finite())
}

/// Such as 1,939 or 12.500.
fn could_be_thousands(cell: &str) -> bool {
    let parts = cell.trim_start_matches('-').split_once(['.', ',']);
    parts.is_some_and(|(high, low)| {
        let is_group = low.len() == 3 && low.bytes().all(|byte| byte.is_ascii_digit());
        is_group
            && high
                .parse()
                .is_ok_and(|high: u16| (1..1000).contains(&high))
    })
}

fn rows(text: &str, delimiter: u8) -> Vec<Row> {
    let reader = csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .trim(csv::Trim::All)
        .from_reader(text.as_bytes());
    let row = |record: csv::StringRecord| Row {
        line: record.position().map_or(0, csv::Position::line),
        cells: record.iter().map(String::from).collect(),
    };
    // Text in memory, in rows of any length, gives no error.
    reader.into_records().flatten().map(row).collect()
}
