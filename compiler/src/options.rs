//! What a model's owner can set.

use std::fmt;
use std::path::PathBuf;

use onn_encoding::{Display, Filter};

use crate::OptionError;

/// The share of images on which a compiled model must keep the graph's answer, by default.
pub const DEFAULT_AGREEMENT: f64 = 0.98;

/// How a model is compiled. The defaults suit a model that takes pixels from 0 to 1.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The names of the classes, findings or values. By default, those in the model, or numbers.
    pub labels: Option<Labels>,
    /// What training subtracted from pixels on a 0..1 scale: none, one value, or one a channel.
    pub mean: Vec<f32>,
    /// What training then divided them by.
    pub std: Vec<f32>,
    /// Scale an image's short side to this and crop its centre, in place of scaling it to the input.
    pub resize: Option<usize>,
    /// The side of that crop, which is the model's input size.
    pub crop: Option<usize>,
    /// The filter for scaling.
    pub filter: Filter,
    /// How a deep scan becomes 8 bits.
    pub display: Display,
    /// The DICOM modalities that clients accept; if empty, any. By default, those of the calibration files.
    pub modalities: Option<Vec<String>>,
    /// The image's height and width, for a model whose input leaves them open.
    pub size: Option<[usize; 2]>,
    /// The order of a colour input, where the model does not show it.
    pub channels: Option<ChannelOrder>,
    /// Feed the model blue, green, red. `mean` and `std` are then in that order.
    pub bgr: bool,
    /// The output that holds the scores, for a model with several.
    pub output_name: Option<String>,
    /// What the outputs mean, where nothing else settles it.
    pub head: Option<HeadKind>,
    /// The probability above which a finding is present: none, one for all, or one each.
    /// By default, the graph's own, or one half.
    pub thresholds: Vec<f64>,
    /// The unit of the values: none, one for all, or one each.
    pub units: Vec<String>,
    /// The share of images that must keep the graph's answer. By default, [`DEFAULT_AGREEMENT`].
    pub agreement: Option<f64>,
    /// Let `circuit` use smaller activations, whose results can be off by one.
    pub approximate: bool,
}

impl Options {
    /// The head that these options name. Only values have units.
    pub(crate) fn asked_head(&self) -> Option<HeadKind> {
        let has_units = !self.units.is_empty();
        self.head.or(has_units.then_some(HeadKind::Values))
    }
}

/// An `option` that takes no value, one for all, or one for each of `needed` things.
pub(crate) fn one_each<T: Clone>(
    option: &'static str,
    given: &[T],
    default: T,
    needed: usize,
    of: &'static str,
) -> Result<Vec<T>, OptionError> {
    match given {
        [] => Ok(vec![default; needed]),
        [all] => Ok(vec![all.clone(); needed]),
        _ if given.len() == needed => Ok(given.to_vec()),
        _ => Err(OptionError::Count {
            option,
            given: given.len(),
            needed,
            of,
        }),
    }
}

/// Where the labels are.
#[derive(Clone, Debug)]
pub enum Labels {
    /// A text file, with one a line.
    File(PathBuf),
    /// Here.
    Names(Vec<String>),
}

/// What a model's outputs mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HeadKind {
    /// One choice among classes. One output chooses between two.
    Classes,
    /// Findings, each present or not by itself.
    Findings,
    /// The values of a regression.
    Values,
}

impl fmt::Display for HeadKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Classes => "classes",
            Self::Findings => "findings",
            Self::Values => "values",
        })
    }
}

/// Where the channels of a colour input lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChannelOrder {
    /// Plane by plane, as in PyTorch.
    First,
    /// Pixel by pixel, as in Keras and in arrays from PIL.
    Last,
}
