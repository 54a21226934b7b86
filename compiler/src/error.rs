//! Why a model could not be compiled.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::{FileError, GraphError, HeadError, LabelsError, OptionError};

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
    /// No integer model can be made.
    #[error("{0}")]
    Model(String),
    /// Some nodes cannot be compiled.
    #[error("{}", list(.0))]
    Unsupported(Vec<Unsupported>),
    /// The graph's own rounding decides too many answers, and a compiled model does not repeat it.
    #[error(
        "a compiled model would agree with the graph as written on about {:.1}% of images, and the target is {:.1}%. \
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
        "the integer model would agree with the graph as written on about {:.1}% of images, and the target is {:.1}%; \
         most of the error arises in stage {stage} ({node:?}). Add calibration images, or lower --agreement",
        reached * 100.0,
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

fn list(nodes: &[Unsupported]) -> String {
    match nodes {
        [node] => format!("cannot compile {node}"),
        _ => nodes.iter().fold(
            format!("cannot compile {} nodes:", nodes.len()),
            |text, node| format!("{text}\n  {node}"),
        ),
    }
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
