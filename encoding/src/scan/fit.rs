//! Colour conversion, scaling and cropping, as `Image.convert`, `Resize` and `CenterCrop` do them.

use super::colour::luma;
use super::display::Picture;
use super::resample::{Kernel, resample};
use crate::Image;

/// The pixels of tensor 0.
pub(super) fn fit(picture: &Picture, input: &Image) -> Vec<u8> {
    let shape = input.shape;
    let (width, height) = match input.short_side {
        None => (shape.width, shape.height),
        Some(side) if picture.width <= picture.height => {
            (side, side * picture.height / picture.width)
        }
        Some(side) => (side * picture.width / picture.height, side),
    };
    let across = Kernel::new(
        input.filter,
        picture.width,
        width,
        centre(width, shape.width),
    );
    let down = Kernel::new(
        input.filter,
        picture.height,
        height,
        centre(height, shape.height),
    );
    let scale = |plane: &[u8]| resample(plane, picture.width, &across, &down);
    let (colours, _) = picture.samples.as_chunks::<3>();
    match (picture.channels, shape.channels) {
        (1, channels) => scale(&picture.samples).repeat(channels),
        (_, 1) => scale(&colours.iter().map(luma).collect::<Vec<_>>()),
        _ => (0..3)
            .flat_map(|channel| {
                scale(
                    &colours
                        .iter()
                        .map(|colour| colour[channel])
                        .collect::<Vec<_>>(),
                )
            })
            .collect(),
    }
}

/// The `kept` central positions of `length`. Those that fall outside it are black.
fn centre(length: usize, kept: usize) -> impl Iterator<Item = Option<usize>> {
    let start = match length.checked_sub(kept) {
        Some(spare) => (spare as f64 / 2.0).round_ties_even() as isize,
        None => -((kept - length) as isize / 2),
    };
    (0..kept).map(move |offset| {
        offset
            .checked_add_signed(start)
            .filter(|&position| position < length)
    })
}
