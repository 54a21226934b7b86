//! `onn-server evaluate`.

use std::fmt::Display;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::SystemTime;

use anyhow::Result;
use onn_console::{Answerer, Record, ScanOptions, complain, note, print};
use onn_encoding::scan;
use onn_model::Reveal;

use super::compare::Comparison;
use super::{Evaluated, Measures, Table, quality, run_in_the_clear};

#[derive(clap::Args)]
pub(in crate::cli) struct Evaluate {
    /// The compiled model, or an embedded model's name
    #[arg(value_name = "MODEL.onn")]
    model: PathBuf,
    /// Files of samples, or folders of them; folders named after classes give the truth
    #[arg(long, visible_alias = "image", required = true, num_args = 1.., value_name = "PATH")]
    input: Vec<PathBuf>,
    /// A table of the right answers, with a row for each file
    #[arg(long, value_name = "FILE.csv")]
    truth: Option<PathBuf>,
    /// A table of your own program's answers; it fails if the compiled model's differ
    #[arg(long, value_name = "FILE.csv")]
    compare: Option<PathBuf>,
    /// Print a line of JSON for each sample
    #[arg(long)]
    json: bool,
    /// The form of the answers: label, confidence, top:K or scores
    #[arg(long, value_name = "FORM", default_value_t = Reveal::Scores)]
    reveal: Reveal,
    #[command(flatten)]
    scans: ScanOptions,
}

impl Evaluate {
    pub(in crate::cli) fn run(&self) -> Result<ExitCode> {
        let model = crate::cli::load(&self.model)?;
        let output = &model.plan().output;
        self.reveal.check(output)?;
        let truth = self.truth.as_deref().map(Table::read).transpose()?;
        let predictions = self.compare.as_deref().map(Table::read).transpose()?;
        let answerer = Answerer {
            name: &self.model.file_stem().unwrap_or_default().to_string_lossy(),
            revision: &model.revision(),
            output,
            reveal: self.reveal,
        };

        let mut results = Vec::new();
        let mut status = ExitCode::SUCCESS;
        let files = scan::find(&self.input);
        run_in_the_clear(&model, &files, self.scans.get(), |origin, sums| {
            let Ok(sums) = sums.inspect_err(|error| complain(&origin, error)) else {
                status = ExitCode::FAILURE;
                return Ok(());
            };
            let answer = output.answer(&sums, self.reveal);
            let record = Record::new(&origin, answerer, SystemTime::now(), &answer);
            print(if self.json {
                record.to_json(())
            } else {
                record.to_string()
            })?;
            let logits = output.logits(&sums);
            results.push(Evaluated { origin, logits });
            Ok(())
        })?;

        if (truth.is_some() || self.input.iter().all(|path| path.is_dir()))
            && let Some(quality) = &quality(&model, &results, truth.as_ref())?
        {
            let task = &output.task;
            self.summarise(Measures { task, quality })?;
        }
        if let Some(predictions) = &predictions {
            let comparison = Comparison::new(&model, &results, predictions)?;
            self.summarise(&comparison)?;
            comparison.check()?;
        }
        Ok(status)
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
