//! Sums, means and maxima over whole axes.

use onn_model::{Pool, Shape, Window, limits};

use super::builder::checked_shape;
use super::call::{Call, axes};
use super::cell::{Cell, Cells, Layout};
use super::dense::project;
use super::value::{Outline, Value, Variable};
use crate::error::{Outcome, require, within};
use crate::tensor::Array;

/// A sum of more tensors than this is a product with a row of ones.
const MEMBERS: usize = limits::TERMS / 2;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Reduction {
    Sum,
    Max,
    Product,
}

pub fn reduce(call: &mut Call) -> Outcome<Value> {
    let (input, operator) = (call.input(0)?, call.operator());
    let dims = input.dims();
    let (gone, keeps_axes) = if operator.starts_with("Global") {
        ((2..dims.len()).collect(), true)
    } else {
        (reduced_axes(call, dims.len())?, call.flag("keepdims", true))
    };
    let result: Vec<usize> = (0..dims.len())
        .filter(|axis| keeps_axes || !gone.contains(axis))
        .map(|axis| if gone.contains(&axis) { 1 } else { dims[axis] })
        .collect();
    require(input.size() > 0, "its input is empty")?;
    let (order, count) = runs(dims, &gone);
    let (reduction, divisor) = match operator {
        "ReduceMean" | "GlobalAveragePool" => (Reduction::Sum, count as f32),
        "ReduceSum" => (Reduction::Sum, 1.0),
        "ReduceProd" => (Reduction::Product, 1.0),
        _ => (Reduction::Max, 1.0),
    };
    match &input {
        Value::Outline(_) => {
            call.budget.sum(&result, 0, 0);
            Ok(Outline::value(result))
        }
        Value::Constant(values) => {
            let step: fn(f32, f32) -> f32 = match reduction {
                Reduction::Sum => |a, b| a + b,
                Reduction::Max => f32::max,
                Reduction::Product => |a, b| a * b,
            };
            let totals = values
                .transpose(&order)?
                .data()
                .chunks(count)
                .map(|run| run[1..].iter().copied().fold(run[0], step) / divisor)
                .collect();
            Array::new(result, totals).map(Value::Constant)
        }
        _ => {
            require(
                reduction != Reduction::Product,
                "its input must be a constant",
            )?;
            let cells = call.cells(0)?;
            let totals = reduced(call, &cells, &gone, reduction)?
                .map(|cell| cell.scaled(1.0 / divisor, 0.0))
                .reshape(result)?;
            let is_total = operator == "ReduceSum" && totals.data().len() == 1;
            Ok(Value::Variable(Variable::with_summands(
                totals,
                is_total.then_some(cells),
            )))
        }
    }
}

fn reduced_axes(call: &Call, rank: usize) -> Outcome<Vec<usize>> {
    let since = if call.operator() == "ReduceSum" {
        13
    } else {
        18
    };
    let given = call.moved_ints("axes", since, 1)?.unwrap_or_default();
    if !call.flag("noop_with_empty_axes", false) && given.is_empty() {
        return Ok((0..rank).collect());
    }
    axes(&given, rank)
}

/// The order that puts the axes that are `gone` last, and the elements that then make each result.
fn runs(dims: &[usize], gone: &[usize]) -> (Vec<usize>, usize) {
    let (gone, kept): (Vec<usize>, Vec<usize>) =
        (0..dims.len()).partition(|axis| gone.contains(axis));
    let count = gone.iter().map(|&axis| dims[axis]).product();
    ([kept, gone].concat(), count)
}

/// `cells` with an extent of 1 along each axis that is `gone`.
fn reduced(call: &mut Call, cells: &Cells, gone: &[usize], reduction: Reduction) -> Outcome<Cells> {
    let dims = cells.dims();
    let (order, count) = runs(dims, gone);
    if count == 1 {
        return Ok(cells.clone());
    }
    let mut result = dims.to_vec();
    gone.iter().for_each(|&axis| result[axis] = 1);
    let layout = call.builder.layout(&[cells])?;
    if let Some((window, output)) = spatial(&layout, &order, count)? {
        let (planes, shape) = (layout.arrange(cells), output.shape);
        let affine = if reduction == Reduction::Max {
            call.builder
                .max_pool(&planes, layout.shape, window, shape)?
        } else {
            let pool = Pool {
                window,
                row_factors: vec![1; shape.height],
                column_factors: vec![1; shape.width],
            };
            call.builder.sum_pool(&planes, layout.shape, &pool)?
        };
        return call.builder.cells(affine, &output)?.reshape(result);
    }
    // Rows or columns go first, by a pool, which leaves only channels.
    for &axis in gone.iter().filter(|&&axis| dims[axis] > 1) {
        let (order, extent) = runs(dims, &[axis]);
        if spatial(&layout, &order, extent)?.is_some() {
            let pooled = reduced(call, cells, &[axis], reduction)?;
            return reduced(call, &pooled, gone, reduction);
        }
    }
    let runs = cells.transpose(&order)?;
    if reduction == Reduction::Sum && count > MEMBERS {
        let rows = runs.reshape(vec![runs.data().len() / count, count])?;
        let ones = Array::new(vec![1, count], vec![1.0; count])?;
        return project(call, &rows, &ones)?.reshape(result);
    }
    within("channels in one maximum", count, limits::MAX_TAPS)?;
    let member = |index: usize| {
        let cells = runs.data().iter().skip(index).step_by(count);
        Array::new(result.clone(), cells.copied().collect::<Vec<Cell>>())
    };
    let members: Vec<Cells> = (0..count).map(member).collect::<Outcome<_>>()?;
    if reduction == Reduction::Max {
        call.builder.maximum(&members)
    } else {
        call.builder.sum(&members)
    }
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
