//! JPEG and JPEG-LS in a file of their own.

use super::Error;
use super::codec::markers::{APP1, Header, segments};
use super::codec::{self, Hint};
use super::colour::Ybr;
use super::decoded::{Colour, Declared, Decoded, Span};
use super::display::Scale;
use super::frames::Frames;
use super::orientation::{EXIF_PREFIX, orientation};
use super::samples::Number;

const XMP_PREFIX: &[u8] = b"http://ns.adobe.com/xap/1.0/\0";

pub(super) fn read(bytes: &[u8], frames: &mut Frames) -> Result<(), Error> {
    let size = Header::of(bytes)?.size;
    frames
        .claim
        .reserve(size.width as u32, size.height as u32, size.decoder_bytes())?;
    let frame = codec::jpeg::decode(bytes, size, Hint::None)?;
    let colour = match size.channels {
        1 => Colour::Grey,
        3 if frame.is_ybr => Colour::Ybr(Ybr::FULL),
        3 => Colour::Rgb,
        4 => Colour::Cmyk,
        other => return Err(Error::unsupported(format!("JPEG with {other} components"))),
    };
    let metadata = |prefix: &[u8]| {
        segments(bytes)
            .filter(|segment| segment.marker == APP1)
            .find_map(|segment| segment.body.strip_prefix(prefix))
    };
    let mut declared = Declared::plain(Number::Unsigned(frame.precision), colour);
    declared.orientation = orientation(metadata(EXIF_PREFIX), metadata(XMP_PREFIX));
    // Adobe's programs store inks inverted, and all others have followed.
    declared.inverted = size.channels == 4;
    if frame.largest < u16::MAX {
        declared.span = Span::Stated(Scale::up_to(frame.largest.into()));
    }
    let decoded = Decoded {
        width: size.width,
        height: size.height,
        samples: frame.samples,
        declared,
    };
    frames.add(|_| Ok(decoded));
    Ok(())
}
