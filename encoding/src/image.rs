//! An image input: the preprocessing that a model's owner defines.

use std::fmt;
use std::str::FromStr;

use minicbor::{Decode, Encode};

use crate::{MAX_SIDE, Shape};

/// Windows, and so channels, of one image.
const MAX_WINDOWS: usize = 8;
const MAX_MODALITIES: usize = 32;
/// The longest code string of DICOM.
const MODALITY_BYTES: usize = 16;

/// How a scan becomes the 8-bit pixels that a model reads.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct Image {
    /// One channel for grey, three for red, green and blue, or one for each window.
    #[n(0)]
    pub shape: Shape,
    /// Scale the short side to this and crop the centre. Without it, the scan is scaled to `shape`.
    #[n(1)]
    pub short_side: Option<usize>,
    /// The filter for scaling.
    #[n(2)]
    pub filter: Filter,
    /// How deep samples become 8 bits.
    #[n(3)]
    pub display: Display,
    /// The DICOM modalities that the model is for, in capitals. If there are none, it takes any.
    #[n(4)]
    pub modalities: Vec<String>,
}

/// A resampling filter, as PIL defines it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub enum Filter {
    /// The default of torchvision.
    #[default]
    #[n(0)]
    Bilinear,
    /// The default of PIL and timm.
    #[n(1)]
    Bicubic,
}

/// How the samples of a deep file become 8 bits. An 8-bit picture is taken as it is.
#[derive(Clone, Debug, Default, PartialEq, Encode, Decode)]
pub enum Display {
    /// As a viewer would first show the file.
    #[default]
    #[n(0)]
    Own,
    /// One window for all channels, or one for each.
    #[n(1)]
    Windows(#[n(0)] Vec<Window>),
    /// Stored values run from 0 to the largest number of so many bits.
    #[n(2)]
    Depth(#[n(0)] Depth),
    /// From one percentile of the scan's own values to another.
    #[n(3)]
    Stretch(#[n(0)] Stretch),
}

/// The values from black to white, in the modality's units, such as Hounsfield's.
#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
pub struct Window {
    /// Half-way between the two.
    #[n(0)]
    pub centre: f64,
    /// From black to white.
    #[n(1)]
    pub width: f64,
}

/// The percentiles of a scan that are shown as black and as white.
#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
pub struct Stretch {
    /// From 0.
    #[n(0)]
    pub low: f64,
    /// Above `low`, and up to 100.
    #[n(1)]
    pub high: f64,
}

/// How many bits of each sample a detector fills: 8 to 32.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
#[cbor(transparent)]
pub struct Depth(#[n(0)] u32);

/// A bit count that is no [`Depth`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a depth is a number of bits from 8 to 32")]
pub struct InvalidDepth;

/// Why an [`Image`] describes no preprocessing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum InvalidImage {
    #[error(
        "the input has {0} channels, so it is neither grey nor RGB, and needs a window for each"
    )]
    Channels(usize),
    #[error(
        "there are {windows} windows for {channels} channels; give one, or one for each of up to {MAX_WINDOWS}"
    )]
    WindowCount { windows: usize, channels: usize },
    #[error("a window needs a finite centre and a width above 0")]
    Window,
    #[error("a stretch needs two percentiles from 0 to 100, the lower first")]
    Stretch,
    #[error(transparent)]
    Depth(#[from] InvalidDepth),
    #[error("the scaled size is out of range")]
    ShortSide,
    #[error("a modality is a DICOM code such as CT or DX, and there are at most {MAX_MODALITIES}")]
    Modality,
}

impl Image {
    /// Scans of any modality, shown as their files say and scaled to `shape`.
    pub const fn new(shape: Shape) -> Self {
        Self {
            shape,
            short_side: None,
            filter: Filter::Bilinear,
            display: Display::Own,
            modalities: Vec::new(),
        }
    }

    /// Checks all but the extent of `shape`, which a plan bounds with its other tensors.
    ///
    /// # Errors
    ///
    /// With the first rule that it breaks.
    pub fn validate(&self) -> Result<(), InvalidImage> {
        let channels = self.shape.channels;
        let windows = match &self.display {
            Display::Windows(windows) => windows.len(),
            _ => 1,
        };
        if windows == 1 && !matches!(channels, 1 | 3) {
            return Err(InvalidImage::Channels(channels));
        }
        if windows != 1 && (windows != channels || !(2..=MAX_WINDOWS).contains(&windows)) {
            return Err(InvalidImage::WindowCount { windows, channels });
        }
        self.display.validate()?;
        if self
            .short_side
            .is_some_and(|side| !(1..=MAX_SIDE).contains(&side))
        {
            return Err(InvalidImage::ShortSide);
        }
        if self.modalities.len() > MAX_MODALITIES
            || !self.modalities.iter().all(|code| is_code(code))
        {
            return Err(InvalidImage::Modality);
        }
        Ok(())
    }
}

fn is_code(text: &str) -> bool {
    let is_allowed =
        |byte: u8| byte.is_ascii_uppercase() || byte.is_ascii_digit() || b"_ ".contains(&byte);
    (1..=MODALITY_BYTES).contains(&text.len()) && text.bytes().all(is_allowed)
}

impl Display {
    fn validate(&self) -> Result<(), InvalidImage> {
        match self {
            Self::Own => {}
            Self::Windows(windows) => {
                for window in windows {
                    window.validate()?;
                }
            }
            Self::Depth(depth) => {
                // One that was decoded has not been through its constructor.
                Depth::new(depth.bits())?;
            }
            Self::Stretch(stretch) => stretch.validate()?,
        }
        Ok(())
    }
}

impl Window {
    fn validate(&self) -> Result<(), InvalidImage> {
        let is_valid = self.centre.is_finite() && self.width.is_finite() && self.width > 0.0;
        is_valid.then_some(()).ok_or(InvalidImage::Window)
    }
}

impl Stretch {
    fn validate(&self) -> Result<(), InvalidImage> {
        let is_valid = 0.0 <= self.low && self.low < self.high && self.high <= 100.0;
        is_valid.then_some(()).ok_or(InvalidImage::Stretch)
    }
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

/// `CENTRE,WIDTH`.
impl FromStr for Window {
    type Err = InvalidImage;

    fn from_str(text: &str) -> Result<Self, InvalidImage> {
        let (centre, width) = two_numbers(text).ok_or(InvalidImage::Window)?;
        let window = Self { centre, width };
        window.validate().map(|()| window)
    }
}

/// `LOW,HIGH`.
impl FromStr for Stretch {
    type Err = InvalidImage;

    fn from_str(text: &str) -> Result<Self, InvalidImage> {
        let (low, high) = two_numbers(text).ok_or(InvalidImage::Stretch)?;
        let stretch = Self { low, high };
        stretch.validate().map(|()| stretch)
    }
}

fn two_numbers(text: &str) -> Option<(f64, f64)> {
    let (first, second) = text.split_once(',')?;
    first.trim().parse().ok().zip(second.trim().parse().ok())
}

impl fmt::Display for Depth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Such as "28x28 grey".
impl fmt::Display for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{} ", self.shape.width, self.shape.height)?;
        match &self.display {
            Display::Windows(windows) if windows.len() > 1 => {
                write!(f, "in {} windows", windows.len())
            }
            _ if self.shape.channels == 1 => f.write_str("grey"),
            _ => f.write_str("RGB"),
        }
    }
}

impl fmt::Display for Display {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Own => f.write_str("as each file says"),
            Self::Windows(windows) => {
                let describe = |window: &Window| {
                    format!("centre {} and width {}", window.centre, window.width)
                };
                let windows: Vec<_> = windows.iter().map(describe).collect();
                f.write_str(&windows.join("; "))
            }
            Self::Depth(depth) => write!(f, "as {depth} bits"),
            Self::Stretch(Stretch { low, high }) => write!(f, "from percentile {low} to {high}"),
        }
    }
}
