//! Why a model could not be compiled.

use std::collections::HashMap;
use std::fmt;
use std::path::{Path, PathBuf};

use crate::calibration::FEWEST;
use crate::onnx::proto;
use crate::quantise::VALUE_TOLERANCE;
use crate::{FileError, GraphError, HeadError, LabelsError, OptionError, TableError, TextError};

/// Why a model could not be compiled.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file or folder is missing or damaged, or does not suit the model.
    #[error("{}: {reason}", path.display())]
    File {
        /// The file or folder.
        path: PathBuf,
        /// What is wrong with it.
        reason: FileError,
    },
    /// The graph as a whole cannot be compiled.
    #[error(transparent)]
    Graph(#[from] GraphError),
    /// An option is invalid, does not suit the model, or is missing.
    #[error(transparent)]
    Option(#[from] OptionError),
    /// The labels that were given as names will not do.
    #[error(transparent)]
    Labels(#[from] LabelsError),
    /// It is not known what the outputs mean.
    #[error(transparent)]
    Head(#[from] HeadError),
    /// The calibration table does not suit the model.
    #[error(transparent)]
    Table(#[from] TableError),
    /// The model, its tokenizer and its texts do not go together.
    #[error(transparent)]
    Text(#[from] TextError),
    /// The integer model is one that no client would accept.
    #[error("the model is beyond the limits of a plan: {cause} (node {node:?})")]
    BeyondLimits {
        /// The rule or limit that it breaks.
        cause: onn_model::Invalid,
        /// The node that the stage at fault ends in.
        node: String,
    },
    /// Some nodes cannot be compiled.
    #[error("{}", list(.0))]
    Unsupported(Vec<Unsupported>),
    /// The graph's own rounding decides too many answers, and a compiled model does not repeat it.
    #[error(
        "a compiled model would agree with the graph as written on about {:.1}% of samples, and the target is {:.1}%. \
         The graph rounds its own values (QuantizeLinear, 16-bit floats, or sigmoids that reach 0 or 1), which a \
         compiled model does not repeat, and without that it keeps {agreed} of {images} answers. \
         Compile the model as it was before it was quantised, or lower --agreement",
        reached * 100.0,
        target * 100.0
    )]
    Rounding {
        /// The share of agreement that is expected.
        reached: f64,
        /// The share that was asked for.
        target: f64,
        /// The calibration images on which that rounding made no difference to the answer.
        agreed: usize,
        /// The calibration images that were tried.
        images: usize,
    },
    /// No widths keep the float model's answers often enough.
    #[error(
        "the integer model would agree with the graph as written on about {:.1}% of samples, and the target is {:.1}%; \
         most of the error arises in stage {stage} ({node:?}). Add calibration samples, or lower --agreement",
        (reached * 1000.0).floor() / 10.0,
        target * 100.0
    )]
    Agreement {
        /// The best share of agreement.
        reached: f64,
        /// The share that was asked for.
        target: f64,
        /// The stage that adds the most error.
        stage: usize,
        /// Its ONNX node.
        node: String,
    },
    /// Calibration has too few images.
    #[error("calibration needs at least {FEWEST} different images, and has {found}")]
    TooFewImages {
        /// The different images that can be used.
        found: usize,
    },
    /// Most calibration samples are blank, hold no image, or are not for this model.
    #[error(
        "{unusable} of {samples} calibration samples cannot be used; the first is {}: {cause}",
        first.display()
    )]
    MostlyUnusable {
        /// Those samples.
        unusable: usize,
        /// All that were read.
        samples: usize,
        /// The file of the first.
        first: PathBuf,
        /// What is wrong with that one.
        cause: onn_encoding::scan::Error,
    },
    /// One of [`Samples::Pixels`](crate::Samples::Pixels) is not of the input's size.
    #[error("calibration sample {sample} has {found} values, and the model takes {needed}")]
    SampleSize {
        /// Its number, from 1.
        sample: usize,
        /// Its values.
        found: usize,
        /// Those of the input.
        needed: usize,
    },
    /// No rounding can be trusted to keep a tie.
    #[error(
        "the float model gives tied scores on most calibration samples; for images, check --mean and --std"
    )]
    TiedScores,
    /// The float model gives no finite result on a calibration image.
    #[error(
        "the float model overflows or is undefined by node {node:?}; for images, check --mean and --std"
    )]
    Overflow {
        /// The first ONNX node with such a result.
        node: String,
    },
    /// No sum is wide enough for a stage.
    #[error(
        "the values at node {node:?} span more than {} bits can hold",
        onn_model::limits::SUM_BITS
    )]
    TooWide {
        /// The stage's ONNX node.
        node: String,
    },
    /// No widths keep a regression's values close enough to the graph's.
    #[error(
        "a value of the integer model would be off by {:.1}% of its standard deviation on average, and the limit is {:.0}%; \
         most of the error arises in stage {stage} ({node:?}). Add calibration samples that span the values' range",
        error * 100.0,
        VALUE_TOLERANCE * 100.0
    )]
    Values {
        /// The mean absolute error of the worst output, as a share of its standard deviation.
        error: f64,
        /// The stage that adds the most error.
        stage: usize,
        /// Its ONNX node.
        node: String,
    },
    /// The graph's own rounding moves a regression's values too far, and a compiled model does not repeat it.
    #[error(
        "a compiled model's value would be off from the graph's by {:.1}% of its standard deviation on average, and the \
         limit is {:.0}%. The graph rounds its own values (QuantizeLinear or 16-bit floats), which a compiled model does \
         not repeat. Compile the model as it was before it was quantised",
        error * 100.0,
        VALUE_TOLERANCE * 100.0
    )]
    RoundedValues {
        /// The mean absolute error of the worst output, as a share of its standard deviation.
        error: f64,
    },
}

/// A node that cannot be compiled.
#[derive(Debug)]
pub struct Unsupported {
    /// Its name, or that of its output.
    pub node: String,
    /// Its operator.
    pub operator: String,
    /// What stands in the way.
    pub reason: String,
}

impl Unsupported {
    pub(crate) fn of(node: &proto::Node, reason: String) -> Self {
        Self {
            node: node.label().into(),
            operator: node.op_type.clone(),
            reason,
        }
    }
}

impl From<Unsupported> for Error {
    fn from(node: Unsupported) -> Self {
        Self::Unsupported(vec![node])
    }
}

impl fmt::Display for Unsupported {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} (node {:?}): {}",
            self.operator.escape_debug(),
            self.node,
            self.reason
        )
    }
}

/// Each kind of obstacle once, with the first node that it stops.
fn list(nodes: &[Unsupported]) -> String {
    if let [node] = nodes {
        return format!("cannot compile {node}");
    }
    let mut counts = HashMap::new();
    for node in nodes {
        *counts.entry((&node.operator, &node.reason)).or_insert(0) += 1;
    }
    let mut text = format!("cannot compile {} nodes:", nodes.len());
    for node in nodes {
        match counts.remove(&(&node.operator, &node.reason)) {
            Some(1) => text += &format!("\n  {node}"),
            Some(count) => text += &format!("\n  {node}; and {} more like it", count - 1),
            None => {}
        }
    }
    text
}

impl Error {
    pub(crate) fn file(path: &Path, reason: impl Into<FileError>) -> Self {
        Self::File {
            path: path.into(),
            reason: reason.into(),
        }
    }
}

/// A result whose failure is a reason, to which the caller adds the node or file.
pub(crate) type Outcome<T> = Result<T, String>;

pub(crate) fn require(holds: bool, reason: impl Into<String>) -> Outcome<()> {
    if holds { Ok(()) } else { Err(reason.into()) }
}

/// Refuses a model that needs more of something than the `limit`.
pub(crate) fn within(what: &str, needed: usize, limit: usize) -> Outcome<()> {
    if needed <= limit {
        return Ok(());
    }
    Err(format!(
        "the model needs at least {needed} {what}, and the limit is {limit}"
    ))
}
