//! Batch, layer, RMS, group, instance and L2 norms, built as a graph that writes them out would have them.

use super::call::{Call, axis};
use super::elementwise::{IN_TRAINING, along, applied, combined};
use super::movement::reshaped;
use super::reduce::{mean, sum};
use super::value::Value;
use crate::error::{Outcome, require};
use crate::float::Binary;

/// LayerNormalization and RMSNormalization, and onnxruntime's older name for the latter.
pub fn layer(call: &mut Call) -> Outcome<Value> {
    // The precision in which a runtime works it out.
    call.accept("stash_type");
    let input = call.input(0)?;
    let is_centred = call.operator() == "LayerNormalization";
    let rank = input.dims().len();
    let axes = Vec::from_iter(axis(call.int("axis", -1), rank)?..rank);
    let normal = normalised(call, input, &axes, is_centred)?;
    let scaled = combined(call, Binary::Mul, &normal, &call.input(1)?)?;
    let bias = if is_centred {
        call.optional(2).cloned()
    } else {
        None
    };
    match bias {
        Some(bias) => combined(call, Binary::Add, &scaled, &bias),
        None => Ok(scaled),
    }
}

/// GroupNormalization and InstanceNormalization.
pub fn group(call: &mut Call) -> Outcome<Value> {
    let input = call.input(0)?;
    let dims = input.dims().to_vec();
    let [batch, channels, _, ..] = dims[..] else {
        return Err("its input has too few axes".into());
    };
    let groups = if call.operator() == "GroupNormalization" {
        call.accept("stash_type");
        call.int("num_groups", 0) as usize
    } else {
        channels
    };
    require(
        input.size() > 0 && groups > 0 && channels.is_multiple_of(groups),
        "its groups do not match its input",
    )?;
    let grouped = reshaped(
        call,
        &input,
        vec![batch, groups, input.size() / batch / groups],
    )?;
    if !grouped.is_outline() {
        let cells = call.cells_of(&grouped)?;
        call.builder.settle_weights(&cells)?;
    }
    let mut result = normalised(call, grouped, &[2], true)?;
    // Before opset 21, a group had one gain and one bias.
    let count = if call.onnx.opset < 21 {
        groups
    } else {
        channels
    };
    result = reshaped(
        call,
        &result,
        vec![batch, count, input.size() / batch / count],
    )?;
    for (index, operation) in [(1, Binary::Mul), (2, Binary::Add)] {
        let values = call.constant(index)?;
        require(
            values.dims() == [count],
            format!("input {index} does not match its input"),
        )?;
        result = combined(call, operation, &result, &along(&values, 1, 3)?)?;
    }
    reshaped(call, &result, dims)
}

/// BatchNormalization.
pub fn batch(call: &mut Call) -> Outcome<Value> {
    // Weights that are standardised, as in NFNet, use their own statistics in evaluation too.
    if matches!(call.input(0)?, Value::Constant(_)) && call.flag("training_mode", false) {
        return batch_by_own_statistics(call);
    }
    // Before opset 14, outputs for the statistics are what asks for training mode.
    require(
        !call.flag("training_mode", false) && call.node.output.len() == 1,
        IN_TRAINING,
    )?;
    // It updates the statistics in training.
    call.accept("momentum");
    let input = call.input(0)?;
    let epsilon = call.float("epsilon", 1e-5);
    let features = match input.dims() {
        [_, channels, ..] if call.flag("spatial", true) => &[*channels][..],
        [_, rest @ ..] if !rest.is_empty() => rest,
        _ => &[1],
    };
    for index in 1..=4 {
        require(
            call.constant(index)?.dims() == features,
            format!("input {index} does not match its input"),
        )?;
    }
    let scales = call
        .constant(1)?
        .zip(&call.constant(4)?, |gain, variance| {
            gain / (variance + epsilon).sqrt()
        })?;
    let offsets = call
        .constant(3)?
        .zip(&scales, |mean, scale| mean * scale)?
        .zip(&call.constant(2)?, |mean, bias| bias - mean)?;
    let rank = input.dims().len();
    let scaled = combined(call, Binary::Mul, &input, &along(&scales, 1, rank)?)?;
    combined(call, Binary::Add, &scaled, &along(&offsets, 1, rank)?)
}

/// BatchNormalization by the statistics of its own input.
fn batch_by_own_statistics(call: &mut Call) -> Outcome<Value> {
    // The running statistics are only updated.
    call.accept("momentum");
    call.optional(3);
    call.optional(4);
    let input = call.input(0)?;
    let rank = input.dims().len();
    let others = Vec::from_iter((0..rank).filter(|&axis| axis != 1));
    let normal = normalised(call, input, &others, true)?;
    let scaled = combined(
        call,
        Binary::Mul,
        &normal,
        &along(&call.constant(1)?, 1, rank)?,
    )?;
    combined(
        call,
        Binary::Add,
        &scaled,
        &along(&call.constant(2)?, 1, rank)?,
    )
}

/// LpNormalization. It leaves a vector of zeros as it is.
pub fn unit_length(call: &mut Call) -> Outcome<Value> {
    let input = call.input(0)?;
    let axes = [axis(call.int("axis", -1), input.dims().len())?];
    let power = call.int("p", 2);
    require(matches!(power, 1 | 2), "its p must be 1 or 2")?;
    let powers = applied(call, &input, |_, x| {
        Ok(if power == 2 {
            x.clone() * x
        } else {
            super::functions::leaky(x, -1.0)
        })
    })?;
    let total = sum(call, &powers, &axes)?;
    let length = applied(call, &total, |_, x| {
        Ok(x.max(f32::MIN_POSITIVE)
            .combine(Binary::Pow, 1.0 / power as f32))
    })?;
    combined(call, Binary::Div, &input, &length)
}

fn normalised(
    call: &mut Call,
    mut input: Value,
    axes: &[usize],
    is_centred: bool,
) -> Outcome<Value> {
    if is_centred {
        let centre = mean(call, &input, axes)?;
        input = combined(call, Binary::Sub, &input, &centre)?;
    }
    // Its own curve is closed first, so that the square is seen as one.
    if matches!(&input, Value::Variable(variable) if !variable.curve.is_bare()) {
        input = call.cells_of(&input)?.into();
    }
    let squares = applied(call, &input, |_, x| Ok(x.clone() * x))?;
    let variance = mean(call, &squares, axes)?;
    let epsilon = call.float("epsilon", 1e-5);
    let deviation = applied(call, &variance, |_, x| Ok((x + epsilon).then(f32::sqrt)))?;
    combined(call, Binary::Div, &input, &deviation)
}
