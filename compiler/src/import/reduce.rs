//! Sums, means and maxima over whole axes.

use onn_model::{Pool, Shape, Window, limits};

use super::affine::{Kernel, Row};
use super::builder::checked_shape;
use super::call::{Call, axes};
use super::cell::{Cell, Cells, Layout};
use super::dense::project;
use super::elementwise::applied;
use super::product::sum_of_squares;
use super::softmax::masked_maximum;
use super::value::{Origin, Outline, Value, Variable};
use crate::error::{Outcome, require, within};
use crate::float::Scaled;
use crate::tensor::Array;

/// A sum of more tensors than this is a product with a row of ones.
const MOST_SUMMANDS: usize = limits::TERMS / 2;

/// A sum of up to so many channels folds into the layers around it.
const FEW_CHANNELS: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Reduction {
    Sum,
    Max,
    Product,
}

pub fn reduce(call: &mut Call) -> Outcome<Value> {
    let input = call.input(0)?;
    let operator = call.operator();
    let dims = input.dims();
    let (gone, keeps_axes) = if operator.starts_with("Global") {
        ((2..dims.len()).collect(), true)
    } else {
        (reduced_axes(call, dims.len())?, call.flag("keepdims", true))
    };
    let result = match operator {
        "ReduceMean" | "GlobalAveragePool" => mean(call, &input, &gone)?,
        "ReduceSum" => sum(call, &input, &gone)?,
        "ReduceProd" => over(call, &input, &gone, Reduction::Product, 1.0)?,
        "ReduceSumSquare" | "ReduceL2" => {
            let closed = match &input {
                Value::Variable(_) => call.cells_of(&input)?.into(),
                other => other.clone(),
            };
            let squares = applied(call, &closed, |_, x| Ok(x.clone() * x))?;
            sum(call, &squares, &gone)?
        }
        _ => maximum(call, &input, &gone)?,
    };
    let kept = (0..dims.len()).filter(|axis| keeps_axes || !gone.contains(axis));
    let result_dims: Vec<usize> = kept.map(|axis| result.dims()[axis]).collect();
    let result = match result {
        Value::Variable(_) => {
            let totals = call.cells_of(&result)?.reshape(result_dims)?;
            let origin = if operator == "ReduceSum" && totals.data().len() == 1 {
                Origin::Total(call.cells(0)?)
            } else {
                Origin::Unknown
            };
            Value::Variable(Variable::with_origin(totals, origin))
        }
        other => super::movement::reshaped(call, &other, result_dims)?,
    };
    match operator {
        "ReduceL2" => applied(call, &result, |_, x| Ok(x.then(f32::sqrt))),
        _ => Ok(result),
    }
}

/// Along the axes that are `gone`, which keep an extent of 1.
pub fn sum(call: &mut Call, input: &Value, gone: &[usize]) -> Outcome<Value> {
    over(call, input, gone, Reduction::Sum, 1.0)
}

/// As [`sum`].
pub fn mean(call: &mut Call, input: &Value, gone: &[usize]) -> Outcome<Value> {
    let (_, count) = runs(input.dims(), gone);
    over(call, input, gone, Reduction::Sum, count as f32)
}

/// As [`sum`].
pub fn maximum(call: &mut Call, input: &Value, gone: &[usize]) -> Outcome<Value> {
    over(call, input, gone, Reduction::Max, 1.0)
}

fn over(
    call: &mut Call,
    input: &Value,
    gone: &[usize],
    reduction: Reduction,
    divisor: f32,
) -> Outcome<Value> {
    require(input.size() > 0, "its input is empty")?;
    let (order, count) = runs(input.dims(), gone);
    let result = without(input.dims(), gone);
    let totals = match input {
        Value::Outline(_) => {
            call.budget.sum(&result, 0, 0);
            return Ok(Outline::value(result));
        }
        Value::Constant(values) => {
            let step: fn(f32, f32) -> f32 = match reduction {
                Reduction::Sum => |a, b| a + b,
                Reduction::Max => f32::max,
                Reduction::Product => |a, b| a * b,
            };
            let total = |run: &[f32]| run[1..].iter().copied().fold(run[0], step) / divisor;
            let totals = values
                .transpose(&order)?
                .data()
                .chunks(count)
                .map(total)
                .collect();
            return Array::new(result, totals).map(Value::Constant);
        }
        _ if reduction == Reduction::Product => return Err("its input must be a constant".into()),
        Value::Masked(_) if reduction == Reduction::Max => masked_maximum(call, input, gone)?,
        Value::Variable(variable)
            if reduction == Reduction::Sum
                && count > FEW_CHANNELS
                && variable.curve.unscaled().core.is_square() =>
        {
            let Scaled { scale, offset, .. } = variable.curve.unscaled();
            let squares = sum_of_squares(call, variable.argument(), gone)?;
            squares.map(|cell| cell.scaled(scale, offset * count as f32))
        }
        _ => {
            let cells = call.cells_of(input)?;
            reduced(call, &cells, gone, reduction)?
        }
    };
    Ok(totals.map(|cell| cell.scaled(1.0 / divisor, 0.0)).into())
}

/// With an extent of 1 along each axis that is `gone`.
pub fn without(dims: &[usize], gone: &[usize]) -> Vec<usize> {
    let extent = |axis: usize| if gone.contains(&axis) { 1 } else { dims[axis] };
    (0..dims.len()).map(extent).collect()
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
pub fn runs(dims: &[usize], gone: &[usize]) -> (Vec<usize>, usize) {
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
    let result = without(dims, gone);
    let layout = call.builder.layout(&[cells])?;
    if let Some((window, output)) = spatial(&layout, &order, count)? {
        let planes = layout.arrange(cells);
        let shape = output.shape;
        let affine = if reduction == Reduction::Max {
            call.builder
                .max_pool(&planes, layout.shape, window, shape)?
        } else {
            call.builder
                .sum_pool(&planes, layout.shape, &plain_pool(window, shape))?
        };
        return call.builder.cells(affine, &output)?.reshape(result);
    }
    if reduction == Reduction::Sum
        && count > FEW_CHANNELS
        && let Some(totals) = over_channels(call, cells, &layout, &order, count)?
    {
        return totals.reshape(result);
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
    if reduction == Reduction::Sum && count > MOST_SUMMANDS {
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

fn plain_pool(window: Window, output: Shape) -> Pool {
    Pool {
        window,
        row_factors: vec![1; output.height],
        column_factors: vec![1; output.width],
    }
}

/// The sum of each run, if all are bands of neighbouring channels: at one position, or whole.
fn over_channels(
    call: &mut Call,
    cells: &Cells,
    layout: &Layout,
    order: &[usize],
    count: usize,
) -> Outcome<Option<Cells>> {
    let input = layout.shape;
    let runs = layout.order.transpose(order)?;
    for (height, width) in [(input.height, input.width), (1, 1)] {
        let pooled = Shape::new(input.channels, height, width);
        let band = count / (input.area() / pooled.area());
        let is_whole_band = band > 0 && band * input.area() == count * pooled.area();
        if !is_whole_band || !input.channels.is_multiple_of(band) {
            continue;
        }
        let target = |&index: &u32| {
            let channel = index as usize / input.area();
            let position = index as usize % pooled.area();
            (channel / band * pooled.area() + position) as u32
        };
        let Some(order) = targets_of_runs(&runs, count, target) else {
            continue;
        };
        let planes = if pooled == input {
            // The tensor is sure to be read again, less this sum or divided by it.
            call.builder.settle_weights(cells)?;
            layout.arrange(cells)
        } else {
            let pool = plain_pool(Window::dense(input.height, input.width), pooled);
            let sums = call
                .builder
                .sum_pool(&layout.arrange(cells), input, &pool)?;
            let as_they_are = Layout::channels_first(pooled, &[pooled.size()]);
            call.builder.cells(sums, &as_they_are)?.data().to_vec()
        };
        let shape = Shape::new(input.channels / band, height, width);
        let row = |first| Row {
            first,
            weights: vec![1.0; band],
        };
        let kernel = Kernel {
            window: Window::dense(1, 1),
            rows: (0..input.channels).step_by(band).map(row).collect(),
        };
        let sums = call.builder.convolve(&planes, pooled, &kernel, shape)?;
        return call.builder.cells(sums, &Layout { shape, order }).map(Some);
    }
    Ok(None)
}

/// The `target` of each run of `count` indices, if all of a run have the same one.
fn targets_of_runs(
    runs: &Array<u32>,
    count: usize,
    target: impl Fn(&u32) -> u32,
) -> Option<Array<u32>> {
    let common_target = |run: &[u32]| {
        let first = target(&run[0]);
        run.iter()
            .all(|index| target(index) == first)
            .then_some(first)
    };
    let targets: Option<Vec<u32>> = runs.data().chunks(count).map(common_target).collect();
    targets.map(Array::list)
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
            let line = index as usize / width;
            let x = index as usize % width;
            (line / rows * shape.width + x / columns) as u32
        };
        if rows * columns == count
            && let Some(order) = targets_of_runs(&runs, count, target)
        {
            return Ok(Some((
                Window::dense(rows, columns),
                Layout { shape, order },
            )));
        }
    }
    Ok(None)
}
