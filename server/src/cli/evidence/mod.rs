//! Running a model in the clear, and measuring it against what its owner knows.

mod compare;
mod evaluate;
mod expected;
mod quality;
mod table;

use std::path::PathBuf;

use anyhow::{Context, Result};
use onn_console::note;
use onn_encoding::scan::{self, Origin, Sample};
use onn_model::{Model, Quality, Report};
use rayon::prelude::*;

pub(super) use self::evaluate::Evaluate;
pub(super) use self::quality::Measures;
pub(super) use self::table::Table;

/// The real logits for one sample.
struct Evaluated {
    origin: Origin,
    logits: Vec<f64>,
}

/// Calls `visit` with each sample of `files` in order, and its sums or why it has none.
fn run_in_the_clear(
    model: &Model,
    files: &[PathBuf],
    reading: scan::Options,
    mut visit: impl FnMut(Origin, Result<Vec<i32>>) -> Result<()>,
) -> Result<()> {
    let image = model
        .plan()
        .image()
        .context("the model does not read one scan")?;
    let evaluate = |Sample { origin, scan }| {
        let sums = scan.map_err(Into::into).and_then(|scan| match scan.misfit {
            Some(misfit) => Err(misfit.into()),
            None => Ok(model.evaluate(&scan.pixels)),
        });
        (origin, sums)
    };
    // A few at a time, since each may hold many frames.
    for files in files.chunks(4 * rayon::current_num_threads()) {
        let samples = files
            .par_iter()
            .flat_map(|file| scan::open(file, image, reading));
        for (origin, sums) in samples.map(evaluate).collect::<Vec<_>>() {
            visit(origin, sums)?;
        }
    }
    Ok(())
}

/// Measures `results` against a `table` of the truth, or else the names of their folders if those are classes.
fn quality(model: &Model, results: &[Evaluated], table: Option<&Table>) -> Result<Option<Quality>> {
    let task = &model.plan().output.task;
    let origins: Vec<_> = results.iter().map(|result| &result.origin).collect();
    let truths = match table {
        Some(table) => {
            let found = expected::in_table(table, expected::Purpose::Truth, task, &origins)?;
            note(&found.source);
            (found.rows.into_iter())
                .map(|row| row.map(|row| row.truth))
                .collect()
        }
        None => {
            let files = origins.iter().map(|origin| origin.file.as_path());
            let truths = expected::in_folders(task, files).unwrap_or_default();
            truths.into_iter().map(Some).collect::<Vec<_>>()
        }
    };
    let pairs = results.iter().zip(truths);
    let samples: Vec<_> = pairs
        .filter_map(|(result, truth)| Some((result.logits.clone(), truth?)))
        .collect();
    Ok(Quality::measure(task, &samples))
}

/// `model`, whose report gains its quality on the calibration `files` if their truth is known.
pub(super) fn with_quality(
    model: Model,
    files: &[PathBuf],
    table: Option<&Table>,
) -> Result<Model> {
    let output = &model.plan().output;
    let by_folder = expected::in_folders(&output.task, files.iter().map(PathBuf::as_path));
    let Some(report) = model
        .report()
        .filter(|_| table.is_some() || by_folder.is_some())
    else {
        return Ok(model);
    };
    let mut results = Vec::new();
    run_in_the_clear(&model, files, scan::Options::default(), |origin, sums| {
        // The compiler has already counted those that it could not use.
        if let Ok(sums) = sums {
            let logits = output.logits(&sums);
            results.push(Evaluated { origin, logits });
        }
        Ok(())
    })?;
    let report = Report {
        quality: quality(&model, &results, table)?,
        ..report.clone()
    };
    Ok(model.with_report(report)?)
}
