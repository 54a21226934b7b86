//! Which stored values span black to white, in a file that has no window.
//!
//! Detectors of 8 to 14 bits are often stored unscaled in 16, which would show as a black image, so
//! a depth that nobody states is inferred. Every question on the way is a count of pixels. Up to a
//! thousandth means no, over a hundredth means yes, and anything between refuses the scan. Changing
//! a thousandth of the pixels cannot take a count across that gap, so it never changes the scale.

use super::{Pace, STRAY_ONE_IN, Scale};
use crate::Depth;
use crate::scan::decoded::{Decoded, Span};
use crate::scan::samples::Number;
use crate::scan::{Error, Inferred};

/// More than one pixel in this many are part of the picture.
const MANY_ONE_IN: usize = 100;
/// More than one pixel in this many above a stated range disprove it. A burnt-in label has fewer.
const DISPROOF_ONE_IN: usize = 10;
/// Noise and lossy compression reach below black by a few counts, or a little of a narrow scale.
const UNDERSHOOT: f64 = 64.0;
const UNDERSHOOT_OF_SCALE: f64 = 1.0 / 8.0;

type Found = Result<(Scale, Option<Inferred>), Error>;

/// How many pixels have some property.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Share {
    Stray,
    Unclear,
    Many,
}

pub(super) fn scale(image: &Decoded, depth: Option<Depth>) -> Found {
    match (&image.declared.span, depth) {
        (&Span::Stated(scale), _) => Ok((scale, None)),
        (&Span::Claimed(scale, name), _) => Ok((checked(image, scale, name)?, None)),
        (&Span::Significant(bits), None) => significant(image, bits),
        (&Span::Significant(bits), Some(depth)) => {
            significant(image, bits).or_else(|_| given(image, depth))
        }
        (Span::Unstated, Some(depth)) => given(image, depth),
        (Span::Unstated, None) => infer(image).map(inferred),
    }
}

/// Whether the file leaves its display to the lab's depth.
pub fn takes_depth(image: &Decoded) -> bool {
    image.declared.view.is_none()
        && match image.declared.span {
            Span::Stated(_) | Span::Claimed(..) => false,
            Span::Significant(bits) => significant(image, bits).is_err(),
            Span::Unstated => true,
        }
}

/// Whether so many pixels lie above or below `scale` that it cannot be the frame's.
pub(super) fn overflows(image: &Decoded, scale: Scale) -> bool {
    disproves(image, Pace::Even, |value| is_outside(value, scale))
}

/// The lab's depth, which leaves open only where zero lies in signed data.
fn given(image: &Decoded, depth: Depth) -> Found {
    let number = image.declared.number;
    let bits = depth.bits().min(number.bits());
    let unsigned = Scale::of(Number::Unsigned(bits));
    let reaches_below = |scale| match share(image, |value| {
        is_below(value, scale) && value != number.lowest()
    }) {
        Share::Stray => Ok(false),
        Share::Unclear => Err(Error::UnclearSign),
        Share::Many => Ok(true),
    };
    let (scale, inferred) = if unsigned.white > number.highest() {
        (Scale::of(number), None)
    } else if !reaches_below(unsigned)? {
        (unsigned, None)
    } else if bits == 12 && !reaches_below(Scale::HOUNSFIELD)? {
        inferred(Scale::HOUNSFIELD)
    } else {
        inferred(Scale::of(Number::Signed(bits)))
    };
    Ok((checked(image, scale, "--depth")?, inferred))
}

/// PNG has writers scale significant bits up to the full range, but some leave them as they were.
fn significant(image: &Decoded, bits: u32) -> Found {
    let full = Scale::of(image.declared.number);
    let narrow = Scale::of(Number::Unsigned(bits));
    let step = (full.white + 1.0) / (narrow.white + 1.0);
    let stretched = |value: f64| (value / step).floor() * full.white / narrow.white;
    let unscaled = share(image, |value| value % step != 0.0).min(share(image, |value| {
        (value - stretched(value)).abs() >= 1.0
    }));
    if unscaled == Share::Stray || !holds(image, narrow)? {
        Ok((full, None))
    } else if unscaled == Share::Many {
        Ok(inferred(narrow))
    } else {
        Err(Error::UnclearDepth)
    }
}

fn infer(image: &Decoded) -> Result<Scale, Error> {
    let number = image.declared.number;
    if let Number::Float(_) = number {
        let unit = Scale::up_to(1.0);
        if holds(image, unit)? {
            return Ok(unit);
        }
        // Fractions could be in any unit.
        if share(image, |value| value.fract() != 0.0) != Share::Stray {
            return Err(Error::UnclearDepth);
        }
    }
    if number.bits() != 16 {
        return narrowest(image);
    }
    // A dark 8-bit image that was widened, by a shift or by repeating its byte, must stay dark.
    let off_grid = |step: f64| share(image, |value| (value - number.lowest()) % step != 0.0);
    let full = Scale::of(number);
    match off_grid(256.0).min(off_grid(257.0)) {
        Share::Stray => Ok(full),
        Share::Unclear if narrowest(image)? == full => Ok(full),
        Share::Unclear => Err(Error::UnclearDepth),
        Share::Many => narrowest(image),
    }
}

fn narrowest(image: &Decoded) -> Result<Scale, Error> {
    for step in steps(image) {
        if holds(image, step)? {
            return Ok(step);
        }
    }
    Err(Error::UnclearDepth)
}

/// The scales that may be inferred, narrowest first. Signed ones lie around the rescale's zero,
/// and may have an odd number of bits, since a sign is often added to a detector's own.
fn steps(image: &Decoded) -> Vec<Scale> {
    let number = image.declared.number;
    let zero = image.declared.modality.zero();
    let around_zero = |scale: Scale| Scale {
        black: scale.black + zero,
        white: scale.white + zero,
    };
    let mut steps = Vec::new();
    for bits in 8..number.bits().min(33) {
        if bits % 2 == 0 {
            steps.push(Scale::of(Number::Unsigned(bits)));
        }
        if bits == 12 {
            steps.push(around_zero(Scale::HOUNSFIELD));
        }
        steps.push(around_zero(Scale::of(Number::Signed(bits))));
    }
    steps.retain(|step| number.lowest() <= step.black && step.white <= number.highest());
    if let Number::Unsigned(..=32) | Number::Signed(..=32) = number {
        steps.extend([Scale::up_to(number.highest()), Scale::of(number)]);
    }
    steps
}

/// Whether all but stray pixels are within `scale`.
fn holds(image: &Decoded, scale: Scale) -> Result<bool, Error> {
    let number = image.declared.number;
    let outside = |value| is_outside(value, scale);
    // A label or a mask is drawn at the very end of the type, whatever the detector's depth.
    let at_end = |value| value == number.lowest() || value == number.highest();
    if share(image, outside) == Share::Stray {
        Ok(true)
    } else if share(image, |value| outside(value) && !at_end(value)) == Share::Many {
        Ok(false)
    } else {
        Err(Error::UnclearDepth)
    }
}

fn checked(image: &Decoded, scale: Scale, name: &'static str) -> Result<Scale, Error> {
    if disproves(image, Pace::Quick, |value| value > scale.white) {
        return Err(Error::BeyondRange(name));
    }
    Ok(scale)
}

fn disproves(image: &Decoded, pace: Pace, property: impl Fn(f64) -> bool) -> bool {
    pace.finds_more_than(image.area() / DISPROOF_ONE_IN, having(image, property))
}

fn is_outside(value: f64, scale: Scale) -> bool {
    (value > scale.white) | is_below(value, scale)
}

fn is_below(value: f64, scale: Scale) -> bool {
    value < scale.black - UNDERSHOOT.min(scale.width() * UNDERSHOOT_OF_SCALE)
}

fn share(image: &Decoded, property: impl Fn(f64) -> bool) -> Share {
    let stray = image.area().div_ceil(STRAY_ONE_IN);
    let unclear = (image.area() / MANY_ONE_IN).max(2 * stray);
    let found = having(image, property).filter(|&has| has);
    match found.take(unclear + 1).count() {
        count if count <= stray => Share::Stray,
        count if count <= unclear => Share::Unclear,
        _ => Share::Many,
    }
}

/// Whether each pixel has a sample with `property`. Padding never counts.
fn having(image: &Decoded, property: impl Fn(f64) -> bool) -> impl Iterator<Item = bool> {
    let channels = image.declared.colour.channels();
    let highest = image.declared.number.highest();
    let counts = move |index| {
        // The largest 32-bit numbers were rounded up when they were stored.
        let value = image.samples.get(index);
        property(value.min(highest)) & !image.declared.is_padding(value)
    };
    (0..image.area()).map(move |pixel| {
        let samples = pixel * channels..(pixel + 1) * channels;
        samples.fold(false, |has, index| has | counts(index))
    })
}

fn inferred(scale: Scale) -> (Scale, Option<Inferred>) {
    let inferred = match (scale.black as i64, scale.white as i64) {
        (0, white @ 255..) => Inferred::Bits(white.ilog2() + 1),
        (black, white) => Inferred::Range(black, white),
    };
    (scale, Some(inferred))
}
