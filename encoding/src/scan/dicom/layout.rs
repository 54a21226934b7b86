//! The Image Pixel module (PS3.3 C.7.6.3), and its floating-point forms.

use super::dataset::{Dataset, Element};
use super::tag::{self, Tag};
use crate::scan::Error;
use crate::scan::budget::check_size;
use crate::scan::codec::Size;
use crate::scan::samples::{Number, Samples};

pub struct Layout<'a> {
    /// Of one frame.
    pub size: Size,
    pub frames: usize,
    /// The bits that a sample takes up.
    pub allocated: u32,
    /// The type of the value in them.
    pub number: Number,
    /// Unused bits below the value.
    pub low_bits: u32,
    pub planar: bool,
    pub photometric: &'a str,
    pub data: Element<'a>,
}

impl<'a> Layout<'a> {
    pub fn of(dataset: &Dataset<'a>) -> Result<Self, Error> {
        let (Some(width), Some(height)) = (dataset.word(tag::COLUMNS), dataset.word(tag::ROWS))
        else {
            return Err(Error::NoImage);
        };
        check_size(width.into(), height.into())?;
        let channels = match dataset.word(tag::SAMPLES_PER_PIXEL).unwrap_or(1) {
            channels @ (1 | 3) => channels,
            other => {
                return Err(Error::unsupported(format!(
                    "DICOM with {other} Samples per Pixel"
                )));
            }
        };
        let allocated = match dataset.word(tag::BITS_ALLOCATED).unwrap_or(0) {
            bits @ (1 | 8 | 16 | 32 | 64) => u32::from(bits),
            other => {
                return Err(Error::unsupported(format!(
                    "DICOM with {other} Bits Allocated"
                )));
            }
        };
        let floats = match allocated {
            32 => dataset.get(tag::FLOAT_PIXEL_DATA),
            64 => dataset.get(tag::DOUBLE_PIXEL_DATA),
            _ => None,
        };
        let (number, low_bits) = match floats {
            Some(_) => (Number::Float(allocated), 0),
            None => stored_bits(dataset, allocated)?,
        };
        Ok(Self {
            size: Size {
                width: width.into(),
                height: height.into(),
                channels: channels.into(),
            },
            frames: frames(dataset)?,
            allocated,
            number,
            low_bits,
            planar: flag(dataset, tag::PLANAR, "Planar Configuration")?,
            photometric: dataset.text(tag::PHOTOMETRIC).unwrap_or("MONOCHROME2"),
            data: floats
                .or(dataset.get(tag::PIXEL_DATA))
                .ok_or(Error::NoImage)?,
        })
    }

    pub fn is_signed(&self) -> bool {
        matches!(self.number, Number::Signed(_))
    }

    pub fn is_ybr(&self) -> bool {
        self.photometric.starts_with("YBR")
    }

    /// The values in the `raw` bits of each pixel and channel of a frame.
    pub fn gather(&self, number: Number, raw: impl Fn(usize, usize) -> u64) -> Samples {
        let size = self.size;
        let mut samples = Samples::zeroed(number, size.samples());
        for pixel in 0..size.area() {
            for channel in 0..size.channels {
                let value = number.value(raw(pixel, channel) >> self.low_bits);
                samples.set(pixel * size.channels + channel, value);
            }
        }
        samples
    }

    pub fn unsupported_colours(&self) -> Error {
        Error::unsupported(format!(
            "DICOM with Photometric Interpretation {:?} for such pixels",
            self.photometric
        ))
    }
}

fn frames(dataset: &Dataset) -> Result<usize, Error> {
    match dataset.number(tag::FRAMES)? {
        // Some writers give zero for none.
        None | Some(0.0) => Ok(1),
        Some(count) if count > 0.0 && count.fract() == 0.0 => Ok(count as usize),
        Some(other) => Err(Error::damaged(format!("its Number of Frames is {other}"))),
    }
}

/// The type of a whole number, and the unused bits below it.
fn stored_bits(dataset: &Dataset, allocated: u32) -> Result<(Number, u32), Error> {
    let bits = dataset.word(tag::BITS_STORED).map_or(allocated, u32::from);
    let top = dataset
        .word(tag::HIGH_BIT)
        .map_or(bits, |high| u32::from(high) + 1);
    if bits == 0 || bits > top || top > allocated {
        return Err(Error::damaged(
            "its Bits Allocated, Bits Stored and High Bit disagree",
        ));
    }
    let number = if flag(dataset, tag::PIXEL_REPRESENTATION, "Pixel Representation")? {
        Number::Signed(bits)
    } else {
        Number::Unsigned(bits)
    };
    Ok((number, top - bits))
}

fn flag(dataset: &Dataset, tag: Tag, name: &str) -> Result<bool, Error> {
    match dataset.word(tag) {
        None | Some(0) => Ok(false),
        Some(1) => Ok(true),
        Some(other) => Err(Error::damaged(format!("its {name} is {other}"))),
    }
}
