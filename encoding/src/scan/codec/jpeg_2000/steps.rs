//! Makes the high-throughput decoder reconstruct coefficients in the middle of their steps.
//!
//! It works out each magnitude with a half below the last bit, as T.800 E.1.1.2 suggests and other
//! decoders do, and then drops that half, which shrinks every detail. Adding one to a sub-band's
//! exponent halves its step (E-3) and gives it one more bit-plane (E-2). The coded bits count from
//! the top plane, so they keep their weight, and the half now lies in a plane that is kept.

use super::START_OF_TILE;
use crate::scan::samples::big_endian;

const DEFAULT_QUANTISATION: u8 = 0x5C;
const COMPONENT_QUANTISATION: u8 = 0x5D;
const START_OF_DATA: u8 = 0x93;
const END_OF_CODESTREAM: u8 = 0xD9;
/// The low bits of Sqcd, which are zero if nothing is quantised.
const STYLE: u8 = 0x1F;
/// An exponent is the top five bits of a step's two bytes.
const EXPONENT_UNIT: u8 = 1 << 3;

/// The codestream with every quantisation step halved, in the main header and those of the tiles.
/// It has under 257 components. Nothing, if a header is cut short or a step has no half.
pub fn halved(stream: &[u8]) -> Option<Vec<u8>> {
    let mut stream = stream.to_vec();
    let mut start = 2;
    let mut tile_end = 0;
    while let Some(&[0xFF, marker]) = stream.get(start..start + 2) {
        // The last part of a tile may leave its length at zero.
        if marker == END_OF_CODESTREAM || (marker == START_OF_DATA && tile_end <= start) {
            break;
        }
        if marker == START_OF_DATA {
            start = tile_end;
            continue;
        }
        let end = start + 2 + big_endian(stream.get(start + 2..start + 4)?) as usize;
        let body = stream.get_mut(start + 4..end)?;
        match marker {
            DEFAULT_QUANTISATION => halve(body)?,
            COMPONENT_QUANTISATION => halve(body.get_mut(1..)?)?,
            START_OF_TILE => tile_end = start + big_endian(body.get(2..6)?) as usize,
            _ => {}
        }
        start = end;
    }
    Some(stream)
}

fn halve(quantisation: &mut [u8]) -> Option<()> {
    let (style, steps) = quantisation.split_first_mut()?;
    if *style & STYLE != 0 {
        for high_byte in steps.iter_mut().step_by(2) {
            *high_byte = high_byte.checked_add(EXPONENT_UNIT)?;
        }
    }
    Some(())
}
