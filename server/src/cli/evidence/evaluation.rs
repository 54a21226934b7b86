//! A compiled model's answers in the clear, with a summary against the truth or other predictions.

use std::time::SystemTime;

use anyhow::{Error, Result};
use onn_console::evidence::reading;
use onn_console::truth::{RightAnswers, Table};
use onn_console::{Answerer, Record};
use onn_encoding::sample::{self, Origin, Source};
use onn_model::{Model, Quality, Reveal};

use super::{Comparison, Run, run_in_the_clear};

/// All that `evaluate` takes, but for the samples.
pub struct Evaluation<'a> {
    /// The model.
    pub model: &'a Model,
    /// What the answers call it.
    pub name: &'a str,
    /// By default scores, or the label of a next token.
    pub reveal: Option<Reveal>,
    /// How the samples are read.
    pub reading: sample::Options,
    /// Without any, folders that are named after classes give them.
    pub truth: RightAnswers,
    /// The answers of the owner's own program.
    pub predictions: Option<Table>,
}

/// About all the samples that were answered.
#[derive(Default)]
pub struct Summary {
    /// If their truth is known.
    pub quality: Option<Quality>,
    /// If there are predictions.
    pub comparison: Option<Comparison>,
}

impl Evaluation<'_> {
    /// Calls `visit` with each sample in order, and its answer or the reason that it has none.
    ///
    /// # Errors
    ///
    /// The first of `visit`, or if an option or a table does not suit the model.
    pub fn run(
        &self,
        sources: Vec<Source>,
        mut visit: impl FnMut(&Origin, Answerer<'_>, Result<Record<'_>, &Error>) -> Result<()>,
    ) -> Result<Summary> {
        let model = self.model;
        let plan = self.model.plan();
        let output = &plan.output;
        let reveal = self.reveal.unwrap_or(if output.task.is_next_token {
            Reveal::Label
        } else {
            Reveal::Scores
        });
        reveal.check(output)?;
        let tokenizer = crate::cli::tokenizer_of(model)?;
        let answerer = Answerer {
            name: self.name,
            revision: &model.revision(),
            output,
            reveal,
            noise: None,
            tokenizer: tokenizer.as_deref(),
        };

        let options = reading(plan, tokenizer.clone(), self.reading.clone());
        let options = self.truth.reading(plan, options)?;
        let is_folder = |source: &Source| matches!(source, Source::File(path) if path.is_dir());
        let is_by_folder = !sample::reads_tables(&plan.inputs)
            && !output.task.is_next_token
            && sources.iter().all(is_folder);
        let has_truth = self.truth.is_given() || is_by_folder;

        let mut run = Run::new(&options);
        run_in_the_clear(model, sources, &options, |outcome| {
            let origin = &outcome.case.origin;
            let answer = outcome
                .sums
                .as_ref()
                .map(|sums| output.answer(sums, reveal));
            let record = |answer| Record::new(origin, answerer, SystemTime::now(), answer);
            visit(
                origin,
                answerer,
                answer.as_ref().map(record).map_err(|error| *error),
            )?;
            // Only a summary needs memory for each sample.
            if has_truth || self.predictions.is_some() {
                run.add(model, outcome);
            }
            Ok(())
        })?;

        let mut summary = Summary::default();
        if run.logits.is_empty() {
            return Ok(summary);
        }
        if has_truth {
            summary.quality = run.quality(model, self.truth.table.as_ref())?;
        }
        if let Some(predictions) = &self.predictions {
            summary.comparison = Some(Comparison::new(model, &run, predictions)?);
        }
        Ok(summary)
    }
}
