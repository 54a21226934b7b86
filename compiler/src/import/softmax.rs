//! A softmax inside a network: a maximum, a table for the exponentials, and a division by their sum.

use std::rc::Rc;

use onn_model::Text;

use super::builder::{Rows, in_rows};
use super::call::{Call, axis};
use super::cell::{Cells, Layout, MINUS_INFINITY};
use super::decision;
use super::elementwise::{applied, combined};
use super::masked::{Gate, MASK_PENALTY};
use super::product::inverse;
use super::reduce;
use super::value::{Outline, Value};
use crate::error::{Outcome, require};
use crate::float::{Binary, Curve};
use crate::tensor::Array;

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
    let (order, _) = reduce::runs(scores.dims(), axes);
    if scores.is_outline() {
        call.budget.activation(scores.dims());
        return Ok(Outline::value(scores.dims().to_vec()));
    }
    if let Value::Constant(_) = scores {
        return of_open_rows(call, scores, axes, is_log);
    }
    let rows = InRows::new(call, scores, &order, axes.len())?;
    let last = [rows.scores.dims().len() - 1];
    let result = if rows.gates.data().iter().all(|&gate| gate == Gate::OPEN) {
        let held = held(call, &rows.scores)?.into();
        of_open_rows(call, &held, &last, is_log)?
    } else {
        require(!is_log, "the logarithm of a masked score is not finite")?;
        let curve = exponential(Curve::argument());
        let powers = call
            .builder
            .masked_exponentials(&rows.as_rows(), &curve)?
            .into();
        let total = total(call, &powers, &last)?;
        call.builder.seen.has_closed_scores |= rows.gates.data().contains(&Gate::CLOSED);
        combined(call, Binary::Div, &powers, &total)?
    };
    let result = call.cells_of(&result)?;
    if !is_log {
        call.builder.mark_softmax(&result);
    }
    let moved_dims = order.iter().map(|&axis| scores.dims()[axis]).collect();
    Ok(result
        .reshape(moved_dims)?
        .transpose(&inverse(&order))?
        .into())
}

/// The greatest of some masked `scores` along some `axes`, which keep an extent of 1.
pub fn masked_maximum(call: &mut Call, scores: &Value, axes: &[usize]) -> Outcome<Cells> {
    let (order, _) = reduce::runs(scores.dims(), axes);
    let rows = InRows::new(call, scores, &order, axes.len())?;
    let largest = call.builder.masked_maximum(&rows.as_rows())?;
    largest.reshape(reduce::without(scores.dims(), axes))
}

fn of_open_rows(call: &mut Call, scores: &Value, axes: &[usize], is_log: bool) -> Outcome<Value> {
    let largest = reduce::maximum(call, scores, axes)?;
    let shifted = combined(call, Binary::Sub, scores, &largest)?;
    let powers = applied(call, &shifted, |_, x| Ok(exponential(x)))?;
    let total = total(call, &powers, axes)?;
    if is_log {
        let logarithm = applied(call, &total, |_, x| Ok(x.then(f32::ln)))?;
        return combined(call, Binary::Sub, &shifted, &logarithm);
    }
    combined(call, Binary::Div, &powers, &total)
}

/// Rounding can take a score past its row's maximum.
fn exponential(difference: Curve) -> Curve {
    difference.min(0.0).then_rising(f32::exp)
}

fn total(call: &mut Call, powers: &Value, axes: &[usize]) -> Outcome<Value> {
    let total = reduce::sum(call, powers, axes)?;
    applied(call, &total, |_, x| Ok(x.max(LEAST_TOTAL)))
}

/// Scores with their rivals along the last axis, and with every mask taken out of them and into gates.
struct InRows {
    scores: Cells,
    gates: Array<Gate>,
    text: Option<Rc<Text>>,
}

impl InRows {
    /// The `order` of axes puts the rivals in so many `last` ones.
    fn new(call: &mut Call, scores: &Value, order: &[usize], last: usize) -> Outcome<Self> {
        let (cells, gates, text) = match scores {
            Value::Masked(own) => (
                call.cells_of(&own.scores)?,
                own.gates.clone(),
                Some(own.text.clone()),
            ),
            _ => {
                let cells = call.cells_of(scores)?;
                let gates = cells.map(|_| Gate::OPEN);
                (cells, gates, None)
            }
        };
        let cells = cells.transpose(order)?;
        let (outer, inner) = cells.dims().split_at(order.len() - last);
        let length = inner.iter().product();
        let dims = [outer, &[length]].concat();
        let mut gates = gates.transpose(order)?.data().to_vec();
        for (row, gates) in cells.data().chunks(length).zip(gates.chunks_mut(length)) {
            let highest = row
                .iter()
                .map(|cell| cell.offset)
                .fold(f32::NEG_INFINITY, f32::max);
            for (cell, gate) in row.iter().zip(&mut *gates) {
                if cell.offset <= (highest - MASK_PENALTY).max(MINUS_INFINITY) {
                    *gate = Gate::CLOSED;
                }
            }
            // A row that is wholly masked has no value. Only the padding's can be, so any will do.
            let first = gates.iter_mut().min().filter(|gate| **gate != Gate::CLOSED);
            let first = first.ok_or("a whole row of its scores is masked")?;
            *first = Gate::OPEN;
        }
        Ok(Self {
            scores: cells.reshape(dims.clone())?,
            gates: Array::new(dims, gates)?,
            text,
        })
    }

    fn as_rows(&self) -> Rows<'_> {
        Rows {
            scores: &self.scores,
            gates: &self.gates,
            text: self.text.as_deref(),
        }
    }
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
    let first = rows.data()[0].scale;
    let scale = if first > 0.0 { first } else { 1.0 };
    let planes = layout.arrange(&rows.map(|cell| cell.divided(scale)));
    let cells = call.builder.held(&planes, &layout)?;
    Ok(cells.map(|cell| cell.scaled(scale, 0.0)))
}
