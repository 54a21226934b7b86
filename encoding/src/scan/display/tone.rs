//! The functions from a sample to its brightness (DICOM PS3.3 C.11).

use std::rc::Rc;

use crate::scan::Error;
use crate::scan::samples::Number;

/// Far above the error of a rescale in floating point, and far below a level.
const TIE: f64 = 1e-9;

/// From stored values to the modality's units.
#[derive(Clone)]
pub enum Modality {
    Rescale { slope: f64, intercept: f64 },
    Table(Table),
}

/// From the modality's units to brightness.
#[derive(Clone)]
pub enum View {
    Window(Window),
    Table(Table),
    Scale(Scale),
}

/// The values that are shown as black and as white.
#[derive(Clone, Copy, PartialEq)]
pub struct Scale {
    pub black: f64,
    pub white: f64,
}

#[derive(Clone)]
pub struct Window {
    pub centre: f64,
    pub width: f64,
    pub curve: Curve,
}

#[derive(Clone)]
pub enum Curve {
    Linear,
    LinearExact,
    Sigmoid,
}

/// A lookup table. Values beyond its ends take the nearest entry.
#[derive(Clone)]
pub struct Table {
    first: f64,
    /// Shared by the frames of a file.
    entries: Rc<[u16]>,
    scale: Scale,
}

impl Modality {
    pub const IDENTITY: Self = Self::Rescale {
        slope: 1.0,
        intercept: 0.0,
    };

    pub fn measure(&self, value: f64) -> f64 {
        match self {
            Self::Rescale { slope, intercept } => value * slope + intercept,
            Self::Table(table) => table.entry(value),
        }
    }

    pub fn is_identity(&self) -> bool {
        matches!(
            self,
            Self::Rescale {
                slope: 1.0,
                intercept: 0.0
            }
        )
    }

    /// Whether larger stored values measure less.
    pub fn descends(&self) -> bool {
        matches!(self, Self::Rescale { slope, .. } if *slope < 0.0)
    }

    /// The stored value that measures zero.
    pub fn zero(&self) -> f64 {
        match self {
            Self::Rescale { slope, intercept } => (-intercept / slope).round(),
            Self::Table(_) => 0.0,
        }
    }
}

impl View {
    pub fn level(&self, value: f64) -> u8 {
        match self {
            Self::Window(window) => window.level(value),
            Self::Table(table) => table.level(value),
            Self::Scale(scale) => scale.level(value),
        }
    }
}

impl Scale {
    /// The twelve bits of CT, from air to dense bone.
    pub const HOUNSFIELD: Self = Self {
        black: -1024.0,
        white: 3071.0,
    };

    pub fn of(number: Number) -> Self {
        Self {
            black: number.lowest(),
            white: number.highest(),
        }
    }

    pub fn up_to(white: f64) -> Self {
        Self { black: 0.0, white }
    }

    pub fn width(self) -> f64 {
        self.white - self.black
    }

    /// A wide scale is cut into 256 equal parts, which undoes both ways of widening 8 bits.
    /// The casts saturate.
    pub fn level(self, value: f64) -> u8 {
        let offset = value - self.black;
        if self.width() < 255.0 {
            (offset * 255.0 / self.width()).round() as u8
        } else {
            (offset * 256.0 / (self.width() + 1.0)) as u8
        }
    }
}

impl Window {
    fn level(&self, value: f64) -> u8 {
        let offset = value - self.centre;
        let fraction = match self.curve {
            Curve::Linear => (offset + 0.5) / (self.width - 1.0) + 0.5,
            Curve::LinearExact => offset / self.width + 0.5,
            Curve::Sigmoid => (1.0 + (-4.0 * offset / self.width).exp()).recip(),
        };
        // The centre lies half-way between two levels, and must round up however it was rescaled.
        // The cast saturates, and takes the NaN at the edge of a one-wide window to black.
        (fraction * 255.0 + TIE).round() as u8
    }
}

impl Table {
    /// `entries` of `bits` each, for the values from `first` on. `name` is the tag that says so.
    pub fn new(first: f64, entries: Vec<u16>, bits: u32, name: &str) -> Result<Self, Error> {
        let scale = Scale::of(Number::Unsigned(bits));
        match entries.iter().max() {
            None => Err(Error::damaged(format!("its {name} gives no entries"))),
            Some(&largest) if f64::from(largest) > scale.white => Err(Error::damaged(format!(
                "its {name} gives {bits} bits, but the table reaches {largest}"
            ))),
            Some(_) => Ok(Self {
                first,
                entries: entries.into(),
                scale,
            }),
        }
    }

    /// The value of the first entry.
    pub fn first(&self) -> f64 {
        self.first
    }

    pub fn entries(&self) -> &[u16] {
        &self.entries
    }

    /// The range that the entries are declared to have.
    pub fn scale(&self) -> Scale {
        self.scale
    }

    pub fn brightest(&self) -> u8 {
        self.scale
            .level(self.entries.iter().copied().max().unwrap_or(0).into())
    }

    pub fn level(&self, value: f64) -> u8 {
        self.scale.level(self.entry(value))
    }

    fn entry(&self, value: f64) -> f64 {
        let index = (value - self.first).round() as usize;
        self.entries[index.min(self.entries.len() - 1)].into()
    }
}
