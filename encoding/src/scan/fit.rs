//! Colour conversion, scaling and cropping, as `Image.convert`, `Resize` and `CenterCrop` do them.

use super::colour::luma;
use super::display::Picture;
use super::resample::{Kernel, resample};
use crate::Image;

pub(super) fn all_channels(picture: &Picture, input: &Image) -> Vec<u8> {
    let channels = input.shape.channels;
    if picture.channels == 3 && channels == 3 {
        [0, 1, 2]
            .map(|channel| one_channel(picture, input, channel))
            .concat()
    } else {
        one_channel(picture, input, 0).repeat(channels)
    }
}

/// Red, green or blue if the picture and the model both have three channels, and else grey.
pub(super) fn one_channel(picture: &Picture, input: &Image, channel: usize) -> Vec<u8> {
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
        (1, _) => scale(&picture.samples),
        (_, 3) => scale(
            &colours
                .iter()
                .map(|colour| colour[channel])
                .collect::<Vec<_>>(),
        ),
        _ => scale(&colours.iter().map(luma).collect::<Vec<_>>()),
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
