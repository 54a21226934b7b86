//! `onn-server evaluate`.

use std::fmt::Display;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::SystemTime;

use anyhow::Result;
use onn_console::evidence::reading;
use onn_console::truth::{Table, TruthOptions};
use onn_console::{Answerer, Record, SampleOptions, complain, note, print};
use onn_encoding::sample::{self, Origin};
use onn_model::Reveal;

use super::compare::Comparison;
use super::{Measures, Run, run_in_the_clear};

#[derive(clap::Args)]
pub(in crate::cli) struct Evaluate {
    /// The compiled model, or an embedded model's name
    #[arg(value_name = "MODEL.onn")]
    model: PathBuf,
    /// Scans, tables or texts, or folders of them; folders named after classes give the truth
    #[arg(long, visible_alias = "image", required = true, num_args = 1.., value_name = "PATH")]
    input: Vec<PathBuf>,
    #[command(flatten)]
    truth: TruthOptions,
    /// A table of your own program's answers; it fails if the compiled model's differ
    #[arg(long, value_name = "FILE.csv")]
    compare: Option<PathBuf>,
    /// Print a line of JSON for each sample
    #[arg(long)]
    json: bool,
    /// The form of the answers: label, confidence, top:K or scores [default: scores, or label for the
    /// next token]
    #[arg(long, value_name = "FORM")]
    reveal: Option<Reveal>,
    #[command(flatten)]
    samples: SampleOptions,
}

impl Evaluate {
    pub(in crate::cli) fn run(&self) -> Result<ExitCode> {
        let model = crate::cli::load(&self.model)?;
        let output = &model.plan().output;
        let reveal = self.reveal.unwrap_or(match output.task.is_next_token {
            true => Reveal::Label,
            false => Reveal::Scores,
        });
        reveal.check(output)?;
        let tokenizer = crate::cli::tokenizer_of(&model)?;
        let truth = self.truth.table()?;
        let predictions = self.compare.as_deref().map(Table::read).transpose()?;
        let answerer = Answerer {
            name: &self.model.file_stem().unwrap_or_default().to_string_lossy(),
            revision: &model.revision(),
            output,
            reveal,
            noise: None,
            tokenizer: tokenizer.as_deref(),
        };

        let inputs = &model.plan().inputs;
        let options = reading(model.plan(), tokenizer.clone(), self.samples.get());
        let options = self.truth.reading(model.plan(), options)?;
        let is_by_folder = !sample::reads_tables(inputs)
            && !output.task.is_next_token
            && self.input.iter().all(|path| path.is_dir());
        let has_truth = self.truth.is_given() || is_by_folder;

        let mut run = Run::new(&options);
        let mut status = ExitCode::SUCCESS;
        let files = sample::find(&self.input, inputs);
        run_in_the_clear(&model, &files, &options, |outcome| {
            match &outcome.sums {
                Ok(sums) => self.show(&outcome.case.origin, answerer, sums)?,
                Err(error) => {
                    complain(&outcome.case.origin, error);
                    status = ExitCode::FAILURE;
                }
            }
            // Only a summary needs memory for each sample.
            if has_truth || predictions.is_some() {
                run.add(&model, outcome);
            }
            Ok(())
        })?;
        if run.logits.is_empty() {
            return Ok(status);
        }

        if has_truth && let Some(quality) = &run.quality(&model, truth.as_ref())? {
            let task = &output.task;
            self.summarise(Measures { task, quality })?;
        }
        if let Some(predictions) = &predictions {
            let comparison = Comparison::new(&model, &run, predictions)?;
            self.summarise(&comparison)?;
            comparison.check()?;
        }
        Ok(status)
    }

    fn show(&self, origin: &Origin, model: Answerer<'_>, sums: &[i32]) -> Result<()> {
        let answer = model.output.answer(sums, model.reveal);
        let record = Record::new(origin, model, SystemTime::now(), &answer);
        print(if self.json {
            record.to_json(())
        } else {
            record.to_string()
        })
    }

    /// Beside JSON, a summary goes to standard error.
    fn summarise(&self, summary: impl Display) -> Result<()> {
        if self.json {
            summary.to_string().lines().for_each(note);
            return Ok(());
        }
        print(summary)
    }
}
