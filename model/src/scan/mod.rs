//! Scans: from the file that a scanner wrote to the pixels that a model reads.
//!
//! Calibration, the reference and the client all come through here, so they see the same pixels.

mod colour;
mod depth;
mod dicom;
mod find;
mod fit;
mod raster;
mod resample;
mod tiff;

use std::fs::File;
use std::io::{self, Read};
use std::panic;
use std::path::Path;

use image::ImageFormat;

use crate::Input;

pub use depth::{Depth, Inferred, InvalidDepth};
pub use find::find;

/// Bytes in a scan's file.
pub const MAX_FILE_BYTES: u64 = 1 << 29;
/// Pixels in a scan.
pub const MAX_PIXELS: u64 = 1 << 27;

/// Why a scan could not be read. The caller names the file.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The operating system refused.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// [`find`] found nothing in a folder.
    #[error("the folder holds no scans")]
    EmptyFolder,
    /// The content is in no known format.
    #[error("not a PNG, JPEG, TIFF, BMP, WebP or DICOM image")]
    UnknownFormat,
    /// The file is over [`MAX_FILE_BYTES`].
    #[error("the file is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20)]
    FileTooLarge,
    /// The image is over [`MAX_PIXELS`].
    #[error("the image is {0}x{1}, over the limit of {MAX_PIXELS} pixels")]
    ImageTooLarge(u32, u32),
    /// The file holds more than one image.
    #[error("the file holds several frames; export the one that is meant")]
    SeveralFrames,
    /// A DICOM report, plan or index.
    #[error("the DICOM file holds no image")]
    NoImage,
    /// The picture lies in the alpha channel alone, which models do not read.
    #[error("the picture is drawn only by transparency; flatten it onto its background")]
    OnlyAlpha,
    /// The file is valid, but uses a feature that has no decoder here.
    #[error("this kind of image is not supported ({0}); export it as PNG")]
    Unsupported(String),
    /// The file breaks the rules of its format.
    #[error("the image is damaged or cut short ({0})")]
    Damaged(String),
}

/// What the lab knows about its scans that their files do not say.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// The depth of deep files that declare none.
    pub depth: Option<Depth>,
}

/// A scan as a model reads it.
#[derive(Clone, Debug, PartialEq)]
pub struct Scan {
    /// 8-bit pixels, channel by channel and row by row.
    pub pixels: Vec<u8>,
    /// What had to be worked out from the pixels, because neither the file nor the lab said it.
    pub inferred: Option<Inferred>,
    /// Names the whole picture, before anything that a model's [`Input`] decides.
    pub digest: [u8; 32],
}

/// The pixels of the scan at `path`, with default [`Options`].
///
/// # Errors
///
/// Those of [`read_file`] and [`read`].
pub fn load(path: &Path, input: &Input) -> Result<Vec<u8>, Error> {
    decode(&read_file(path)?, input)
}

/// As [`load`], for the contents of a file.
///
/// # Errors
///
/// Those of [`read`].
pub fn decode(bytes: &[u8], input: &Input) -> Result<Vec<u8>, Error> {
    Ok(read(bytes, input, Options::default())?.pixels)
}

/// The contents of a scan's file.
///
/// # Errors
///
/// If `path` cannot be read, is a folder, or is over [`MAX_FILE_BYTES`].
pub fn read_file(path: &Path) -> Result<Vec<u8>, Error> {
    if path.is_dir() {
        path.read_dir()?;
        return Err(Error::EmptyFolder);
    }
    let file = File::open(path)?;
    if file.metadata()?.len() > MAX_FILE_BYTES {
        return Err(Error::FileTooLarge);
    }
    // A pipe states no length.
    let mut bytes = Vec::new();
    file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(Error::FileTooLarge);
    }
    Ok(bytes)
}

/// Reads the contents of a file as the pixels of `input`.
///
/// # Errors
///
/// If the file is damaged, over a limit, or cannot be shown without a guess. That never depends on
/// `input`, which the server chooses.
pub fn read(bytes: &[u8], input: &Input, _options: Options) -> Result<Scan, Error> {
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(Error::FileTooLarge);
    }
    let read = reader(bytes).ok_or(Error::UnknownFormat)?;
    // Some of the codecs panic on malformed input, and one bad file must not end a batch.
    let picture = panic::catch_unwind(|| read(bytes))
        .map_err(|_| Error::damaged("its decoder gave up"))??;
    Ok(Scan {
        pixels: fit::fit(&picture, input),
        inferred: None,
        digest: *blake3::hash(&picture.samples).as_bytes(),
    })
}

/// The PNG file that shows `pixels`, as [`load`] returned them for `input`.
pub fn preview(pixels: &[u8], input: &Input) -> Vec<u8> {
    raster::encode_png(pixels, input.shape)
}

type Reader = fn(&[u8]) -> Result<Picture, Error>;

/// The reader for a file that opens with `bytes`.
fn reader(bytes: &[u8]) -> Option<Reader> {
    // DICOM comes first, since its preamble may be a TIFF header.
    if dicom::is_dicom(bytes) {
        return Some(dicom::read);
    }
    if tiff::is_tiff(bytes) {
        return Some(tiff::read);
    }
    match image::guess_format(bytes).ok()? {
        ImageFormat::Jpeg => Some(raster::read_jpeg),
        ImageFormat::Png => Some(raster::read_png),
        // Text can open with "BM" too, but not with the small header length that follows.
        ImageFormat::Bmp if bytes.get(15..18) == Some(&[0; 3]) => Some(raster::read_bmp),
        ImageFormat::WebP => Some(raster::read_webp),
        _ => None,
    }
}

impl Error {
    fn damaged(cause: impl ToString) -> Self {
        Error::Damaged(cause.to_string())
    }

    fn unsupported(feature: impl ToString) -> Self {
        Error::Unsupported(feature.to_string())
    }
}

/// An upright 8-bit image, grey or RGB, with the samples of each pixel side by side.
struct Picture {
    width: usize,
    height: usize,
    channels: usize,
    samples: Vec<u8>,
}

fn check_size(width: u32, height: u32) -> Result<(), Error> {
    match u64::from(width) * u64::from(height) {
        0 => Err(Error::damaged("it has no pixels")),
        1..=MAX_PIXELS => Ok(()),
        _ => Err(Error::ImageTooLarge(width, height)),
    }
}
