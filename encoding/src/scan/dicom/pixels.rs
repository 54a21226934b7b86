//! The pixel data of each transfer syntax (PS3.5 section 8 and annex A).

use super::layout::Layout;
use crate::scan::Error;
use crate::scan::codec::{self, Frame, Hint};
use crate::scan::decoded::Span;
use crate::scan::display::Scale;
use crate::scan::samples::{Number, Samples, integer};

/// The other standard syntaxes extend this one's name.
pub const IMPLICIT: &str = "1.2.840.10008.1.2";
pub const DEFLATED: &str = "1.2.840.10008.1.2.1.99";
pub const BIG_ENDIAN: &str = "1.2.840.10008.1.2.2";

/// What the samples turned out to be. A compressed stream has a say in that.
pub struct Stored {
    pub number: Number,
    pub span: Span,
    /// Whether they are luma and chroma rather than red, green and blue.
    pub is_ybr: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Coding {
    Native,
    /// Native bytes, in a fragment.
    Encapsulated,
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

pub fn decode(layout: &Layout, syntax: &str) -> Result<(Samples, Stored), Error> {
    let coding = match syntax.strip_prefix(IMPLICIT) {
        Some("" | ".1" | ".1.99" | ".2") => Coding::Native,
        Some(".1.98") => Coding::Encapsulated,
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
    };
    if layout.data.delimited == (coding == Coding::Native) {
        return Err(Error::damaged(
            "its Pixel Data is not in the form of its Transfer Syntax",
        ));
    }
    // Only JPEG 2000 undoes these two.
    if matches!(layout.photometric, "YBR_RCT" | "YBR_ICT") && coding != Coding::Jpeg2000 {
        return Err(layout.unsupported_colours());
    }
    let hint = if layout.is_ybr() {
        Hint::Ybr
    } else {
        Hint::Rgb
    };
    let frame = match coding {
        Coding::Native => return native(layout),
        Coding::Encapsulated => return uncompressed(layout, &only_frame(layout)?, false),
        Coding::RunLengths => {
            return run_lengths(layout, &only_frame(layout)?)
                .ok_or(Error::damaged("its run lengths do not add up"));
        }
        Coding::Jpeg2000 => codec::jpeg_2000::decode(&only_frame(layout)?, layout.size, hint)?,
        Coding::LosslessJpeg | Coding::OtherJpeg => {
            codec::jpeg::decode(&only_frame(layout)?, layout.size, hint)?
        }
    };
    from_frame(layout, &frame, coding)
}

/// The fragments joined. The first item is a table of where each frame starts.
fn only_frame(layout: &Layout) -> Result<Vec<u8>, Error> {
    let mut items = layout.data.items();
    if items
        .next()
        .transpose()?
        .is_some_and(|offsets| offsets.len() > 4)
    {
        return Err(Error::SeveralFrames);
    }
    let mut stream = Vec::new();
    for fragment in items {
        let fragment = fragment?;
        // Writers leave out both the table and Number of Frames, but each frame opens a stream.
        if !stream.is_empty()
            && matches!(
                fragment,
                [0xFF, 0xD8, 0xFF, ..] | [0xFF, 0x4F, 0xFF, 0x51, ..]
            )
        {
            return Err(Error::SeveralFrames);
        }
        stream.extend(fragment);
    }
    Ok(stream)
}

fn native(layout: &Layout) -> Result<(Samples, Stored), Error> {
    let data = layout.data;
    if layout.allocated <= 8 {
        return uncompressed(layout, &data.bytes(), false);
    }
    // Writers disagree on whether such a sample is swapped whole or a word at a time.
    if layout.allocated > 16 && data.is_big_endian() && data.is_of_type(b"OW") {
        return Err(Error::unsupported(
            "big-endian DICOM with over 16 Bits Allocated",
        ));
    }
    uncompressed(layout, data.value, data.is_big_endian())
}

fn uncompressed(
    layout: &Layout,
    bytes: &[u8],
    big_endian: bool,
) -> Result<(Samples, Stored), Error> {
    let size = layout.size;
    let bits = layout.allocated as usize;
    let present = bytes.len() * 8 / bits;
    // Two pixels are then two lumas and the chroma that they share.
    let shares_chroma =
        layout.photometric == "YBR_FULL_422" && size.channels == 3 && present < size.samples();
    let needed = if shares_chroma {
        size.area().div_ceil(2) * 4
    } else {
        size.samples()
    };
    if present < needed {
        return Err(Error::wrong_size());
    }
    // A value is padded to an even length.
    if present >= 2 * needed && bytes.len() > 2 {
        return Err(Error::SeveralFrames);
    }
    let place = |pixel: usize, channel: usize| match channel {
        0 if shares_chroma => pixel / 2 * 4 + pixel % 2,
        _ if shares_chroma => pixel / 2 * 4 + 1 + channel,
        _ if layout.planar => channel * size.area() + pixel,
        _ => pixel * size.channels + channel,
    };
    let samples = gather(layout, layout.number, |pixel, channel| {
        let index = place(pixel, channel);
        match bits {
            1 => u64::from(bytes[index / 8] >> (index % 8)),
            _ => integer(&bytes[index * bits / 8..][..bits / 8], big_endian),
        }
    });
    Ok((samples, Stored::as_tagged(layout)))
}

/// Annex G: one PackBits segment for each byte of each channel, the high byte first.
fn run_lengths(layout: &Layout, stream: &[u8]) -> Option<(Samples, Stored)> {
    let (header, _) = stream.get(..64)?.as_chunks();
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
    let samples = gather(layout, layout.number, |pixel, channel| {
        let of_channel = segments[channel * bytes..][..bytes].iter();
        of_channel.fold(0, |raw, segment| raw << 8 | u64::from(segment[pixel]))
    });
    Some((samples, Stored::as_tagged(layout)))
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
            stored.span = Span::Claimed(Scale::of(layout.number), "Bits Stored");
        }
        _ => {}
    }
    let samples = gather(layout, stored.number, |pixel, channel| {
        frame.samples[pixel * layout.size.channels + channel].into()
    });
    Ok((samples, stored))
}

/// The values in the `raw` bits of each pixel and channel.
fn gather(layout: &Layout, number: Number, raw: impl Fn(usize, usize) -> u64) -> Samples {
    let size = layout.size;
    let mut samples = Samples::zeroed(number, size.samples());
    for pixel in 0..size.area() {
        for channel in 0..size.channels {
            let value = number.value(raw(pixel, channel) >> layout.low_bits);
            samples.set(pixel * size.channels + channel, value);
        }
    }
    samples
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
