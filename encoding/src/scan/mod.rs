//! Scans: from the file that a scanner wrote to the pixels that a model reads.
//!
//! Calibration, the reference and the client all come through here, so they see the same pixels.
//! A reader *decodes* each frame into its samples and what the file declares about them; a *display*
//! step makes an upright 8-bit picture of those, as the file or the model's owner says; and the
//! picture is *fitted* to the model.

mod animation;
mod budget;
mod codec;
mod colour;
mod decoded;
mod dicom;
mod digest;
mod display;
mod error;
mod find;
mod fit;
mod frames;
mod jpeg;
mod options;
mod orientation;
mod png;
mod prepare;
mod raster;
mod resample;
mod sample;
mod samples;
mod tiff;
mod webp;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use image::ImageFormat;

use self::frames::{Frames, Wanted};
use crate::{Image, Shape};

pub use dicom::Header as DicomHeader;
pub use error::Error;
pub use find::{find, is_named_like_scan};
pub use options::{Inferred, Options};
pub use sample::{Identifiers, Misfit, Origin, Pixels, Sample, Scan};

/// Bytes in a scan's file.
pub const MAX_FILE_BYTES: u64 = 1 << 29;
/// Pixels in a frame.
pub const MAX_PIXELS: u64 = 1 << 27;
/// Frames in a file.
pub const MAX_FRAMES: usize = 10_000;
/// Pixels in all the frames of a file.
pub const MAX_FILE_PIXELS: u64 = 1 << 31;
/// Bytes in all the frames of a file, once they are fitted to a model.
pub const MAX_FITTED_BYTES: u64 = 1 << 30;

/// The pixels of the single scan at `path`, with default [`Options`].
///
/// # Errors
///
/// Those of [`decode`], or if the file cannot be read.
pub fn load(path: &Path, input: &Image) -> Result<Vec<u8>, Error> {
    decode(&read_file(path)?, input)
}

/// As [`load`], for the contents of a file.
///
/// A client must use [`read_one`], because this fails on a [`Misfit`] and so depends on the model.
///
/// # Errors
///
/// If the scan is refused, has several frames, or is a misfit.
pub fn decode(bytes: &[u8], input: &Image) -> Result<Vec<u8>, Error> {
    let scan = read_one(bytes, input)?;
    match scan.misfit {
        None => Ok(scan.pixels),
        Some(misfit) => Err(misfit.into()),
    }
}

/// The single scan at `path`, with default [`Options`]. It may be a [`Misfit`].
///
/// # Errors
///
/// Those of [`read_one`], or if the file cannot be read.
pub fn open_one(path: &Path, input: &Image) -> Result<Scan, Error> {
    read_one(&read_file(path)?, input)
}

/// The single scan in the contents of a file, with default [`Options`]. It may be a [`Misfit`].
///
/// # Errors
///
/// If the scan is refused, or has several frames.
pub fn read_one(bytes: &[u8], input: &Image) -> Result<Scan, Error> {
    let frames = Frames::new(Path::new(""), input, Options::default(), Wanted::One);
    let mut samples = frames.collect(|frames| read_frames(bytes, frames));
    samples.remove(0).scan
}

/// A sample for each frame of the file at `path`, or one that says why the whole file is refused.
///
/// `input` must have passed [`Image::validate`].
pub fn open(path: &Path, input: &Image, options: Options) -> Vec<Sample> {
    Frames::new(path, input, options, Wanted::All)
        .collect(|frames| read_frames(&read_file(path)?, frames))
}

/// As [`open`], for the contents of a file. The `name` is only repeated.
pub fn read(name: &Path, bytes: &[u8], input: &Image, options: Options) -> Vec<Sample> {
    Frames::new(name, input, options, Wanted::All).collect(|frames| read_frames(bytes, frames))
}

/// The PNG file that shows `pixels`, as [`load`] returned them for `input`.
///
/// Three channels are shown as RGB, and any other number side by side in grey.
///
/// # Panics
///
/// If `pixels` do not fill the shape of `input`.
pub fn preview(pixels: &(impl Pixels + ?Sized), input: &Image) -> Vec<u8> {
    let pixels = pixels.pixels();
    let Shape {
        channels,
        height,
        width,
    } = input.shape;
    assert_eq!(pixels.len(), input.shape.size());
    png::encode(&if channels == 3 {
        display::Picture {
            width,
            height,
            channels,
            samples: colour::interleave(pixels, channels),
        }
    } else {
        let rows: Vec<&[u8]> = pixels.chunks(width).collect();
        display::Picture {
            width: width * channels,
            height,
            channels: 1,
            samples: colour::interleave(&rows, channels).concat(),
        }
    })
}

/// The bytes of a file.
///
/// # Errors
///
/// If it is a folder, cannot be read, or has more than [`MAX_FILE_BYTES`].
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

fn read_frames(bytes: &[u8], frames: &mut Frames) -> Result<(), Error> {
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(Error::FileTooLarge);
    }
    let read = reader(bytes).ok_or(Error::UnknownFormat)?;
    read(bytes, frames)
}

/// A reader adds one frame, or as many as it has announced. Its error refuses the whole file.
type Reader = fn(&[u8], &mut Frames) -> Result<(), Error>;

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
        ImageFormat::WebP => Some(webp::read),
        _ => None,
    }
}
