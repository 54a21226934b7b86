//! Classifying a list of files, batch by batch.

use std::fmt::Display;
use std::mem;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::Result;
use indicatif::ProgressBar;
use onn_console::{Record, note, print, progress_bar};
use onn_model::{Input, scan};
use rayon::prelude::*;

use super::Arguments;
use super::cost::Cost;
use crate::Session;

/// Answers every readable scan, and fails at the end if any was not.
pub(super) fn run(
    mut session: Session,
    scans: &[PathBuf],
    arguments: &Arguments,
    opening_time: Duration,
) -> Result<ExitCode> {
    let offer = session.offer();
    let batch_size = arguments.batch.map_or(offer.default_batch(), |size| {
        size.get().min(offer.batch_limit())
    });
    let mut progress = Progress::new(scans.len());
    let mut total = Cost::default();
    let (mut unbilled_time, mut answered) = (opening_time, 0);

    for files in scans.chunks(batch_size) {
        let (files, images) = load(files, session.input(), &mut progress);
        if files.is_empty() {
            continue;
        }
        let (started, before) = (Instant::now(), session.usage());
        let answers = session.classify(&images)?;
        let after = session.usage();
        let batch = Cost {
            time: started.elapsed(),
            usage: after - before,
        };
        // The set-up, or whatever crossed the socket between batches, falls to the first image.
        let mut earlier = Cost {
            time: mem::take(&mut unbilled_time),
            usage: before - total.usage,
        };
        total = Cost {
            time: total.time + earlier.time + batch.time,
            usage: after,
        };

        let offer = session.offer();
        for (index, (file, answer)) in files.iter().zip(answers).enumerate() {
            let share = batch.share(
                index,
                files.len(),
                mem::take(&mut earlier),
                offer.protocol(),
            );
            match answer {
                Ok(answer) => {
                    let record = Record::new(file, &answer, &offer.plan().output, offer.reveal());
                    progress.answer(if arguments.json {
                        record.to_json(share)
                    } else {
                        record.to_string()
                    })?;
                    answered += 1;
                }
                Err(undecodable) => progress.fail(file, undecodable),
            }
        }
    }
    progress.bar.finish_and_clear();
    if !arguments.json && answered > 0 {
        note(format_args!(
            "{answered} of {} answered in {total}",
            scans.len()
        ));
    }
    Ok(progress.status)
}

fn load<'a>(
    files: &'a [PathBuf],
    input: &Input,
    progress: &mut Progress,
) -> (Vec<&'a Path>, Vec<Vec<u8>>) {
    let results: Vec<_> = files
        .par_iter()
        .map(|file| scan::load(file, input))
        .collect();
    let readable = |(file, result): (&'a PathBuf, Result<_, _>)| {
        let pixels = result.map_err(|error| progress.fail(file, error)).ok()?;
        Some((file.as_path(), pixels))
    };
    files.iter().zip(results).filter_map(readable).unzip()
}

struct Progress {
    bar: ProgressBar,
    status: ExitCode,
}

impl Progress {
    fn new(scans: usize) -> Self {
        let bar = progress_bar("{pos}/{len}, {eta} left").with_message("classifying");
        bar.set_length(scans as u64);
        bar.tick();
        Self {
            bar,
            status: ExitCode::SUCCESS,
        }
    }

    fn answer(&self, line: String) -> Result<()> {
        self.bar.inc(1);
        self.bar.suspend(|| print(line))
    }

    fn fail(&mut self, file: &Path, error: impl Display) {
        self.bar.inc(1);
        self.bar
            .suspend(|| note(format_args!("error: {}: {error}", file.display())));
        self.status = ExitCode::FAILURE;
    }
}
