//! What every reader returns: samples at their full depth, and what the file declares about them.

use std::ops::RangeInclusive;

use image::metadata::Orientation;

use super::colour::Ybr;
use super::display::{Modality, Scale, Table, View};
use super::samples::{Number, Samples};

/// The DICOM tag whose [claim](Span::Claimed) also says how narrow the samples are.
pub(super) const BITS_STORED: &str = "Bits Stored";

pub(super) struct Decoded {
    pub width: usize,
    pub height: usize,
    pub samples: Samples,
    pub declared: Declared,
}

pub(super) struct Declared {
    pub number: Number,
    pub colour: Colour,
    /// Counts only if there is no `view`.
    pub span: Span,
    pub modality: Modality,
    /// Whether the modality's units are Hounsfield's.
    pub hounsfield: bool,
    pub view: Option<View>,
    /// Whether the highest value is black.
    pub inverted: bool,
    /// Stored values that are no part of the picture.
    pub padding: Option<RangeInclusive<f64>>,
    pub orientation: Orientation,
}

#[derive(Clone)]
pub(super) enum Colour {
    Grey,
    Rgb,
    Ybr(Ybr),
    Cmyk,
    Palette(Box<[Table; 3]>),
}

/// Which stored values run from black to white.
pub(super) enum Span {
    /// The file does not say.
    Unstated,
    Stated(Scale),
    /// Stated by the tag of this name, though larger values could be stored.
    Claimed(Scale, &'static str),
    /// PNG's `sBIT`: this many bits, which ought to have been scaled up to fill the sample.
    Significant(u32),
}

impl Declared {
    /// A file that declares only its type of number. A machine word of 16 bits or more says nothing
    /// about the detector; any other width does.
    pub fn plain(number: Number, colour: Colour) -> Self {
        let span = match number.bits() {
            16 | 32 | 64 => Span::Unstated,
            _ => Span::Stated(Scale::of(number)),
        };
        Self {
            number,
            colour,
            span,
            modality: Modality::IDENTITY,
            hounsfield: false,
            view: None,
            inverted: false,
            padding: None,
            orientation: Orientation::NoTransforms,
        }
    }

    /// Whether the samples are measurements, which a model's owner may window. Otherwise they are
    /// a finished picture: 8 bits or fewer with no rescale, or a palette, chroma or inks.
    pub fn is_deep(&self) -> bool {
        // A compressed stream may have fewer bits than the tags around it.
        let is_narrow = self.number.bits() <= 8
            || matches!(self.span, Span::Stated(scale) | Span::Claimed(scale, BITS_STORED) if scale.width() <= 255.0);
        matches!(self.colour, Colour::Grey | Colour::Rgb)
            && !(is_narrow && self.modality.is_identity())
    }

    pub fn is_padding(&self, value: f64) -> bool {
        value.is_nan()
            || self
                .padding
                .as_ref()
                .is_some_and(|padding| padding.contains(&value))
    }
}

impl Colour {
    /// Samples in a pixel.
    pub fn channels(&self) -> usize {
        match self {
            Self::Grey | Self::Palette(_) => 1,
            Self::Rgb | Self::Ybr(_) => 3,
            Self::Cmyk => 4,
        }
    }
}

impl Decoded {
    pub fn area(&self) -> usize {
        self.width * self.height
    }
}
