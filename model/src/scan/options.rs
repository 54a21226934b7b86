//! What the lab says about depth, and what is said back when nobody did.

use std::fmt;
use std::str::FromStr;

/// What the lab knows about its scans that their files do not say.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// The depth of deep files that declare none.
    pub depth: Option<Depth>,
}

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
    /// The stored values that are shown as black and as white.
    Range(i64, i64),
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
            Self::Range(black, white) => write!(formatter, "values from {black} to {white}"),
        }
    }
}
