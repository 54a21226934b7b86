//! What the checks of a plan and its weights share. A plan may come from a hostile server, so every
//! size is bounded before it is multiplied.

use std::fmt;

use onn_encoding::InvalidImage;
use onn_encoding::row::InvalidRow;
use onn_encoding::text::InvalidText;

use crate::{Axis, Shape, Tensor, Window, limits};

/// Where a plan or its weights break a rule.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("stage {stage}: {rule}")]
pub struct Invalid {
    /// The index of the operation; the output comes last.
    pub stage: usize,
    /// What is wrong.
    pub rule: Rule,
}

/// What can be wrong with a plan or its weights.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum Rule {
    #[error("it has at least {found} {quantity}, and the limit is {}", quantity.limit())]
    Limit { quantity: Quantity, found: usize },
    #[error(transparent)]
    Image(#[from] InvalidImage),
    #[error(transparent)]
    Row(#[from] InvalidRow),
    #[error(transparent)]
    Text(#[from] InvalidText),
    #[error("the tokenizer is missing, or is not the one that the plan names")]
    Tokenizer,
    #[error("the next token can only be a choice among classes, after a text")]
    NextToken,
    #[error("a look-up must read the bytes of an input, at each position by itself")]
    LookUp,
    #[error("an input's values do not fill 1 to {} bits", limits::INPUT_BITS)]
    InputRange,
    #[error("it reads a tensor that does not exist yet")]
    MissingTensor,
    #[error("a shape is out of range")]
    Shape,
    #[error("a window is out of range")]
    Window,
    #[error("an activation's width is out of range")]
    ValueWidth,
    #[error("the sum is too narrow for its clamp")]
    NarrowSum,
    #[error("a sum is too wide")]
    WideSum,
    #[error("a sum's weights are too large")]
    LargeWeights,
    #[error("a sum has no terms")]
    NoTerms,
    #[error("a term's channels do not fit")]
    Channels,
    #[error("a public map does not fit its input or its sum")]
    PublicMap,
    #[error("a view does not give as many values as are needed")]
    View,
    #[error("a pool multiplies every value by zero")]
    PoolWithoutGain,
    #[error("a maximum reads padding alone")]
    MaximumOfPadding,
    #[error("the labels, thresholds or scales do not match the outputs in number")]
    OutputCount,
    #[error("a label or a unit is too long, or holds a control character")]
    Label,
    #[error("the scale of the logits, a threshold or a step is out of range")]
    OutputScale,
    #[error("the weights do not match the plan")]
    WeightsShape,
    #[error("a table's entries do not fit")]
    TableEntries,
    #[error("a table is not in the straight runs that it promises")]
    TableRuns,
    #[error("a sum could overflow")]
    Overflow,
    #[error("the weights exceed their stated norm")]
    Norm,
    #[error("the report does not match the plan")]
    Report,
}

/// What the [`limits`] count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each is described at its limit")]
pub enum Quantity {
    Inputs,
    Operations,
    Terms,
    Values,
    Reads,
    AxisTaps,
    Weights,
    Products,
    MaximumTaps,
    PoolGain,
    TableEntries,
    Classes,
}

impl Quantity {
    /// The most that a plan may have.
    pub fn limit(self) -> usize {
        self.limit_and_name().0
    }

    fn limit_and_name(self) -> (usize, &'static str) {
        match self {
            Self::Inputs => (limits::INPUTS, "inputs"),
            Self::Operations => (limits::OPS, "operations"),
            Self::Terms => (limits::TERMS, "terms in a sum"),
            Self::Values => (limits::VALUES, "activations"),
            Self::Reads => (limits::READS, "readings of a value"),
            Self::AxisTaps => (limits::AXIS_TAPS, "taps along its windows' axes"),
            Self::Weights => (limits::WEIGHTS, "weights"),
            Self::Products => (limits::PRODUCTS, "multiplications"),
            Self::MaximumTaps => (limits::MAX_TAPS, "taps in a maximum"),
            Self::PoolGain => (limits::POOL_GAIN as usize, "as a pool's gain"),
            Self::TableEntries => ((1 << limits::TABLE_BITS) + 1, "entries in a table"),
            Self::Classes => (limits::CLASSES, "classes"),
        }
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.limit_and_name().1)
    }
}

pub(crate) type Checked = Result<(), Rule>;

pub(crate) fn require(holds: bool, rule: Rule) -> Checked {
    if holds { Ok(()) } else { Err(rule) }
}

pub(crate) fn within(quantity: Quantity, found: usize) -> Checked {
    require(found <= quantity.limit(), Rule::Limit { quantity, found })
}

pub(crate) fn at(stage: usize) -> impl Fn(Rule) -> Invalid {
    move |rule| Invalid { stage, rule }
}

fn is_side(side: usize) -> bool {
    (1..=limits::SIDE).contains(&side)
}

pub(crate) fn check_axis(axis: Axis) -> Checked {
    let sides = [axis.size, axis.stride, axis.dilation];
    require(
        sides.into_iter().all(is_side) && axis.padding.unsigned_abs() <= limits::SIDE,
        Rule::Window,
    )
}

pub(crate) fn check_window(window: Window) -> Checked {
    check_axis(window.rows).and(check_axis(window.columns))
}

pub(crate) fn check_value_width(bits: u32) -> Checked {
    require((1..=limits::VALUE_BITS).contains(&bits), Rule::ValueWidth)
}

/// Follows a plan's tensors, and totals the work that it asks for.
#[derive(Default)]
pub(crate) struct Checker {
    pub(crate) tensors: Vec<Tensor>,
    /// So many of the first tensors are inputs.
    pub(crate) inputs: usize,
    /// One for each [`Quantity`], of which `Classes` is the last.
    totals: [usize; Quantity::Classes as usize + 1],
}

impl Checker {
    pub(crate) fn tensor(&self, index: usize) -> Result<Tensor, Rule> {
        self.tensors.get(index).copied().ok_or(Rule::MissingTensor)
    }

    /// Checks a shape, and counts its values.
    pub(crate) fn shape(&mut self, shape: Shape) -> Checked {
        let has_channels = (1..=limits::CHANNELS).contains(&shape.channels);
        require(
            has_channels && is_side(shape.height) && is_side(shape.width),
            Rule::Shape,
        )?;
        self.count(Quantity::Values, shape.size())
    }

    pub(crate) fn count(&mut self, quantity: Quantity, amount: usize) -> Checked {
        let total = &mut self.totals[quantity as usize];
        *total = total.saturating_add(amount);
        within(quantity, *total)
    }
}
