//! BMP, and the pixels of PNG and WebP: what the `image` crate decodes.

use std::io::Cursor;

use image::codecs::bmp::BmpDecoder;
use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageError, Limits};

use super::Error;
use super::budget::Claim;
use super::decoded::{Colour, Declared, Decoded};
use super::frames::Frames;
use super::samples::{Extra, Number, Samples, little_endian};

const BMP_FILE_HEADER_BYTES: u64 = 14;
/// The oldest header, whose width and height are shorter.
const BMP_CORE_HEADER_BYTES: u64 = 12;

/// Where the file states the offset of its pixels, and the size of its second header.
const BMP_PIXEL_OFFSET: usize = 10;
const BMP_HEADER_SIZE: usize = 14;
/// Where it states the bits of a pixel: after the oldest header, and after any other.
const BMP_CORE_BIT_COUNT: usize = 24;
const BMP_BIT_COUNT: usize = 28;

pub(super) fn read_bmp(bytes: &[u8], frames: &mut Frames) -> Result<(), Error> {
    let field = |start: usize, length: usize| {
        little_endian(bytes.get(start..start + length).unwrap_or_default())
    };
    let header_bytes = field(BMP_HEADER_SIZE, 4);
    let bits = if header_bytes == BMP_CORE_HEADER_BYTES {
        field(BMP_CORE_BIT_COUNT, 2)
    } else {
        field(BMP_BIT_COUNT, 2)
    };
    // The decoder would show the palette as the first pixels.
    if (1..=8).contains(&bits) && field(BMP_PIXEL_OFFSET, 4) <= BMP_FILE_HEADER_BYTES + header_bytes
    {
        return Err(Error::damaged("its pixels start where its palette should"));
    }
    let decoder = BmpDecoder::new(Cursor::new(bytes))?;
    frames.add(|claim| read(decoder, Orientation::NoTransforms, claim));
    Ok(())
}

pub(super) fn read(
    mut decoder: impl ImageDecoder,
    orientation: Orientation,
    claim: &mut Claim,
) -> Result<Decoded, Error> {
    let (width, height) = decoder.dimensions();
    // WebP's decoder keeps a frame of its own.
    claim.reserve(width, height, decoder.total_bytes().saturating_mul(3))?;
    decoder.set_limits(Limits::default())?;
    decoded(DynamicImage::from_decoder(decoder)?, orientation)
}

pub(super) fn decoded(image: DynamicImage, orientation: Orientation) -> Result<Decoded, Error> {
    let width = image.width() as usize;
    let height = image.height() as usize;
    let kind = image.color();
    let (bits, mut samples) = match image {
        DynamicImage::ImageLuma16(image) => (16, Samples::Words(image.into_raw())),
        DynamicImage::ImageLumaA16(image) => (16, Samples::Words(image.into_raw())),
        DynamicImage::ImageRgb16(image) => (16, Samples::Words(image.into_raw())),
        DynamicImage::ImageRgba16(image) => (16, Samples::Words(image.into_raw())),
        image => (8, Samples::Bytes(image.into_bytes())),
    };
    let colour = if kind.has_color() {
        Colour::Rgb
    } else {
        Colour::Grey
    };
    samples.drop_extra(kind.channel_count().into(), colour.channels(), Extra::Alpha)?;
    Ok(Decoded {
        width,
        height,
        samples,
        declared: Declared {
            orientation,
            ..Declared::plain(Number::Unsigned(bits), colour)
        },
    })
}

impl From<ImageError> for Error {
    fn from(error: ImageError) -> Self {
        match error {
            ImageError::Unsupported(error) => Error::unsupported(error),
            ImageError::Limits(error) => Error::unsupported(error),
            _ => Error::damaged(error),
        }
    }
}
