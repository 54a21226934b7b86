//! `onn-server compile`.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use onn_compiler::{Compiled, Options, Progress, Samples};
use onn_console::truth::Table;
use onn_console::{is_same_file, name_of, note, print, printable, progress_bar};
use onn_encoding::table;

use super::compile_options::CompileOptions;
use super::evidence::with_quality;
use super::report::Report;

/// The time between two lines of progress, where there is no terminal for a bar.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub(super) struct Compile {
    /// The exported model
    #[arg(value_name = "MODEL.onnx")]
    onnx: PathBuf,
    /// A folder of typical images or texts, or a table of typical rows; a few hundred, with no need for labels
    #[arg(long, value_name = "DIR|TABLE")]
    calibration: PathBuf,
    /// Where to write the compiled model, which is as secret as the weights
    #[arg(short, long, value_name = "MODEL.onn")]
    output: PathBuf,
    /// A table of the right answers for the calibration samples [default: the names of their folders]
    #[arg(long, value_name = "FILE.csv")]
    truth: Option<PathBuf>,
    #[command(flatten)]
    options: CompileOptions,
}

impl Compile {
    pub(super) fn run(&self) -> Result<()> {
        let output = printable(self.output.display());
        self.refuse_to_overwrite(std::slice::from_ref(&self.onnx))?;
        self.refuse_to_overwrite(self.options.get().tokenizer.as_slice())?;
        let folder = self.output.with_file_name(".");
        ensure!(folder.is_dir(), "{output}: its folder does not exist");
        let truth = self.truth.as_deref().map(Table::read).transpose()?;
        let onnx = &self.onnx;
        let options = self.options.get();
        let Compiled { model, files } = with_progress(|progress| {
            compile(onnx, &self.calibration, truth.as_ref(), &options, progress)
        })?;
        self.refuse_to_overwrite(&files)?;
        self.refuse_to_overwrite(self.truth.as_slice())?;
        model.save(&self.output).with_context(|| output.clone())?;
        print(format_args!("{}\nwrote {output}", Report(&model)))
    }

    fn refuse_to_overwrite(&self, inputs: &[PathBuf]) -> Result<()> {
        let input = inputs
            .iter()
            .find(|input| is_same_file(input, &self.output));
        ensure!(
            input.is_none(),
            "{}: the output would overwrite a file that it is made from",
            printable(name_of(&self.output))
        );
        Ok(())
    }
}

/// Compiles the file `onnx`, and measures its quality on the `calibration` samples if their truth is known.
///
/// # Errors
///
/// If the compiler refuses the graph, the options or the samples, or the `truth` does not suit
/// them.
pub fn compile(
    onnx: &Path,
    calibration: &Path,
    truth: Option<&Table>,
    options: &Options,
    progress: Progress,
) -> Result<Compiled> {
    let Compiled { model, files } =
        onn_compiler::compile(onnx, samples(calibration), options, progress)?;
    let samples: Vec<_> = files
        .iter()
        .filter(|file| file.starts_with(calibration))
        .filter(|&file| Some(file) != options.tokenizer.as_ref())
        .cloned()
        .collect();
    let model = with_quality(model, &samples, &options.table, truth)?;
    Ok(Compiled { model, files })
}

/// What `--calibration` names. A folder that is missing is reported as one, unless it is named like a table.
pub(super) fn samples(calibration: &Path) -> Samples<'_> {
    let is_table = !calibration.is_dir() && (calibration.exists() || table::is_table(calibration));
    if is_table {
        Samples::Table(calibration)
    } else {
        Samples::Folder(calibration)
    }
}

pub(super) fn with_progress<E>(
    compile: impl FnOnce(Progress) -> Result<Compiled, E>,
) -> Result<Compiled, E> {
    let bar = progress_bar("{pos}/{len}");
    let progress = |step: &str, done, total| {
        bar.set_message(step.to_owned());
        bar.set_length(total);
        bar.set_position(done);
    };
    let describe = || {
        let step = bar.message();
        let done = bar.position();
        let total = bar.length().unwrap_or(0);
        note(format_args!("compiling: {step}, {done} of {total}"));
    };
    thread::scope(|scope| {
        let (_working, finished) = mpsc::channel();
        if bar.is_hidden() {
            scope.spawn(move || repeat_until(&finished, PROGRESS_INTERVAL, describe));
        }
        compile(&progress)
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
