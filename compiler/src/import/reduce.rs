//! Sums, means and maxima over whole axes.

use onn_model::{Pool, Shape, Window, limits};

use super::builder::checked_shape;
use super::call::{Call, axes};
use super::cell::{Cell, Cells, Layout};
use super::value::Value;
use crate::array::Array;
use crate::error::{Outcome, require};

pub fn reduce(call: &mut Call) -> Outcome<Value> {
    let (input, operator) = (call.input(0)?, call.operator());
    let dims = input.dims();
    let reduced = match call.ints("axes", 1)?.filter(|given| !given.is_empty()) {
        Some(given) => axes(&given, dims.len())?,
        None if operator.starts_with("Global") => (2..dims.len()).collect(),
        None if call.int("noop_with_empty_axes", 0) != 0 => return Ok(input),
        None => (0..dims.len()).collect(),
    };
    let (gone, kept): (Vec<usize>, Vec<usize>) =
        (0..dims.len()).partition(|axis| reduced.contains(axis));
    let keeps_axes = call.int("keepdims", 1) != 0;
    let result: Vec<usize> = (0..dims.len())
        .filter_map(|axis| {
            if kept.contains(&axis) {
                Some(dims[axis])
            } else {
                keeps_axes.then_some(1)
            }
        })
        .collect();
    let count: usize = gone.iter().map(|&axis| dims[axis]).product();
    require(input.size() > 0, "its input is empty")?;
    // With the reduced axes last, each run of `count` elements makes one result.
    let order = [kept, gone].concat();
    let is_maximum = operator.contains("Max");
    let factor = if operator.contains("Mean") || operator.contains("Average") {
        1.0 / count as f32
    } else {
        1.0
    };

    if let Value::Constant(values, kind) = &input {
        let step: fn(f32, f32) -> f32 = match operator {
            "ReduceProd" => |a, b| a * b,
            _ if is_maximum => f32::max,
            _ => |a, b| a + b,
        };
        let totals = values
            .transpose(&order)?
            .data()
            .chunks(count)
            .map(|run| run[1..].iter().copied().fold(run[0], step) * factor)
            .collect();
        return Ok(Value::Constant(Array::new(result, totals)?, *kind));
    }
    require(operator != "ReduceProd", "its input must be a constant")?;
    let cells = call.cells(0)?;
    let runs = cells.transpose(&order)?;
    if count == 1 {
        return Ok(runs.reshape(result)?.into());
    }
    let layout = call.builder.layout(&[&cells])?;
    let totals = match spatial(&layout, &order, count)? {
        Some((window, output)) => {
            let (planes, shape) = (layout.arrange(&cells), output.shape);
            let affine = if is_maximum {
                call.builder
                    .max_pool(&planes, layout.shape, window, shape)?
            } else {
                call.builder.sum_pool(
                    &planes,
                    layout.shape,
                    &Pool {
                        window,
                        row_factors: vec![1; shape.height],
                        column_factors: vec![1; shape.width],
                    },
                )?
            };
            call.builder.cells(affine, &output)?.reshape(result)?
        }
        None => {
            require(count <= limits::TERMS / 2, "it reduces too many channels")?;
            let member = |index: usize| {
                Array::new(
                    result.clone(),
                    runs.data()
                        .iter()
                        .skip(index)
                        .step_by(count)
                        .copied()
                        .collect::<Vec<Cell>>(),
                )
            };
            let members: Vec<Cells> = (0..count).map(member).collect::<Outcome<_>>()?;
            if is_maximum {
                call.builder.maximum(&members)?
            } else {
                call.builder.sum(&members)?
            }
        }
    };
    Ok(totals.map(|cell| cell.scaled(factor, 0.0)).into())
}

/// If each run is a whole plane, row or column: the window that covers one, and where results lie.
fn spatial(layout: &Layout, order: &[usize], count: usize) -> Outcome<Option<(Window, Layout)>> {
    let Shape {
        channels,
        height,
        width,
    } = layout.shape;
    let runs = layout.order.transpose(order)?;
    for (rows, columns) in [(height, width), (height, 1), (1, width)] {
        let shape = checked_shape(channels, height / rows, width / columns)?;
        let target = |&index: &u32| {
            let (line, x) = (index as usize / width, index as usize % width);
            (line / rows * shape.width + x / columns) as u32
        };
        if rows * columns == count
            && runs
                .data()
                .chunks(count)
                .all(|run| run.iter().all(|index| target(index) == target(&run[0])))
        {
            let order = Array::list(runs.data().iter().step_by(count).map(target).collect());
            return Ok(Some((
                Window::dense(rows, columns),
                Layout { shape, order },
            )));
        }
    }
    Ok(None)
}
