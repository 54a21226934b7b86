//! `onn-server compile`.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use onn_console::{is_same_file, note, print, printable, progress_bar};
use onn_model::Model;

use super::report::Report;

/// The time between two lines of progress, where there is no terminal for a bar.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub(super) struct Compile {
    /// The exported classifier
    #[arg(value_name = "MODEL.onnx")]
    onnx: PathBuf,
    /// A folder of typical images; a few hundred, with no need for labels
    #[arg(long, value_name = "DIR")]
    calibration: PathBuf,
    /// Where to write the compiled model, which is as secret as the weights
    #[arg(short, long, value_name = "MODEL.onn")]
    output: PathBuf,
    #[command(flatten)]
    options: onn_compiler::Options,
}

impl Compile {
    pub(super) fn run(&self) -> Result<()> {
        let output = printable(self.output.display());
        ensure!(
            !is_same_file(&self.onnx, &self.output),
            "{output}: the output would overwrite the ONNX model"
        );
        let folder = self.output.with_file_name(".");
        ensure!(folder.is_dir(), "{output}: its folder does not exist");
        let model = with_progress(&self.onnx, &self.calibration, &self.options)?;
        model.save(&self.output).with_context(|| output.clone())?;
        print(format_args!("{}\nwrote {output}", Report(&model)))
    }
}

pub(super) fn with_progress(
    onnx: &Path,
    calibration: &Path,
    options: &onn_compiler::Options,
) -> Result<Model> {
    let bar = progress_bar("{pos}/{len}");
    let progress = |step: &str, done, total| {
        bar.set_message(step.to_owned());
        bar.set_length(total);
        bar.set_position(done);
    };
    let describe = || {
        let (step, done, total) = (bar.message(), bar.position(), bar.length().unwrap_or(0));
        note(format_args!("compiling: {step}, {done} of {total}"));
    };
    thread::scope(|scope| {
        let (_working, finished) = mpsc::channel();
        if bar.is_hidden() {
            scope.spawn(move || repeat_until(&finished, PROGRESS_INTERVAL, describe));
        }
        Ok(onn_compiler::compile(
            onnx,
            calibration,
            options,
            &progress,
        )?)
    })
}

/// Calls `report` after each `interval`, until the sender of `finished` is dropped.
fn repeat_until(finished: &Receiver<()>, interval: Duration, mut report: impl FnMut()) {
    while finished.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
        report();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn progress_is_repeated_until_the_work_ends() {
        let (working, finished) = mpsc::channel();
        let mut working = Some(working);
        let mut lines = 0;
        repeat_until(&finished, Duration::ZERO, || {
            lines += 1;
            working.take_if(|_| lines == 3);
        });
        assert_eq!(lines, 3);
    }
}
