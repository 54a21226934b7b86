//! The end of a classifier: which values are the logits, and how they are read.

use onn_model::{Head, limits};

use super::affine::Affine;
use super::builder::{Builder, checked_shape};
use super::call::{Call, axis};
use super::cell::Cell;
use super::functions::sigmoid;
use super::layers::project;
use super::value::{Decision, Value};
use crate::array::Array;
use crate::error::{Outcome, require};
use crate::float::Curve;
use crate::onnx::proto;

const OUTPUTS: usize = 64;

/// The output to compile: the one that is `wanted`, or the first if all tell of the same logits.
pub fn output<'a>(graph: &'a proto::Graph, wanted: Option<&str>) -> Outcome<&'a str> {
    let names: Vec<&str> = graph.output.iter().map(|output| &*output.name).collect();
    let origin = |mut name: &'a str| {
        for (index, node) in graph.node.iter().enumerate().rev() {
            if node.output.iter().any(|output| output == name) {
                match node
                    .input
                    .get(usize::from(node.op_type == "ArrayFeatureExtractor"))
                {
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
    let cells = match output {
        Value::Variable(variable) => variable.cells(builder)?,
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
        _ => (cells.data().to_vec(), Head::Classes),
    };
    let shape = checked_shape(logits.len(), 1, 1)?;
    Ok((
        builder.lower(&logits, shape)?,
        if logits.len() == 1 { Head::YesNo } else { head },
    ))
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
        .all(|x| (curve.at(x) - sigmoid(scale * x + offset)).abs() < 1e-3)
        .then_some((scale, offset))
}
