//! Operators that move values between an image's channels and blocks of its positions.

use super::call::Call;
use super::movement::{Move, dims, moved};
use super::value::Value;
use crate::error::{Outcome, require};

/// DepthToSpace and SpaceToDepth.
pub fn depth_and_space(call: &mut Call) -> Outcome<Value> {
    let side = call.int("blocksize", 0) as usize;
    let (&[batch, channels, height, width], 1..=onn_model::limits::SIDE) = (&dims(call)?[..], side)
    else {
        return Err("it needs an image and a block size".into());
    };
    let area = side * side;
    let is_to_space = call.operator() == "DepthToSpace";
    let spread = vec![batch, channels / area, height * side, width * side];
    let (split, order, joined) = match (is_to_space, call.text("mode", "DCR")) {
        (true, "DCR") => (
            [batch, side, side, channels / area, height, width],
            [0, 3, 4, 1, 5, 2],
            spread,
        ),
        (true, "CRD") => (
            [batch, channels / area, side, side, height, width],
            [0, 1, 4, 2, 5, 3],
            spread,
        ),
        (false, "DCR") => (
            [batch, channels, height / side, side, width / side, side],
            [0, 3, 5, 1, 2, 4],
            vec![batch, channels * area, height / side, width / side],
        ),
        (_, other) => return Err(format!("mode {other:?} is not supported")),
    };
    moved(
        call,
        &[
            Move::Reshape(split.into()),
            Move::Transpose(order.into()),
            Move::Reshape(joined),
        ],
    )
}

/// Col2Im, where the blocks tile the image, as MobileViT's patches do.
pub fn columns_to_image(call: &mut Call) -> Outcome<Value> {
    let (&[batch, lines, _], &[height, width], &[rows @ (1..), columns @ (1..)]) = (
        &dims(call)?[..],
        &call.extents(1)?[..],
        &call.extents(2)?[..],
    ) else {
        return Err("it must make an image with two axes".into());
    };
    let is = |name: &str, usual: i64, wanted: [i64; 2]| match call.ints(name) {
        Some(given) => given.chunks(2).all(|pair| pair == wanted),
        None => wanted == [usual; 2],
    };
    let tiles = is("strides", 1, [rows as i64, columns as i64])
        && is("dilations", 1, [1; 2])
        && is("pads", 0, [0; 2]);
    require(tiles, "its blocks must neither overlap nor leave gaps")?;
    let channels = lines / rows / columns;
    let split = vec![
        batch,
        channels,
        rows,
        columns,
        height / rows,
        width / columns,
    ];
    moved(
        call,
        &[
            Move::Reshape(split),
            Move::Transpose(vec![0, 1, 4, 2, 5, 3]),
            Move::Reshape(vec![batch, channels, height, width]),
        ],
    )
}
