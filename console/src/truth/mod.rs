//! The right answers for some samples, or another program's, from a table or the names of folders.

mod answers;
mod expected;
mod matching;
mod table;
mod target;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use onn_encoding::sample::{self, Origin};
use onn_encoding::table::Cell;
use onn_model::{Plan, Task, Truth};

pub use self::answers::Expected;
pub use self::expected::{Found, Purpose, in_folders, in_table};
pub use self::table::Table;
use crate::note;

/// The options that say where the right answers are.
#[derive(clap::Args)]
pub struct TruthOptions {
    /// A table of the right answers, with a row for each sample
    #[arg(long, value_name = "FILE.csv")]
    truth: Option<PathBuf>,
    /// The input table's own column of the right answers; repeat it for several values or findings
    #[arg(long, value_name = "COLUMN", conflicts_with = "truth")]
    target: Vec<String>,
}

/// Where the right answers are. With neither, the names of folders may give them.
#[derive(Default)]
pub struct RightAnswers {
    /// One with a row for each sample.
    pub table: Option<Table>,
    /// The input table's own columns.
    pub target: Vec<String>,
}

/// The samples of a run that could be read.
pub struct Cases<'a> {
    options: &'a sample::Options,
    /// In their order.
    pub samples: Vec<Case>,
    /// The rows of the longest table, whether they could be read or not.
    rows: u64,
}

/// What names a sample, and what it says of its own truth.
pub struct Case {
    /// Where it comes from.
    pub origin: Origin,
    /// Its cells in the columns of `--target`.
    pub target: Vec<Cell>,
}

impl TruthOptions {
    /// Reads the table of `--truth`.
    ///
    /// # Errors
    ///
    /// As [`Table::read`].
    pub fn read(&self) -> Result<RightAnswers> {
        Ok(RightAnswers {
            table: self.truth.as_deref().map(Table::read).transpose()?,
            target: self.target.clone(),
        })
    }
}

impl RightAnswers {
    /// Whether either is given.
    pub fn is_given(&self) -> bool {
        self.table.is_some() || !self.target.is_empty()
    }

    /// The `options`, with the columns of `--target`.
    ///
    /// # Errors
    ///
    /// If there are such columns, and the model reads no tables.
    pub fn reading(&self, plan: &Plan, options: sample::Options) -> Result<sample::Options> {
        ensure!(
            sample::reads_tables(&plan.inputs) || plan.text().is_some() || self.target.is_empty(),
            "--target names a column of the input, and this model reads scans; use --truth"
        );
        Ok(sample::Options {
            target: self.target.clone(),
            ..options
        })
    }
}

impl<'a> Cases<'a> {
    /// None yet, of those that are read with these `options`.
    pub fn new(options: &'a sample::Options) -> Self {
        Self {
            options,
            samples: Vec::new(),
            rows: 0,
        }
    }

    /// Adds the next sample.
    pub fn add(&mut self, case: Case) {
        self.pass_over(&case.origin);
        self.samples.push(case);
    }

    /// Counts a sample that could not be read.
    pub fn pass_over(&mut self, origin: &Origin) {
        self.rows = self.rows.max(origin.row.unwrap_or(0));
    }

    /// That of each sample: from a `table`, or the target columns, or folders that are named after classes.
    ///
    /// # Errors
    ///
    /// If the table or the target columns do not suit the samples or the `task`.
    pub fn truths(&self, task: &Task, table: Option<&Table>) -> Result<Vec<Option<Truth>>> {
        if let Some(table) = table {
            let found = in_table(table, Purpose::Truth, task, self)?;
            if let Some(source) = &found.source {
                note(source);
            }
            Ok(found.rows.into_iter().map(|row| Some(row?.truth)).collect())
        } else if self.options.target.is_empty() {
            let files = self.samples.iter().map(|sample| &*sample.origin.file);
            let truths = in_folders(task, files).unwrap_or_default();
            Ok(truths.into_iter().map(Some).collect())
        } else {
            target::truths(task, self)
        }
    }
}
