//! `onn-server evaluate`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Error, Result};
use onn_console::{Record, ScanOptions, complain, note, print};
use onn_model::{Head, Output, Reveal, scan};
use rayon::prelude::*;

/// Images that are evaluated side by side before their answers are printed.
const IMAGES_AT_ONCE: usize = 64;

#[derive(clap::Args)]
pub(super) struct Evaluate {
    /// The compiled model, or an embedded model's name
    #[arg(value_name = "MODEL.onn")]
    model: PathBuf,
    /// Scans, or folders of them; folders named after classes give an accuracy
    #[arg(long, required = true, num_args = 1.., value_name = "PATH")]
    image: Vec<PathBuf>,
    /// Print a line of JSON for each image
    #[arg(long)]
    json: bool,
    /// The form of the answers: label, confidence, top:K or scores
    #[arg(long, value_name = "FORM", default_value_t = Reveal::Scores)]
    reveal: Reveal,
    #[command(flatten)]
    scans: ScanOptions,
}

impl Evaluate {
    pub(super) fn run(&self) -> Result<ExitCode> {
        let model = super::load(&self.model)?;
        let (input, output) = (&model.plan().input, &model.plan().output);
        output.check(self.reveal).map_err(Error::msg)?;
        let scans = scan::find(&self.image);
        let mut classes = Vec::new();
        for files in scans.chunks(IMAGES_AT_ONCE) {
            let evaluate = |file: &PathBuf| -> Result<_, scan::Error> {
                let scan = scan::read(&scan::read_file(file)?, input, self.scans.get())?;
                Ok((model.evaluate(&scan.pixels), scan.inferred))
            };
            let results: Vec<_> = files.par_iter().map(evaluate).collect();
            for (file, result) in files.iter().zip(results) {
                let Ok((logits, inferred)) = result.inspect_err(|error| complain(file, error))
                else {
                    continue;
                };
                let answer = output.answer(&logits, self.reveal);
                let record = Record::new(file, inferred.as_ref(), &answer, output, self.reveal);
                print(if self.json {
                    record.to_json(())
                } else {
                    record.to_string()
                })?;
                classes.push((file, answer.classes.first().copied()));
            }
        }
        match self.accuracy(&classes, output) {
            Some(line) if self.json => note(line),
            Some(line) => print(line)?,
            None => {}
        }
        Ok(if classes.len() == scans.len() {
            ExitCode::SUCCESS
        } else {
            ExitCode::FAILURE
        })
    }

    /// Needs every scan's folder to be named after a label, or every one to be a class's index.
    fn accuracy(&self, answers: &[(&PathBuf, Option<usize>)], output: &Output) -> Option<String> {
        if output.head == Head::Findings
            || answers.is_empty()
            || !self.image.iter().all(|path| path.is_dir())
        {
            return None;
        }
        let count_correct = |class_of: &dyn Fn(&str) -> Option<usize>| -> Option<usize> {
            let is_correct = |(file, answer): &(&PathBuf, _)| {
                let folder = file.parent()?.file_name()?.to_str()?;
                Some(usize::from(*answer == Some(class_of(folder)?)))
            };
            answers.iter().map(is_correct).sum()
        };
        let labels = || output.labels.iter();
        let by_label = |name: &str| {
            labels()
                .position(|label| label == name)
                .or_else(|| labels().position(|label| label.to_lowercase() == name.to_lowercase()))
        };
        let by_index = |name: &str| {
            name.parse()
                .ok()
                .filter(|&class| class < output.labels.len())
        };
        let correct = count_correct(&by_label).or_else(|| count_correct(&by_index))?;
        let percent = 100.0 * correct as f64 / answers.len() as f64;
        Some(format!(
            "accuracy: {percent:.2}% ({correct} of {})",
            answers.len()
        ))
    }
}
