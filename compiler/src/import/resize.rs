//! `Resize` to a constant size: each output along an axis is one input, or a blend of two.

use std::collections::BTreeMap;

use onn_model::limits;

use super::call::{Call, axes};
use super::elementwise::{applied, combined};
use super::movement::picked;
use super::value::Value;
use crate::error::{Outcome, require, within};
use crate::float::Binary;
/// Shares are rounded to so many parts, which joins those that differ only by a float's rounding.
const SHARES: f32 = (1 << 18) as f32;
/// Each term costs an upload of the whole result.
const MOST_TERMS: usize = 64;

pub fn resize(call: &mut Call) -> Outcome<Value> {
    // These concern only cubic interpolation, cropping and antialiasing, which are refused.
    call.accept("cubic_coeff_a");
    call.accept("exclude_outside");
    call.accept("extrapolation_value");
    require(call.onnx.opset > 10, "it is supported from opset 11 on")?;
    call.optional(1);
    require(
        !call.flag("antialias", false),
        "antialiasing is not supported",
    )?;
    require(
        call.text("keep_aspect_ratio_policy", "stretch") == "stretch",
        "it must stretch to its sizes",
    )?;
    let mode = call.text("mode", "nearest");
    let rounding = call.text("nearest_mode", "round_prefer_floor");
    let transform = call.text("coordinate_transformation_mode", "half_pixel");

    let mut value = call.input(0)?;
    let mut is_blended = false;
    for (axis, length, scale) in targets(call, value.dims())? {
        let extent = value.dims()[axis];
        if length == extent && scale == 1.0 {
            continue;
        }
        let source = |output: usize| origin(transform, output as f32, [extent, length], scale);
        let sources: Vec<f32> = (0..length).map(source).collect::<Outcome<_>>()?;
        let inside = |position: f32| Some(position.clamp(0.0, (extent - 1) as f32) as usize);
        if mode == "nearest" {
            let nearest = sources
                .iter()
                .map(|&source| nearest(rounding, source).map(inside));
            value = picked(call, &value, axis, nearest.collect::<Outcome<_>>()?)?;
            continue;
        }
        require(mode == "linear", format!("mode {mode:?} is not supported"))?;
        // Each blend multiplies the terms of the one before.
        if is_blended && let Value::Variable(_) = value {
            let cells = call.cells_of(&value)?;
            call.builder.settle_under(cells.data())?;
        }
        value = blended(call, &value, axis, &sources)?;
        is_blended = true;
    }
    Ok(value)
}

/// `value` at these `sources` along an `axis`, each between two positions. There is a term for each share
/// that a neighbour has, since one term has one weight for all positions.
fn blended(call: &mut Call, value: &Value, axis: usize, sources: &[f32]) -> Outcome<Value> {
    let last = (value.dims()[axis] - 1) as f32;
    let mut terms = BTreeMap::new();
    for (output, source) in sources
        .iter()
        .map(|source| source.clamp(0.0, last))
        .enumerate()
    {
        for step in [0, 1] {
            let position = source as usize + step;
            let share = ((1.0 - (position as f32 - source).abs()) * SHARES).round() as u32;
            if share > 0 {
                let positions = terms
                    .entry((share, step))
                    .or_insert_with(|| vec![None; sources.len()]);
                positions[output] = Some(position);
            }
        }
        within(
            "different weights in one interpolation",
            terms.len(),
            MOST_TERMS,
        )?;
    }
    let mut total = None;
    for ((share, _), positions) in terms {
        let neighbours = picked(call, value, axis, positions)?;
        let term = applied(call, &neighbours, |_, x| Ok(x * (share as f32 / SHARES)))?;
        total = Some(match total {
            Some(earlier) => combined(call, Binary::Add, &earlier, &term)?,
            None => term,
        });
    }
    total.ok_or_else(|| "its sizes are not valid".into())
}

/// Each axis that it names, with its new length and its scale.
fn targets(call: &Call, dims: &[usize]) -> Outcome<Vec<(usize, usize, f32)>> {
    let chosen = call
        .ints("axes")
        .map_or(Ok((0..dims.len()).collect()), |given| {
            axes(given, dims.len())
        })?;
    let given = |index| {
        Ok::<_, String>(
            call.optional_constant(index)?
                .filter(|list| !list.data().is_empty()),
        )
    };
    let (list, are_scales) = match (given(2)?, given(3)?) {
        (Some(scales), None) => (scales, true),
        (None, Some(sizes)) => (sizes, false),
        _ => return Err("it needs either scales or sizes".into()),
    };
    require(
        list.data().len() == chosen.len(),
        "its sizes do not match its input",
    )?;
    let target = |(axis, &given): (usize, &f32)| {
        let extent = dims[axis] as f32;
        let (length, scale) = match are_scales {
            true => ((extent * given) as usize, given),
            // The batch is read as 1.
            false if axis == 0 && dims[0] == 1 && given == call.batch as f32 => (1, 1.0),
            false => (given as usize, given / extent),
        };
        let is_valid = dims[axis] > 0 && (1..=limits::SIDE).contains(&length);
        require(is_valid, "its sizes are not valid").map(|()| (axis, length, scale))
    };
    chosen.into_iter().zip(list.data()).map(target).collect()
}

/// The position in the input of an `output`, along an axis that goes from `extent` to `length`.
fn origin(transform: &str, output: f32, [extent, length]: [usize; 2], scale: f32) -> Outcome<f32> {
    Ok(match transform {
        "asymmetric" => output / scale,
        "pytorch_half_pixel" | "align_corners" if length == 1 => 0.0,
        "half_pixel" | "pytorch_half_pixel" => (output + 0.5) / scale - 0.5,
        "tf_half_pixel_for_nn" => (output + 0.5) / scale,
        "align_corners" => output * (extent - 1) as f32 / (length - 1) as f32,
        other => return Err(format!("the transformation {other:?} is not supported")),
    })
}

fn nearest(rounding: &str, position: f32) -> Outcome<f32> {
    Ok(match rounding {
        "floor" => position.floor(),
        "ceil" => position.ceil(),
        "round_prefer_floor" => (position - 0.5).ceil(),
        "round_prefer_ceil" => (position + 0.5).floor(),
        other => return Err(format!("nearest_mode {other:?} is not known")),
    })
}
