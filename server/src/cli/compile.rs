//! `onn-server compile`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use onn_console::{is_same_file, print, printable, progress_bar};
use onn_model::Model;

use super::report::Report;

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
    Ok(onn_compiler::compile(
        onnx,
        calibration,
        options,
        &progress,
    )?)
}
