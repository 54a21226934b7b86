//! The pixel data of each transfer syntax (PS3.5 section 8 and annex A).

use super::fragments::Fragments;
use super::layout::Layout;
use super::native::Native;
use crate::scan::Error;
use crate::scan::codec::{self, Frame, Hint};
use crate::scan::decoded::{BITS_STORED, Span};
use crate::scan::display::Scale;
use crate::scan::samples::{Number, Samples};

/// The other standard syntaxes extend this one's name.
pub const IMPLICIT: &str = "1.2.840.10008.1.2";
pub const DEFLATED: &str = "1.2.840.10008.1.2.1.99";
pub const BIG_ENDIAN: &str = "1.2.840.10008.1.2.2";

/// The count of segments and the offsets of up to 15, in four bytes each.
const RUN_LENGTH_HEADER_BYTES: usize = 64;

/// The frames of a file, found but not yet decoded.
pub struct Pixels<'a> {
    layout: &'a Layout<'a>,
    source: Source<'a>,
}

enum Source<'a> {
    Native(Native<'a>),
    Encapsulated(Fragments<'a>, Coding),
}

/// What the samples turned out to be. A compressed stream has a say in that.
pub struct Stored {
    pub number: Number,
    pub span: Span,
    /// Whether they are luma and chroma rather than red, green and blue.
    pub is_ybr: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Coding {
    /// Native bytes, in a fragment.
    Uncompressed,
    RunLengths,
    LosslessJpeg,
    /// Lossy JPEG, or JPEG-LS.
    OtherJpeg,
    Jpeg2000,
}

pub fn reader_bytes(layout: &Layout) -> u64 {
    let samples = layout.size.samples() as u64 * Samples::WIDEST;
    let copy = layout.data.value.len() as u64;
    if layout.data.delimited {
        samples + copy + layout.size.decoder_bytes()
    } else {
        samples + copy
    }
}

impl<'a> Pixels<'a> {
    pub fn of(layout: &'a Layout, syntax: &str) -> Result<Self, Error> {
        let coding = coding(syntax)?;
        if layout.data.delimited != coding.is_some() {
            return Err(Error::damaged(
                "its Pixel Data is not in the form of its Transfer Syntax",
            ));
        }
        // Only JPEG 2000 undoes these two.
        if matches!(layout.photometric, "YBR_RCT" | "YBR_ICT") && coding != Some(Coding::Jpeg2000) {
            return Err(layout.unsupported_colours());
        }
        let source = match coding {
            None => Source::Native(Native::of(layout)?),
            Some(coding) => {
                Source::Encapsulated(Fragments::of(layout.data, layout.frames)?, coding)
            }
        };
        Ok(Self { layout, source })
    }

    /// `frame` counts from 0.
    pub fn decode(&self, frame: usize) -> Result<(Samples, Stored), Error> {
        let layout = self.layout;
        let as_tagged = |samples| (samples, Stored::as_tagged(layout));
        let (stream, coding) = match &self.source {
            Source::Native(native) => return Ok(as_tagged(native.samples(frame))),
            Source::Encapsulated(fragments, coding) => (fragments.stream(frame), *coding),
        };
        let hint = if layout.is_ybr() {
            Hint::Ybr
        } else {
            Hint::Rgb
        };
        let decoded = match coding {
            Coding::Uncompressed => {
                return Ok(as_tagged(Native::of_fragment(layout, &stream)?.samples(0)));
            }
            Coding::RunLengths => {
                let samples = run_lengths(layout, &stream);
                return samples
                    .map(as_tagged)
                    .ok_or(Error::damaged("its run lengths do not add up"));
            }
            Coding::Jpeg2000 => codec::jpeg_2000::decode(&stream, layout.size, hint)?,
            Coding::LosslessJpeg | Coding::OtherJpeg => {
                codec::jpeg::decode(&stream, layout.size, hint)?
            }
        };
        from_frame(layout, &decoded, coding)
    }
}

/// Nothing, if the pixels are native.
fn coding(syntax: &str) -> Result<Option<Coding>, Error> {
    Ok(Some(match syntax.strip_prefix(IMPLICIT) {
        Some("" | ".1" | ".1.99" | ".2") => return Ok(None),
        Some(".1.98") => Coding::Uncompressed,
        Some(".5") => Coding::RunLengths,
        Some(".4.57" | ".4.70") => Coding::LosslessJpeg,
        Some(".4.50" | ".4.51" | ".4.52" | ".4.53" | ".4.55" | ".4.80" | ".4.81") => {
            Coding::OtherJpeg
        }
        Some(".4.90" | ".4.91" | ".4.201" | ".4.202" | ".4.203") => Coding::Jpeg2000,
        _ => {
            return Err(Error::unsupported(format!(
                "DICOM Transfer Syntax {syntax:?}"
            )));
        }
    }))
}

/// Annex G: one PackBits segment for each byte of each channel, the high byte first.
fn run_lengths(layout: &Layout, stream: &[u8]) -> Option<Samples> {
    let (header, _) = stream.get(..RUN_LENGTH_HEADER_BYTES)?.as_chunks();
    let field = |index: usize| Some(u32::from_le_bytes(*header.get(index)?) as usize);
    let bytes = layout.allocated as usize / 8;
    let count = field(0).filter(|&count| count > 0 && count == layout.size.channels * bytes)?;
    let segment = |index: usize| {
        let end = if index == count {
            stream.len()
        } else {
            field(index + 1)?
        };
        codec::unpack_bits(stream.get(field(index)?..end)?, layout.size.area())
    };
    let segments = (1..=count).map(segment).collect::<Option<Vec<_>>>()?;
    let samples = layout.gather(layout.number, |pixel, channel| {
        let of_channel = segments[channel * bytes..][..bytes].iter();
        of_channel.fold(0, |raw, segment| (raw << 8) | u64::from(segment[pixel]))
    });
    Some(samples)
}

fn from_frame(layout: &Layout, frame: &Frame, coding: Coding) -> Result<(Samples, Stored), Error> {
    if layout.low_bits > 0 && frame.precision < layout.low_bits + layout.number.bits() {
        return Err(Error::damaged(
            "its High Bit is beyond its compressed samples",
        ));
    }
    if frame.is_ybr && matches!(layout.photometric, "YBR_RCT" | "YBR_ICT") {
        return Err(layout.unsupported_colours());
    }
    let mut stored = Stored::as_tagged(layout);
    stored.is_ybr = frame.is_ybr;
    let tagged = layout.number.bits();
    // The stream's range counts where the tags give none, or were not updated by a converter to 8 bits.
    let stream_decides = matches!(stored.span, Span::Unstated) || frame.precision <= 8;
    match layout.number {
        Number::Signed(_) if frame.precision < tagged => {
            stored.number = Number::Signed(frame.precision);
            if stream_decides {
                stored.span = Span::Stated(Scale::of(stored.number));
            }
        }
        Number::Unsigned(_)
            if f64::from(frame.largest) < layout.number.highest() && stream_decides =>
        {
            stored.span = Span::Stated(Scale::up_to(frame.largest.into()));
        }
        // The bits above hold an overshoot, not an overlay, and dropping them would turn white to black.
        Number::Unsigned(_)
            if frame.precision > tagged + layout.low_bits && coding != Coding::LosslessJpeg =>
        {
            stored.number = Number::Unsigned(frame.precision);
            stored.span = Span::Claimed(Scale::of(layout.number), BITS_STORED);
        }
        _ => {}
    }
    let count = layout.size.samples();
    let raw = (0..count).map(|index| frame.samples.get(index) as u64 >> layout.low_bits);
    let mut samples = Samples::zeroed(stored.number, count);
    samples.fill(0, stored.number, raw);
    Ok((samples, stored))
}

impl Stored {
    /// Sixteen bits stored in sixteen declare nothing, and nor do 32 in 32. Chroma, though, is a
    /// fraction of the whole range.
    fn as_tagged(layout: &Layout) -> Self {
        let number = layout.number;
        let fills_word = number.bits() == layout.allocated && layout.allocated >= 16;
        Self {
            number,
            span: if fills_word && !layout.is_ybr() {
                Span::Unstated
            } else {
                Span::Stated(Scale::of(number))
            },
            is_ybr: layout.is_ybr(),
        }
    }
}
