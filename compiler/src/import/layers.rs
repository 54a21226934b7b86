//! Convolutions, dense layers and pools.

use onn_model::{Axis, Pool, Shape, Window, limits};

use super::affine::{Kernel, Row};
use super::builder::checked_shape;
use super::call::Call;
use super::cell::{Cells, Layout};
use super::elementwise::combined;
use super::value::{Value, Variable};
use crate::array::{Array, GROWTH};
use crate::error::{Outcome, require};
use crate::float::Binary;
use crate::onnx::Kind;

/// A window over the one or two spatial axes of a node's input.
struct Sliding {
    input: Shape,
    window: Window,
    /// For each axis, the outputs and the padding after the input.
    ends: [(usize, usize); 2],
    rank: usize,
}

impl Sliding {
    fn new(call: &Call, dims: &[usize], sizes: &[usize]) -> Outcome<Self> {
        let input = match *dims {
            [1, channels, width] => checked_shape(channels, 1, width)?,
            [1, channels, height, width] => checked_shape(channels, height, width)?,
            _ => {
                return Err(format!(
                    "its input of shape {dims:?} is not one image with one or two spatial axes"
                ));
            }
        };
        let count = dims.len() - 2;
        let list = |name: &str, length: usize, least: usize| {
            let values: Vec<usize> = call.attribute(name).map_or(vec![least; length], |given| {
                given.ints.iter().map(|&value| value as usize).collect()
            });
            require(
                values.len() == length
                    && values
                        .iter()
                        .all(|value| (least..=limits::SIDE).contains(value)),
                format!("`{name}` is not valid"),
            )
            .map(|()| values)
        };
        let (strides, dilations, pads) = (
            list("strides", count, 1)?,
            list("dilations", count, 1)?,
            list("pads", 2 * count, 0)?,
        );
        require(
            sizes.len() == count && sizes.iter().all(|size| (1..=limits::SIDE).contains(size)),
            "the kernel's shape is not valid",
        )?;
        let mut axes = [(Axis::dense(1), (1, 0)); 2];
        for (index, slot) in axes[2 - count..].iter_mut().enumerate() {
            let (extent, stride, span) = (
                dims[2 + index],
                strides[index],
                (sizes[index] - 1) * dilations[index] + 1,
            );
            let same = ((extent.div_ceil(stride) - 1) * stride + span).saturating_sub(extent);
            let (before, after) = match call.text("auto_pad", "NOTSET") {
                "NOTSET" | "" => (pads[index], pads[count + index]),
                "VALID" => (0, 0),
                "SAME_UPPER" => (same / 2, same.div_ceil(2)),
                "SAME_LOWER" => (same.div_ceil(2), same / 2),
                other => return Err(format!("auto_pad {other:?} is not known")),
            };
            let slack = if call.int("ceil_mode", 0) == 0 {
                0
            } else {
                stride - 1
            };
            let mut length = (before + extent + after + slack)
                .checked_sub(span)
                .ok_or("the window is larger than its input")?
                / stride
                + 1;
            // Rounding up never adds a window that starts beyond the input.
            if slack > 0 && (length - 1) * stride >= before + extent {
                length -= 1;
            }
            require(
                span.max(before) <= limits::SIDE && length * sizes[index] <= GROWTH,
                "the window is too large",
            )?;
            *slot = (
                Axis {
                    size: sizes[index],
                    stride,
                    dilation: dilations[index],
                    padding: before as isize,
                },
                (length, after),
            );
        }
        Ok(Self {
            input,
            window: Window {
                rows: axes[0].0,
                columns: axes[1].0,
            },
            ends: axes.map(|axis| axis.1),
            rank: dims.len(),
        })
    }

    fn of_pool(call: &Call, dims: &[usize]) -> Outcome<Self> {
        let sizes: Vec<usize> = call
            .required_ints("kernel_shape", 1)?
            .into_iter()
            .map(|size| size as usize)
            .collect();
        Self::new(call, dims, &sizes)
    }

    fn output(&self, channels: usize) -> Outcome<Layout> {
        let shape = checked_shape(channels, self.ends[0].0, self.ends[1].0)?;
        Ok(Layout::channels_first(
            shape,
            &[
                &[1, channels],
                &[shape.height, shape.width][4 - self.rank..],
            ]
            .concat(),
        ))
    }
}

pub fn conv(call: &mut Call) -> Outcome<Value> {
    let (cells, weights) = (call.cells(0)?, call.constant(1)?);
    let [outputs, group_inputs, ref sizes @ ..] = *weights.dims() else {
        return Err("its weights have too few axes".into());
    };
    let sliding = Sliding::new(call, cells.dims(), sizes)?;
    let (layout, groups) = (sliding.output(outputs)?, call.int("group", 1) as usize);
    require(
        group_inputs.checked_mul(groups) == Some(sliding.input.channels)
            && outputs.is_multiple_of(groups),
        "its weights do not match its input",
    )?;
    let rows = weights
        .data()
        .chunks(group_inputs * sliding.window.taps())
        .enumerate();
    let rows = rows.map(|(output, weights)| Row {
        first: output / (outputs / groups) * group_inputs,
        weights: weights.to_vec(),
    });
    let mut affine = call.builder.convolve(
        cells.data(),
        sliding.input,
        &Kernel {
            window: sliding.window,
            rows: rows.collect(),
        },
        layout.shape,
    )?;
    if let Some(biases) = call.optional_constant(2)? {
        require(
            biases.data().len() == outputs,
            "its bias does not match its weights",
        )?;
        for (plane, bias) in affine
            .bias
            .chunks_mut(layout.shape.area())
            .zip(biases.data())
        {
            plane.iter_mut().for_each(|total| *total += bias);
        }
    }
    Ok(call.builder.cells(affine, &layout)?.into())
}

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

pub fn max_pool(call: &mut Call) -> Outcome<Value> {
    // An activation that never falls commutes with a maximum. Unless it is one clamp, which the
    // maximum needs anyway, it is cheaper on the fewer values afterwards.
    let deferred = match call.input(0)? {
        Value::Variable(variable)
            if variable.curve.is_rising()
                && variable
                    .curve
                    .polyline()
                    .is_none_or(|line| line.ramps().len() > 1) =>
        {
            Some(variable)
        }
        _ => None,
    };
    let cells = deferred
        .as_ref()
        .map_or_else(|| call.cells(0), |variable| Ok(variable.argument().clone()))?;
    let sliding = Sliding::of_pool(call, cells.dims())?;
    let layout = sliding.output(sliding.input.channels)?;
    let affine =
        call.builder
            .max_pool(cells.data(), sliding.input, sliding.window, layout.shape)?;
    let pooled = Variable::new(call.builder.cells(affine, &layout)?);
    Ok(Value::Variable(match deferred {
        Some(variable) => pooled.with_curve(variable.curve, &call.builder.name),
        None => pooled,
    }))
}

pub fn average_pool(call: &mut Call) -> Outcome<Value> {
    let cells = call.cells(0)?;
    let sliding = Sliding::of_pool(call, cells.dims())?;
    let (
        Sliding {
            input,
            window,
            ends,
            ..
        },
        layout,
    ) = (&sliding, sliding.output(sliding.input.channels)?);
    if *window == Window::dense(1, 1) && layout.shape == *input {
        return Ok(cells.into());
    }
    let counts_padding = call.int("count_include_pad", 0) != 0;
    let factors = |axis: Axis, extent: usize, (length, after): (usize, usize)| {
        let (axis, extent) = if counts_padding {
            (
                Axis { padding: 0, ..axis },
                axis.padding as usize + extent + after,
            )
        } else {
            (axis, extent)
        };
        let counts: Vec<usize> = (0..length)
            .map(|output| {
                (0..axis.size)
                    .filter_map(|tap| axis.source(output, tap, extent))
                    .count()
            })
            .collect();
        let divisor = counts.iter().try_fold(1, |common, &count| {
            Some(num_integer::lcm(common, count)).filter(|&common| common <= u32::MAX as usize)
        })?;
        Some((
            counts
                .iter()
                .map(|&count| u8::try_from(divisor.checked_div(count)?).ok())
                .collect::<Option<_>>()?,
            divisor as f32,
        ))
    };
    let ((row_factors, row_divisor), (column_factors, column_divisor)) =
        factors(window.rows, input.height, ends[0])
            .zip(factors(window.columns, input.width, ends[1]))
            .ok_or("the edge cuts its windows to too many different sizes")?;
    let affine = call.builder.sum_pool(
        cells.data(),
        *input,
        &Pool {
            window: *window,
            row_factors,
            column_factors,
        },
    )?;
    Ok(call
        .builder
        .cells(affine, &layout)?
        .map(|cell| cell.scaled(1.0 / (row_divisor * column_divisor), 0.0))
        .into())
}
