//! A softmax inside a network: a maximum, a table for the exponentials, and a division by their sum.

use super::builder::in_rows;
use super::call::{Call, axis};
use super::cell::{Cell, Cells, Layout};
use super::decision;
use super::elementwise::{applied, combined};
use super::product::inverse;
use super::reduce;
use super::value::{Outline, Value};
use crate::error::{Outcome, require};
use crate::float::Binary;
use crate::tensor::Array;

/// A score whose constant part is so far below that of another in its row is masked.
const MASK: f32 = 5e3;
/// The largest score adds 1 to its row's total, less what rounding takes.
const LEAST_TOTAL: f32 = 0.875;

/// Softmax and LogSoftmax. One over a whole tensor may end the model, and waits for its reader.
pub fn softmax(call: &mut Call) -> Outcome<Value> {
    let input = call.input(0)?;
    let rank = input.dims().len();
    let axes = match call.onnx.opset {
        ..13 => Vec::from_iter(axis(call.int("axis", 1), rank)?..rank),
        _ => vec![axis(call.int("axis", -1), rank)?],
    };
    let is_log = call.operator() == "LogSoftmax";
    let (_, rivals) = reduce::runs(input.dims(), &axes);
    match input {
        Value::Variable(_) | Value::Decision(_) if rivals == input.size() && rivals > 1 => {
            decision::softmax(call, is_log)
        }
        _ => along(call, &input, &axes, is_log),
    }
}

/// The softmax of `scores` along some `axes`, or its logarithm.
pub fn along(call: &mut Call, scores: &Value, axes: &[usize], is_log: bool) -> Outcome<Value> {
    require(scores.size() > 0, "its input is empty")?;
    let (order, rivals) = reduce::runs(scores.dims(), axes);
    if scores.is_outline() {
        call.budget.activation(scores.dims());
        return Ok(Outline::value(scores.dims().to_vec()));
    }
    if let Value::Constant(_) = scores {
        return of_rows(call, scores, scores, axes, is_log, None);
    }
    let moved = call.cells_of(scores)?.transpose(&order)?;
    let rows = moved.reshape([&moved.dims()[..order.len() - axes.len()], &[rivals]].concat())?;
    let (unmasked, is_open) = unmasked(&rows)?;
    let held = held(call, &unmasked)?;
    // A masked place repeats an open one of its row, so that it cannot be the maximum.
    let mut rivals_of = held.data().to_vec();
    for (row, is_open) in rivals_of
        .chunks_mut(rivals)
        .zip(is_open.data().chunks(rivals))
    {
        let open = row[is_open.iter().position(|&is_open| is_open).unwrap_or(0)];
        let masked = row
            .iter_mut()
            .zip(is_open)
            .filter(|(_, is_open)| !**is_open);
        masked.for_each(|(cell, _)| *cell = open);
    }
    let contest = Array::new(rows.dims().to_vec(), rivals_of)?.into();
    let mask = is_open.data().contains(&false).then_some(&is_open);
    require(
        !(is_log && mask.is_some()),
        "the logarithm of a masked score is not finite",
    )?;
    let last = [rows.dims().len() - 1];
    let result = of_rows(call, &held.into(), &contest, &last, is_log, mask)?;
    let result = call.cells_of(&result)?;
    if !is_log {
        call.builder.mark_softmax(&result);
    }
    let result = result.reshape(moved.dims().to_vec())?;
    Ok(result.transpose(&inverse(&order))?.into())
}

/// The maximum is taken of the `contest`. Only the places that are open in the `mask` count.
fn of_rows(
    call: &mut Call,
    scores: &Value,
    contest: &Value,
    axes: &[usize],
    is_log: bool,
    mask: Option<&Array<bool>>,
) -> Outcome<Value> {
    let largest = reduce::maximum(call, contest, axes)?;
    let shifted = combined(call, Binary::Sub, scores, &largest)?;
    // Rounding, or a masked score, can pass the maximum.
    let mut powers = applied(call, &shifted, |_, x| Ok(x.min(0.0).then_rising(f32::exp)))?;
    if let Some(mask) = mask {
        let open = |cell, is_open| if is_open { cell } else { Cell::default() };
        powers = call.cells_of(&powers)?.zip(mask, open)?.into();
    }
    let total = reduce::sum(call, &powers, axes)?;
    let total = applied(call, &total, |_, x| Ok(x.max(LEAST_TOTAL)))?;
    if is_log {
        let logarithm = applied(call, &total, |_, x| Ok(x.then(f32::ln)))?;
        return combined(call, Binary::Sub, &shifted, &logarithm);
    }
    combined(call, Binary::Div, &powers, &total)
}

/// The `rows` without the constants that mask them, and whether each place is open.
fn unmasked(rows: &Cells) -> Outcome<(Cells, Array<bool>)> {
    let length = rows.dims()[rows.dims().len() - 1];
    let (mut cells, mut are_open) = (Vec::new(), Vec::new());
    for row in rows.data().chunks(length) {
        let highest = (row.iter().map(|cell| cell.offset)).fold(f32::NEG_INFINITY, f32::max);
        require(highest > -1e30, "a whole row of its scores is masked")?;
        for &cell in row {
            let is_open = cell.offset > highest - MASK;
            let offset = if is_open { cell.offset } else { 0.0 };
            cells.push(Cell { offset, ..cell });
            are_open.push(is_open);
        }
    }
    let dims = rows.dims().to_vec();
    Ok((
        Array::new(dims.clone(), cells)?,
        Array::new(dims, are_open)?,
    ))
}

/// The `rows` as a multiple of a tensor whose own rows they are.
fn held(call: &mut Call, rows: &Cells) -> Outcome<Cells> {
    let length = rows.dims()[rows.dims().len() - 1];
    let are_its_rows = |layout: &Layout| {
        let is_one_row = |row: &[u32]| {
            row.iter()
                .all(|index| index / length as u32 == row[0] / length as u32)
        };
        layout.shape.width == length && layout.order.data().chunks(length).all(is_one_row)
    };
    let layout = match call.builder.layout(&[rows]).ok().filter(are_its_rows) {
        Some(layout) => layout,
        None => in_rows(rows.dims())?,
    };
    let scale = Some(rows.data()[0].scale)
        .filter(|&scale| scale > 0.0)
        .unwrap_or(1.0);
    let planes = layout.arrange(&rows.map(|cell| cell.divided(scale)));
    let cells = call.builder.held(&planes, &layout)?;
    Ok(cells.map(|cell| cell.scaled(scale, 0.0)))
}
