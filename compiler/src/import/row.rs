//! A row as a network is fed it: each feature as a linear map of the row's digits and flags.

use std::collections::BTreeMap;

use onn_encoding::row::{Kind as ColumnKind, LEVELS, Part as RowPart, Place};
use onn_model::{Row, Shape, Window};

use super::affine::{self, Affine, Kernel, Part};
use super::features::{Datum, Feature, Preparation, Prepared};
use super::feed::{Fed, Source};
use super::graph;
use crate::Unsupported;
use crate::onnx::{Kind, Onnx, proto};

/// The tensors that a network reads: the last ones before `output` that are linear in the row.
pub fn frontier<'p>(
    onnx: &Onnx,
    preparation: &'p Preparation,
    output: &str,
) -> BTreeMap<&'p str, &'p Prepared> {
    let features = &preparation.features;
    let is_linear = |&feature: &Feature| {
        features.line(feature).is_some()
            || features
                .column(feature)
                .is_some_and(|column| !preparation.categories[column].is_empty())
    };
    let reads_row = |&feature: &Feature| features.column(feature).is_some();
    let mut tensors: BTreeMap<_, _> = preparation
        .tensors
        .iter()
        .filter(|(_, tensor)| {
            let all = tensor.features.data();
            tensor.kind != Kind::STRING && all.iter().all(is_linear) && all.iter().any(reads_row)
        })
        .map(|(name, tensor)| (&**name, tensor))
        .collect();
    let (_, reads) = graph::needed(&onnx.graph, output, |name| tensors.contains_key(name));
    tensors.retain(|name, _| reads.contains_key(name));
    tensors
}

/// The first node after the `frontier` that reads a column as text, which no network can.
pub fn unencoded_text(
    onnx: &Onnx,
    preparation: &Preparation,
    frontier: &BTreeMap<&str, &Prepared>,
    output: &str,
) -> Option<Unsupported> {
    let reads_text = |node: &&proto::Node| {
        let mut inputs = node
            .input
            .iter()
            .filter_map(|name| preparation.tensors.get(name));
        inputs.any(|input| {
            let reads_row = |&feature: &Feature| preparation.features.column(feature).is_some();
            input.kind == Kind::STRING && input.features.data().iter().any(reads_row)
        })
    };
    let (nodes, _) = graph::needed(&onnx.graph, output, |name| frontier.contains_key(name));
    let reason = "a column of text must go to a OneHotEncoder or a LabelEncoder";
    nodes
        .into_iter()
        .rfind(reads_text)
        .map(|node| Unsupported::of(node, reason.into()))
}

/// One tensor of the [`frontier`]. The `row`'s own tensors start at `first_input`, and `places` has the
/// place in it of each of the graph's columns.
pub fn fed(
    (name, tensor): (&str, &Prepared),
    preparation: &Preparation,
    (row, places): (&Row, &[Option<usize>]),
    first_input: usize,
) -> Fed {
    let features = &preparation.features;
    let layout = row.layout();
    let count = tensor.features.data().len();
    let mut map = Affine::zero(Shape::new(count, 1, 1));
    let mut of_digits = vec![affine::Row::default(); count];
    let mut of_flags = of_digits.clone();
    for (index, &feature) in tensor.features.data().iter().enumerate() {
        let value = |cell| features.value(feature, cell).number();
        let column = features.column(feature);
        let Some((column, place)) = column.and_then(|column| Some((column, places[column]?)))
        else {
            map.bias[index] = value(Datum::MISSING) as f32;
            continue;
        };
        let run = |first, weights: &[f64]| affine::Row {
            first,
            weights: weights.iter().map(|&weight| weight as f32).collect(),
        };
        match (&layout.places[place], &row.columns[place].kind) {
            (&Place::Level { digits, missing }, ColumnKind::Bounded { low, high, .. }) => {
                let (slope, intercept) = features.line(feature).expect("the frontier is linear");
                let at_low = slope * low + intercept;
                let step = slope * (high - low) / f64::from(LEVELS - 1);
                map.bias[index] = at_low as f32;
                // A level comes as two bytes, the high one first.
                of_digits[index] = run(digits, &[256.0 * step, step]);
                if let Some(flag) = missing {
                    of_flags[index] = run(flag, &[value(Datum::MISSING) - at_low]);
                }
            }
            (Place::Category(flags), _) => {
                let values: Vec<f64> = preparation.categories[column]
                    .iter()
                    .copied()
                    .map(value)
                    .collect();
                // Most of a one-hot feature is zeros.
                let first = values.iter().position(|&one| one != 0.0).unwrap_or(0);
                let last = values.iter().rposition(|&one| one != 0.0).unwrap_or(0);
                of_flags[index] = run(flags.start + first, &values[first..=last]);
            }
            _ => unreachable!("a network's numbers are bounded"),
        }
    }
    for (input, (part, own)) in (first_input..).zip(layout.tensors()) {
        let rows = if part == RowPart::Digits {
            &mut of_digits
        } else {
            &mut of_flags
        };
        let kernel = Kernel {
            window: Window::dense(1, 1),
            rows: std::mem::take(rows),
        };
        if kernel.weights() > 0 {
            map.parts.push(Part {
                always_folds: true,
                ..Part::new(input, own.shape, kernel)
            });
        }
    }
    Fed {
        name: name.into(),
        dims: tensor.features.dims().to_vec(),
        kind: tensor.kind,
        source: Source::Map(map),
    }
}
