//! The display step: from a file's samples to the upright 8-bit picture that a viewer would show.

mod depth;
mod tone;

use image::metadata::Orientation;
use image::{DynamicImage, ImageBuffer};

use super::colour::ink_to_rgb;
use super::decoded::{Colour, Decoded};
use super::samples::Samples;
use super::{Error, Inferred, Options};

pub(super) use self::tone::{Curve, Modality, Scale, Table, View, Window};

/// Up to one pixel in this many may be dead, hot or written over, and decides nothing.
const STRAY_ONE_IN: usize = 1000;

/// An 8-bit image, grey or RGB, with the samples of each pixel side by side.
pub(super) struct Picture {
    pub width: usize,
    pub height: usize,
    pub channels: usize,
    pub samples: Vec<u8>,
}

pub(super) fn show(
    decoded: Decoded,
    options: Options,
) -> Result<(Picture, Option<Inferred>), Error> {
    let declared = &decoded.declared;
    if decoded.samples.len() != decoded.area() * declared.colour.channels() {
        return Err(Error::wrong_size());
    }
    let (levels, inferred) = levels(&decoded, options)?;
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
    let picture = Picture {
        width: decoded.width,
        height: decoded.height,
        channels: samples.len() / decoded.area(),
        samples,
    };
    if is_flat(&picture, &decoded) {
        return Err(Error::Flat);
    }
    Ok((picture.turned(declared.orientation)?, inferred))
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

/// Whether the picture has one colour, padding and stray pixels apart.
fn is_flat(picture: &Picture, decoded: &Decoded) -> bool {
    let stride = decoded.declared.colour.channels();
    let pixels = picture
        .samples
        .chunks_exact(picture.channels)
        .enumerate()
        .filter(|(pixel, _)| {
            !decoded
                .declared
                .is_padding(decoded.samples.get(pixel * stride))
        })
        .map(|(_, colour)| colour);
    let strays = decoded.area() / STRAY_ONE_IN;
    // If there is such a colour, it has the majority of the first 2 × strays + 1 pixels.
    let mut opening: Vec<&[u8]> = pixels.clone().take(2 * strays + 1).collect();
    opening.sort_unstable();
    opening.get(opening.len() / 2).is_none_or(|&common| {
        pixels
            .filter(|&colour| colour != common)
            .nth(strays)
            .is_none()
    })
}

impl Picture {
    fn turned(self, orientation: Orientation) -> Result<Self, Error> {
        let width = self.width as u32;
        let height = self.height as u32;
        let image = match self.channels {
            1 => ImageBuffer::from_raw(width, height, self.samples).map(DynamicImage::ImageLuma8),
            _ => ImageBuffer::from_raw(width, height, self.samples).map(DynamicImage::ImageRgb8),
        };
        let mut image = image.ok_or_else(Error::wrong_size)?;
        image.apply_orientation(orientation);
        Ok(Self {
            width: image.width() as usize,
            height: image.height() as usize,
            channels: self.channels,
            samples: image.into_bytes(),
        })
    }
}
