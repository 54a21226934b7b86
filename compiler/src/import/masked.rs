//! Scores that a padding mask has been added to. The mask stays apart until a softmax reads them.

use std::rc::Rc;

use onn_encoding::text::Padding;
use onn_model::Text;

use super::by_length::ByLength;
use super::call::{Call, uniform};
use super::elementwise::combined;
use super::movement::expanded;
use super::value::Value;
use crate::error::{Outcome, require};
use crate::float::Binary;
use crate::tensor::Array;

/// A constant that lowers a score by so much masks it.
pub const MASK_PENALTY: f32 = 5e3;

pub const NEEDS_A_SOFTMAX: &str = "it reads masked scores, which can only be moved, scaled or shifted before a softmax or a maximum";

/// The least length of a text for which a score counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Gate(pub u32);

impl Gate {
    pub const OPEN: Self = Self(1);
    pub const CLOSED: Self = Self(u32::MAX);
}

impl Default for Gate {
    fn default() -> Self {
        Self::OPEN
    }
}

pub struct Masked {
    pub text: Rc<Text>,
    pub scores: Value,
    /// In the shape of the scores.
    pub gates: Array<Gate>,
}

impl Masked {
    /// The `scores` behind these `gates`, and behind any that they have already.
    pub fn value(text: &Rc<Text>, scores: Value, gates: &Array<Gate>) -> Outcome<Value> {
        let (scores, gates) = match scores {
            Value::Masked(own) => (own.scores.clone(), own.gates.zip(gates, Gate::max)?),
            _ => {
                let gates = gates.broadcast(scores.dims())?;
                (scores, gates)
            }
        };
        Ok(Value::Masked(Rc::new(Self {
            text: text.clone(),
            scores,
            gates,
        })))
    }
}

/// The result of an `operation` that masks scores or reads masked ones, if it is one.
pub fn combine(
    call: &mut Call,
    operation: Binary,
    operands: [&Value; 2],
) -> Outcome<Option<Value>> {
    let is_mask =
        |value: &Value| matches!(value, Value::ByLength(own) if own.reaches_down_to(-MASK_PENALTY));
    let constant = |value: &Value| match value {
        Value::Constant(values) => uniform(values),
        _ => None,
    };
    let (masked, other) = match (operation, operands) {
        (
            Binary::Add,
            [scores, mask @ Value::ByLength(own)] | [mask @ Value::ByLength(own), scores],
        ) if is_mask(mask) => {
            return added(call, scores, own).map(Some);
        }
        (Binary::Sub, [scores, Value::ByLength(penalty)]) => {
            let negated = penalty.map(|values| Ok(values.map(|value| -value)))?;
            return combined(call, Binary::Add, scores, &negated).map(Some);
        }
        (Binary::Sub | Binary::Div, [_, Value::Masked(_)]) => return Err(NEEDS_A_SOFTMAX.into()),
        (_, [Value::Masked(masked), other] | [other, Value::Masked(masked)]) => (masked, other),
        _ => return Ok(None),
    };
    let scores = match (operation, constant(other)) {
        // Exporters keep two masks from adding up to −∞.
        (Binary::Max, Some(floor)) if floor <= -MASK_PENALTY => masked.scores.clone(),
        (Binary::Add | Binary::Sub, _) | (Binary::Mul | Binary::Div, Some(0.01..=100.0)) => {
            combined(call, operation, &masked.scores, other)?
        }
        _ => return Err(NEEDS_A_SOFTMAX.into()),
    };
    Masked::value(&masked.text, scores, &masked.gates).map(Some)
}

/// `Where`, for a `test` that depends on the length.
pub fn select(call: &mut Call, test: &ByLength, yes: &Value, no: &Value) -> Outcome<Value> {
    let either = |[no, yes]: [f32; 2]| {
        test.map(|flags| Ok(flags.map(|flag| if flag == 0.0 { no } else { yes })))
    };
    let masks = |value: &Value| match value {
        Value::Constant(values) => values.data().iter().all(|&value| value <= -MASK_PENALTY),
        _ => false,
    };
    if masks(no) {
        combined(call, Binary::Add, yes, &either([f32::MIN, 0.0])?)
    } else if masks(yes) {
        combined(call, Binary::Add, no, &either([0.0, f32::MIN])?)
    } else {
        let mut parts = Vec::new();
        for (value, flags) in [(yes, either([0.0, 1.0])?), (no, either([1.0, 0.0])?)] {
            parts.push(match value {
                Value::Constant(values) if uniform(values) == Some(0.0) => value.clone(),
                _ => combined(call, Binary::Mul, value, &flags)?,
            });
        }
        combined(call, Binary::Add, &parts[0], &parts[1])
    }
}

/// The sum of some `scores` and a `mask`, which may hold a bias too.
fn added(call: &mut Call, scores: &Value, mask: &ByLength) -> Outcome<Value> {
    let text = &mask.text;
    let each = mask.distinct()?;
    let gates = gates(&each, |_| 1).or_else(|| {
        // Some exporters open the rows of the padding again, which no token reads.
        let is_square = each[0].dims().ends_with(&[text.tokens; 2]);
        let row_length = |index: usize| text.tokens - index / text.tokens % text.tokens;
        gates(&each, row_length).filter(|_| is_square && text.padding == Padding::Left)
    });
    let gates = gates.ok_or("its mask must only open more scores as the text grows")?;
    let whole = &each[text.tokens - 1];
    let gates = Array::new(whole.dims().to_vec(), gates)?;
    let bias = whole.map(|value| if value <= -MASK_PENALTY { 0.0 } else { value });
    let biased = combined(call, Binary::Add, scores, &Value::Constant(bias))?;
    require(
        !matches!(biased, Value::Constant(_) | Value::ByLength(_)),
        "its scores do not depend on the text",
    )?;
    Masked::value(text, expanded(call, &biased, mask.dims().to_vec())?, &gates)
}

/// The gate of each element of a mask, given for `each` length. An element matters only from its
/// `least` length on, and must keep one value once it is open.
fn gates(each: &[Array<f32>], least: impl Fn(usize) -> usize) -> Option<Vec<Gate>> {
    let gate = |index: usize| {
        let at = |length: usize| each[length - 1].data()[index];
        let Some(first) = (least(index)..=each.len()).find(|&length| at(length) > -MASK_PENALTY)
        else {
            return Some(Gate::CLOSED);
        };
        let stays = (first..=each.len()).all(|length| at(length) == at(first));
        stays.then_some(Gate(first as u32))
    };
    (0..each[0].data().len()).map(gate).collect()
}
