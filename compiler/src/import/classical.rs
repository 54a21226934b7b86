//! The operators of `ai.onnx.ml`, which scikit-learn's models use.

use super::call::Call;
use super::cell::Cells;
use super::decision::Decision;
use super::dense::project;
use super::elementwise::{applied, combined};
use super::functions::sigmoid;
use super::value::Value;
use super::{constants, movement};
use crate::error::{Outcome, require};
use crate::float::{Binary, TailStep};
use crate::onnx::{Kind, Onnx, proto};
use crate::tensor::Array;

/// The names of the classes, where the graph holds them. The last word goes to the nodes nearest
/// the output, since a one-vs-rest model is made of classifiers whose classes are 0 and 1.
pub fn class_names(onnx: &Onnx) -> Option<Vec<String>> {
    let last = |operator: &str, names: &dyn Fn(&proto::Node) -> Option<Vec<String>>| {
        // Before the winner is known, the same operators pick and encode a row's columns.
        let all = &onnx.graph.node;
        let is_lookup = matches!(operator, "ArrayFeatureExtractor" | "LabelEncoder");
        let winner = all
            .iter()
            .position(|node| node.op_type == "ArgMax" || node.op_type.ends_with("Classifier"));
        let first = if is_lookup { winner? } else { 0 };
        let nodes = all[first..].iter().rev();
        nodes
            .filter(|node| node.op_type == operator)
            .find_map(names)
    };
    let listed = |node: &proto::Node| {
        node.attribute
            .iter()
            .find_map(|attribute| match &*attribute.name {
                "classlabels_strings" | "values_strings" => {
                    Some(constants::texts(&attribute.strings))
                }
                "classlabels_ints" | "classlabels_int64s" | "values_int64s" => {
                    Some(attribute.ints.iter().map(i64::to_string).collect())
                }
                _ => None,
            })
    };
    let looked_up = |node: &proto::Node| {
        let mut stored = onnx.graph.initializer.iter();
        let table = stored.find(|tensor| Some(&tensor.name) == node.input.first())?;
        match Kind(table.data_type) {
            Kind::STRING => Some(constants::texts(&table.string_data)),
            Kind::FLOAT => Some(
                onnx.values(table)
                    .ok()?
                    .data()
                    .iter()
                    .map(f32::to_string)
                    .collect(),
            ),
            _ => Some(
                onnx.decoded(table, |code| code)
                    .ok()?
                    .data()
                    .iter()
                    .map(f64::to_string)
                    .collect(),
            ),
        }
    };
    last("ZipMap", &listed)
        .or_else(|| last("LabelEncoder", &listed))
        .or_else(|| last("ArrayFeatureExtractor", &looked_up))
        .or_else(|| last("LinearClassifier", &listed))
}

pub fn scaler(call: &mut Call) -> Outcome<Value> {
    let mut value = call.input(0)?;
    require(
        value.dims().len() <= 2,
        "its input is not a row of features",
    )?;
    for (name, operation) in [("offset", Binary::Sub), ("scale", Binary::Mul)] {
        let given = call.floats(name);
        if !given.is_empty() {
            let given = Value::Constant(Array::list(given.to_vec()));
            value = combined(call, operation, &value, &given)?;
        }
    }
    Ok(value)
}

/// Logistic regressions and linear SVMs: the class, and then the scores.
pub fn linear_classifier(call: &mut Call) -> Outcome<Vec<Value>> {
    // It records how the model was fitted; the coefficients and the transform say all the rest.
    call.accept("multi_class");
    let mut logits = linear(call)?;
    let coefficients = call.floats("coefficients");
    let intercepts = call.floats("intercepts");
    let rows = logits.data().len();
    require_labels(call, "classlabels_ints", rows.max(2))?;

    let are_opposite = |values: &[f32]| {
        let (first, second) = values.split_at(values.len() / 2);
        first.iter().zip(second).all(|(a, b)| *a == -b)
    };
    let scores = match call.text("post_transform", "NONE") {
        // Runtimes differ on the two scores that they make of a single row.
        "NONE" | "LOGISTIC" | "SOFTMAX" if rows == 1 => None,
        "NONE" => Some(logits.clone().into()),
        "SOFTMAX" => Some(Decision::new(logits.clone()).then(TailStep::Softmax)?),
        // Two classes come as a score and its negative, and that score is the logit of the second.
        "LOGISTIC" if rows == 2 && are_opposite(coefficients) && are_opposite(intercepts) => {
            logits = Array::list(vec![logits.data()[1]]);
            let second = sigmoids(call, &logits)?;
            let yes = call.cells_of(&second)?.data()[0];
            Some(Array::new(vec![1, 2], vec![yes.scaled(-1.0, 1.0), yes])?.into())
        }
        "LOGISTIC" => Some(sigmoids(call, &logits)?),
        // The class is chosen before the transform.
        "SOFTMAX_ZERO" | "PROBIT" => None,
        other => return Err(format!("post_transform {other:?} is not known")),
    };
    let class = Decision::new(logits).into_class(1)?;
    Ok([class].into_iter().chain(scores).collect())
}

/// Linear regressions of any kind.
pub fn linear_regressor(call: &mut Call) -> Outcome<Value> {
    require(
        call.text("post_transform", "NONE") == "NONE",
        "runtimes differ on its post_transform",
    )?;
    let values = linear(call)?;
    require(
        usize::try_from(call.int("targets", 1)) == Ok(values.data().len()),
        "its targets do not match its coefficients",
    )?;
    Ok(values.into())
}

/// One row of features times the node's coefficients, plus its intercepts.
fn linear(call: &mut Call) -> Outcome<Cells> {
    let cells = call.cells(0)?;
    let (&[features] | &[1, features]) = cells.dims() else {
        return Err("its input is not one row of features".into());
    };
    let coefficients = call.floats("coefficients");
    let intercepts = call.floats("intercepts");
    let rows = coefficients.len() / features.max(1);
    let matrix = Array::new(vec![rows, features], coefficients.to_vec())?;
    require(
        intercepts.is_empty() || intercepts.len() == rows,
        "its intercepts do not match its coefficients",
    )?;
    let sums = project(call, &cells.reshape(vec![1, features])?, &matrix)?;
    if intercepts.is_empty() {
        return Ok(sums);
    }
    let intercepts = Array::list(intercepts.to_vec());
    sums.zip(&intercepts, |cell, intercept| cell.scaled(1.0, intercept))
}

fn sigmoids(call: &mut Call, logits: &Cells) -> Outcome<Value> {
    applied(call, &logits.clone().into(), |_, x| {
        Ok(x.then_rising(sigmoid))
    })
}

/// Names the winner.
pub fn label_encoder(call: &mut Call) -> Outcome<Value> {
    let winner = match call.input(0)? {
        Value::Decision(winner) if winner.is_class => winner,
        _ => {
            return Err(
                "it is supported only on a column of a table, or on the winning class".into(),
            );
        }
    };
    let classes = winner.logits.data().len().max(2);
    let keys = call.ints("keys_int64s").unwrap_or_default();
    let names =
        call.strings("values_strings").len() + call.ints("values_int64s").map_or(0, <[_]>::len);
    require(
        keys.iter().copied().eq(0..classes as i64) && names == classes,
        "it must name every class, in order",
    )?;
    // Every class is a key, so no default is ever given.
    ["default_string", "default_int64", "default_float"]
        .into_iter()
        .for_each(|name| call.accept(name));
    Ok(Value::Decision(winner))
}

pub fn zip_map(call: &mut Call) -> Outcome<Value> {
    let scores = call.input(0)?;
    require_labels(call, "classlabels_int64s", scores.size())?;
    Ok(scores)
}

/// Looks up either the winner among the names of the classes, or given places along the last axis.
pub fn array_feature_extractor(call: &mut Call) -> Outcome<Value> {
    let source = call.input(0)?;
    let names = match &source {
        Value::Text(names) => names.len(),
        Value::Constant(codes) => codes.data().len(),
        _ => 0,
    };
    if let Value::Decision(winner) = call.input(1)? {
        require(
            winner.is_class && names == winner.logits.data().len().max(2),
            "it looks up a class, and its first input is not one name for each class",
        )?;
        return winner.into_class(2);
    }
    let (_, outer) = source.dims().split_last().ok_or("its input has no axis")?;
    let indices = call.constant(1)?;
    require(
        indices.data().iter().all(|&index| index >= 0.0),
        "an index is negative",
    )?;
    let rows = if outer.is_empty() { &[1] } else { outer };
    let dims = [rows, &[indices.data().len()]].concat();
    movement::gathered(call, outer.len(), indices.data(), dims)
}

fn require_labels(call: &Call, numbers: &str, classes: usize) -> Outcome<()> {
    let given =
        call.strings("classlabels_strings").len() + call.ints(numbers).map_or(0, <[_]>::len);
    require(
        given == classes,
        format!("it has {given} labels for {classes} classes"),
    )
}
