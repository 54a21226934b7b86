//! Matrix products, and above all those with a matrix of weights.

use onn_model::{Window, matrix};

use super::affine::{Kernel, Row};
use super::builder::checked_shape;
use super::call::Call;
use super::cell::{Cells, Layout};
use super::elementwise::combined;
use super::movement::{joined, picked, transposed};
use super::value::{Outline, Value};
use crate::error::{Outcome, require, within};
use crate::float::Binary;
use crate::tensor::{Array, GROWTH, common_dims, volume};

/// Each is a term of the next sum.
const MATRICES: usize = 64;

/// Multiplies the last axis of `cells` by a matrix that has a row for each output.
pub fn project(call: &mut Call, cells: &Cells, matrix: &Array<f32>) -> Outcome<Cells> {
    let ([outer @ .., features], &[outputs, inputs]) = (cells.dims(), matrix.dims()) else {
        return Err("its weights are not a matrix".into());
    };
    require(
        *features == inputs && inputs > 0,
        format!("its weights take {inputs} values and its input has {features}"),
    )?;
    let dims = [outer, &[outputs]].concat();
    let places: usize = outer.iter().product();
    if places == 1 {
        let affine = call.builder.dense(cells.data(), matrix.data())?;
        let layout = Layout::channels_first(affine.shape, &dims);
        return call.builder.cells(affine, &layout);
    }
    // On a tensor with its channels last, this is a 1 × 1 convolution.
    let planes = call.builder.layout(&[cells])?.shape;
    let width = if planes.area() == places {
        planes.width
    } else {
        outer[outer.len() - 1].max(1)
    };
    let input = checked_shape(inputs, places / width, width)?;
    let output = checked_shape(outputs, places / width, width)?;
    let rows = matrix.data().chunks(inputs).map(|weights| Row {
        first: 0,
        weights: weights.to_vec(),
    });
    let planes = Layout::channels_last(input, cells.dims()).arrange(cells);
    let affine = call.builder.convolve(
        &planes,
        input,
        &Kernel {
            window: Window::dense(1, 1),
            rows: rows.collect(),
        },
        output,
    )?;
    call.builder
        .cells(affine, &Layout::channels_last(output, &dims))
}

pub fn matmul(call: &mut Call) -> Outcome<Value> {
    let left = call.input(0)?;
    let right = call.input(1)?;
    product(call, &left, &right)
}

pub fn gemm(call: &mut Call) -> Outcome<Value> {
    let mut factor = |index, flag| {
        let value = call.input(index)?;
        require(value.dims().len() == 2, "its factors are not matrices")?;
        if call.flag(flag, false) {
            flipped(call, &value)
        } else {
            Ok(value)
        }
    };
    let left = factor(0, "transA")?;
    let right = factor(1, "transB")?;
    let [alpha, beta] =
        ["alpha", "beta"].map(|name| Value::Constant(Array::scalar(call.float(name, 1.0))));
    let product = product(call, &left, &right)?;
    let product = combined(call, Binary::Mul, &product, &alpha)?;
    let Some(addend) = call.optional(2).cloned() else {
        return Ok(product);
    };
    let addend = combined(call, Binary::Mul, &addend, &beta)?;
    combined(call, Binary::Add, &product, &addend)
}

/// The matrix product as NumPy defines it.
pub fn product(call: &mut Call, left: &Value, right: &Value) -> Outcome<Value> {
    // The first outer axis, counted from the end, along which the weights differ.
    let differs = |value: &Value| match value {
        Value::Constant(weights) => {
            (3..=weights.dims().len()).find(|back| weights.dims()[weights.dims().len() - back] > 1)
        }
        _ => None,
    };
    if let Some(back) = differs(left).or(differs(right)) {
        return by_matrix(call, [left, right], back);
    }
    match (left, right) {
        (_, Value::Constant(weights)) => times_weights(call, left, weights),
        (Value::Constant(_), _) if right.dims().len() == 1 => {
            let flipped_weights = flipped(call, left)?;
            product(call, right, &flipped_weights)
        }
        // W·X is the transpose of Xᵀ·Wᵀ.
        (Value::Constant(weights), _) => {
            let flipped_input = flipped(call, right)?;
            let flipped_weights = flipped(call, left)?;
            let result = product(call, &flipped_input, &flipped_weights)?;
            if weights.dims().len() == 1 {
                Ok(result)
            } else {
                flipped(call, &result)
            }
        }
        _ => super::product::matrices(call, left, right),
    }
}

/// One product for each place along an outer axis, which is so far `back`, as for the heads of learned queries.
fn by_matrix(call: &mut Call, factors: [&Value; 2], back: usize) -> Outcome<Value> {
    let are_matrices = factors.iter().all(|factor| factor.dims().len() > 1);
    require(
        are_matrices,
        "it multiplies several matrices of weights with a vector",
    )?;
    let axes = factors.map(|factor| factor.dims().len().checked_sub(back));
    let extents = [0, 1].map(|side| axes[side].map_or(1, |axis| factors[side].dims()[axis]));
    let count = common_dims(&extents[..1], &extents[1..])?[0];
    within("matrices of weights in one product", count, MATRICES)?;
    let mut results = Vec::new();
    for place in 0..count {
        let mut part = |side: usize| match axes[side].filter(|_| extents[side] > 1) {
            Some(axis) => picked(call, factors[side], axis, vec![Some(place)]),
            None => Ok(factors[side].clone()),
        };
        let left = part(0)?;
        let right = part(1)?;
        results.push(product(call, &left, &right)?);
    }
    let rank = results.first().ok_or("its input is empty")?.dims().len();
    joined(call, &results, rank - back)
}

/// With the last two axes exchanged. A vector stays as it is.
pub fn flipped(call: &mut Call, value: &Value) -> Outcome<Value> {
    let mut order: Vec<usize> = (0..value.dims().len()).collect();
    let [.., rows, columns] = &mut order[..] else {
        return Ok(value.clone());
    };
    std::mem::swap(rows, columns);
    transposed(call, value, order)
}

fn times_weights(call: &mut Call, input: &Value, weights: &Array<f32>) -> Outcome<Value> {
    let (batch, inputs, outputs) = match *weights.dims() {
        [inputs] => (&[][..], inputs, None),
        [ref batch @ .., inputs, outputs] if batch.iter().all(|&extent| extent == 1) => {
            (batch, inputs, Some(outputs))
        }
        _ => return Err("its weights are not one matrix".into()),
    };
    let (&features, outer) = input.dims().split_last().ok_or("its input has no axis")?;
    require(
        features == inputs && !weights.data().is_empty() && input.size() > 0,
        format!("its weights take {inputs} values and its input has {features}"),
    )?;
    // The result has the batch axes of whichever factor has more.
    let added = batch.len().saturating_sub(outer.len().saturating_sub(1));
    let dims = [&batch[..added], outer, outputs.as_slice()].concat();
    let columns = outputs.unwrap_or(1);
    match input {
        Value::Outline(_) => {
            call.budget.sum(&dims, weights.data().len(), inputs);
            Ok(Outline::value(dims))
        }
        Value::Constant(values) => {
            let size = volume(&dims, GROWTH)?;
            call.budget.sum(&dims, 0, inputs);
            call.budget.check()?;
            let mut totals = vec![0.0; size];
            matrix::multiply_add(
                matrix::view(values.data(), inputs),
                matrix::view(weights.data(), columns),
                &mut totals,
                columns,
            );
            Array::new(dims, totals).map(Value::Constant)
        }
        _ => {
            let cells = call.cells_of(input)?;
            let rows = weights.reshape(vec![inputs, columns])?.transpose(&[1, 0])?;
            let result = project(call, &cells, &rows)?;
            result.reshape(dims).map(Value::from)
        }
    }
}
