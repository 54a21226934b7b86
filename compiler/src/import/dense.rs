//! Products with a matrix of weights.

use onn_model::Window;

use super::affine::{Kernel, Row};
use super::builder::checked_shape;
use super::call::Call;
use super::cell::{Cells, Layout};
use super::elementwise::combined;
use super::value::Value;
use crate::array::Array;
use crate::error::{Outcome, require};
use crate::float::Binary;
use crate::onnx::Kind;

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
    let (input, output) = (
        checked_shape(inputs, places / width, width)?,
        checked_shape(outputs, places / width, width)?,
    );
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

fn weights(call: &Call) -> Outcome<Array<f32>> {
    call.constant(1)
        .map_err(|_| "its second factor depends on the image".into())
}

pub fn matmul(call: &mut Call) -> Outcome<Value> {
    let (weights, cells) = (weights(call)?, call.cells(0)?);
    Ok(match *weights.dims() {
        [inputs] => {
            let product = project(call, &cells, &weights.reshape(vec![1, inputs])?)?;
            product.reshape(product.dims()[..product.dims().len() - 1].to_vec())?
        }
        [_, _] => project(call, &cells, &weights.transpose(&[1, 0])?)?,
        _ => return Err("its weights are not a matrix".into()),
    }
    .into())
}

pub fn gemm(call: &mut Call) -> Outcome<Value> {
    let order = |flipped: bool| if flipped { [1, 0] } else { [0, 1] };
    let weights = weights(call)?.transpose(&order(call.int("transB", 0) == 0))?;
    let cells = call
        .cells(0)?
        .transpose(&order(call.int("transA", 0) != 0))?;
    let (alpha, beta) = (call.float("alpha", 1.0), call.float("beta", 1.0));
    let product = project(call, &cells, &weights)?
        .map(|cell| cell.scaled(alpha, 0.0))
        .into();
    match call.optional(2).cloned() {
        Some(addend) => {
            let addend = combined(
                call,
                Binary::Mul,
                &addend,
                &Value::Constant(Array::scalar(beta), Kind::FLOAT),
            )?;
            combined(call, Binary::Add, &product, &addend)
        }
        None => Ok(product),
    }
}
