//! Compiles an ONNX model to the integer model that `onn` serves.
//!
//! The graph is first folded into a float network with the operations of a plan. Calibration
//! samples then give each stage the narrowest widths that keep that network's answers. Trees need
//! no calibration: they become exact comparisons.

mod calibration;
mod dither;
mod error;
mod float;
mod float_model;
mod forest;
mod import;
mod integer_model;
mod labels;
mod levels;
mod onnx;
mod options;
mod quantise;
mod refusal;
mod table;
mod task;
mod tensor;
mod text;
mod written;

use std::path::{Path, PathBuf};

use onn_model::Model;

pub use calibration::Samples;
pub use error::{Error, Unsupported};
pub use float_model::FloatModel;
pub use options::{ChannelOrder, DEFAULT_AGREEMENT, HeadKind, Labels, Options};
pub use refusal::{
    FileError, GraphError, HeadError, LabelsError, OptionError, Seen, TableError, TextError,
};

/// Told the phase of the work, the steps done and the steps in it. A phase may run several times.
pub type Progress<'a> = &'a (dyn Fn(&str, u64, u64) + Sync);

/// What a compilation gives.
#[derive(Debug)]
pub struct Compiled {
    /// The integer model, with its report.
    pub model: Model,
    /// Every file that was read: the graph, its external weights, the labels and the samples.
    pub files: Vec<PathBuf>,
}

/// Compiles the model in the file `onnx`.
///
/// The same inputs give the same model, but for its secret seed and the secret order of any trees.
///
/// # Errors
///
/// Those of [`FloatModel::load`] and [`FloatModel::compile`], a [`TableError`] or a [`TextError`].
pub fn compile(
    onnx: &Path,
    samples: Samples,
    options: &Options,
    progress: Progress,
) -> Result<Compiled, Error> {
    progress("reading the model", 0, 1);
    let onnx = onnx::Onnx::load(onnx)?;
    if let Some(tokenizer) = &options.tokenizer {
        return text::compile(onnx, tokenizer, samples, options, progress);
    }
    if let Samples::Table(table) = samples {
        return table::compile(onnx, table, options, progress);
    }
    let float = FloatModel::of_image(&onnx, options)?;
    drop(onnx);
    progress("reading the model", 1, 1);
    float.compile(samples, progress)
}
