//! What the lab says about depth, and what is said back when nobody did.

use std::fmt;

use crate::Depth;

/// What the lab knows about its scans that their files do not say.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// The depth of deep files that declare none.
    pub depth: Option<Depth>,
}

/// What had to be worked out or assumed, since the file does not declare it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Inferred {
    /// Black is 0, and white is the largest number of this many bits.
    Bits(u32),
    /// The stored values that are shown as black and as white.
    Range(i64, i64),
    /// The file has no units, so the model's window was laid on its stored values.
    StoredAsUnits,
    /// One grey picture, already windowed, stands for each of the model's several windows.
    SameForEachWindow,
}

impl fmt::Display for Inferred {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Bits(bits) => write!(formatter, "{bits} bits"),
            Self::Range(black, white) => write!(formatter, "values from {black} to {white}"),
            Self::StoredAsUnits => formatter.write_str("stored values are in the window's units"),
            Self::SameForEachWindow => formatter.write_str("one picture for every window"),
        }
    }
}
