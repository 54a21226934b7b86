//! TIFF. The `image` crate reads too few of the sample types that instruments write.

use std::io::Cursor;

use image::metadata::Orientation;
use image::{DynamicImage, ImageBuffer};
use tiff::decoder::DecodingResult;
use tiff::tags::{PhotometricInterpretation, Tag};
use tiff::{ColorType, TiffError};

use super::colour::{ink_to_rgb, interleave, ybr_to_rgb};
use super::{Error, Picture, check_size, depth, raster};

type Decoder<'a> = tiff::decoder::Decoder<Cursor<&'a [u8]>>;

/// Whether a file that opens with `bytes` is TIFF or BigTIFF.
pub(super) fn is_tiff(bytes: &[u8]) -> bool {
    matches!(
        bytes,
        [b'I', b'I', 42 | 43, 0, ..] | [b'M', b'M', 0, 42 | 43, ..]
    )
}

pub(super) fn read(bytes: &[u8]) -> Result<Picture, Error> {
    if has_further_pages(bytes)? {
        return Err(Error::SeveralFrames);
    }
    let mut decoder = Decoder::new(Cursor::new(bytes))?;
    let (width, height) = decoder.dimensions()?;
    check_size(width, height)?;
    let orientation = decoder
        .find_tag_unsigned(Tag::Orientation)?
        .and_then(Orientation::from_exif);
    let photometric = decoder.find_tag_unsigned(Tag::PhotometricInterpretation)?;
    let image = if photometric == Some(PhotometricInterpretation::RGBPalette.to_u16()) {
        read_palette(bytes, &mut decoder)?
    } else {
        read_direct(&mut decoder)?
    };
    raster::picture(image, orientation.unwrap_or(Orientation::NoTransforms))
}

/// Thumbnails and the levels of a pyramid are not pages.
fn has_further_pages(bytes: &[u8]) -> Result<bool, Error> {
    const REDUCED_RESOLUTION: u32 = 1;
    let mut decoder = Decoder::new(Cursor::new(bytes))?;
    while decoder.more_images() {
        decoder.next_image()?;
        let kind = decoder.find_tag_unsigned::<u32>(Tag::NewSubfileType)?;
        if kind.unwrap_or(0) & REDUCED_RESOLUTION == 0 {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The decoder refuses palettes, so it is shown a copy that calls the indices grey levels.
fn read_palette(bytes: &[u8], decoder: &mut Decoder) -> Result<DynamicImage, Error> {
    let unsupported = || Error::unsupported("a TIFF palette of this size or layout");
    let colours = decoder.get_tag_u16_vec(Tag::ColorMap)?;
    // A whole directory entry (tag, type, count, value), and where its value's low byte lies.
    let (entry, low_byte) = match bytes[0] {
        b'I' => ([6, 1, 3, 0, 1, 0, 0, 0, 3, 0], 8),
        _ => ([1, 6, 0, 3, 0, 0, 0, 1, 0, 3], 9),
    };
    let directory = decoder
        .ifd_pointer()
        .map_or(0, |pointer| pointer.0 as usize);
    let offset = bytes[directory..]
        .windows(entry.len())
        .position(|window| window == entry);
    let mut copy = bytes.to_vec();
    copy[directory + offset.ok_or_else(unsupported)? + low_byte] = 1;

    let (DynamicImage::ImageLuma8(levels), entries @ (2 | 4 | 16 | 256)) = (
        read_direct(&mut Decoder::new(Cursor::new(&copy))?)?,
        colours.len() / 3,
    ) else {
        return Err(unsupported());
    };
    let colour = |&level: &u8| {
        [0, 1, 2].map(|channel| {
            (colours[channel * entries + usize::from(level) * (entries - 1) / 255] >> 8) as u8
        })
    };
    let samples = levels.iter().flat_map(colour).collect();
    ImageBuffer::from_raw(levels.width(), levels.height(), samples)
        .map(DynamicImage::ImageRgb8)
        .ok_or_else(unsupported)
}

fn read_direct(decoder: &mut Decoder) -> Result<DynamicImage, Error> {
    use ColorType::{CMYK, Gray, GrayA, Multiband, RGB, RGBA, YCbCr};
    use DecodingResult::{F32, I16, I32, U8, U16, U32};
    use DynamicImage::*;

    let (width, height) = decoder.dimensions()?;
    let colour = match decoder.colortype()? {
        Multiband {
            bit_depth,
            num_samples: 2,
        } => GrayA(bit_depth),
        other => other,
    };
    let mut samples = U8(Vec::new());
    let layout = decoder.read_image_to_buffer(&mut samples)?;
    if samples.as_buffer(0).byte_len() < layout.complete_len {
        return Err(TiffError::LimitsExceeded.into());
    }
    let samples = match (samples, layout.planes) {
        (samples, 1) => samples,
        (U8(planes), count) => U8(interleave(&planes, count)),
        (U16(planes), count) => U16(interleave(&planes, count)),
        (samples, _) => samples,
    };
    let grey = |samples| ImageBuffer::from_raw(width, height, samples).map(ImageLuma8);
    let rgb = |samples| ImageBuffer::from_raw(width, height, samples).map(ImageRgb8);
    let image = match (colour, samples) {
        (Gray(8), U8(samples)) => grey(samples),
        (Gray(bits @ (1 | 2 | 4)), U8(packed)) => {
            grey(unpack(&packed, width as usize, bits.into()))
        }
        (Gray(16), U16(samples)) => ImageBuffer::from_raw(width, height, samples).map(ImageLuma16),
        (Gray(16), I16(samples)) => grey(depth::levels(
            samples.iter().map(|&sample| sample.into()),
            -0x8000..=0x7FFF,
        )),
        (Gray(32), U32(samples)) => grey(wide_levels(samples.iter().map(|&sample| sample.into()))?),
        (Gray(32), I32(samples)) => grey(wide_levels(samples.iter().map(|&sample| sample.into()))?),
        (Gray(32), F32(samples)) if samples.iter().all(|sample| (0.0..=1.0).contains(sample)) => {
            grey(
                samples
                    .iter()
                    .map(|sample| (sample * 255.0).round() as u8)
                    .collect(),
            )
        }
        (Gray(32), F32(samples)) => grey(wide_levels(samples.iter().map(|&sample| sample.into()))?),
        (GrayA(8), U8(samples)) => ImageBuffer::from_raw(width, height, samples).map(ImageLumaA8),
        (GrayA(16), U16(samples)) => {
            ImageBuffer::from_raw(width, height, samples).map(ImageLumaA16)
        }
        (RGB(8), U8(samples)) => rgb(samples),
        (RGB(16), U16(samples)) => ImageBuffer::from_raw(width, height, samples).map(ImageRgb16),
        (RGBA(8), U8(samples)) => ImageBuffer::from_raw(width, height, samples).map(ImageRgba8),
        (RGBA(16), U16(samples)) => ImageBuffer::from_raw(width, height, samples).map(ImageRgba16),
        (CMYK(8), U8(inks)) => rgb(inks.as_chunks().0.iter().flat_map(ink_to_rgb).collect()),
        (YCbCr(8), U8(samples)) => rgb(samples.as_chunks().0.iter().flat_map(ybr_to_rgb).collect()),
        _ => {
            return Err(Error::unsupported(format!(
                "TIFF with {colour:?} samples of type {:?}",
                layout.sample_format
            )));
        }
    };
    image.ok_or_else(|| Error::damaged("it has too few pixels"))
}

/// 32-bit samples state no range, so they must be 16-bit data in a wider type.
fn wide_levels(samples: impl Iterator<Item = f64> + Clone) -> Result<Vec<u8>, Error> {
    if !samples
        .clone()
        .all(|sample| sample.fract() == 0.0 && (0.0..=65535.0).contains(&sample))
    {
        return Err(Error::unsupported(
            "32-bit samples that are neither within 0..1 nor whole numbers up to 65535",
        ));
    }
    Ok(depth::levels(
        samples.map(|sample| sample as i32),
        0..=0xFFFF,
    ))
}

/// Rows start on a byte, and their first sample takes its high bits.
fn unpack(packed: &[u8], width: usize, bits: usize) -> Vec<u8> {
    let white = (1 << bits) - 1;
    let level =
        |row: &[u8], bit: usize| (row[bit / 8] >> (8 - bits - bit % 8) & white) * (255 / white);
    packed
        .chunks_exact((width * bits).div_ceil(8))
        .flat_map(|row| (0..width).map(move |column| level(row, column * bits)))
        .collect()
}

impl From<TiffError> for Error {
    fn from(error: TiffError) -> Self {
        match error {
            TiffError::UnsupportedError(feature) => Error::unsupported(feature),
            TiffError::LimitsExceeded => Error::unsupported("a TIFF that decodes to over 256 MiB"),
            _ => Error::damaged(error),
        }
    }
}
