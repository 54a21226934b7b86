//! JPEG 2000 (ITU-T T.800), and its high-throughput form (T.814), which has a decoder of its own.

mod steps;

use super::{Frame, Hint, Size};
use crate::scan::Error;
use crate::scan::colour::interleave;
use crate::scan::samples::{Samples, big_endian, little_endian};

const START_AND_SIZE_MARKERS: &[u8] = b"\xFF\x4F\xFF\x51";
const CODING_STYLE: u8 = 0x52;
const START_OF_TILE: u8 = 0x90;
/// Tiles are numbered in 16 bits.
const MAX_TILES: u64 = 65_535;

/// Where the fields of SIZ start, from its length on. Each pair has four bytes for x, then for y.
mod siz {
    pub const LENGTH: usize = 0;
    pub const CAPABILITIES: usize = 2;
    pub const GRID_SIZE: usize = 4;
    pub const IMAGE_OFFSET: usize = 12;
    pub const TILE_SIZE: usize = 20;
    pub const TILE_OFFSET: usize = 28;
    pub const COMPONENT_COUNT: usize = 36;
    /// Three bytes each, of which the first is the depth.
    pub const COMPONENTS: usize = 38;
}
/// The bit of the capabilities that marks T.814.
const HIGH_THROUGHPUT: u64 = 0x4000;
/// The top bit of a depth. The others are the precision less one.
const SIGNED: u8 = 0x80;
/// Where COD says whether colours were transformed, from its marker on.
const COLOUR_TRANSFORM: usize = 8;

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
    Ok(samples.map(|bytes| little_endian(bytes) as u16).collect())
}

impl Header {
    fn of(stream: &[u8]) -> Option<Self> {
        let stream = stream.strip_prefix(START_AND_SIZE_MARKERS)?;
        let field =
            |start: usize, length: usize| Some(big_endian(stream.get(start..start + length)?));
        let along = |axis: usize, pair: usize| field(pair + 4 * axis, 4);
        let extent =
            |axis| along(axis, siz::GRID_SIZE)?.checked_sub(along(axis, siz::IMAGE_OFFSET)?);
        let tiles = |axis| {
            let tiled = along(axis, siz::GRID_SIZE)?.checked_sub(along(axis, siz::TILE_OFFSET)?)?;
            Some(tiled.div_ceil(along(axis, siz::TILE_SIZE)?.max(1)))
        };
        let channels = field(siz::COMPONENT_COUNT, 2)? as usize;
        let components = stream.get(siz::COMPONENTS..siz::COMPONENTS + 3 * channels)?;
        let depth = *components.first()?;
        let same_depths = components.iter().step_by(3).all(|&other| other == depth);
        if !same_depths || tiles(0)? * tiles(1)? > MAX_TILES {
            return None;
        }
        let mut segment = field(siz::LENGTH, 2)? as usize;
        while !matches!(*stream.get(segment + 1)?, CODING_STYLE | START_OF_TILE) {
            segment += 2 + field(segment + 2, 2)? as usize;
        }
        Some(Self {
            size: Size {
                width: extent(0)? as usize,
                height: extent(1)? as usize,
                channels,
            },
            precision: u32::from(depth & !SIGNED) + 1,
            signed: depth & SIGNED != 0,
            high_throughput: field(siz::CAPABILITIES, 2)? & HIGH_THROUGHPUT != 0,
            transformed: field(segment + COLOUR_TRANSFORM, 1)? != 0,
        })
    }
}
