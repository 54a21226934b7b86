//! `onn-server evaluate`.

use std::fmt::Display;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use onn_console::truth::{Table, TruthOptions};
use onn_console::{SampleOptions, complain, note, print};
use onn_encoding::sample::Source;
use onn_model::Reveal;

use super::{Evaluation, Measures};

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
        let evaluation = Evaluation {
            model: &model,
            name: &self.model.file_stem().unwrap_or_default().to_string_lossy(),
            reveal: self.reveal,
            reading: self.samples.get(),
            truth: self.truth.read()?,
            predictions: self.compare.as_deref().map(Table::read).transpose()?,
        };
        let mut status = ExitCode::SUCCESS;
        let summary = evaluation.run(Source::files(&self.input), |origin, _, record| {
            match record {
                Ok(record) if self.json => print(record.to_json(()))?,
                Ok(record) => print(record)?,
                Err(error) => {
                    complain(origin, error);
                    status = ExitCode::FAILURE;
                }
            }
            Ok(())
        })?;
        if let Some(quality) = &summary.quality {
            let task = &model.plan().output.task;
            self.summarise(Measures { task, quality })?;
        }
        if let Some(comparison) = &summary.comparison {
            self.summarise(comparison)?;
            comparison.check()?;
        }
        Ok(status)
    }

    /// Beside JSON, a summary goes to standard error.
    fn summarise(&self, summary: impl Display) -> Result<()> {
        if self.json {
            for line in summary.to_string().lines() {
                note(line);
            }
            return Ok(());
        }
        print(summary)
    }
}
