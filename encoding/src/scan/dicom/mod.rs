//! DICOM: its identifiers, its frames, and how a viewer would first show each.

mod dataset;
mod fragments;
mod header;
mod identifiers;
mod layout;
mod meaning;
mod native;
mod pixels;
mod table;
mod tag;

use std::io::Read;

use flate2::read::DeflateDecoder;

use self::dataset::{Dataset, Encoding};
pub use self::header::Header;
use self::layout::Layout;
use self::meaning::Meaning;
use self::pixels::Pixels;
use super::decoded::Decoded;
use super::frames::Frames;
use super::{Error, MAX_FILE_BYTES};

const PREAMBLE: usize = 128;
const MAGIC: &[u8] = b"DICM";

/// Whether a file that opens with `bytes` is DICOM.
pub(super) fn is_dicom(bytes: &[u8]) -> bool {
    // Older systems leave out the preamble and start with an early tag of group 2 or 8.
    after_preamble(bytes).is_some() || matches!(bytes, [2 | 8, 0, ..=0x16, 0, _, _, _, 0, ..])
}

pub(super) fn read(bytes: &[u8], frames: &mut Frames) -> Result<(), Error> {
    let (header, mut body) = Dataset::file_header(after_preamble(bytes).unwrap_or(bytes))?;
    let syntax = header
        .text(tag::TRANSFER_SYNTAX)
        .unwrap_or(pixels::IMPLICIT);
    let mut inflated = Vec::new();
    let mut whole = Ok(());
    if syntax == pixels::DEFLATED {
        frames.claim.reserve_all();
        whole = inflate(body, &mut inflated);
        body = &inflated;
    }
    let mut dataset = Dataset::default();
    let parsed = dataset.read(body, Encoding::of(body, syntax == pixels::BIG_ENDIAN));
    // A file that is cut short is still known by the tags before the cut.
    frames.identify(identifiers::of(&dataset))?;
    whole.and(parsed)?;
    read_frames(&dataset, syntax, frames)
}

fn read_frames(dataset: &Dataset, syntax: &str, frames: &mut Frames) -> Result<(), Error> {
    let layout = Layout::of(dataset)?;
    let size = layout.size;
    frames.announce(
        layout.frames,
        size.area().saturating_mul(layout.frames) as u64,
    )?;
    let bytes = pixels::reader_bytes(&layout);
    frames
        .claim
        .reserve(size.width as u32, size.height as u32, bytes)?;
    let pixels = Pixels::of(&layout, syntax)?;
    let meaning = Meaning::of(dataset, &layout)?;
    let mut groups = dataset.items(tag::FRAME_GROUPS);
    for frame in 0..layout.frames {
        frames.add(|_| {
            let groups = groups.next().transpose()?.unwrap_or_default();
            let (samples, stored) = pixels.decode(frame)?;
            Ok(Decoded {
                width: size.width,
                height: size.height,
                samples,
                declared: meaning.of_frame(&groups, stored)?,
            })
        });
    }
    Ok(())
}

fn inflate(body: &[u8], inflated: &mut Vec<u8>) -> Result<(), Error> {
    DeflateDecoder::new(body)
        .take(MAX_FILE_BYTES + 1)
        .read_to_end(inflated)
        .map_err(Error::damaged)?;
    if inflated.len() as u64 > MAX_FILE_BYTES {
        return Err(Error::FileTooLarge);
    }
    Ok(())
}

fn after_preamble(bytes: &[u8]) -> Option<&[u8]> {
    bytes.get(PREAMBLE..)?.strip_prefix(MAGIC)
}
