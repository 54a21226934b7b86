//! A table of answers, held in memory so that samples can look up their rows.

use std::path::Path;

use crate::{name_of, printable};
use anyhow::{Context, Result, anyhow};
use onn_encoding::table::{self, Cell, Fault};

/// A table of answers.
pub struct Table {
    pub(super) rows: Vec<Row>,
    pub(super) names: Names,
    /// Whether a program made it with a row for each sample, so that no one needs to hear how it is read.
    pub(super) is_made: bool,
    /// At its end, and kept to find columns.
    reader: table::Table,
}

/// What messages call a table and its columns.
pub(super) struct Names {
    /// Safe to print.
    pub(super) file: String,
    pub(super) columns: Vec<String>,
}

pub(super) struct Row {
    pub(super) line: u64,
    /// One for each column.
    pub(super) cells: Vec<Cell>,
}

impl Row {
    pub(super) fn text(&self, column: usize) -> &str {
        &self.cells[column].text
    }
}

impl Table {
    /// The name of its file, which is safe to print.
    pub fn name(&self) -> &str {
        &self.names.file
    }

    /// Reads all of a file.
    ///
    /// # Errors
    ///
    /// If it cannot be read as a table, or a row's cells do not lie under their headings.
    pub fn read(path: &Path) -> Result<Self> {
        Self::load(table::Table::open(path).with_context(|| printable(name_of(path)))?)
    }

    /// From the `bytes` of a CSV file that a program has made, with a row for each sample.
    ///
    /// # Errors
    ///
    /// As [`Table::read`].
    pub fn made(name: &Path, bytes: &[u8]) -> Result<Self> {
        let reader = table::Table::read(name, bytes).with_context(|| printable(name_of(name)))?;
        Ok(Self {
            is_made: true,
            ..Self::load(reader)?
        })
    }

    pub(super) fn load(mut reader: table::Table) -> Result<Self> {
        let names = Names {
            file: printable(name_of(reader.name())),
            columns: reader.header().into(),
        };
        let mut rows = Vec::new();
        for record in &mut reader {
            let record = record.with_context(|| names.file.clone())?;
            let line = record.line;
            record
                .check()
                .with_context(|| format!("{}, line {line}", names.file))?;
            let cells = (0..names.columns.len()).map(|column| record.cell(column));
            let cells = cells.collect();
            rows.push(Row { line, cells });
        }
        Ok(Self {
            rows,
            names,
            is_made: false,
            reader,
        })
    }

    /// The column with the first of `names` that any has.
    pub(super) fn column(&self, names: &[impl AsRef<str>]) -> Result<Option<usize>> {
        let mut found = names.iter().map(|name| self.reader.column(name.as_ref()));
        found
            .find_map(Result::transpose)
            .transpose()
            .with_context(|| self.names.file.clone())
    }
}

impl Names {
    pub(super) fn number(&self, row: &Row, column: usize) -> Result<f64> {
        let number = row.cells[column].number;
        number
            .and_then(|number| number.ok_or(Fault::NotANumber))
            .map_err(|fault| self.fault(row, column, &fault.to_string()))
    }

    pub(super) fn fault(&self, row: &Row, column: usize, fault: &str) -> anyhow::Error {
        anyhow!(
            "{}, line {}, column {:?}: {:?} {fault}",
            self.file,
            row.line,
            self.columns[column],
            row.text(column)
        )
    }
}
