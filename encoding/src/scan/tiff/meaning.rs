//! The tags that say what a TIFF's samples mean.

use image::metadata::Orientation;

use super::chunks::Layout;
use super::directory::{Directory, Values};
use super::tag;
use crate::scan::Error;
use crate::scan::colour::Ybr;
use crate::scan::decoded::{Colour, Declared, Span};
use crate::scan::display::{Scale, Table};
use crate::scan::orientation::orientation;
use crate::scan::samples::{Extra, Number};

/// Values of PhotometricInterpretation.
const WHITE_IS_ZERO: u32 = 0;
const BLACK_IS_ZERO: u32 = 1;
const RGB: u32 = 2;
const PALETTE: u32 = 3;
const INKS: u32 = 5;
pub const YCBCR: u32 = 6;

/// Values of ExtraSamples.
const ASSOCIATED_ALPHA: u32 = 1;
const UNASSOCIATED_ALPHA: u32 = 2;

pub fn declared(directory: &Directory, layout: &Layout) -> Result<Declared, Error> {
    for tag in [tag::GRAY_RESPONSE_CURVE, tag::DECODE] {
        if directory.has(tag) {
            return Err(tag.unsupported("to remap its samples"));
        }
    }
    if let Some(indexed @ 1..) = directory.whole(tag::INDEXED)? {
        return Err(tag::INDEXED.unsupported(indexed));
    }
    let mut declared = Declared::plain(layout.number, colour(directory, layout)?);
    if let Colour::Ybr(_) | Colour::Cmyk = declared.colour {
        // Chroma and ink are fractions of the whole range.
        let Number::Unsigned(_) = layout.number else {
            return Err(tag::SAMPLE_FORMAT.unsupported("other than unsigned, for chroma or inks"));
        };
        declared.span = Span::Stated(Scale::of(layout.number));
    } else if let Some(span) = span(directory, layout.number)? {
        declared.span = span;
    }
    declared.inverted = layout.photometric == WHITE_IS_ZERO;
    declared.orientation = match directory.whole(tag::ORIENTATION)? {
        // Writers give zero for none.
        None | Some(0) => orientation(None, directory.bytes(tag::XMP)?),
        Some(code) => u8::try_from(code)
            .ok()
            .and_then(Orientation::from_exif)
            .ok_or(tag::ORIENTATION.invalid())?,
    };
    Ok(declared)
}

/// What follows a pixel's colours.
pub fn extra(directory: &Directory, layout: &Layout, declared: &Declared) -> Result<Extra, Error> {
    let opaque = match layout.number {
        Number::Float(_) => 1.0,
        number => number.highest(),
    };
    let extra = match directory.whole(tag::EXTRA_SAMPLES)? {
        Some(ASSOCIATED_ALPHA) if !matches!(declared.colour, Colour::Palette(_)) => {
            Extra::Premultiplied(opaque)
        }
        None | Some(ASSOCIATED_ALPHA | UNASSOCIATED_ALPHA) => Extra::Alpha,
        Some(_) => Extra::Other,
    };
    // Bands of equal standing are stored as grey with extras. Showing the first would be a guess.
    let has_bands = matches!(declared.colour, Colour::Grey)
        && (layout.channels > 2 || (layout.channels == 2 && extra == Extra::Other));
    if has_bands || layout.channels < declared.colour.channels() {
        return Err(tag::SAMPLES_PER_PIXEL.unsupported(layout.channels));
    }
    Ok(extra)
}

fn colour(directory: &Directory, layout: &Layout) -> Result<Colour, Error> {
    Ok(match layout.photometric {
        WHITE_IS_ZERO | BLACK_IS_ZERO => Colour::Grey,
        RGB => Colour::Rgb,
        PALETTE => palette(directory, layout.number)?,
        INKS => inks(directory, layout.number)?,
        YCBCR if layout.decodes_to_rgb() => Colour::Rgb,
        YCBCR if layout.number == Number::Unsigned(8) => Colour::Ybr(ybr(directory)?),
        other => return Err(tag::PHOTOMETRIC.unsupported(other)),
    })
}

/// The range of deep samples. For 8 bits or fewer these tags are mere statistics.
fn span(directory: &Directory, number: Number) -> Result<Option<Span>, Error> {
    if number.bits() <= 8 {
        return Ok(None);
    }
    let tag = match number {
        Number::Unsigned(_) if directory.has(tag::MAX_SAMPLE_VALUE) => tag::MAX_SAMPLE_VALUE,
        _ => tag::S_MAX_SAMPLE_VALUE,
    };
    let Some(white) = directory
        .values(tag)?
        .and_then(|values| values.iter().reduce(f64::max))
    else {
        return Ok(None);
    };
    let lowest = directory.values(tag::S_MIN_SAMPLE_VALUE)?;
    let black = match (
        number,
        lowest.and_then(|values| values.iter().reduce(f64::min)),
    ) {
        (Number::Unsigned(_), _) => 0.0,
        (_, Some(black)) => black,
        (_, None) => return Ok(None),
    };
    // The limits of the type itself are the defaults, and say nothing.
    let narrower = black < white && white < number.highest().min(f32::MAX.into());
    Ok(narrower.then_some(Span::Claimed(Scale { black, white }, tag.1)))
}

fn palette(directory: &Directory, number: Number) -> Result<Colour, Error> {
    let Number::Unsigned(bits @ ..=16) = number else {
        return Err(tag::COLOR_MAP.unsupported("for samples of this type"));
    };
    let count = 1 << bits;
    let map = directory
        .values(tag::COLOR_MAP)?
        .ok_or(tag::COLOR_MAP.invalid())?;
    let entries: Vec<u16> = map
        .iter()
        .take(3 * count + 1)
        .map(|entry| entry as u16)
        .collect();
    if entries.len() != 3 * count {
        return Err(tag::COLOR_MAP.invalid());
    }
    // Old writers stored 8-bit entries, which libtiff recognises in the same way.
    let bits = if entries.iter().all(|&entry| entry < 256) {
        8
    } else {
        16
    };
    let table = |colour: usize| {
        Table::new(
            0.0,
            entries[colour * count..][..count].to_vec(),
            bits,
            tag::COLOR_MAP.1,
        )
    };
    Ok(Colour::Palette(Box::new([table(0)?, table(1)?, table(2)?])))
}

fn inks(directory: &Directory, number: Number) -> Result<Colour, Error> {
    if let Some(set) = directory.whole(tag::INK_SET)?.filter(|&set| set != 1) {
        return Err(tag::INK_SET.unsupported(set));
    }
    let is_partial = |dots: Values| {
        dots.iter()
            .zip([0.0, number.highest()].into_iter().cycle())
            .any(|(dot, full)| dot != full)
    };
    if directory.values(tag::DOT_RANGE)?.is_some_and(is_partial) {
        return Err(tag::DOT_RANGE.unsupported("other than the whole range"));
    }
    Ok(Colour::Cmyk)
}

fn ybr(directory: &Directory) -> Result<Ybr, Error> {
    let mut ybr = Ybr::FULL;
    if let Some(weights) = directory.array(tag::YCBCR_COEFFICIENTS)? {
        if weights.iter().any(|&weight| weight <= 0.0) {
            return Err(tag::YCBCR_COEFFICIENTS.invalid());
        }
        ybr.weights = weights;
    }
    if let Some(codes) = directory.array::<6>(tag::REFERENCE_BLACK_WHITE)? {
        ybr.references = [0, 2, 4].map(|start| [codes[start], codes[start + 1]]);
        if ybr.references.iter().any(|[none, most]| none >= most) {
            return Err(tag::REFERENCE_BLACK_WHITE.invalid());
        }
    }
    Ok(ybr)
}
