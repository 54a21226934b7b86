//! `Pad`, with a constant or with copies of the tensor's own values.

use super::call::{Call, axes};
use super::movement::{Move, dims, moved};
use super::value::Value;
use crate::error::{Outcome, require};

pub fn pad(call: &mut Call) -> Outcome<Value> {
    let dims = dims(call)?;
    let pads = call.required_ints("pads", 11, 1)?;
    let chosen = call
        .input_ints(3)?
        .map_or(Ok((0..dims.len()).collect()), |given| {
            axes(&given, dims.len())
        })?;
    let is_small = |pad: &i64| pad.unsigned_abs() <= onn_model::limits::SIDE as u64;
    require(
        pads.len() == 2 * chosen.len() && chosen.len() <= dims.len() && pads.iter().all(is_small),
        "the pads are not valid",
    )?;
    let mode = call.text("mode", "constant");
    require(
        matches!(mode, "constant" | "reflect" | "edge" | "wrap"),
        format!("mode {mode:?} is not known"),
    )?;
    // Runtimes differ on what is left to copy from after a crop, and on reflecting more than once.
    let is_plain = |index: usize| {
        let extent = dims[chosen[index]] as i64;
        let own = [pads[index], pads[index + chosen.len()]];
        let most = if mode == "reflect" {
            extent - 1
        } else {
            i64::MAX
        };
        own.iter().all(|&pad| pad <= 0)
            || (extent > 0 && own.iter().all(|pad| (0..=most).contains(pad)))
    };
    require(
        mode == "constant" || (0..chosen.len()).all(is_plain),
        "it both crops and copies along one axis, or reflects more than the whole",
    )?;
    let fill = call.moved_float("value", 11, 2, 0.0)?;
    let pick = |(index, &axis): (usize, &usize)| {
        let before = pads[index];
        let after = pads[index + chosen.len()];
        let extent = dims[axis] as i64;
        let positions = (-before..extent + after).map(|position| padded(mode, position, extent));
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

/// The position that padding of this `mode` copies, unless it is a constant.
fn padded(mode: &str, position: i64, extent: i64) -> Option<usize> {
    let source = match mode {
        "reflect" => extent - 1 - (extent - 1 - position.abs()).abs(),
        "edge" => position.clamp(0, extent - 1),
        "wrap" => position.rem_euclid(extent),
        _ => position,
    };
    (0..extent).contains(&source).then_some(source as usize)
}
