//! The compressed streams that several formats carry.
//!
//! A stream states its own size. That must be the size for which memory was reserved, and each
//! decoder checks so before it allocates.

pub mod jpeg;
pub mod jpeg_2000;
mod jpeg_ls;
pub mod markers;

use super::samples::Samples;

#[derive(Clone, Copy, PartialEq)]
pub struct Size {
    pub width: usize,
    pub height: usize,
    pub channels: usize,
}

/// What a container says about the colours of a stream with three components.
#[derive(Clone, Copy, PartialEq)]
pub enum Hint {
    None,
    Rgb,
    Ybr,
}

/// A decoded stream.
pub struct Frame {
    /// Those of each pixel side by side, in two's complement if they are signed.
    pub samples: Samples,
    /// The bits of a sample, as the stream states them.
    pub precision: u32,
    /// The largest sample that the stream allows.
    pub largest: u16,
    /// Whether the samples are still luma and chroma.
    pub is_ybr: bool,
}

impl Size {
    pub fn area(self) -> usize {
        self.width * self.height
    }

    pub fn samples(self) -> usize {
        self.area() * self.channels
    }

    /// The memory for decoding a stream. JPEG 2000 needs the most: coefficients, two stages of the
    /// wavelet transform and the result, each in floats.
    pub fn decoder_bytes(self) -> u64 {
        self.samples() as u64 * 16
    }
}

impl Frame {
    /// `precision` is from 1 to 16.
    fn new(samples: Samples, precision: u32, is_ybr: bool) -> Self {
        debug_assert!((1..=16).contains(&precision));
        Self {
            samples,
            precision,
            largest: u16::MAX >> (16 - precision),
            is_ybr,
        }
    }
}

/// The first `length` bytes of a PackBits stream, if it has so many.
pub fn unpack_bits(mut packed: &[u8], length: usize) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    while bytes.len() < length {
        // A code below 128 copies one byte more than it says, and one above repeats the next byte.
        match usize::from(*packed.split_off_first()?) {
            128 => {}
            code @ ..128 => bytes.extend(packed.split_off(..=code)?),
            code => bytes.resize(bytes.len() + 257 - code, *packed.split_off_first()?),
        }
    }
    bytes.truncate(length);
    Some(bytes)
}
