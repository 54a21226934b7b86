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
    /// Where commas do not part the cells, they may be decimal.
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
        let readings = [b',', b';', b'\t'].map(|delimiter| (delimiter, rows(text, delimiter)));
        let parted = |rows: &[Row]| rows.iter().filter(|row| row.cells.len() > 1).count();
        let best = readings.into_iter().max_by_key(|(_, rows)| parted(rows));
        let (delimiter, rows) = best.expect("there are three");
        // A title fills one cell.
        let mut rows = rows.into_iter().skip_while(|row| row.filled() < 2);
        let header = rows
            .next()
            .context("it needs a header, with a column of file names and one of answers")?;
        Ok(Self {
            name,
            header: header.cells,
            rows: rows.filter(|row| row.filled() > 0).collect(),
            has_decimal_comma: delimiter != b',',
        })
    }

    /// The column with the first of `names` that any has, in any letter case.
    pub(super) fn column(&self, names: &[impl AsRef<str>]) -> Option<usize> {
        let named = |name: &str| {
            let exact = self.header.iter().position(|own| own == name);
            exact.or_else(|| {
                self.header
                    .iter()
                    .position(|own| own.to_lowercase() == name.to_lowercase())
            })
        };
        names.iter().find_map(|name| named(name.as_ref()))
    }

    /// Truth values count as 1 and 0.
    pub(super) fn number(&self, row: &Row, column: usize) -> Result<f64> {
        let cell = row.cell(column).to_lowercase();
        let number = match &*cell {
            "true" | "yes" => Some(1.0),
            "false" | "no" => Some(0.0),
            _ if self.has_decimal_comma => cell.replace(',', ".").parse().ok(),
            _ => cell.parse().ok(),
        };
        let number = number.filter(|number: &f64| number.is_finite());
        number.ok_or_else(|| self.fault(row, column, "is not a number"))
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
