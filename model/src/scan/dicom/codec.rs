//! The pixel data of each transfer syntax (PS3.5 section 8 and annex A).

use hayro_jpeg2000::{DecodeSettings, DecoderContext, Image};
use jpeg_decoder::{CodingProcess, ColorTransform};

use super::dataset::{Dataset, Element};
use super::{Layout, tag};
use crate::scan::Error;
use crate::scan::colour::interleave;

pub const IMPLICIT: &str = "1.2.840.10008.1.2";
pub const DEFLATED: &str = "1.2.840.10008.1.2.1.99";
pub const BIG_ENDIAN: &str = "1.2.840.10008.1.2.2";

/// Samples as stored, those of each pixel side by side.
pub struct Frame {
    pub samples: Vec<u16>,
    /// Whether they are luma and chroma rather than red, green and blue.
    pub is_ybr: bool,
}

pub fn decode(dataset: &Dataset, layout: &Layout, syntax: &str) -> Result<Frame, Error> {
    let pixels = dataset.get(tag::PIXEL_DATA).ok_or(Error::NoImage)?;
    let mut is_ybr = layout.photometric.starts_with("YBR_FULL");
    let samples = if pixels.delimited {
        // The first item is a table of offsets, which a single frame does not need.
        let stream = pixels
            .items()
            .skip(1)
            .collect::<Result<Vec<_>, _>>()?
            .concat();
        match syntax.strip_prefix(IMPLICIT).unwrap_or_default() {
            ".5" => run_lengths(&stream, layout)
                .ok_or(Error::damaged("its run lengths do not add up"))?,
            ".4.50" | ".4.51" | ".4.57" | ".4.70" => classic_jpeg(&stream, layout, &mut is_ybr)?,
            ".4.80" | ".4.81" => jpeg_ls(&stream, layout)?,
            ".4.90" | ".4.91" => jpeg_2000(&stream, layout)?,
            _ => {
                return Err(Error::unsupported(format!(
                    "DICOM transfer syntax {syntax:?}"
                )));
            }
        }
    } else {
        native(pixels, layout, dataset.word(tag::PLANAR) == Some(1))
    };
    if samples.len() != layout.samples() {
        return Err(wrong_size());
    }
    Ok(Frame { samples, is_ybr })
}

fn native(pixels: Element, layout: &Layout, planar: bool) -> Vec<u16> {
    let mut samples: Vec<u16> = match layout.bytes {
        1 => pixels.bytes().into_iter().map(u16::from).collect(),
        _ => pixels.words().collect(),
    };
    if layout.photometric == "YBR_FULL_422" && samples.len() < layout.samples() {
        let share_chroma =
            |&[left, right, blue, red]: &[u16; 4]| [left, blue, red, right, blue, red];
        samples = samples
            .as_chunks()
            .0
            .iter()
            .flat_map(share_chroma)
            .collect();
    }
    samples.truncate(layout.samples());
    if planar && samples.len() == layout.samples() {
        return interleave(&samples, layout.channels);
    }
    samples
}

/// Annex G: one PackBits segment for each byte of each channel, the high byte first.
fn run_lengths(stream: &[u8], layout: &Layout) -> Option<Vec<u16>> {
    let (header, _) = stream.get(..64)?.as_chunks();
    let field = |index: usize| u32::from_le_bytes(header[index]) as usize;
    if field(0) != layout.channels * layout.bytes {
        return None;
    }
    let mut planes = vec![vec![0u16; layout.area()]; layout.channels];
    for index in 0..field(0) {
        let segment = unpack_bits(stream.get(field(index + 1)..)?, layout.area())?;
        for (sample, byte) in planes[index / layout.bytes].iter_mut().zip(segment) {
            *sample = *sample << 8 | u16::from(byte);
        }
    }
    Some(interleave(&planes.concat(), layout.channels))
}

fn unpack_bits(mut packed: &[u8], length: usize) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    while bytes.len() < length {
        match usize::from(*packed.split_off_first()?) {
            128 => {}
            code @ ..128 => bytes.extend(packed.split_off(..=code)?),
            code => bytes.resize(bytes.len() + 257 - code, *packed.split_off_first()?),
        }
    }
    Some(bytes)
}

fn classic_jpeg(stream: &[u8], layout: &Layout, is_ybr: &mut bool) -> Result<Vec<u16>, Error> {
    let mut decoder = jpeg_decoder::Decoder::new(stream);
    decoder.read_info()?;
    let info = decoder.info().ok_or_else(wrong_size)?;
    if (info.width.into(), info.height.into()) != (layout.width, layout.height) {
        return Err(wrong_size());
    }
    if layout.channels == 3 && info.coding_process != CodingProcess::Lossless {
        // The stream need not name its colour space; the tags do.
        decoder.set_color_transform(if *is_ybr {
            ColorTransform::YCbCr
        } else {
            ColorTransform::RGB
        });
        *is_ybr = false;
    }
    let bytes = decoder.decode()?;
    Ok(if bytes.len() == layout.samples() {
        bytes.into_iter().map(u16::from).collect()
    } else {
        bytes
            .as_chunks()
            .0
            .iter()
            .copied()
            .map(u16::from_ne_bytes)
            .collect()
    })
}

fn jpeg_ls(stream: &[u8], layout: &Layout) -> Result<Vec<u16>, Error> {
    if layout.channels != 1 {
        return Err(Error::unsupported("colour JPEG-LS"));
    }
    let (samples, ..) = jpegls::decode(stream, layout.width as u32, layout.height as u32)
        .map_err(Error::damaged)?;
    Ok(samples)
}

fn jpeg_2000(stream: &[u8], layout: &Layout) -> Result<Vec<u16>, Error> {
    const START_AND_SIZE_MARKERS: &[u8] = b"\xFF\x4F\xFF\x51";
    /// Where the first component's sign and depth stand (ISO 15444-1 A.5.1).
    const DEPTH_OFFSET: usize = 42;
    // Some writers wrap the codestream in a JP2 box.
    let start = stream
        .windows(4)
        .position(|bytes| bytes == START_AND_SIZE_MARKERS);
    let stream = &stream[start.unwrap_or(0)..];
    let settings = DecodeSettings {
        strict: true,
        ..DecodeSettings::default()
    };
    let image = Image::new(stream, &settings).map_err(Error::damaged)?;
    let size = (
        image.width() as usize,
        image.height() as usize,
        image.color_space().num_channels().into(),
    );
    if size != (layout.width, layout.height, layout.channels) || image.original_bit_depth() > 16 {
        return Err(wrong_size());
    }
    // The decoder lifts signed samples into the unsigned range.
    let range = 1i32 << image.original_bit_depth();
    let lift = if stream[DEPTH_OFFSET] >= 0x80 {
        range / 2
    } else {
        0
    };
    let stored = |sample: &f32| ((sample.round() as i32).clamp(0, range - 1) - lift) as u16;
    let mut context = DecoderContext::default();
    let decoded = image.decode(&mut context).map_err(Error::damaged)?;
    let planes: Vec<u16> = decoded
        .components()
        .iter()
        .flat_map(|plane| plane.samples())
        .map(stored)
        .collect();
    Ok(interleave(&planes, layout.channels))
}

fn wrong_size() -> Error {
    Error::damaged("its pixels do not fill the size that it states")
}

impl From<jpeg_decoder::Error> for Error {
    fn from(error: jpeg_decoder::Error) -> Self {
        match error {
            jpeg_decoder::Error::Unsupported(feature) => {
                Error::unsupported(format!("JPEG with {feature:?}"))
            }
            _ => Error::damaged(error),
        }
    }
}
