//! PNG, JPEG, BMP and WebP.

use std::io::Cursor;

use image::codecs::bmp::BmpDecoder;
use image::codecs::jpeg::JpegDecoder;
use image::codecs::png::{PngDecoder, PngEncoder};
use image::codecs::webp::WebPDecoder;
use image::metadata::Orientation;
use image::{ColorType, DynamicImage, ImageDecoder, ImageEncoder, ImageError, Limits};

use super::colour::interleave;
use super::{Error, Picture, check_size, depth};
use crate::Shape;

pub(super) fn read_png(bytes: &[u8]) -> Result<Picture, Error> {
    let decoder = PngDecoder::with_limits(Cursor::new(bytes), Limits::default())?;
    if decoder.is_apng()? {
        return Err(Error::SeveralFrames);
    }
    let (width, height) = decoder.dimensions();
    check_size(width, height)?;
    read(decoder, png_orientation(bytes)?)
}

/// The decoder looks for EXIF data only before the pixels, and some writers put it after them.
fn png_orientation(bytes: &[u8]) -> Result<Option<Orientation>, Error> {
    let (mut rest, mut orientation) = (bytes.get(8..).unwrap_or_default(), None);
    while let Some((&[a, b, c, d, ref kind @ ..], after)) = rest.split_first_chunk::<8>()
        && let Some((data, after)) =
            after.split_at_checked(u32::from_be_bytes([a, b, c, d]) as usize)
    {
        match kind {
            b"IEND" => return Ok(orientation),
            b"eXIf" => orientation = orientation.or(Orientation::from_exif_chunk(data)),
            _ => {}
        }
        rest = after.get(4..).unwrap_or_default();
    }
    Err(Error::damaged("the PNG has no end marker"))
}

pub(super) fn read_jpeg(bytes: &[u8]) -> Result<Picture, Error> {
    let picture = read(JpegDecoder::new(Cursor::new(bytes))?, None)?;
    // The decoder fills the rest of a truncated file with grey.
    if !jpeg_is_whole(bytes) {
        return Err(Error::damaged("the JPEG has no end marker"));
    }
    Ok(picture)
}

pub(super) fn read_bmp(bytes: &[u8]) -> Result<Picture, Error> {
    read(BmpDecoder::new(Cursor::new(bytes))?, None)
}

pub(super) fn read_webp(bytes: &[u8]) -> Result<Picture, Error> {
    let decoder = WebPDecoder::new(Cursor::new(bytes))?;
    if decoder.has_animation() {
        return Err(Error::SeveralFrames);
    }
    read(decoder, None)
}

/// Steps over segments by their lengths, since a thumbnail within one has an end marker of its own.
fn jpeg_is_whole(mut bytes: &[u8]) -> bool {
    loop {
        let skipped = match *bytes {
            [] => return false,
            [0xFF, 0xD9, ..] => return true,
            [0xFF, 0xC0..=0xCF | 0xDA..=0xFE, high, low, ..] => {
                2 + usize::from(u16::from_be_bytes([high, low]))
            }
            _ => 1,
        };
        bytes = bytes.get(skipped..).unwrap_or_default();
    }
}

fn read(
    mut decoder: impl ImageDecoder,
    orientation: Option<Orientation>,
) -> Result<Picture, Error> {
    let (width, height) = decoder.dimensions();
    check_size(width, height)?;
    decoder.set_limits(Limits::default())?;
    let orientation = orientation.map_or_else(|| decoder.orientation(), Ok)?;
    picture(DynamicImage::from_decoder(decoder)?, orientation)
}

/// Turns `image` upright, scales it to 8 bits and drops its alpha channel, as PIL does.
pub(super) fn picture(mut image: DynamicImage, orientation: Orientation) -> Result<Picture, Error> {
    image.apply_orientation(orientation);
    let colour = image.color();
    let stride = usize::from(colour.channel_count());
    let samples = if let Some(bytes) = image.as_flat_samples_u8() {
        without_alpha(bytes.samples, stride)?
    } else if let Some(words) = image.as_flat_samples_u16() {
        let words = without_alpha(words.samples, stride)?;
        depth::levels(words.iter().map(|&word| word.into()), 0..=0xFFFF)
    } else {
        return Err(Error::unsupported("floating-point pixels"));
    };
    Ok(Picture {
        width: image.width() as usize,
        height: image.height() as usize,
        channels: if colour.has_color() { 3 } else { 1 },
        samples,
    })
}

fn without_alpha<T: Copy + PartialEq>(samples: &[T], stride: usize) -> Result<Vec<T>, Error> {
    if stride % 2 == 1 {
        return Ok(samples.to_vec());
    }
    let (pixels, alpha) = (|| samples.chunks_exact(stride), stride - 1);
    if pixels().all(|pixel| pixel[..alpha] == samples[..alpha])
        && pixels().any(|pixel| pixel[alpha] != samples[alpha])
    {
        return Err(Error::OnlyAlpha);
    }
    Ok(pixels()
        .flat_map(|pixel| &pixel[..alpha])
        .copied()
        .collect())
}

pub(super) fn encode_png(planes: &[u8], shape: Shape) -> Vec<u8> {
    let samples = interleave(planes, shape.channels);
    let colour = if shape.channels == 1 {
        ColorType::L8
    } else {
        ColorType::Rgb8
    };
    let mut file = Vec::new();
    PngEncoder::new(&mut file)
        .write_image(
            &samples,
            shape.width as u32,
            shape.height as u32,
            colour.into(),
        )
        .expect("a vector takes any valid shape");
    file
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
