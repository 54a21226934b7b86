//! The operators that end a classifier. The protocols find the winner from the logits, so these are
//! only followed, to make sure that each leaves the winner as it is.

use super::call::{Call, axis};
use super::cell::Cells;
use super::head::under_sigmoid;
use super::value::{Value, Variable};
use crate::error::{Outcome, require};
use crate::float::{Norm, TailStep, after_tail};
use crate::tensor::Array;

pub const AT_THE_END: &str =
    "it reads an ArgMax or normalised scores, which are supported only at the end of the model";

#[derive(Clone)]
pub struct Decision {
    pub logits: Cells,
    /// What the graph has done to the logits so far.
    pub tail: Vec<TailStep>,
    /// In the tensor's shape, the class that each element tells of.
    pub places: Array<u32>,
    /// Whether only the winner is left.
    pub is_class: bool,
}

impl Decision {
    pub fn new(logits: Cells) -> Self {
        let mut classes = 0..;
        Self {
            places: logits.map(|_| classes.next().unwrap_or(0)),
            logits,
            tail: Vec::new(),
            is_class: false,
        }
    }

    /// The winner alone, in a tensor of `rank` axes.
    pub fn into_class(self, rank: usize) -> Outcome<Value> {
        Ok(Value::Decision(Self {
            places: Array::new(vec![1; rank], vec![0])?,
            is_class: true,
            ..self
        }))
    }

    /// The scores after one more step.
    pub fn then(mut self, step: TailStep) -> Outcome<Value> {
        require(!self.is_class, AT_THE_END)?;
        self.tail.push(step);
        // Each step keeps, reverses or destroys the order of all scores alike, so one pair tells.
        let pair = after_tail(&self.tail, &[0.25, 0.75]);
        require(
            pair[0] <= pair[1],
            "it does not keep the order of the scores",
        )?;
        Ok(Value::Decision(self))
    }

    /// The same decision, with its elements moved to `places`.
    pub fn moved(self, places: Array<u32>) -> Outcome<Value> {
        let is_second_of_two = self.logits.data().len() == 2 && places.data() == [1];
        require(
            places.data() == self.places.data() || is_second_of_two,
            "it drops or reorders classes after they have been compared",
        )?;
        Ok(Value::Decision(Self { places, ..self }))
    }
}

/// Whether an operator may read a decision.
pub fn follows(operator: &str) -> bool {
    matches!(
        operator,
        "Identity"
            | "Cast"
            | "CastLike"
            | "Dropout"
            | "Reshape"
            | "Flatten"
            | "Transpose"
            | "Squeeze"
            | "Unsqueeze"
            | "Log"
            | "Exp"
            | "Div"
            | "QuantizeLinear"
            | "DequantizeLinear"
            | "Softmax"
            | "LogSoftmax"
            | "ArgMax"
            | "ZipMap"
            | "Normalizer"
            | "ArrayFeatureExtractor"
            | "LabelEncoder"
    )
}

/// A softmax over all the classes, or its logarithm.
pub fn softmax(call: &mut Call, is_log: bool) -> Outcome<Value> {
    compared(call)?.then(if is_log {
        TailStep::LogSoftmax
    } else {
        TailStep::Softmax
    })
}

/// The values of a softmax that turns out not to end the model.
pub fn worked_out(call: &mut Call, decision: &Decision) -> Outcome<Value> {
    let is_whole =
        !decision.is_class && decision.places.data().len() == decision.logits.data().len();
    let is_log = match decision.tail[..] {
        [TailStep::Softmax] if is_whole => false,
        [TailStep::LogSoftmax] if is_whole => true,
        _ => return Err(AT_THE_END.into()),
    };
    let axes = Vec::from_iter(0..decision.logits.dims().len());
    let result = super::softmax::along(call, &decision.logits.clone().into(), &axes, is_log)?;
    super::movement::reshaped(call, &result, decision.places.dims().to_vec())
}

pub fn arg_max(call: &mut Call) -> Outcome<Value> {
    require(
        !call.flag("select_last_index", false),
        "a tie can go only to the first class; export it without select_last_index",
    )?;
    let decision = compared(call)?;
    let dims = decision.places.dims();
    require_all(&decision, dims[axis(call.int("axis", 0), dims.len())?])?;
    let rank = dims.len() - usize::from(!call.flag("keepdims", true));
    decision.into_class(rank)
}

pub fn normalizer(call: &mut Call) -> Outcome<Value> {
    let norm = match call.text("norm", "MAX") {
        "MAX" => Norm::Max,
        "L1" => Norm::L1,
        "L2" => Norm::L2,
        other => return Err(format!("norm {other:?} is not known")),
    };
    let decision = compared(call)?;
    require_all(
        &decision,
        decision.places.dims().last().copied().unwrap_or(1),
    )?;
    normalised(call, decision, norm)
}

/// `scores / total`, if `total` is their sum, as in a one-vs-rest classifier.
pub fn shares(call: &mut Call, scores: &Value, total: &Value) -> Outcome<Option<Value>> {
    match with_total(call, scores, total)? {
        Some((decision, total)) if above_zero(total).all(|(sum, value)| value == sum) => {
            normalised(call, decision, Norm::L1).map(Some)
        }
        _ => Ok(None),
    }
}

/// `scores + guard`, if `guard` is 1 where their sum is 0, and 0 elsewhere. skl2onnx adds that
/// before it divides by the sum. All classes get the same, so the winner stays.
pub fn guarded(call: &mut Call, scores: &Value, guard: &Value) -> Outcome<Option<Value>> {
    let is_guard = |guard: &Variable| {
        guard.curve.at(0.0) == 1.0 && above_zero(guard).all(|(_, value)| value == 0.0)
    };
    Ok(with_total(call, scores, guard)?
        .filter(|(_, guard)| is_guard(guard))
        .map(|(decision, _)| Value::Decision(decision)))
}

/// `scores` as a decision, if `other` is a function of their sum.
fn with_total<'v>(
    call: &mut Call,
    scores: &Value,
    other: &'v Value,
) -> Outcome<Option<(Decision, &'v Variable)>> {
    let Value::Variable(other) = other else {
        return Ok(None);
    };
    let Some(summed) = other.summands() else {
        return Ok(None);
    };
    let decision = undecided(call, scores)?;
    let is_sum = decision.tail.is_empty() && !decision.is_class && decision.logits == *summed;
    Ok(is_sum.then_some((decision, other)))
}

/// Arguments from tiny to large, each with what the curve of `variable` makes of it.
fn above_zero(variable: &Variable) -> impl Iterator<Item = (f32, f32)> {
    (-100..32)
        .map(|exponent| 2f32.powi(exponent))
        .map(|argument| (argument, variable.curve.at(argument)))
}

fn normalised(call: &Call, decision: Decision, norm: Norm) -> Outcome<Value> {
    let logits = &decision.logits;
    let is_sigmoid = |cell| under_sigmoid(call.builder, cell).is_some();
    require(
        !decision.tail.is_empty()
            || logits.data().iter().all(is_sigmoid)
            || call.builder.hull(logits).low >= 0.0,
        "it is supported only on final scores that cannot be negative",
    )?;
    decision.then(TailStep::Normalise(norm))
}

fn compared(call: &mut Call) -> Outcome<Decision> {
    undecided(call, &call.input(0)?)
}

fn undecided(call: &mut Call, scores: &Value) -> Outcome<Decision> {
    match scores {
        Value::Decision(decision) => Ok(decision.clone()),
        _ => call.cells_of(scores).map(Decision::new),
    }
}

fn require_all(decision: &Decision, rivals: usize) -> Outcome<()> {
    require(
        rivals == decision.logits.data().len() && rivals > 1,
        "it does not run over all the classes",
    )
}
