//! Whether there is anything to see, padding and stray pixels apart.

use std::hint::select_unpredictable;

use super::{Pace, Picture, STRAY_ONE_IN};
use crate::scan::decoded::Decoded;

/// Whether the `picture` of `decoded`, not yet turned, has one colour.
pub fn is_flat(picture: &Picture, decoded: &Decoded, pace: Pace) -> bool {
    let channels = picture.channels;
    is_uniform(decoded, pace, |pixel| {
        let samples = picture.samples[pixel * channels..][..channels].iter();
        samples.fold(0, |packed, &sample| (packed << 8) | u32::from(sample))
    })
}

/// Whether the stored samples of a grey or RGB frame have one colour, as they will in any window.
pub fn is_blank(decoded: &Decoded) -> bool {
    let channels = decoded.declared.colour.channels();
    is_uniform(decoded, Pace::Quick, |pixel| {
        let sample = |channel| decoded.samples.get(pixel * channels + channel % channels);
        [0, 1, 2].map(|channel| sample(channel).to_bits())
    })
}

fn is_uniform<T: Copy + Eq>(decoded: &Decoded, pace: Pace, colour: impl Fn(usize) -> T) -> bool {
    let stride = decoded.declared.colour.channels();
    let is_padding = |pixel| {
        let value = decoded.samples.get(pixel * stride);
        decoded.declared.is_padding(value)
    };
    let colours = (0..decoded.area())
        .filter(|&pixel| !is_padding(pixel))
        .map(&colour);
    let strays = decoded.area() / STRAY_ONE_IN;
    // If there is such a colour, it has the majority of the first 2 × strays + 1 pixels.
    majority(colours.clone().take(2 * strays + 1))
        .is_none_or(|common| !pace.finds_more_than(strays, colours.map(|colour| colour != common)))
}

/// The colour that more than half have, if any does: Boyer and Moore's vote, in even time.
fn majority<T: Copy + Eq>(mut colours: impl Iterator<Item = T>) -> Option<T> {
    let first = colours.next()?;
    let (leader, _) = colours.fold((first, 1), |(leader, lead): (T, isize), colour| {
        let leader = select_unpredictable(lead == 0, colour, leader);
        (leader, lead + 2 * isize::from(colour == leader) - 1)
    });
    Some(leader)
}
