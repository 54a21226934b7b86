//! Operators that only move elements. They treat constants and cells alike.

use super::call::{Call, axes, axis};
use super::cell::Cell;
use super::value::{Value, Variable};
use crate::array::{Array, GROWTH, Offsets, volume};
use crate::error::{Outcome, require};

#[derive(Clone)]
enum Move {
    Reshape(Vec<usize>),
    Transpose(Vec<usize>),
    Broadcast(Vec<usize>),
    /// Positions along an axis, and the value of those that are padding.
    Pick(usize, Offsets, f32),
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

/// The node's first input after `moves`.
fn moved(call: &mut Call, moves: &[Move]) -> Outcome<Value> {
    Ok(match call.input(0)? {
        Value::Constant(values, kind) => {
            Value::Constant(apply(values, moves, |value| value)?, kind)
        }
        _ => Value::Variable(Variable::new(apply(call.cells(0)?, moves, Cell::constant)?)),
    })
}

fn dims(call: &Call) -> Outcome<Vec<usize>> {
    Ok(call.input(0)?.dims().to_vec())
}

pub fn identity(call: &mut Call) -> Outcome<Value> {
    call.input(0)
}

pub fn reshape(call: &mut Call) -> Outcome<Value> {
    let (input, mut wanted) = (call.input(0)?, call.required_ints("shape", 1)?);
    if let (Value::Variable(_), [batch, _, ..]) = (&input, &mut wanted[..])
        && *batch == call.batch as i64
    {
        *batch = 1;
    }
    let extent = |(axis, &given): (usize, &i64)| match given {
        -1 => Some(1),
        0 if call.int("allowzero", 0) == 0 => input.dims().get(axis).copied(),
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
    let (dims, given) = (dims(call)?, call.int("axis", 1));
    let (outer, inner) = dims.split_at(axis(given, dims.len() + usize::from(given >= 0))?);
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
        .ints("axes", 1)?
        .map(|given| axes(&given, dims.len()))
        .transpose()?;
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
    let (dims, given) = (dims(call)?, call.required_ints("axes", 1)?);
    volume(&vec![1; given.len()], 1)?;
    let rank = dims.len() + given.len();
    let (added, mut old) = (axes(&given, rank)?, dims.into_iter());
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
        .ints("perm", 1)?
        .map_or(Ok((0..rank).rev().collect()), |given| axes(&given, rank))?;
    moved(call, &[Move::Transpose(order)])
}

pub fn expand(call: &mut Call) -> Outcome<Value> {
    let dims = call
        .constant(1)?
        .data()
        .iter()
        .map(|&extent| extent as usize)
        .collect();
    moved(call, &[Move::Broadcast(dims)])
}

pub fn tile(call: &mut Call) -> Outcome<Value> {
    let (dims, repeats) = (dims(call)?, call.constant(1)?);
    require(
        repeats.data().len() == dims.len(),
        "the repeats do not match the tensor",
    )?;
    let repeat = |(axis, (&extent, &times)): (usize, (&usize, &f32))| {
        let length = volume(&[extent, times as usize], GROWTH)?;
        Ok(Move::Pick(
            axis,
            (0..length)
                .map(|position| Some(position % extent))
                .collect(),
            0.0,
        ))
    };
    moved(
        call,
        &dims
            .iter()
            .zip(repeats.data())
            .enumerate()
            .map(repeat)
            .collect::<Outcome<Vec<_>>>()?,
    )
}

pub fn slice(call: &mut Call) -> Outcome<Value> {
    let (dims, starts, ends) = (
        dims(call)?,
        call.required_ints("starts", 1)?,
        call.required_ints("ends", 2)?,
    );
    let chosen = axes(
        &call
            .ints("axes", 3)?
            .unwrap_or_else(|| (0..starts.len() as i64).collect()),
        dims.len(),
    )?;
    let steps = call
        .ints("steps", 4)?
        .unwrap_or_else(|| vec![1; starts.len()]);
    let lengths = [starts.len(), ends.len(), steps.len()];
    require(
        lengths == [chosen.len(); 3] && chosen.len() <= dims.len() && !steps.contains(&0),
        "the bounds are not valid",
    )?;
    let pick = |(index, &axis): (usize, &usize)| {
        let (extent, step) = (dims[axis] as i64, steps[index]);
        let before = i64::from(step < 0);
        let bound = |given: i64, least: i64| {
            (if given < 0 { given + extent } else { given })
                .max(least)
                .min(extent - before)
        };
        let (start, end) = (bound(starts[index], 0), bound(ends[index], -before));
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
    let (dims, parts) = (dims(call)?, call.node.output.len());
    let axis = axis(call.int("axis", 0), dims.len())?;
    let mut lengths = call.ints("split", 1)?.map(Vec::into_iter);
    let mut positions = (0..dims[axis]).map(Some);
    (0..parts)
        .map(|_| {
            let length = lengths
                .as_mut()
                .map_or(dims[axis].div_ceil(parts), |given| {
                    given.next().unwrap_or(0) as usize
                });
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
    let (dims, indices) = (dims(call)?, call.constant(1)?);
    let along = axis(call.int("axis", 0), dims.len())?;
    let positions = indices
        .data()
        .iter()
        .map(|&index| axis(index as i64, dims[along]).map(Some))
        .collect::<Outcome<_>>()?;
    moved(
        call,
        &[
            Move::Pick(along, positions, 0.0),
            Move::Reshape([&dims[..along], indices.dims(), &dims[along + 1..]].concat()),
        ],
    )
}

pub fn gather_nd(call: &mut Call) -> Outcome<Value> {
    let (dims, indices) = (dims(call)?, call.constant(1)?);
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

pub fn pad(call: &mut Call) -> Outcome<Value> {
    let (dims, pads) = (dims(call)?, call.required_ints("pads", 1)?);
    let chosen = call
        .ints("axes", 3)?
        .map_or(Ok((0..dims.len()).collect()), |given| {
            axes(&given, dims.len())
        })?;
    let is_small = |pad: &i64| pad.unsigned_abs() <= onn_model::limits::SIDE as u64;
    require(
        pads.len() == 2 * chosen.len() && chosen.len() <= dims.len() && pads.iter().all(is_small),
        "the pads are not valid",
    )?;
    require(
        call.text("mode", "constant") == "constant" || pads.iter().all(|&pad| pad <= 0),
        "only padding with a constant is supported",
    )?;
    let fill = call.scalar("value", 2)?.unwrap_or(0.0);
    let pick = |(index, &axis): (usize, &usize)| {
        let (before, after, extent) = (pads[index], pads[index + chosen.len()], dims[axis] as i64);
        let positions = (-before..extent + after)
            .map(|position| (0..extent).contains(&position).then_some(position as usize));
        (before != 0 || after != 0).then(|| Move::Pick(axis, positions.collect(), fill))
    };
    moved(
        call,
        &chosen
            .iter()
            .enumerate()
            .filter_map(pick)
            .collect::<Vec<_>>(),
    )
}

pub fn concat(call: &mut Call) -> Outcome<Value> {
    let parts = call.operands()?;
    let axis = axis(call.int("axis", 1), parts[0].dims().len())?;
    require(
        parts.iter().map(Value::size).sum::<usize>() <= GROWTH,
        "the result is too large",
    )?;
    let constants: Outcome<Vec<_>> = (0..parts.len()).map(|index| call.constant(index)).collect();
    if let (Ok(constants), Value::Constant(_, kind)) = (constants, &parts[0]) {
        return Ok(Value::Constant(
            Array::concatenate(&constants, axis)?,
            *kind,
        ));
    }
    let cells: Vec<_> = parts
        .iter()
        .map(|part| call.cells_of(part))
        .collect::<Outcome<_>>()?;
    Ok(Array::concatenate(&cells, axis)?.into())
}
