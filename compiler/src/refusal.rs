//! The reasons for which a file, a graph, a table, a text, an option or a head is refused.

use std::io;
use std::path::PathBuf;

use onn_encoding::row::{InvalidRow, LEVELS};
use onn_encoding::text::InvalidText;
use onn_encoding::{InvalidImage, scan, table};
use onn_model::limits;

use crate::HeadKind;
use crate::calibration::FEWEST;
use crate::onnx::{ML, ML_OPSETS, OPSETS, OUTPUTS};

/// What is wrong with a file or a folder.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum FileError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Scan(#[from] scan::Error),
    #[error(transparent)]
    Table(#[from] table::Error),
    #[error(transparent)]
    Labels(#[from] LabelsError),
    #[error(transparent)]
    Tokenizer(#[from] onn_tokenizer::InvalidTokenizer),
    #[error("not a file")]
    NotAFile,
    #[error("it has more than {limit} bytes, the most that such a file can hold")]
    TooLarge { limit: u64 },
    #[error("not an ONNX model, or damaged or cut short")]
    NotOnnx,
    #[error("not UTF-8 text; save it as UTF-8")]
    NotText,
}

/// What is wrong with the labels. They are numbered from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum LabelsError {
    #[error("label {0} is empty")]
    Empty(usize),
    #[error("label {0} is longer than {most} bytes", most = limits::LABEL_BYTES)]
    TooLong(usize),
    #[error("label {0} holds a control character")]
    Control(usize),
    #[error("{given} labels, but the model needs {needed}")]
    Count { given: usize, needed: usize },
    #[error("these are the model's own names for its classes, in another order; leave them out")]
    Reordered,
}

/// What is wrong with a graph as a whole.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum GraphError {
    #[error("not an ONNX model, or damaged or cut short")]
    NotOnnx,
    #[error("the model's functions cannot be expanded: {reason}")]
    Functions { reason: String },
    #[error("the model's nodes cannot be put in order: {reason}")]
    Order { reason: String },
    #[error(
        "opset {0} is not supported; export the model with an opset from {first} to {last}",
        first = OPSETS.start(),
        last = OPSETS.end()
    )]
    Opset(i64),
    #[error("version {0} of {ML} is not supported; the latest is {last}", last = ML_OPSETS.end())]
    MlOpset(i64),
    #[error("the model names opsets both before and from 13, in which Softmax differs")]
    MixedOpsets,
    #[error(
        "the model has {0} inputs, and needs one: the image. If it reads a row, give a table as --calibration"
    )]
    Inputs(usize),
    #[error("{0} of the model's inputs are not lists of columns, and only one can be an image")]
    Images(usize),
    #[error(
        "the model's input {0:?} is not one that a text gives. Those are input_ids, attention_mask, token_type_ids and \
         position_ids, each of shape [batch, tokens]; export a language model without its cache of past keys"
    )]
    TextInput(String),
    #[error("the model's input {0:?} must be a tensor of numbers or of text")]
    ColumnType(String),
    #[error(
        "after its trees, the model must only weigh and add their scores, before any final softmax, sigmoid or exponential; \
         node {0:?} does more. Export it with raw scores"
    )]
    AfterTrees(String),
    #[error(
        "beside its trees, another part of the model reads {0:?}; only trees can vote together"
    )]
    BesideTrees(String),
    #[error(
        "the values of the model's leaves span too wide a range for a sum of {} bits to keep its answers",
        limits::SUM_BITS
    )]
    CoarseLeaves,
    #[error("the model's input must be a tensor of floats, or of whole pixels from 0 to 255")]
    InputType,
    #[error(
        "the model's input has shape [{}], which is not a grey or RGB image, and has no --window for each channel",
        described(.0)
    )]
    InputShape(Vec<Option<usize>>),
    #[error("the model has {0} outputs, and needs from 1 to {OUTPUTS}")]
    Outputs(usize),
    #[error(
        "the output has shape {0:?}, and must be one list of at most {most} numbers",
        most = limits::CLASSES
    )]
    OutputShape(Vec<usize>),
    #[error("the model's output does not depend on the input")]
    Constant,
    #[error(
        "the graph needs one threshold or one for each output, each a finite logit or a probability between 0 and 1"
    )]
    Thresholds,
    #[error("the model is damaged: nothing makes tensor {0:?}")]
    MissingTensor(String),
    #[error("cannot read tensor {name:?}: {reason}")]
    Tensor { name: String, reason: String },
    #[error("the weights that lead to node {node:?} are not all finite")]
    Weights { node: String },
    #[error("the model's outputs are not all finite on the calibration samples")]
    NotFinite,
    #[error("the output cannot be compiled: {reason}")]
    LastLayer { reason: String },
    /// The model is beyond a limit on its size.
    #[error("{reason}")]
    TooLarge { reason: String },
}

/// Why a calibration table does not suit a model.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum TableError {
    #[error("the model reads no row, so --calibration must be a folder of images")]
    NoRow,
    #[error(
        "the model takes {needed} columns without names, and the table has {found} for them, from {first:?} to {last:?}. \
         Give those of training, in its order, and name each other column with --target, --id or --ignore"
    )]
    Count {
        needed: usize,
        found: usize,
        first: String,
        last: String,
    },
    #[error(
        "several of the model's inputs leave their number of columns open; export it with fixed shapes"
    )]
    OpenWidths,
    #[error(
        "the model reads the column {0:?}, so it cannot be the --target, the --id or one to --ignore"
    )]
    Reserved(String),
    #[error("the model's columns cannot be served: {0}")]
    Row(InvalidRow),
    #[error(
        "--range names {0:?}, which is no column of numbers that a network reads; trees take any number"
    )]
    NeedlessRange(String),
    #[error("{}{}: {cause}", path.display(), line.map_or(String::new(), |line| format!(", line {line}")))]
    Unreadable {
        path: PathBuf,
        line: Option<u64>,
        cause: String,
    },
    #[error("{unusable} of {tried} calibration rows cannot be used; the first is {first}")]
    MostlyUnusable {
        unusable: usize,
        tried: usize,
        first: Box<Self>,
    },
    #[error("calibration needs at least {FEWEST} different rows, and has {found}")]
    TooFewRows { found: usize },
    #[error(
        "column {name:?} would take {kind}, and {LEVELS} levels of that are too coarse for the model. Take any \
         wild value out of the table, or give --range"
    )]
    CoarseLevels { name: String, kind: String },
}

/// Why a model of text, its tokenizer and its calibration texts do not go together.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum TextError {
    #[error("--calibration must be a table of texts, or a folder of .txt files")]
    Samples,
    #[error(
        "calibration needs at least {FEWEST} different texts, and has {0}; a .txt file is one text, and a table has one in each row"
    )]
    TooFewTexts(usize),
    #[error(
        "the model takes any number of tokens; give the most that a text may have with --tokens"
    )]
    NoTokens,
    #[error("the model takes {0} tokens, which --tokens contradicts")]
    OtherTokens(usize),
    #[error("the tokenizer has no token for padding; save it with padding enabled")]
    NoPadToken,
    #[error(transparent)]
    Invalid(InvalidText),
    #[error(
        "the model takes any number of tokens and no attention_mask, so padding would change its answers. \
         Export it with an attention_mask, or with the fixed length that it was trained on"
    )]
    NoMask,
    #[error(
        "the model finds the padding by its token, which a text can hold too; give the tokenizer a special token for padding alone"
    )]
    PadInTexts,
    #[error(
        "models that pad with token 1 count position_ids from 0 or, like RoBERTa, from 2; give --first-position 0 or --first-position 2"
    )]
    FirstPosition,
    #[error("--first-position is for a graph that takes the input position_ids")]
    NoPositionInput,
    #[error("the model has a score for each token; give --head next-token, or else --head classes")]
    UnsettledTokens,
    #[error("the tokenizer names the next token, so --labels does not suit it")]
    LabelledTokens,
    #[error(
        "the model gives {scores} scores, and the next token needs one for each of the tokenizer's {vocabulary}"
    )]
    FewScores { scores: usize, vocabulary: usize },
    #[error(
        "the model has a score for each token but no causal mask, so it does not give the next token"
    )]
    NotCausal,
    #[error(
        "a prompt is padded on the left, so the model needs the inputs attention_mask and position_ids; export it with both"
    )]
    NoPositions,
}

/// An option that is invalid, does not suit the model, or is needed and missing.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum OptionError {
    #[error("--agreement must be at least 50% and below 100%")]
    Agreement,
    #[error("--resize must lie between the model's input size, {least}, and {most}", most = limits::SIDE)]
    Resize { least: usize },
    #[error("--crop needs --resize, the short side that an image is scaled to first")]
    CropAlone,
    #[error(
        "the model's input has shape [{}]; give the image's size with --size HEIGHTxWIDTH",
        described(.0)
    )]
    NoSize(Vec<Option<usize>>),
    #[error("the model takes images of {height} × {width}, which --crop or --size contradicts")]
    Size { height: usize, width: usize },
    #[error(
        "the model does not show whether channels come plane by plane or pixel by pixel; give --channels first or --channels last"
    )]
    NoChannelOrder,
    #[error("{option} has {given} values; give one, or one for each of the model's {needed} {of}")]
    Count {
        option: &'static str,
        given: usize,
        needed: usize,
        of: &'static str,
    },
    #[error("--mean must be finite")]
    Mean,
    #[error("--std must be above zero")]
    Std,
    #[error(
        "the model's input holds integers, and --mean and --std give values that it cannot hold"
    )]
    NotWhole,
    #[error("the model's outputs are {0:?}; choose the scores with --output-name")]
    OutputName(Vec<String>),
    #[error("--threshold is a probability above 0 and below 1")]
    Threshold,
    #[error("--threshold suits only findings, or one output that says yes or no")]
    NeedlessThreshold,
    #[error(
        "a unit has at most {} bytes, and no control character",
        limits::LABEL_BYTES
    )]
    Unit,
    #[error("--unit suits only --head values")]
    NeedlessUnit,
    #[error("{0} suits only a model that reads an image; a row's scaler belongs in the graph")]
    NeedsImage(&'static str),
    #[error("{0} does not suit a model that reads a text")]
    NotForText(&'static str),
    #[error("{0} needs --tokenizer, the tokenizer.json that the model was trained with")]
    NeedsTokenizer(&'static str),
    #[error("{0} suits only a table as --calibration")]
    NeedsTable(&'static str),
    #[error("--approximate saves nothing on trees, whose comparisons are always exact")]
    ApproximateTrees,
    #[error(transparent)]
    Image(#[from] InvalidImage),
}

/// Why it is not known what a model's outputs mean.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum HeadError {
    /// Neither the graph, the labels nor the calibration outputs settle it.
    #[error(
        "cannot tell what the model's outputs mean: the graph ends in no softmax or sigmoid, and {0}. \
         Give --head classes (one choice), --head findings (each present or not) or --head values (a regression)"
    )]
    Unsettled(Seen),
    /// The graph does not say what it makes of its trees' scores.
    #[error("cannot tell what the model's outputs mean; give --head classes, findings or values")]
    UnsettledTrees,
    /// The options ask for one head, and the graph shows another.
    #[error("the options ask for {asked}, but the graph ends in {shown}")]
    Contradicted {
        /// What the options say.
        asked: HeadKind,
        /// What the graph says.
        shown: HeadKind,
    },
    /// The one output can only be a value, and the options do not say that it is one.
    #[error(
        "the model's one output is never negative, so it is no logit, and it is no probability either; \
         give --head values for a regression, or export the model without its last activation"
    )]
    NeverNegative,
}

/// What a model gave on the calibration images.
#[derive(Clone, Debug, PartialEq)]
pub struct Seen {
    /// The model's outputs.
    pub outputs: usize,
    /// The least of them on any image.
    pub low: f32,
    /// The greatest.
    pub high: f32,
    /// The images on which no output, one output and several were above zero.
    pub above_zero: [usize; 3],
}

impl std::fmt::Display for Seen {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let outputs = self.outputs;
        let low = self.low;
        let high = self.high;
        let [none, one, several] = self.above_zero;
        write!(f, "on {} calibration samples ", none + one + several)?;
        if outputs == 1 {
            return write!(f, "its one output runs from {low:.2} to {high:.2}");
        }
        write!(
            f,
            "its {outputs} outputs run from {low:.2} to {high:.2} and do not clearly compete as classes do \
             (none is above zero on {none} samples, one on {one}, and several on {several})"
        )
    }
}

/// Such as "? × 3 × 16".
fn described(dims: &[Option<usize>]) -> String {
    let extent = |extent: &Option<usize>| extent.map_or("?".into(), |extent| extent.to_string());
    dims.iter().map(extent).collect::<Vec<_>>().join(" × ")
}

impl GraphError {
    pub(crate) fn too_large(reason: String) -> Self {
        Self::TooLarge { reason }
    }

    pub(crate) fn last_layer(reason: String) -> Self {
        Self::LastLayer { reason }
    }
}
