//! Scans: from the file that a scanner wrote to the pixels that a model reads.
//!
//! Calibration, the reference and the client all come through here, so they see the same pixels.
//! A reader *decodes* the file into its samples and what it declares about them; one *display*
//! step makes an upright 8-bit picture of those; and the picture is *fitted* to the model. Only the
//! last step knows the model, and it cannot fail.

mod budget;
mod codec;
mod colour;
mod decoded;
mod dicom;
mod display;
mod error;
mod find;
mod fit;
mod jpeg;
mod options;
mod orientation;
mod png;
mod raster;
mod resample;
mod samples;
mod tiff;

use std::fs::File;
use std::io::Read;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;

use image::ImageFormat;

use self::budget::Claim;
use self::decoded::Decoded;
use crate::Input;

pub use error::Error;
pub use find::find;
pub use options::{Depth, Inferred, InvalidDepth, Options};

/// Bytes in a scan's file.
pub const MAX_FILE_BYTES: u64 = 1 << 29;
/// Pixels in a scan.
pub const MAX_PIXELS: u64 = 1 << 27;

/// A scan as a model reads it.
#[derive(Clone, Debug, PartialEq)]
pub struct Scan {
    /// 8-bit pixels, channel by channel and row by row.
    pub pixels: Vec<u8>,
    /// What had to be worked out from the pixels, because neither the file nor the lab said it.
    pub inferred: Option<Inferred>,
    /// Names the whole picture, before anything that a model decides.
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
pub fn read(bytes: &[u8], input: &Input, options: Options) -> Result<Scan, Error> {
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(Error::FileTooLarge);
    }
    let reader = reader(bytes).ok_or(Error::UnknownFormat)?;
    let mut claim = Claim::default();
    // Should a codec panic on malformed input, one bad file must not end a batch.
    let decoded = panic::catch_unwind(AssertUnwindSafe(|| reader(bytes, &mut claim)))
        .map_err(|_| Error::damaged("its decoder gave up"))??;
    let (picture, inferred) = display::show(decoded, options)?;
    Ok(Scan {
        pixels: fit::fit(&picture, input),
        digest: blake3::Hasher::new()
            .update(&(picture.width as u64).to_le_bytes())
            .update(&(picture.height as u64).to_le_bytes())
            .update(&picture.samples)
            .finalize()
            .into(),
        inferred,
    })
}

/// The PNG file that shows `pixels`, as [`load`] returned them for `input`.
pub fn preview(pixels: &[u8], input: &Input) -> Vec<u8> {
    let shape = input.shape;
    png::encode(&display::Picture {
        width: shape.width,
        height: shape.height,
        channels: shape.channels,
        samples: colour::interleave(pixels, shape.channels),
    })
}

/// A reader reserves its memory once it knows the image's size, and before it decodes any pixel.
type Reader = fn(&[u8], &mut Claim) -> Result<Decoded, Error>;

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
        ImageFormat::Jpeg => Some(jpeg::read),
        ImageFormat::Png => Some(png::read),
        // Text can open with "BM" too, but not with the small header length that follows.
        ImageFormat::Bmp if bytes.get(15..18) == Some(&[0; 3]) => Some(raster::read_bmp),
        ImageFormat::WebP => Some(raster::read_webp),
        _ => None,
    }
}
