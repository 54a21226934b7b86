//! The end of a classifier: which values are the logits, and how they are read.

use onn_model::{Head, limits};

use super::affine::Affine;
use super::builder::{Builder, checked_shape};
use super::call::{Call, axis};
use super::cell::{Cell, Cells};
use super::dense::project;
use super::functions::sigmoid;
use super::value::{Decision, Value, Variable};
use crate::array::Array;
use crate::error::{Outcome, require};
use crate::float::Curve;
use crate::onnx::proto;

const OUTPUTS: usize = 64;
/// How far a probability may be off. A quantised sigmoid ends at 255/256.
const TOLERANCE: f32 = 5e-3;

/// The output to compile: the one that is `wanted`, or the first if all tell of the same logits.
pub fn output<'a>(graph: &'a proto::Graph, wanted: Option<&str>) -> Outcome<&'a str> {
    let names: Vec<&str> = graph.output.iter().map(|output| &*output.name).collect();
    let origin = |mut name: &'a str| {
        for (index, node) in graph.node.iter().enumerate().rev() {
            if node.output.iter().any(|output| output == name) {
                // It looks up either a class among stored names, or a stored class among scores.
                let looks_up_name = node.op_type == "ArrayFeatureExtractor"
                    && !graph
                        .initializer
                        .iter()
                        .any(|tensor| node.input.get(1) == Some(&tensor.name));
                match node.input.get(usize::from(looks_up_name)) {
                    Some(input) if keeps_decision(&node.op_type) => name = input,
                    _ => return Some(index),
                }
            }
        }
        None
    };
    require(
        (1..=OUTPUTS).contains(&names.len()),
        format!("the model has {} outputs", names.len()),
    )?;
    let chosen = match wanted {
        Some(wanted) => names.iter().find(|&&name| name == wanted),
        None => names
            .first()
            .filter(|first| names.iter().all(|name| origin(name) == origin(first))),
    };
    chosen.copied().ok_or_else(|| {
        format!("the model's outputs are {names:?}; choose the scores with --output-name")
    })
}

/// Whether an operator leaves the winner of a softmax or an argmax as it is.
pub fn keeps_decision(operator: &str) -> bool {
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
            | "QuantizeLinear"
            | "DequantizeLinear"
            | "Softmax"
            | "LogSoftmax"
            | "ArgMax"
            | "ZipMap"
            | "Normalizer"
            | "ArrayFeatureExtractor"
    )
}

/// Softmax, LogSoftmax and ArgMax.
pub fn decide(call: &mut Call) -> Outcome<Value> {
    let logits = call.cells(0)?;
    let (dims, is_class) = (logits.dims(), call.operator() == "ArgMax");
    let flattens = !is_class && call.onnx.opset < 13;
    let first = axis(
        call.int(
            "axis",
            if is_class {
                0
            } else if flattens {
                1
            } else {
                -1
            },
        ),
        dims.len(),
    )?;
    let rivals: usize = if flattens {
        dims[first..].iter().product()
    } else {
        dims[first]
    };
    require(
        rivals == logits.data().len() && rivals > 1,
        "it does not run over all the classes",
    )?;
    Ok(Value::Decision(Decision { logits, is_class }))
}

/// The logistic regressions and linear SVMs of scikit-learn.
pub fn linear_classifier(call: &mut Call) -> Outcome<Vec<Value>> {
    let (cells, coefficients) = (call.cells(0)?, call.floats("coefficients"));
    let features = cells.data().len();
    let matrix = Array::new(
        vec![coefficients.len() / features.max(1), features],
        coefficients.to_vec(),
    )?;
    let mut logits = project(call, &cells.reshape(vec![1, features])?, &matrix)?;
    if !call.floats("intercepts").is_empty() {
        logits = logits.zip(
            &Array::list(call.floats("intercepts").to_vec()),
            |cell, intercept| cell.scaled(1.0, intercept),
        )?;
    }
    // Two classes come as a score and its negative, and that score is the logit of the second.
    if let ([_, second], "LOGISTIC") = (logits.data(), call.text("post_transform", "NONE"))
        && coefficients[..features]
            .iter()
            .zip(&coefficients[features..])
            .all(|(a, b)| *a == -b)
    {
        logits = Array::list(vec![*second]);
    }
    Ok([true, false]
        .map(|is_class| {
            Value::Decision(Decision {
                logits: logits.clone(),
                is_class,
            })
        })
        .into())
}

/// The last linear stage for a model's output, and its head.
pub fn finish(builder: &mut Builder, output: &Value) -> Outcome<(Affine, Head)> {
    let mut head = Head::Classes;
    let cells = match output {
        Value::Variable(variable) => match under_threshold(variable) {
            Some(logits) => {
                head = Head::Findings;
                logits
            }
            None => variable.cells(builder)?,
        },
        Value::Decision(decision) => decision.logits.clone(),
        _ => return Err("the model's output does not depend on the image".into()),
    };
    let dims = cells.dims();
    require(
        dims.iter().filter(|&&extent| extent > 1).count() <= 1
            && (1..=limits::CLASSES).contains(&cells.data().len()),
        format!(
            "the output has shape {dims:?}, and a classifier's is one list of at most {} scores",
            limits::CLASSES
        ),
    )?;
    let arguments: Option<Vec<Cell>> = cells
        .data()
        .iter()
        .map(|cell| under_sigmoid(builder, cell))
        .collect();
    let (logits, head) = match (arguments.as_deref(), output) {
        (Some(&[no, yes]), _) if no == yes.scaled(-1.0, 0.0) => (vec![yes], Head::YesNo),
        (Some(logits), Value::Variable(_)) => (logits.to_vec(), Head::Findings),
        (Some(logits), Value::Decision(Decision { is_class: true, .. })) => {
            (logits.to_vec(), Head::Classes)
        }
        (None, Value::Variable(variable)) if head == Head::Classes => {
            let hull = builder.hull(&cells);
            let is_near = |end: f32, value: f32| (end - value).abs() < TOLERANCE;
            if is_near(hull.low, 0.0) && is_near(hull.high, 1.0) {
                let curve = variable.curve.clone().then_rising(bounded_logit);
                let logits = variable.with_curve(curve, &builder.name).cells(builder)?;
                (logits.data().to_vec(), Head::Findings)
            } else {
                require(
                    cells.data().len() > 1 || !is_near(hull.low, 0.0),
                    "the model's one output is never negative, so it is no logit, and it is no probability either; export the model without its last activation",
                )?;
                (cells.data().to_vec(), head)
            }
        }
        _ => (cells.data().to_vec(), head),
    };
    let shape = checked_shape(logits.len(), 1, 1)?;
    Ok((
        builder.lower(&logits, shape)?,
        if logits.len() == 1 { Head::YesNo } else { head },
    ))
}

/// The logit of a probability that is no plain sigmoid, such as the mean of two, and may be 0 or 1.
fn bounded_logit(probability: f32) -> f32 {
    let probability = probability.clamp(1e-3, 1.0 - 1e-3);
    (probability / (1.0 - probability)).ln()
}

/// For an output that steps between 0 and 1, as `sigmoid(x) > 0.5` does: how far past the step it is.
fn under_threshold(variable: &Variable) -> Option<Cells> {
    let (curve, [mut low, mut high]) = (&variable.curve, [-1e4, 1e4]);
    let (before, after) = (curve.at(low), curve.at(high));
    for _ in 0..48 {
        let middle = (low + high) / 2.0;
        *(if curve.at(middle) == before {
            &mut low
        } else {
            &mut high
        }) = middle;
    }
    let is_step = matches!([before, after], [0.0, 1.0] | [1.0, 0.0])
        && (-64..48)
            .map(|step| (step as f32 / 4.0).exp2() * (1.0 + low.abs()))
            .all(|distance| {
                curve.at(low - distance) == before && curve.at(high + distance) == after
            });
    let sign = after - before;
    is_step.then(|| {
        variable
            .argument()
            .map(|cell| cell.scaled(sign, -sign * low))
    })
}

/// The value that `cell` is the sigmoid of, if it is one.
fn under_sigmoid(builder: &Builder, cell: &Cell) -> Option<Cell> {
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
    // Rounded, so that a plain sigmoid and its complement give exactly 1 and -1.
    let logit = |x: f32| ((curve.at(x) / (1.0 - curve.at(x))).ln() * 4096.0).round() / 4096.0;
    let (scale, offset) = (logit(1.0) - logit(0.0), logit(0.0));
    (-32..=32)
        .map(|step| step as f32 / 4.0)
        .all(|x| (curve.at(x) - sigmoid(scale * x + offset)).abs() < TOLERANCE)
        .then_some((scale, offset))
}
