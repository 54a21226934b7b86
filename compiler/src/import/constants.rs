//! Operators that make constants, as shape arithmetic needs them.

use super::call::{Call, axis, integers};
use super::reduce;
use super::value::Value;
use crate::error::{Outcome, require};
use crate::onnx::{Kind, Onnx, proto};
use crate::tensor::{Array, GROWTH, volume};

pub fn stored(onnx: &Onnx, tensor: &proto::Tensor) -> Outcome<Value> {
    Ok(match Kind(tensor.data_type) {
        Kind::STRING => Value::Text(texts(&tensor.string_data)),
        _ => Value::Constant(onnx.values(tensor)?),
    })
}

pub fn texts(strings: &[Vec<u8>]) -> Vec<String> {
    strings
        .iter()
        .map(|bytes| String::from_utf8_lossy(bytes).into_owned())
        .collect()
}

pub fn constant(call: &mut Call) -> Outcome<Value> {
    let [attribute] = &call.node.attribute[..] else {
        return Err("it must have one value".into());
    };
    let name = &*attribute.name;
    let invalid = || format!("{name:?} is not valid");
    Ok(match name {
        "value" => stored(call.onnx, call.tensor(name).ok_or_else(invalid)?)?,
        "value_float" => Value::Constant(Array::scalar(call.float(name, 0.0))),
        "value_floats" => Value::Constant(Array::list(call.floats(name).to_vec())),
        "value_int" => Value::Constant(Array::scalar(call.int(name, 0) as f32)),
        "value_ints" => {
            let values = call.ints(name).ok_or_else(invalid)?;
            Value::Constant(Array::list(
                values.iter().map(|&value| value as f32).collect(),
            ))
        }
        "value_strings" => Value::Text(texts(call.strings(name))),
        other => return Err(format!("{other:?} is not supported")),
    })
}

pub fn constant_of_shape(call: &mut Call) -> Outcome<Value> {
    let value = match call.tensor("value") {
        Some(tensor) => call.onnx.values(tensor)?.reshape(Vec::new())?.data()[0],
        None => 0.0,
    };
    let dims = call.extents(0)?;
    let values = vec![value; volume(&dims, GROWTH)?];
    Array::new(dims, values).map(Value::Constant)
}

fn measured(call: &Call) -> Outcome<Value> {
    let input = call.input(0)?;
    require(
        !matches!(input, Value::Text(_)),
        "its input is not a tensor of numbers",
    )?;
    Ok(input)
}

pub fn shape(call: &mut Call) -> Outcome<Value> {
    let dims = measured(call)?.dims().to_vec();
    let rank = dims.len() as i64;
    let bound = |given: i64| (if given < 0 { given + rank } else { given }).clamp(0, rank) as usize;
    Ok(integers(
        dims.into_iter()
            .take(bound(call.int("end", rank)))
            .skip(bound(call.int("start", 0))),
    ))
}

pub fn size(call: &mut Call) -> Outcome<Value> {
    Ok(Value::Constant(
        Array::scalar(measured(call)?.size() as f32),
    ))
}

pub fn range(call: &mut Call) -> Outcome<Value> {
    let bound = |index| {
        call.scalar(index)?
            .ok_or_else(|| "a bound is missing".to_string())
    };
    let start = bound(0)?;
    let limit = bound(1)?;
    let step = bound(2)?;
    require(step != 0.0, "its step is zero")?;
    let is_narrow = call.kind(0).is_some_and(|kind| kind.rounding().is_some());
    require(
        Kind::named(call.int("stash_type", 1)) == Kind::FLOAT || !is_narrow,
        "it must count in float32",
    )?;
    let count = volume(&[((limit - start) / step).ceil() as usize], GROWTH)?;
    let values = (0..count).map(|index| start + index as f32 * step);
    Ok(Value::Constant(Array::list(values.collect())))
}

pub fn cumulative_sum(call: &mut Call) -> Outcome<Value> {
    let values = call.constant(0)?;
    let given = call.scalar(1)?.ok_or("its axis is missing")?;
    let dims = values.dims();
    let along = axis(given as i64, values.dims().len())?;
    let is_exclusive = call.flag("exclusive", false);
    let is_reversed = call.flag("reverse", false);
    let step: usize = dims[along + 1..].iter().product();
    let mut totals = values.data().to_vec();
    for block in totals.chunks_mut((dims[along] * step).max(1)) {
        let mut parts: Vec<&mut [f32]> = block.chunks_mut(step).collect();
        if is_reversed {
            parts.reverse();
        }
        let mut running = vec![0.0; step];
        for part in parts {
            for (value, total) in part.iter_mut().zip(&mut running) {
                let before = *total;
                *total += *value;
                *value = if is_exclusive { before } else { *total };
            }
        }
    }
    Array::new(dims.to_vec(), totals).map(Value::Constant)
}

/// Trilu, as causal masks are built with it.
pub fn triangle(call: &mut Call) -> Outcome<Value> {
    let values = call.constant(0)?;
    let is_upper = call.flag("upper", true);
    let diagonal = call.scalar(1)?.unwrap_or(0.0) as i64;
    let &[.., rows, columns] = values.dims() else {
        return Err("its input has too few axes".into());
    };
    let kept = values.data().iter().enumerate().map(|(index, &value)| {
        let above = (index % columns) as i64 - (index / columns % rows) as i64;
        let is_kept = if is_upper {
            above >= diagonal
        } else {
            above <= diagonal
        };
        if is_kept { value } else { 0.0 }
    });
    Array::new(values.dims().to_vec(), kept.collect()).map(Value::Constant)
}

/// ArgMax, as a text's last token is found with it.
pub fn arg_max(call: &mut Call) -> Outcome<Value> {
    let values = call.constant(0)?;
    require(!values.data().is_empty(), "its input is empty")?;
    let along = axis(call.int("axis", 0), values.dims().len())?;
    let takes_last = call.flag("select_last_index", false);
    let winner = |run: &[f32]| {
        let greatest = run.iter().copied().fold(f32::NEG_INFINITY, f32::max);
        let mut winners = (0..run.len()).filter(|&index| run[index] == greatest);
        let winner = if takes_last {
            winners.next_back()
        } else {
            winners.next()
        };
        winner.unwrap_or(0) as f32
    };
    let (order, count) = reduce::runs(values.dims(), &[along]);
    let winners = values
        .transpose(&order)?
        .data()
        .chunks(count)
        .map(winner)
        .collect();
    let mut dims = reduce::without(values.dims(), &[along]);
    if !call.flag("keepdims", true) {
        dims.remove(along);
    }
    Array::new(dims, winners).map(Value::Constant)
}

/// ScatterND, as tables of relative positions are built with it.
pub fn scatter(call: &mut Call) -> Outcome<Value> {
    require(
        call.text("reduction", "none") == "none",
        "it must only replace values",
    )?;
    let values = call.constant(0)?;
    let indices = call.constant(1)?;
    let updates = call.constant(2)?;
    let dims = values.dims();
    let mismatch = "its indices or updates do not match the tensor";
    let (&depth, outer) = indices
        .dims()
        .split_last()
        .filter(|(depth, _)| (1..=dims.len()).contains(depth))
        .ok_or(mismatch)?;
    require(updates.dims() == [outer, &dims[depth..]].concat(), mismatch)?;
    let mut results = values.data().to_vec();
    let run = dims[depth..].iter().product::<usize>();
    for (tuple, update) in indices
        .data()
        .chunks(depth)
        .zip(updates.data().chunks(run.max(1)))
    {
        let mut position = 0;
        for (&index, &extent) in tuple.iter().zip(dims) {
            position = position * extent + axis(index as i64, extent)?;
        }
        results[position * run..][..run].copy_from_slice(update);
    }
    Array::new(dims.to_vec(), results).map(Value::Constant)
}
