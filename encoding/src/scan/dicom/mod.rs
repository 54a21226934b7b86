//! DICOM: one frame, and how a viewer would first show it. No tag is kept.

mod dataset;
mod layout;
mod meaning;
mod pixels;
mod table;
mod tag;

use std::io::Read;

use flate2::read::DeflateDecoder;

use self::dataset::{Dataset, Encoding};
use self::layout::Layout;
use super::budget::Claim;
use super::decoded::Decoded;
use super::{Error, MAX_FILE_BYTES};

const PREAMBLE: usize = 128;
const MAGIC: &[u8] = b"DICM";

/// Whether a file that opens with `bytes` is DICOM.
pub(super) fn is_dicom(bytes: &[u8]) -> bool {
    // Older systems leave out the preamble and start with an early tag of group 2 or 8.
    after_preamble(bytes).is_some() || matches!(bytes, [2 | 8, 0, ..=0x16, 0, _, _, _, 0, ..])
}

pub(super) fn read(bytes: &[u8], claim: &mut Claim) -> Result<Decoded, Error> {
    let (header, mut body) = Dataset::file_header(after_preamble(bytes).unwrap_or(bytes))?;
    let syntax = header
        .text(tag::TRANSFER_SYNTAX)
        .unwrap_or(pixels::IMPLICIT);
    let mut inflated = Vec::new();
    if syntax == pixels::DEFLATED {
        claim.reserve_all();
        DeflateDecoder::new(body)
            .take(MAX_FILE_BYTES + 1)
            .read_to_end(&mut inflated)
            .map_err(Error::damaged)?;
        if inflated.len() as u64 > MAX_FILE_BYTES {
            return Err(Error::FileTooLarge);
        }
        body = &inflated;
    }
    let dataset = Dataset::parse(body, Encoding::of(body, syntax == pixels::BIG_ENDIAN))?;
    let layout = Layout::of(&dataset)?;
    let size = layout.size;
    claim.reserve(
        size.width as u32,
        size.height as u32,
        pixels::reader_bytes(&layout),
    )?;
    let (samples, stored) = pixels::decode(&layout, syntax)?;
    Ok(Decoded {
        width: size.width,
        height: size.height,
        samples,
        declared: meaning::declared(&dataset, &layout, stored)?,
    })
}

fn after_preamble(bytes: &[u8]) -> Option<&[u8]> {
    bytes.get(PREAMBLE..)?.strip_prefix(MAGIC)
}
