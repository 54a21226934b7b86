//! Products of two tensors that both depend on the input.

use onn_model::{Sizes, Window};

use super::affine::{Kernel, Row};
use super::call::Call;
use super::cell::{Cell, Cells};
use super::reduce;
use super::value::{Outline, Value};
use crate::error::{Outcome, require};
use crate::tensor::{Array, GROWTH, common_dims, product, volume};

/// The most channels that a sum of squares mixes, to even them out.
const MIXED_CHANNELS: usize = 256;

/// The product of two tensors, element by element, with broadcasting.
pub fn elementwise(call: &mut Call, left: &Value, right: &Value) -> Outcome<Cells> {
    for (one, other) in [(left, right), (right, left)] {
        // In (x − mean)·r, x·r and the small mean·r spare the difference a stage of its own.
        if let Value::Variable(variable) = one
            && let Some([values, mean]) = variable.difference()
            && common_dims(mean.dims(), other.dims()).is_ok_and(|dims| product(&dims) < one.size())
        {
            let factor = call.cells_of(other)?;
            let scaled = broadcast(call, values, &factor)?;
            let shift = broadcast(call, mean, &factor)?.map(|cell| cell.scaled(-1.0, 0.0));
            let shift = shift.broadcast(scaled.dims())?;
            return call.builder.sum(&[scaled, shift]);
        }
    }
    let left = call.cells_of(left)?;
    let right = call.cells_of(right)?;
    broadcast(call, &left, &right)
}

fn broadcast(call: &mut Call, left: &Cells, right: &Cells) -> Outcome<Cells> {
    let dims = common_dims(left.dims(), right.dims())?;
    // Constant scales go round the product, so that a factor that only repeats itself is seen to.
    let is_scaled = |cell: Cell| cell.source.is_some() && (cell.scale != 0.0 || cell.offset == 0.0);
    let scale = |cell: Cell| if is_scaled(cell) { cell.scale } else { 1.0 };
    let scales = left.zip(right, |one, other| scale(one) * scale(other))?;
    let bare = |cells: &Cells| -> Outcome<Cells> {
        let distinct = cells.map(|cell| match scale(cell) {
            0.0 => Cell { scale: 1.0, ..cell },
            scale => cell.divided(scale),
        });
        Ok(with_rank(&distinct, dims.len())?.without_repeats())
    };
    let left = bare(left)?;
    let right = bare(right)?;
    let as_columns = |cells: &Cells| cells.reshape([cells.dims(), &[1, 1]].concat());
    let results = batched(call, &as_columns(&left)?, &as_columns(&right)?)?;
    let results = results.reshape(results.dims()[..dims.len()].to_vec())?;
    results.zip(&scales, |cell, scale| cell.scaled(scale, 0.0))
}

/// The matrix product as NumPy defines it.
pub fn matrices(call: &mut Call, left: &Value, right: &Value) -> Outcome<Value> {
    let left_dims = left.dims();
    let right_dims = right.dims();
    let (left_batch, rows, depth) = match *left_dims {
        [depth] => (&[][..], None, depth),
        [ref batch @ .., rows, depth] => (batch, Some(rows), depth),
        [] => return Err("its input has no axis".into()),
    };
    let (right_batch, columns) = match *right_dims {
        [own] if own == depth => (&[][..], None),
        [ref batch @ .., own, columns] if own == depth => (batch, Some(columns)),
        _ => {
            return Err(format!(
                "shapes {left_dims:?} and {right_dims:?} do not match"
            ));
        }
    };
    let batch = common_dims(left_batch, right_batch)?;
    let dims = [&batch, rows.as_slice(), columns.as_slice()].concat();
    require(volume(&dims, GROWTH)? * depth > 0, "its input is empty")?;
    if left.is_outline() || right.is_outline() {
        call.budget.sum(&dims, 0, depth);
        call.budget.activation(&dims);
        return Ok(Outline::value(dims));
    }
    let rank = batch.len() + 2;
    let left = call.cells_of(left)?;
    let left = left.reshape([left_batch, &[rows.unwrap_or(1), depth]].concat())?;
    let right = call.cells_of(right)?;
    let right = right.reshape([right_batch, &[depth, columns.unwrap_or(1)]].concat())?;
    let flip = Vec::from_iter((0..rank - 2).chain([rank - 1, rank - 2]));
    let factors = [
        with_rank(&left, rank)?,
        with_rank(&right, rank)?.transpose(&flip)?,
    ];
    Ok(dividing_last(call, factors)?.reshape(dims)?.into())
}

/// As [`batched`]. If one factor is a softmax along the depth, it divides the fewer results instead.
fn dividing_last(call: &mut Call, mut factors: [Cells; 2]) -> Outcome<Cells> {
    let rank = factors[0].dims().len();
    for side in 0..2 {
        let [.., others, depth] = *factors[1 - side].dims() else {
            continue;
        };
        if others <= depth
            && let Some([exponentials, reciprocals]) =
                call.builder.before_division(&factors[side])?
        {
            // A masked place has no reciprocal, and needs none.
            let of_line = |line: &[Cell]| {
                let mut distinct = line.iter().filter(|cell| !cell.is_zero());
                let first = *distinct.next()?;
                distinct.all(|&cell| cell == first).then_some(first)
            };
            let Some(each) = reciprocals.data().chunks(depth).map(of_line).collect() else {
                continue;
            };
            let mut dims = reciprocals.dims().to_vec();
            dims[rank - 1] = 1;
            dims.swap(rank - 2, rank - 2 + side);
            factors[side] = exponentials;
            let sums = batched(call, &factors[0], &factors[1])?;
            return broadcast(call, &sums, &Array::new(dims, each)?);
        }
    }
    batched(call, &factors[0], &factors[1])
}

/// `[…, rows, depth]` times `[…, columns, depth]`, of one rank, as `[…, rows, columns]`. An outer axis
/// that one factor lacks counts among the other's rows or columns.
fn batched(call: &mut Call, left: &Cells, right: &Cells) -> Outcome<Cells> {
    let outer = left.dims().len() - 2;
    let mut dims = common_dims(&left.dims()[..outer], &right.dims()[..outer])?;
    dims.extend([left.dims()[outer], right.dims()[outer]]);
    volume(&dims, GROWTH)?;
    let extents = |axis: usize| (left.dims()[axis], right.dims()[axis]);
    let axes = |is_one: &dyn Fn((usize, usize)) -> bool| {
        Vec::from_iter((0..outer).filter(|&axis| is_one(extents(axis))))
    };
    let shared = axes(&|(left, right)| left == right);
    let of_left = axes(&|(left, right)| left > right);
    let of_right = axes(&|(left, right)| left < right);
    let extent = |axes: &[usize]| axes.iter().map(|&axis| dims[axis]).product::<usize>();
    let sizes = Sizes {
        groups: extent(&shared),
        rows: extent(&of_left) * dims[outer],
        columns: extent(&of_right) * dims[outer + 1],
        depth: left.dims()[outer + 1],
    };
    let order = [&shared[..], &of_left, &of_right, &[outer, outer + 1]].concat();
    let factors = [left.transpose(&order)?, right.transpose(&order)?];

    let as_made = [&shared[..], &of_left, &[outer], &of_right, &[outer + 1]].concat();
    let made_dims = as_made.iter().map(|&axis| dims[axis]).collect();
    let results = Array::new(made_dims, (0..sizes.results() as u32).collect())?;
    let results = results.transpose(&inverse(&as_made))?;
    call.builder.multiply(factors.each_ref(), sizes, &results)
}

/// The sums of the squares of `cells` along the axes that are `gone`, which keep an extent of 1.
pub fn sum_of_squares(call: &mut Call, cells: &Cells, gone: &[usize]) -> Outcome<Cells> {
    let (order, depth) = reduce::runs(cells.dims(), gone);
    let runs = evened(call, cells, &order, depth)?.transpose(&order)?;
    let groups = runs.data().len() / depth;
    let sizes = Sizes {
        groups,
        rows: 1,
        columns: 1,
        depth,
    };
    let results = Array::new(
        reduce::without(cells.dims(), gone),
        (0..groups as u32).collect(),
    )?;
    call.builder.multiply([&runs, &runs], sizes, &results)
}

/// If each run is all the channels at one position: `cells` after a rotation, which keeps the sum of
/// squares. All its summands share one scale, and a few channels of a transformer are a hundred times
/// the rest. Hadamard's matrix spreads those over many.
fn evened(call: &mut Call, cells: &Cells, order: &[usize], depth: usize) -> Outcome<Cells> {
    let layout = call.builder.layout(&[cells])?;
    let shape = layout.shape;
    let runs = layout.order.transpose(order)?;
    let is_one_position = |run: &[u32]| {
        run.iter()
            .all(|&index| index as usize % shape.area() == run[0] as usize % shape.area())
    };
    let largest_power_of_two = 1 << depth.trailing_zeros();
    let block = MIXED_CHANNELS.min(largest_power_of_two);
    if block == 1 || depth != shape.channels || !runs.data().chunks(depth).all(is_one_position) {
        return Ok(cells.clone());
    }
    let row = |channel: usize| {
        // Sylvester's construction: an entry's sign is the parity of the bits that its indices share.
        let is_negative = |other: usize| (channel & other).count_ones() % 2 == 1;
        let sign = |other| if is_negative(other) { -1.0 } else { 1.0 };
        Row {
            first: channel - channel % block,
            weights: (0..block)
                .map(|other| sign(other) / (block as f32).sqrt())
                .collect(),
        }
    };
    let kernel = Kernel {
        window: Window::dense(1, 1),
        rows: (0..depth).map(row).collect(),
    };
    call.builder.settle_weights(cells)?;
    let rotated = call
        .builder
        .convolve(&layout.arrange(cells), shape, &kernel, shape)?;
    call.builder.cells(rotated, &layout)
}

/// With axes of extent 1 in front, up to that `rank`.
fn with_rank(cells: &Cells, rank: usize) -> Outcome<Cells> {
    cells.reshape([&vec![1; rank - cells.dims().len()], cells.dims()].concat())
}

/// The order of axes that undoes this one.
pub fn inverse(order: &[usize]) -> Vec<usize> {
    let mut inverse = vec![0; order.len()];
    for (place, &axis) in order.iter().enumerate() {
        inverse[axis] = place;
    }
    inverse
}
