//! What a model's owner can set.

use std::fmt;
use std::path::PathBuf;

use onn_encoding::{Display, Filter, Image, MAX_SIDE, Shape, sample};

use crate::import::text::Role;
use crate::onnx::Onnx;
use crate::{OptionError, import};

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
    /// The sheet of a calibration table, and its columns of the truth, of ids and of file names.
    pub table: sample::Options,
    /// Further columns of it that the model does not read.
    pub ignored: Vec<String>,
    /// The least and the greatest number that a network takes in some columns. By default, a range
    /// that reaches as far again as the calibration table's.
    pub ranges: Vec<(String, [f64; 2])>,
    /// The `tokenizer.json` of a model that reads text.
    pub tokenizer: Option<PathBuf>,
    /// The tokens that each text is padded to. By default, the length that the graph or the tokenizer fixes.
    pub tokens: Option<usize>,
    /// The first token's number in `position_ids`. By default 0, unless that is in doubt.
    pub first_position: Option<u16>,
}

impl Options {
    pub(crate) fn target_agreement(&self) -> Result<f64, OptionError> {
        let target = self.agreement.unwrap_or(DEFAULT_AGREEMENT);
        if !(0.5..1.0).contains(&target) {
            return Err(OptionError::Agreement);
        }
        Ok(target)
    }

    /// The files of a graph that has been read, of the labels and of the tokenizer.
    pub(crate) fn files(&self, onnx: &Onnx) -> Vec<PathBuf> {
        let mut files = onnx.files();
        if let Some(Labels::File(path)) = &self.labels {
            files.push(path.clone());
        }
        files.extend(self.tokenizer.clone());
        files
    }

    /// The owner's preprocessing, for an input of that `shape`.
    pub(crate) fn image(&self, shape: Shape) -> Result<Image, OptionError> {
        let least = shape.height.min(shape.width);
        if self
            .resize
            .is_some_and(|side| !(least..=MAX_SIDE).contains(&side))
        {
            return Err(OptionError::Resize { least });
        }
        if self.crop.is_some() && self.resize.is_none() {
            return Err(OptionError::CropAlone);
        }
        let image = Image {
            shape,
            short_side: self.resize,
            filter: self.filter,
            display: self.display.clone(),
            modalities: self.modalities.clone().unwrap_or_default(),
        };
        image.validate()?;
        Ok(image)
    }

    /// For a model that reads no image.
    pub(crate) fn refuse_image_options(&self) -> Result<(), OptionError> {
        let column = ("--column", self.table.file_column.is_some());
        refuse_any(&self.image_options(), OptionError::NeedsImage)?;
        refuse_any(&[column], OptionError::NeedsImage)
    }

    /// For a model that reads a text.
    pub(crate) fn refuse_for_text(&self) -> Result<(), OptionError> {
        let of_rows = [
            ("--ignore", !self.ignored.is_empty()),
            ("--range", !self.ranges.is_empty()),
        ];
        refuse_any(&self.image_options(), OptionError::NotForText)?;
        refuse_any(&of_rows, OptionError::NotForText)
    }

    /// Each with whether it is given.
    fn image_options(&self) -> Vec<(&'static str, bool)> {
        vec![
            ("--mean", !self.mean.is_empty()),
            ("--std", !self.std.is_empty()),
            ("--resize", self.resize.is_some()),
            ("--crop", self.crop.is_some()),
            ("--size", self.size.is_some()),
            ("--channels", self.channels.is_some()),
            ("--bgr", self.bgr),
            (
                "--window, --depth or --stretch",
                self.display != Display::Own,
            ),
            ("--modality", self.modalities.is_some()),
        ]
    }

    /// For a model that is given no tokenizer.
    pub(crate) fn refuse_text_options(&self, onnx: &Onnx) -> Result<(), OptionError> {
        let given = [
            ("a model of text", import::text::takes(onnx, Role::Ids)),
            ("--tokens", self.tokens.is_some()),
            ("--first-position", self.first_position.is_some()),
            ("--head next-token", self.head == Some(HeadKind::NextToken)),
        ];
        refuse_any(&given, OptionError::NeedsTokenizer)
    }

    /// For calibration samples that are no table.
    pub(crate) fn refuse_table_options(&self) -> Result<(), OptionError> {
        let given = [
            ("--target", !self.table.target.is_empty()),
            ("--id", self.table.id.is_some()),
            ("--column", self.table.file_column.is_some()),
            ("--sheet", self.table.sheet.is_some()),
            ("--ignore", !self.ignored.is_empty()),
            ("--range", !self.ranges.is_empty()),
        ];
        refuse_any(&given, OptionError::NeedsTable)
    }

    /// The head that these options name. Only values have units.
    pub(crate) fn asked_head(&self) -> Option<HeadKind> {
        let has_units = !self.units.is_empty();
        self.head.or(has_units.then_some(HeadKind::Values))
    }
}

/// Gives the `error` for the first of the `options` that is given.
fn refuse_any(
    options: &[(&'static str, bool)],
    error: fn(&'static str) -> OptionError,
) -> Result<(), OptionError> {
    match options.iter().find(|(_, is_given)| *is_given) {
        Some(&(option, _)) => Err(error(option)),
        None => Ok(()),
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
    /// The token that follows a text.
    NextToken,
}

impl fmt::Display for HeadKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Classes => "classes",
            Self::Findings => "findings",
            Self::Values => "values",
            Self::NextToken => "next-token",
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
