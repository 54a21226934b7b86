//! Running a model in the clear, and measuring it against what its owner knows.

mod compare;
mod evaluate;
mod evaluation;
mod quality;

use std::path::PathBuf;

use anyhow::Result;
use onn_console::evidence::{for_each_sample, reading, usable};
use onn_console::note;
use onn_console::truth::{self, Case, Cases, Table};
use onn_encoding::sample::{self, Sample, Source};
use onn_model::{Model, Quality, Report};

pub use self::compare::Comparison;
pub(super) use self::evaluate::Evaluate;
pub use self::evaluation::{Evaluation, Summary};
pub use self::quality::Measures;

/// What a summary needs of the samples that were answered.
struct Run<'a> {
    cases: Cases<'a>,
    /// The real logits of each.
    logits: Vec<Vec<f64>>,
}

/// A sample's sums, or why it has none.
struct Outcome {
    case: Case,
    sums: Result<Vec<i32>>,
}

impl<'a> Run<'a> {
    fn new(options: &'a sample::Options) -> Self {
        Self {
            cases: Cases::new(options),
            logits: Vec::new(),
        }
    }

    fn add(&mut self, model: &Model, outcome: Outcome) {
        match outcome.sums {
            Ok(sums) => {
                self.cases.add(outcome.case);
                self.logits.push(model.plan().output.logits(&sums));
            }
            Err(_) => self.cases.pass_over(&outcome.case.origin),
        }
    }

    fn quality(&self, model: &Model, table: Option<&Table>) -> Result<Option<Quality>> {
        let task = &model.plan().output.task;
        let samples: Vec<_> = self
            .logits
            .iter()
            .zip(self.cases.truths(task, table)?)
            .filter_map(|(logits, truth)| Some((logits.clone(), truth?)))
            .collect();
        Ok(Quality::measure(task, &samples))
    }
}

/// Calls `visit` with each sample of the `sources` in order, and holds only a few at a time.
fn run_in_the_clear(
    model: &Model,
    sources: Vec<Source>,
    options: &sample::Options,
    visit: impl FnMut(Outcome) -> Result<()>,
) -> Result<()> {
    let evaluate = |sample: Sample| Outcome {
        case: Case {
            origin: sample.origin,
            target: sample.target,
        },
        sums: usable(sample.content).map(|content| model.evaluate(&content.values)),
    };
    for_each_sample(model.plan(), sources, options, evaluate, visit)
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
        && truth::in_folders(&plan.output.task, files.iter().map(PathBuf::as_path)).is_some();
    let has_truth = table.is_some() || !options.target.is_empty() || is_by_folder;
    let is_measured = has_truth && !plan.output.task.is_next_token;
    let Some(report) = model.report().filter(|_| is_measured) else {
        return Ok(model);
    };
    let mut options = options.clone();
    options.fitting.truncate = true;
    let options = &reading(plan, super::tokenizer_of(&model)?, options);
    let mut run = Run::new(options);
    // The compiler has already counted the samples that it could not use.
    run_in_the_clear(&model, Source::files(files), options, |outcome| {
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
