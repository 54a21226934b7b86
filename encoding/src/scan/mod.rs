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
mod sample;
mod samples;
mod tiff;

use std::fs::File;
use std::io::Read;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;

use image::ImageFormat;

use self::budget::Claim;
use self::decoded::Decoded;
use crate::{Depth, Image};

pub use error::Error;
pub use find::find;
pub use options::{Inferred, Options};
pub use sample::{Identifiers, Misfit, Origin, Sample, Scan};

/// Bytes in a scan's file.
pub const MAX_FILE_BYTES: u64 = 1 << 29;
/// Pixels in a scan.
pub const MAX_PIXELS: u64 = 1 << 27;

/// The pixels of the scan at `path`, with default [`Options`].
///
/// # Errors
///
/// Those of [`read_file`] and [`read`].
pub fn load(path: &Path, input: &Image) -> Result<Vec<u8>, Error> {
    decode(&read_file(path)?, input)
}

/// As [`load`], for the contents of a file.
///
/// # Errors
///
/// Those of [`read`].
pub fn decode(bytes: &[u8], input: &Image) -> Result<Vec<u8>, Error> {
    Ok(read_frame(bytes, input, Options::default())?.0.pixels)
}

/// The samples in the file at `path`: at least one.
pub fn open(path: &Path, input: &Image, options: Options) -> Vec<Sample> {
    match read_file(path) {
        Ok(bytes) => read(path, &bytes, input, options),
        Err(error) => vec![Sample {
            origin: Origin {
                file: path.into(),
                ..Origin::default()
            },
            scan: Err(error),
        }],
    }
}

/// As [`open`], for the contents of a file. The `name` is only repeated.
pub fn read(name: &Path, bytes: &[u8], input: &Image, options: Options) -> Vec<Sample> {
    let mut origin = Origin {
        file: name.into(),
        ..Origin::default()
    };
    let scan = read_frame(bytes, input, options).map(|(scan, inferred)| {
        origin.inferred = inferred;
        scan
    });
    vec![Sample { origin, scan }]
}

fn read_file(path: &Path) -> Result<Vec<u8>, Error> {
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

fn read_frame(
    bytes: &[u8],
    input: &Image,
    options: Options,
) -> Result<(Scan, Option<Inferred>), Error> {
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(Error::FileTooLarge);
    }
    let reader = reader(bytes).ok_or(Error::UnknownFormat)?;
    let mut claim = Claim::default();
    // Should a codec panic on malformed input, one bad file must not end a batch.
    let decoded = panic::catch_unwind(AssertUnwindSafe(|| reader(bytes, &mut claim)))
        .map_err(|_| Error::damaged("its decoder gave up"))??;
    let (picture, inferred) = display::show(decoded, options)?;
    let scan = Scan {
        pixels: fit::fit(&picture, input),
        digest: blake3::Hasher::new()
            .update(&(picture.width as u64).to_le_bytes())
            .update(&(picture.height as u64).to_le_bytes())
            .update(&picture.samples)
            .finalize()
            .into(),
        misfit: None,
    };
    Ok((scan, inferred))
}

/// The PNG file that shows `pixels`, as [`load`] returned them for `input`.
pub fn preview(pixels: &[u8], input: &Image) -> Vec<u8> {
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
