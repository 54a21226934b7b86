//! The end of a model: which values are the logits, and how they are read.

use onn_model::limits;

use super::builder::{Builder, Mixture};
use super::cell::{Cell, Cells};
use super::functions::sigmoid;
use super::value::{Value, Variable};
use crate::GraphError;
use crate::float::{Curve, Interval, TailStep};
use crate::written::Scale;

/// How far a probability may be off. A quantised sigmoid ends at 255/256.
const TOLERANCE: f32 = 5e-3;
/// How far single precision can move the scale and offset that are fitted to a sigmoid.
const FIT_ERROR: f32 = 1e-4;
/// A mean of softmaxes is resolved down to this.
const LEAST_PROBABILITY: f32 = 1e-4;
/// An argument by which a final sigmoid or threshold has levelled off.
const FAR: f32 = 1e6;

/// What a graph shows of the meaning of its output.
#[derive(Clone, Debug, PartialEq)]
pub enum Shown {
    /// One class is chosen, as by a softmax, an argmax or a classifier operator.
    Choice,
    /// Each output is a probability.
    Probabilities,
    /// Each logit is compared with its threshold.
    Thresholds(Vec<f64>),
    Regression,
    /// The one output is neither a logit nor a probability.
    NeverNegative,
    Nothing,
}

/// How a model's output is read.
pub struct Ending {
    pub logits: Vec<Cell>,
    pub shown: Shown,
    /// What the graph's own [`scores`] are.
    pub scale: Scale,
}

/// The values that the graph gives, or those that it compares.
pub fn scores(builder: &mut Builder, output: &Value) -> Result<Cells, GraphError> {
    let cells = match output {
        Value::Variable(variable) => variable.cells(builder).map_err(GraphError::last_layer)?,
        Value::Decision(decision) => decision.logits.clone(),
        _ => return Err(GraphError::Constant),
    };
    let is_list = cells.dims().iter().filter(|&&extent| extent > 1).count() <= 1;
    if !is_list || !(1..=limits::CLASSES).contains(&cells.data().len()) {
        return Err(GraphError::OutputShape(cells.dims().to_vec()));
    }
    Ok(cells)
}

/// Finds the logits under a model's output, and what the graph shows of them.
pub fn finish(builder: &mut Builder, output: &Value) -> Result<Ending, GraphError> {
    let cells = scores(builder, output)?;
    let of_probabilities = |logits, shown| {
        Ok(Ending {
            logits,
            shown,
            scale: Scale::Probabilities,
        })
    };
    let is_untouched = !matches!(output, Value::Decision(decision) if !decision.tail.is_empty());
    let mixture = builder
        .mixture_of_softmaxes(&cells)
        .filter(|_| is_untouched);
    if let Some(Mixture {
        total,
        is_whole: true,
    }) = mixture
    {
        // The softmax of the logarithms of probabilities gives them back.
        let logarithm = (Curve::argument() / total)
            .max(LEAST_PROBABILITY)
            .then_rising(f32::ln);
        let logits = builder
            .activate(&cells, &logarithm)
            .map_err(GraphError::last_layer)?;
        return Ok(Ending {
            logits: logits.data().to_vec(),
            shown: Shown::Choice,
            scale: Scale::Logits,
        });
    }
    if let Value::Variable(variable) = output
        && let Some(distances) = under_threshold(variable)
    {
        // The distance of a sigmoid from a half has the sign of its logit.
        let halves = distances.map(|cell| cell.scaled(1.0, 0.5));
        let logits = under_sigmoids(builder, &halves).unwrap_or_else(|| distances.data().to_vec());
        let thresholds = vec![0.0; logits.len()];
        return of_probabilities(logits, Shown::Thresholds(thresholds));
    }
    let shown = match (under_sigmoids(builder, &cells).as_deref(), output) {
        (Some(&[no, yes]), _) if are_opposite(no, yes) => {
            return of_probabilities(vec![yes], Shown::Choice);
        }
        (Some(logits), Value::Variable(_)) => {
            return of_probabilities(logits.to_vec(), Shown::Probabilities);
        }
        (Some(logits), Value::Decision(decision))
            if decision.is_class || matches!(decision.tail[..], [TailStep::Normalise(_), ..]) =>
        {
            return of_probabilities(logits.to_vec(), Shown::Choice);
        }
        (None, Value::Variable(variable)) => {
            let hull =
                mixture.map_or_else(|| builder.hull(&cells), |own| Interval::new(0.0, own.total));
            let is_near = |end: f32, value: f32| (end - value).abs() < TOLERANCE;
            if is_near(hull.low, 0.0) && is_near(hull.high, 1.0) {
                let curve = variable.curve.clone().then_rising(bounded_logit);
                let logits = variable.with_curve(curve, &builder.name).cells(builder);
                let logits = logits.map_err(GraphError::last_layer)?;
                return of_probabilities(logits.data().to_vec(), Shown::Probabilities);
            }
            if cells.data().len() == 1 && is_near(hull.low, 0.0) {
                Shown::NeverNegative
            } else {
                Shown::Nothing
            }
        }
        _ => Shown::Choice,
    };
    Ok(Ending {
        logits: cells.data().to_vec(),
        shown,
        scale: Scale::Logits,
    })
}

/// The logit of a probability that is no plain sigmoid, such as the mean of two, and may be 0 or 1.
fn bounded_logit(probability: f32) -> f32 {
    let probability = probability.clamp(1e-3, 1.0 - 1e-3);
    (probability / (1.0 - probability)).ln()
}

/// For an output that steps between 0 and 1, as `sigmoid(x) > 0.5` does: how far past the step it is.
fn under_threshold(variable: &Variable) -> Option<Cells> {
    let curve = &variable.curve;
    let Interval { low, high } = crossing(curve, 0.5);
    let before = curve.at(-FAR);
    let after = curve.at(FAR);
    // From about 2^-16 to 2^12 times the size of the step's place.
    let mut distances = (-64..48).map(|step| (step as f32 / 4.0).exp2() * (1.0 + low.abs()));
    let is_level =
        |distance: f32| curve.at(low - distance) == before && curve.at(high + distance) == after;
    let is_step = matches!([before, after], [0.0, 1.0] | [1.0, 0.0]) && distances.all(is_level);
    let sign = after - before;
    is_step.then(|| {
        variable
            .argument()
            .map(|cell| cell.scaled(sign, -sign * low))
    })
}

fn under_sigmoids(builder: &Builder, cells: &Cells) -> Option<Vec<Cell>> {
    cells
        .data()
        .iter()
        .map(|cell| under_sigmoid(builder, cell))
        .collect()
}

/// The value that `cell` is the sigmoid of, if it is one.
pub fn under_sigmoid(builder: &Builder, cell: &Cell) -> Option<Cell> {
    let (map, index) = cell.place()?;
    let (argument, curve) = builder.tables.get(&map)?;
    let (scale, offset) = logistic(&(curve.clone() * cell.scale + cell.offset))?;
    Some(Cell {
        source: Some((*argument as u32, index as u32)),
        scale,
        offset,
    })
}

/// The `scale` and `offset` for which `curve` is `sigmoid(scale · x + offset)`, if there are any.
fn logistic(curve: &Curve) -> Option<(f32, f32)> {
    // The line through the arguments at which the logit is −2 and 2.
    let below = crossing(curve, sigmoid(-2.0)).low;
    let above = crossing(curve, sigmoid(2.0)).low;
    let mut scale = 4.0 / (above - below);
    let mut offset = -scale * (above + below) / 2.0;
    // A plain sigmoid and its complement keep their argument exactly.
    if is_about(scale.abs(), 1.0) {
        scale = scale.signum();
    }
    if offset.abs() < FIT_ERROR {
        offset = 0.0;
    }
    let near = (-32..=32).map(|step| step as f32 / 4.0);
    let far = [-1024.0, -64.0, -16.0, 16.0, 64.0, 1024.0];
    near.chain(far)
        .all(|logit| (curve.at((logit - offset) / scale) - sigmoid(logit)).abs() < TOLERANCE)
        .then_some((scale, offset))
}

/// By bisection, two close arguments between which `curve` passes `level`, if it does so once.
fn crossing(curve: &Curve, level: f32) -> Interval {
    let starts_below = curve.at(-FAR) < level;
    let mut bracket = Interval::new(-FAR, FAR);
    for _ in 0..64 {
        let middle = (bracket.low + bracket.high) / 2.0;
        if (curve.at(middle) < level) == starts_below {
            bracket.low = middle;
        } else {
            bracket.high = middle;
        }
    }
    bracket
}

/// Whether two logits are those of a probability and its complement.
fn are_opposite(no: Cell, yes: Cell) -> bool {
    no.source == yes.source
        && is_about(no.scale, -yes.scale)
        && (no.offset + yes.offset).abs() < TOLERANCE
}

fn is_about(one: f32, other: f32) -> bool {
    (one - other).abs() <= FIT_ERROR * other.abs()
}
