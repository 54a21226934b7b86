//! JPEG of any process: lossy in 8 or 12 bits, lossless, and JPEG-LS.

use std::borrow::Cow;

use libjpeg_turbo_rs::precision::{decompress_12bit, decompress_lossless_arbitrary};
use libjpeg_turbo_rs::{DecodeLimits, DecodeWarning, Decoder, JpegError};

use super::markers::{
    APP0, APP14, BASELINE, EXTENDED, Header, Process, START_OF_IMAGE, START_OF_SCAN, segments,
};
use super::{Frame, Hint, Size, jpeg_ls};
use crate::scan::Error;
use crate::scan::samples::Samples;

/// Where Adobe's marker says whether colours were transformed.
const ADOBE_TRANSFORM: usize = 11;
/// Each scan of a progressive stream is a pass over the image. Real ones have about ten.
const MAX_SCANS: usize = 256;

pub fn decode(stream: &[u8], size: Size, hint: Hint) -> Result<Frame, Error> {
    let header = Header::of(stream)?;
    if header.size != size {
        return Err(Error::wrong_size());
    }
    if header.process != Process::Lossy && header.is_subsampled() {
        return Err(Error::unsupported(
            "lossless JPEG with sampling factors that differ",
        ));
    }
    if has_uneven_inks(&header) {
        return Err(Error::unsupported("CMYK JPEG with these sampling factors"));
    }
    if header.process != Process::JpegLs {
        check_decoder_agrees(stream, size)?;
    }
    let frame = match header.process {
        Process::Lossy => {
            let samples = lossy(
                &with_colours_marked(stream, &header, hint),
                header.precision,
            )?;
            Frame::new(samples, header.precision, false)
        }
        Process::Lossless => {
            let is_ybr = match hint {
                Hint::None => marked_as_ybr(stream) == Some(true),
                _ => hint == Hint::Ybr,
            };
            Frame::new(
                Samples::Words(decompress_lossless_arbitrary(stream)?.data),
                header.precision,
                is_ybr,
            )
        }
        Process::JpegLs => jpeg_ls::decode(stream, &header, hint == Hint::Ybr)?,
    };
    if frame.samples.len() != size.samples() {
        return Err(Error::wrong_size());
    }
    Ok(frame)
}

/// Of four components, the decoder can enlarge only the middle two, and both alike.
fn has_uneven_inks(header: &Header) -> bool {
    let &[[_, first, _], [_, second, _], [_, third, _], [_, black, _]] = header.components else {
        return false;
    };
    // A byte holds the horizontal factor and then the vertical one, in four bits each.
    let horizontal = |factors: u8| factors >> 4;
    let vertical = |factors: u8| factors & 0xF;
    let divides = horizontal(first).is_multiple_of(horizontal(second))
        && vertical(first).is_multiple_of(vertical(second));
    !(black == first && third == second && divides)
}

/// The decoder reads the markers for itself, and in a damaged stream may find another frame header.
fn check_decoder_agrees(stream: &[u8], size: Size) -> Result<(), Error> {
    let limits = DecodeLimits {
        max_scans: MAX_SCANS,
        ..DecodeLimits::default()
    };
    let decoder = Decoder::new_with_limits(stream, limits)?;
    let header = decoder.header();
    let found = Size {
        width: header.width.into(),
        height: header.height.into(),
        channels: header.components.len(),
    };
    if found != size {
        return Err(Error::wrong_size());
    }
    Ok(())
}

/// Grey, RGB or inks.
fn lossy(stream: &[u8], precision: u32) -> Result<Samples, Error> {
    match precision {
        8 => {
            let image = Decoder::decode(stream)?;
            // Stray bytes between segments are no part of the picture.
            let is_harmful =
                |warning: &&DecodeWarning| !matches!(warning, DecodeWarning::ExtraneousData { .. });
            match image.warnings.iter().find(is_harmful) {
                Some(warning) => Err(Error::damaged(warning)),
                None => Ok(Samples::Bytes(image.data)),
            }
        }
        // The decoder would take these for one sequential scan of Huffman codes.
        12 if !is_one_plain_scan(stream) => Err(Error::unsupported(
            "12-bit JPEG that is progressive, arithmetic or in several scans",
        )),
        12 => {
            let samples = decompress_12bit(stream)?.data.into_iter();
            Ok(Samples::Words(samples.map(i16::cast_unsigned).collect()))
        }
        _ => Err(Error::damaged(format!(
            "lossy JPEG cannot have {precision} bits"
        ))),
    }
}

fn is_one_plain_scan(stream: &[u8]) -> bool {
    let count = |marker| {
        segments(stream)
            .filter(|segment| segment.marker == marker)
            .count()
    };
    count(BASELINE) + count(EXTENDED) == 1 && count(START_OF_SCAN) == 1
}

/// What a stream says of its colours outranks its container: converters copy an RGB label onto luma
/// and chroma. One that says nothing is taken for luma and chroma by the decoder, so where the
/// container says RGB it gets the marker that says so.
fn with_colours_marked<'a>(stream: &'a [u8], header: &Header, hint: Hint) -> Cow<'a, [u8]> {
    let says_nothing = marked_as_ybr(stream).is_none() && !header.is_subsampled();
    match stream {
        [0xFF, START_OF_IMAGE, rest @ ..] if hint == Hint::Rgb && says_nothing => {
            let opening = [0xFF, START_OF_IMAGE, 0xFF, APP14, 0, 14];
            [&opening, &b"Adobe\0\x64\0\0\0\0\0"[..], rest]
                .concat()
                .into()
        }
        _ => stream.into(),
    }
}

fn marked_as_ybr(stream: &[u8]) -> Option<bool> {
    segments(stream).find_map(|segment| match segment.marker {
        APP0 if segment.body.starts_with(b"JFIF\0") => Some(true),
        APP14 if segment.body.starts_with(b"Adobe") => {
            Some(*segment.body.get(ADOBE_TRANSFORM)? != 0)
        }
        _ => None,
    })
}

impl From<JpegError> for Error {
    fn from(error: JpegError) -> Self {
        match error {
            JpegError::Unsupported(feature) => Error::unsupported(format!("JPEG: {feature}")),
            JpegError::LimitExceeded { .. } => Error::unsupported(format!("JPEG: {error}")),
            _ => Error::damaged(error),
        }
    }
}
