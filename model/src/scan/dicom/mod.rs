//! DICOM: one frame, as a viewer would first show it. No tag is kept.

mod codec;
mod dataset;
mod display;
mod tag;

use std::io::Read;

use flate2::read::DeflateDecoder;

use self::dataset::{Dataset, Encoding};
use super::{Error, MAX_FILE_BYTES, Picture, check_size};

const PREAMBLE: usize = 128;
const MAGIC: &[u8] = b"DICM";

/// Whether a file that opens with `bytes` is DICOM.
pub(super) fn is_dicom(bytes: &[u8]) -> bool {
    // Older systems leave out the preamble and start with an early tag of group 2 or 8.
    after_preamble(bytes).is_some() || matches!(bytes, [2 | 8, 0, ..=0x16, 0, _, _, _, 0, ..])
}

pub(super) fn read(bytes: &[u8]) -> Result<Picture, Error> {
    let (header, mut body) = Dataset::file_header(after_preamble(bytes).unwrap_or(bytes))?;
    let syntax = header.text(tag::TRANSFER_SYNTAX).unwrap_or(codec::IMPLICIT);
    let mut inflated = Vec::new();
    if syntax == codec::DEFLATED {
        DeflateDecoder::new(body)
            .take(MAX_FILE_BYTES + 1)
            .read_to_end(&mut inflated)
            .map_err(Error::damaged)?;
        if inflated.len() as u64 > MAX_FILE_BYTES {
            return Err(Error::FileTooLarge);
        }
        body = &inflated;
    }
    let dataset = Dataset::parse(body, Encoding::of(body, syntax == codec::BIG_ENDIAN))?;
    let layout = Layout::of(&dataset)?;
    display::render(&dataset, &layout, codec::decode(&dataset, &layout, syntax)?)
}

fn after_preamble(bytes: &[u8]) -> Option<&[u8]> {
    bytes.get(PREAMBLE..)?.strip_prefix(MAGIC)
}

/// The Image Pixel module (PS3.3 C.7.6.3).
struct Layout<'a> {
    width: usize,
    height: usize,
    channels: usize,
    /// Bytes in a sample.
    bytes: usize,
    /// Bits of a sample that hold its value.
    bits: u32,
    /// Unused bits below those.
    low_bits: u32,
    signed: bool,
    photometric: &'a str,
}

impl<'a> Layout<'a> {
    fn of(dataset: &Dataset<'a>) -> Result<Self, Error> {
        let (Some(width), Some(height)) = (dataset.word(tag::COLUMNS), dataset.word(tag::ROWS))
        else {
            return Err(Error::NoImage);
        };
        check_size(width.into(), height.into())?;
        if dataset
            .number(tag::FRAMES)?
            .is_some_and(|frames| frames > 1.0)
        {
            return Err(Error::SeveralFrames);
        }
        let allocated = dataset.word(tag::BITS_ALLOCATED).unwrap_or(0);
        let channels = dataset.word(tag::SAMPLES_PER_PIXEL).unwrap_or(1);
        if !matches!((allocated, channels), (8 | 16, 1 | 3)) {
            return Err(Error::unsupported(format!(
                "DICOM pixels of {channels} x {allocated} bits"
            )));
        }
        let bits = u32::from(dataset.word(tag::BITS_STORED).unwrap_or(allocated));
        let top = dataset
            .word(tag::HIGH_BIT)
            .map_or(bits, |high| u32::from(high) + 1);
        if bits == 0 || bits > top || top > allocated.into() {
            return Err(Error::damaged("its bit counts disagree"));
        }
        Ok(Self {
            width: width.into(),
            height: height.into(),
            channels: channels.into(),
            bytes: usize::from(allocated / 8),
            bits,
            low_bits: top - bits,
            signed: dataset.word(tag::PIXEL_REPRESENTATION) == Some(1),
            photometric: dataset.text(tag::PHOTOMETRIC).unwrap_or("MONOCHROME2"),
        })
    }

    fn area(&self) -> usize {
        self.width * self.height
    }

    fn samples(&self) -> usize {
        self.area() * self.channels
    }
}
