//! JPEG 2000 (ITU-T T.800), and its high-throughput form (T.814), which has a decoder of its own.

mod steps;

use super::{Frame, Hint, Size};
use crate::scan::Error;
use crate::scan::colour::interleave;
use crate::scan::samples::{Samples, integer};

const START_AND_SIZE_MARKERS: &[u8] = b"\xFF\x4F\xFF\x51";
const CODING_STYLE: u8 = 0x52;
const START_OF_TILE: u8 = 0x90;
/// Tiles are numbered in 16 bits.
const MAX_TILES: u64 = 65_535;

/// The SIZ and COD segments (T.800 A.5.1 and A.6.1).
struct Header {
    size: Size,
    precision: u32,
    signed: bool,
    high_throughput: bool,
    /// Whether the encoder made luma and chroma of RGB, which the decoder undoes.
    transformed: bool,
}

pub fn decode(stream: &[u8], size: Size, hint: Hint) -> Result<Frame, Error> {
    // Some writers wrap the codestream in a JP2 box.
    let start = stream
        .windows(4)
        .position(|bytes| bytes == START_AND_SIZE_MARKERS);
    let stream = &stream[start.unwrap_or(0)..];
    let header = Header::of(stream).ok_or(Error::damaged("the JPEG 2000 header is invalid"))?;
    if header.size != size {
        return Err(Error::wrong_size());
    }
    if header.precision > 16 {
        return Err(Error::unsupported("JPEG 2000 of over 16 bits"));
    }
    let mut samples = if header.high_throughput {
        let invalid = || Error::damaged("its HTJ2K quantisation steps are invalid");
        high_throughput(&steps::halved(stream).ok_or_else(invalid)?).map_err(Error::damaged)?
    } else {
        classic(stream, &header).map_err(Error::damaged)?
    };
    if samples.len() != size.samples() {
        return Err(Error::wrong_size());
    }
    // The decoders lift signed samples into the unsigned range.
    if header.signed {
        for sample in &mut samples {
            *sample = sample.wrapping_sub(1 << (header.precision - 1));
        }
    }
    let is_ybr = hint == Hint::Ybr && !header.transformed;
    Ok(Frame::new(
        Samples::Words(samples),
        header.precision,
        is_ybr,
    ))
}

fn classic(stream: &[u8], header: &Header) -> Result<Vec<u16>, hayro_jpeg2000::DecodeError> {
    use hayro_jpeg2000::{DecodeSettings, DecoderContext, Image};

    let settings = DecodeSettings {
        strict: true,
        ..DecodeSettings::default()
    };
    let largest = u16::MAX >> (16 - header.precision);
    let mut context = DecoderContext::default();
    let image = Image::new(stream, &settings)?;
    let decoded = image.decode(&mut context)?;
    let planes: Vec<u16> = decoded
        .components()
        .iter()
        .flat_map(|plane| plane.samples())
        .map(|sample| (sample.round() as u16).min(largest))
        .collect();
    Ok(interleave(&planes, header.size.channels))
}

fn high_throughput(stream: &[u8]) -> Result<Vec<u16>, dicom_toolkit_jpeg2000::DecodeError> {
    use dicom_toolkit_jpeg2000::{DecodeSettings, Image};

    let settings = DecodeSettings {
        strict: true,
        ..DecodeSettings::default()
    };
    let bitmap = Image::new(stream, &settings)?.decode_native()?;
    let samples = bitmap.data.chunks_exact(bitmap.bytes_per_sample.into());
    Ok(samples.map(|bytes| integer(bytes, false) as u16).collect())
}

impl Header {
    fn of(stream: &[u8]) -> Option<Self> {
        let stream = stream.strip_prefix(START_AND_SIZE_MARKERS)?;
        let field =
            |start: usize, length: usize| Some(integer(stream.get(start..start + length)?, true));
        // The fields of the two axes alternate.
        let extent = |axis: usize| field(4 + 4 * axis, 4)?.checked_sub(field(12 + 4 * axis, 4)?);
        let tiles = |axis: usize| {
            let tiled = field(4 + 4 * axis, 4)?.checked_sub(field(28 + 4 * axis, 4)?)?;
            Some(tiled.div_ceil(field(20 + 4 * axis, 4)?.max(1)))
        };
        let channels = field(36, 2)? as usize;
        let components = stream.get(38..38 + 3 * channels)?;
        let depth = *components.first()?;
        let same_depths = components.iter().step_by(3).all(|&other| other == depth);
        if !same_depths || tiles(0)? * tiles(1)? > MAX_TILES {
            return None;
        }
        let mut segment = field(0, 2)? as usize;
        while !matches!(*stream.get(segment + 1)?, CODING_STYLE | START_OF_TILE) {
            segment += 2 + field(segment + 2, 2)? as usize;
        }
        Some(Self {
            size: Size {
                width: extent(0)? as usize,
                height: extent(1)? as usize,
                channels,
            },
            precision: u32::from(depth & 0x7F) + 1,
            signed: depth >= 0x80,
            high_throughput: field(2, 2)? & 0x4000 != 0,
            transformed: field(segment + 8, 1)? != 0,
        })
    }
}
