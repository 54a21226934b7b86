//! Running a model in the clear, and measuring it against what its owner knows.

mod answers;
mod compare;
mod evaluate;
mod expected;
mod matching;
mod quality;
mod table;
mod target;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use onn_console::note;
use onn_encoding::sample::{self, Origin, Pending, Sample};
use onn_encoding::table::Cell;
use onn_model::{Model, Quality, Report, Truth};
use onn_tokenizer::Tokenizer;
use rayon::prelude::*;

pub(super) use self::evaluate::Evaluate;
pub(super) use self::quality::Measures;
pub(super) use self::table::Table;

/// What each thread takes at a time: many rows, but few scans, since each may hold many frames.
const ROWS_AT_ONCE: usize = 256;
const SCANS_AT_ONCE: usize = 4;

/// The real logits for one sample.
struct Evaluated {
    origin: Origin,
    logits: Vec<f64>,
    target: Vec<Cell>,
}

/// What a summary needs of a run.
struct Run<'a> {
    options: &'a sample::Options,
    /// The samples that were answered.
    results: Vec<Evaluated>,
    /// The rows of the longest table, whether they were answered or not.
    rows: u64,
}

/// A sample's sums, or why it has none.
struct Outcome {
    origin: Origin,
    sums: Result<Vec<i32>>,
    target: Vec<Cell>,
}

impl<'a> Run<'a> {
    fn new(options: &'a sample::Options) -> Self {
        Self {
            options,
            results: Vec::new(),
            rows: 0,
        }
    }

    fn add(&mut self, model: &Model, outcome: Outcome) {
        self.rows = self.rows.max(outcome.origin.row.unwrap_or(0));
        if let Ok(sums) = outcome.sums {
            self.results.push(Evaluated {
                origin: outcome.origin,
                logits: model.plan().output.logits(&sums),
                target: outcome.target,
            });
        }
    }

    /// Against a `table` of the truth, or the target columns, or folders that are named after classes.
    fn quality(&self, model: &Model, table: Option<&Table>) -> Result<Option<Quality>> {
        let task = &model.plan().output.task;
        let truths: Vec<Option<Truth>> = if let Some(table) = table {
            let found = expected::in_table(table, expected::Purpose::Truth, task, self)?;
            note(&found.source);
            (found.rows.into_iter().map(|row| Some(row?.truth))).collect()
        } else if self.options.target.is_empty() {
            let files = self.results.iter().map(|result| &*result.origin.file);
            let truths = expected::in_folders(task, files).unwrap_or_default();
            truths.into_iter().map(Some).collect()
        } else {
            target::truths(task, self)?
        };
        let samples: Vec<_> = (self.results.iter().zip(truths))
            .filter_map(|(result, truth)| Some((result.logits.clone(), truth?)))
            .collect();
        Ok(Quality::measure(task, &samples))
    }
}

/// The `options`, with what the `model` needs to read texts.
fn reading(
    model: &Model,
    tokenizer: Option<Arc<Tokenizer>>,
    mut options: sample::Options,
) -> sample::Options {
    options.tokenizer = tokenizer.map(|tokenizer| tokenizer as _);
    options.fitting.new_tokens = model.plan().output.task.is_next_token.into();
    options
}

/// Calls `visit` with each sample of `files` in order, and holds only a few at a time.
fn run_in_the_clear(
    model: &Model,
    files: &[PathBuf],
    options: &sample::Options,
    mut visit: impl FnMut(Outcome) -> Result<()>,
) -> Result<()> {
    let inputs = &model.plan().inputs;
    let evaluate = |sample: Sample| Outcome {
        origin: sample.origin,
        target: sample.target,
        sums: (sample.content.map_err(Into::into)).and_then(|content| match content.misfit {
            Some(misfit) => Err(misfit.into()),
            None => Ok(model.evaluate(&content.values)),
        }),
    };
    let mut pending = (files.iter())
        .flat_map(|file| sample::open(file, inputs, options).pending())
        .peekable();
    let is_only_row = inputs.len() == 1 && sample::reads_tables(inputs);
    let each = if is_only_row {
        ROWS_AT_ONCE
    } else {
        SCANS_AT_ONCE
    };
    while pending.peek().is_some() {
        let batch: Vec<_> = (pending.by_ref().take(each * rayon::current_num_threads())).collect();
        let samples = batch.into_par_iter().flat_map(Pending::finish);
        let outcomes: Vec<_> = samples.map(evaluate).collect();
        outcomes.into_iter().try_for_each(&mut visit)?;
    }
    Ok(())
}

/// `model`, whose report gains its quality on the calibration `files` if their truth is known: from
/// a `table`, from the target columns that `options` name, or from the names of the files' folders.
pub(super) fn with_quality(
    model: Model,
    files: &[PathBuf],
    options: &sample::Options,
    table: Option<&Table>,
) -> Result<Model> {
    let plan = model.plan();
    let is_by_folder = !sample::reads_tables(&plan.inputs)
        && expected::in_folders(&plan.output.task, files.iter().map(PathBuf::as_path)).is_some();
    let has_truth = table.is_some() || !options.target.is_empty() || is_by_folder;
    let is_measured = has_truth && !plan.output.task.is_next_token;
    let Some(report) = model.report().filter(|_| is_measured) else {
        return Ok(model);
    };
    let mut options = options.clone();
    options.fitting.truncate = true;
    let options = &reading(&model, super::tokenizer_of(&model)?, options);
    let mut run = Run::new(options);
    // The compiler has already counted the samples that it could not use.
    run_in_the_clear(&model, files, options, |outcome| {
        run.add(&model, outcome);
        Ok(())
    })?;
    let quality = match run.quality(&model, table) {
        // --target also says which column is no input, so it need not have been meant for this.
        Err(error) if table.is_none() => {
            note(format_args!("the quality is not measured: {error:#}"));
            None
        }
        quality => quality?,
    };
    let report = Report {
        quality,
        ..report.clone()
    };
    Ok(model.with_report(report)?)
}
