//! The display step: from a file's samples to the upright 8-bit picture that a viewer would show.

mod depth;
mod flat;
mod owner;
mod pace;
mod picture;
mod tone;

use self::flat::is_flat;
use self::pace::Pace;
use super::colour::ink_to_rgb;
use super::decoded::{Colour, Decoded};
use super::samples::Samples;
use super::{Error, Inferred, Options};

pub(super) use self::depth::takes_depth;
pub(super) use self::flat::is_blank;
pub(super) use self::owner::Override;
pub(super) use self::picture::Picture;
pub(super) use self::tone::{Curve, Modality, Scale, Table, View, Window};

/// Up to one pixel in this many may be dead, hot or written over, and decides nothing.
const STRAY_ONE_IN: usize = 1000;

/// The picture as the file itself would have it shown.
pub(super) fn show(
    decoded: &Decoded,
    options: Options,
) -> Result<(Picture, Option<Inferred>), Error> {
    let declared = &decoded.declared;
    let (levels, inferred) = levels(decoded, options)?;
    let samples = match &declared.colour {
        Colour::Grey | Colour::Rgb | Colour::Palette(_) => levels,
        Colour::Ybr(ybr) => levels
            .as_chunks()
            .0
            .iter()
            .flat_map(|pixel| ybr.rgb(pixel))
            .collect(),
        Colour::Cmyk => levels.as_chunks().0.iter().flat_map(ink_to_rgb).collect(),
    };
    let picture = Picture::new(decoded, samples);
    if is_flat(&picture, decoded, Pace::Quick) {
        return Err(Error::Flat);
    }
    Ok((picture.turned(declared.orientation), inferred))
}

/// Each sample in 8 bits, or the colour that it stands for.
fn levels(decoded: &Decoded, options: Options) -> Result<(Vec<u8>, Option<Inferred>), Error> {
    let declared = &decoded.declared;
    if let Colour::Palette(tables) = &declared.colour {
        let colour = |index| {
            tables
                .each_ref()
                .map(|table| table.level(decoded.samples.get(index)))
        };
        return Ok(((0..decoded.area()).flat_map(colour).collect(), None));
    }
    if let Some(view) = &declared.view {
        let level = |value| view.level(declared.modality.measure(value));
        return Ok((shade(decoded, declared.inverted, level), None));
    }
    let (scale, inferred) = depth::scale(decoded, options.depth)?;
    let inverted = declared.inverted != declared.modality.descends();
    Ok((
        shade(decoded, inverted, |value| scale.level(value)),
        inferred,
    ))
}

/// Padding is black. Where there are more samples than values, each value is worked out once.
fn shade(decoded: &Decoded, inverted: bool, level: impl Fn(f64) -> u8) -> Vec<u8> {
    let shown = |value: f64| {
        if decoded.declared.is_padding(value) {
            0
        } else if inverted {
            !level(value)
        } else {
            level(value)
        }
    };
    match &decoded.samples {
        Samples::Bytes(bytes) => {
            let table: [u8; 256] = std::array::from_fn(|byte| shown(byte as f64));
            if table.iter().copied().eq(0..=u8::MAX) {
                return bytes.clone();
            }
            bytes.iter().map(|&byte| table[usize::from(byte)]).collect()
        }
        Samples::Words(words) if words.len() > 1 << 16 => {
            let table: Vec<u8> = (0..=u16::MAX).map(|word| shown(word.into())).collect();
            words.iter().map(|&word| table[usize::from(word)]).collect()
        }
        deep => (0..deep.len())
            .map(|index| shown(deep.get(index)))
            .collect(),
    }
}
