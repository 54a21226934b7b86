//! Operators that only move elements. They treat constants and cells alike.

use super::call::{Call, axes, axis};
use super::cell::Cell;
use super::masked::{Gate, Masked};
use super::text::outline_of_embedding;
use super::value::{Outline, Value};
use crate::error::{Outcome, require};
use crate::onnx::proto::AttributeType;
use crate::tensor::{Array, GROWTH, common_dims, product, volume};

#[derive(Clone)]
pub enum Move {
    Reshape(Vec<usize>),
    Transpose(Vec<usize>),
    Broadcast(Vec<usize>),
    /// Positions along an axis, and the value of those that are padding.
    Pick(usize, Vec<Option<usize>>, f32),
}

fn apply<T: Copy + Default>(
    mut array: Array<T>,
    moves: &[Move],
    constant: fn(f32) -> T,
) -> Outcome<Array<T>> {
    for step in moves {
        array = match step {
            Move::Reshape(dims) => array.reshape(dims.clone()),
            Move::Transpose(order) => array.transpose(order),
            Move::Broadcast(dims) => array.broadcast(dims),
            Move::Pick(axis, positions, fill) => array.pick(*axis, positions, constant(*fill)),
        }?;
    }
    Ok(array)
}

/// The shape that `moves` give, found without making the tensor.
fn dims_after(dims: &[usize], moves: &[Move]) -> Outcome<Vec<usize>> {
    let mut dims = dims.to_vec();
    for step in moves {
        match step {
            Move::Reshape(wanted) => {
                require(product(wanted) == product(&dims), "the shape is not valid")?;
                dims.clone_from(wanted);
            }
            Move::Transpose(order) => {
                require(
                    order.len() == dims.len(),
                    "the axes do not match the tensor",
                )?;
                dims = order.iter().map(|&axis| dims[axis]).collect();
            }
            Move::Broadcast(wanted) => dims = common_dims(&dims, wanted)?,
            Move::Pick(axis, positions, _) => dims[*axis] = positions.len(),
        }
    }
    Ok(dims)
}

fn value_after(call: &mut Call, value: &Value, moves: &[Move]) -> Outcome<Value> {
    match value {
        Value::Constant(values) => apply(values.clone(), moves, |fill| fill).map(Value::Constant),
        Value::Outline(outline) => dims_after(&outline.dims, moves).map(Outline::value),
        Value::Decision(decision) => {
            decision
                .clone()
                .moved(apply(decision.places.clone(), moves, |_| u32::MAX)?)
        }
        Value::Masked(own) => {
            let gates = apply(own.gates.clone(), moves, |_| Gate::OPEN)?;
            Masked::value(&own.text, value_after(call, &own.scores, moves)?, &gates)
        }
        // An activation that is still growing stays open.
        Value::Variable(_) if matches!(moves, [Move::Reshape(dims)] if dims == value.dims()) => {
            Ok(value.clone())
        }
        Value::Variable(variable) if matches!(moves, [Move::Broadcast(_)]) => {
            let repeated = apply(variable.argument().clone(), moves, Cell::constant)?;
            Ok(Value::Variable(variable.of_cells(repeated)))
        }
        _ => apply(call.cells_of(value)?, moves, Cell::constant).map(Value::from),
    }
}

/// The node's first input after `moves`.
pub fn moved(call: &mut Call, moves: &[Move]) -> Outcome<Value> {
    value_after(call, &call.input(0)?, moves)
}

pub fn transposed(call: &mut Call, value: &Value, order: Vec<usize>) -> Outcome<Value> {
    value_after(call, value, &[Move::Transpose(order)])
}

pub fn reshaped(call: &mut Call, value: &Value, dims: Vec<usize>) -> Outcome<Value> {
    value_after(call, value, &[Move::Reshape(dims)])
}

pub fn expanded(call: &mut Call, value: &Value, dims: Vec<usize>) -> Outcome<Value> {
    value_after(call, value, &[Move::Broadcast(dims)])
}

/// `value` at these `positions` along an `axis`, with zero for each that is `None`.
pub fn picked(
    call: &mut Call,
    value: &Value,
    axis: usize,
    positions: Vec<Option<usize>>,
) -> Outcome<Value> {
    value_after(call, value, &[Move::Pick(axis, positions, 0.0)])
}

/// The node's first input at `indices` along an axis, in the shape `result`.
pub fn gathered(
    call: &mut Call,
    along: usize,
    indices: &[f32],
    result: Vec<usize>,
) -> Outcome<Value> {
    let extent = dims(call)?[along];
    let positions = indices
        .iter()
        .map(|&index| axis(index as i64, extent).map(Some))
        .collect::<Outcome<_>>()?;
    moved(
        call,
        &[Move::Pick(along, positions, 0.0), Move::Reshape(result)],
    )
}

pub fn dims(call: &Call) -> Outcome<Vec<usize>> {
    Ok(call.input(0)?.dims().to_vec())
}

pub fn identity(call: &mut Call) -> Outcome<Value> {
    call.input(0)
}

pub fn reshape(call: &mut Call) -> Outcome<Value> {
    let input = call.input(0)?;
    let mut wanted = call.input_ints(1)?.ok_or("the shape is missing")?;
    let allows_zero = call.flag("allowzero", false);
    require(
        wanted.iter().filter(|&&given| given == -1).count() <= 1,
        "the shape leaves two extents open",
    )?;
    if let [batch, _, ..] = &mut wanted[..]
        && !matches!(input, Value::Constant(_))
        && *batch == call.batch as i64
    {
        *batch = 1;
    }
    let extent = |(axis, &given): (usize, &i64)| match given {
        -1 => Some(1),
        0 if !allows_zero => input.dims().get(axis).copied(),
        _ => given.try_into().ok(),
    };
    let mut dims: Vec<usize> = wanted
        .iter()
        .enumerate()
        .map(extent)
        .collect::<Option<_>>()
        .ok_or("the shape is not valid")?;
    if let Some(open) = wanted.iter().position(|&given| given == -1) {
        dims[open] = input.size() / volume(&dims, usize::MAX)?.max(1);
    }
    moved(call, &[Move::Reshape(dims)])
}

pub fn flatten(call: &mut Call) -> Outcome<Value> {
    let dims = dims(call)?;
    let given = call.int("axis", 1);
    // Counted from the start, the split may also come after the last axis.
    let places = if given >= 0 {
        dims.len() + 1
    } else {
        dims.len()
    };
    let (outer, inner) = dims.split_at(axis(given, places)?);
    moved(
        call,
        &[Move::Reshape(vec![
            outer.iter().product(),
            inner.iter().product(),
        ])],
    )
}

pub fn squeeze(call: &mut Call) -> Outcome<Value> {
    let dims = dims(call)?;
    let chosen = call
        .moved_ints("axes", 13, 1)?
        .map(|given| axes(&given, dims.len()))
        .transpose()?;
    require(
        chosen.as_ref().is_none_or(|chosen| !chosen.is_empty()),
        "its list of axes is empty, which runtimes read differently",
    )?;
    let stays = |axis: &usize| {
        chosen
            .as_ref()
            .map_or(dims[*axis] != 1, |chosen| !chosen.contains(axis))
    };
    moved(
        call,
        &[Move::Reshape(
            (0..dims.len())
                .filter(stays)
                .map(|axis| dims[axis])
                .collect(),
        )],
    )
}

pub fn unsqueeze(call: &mut Call) -> Outcome<Value> {
    let dims = dims(call)?;
    let given = call.required_ints("axes", 13, 1)?;
    // This refuses too many axes, before they are compared with one another.
    volume(&vec![1; given.len()], 1)?;
    let rank = dims.len() + given.len();
    let added = axes(&given, rank)?;
    let mut old = dims.into_iter();
    let dims = (0..rank).map(|axis| {
        if added.contains(&axis) {
            1
        } else {
            old.next().unwrap_or(1)
        }
    });
    moved(call, &[Move::Reshape(dims.collect())])
}

pub fn transpose(call: &mut Call) -> Outcome<Value> {
    let rank = dims(call)?.len();
    let order = call
        .ints("perm")
        .map_or(Ok((0..rank).rev().collect()), |given| axes(given, rank))?;
    moved(call, &[Move::Transpose(order)])
}

pub fn expand(call: &mut Call) -> Outcome<Value> {
    let dims = call.extents(1)?;
    moved(call, &[Move::Broadcast(dims)])
}

pub fn tile(call: &mut Call) -> Outcome<Value> {
    let dims = dims(call)?;
    let repeats = call.extents(1)?;
    require(
        repeats.len() == dims.len(),
        "the repeats do not match the tensor",
    )?;
    let lengths: Vec<usize> = dims
        .iter()
        .zip(repeats)
        .map(|(extent, times)| extent.saturating_mul(times))
        .collect();
    volume(&lengths, GROWTH)?;
    let repeat = |axis: usize| {
        let positions = (0..lengths[axis]).map(|position| Some(position % dims[axis]));
        Move::Pick(axis, positions.collect(), 0.0)
    };
    moved(call, &(0..dims.len()).map(repeat).collect::<Vec<_>>())
}

pub fn slice(call: &mut Call) -> Outcome<Value> {
    let dims = dims(call)?;
    let starts = call.required_ints("starts", 10, 1)?;
    let ends = call.required_ints("ends", 10, 2)?;
    let chosen = axes(
        &call
            .moved_ints("axes", 10, 3)?
            .unwrap_or_else(|| (0..starts.len() as i64).collect()),
        dims.len(),
    )?;
    let steps = call.input_ints(4)?.unwrap_or_else(|| vec![1; starts.len()]);
    let lengths = [starts.len(), ends.len(), steps.len()];
    require(
        lengths == [chosen.len(); 3] && chosen.len() <= dims.len() && !steps.contains(&0),
        "the bounds are not valid",
    )?;
    require(
        steps
            .iter()
            .zip(&ends)
            .all(|(&step, &end)| step > 0 || end < i32::MAX.into()),
        "it steps backwards to the largest integer, which runtimes read differently",
    )?;
    let pick = |(index, &axis): (usize, &usize)| {
        let extent = dims[axis] as i64;
        let step = steps[index];
        // Stepping backwards, the bounds lie one place earlier.
        let before = i64::from(step < 0);
        let bound = |given: i64, least: i64| {
            (if given < 0 { given + extent } else { given })
                .max(least)
                .min(extent - before)
        };
        let start = bound(starts[index], 0);
        let end = bound(ends[index], -before);
        let distances = (0..(end - start) * step.signum()).step_by(step.unsigned_abs() as usize);
        Move::Pick(
            axis,
            distances
                .map(|distance| Some((start + distance * step.signum()) as usize))
                .collect(),
            0.0,
        )
    };
    moved(
        call,
        &chosen.iter().enumerate().map(pick).collect::<Vec<_>>(),
    )
}

pub fn split(call: &mut Call) -> Outcome<Vec<Value>> {
    let dims = dims(call)?;
    let parts = call.node.output.len();
    let axis = axis(call.int("axis", 0), dims.len())?;
    let extent = dims[axis];
    let lengths: Vec<usize> = match call.moved_ints("split", 13, 1)? {
        Some(given) => given.into_iter().map(|length| length as usize).collect(),
        None => {
            require(
                call.int("num_outputs", parts as i64) == parts as i64,
                "num_outputs is not the number of its outputs",
            )?;
            let length = extent.div_ceil(parts.max(1));
            (0..parts)
                .map(|part| length.min(extent.saturating_sub(part * length)))
                .collect()
        }
    };
    let total = lengths
        .iter()
        .try_fold(0usize, |total, &length| total.checked_add(length));
    require(
        lengths.len() == parts && total == Some(extent),
        "its parts do not add up to its input",
    )?;
    let mut positions = (0..extent).map(Some);
    lengths
        .into_iter()
        .map(|length| {
            moved(
                call,
                &[Move::Pick(
                    axis,
                    positions.by_ref().take(length).collect(),
                    0.0,
                )],
            )
        })
        .collect()
}

pub fn gather(call: &mut Call) -> Outcome<Value> {
    if let (Value::Constant(table), Value::Outline(ids)) = (call.input(0)?, call.input(1)?) {
        call.accept("axis");
        return Ok(outline_of_embedding(call, &table, &ids.dims));
    }
    let dims = dims(call)?;
    let indices = call.constant(1)?;
    let along = axis(call.int("axis", 0), dims.len())?;
    let result = [&dims[..along], indices.dims(), &dims[along + 1..]].concat();
    gathered(call, along, indices.data(), result)
}

pub fn gather_nd(call: &mut Call) -> Outcome<Value> {
    let dims = dims(call)?;
    let indices = call.constant(1)?;
    let (&depth, outer) = indices
        .dims()
        .split_last()
        .filter(|(depth, _)| (1..=dims.len()).contains(depth) && call.int("batch_dims", 0) == 0)
        .ok_or("its indices do not match the tensor, or it has batch axes")?;
    let (picked, rest) = dims.split_at(depth);
    let position = |tuple: &[f32]| {
        tuple
            .iter()
            .zip(picked)
            .try_fold(0, |position, (&index, &extent)| {
                Ok(position * extent + axis(index as i64, extent)?)
            })
            .map(Some)
    };
    let positions = indices
        .data()
        .chunks(depth)
        .map(position)
        .collect::<Outcome<_>>()?;
    moved(
        call,
        &[
            Move::Reshape([&[picked.iter().product()], rest].concat()),
            Move::Pick(0, positions, 0.0),
            Move::Reshape([outer, rest].concat()),
        ],
    )
}

pub fn gather_elements(call: &mut Call) -> Outcome<Value> {
    let dims = dims(call)?;
    let indices = call.constant(1)?;
    let along = axis(call.int("axis", 0), dims.len())?;
    let fits = |axis: usize| axis == along || indices.dims()[axis] <= dims[axis];
    require(
        indices.dims().len() == dims.len() && (0..dims.len()).all(fits),
        "its indices do not match the tensor",
    )?;
    let position = |(mut element, &index): (usize, &f32)| {
        let mut position = 0;
        let mut step = 1;
        for (own, (&extent, &of_indices)) in dims.iter().zip(indices.dims()).enumerate().rev() {
            let coordinate = if own == along {
                axis(index as i64, extent)?
            } else {
                element % of_indices
            };
            position += step * coordinate;
            element /= of_indices;
            step *= extent;
        }
        Ok(Some(position))
    };
    let positions = indices.data().iter().enumerate().map(position);
    moved(
        call,
        &[
            Move::Reshape(vec![product(&dims)]),
            Move::Pick(0, positions.collect::<Outcome<_>>()?, 0.0),
            Move::Reshape(indices.dims().to_vec()),
        ],
    )
}

pub fn concat(call: &mut Call) -> Outcome<Value> {
    let parts = call.operands()?;
    let given = call
        .attribute("axis", AttributeType::Int)
        .ok_or("`axis` is missing")?;
    let axis = axis(given.i, parts[0].dims().len())?;
    joined(call, &parts, axis)
}

/// Some `parts`, one after another along an `axis` that the first has.
pub fn joined(call: &mut Call, parts: &[Value], axis: usize) -> Outcome<Value> {
    let mut dims = parts[0].dims().to_vec();
    dims[axis] = parts.iter().filter_map(|part| part.dims().get(axis)).sum();
    if parts.iter().any(Value::is_outline) {
        return Ok(Outline::value(dims));
    }
    volume(&[parts.iter().map(Value::size).sum()], GROWTH)?;
    let constant = |part: &Value| match part {
        Value::Constant(values) => Some(values.clone()),
        _ => None,
    };
    if let Some(constants) = parts.iter().map(constant).collect::<Option<Vec<_>>>() {
        return Array::concatenate(&constants, axis).map(Value::Constant);
    }
    let cells: Vec<_> = parts
        .iter()
        .map(|part| call.cells_of(part))
        .collect::<Outcome<_>>()?;
    Ok(Array::concatenate(&cells, axis)?.into())
}
