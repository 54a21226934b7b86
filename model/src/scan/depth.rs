//! Deep pixels, in a file that does not say which of their values to show.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

/// How many bits of each sample a detector fills: 8 to 32.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Depth(u32);

/// A bit count that is no [`Depth`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a depth is a number of bits from 8 to 32")]
pub struct InvalidDepth;

/// What was worked out from the pixels of a file that declares no range.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Inferred {
    /// Black is 0, and white is the largest number of this many bits.
    Bits(u32),
}

impl Depth {
    /// A depth of `bits`.
    ///
    /// # Errors
    ///
    /// If `bits` is not from 8 to 32.
    pub fn new(bits: u32) -> Result<Self, InvalidDepth> {
        match bits {
            8..=32 => Ok(Self(bits)),
            _ => Err(InvalidDepth),
        }
    }

    /// The number of bits.
    pub fn bits(self) -> u32 {
        self.0
    }
}

impl FromStr for Depth {
    type Err = InvalidDepth;

    fn from_str(text: &str) -> Result<Self, InvalidDepth> {
        Self::new(text.parse().map_err(|_| InvalidDepth)?)
    }
}

impl fmt::Display for Depth {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl fmt::Display for Inferred {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Bits(bits) => write!(formatter, "{bits} bits"),
        }
    }
}

/// `samples` of a type whose range is `declared`, in 8 bits.
pub(super) fn levels(
    samples: impl Iterator<Item = i32> + Clone,
    declared: RangeInclusive<i32>,
) -> Vec<u8> {
    let scale = full_scale(samples.clone(), declared);
    samples.map(|sample| level(sample, &scale)).collect()
}

/// The values that span black to white, for `samples` of a type whose range is `declared`.
///
/// Detectors of 8 to 14 bits are often stored unscaled in 16, which would show as a black image.
pub(super) fn full_scale(
    samples: impl Iterator<Item = i32> + Clone,
    declared: RangeInclusive<i32>,
) -> RangeInclusive<i32> {
    let (floor, ceiling) = (*declared.start(), *declared.end());
    let low = samples.clone().min().unwrap_or(floor);
    let high = samples.clone().max().unwrap_or(ceiling);
    let widened_from_eight = |step| samples.clone().all(|sample| (sample - floor) % step == 0);
    if ceiling - floor < 1 << 12 || widened_from_eight(256) || widened_from_eight(257) {
        return declared;
    }
    if low < 0 {
        return if low.abs().max(high) < 1 << 12 {
            low..=high
        } else {
            declared
        };
    }
    let tops = [8, 10, 12, 14].map(|bits| (1 << bits) - 1);
    0..=tops
        .into_iter()
        .find(|&top| high <= top)
        .unwrap_or(ceiling)
        .min(ceiling)
}

/// Which of 256 equal parts of `scale` holds `sample`. It undoes both ways of widening 8 bits.
pub(super) fn level(sample: i32, scale: &RangeInclusive<i32>) -> u8 {
    ((sample - scale.start()) * 256 / (scale.end() - scale.start() + 1)).clamp(0, 255) as u8
}
