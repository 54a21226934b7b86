//! The samples of a proof, which its prover and its verifier must read alike.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use onn_encoding::sample::{self, Content, Origin, Pending, Source};
use onn_model::{Plan, Truth};
use onn_proof::Question;
use onn_tokenizer::Tokenizer;
use rayon::prelude::*;

use crate::truth::{Case, Cases, RightAnswers};
use crate::{note, place_of};

/// The values of all samples that are held in memory together.
pub const HELD_VALUES: usize = 1 << 29;
/// What each thread takes at a time: many rows, but few scans, since each may hold many frames.
const ROWS_AT_ONCE: usize = 256;
const SCANS_AT_ONCE: usize = 4;

/// Samples that a model can take.
pub struct Evidence {
    /// Where each comes from, unless they are for accuracy.
    pub origins: Vec<Origin>,
    /// Each as a proof takes it.
    pub samples: Vec<onn_proof::Sample>,
}

impl Evidence {
    /// Those of the `sources`. For accuracy, those without a truth are left out.
    ///
    /// # Errors
    ///
    /// If any cannot be read, so that none is left out unnoticed.
    pub fn read(
        plan: &Plan,
        question: Question,
        sources: Vec<Source>,
        options: sample::Options,
        truth: &RightAnswers,
    ) -> Result<Self> {
        question.check(plan)?;
        ensure!(
            question == Question::Accuracy || !truth.is_given(),
            "--truth and --target are for a proof of accuracy"
        );
        let options = truth.reading(plan, options)?;
        let mut cases = Cases::new(&options);
        let mut samples = Vec::new();
        for (case, content) in read_all(plan, sources, &options)? {
            cases.add(case);
            samples.push(onn_proof::Sample::new(&content.values));
        }
        if question != Question::Accuracy {
            let origins = cases.samples.into_iter().map(|case| case.origin).collect();
            return Ok(Self { origins, samples });
        }

        let count = samples.len();
        let truths = cases.truths(&plan.output.task, truth.table.as_ref())?;
        let labelled = samples
            .into_iter()
            .zip(truths)
            .filter_map(|(sample, truth)| match truth? {
                Truth::Classes(truth) => Some(onn_proof::Sample { truth, ..sample }),
                Truth::Values(_) => None,
            });
        let mut samples: Vec<_> = labelled.collect();
        // Accuracy does not depend on the order, so its proof must not.
        samples.sort_unstable();
        ensure!(
            !samples.is_empty(),
            "accuracy needs the right answers; give --truth FILE or --target COLUMN, or folders that are named after the classes"
        );
        if let left_out @ 1.. = count - samples.len() {
            note(format_args!(
                "samples that have no right answer, and are left out: {left_out}"
            ));
        }
        Ok(Self {
            origins: Vec::new(),
            samples,
        })
    }
}

/// Every sample of the `sources`.
///
/// # Errors
///
/// With the first that the model cannot take, or past [`HELD_VALUES`].
pub fn read_all(
    plan: &Plan,
    sources: Vec<Source>,
    options: &sample::Options,
) -> Result<Vec<(Case, Content)>> {
    let most = (HELD_VALUES / plan.sample_size()).min(onn_proof::limits::SAMPLES);
    let mut all = Vec::new();
    let keep = |sample: sample::Sample| {
        let sample::Sample {
            origin,
            content,
            target,
        } = sample;
        let content = usable(content).with_context(|| crate::printable(place_of(&origin)))?;
        ensure!(
            all.len() < most,
            "at most {most} samples of this model can be held at a time; split them"
        );
        all.push((Case { origin, target }, content));
        Ok(())
    };
    for_each_sample(plan, sources, options, |sample| sample, keep)?;
    Ok(all)
}

/// A sample's content, for work in the clear, where a misfit need not be hidden.
///
/// # Errors
///
/// If it could not be read, or the model cannot take it.
pub fn usable(content: Result<Content, sample::Error>) -> Result<Content> {
    let content = content?;
    match content.misfit {
        Some(misfit) => Err(misfit.into()),
        None => Ok(content),
    }
}

/// Reads the samples of the `sources` and does some `work` on each, on all cores, and visits the results
/// in order. It holds only a few at a time.
///
/// # Errors
///
/// The first of `visit`. A sample that cannot be read is visited like any other.
pub fn for_each_sample<T: Send>(
    plan: &Plan,
    sources: Vec<Source>,
    options: &sample::Options,
    work: impl Fn(sample::Sample) -> T + Sync,
    mut visit: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    let inputs = &plan.inputs;
    let mut pending = Source::find(sources, inputs)
        .into_iter()
        .flat_map(|source| source.open(inputs, options).pending())
        .peekable();
    let is_only_row = inputs.len() == 1 && sample::reads_tables(inputs);
    let each = if is_only_row {
        ROWS_AT_ONCE
    } else {
        SCANS_AT_ONCE
    };
    while pending.peek().is_some() {
        let batch: Vec<_> = pending
            .by_ref()
            .take(each * rayon::current_num_threads())
            .collect();
        let samples = batch.into_par_iter().flat_map(Pending::finish);
        let results: Vec<_> = samples.map(&work).collect();
        for result in results {
            visit(result)?;
        }
    }
    Ok(())
}

/// The `options`, with what a `plan` needs to read texts for one answer each.
pub fn reading(
    plan: &Plan,
    tokenizer: Option<Arc<Tokenizer>>,
    mut options: sample::Options,
) -> sample::Options {
    options.tokenizer = tokenizer.map(|tokenizer| tokenizer as _);
    options.fitting.new_tokens = plan.output.task.is_next_token.into();
    options
}
