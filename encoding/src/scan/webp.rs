//! WebP, still or animated.

use std::io::Cursor;

use image::ImageDecoder;
use image::codecs::webp::WebPDecoder;

use super::animation::Animation;
use super::frames::Frames;
use super::orientation::orientation;
use super::samples::little_endian;
use super::{Error, raster};

/// Where a frame is drawn and how, in front of its own chunks (RFC 9649 section 2.7.1.1).
const FRAME_HEADER_BYTES: usize = 16;
const CLEARED_AFTERWARDS: u8 = 1;
const NOT_BLENDED: u8 = 2;

pub(super) fn read(bytes: &[u8], frames: &mut Frames) -> Result<(), Error> {
    let mut decoder = WebPDecoder::new(Cursor::new(bytes))?;
    let exif = decoder.exif_metadata()?;
    let xmp = decoder.xmp_metadata()?;
    let orientation = orientation(exif.as_deref(), xmp.as_deref());
    if !decoder.has_animation() {
        frames.add(|claim| raster::read(decoder, orientation, claim));
        return Ok(());
    }
    let animation = Animation {
        size: decoder.dimensions(),
        count: count_frames(bytes, decoder.dimensions())?,
        orientation,
    };
    animation.read(decoder, frames)
}

fn count_frames(bytes: &[u8], (width, height): (u32, u32)) -> Result<usize, Error> {
    let length = little_endian(bytes.get(4..8).ok_or_else(cut_short)?) as usize;
    let mut rest = bytes.get(12..8 + length).ok_or_else(cut_short)?;
    let mut count = 0;
    let mut clears_part = false;
    while let Some(kind) = rest.split_off(..4)
        && let Some(length) = rest.split_off(..4)
    {
        let length = little_endian(length) as usize;
        let body = rest.split_off(..length).ok_or_else(cut_short)?;
        rest = rest.get(length % 2..).unwrap_or_default();
        if kind != b"ANMF" {
            continue;
        }
        let (header, image) = body
            .split_at_checked(FRAME_HEADER_BYTES)
            .ok_or_else(cut_short)?;
        let size = [&header[6..9], &header[9..12]].map(|side| little_endian(side) as u32 + 1);
        let fills_canvas = size == [width, height];
        let flags = header[FRAME_HEADER_BYTES - 1];
        let shows_through = flags & NOT_BLENDED == 0 && !image.starts_with(b"VP8 ");
        // The decoder would clear the whole canvas under this frame.
        if clears_part && fills_canvas && shows_through {
            return Err(Error::unsupported(
                "an animated WebP that blends a whole frame over a partly cleared one",
            ));
        }
        clears_part = flags & CLEARED_AFTERWARDS != 0 && !fills_canvas;
        count += 1;
    }
    Ok(count)
}

fn cut_short() -> Error {
    Error::damaged("a WebP chunk runs past the end")
}
