//! The window, depth or stretch of a model's owner, in place of a deep file's own display.
//!
//! Nothing here can fail, since the server chooses the parameters.

use super::{Curve, Pace, Picture, Scale, View, Window, depth, is_flat, shade};
use crate::scan::Misfit;
use crate::scan::decoded::Decoded;
use crate::scan::samples::Number;
use crate::{Depth, Display, Stretch};

pub struct Override<'a> {
    decoded: &'a Decoded,
    views: Vec<View>,
    /// If there is one, the views are of stored values, and not of the modality's units.
    depth: Option<Depth>,
}

impl<'a> Override<'a> {
    /// Nothing, if the owner leaves the display to each file.
    pub fn new(decoded: &'a Decoded, display: &Display) -> Option<Self> {
        let (views, depth) = match display {
            Display::Own => return None,
            Display::Windows(windows) => {
                let view = |window: &crate::Window| linear(window.centre, window.width);
                (windows.iter().map(view).collect(), None)
            }
            Display::Depth(depth) => (vec![View::Scale(scale(*depth))], Some(*depth)),
            Display::Stretch(stretch) => (vec![stretched(decoded, *stretch)], None),
        };
        Some(Self {
            decoded,
            views,
            depth,
        })
    }

    pub fn picture_count(&self) -> usize {
        self.views.len()
    }

    /// The upright picture in each window, and whether it is flat.
    pub fn pictures(&self) -> impl Iterator<Item = (Picture, bool)> {
        self.views.iter().map(|view| {
            let picture = Picture::new(self.decoded, self.levels(view));
            let is_flat = is_flat(&picture, self.decoded, Pace::Even);
            (picture.turned(self.decoded.declared.orientation), is_flat)
        })
    }

    pub fn misfit(&self) -> Option<Misfit> {
        self.depth
            .filter(|&depth| depth::overflows(self.decoded, scale(depth)))
            .map(Misfit::BeyondDepth)
    }

    fn levels(&self, view: &View) -> Vec<u8> {
        let declared = &self.decoded.declared;
        // A Hounsfield number is the same tissue, whichever way a file would have it shown.
        let inverted = declared.inverted && !declared.hounsfield;
        if self.depth.is_some() {
            let inverted = inverted != declared.modality.descends();
            return shade(self.decoded, inverted, |value| view.level(value));
        }
        shade(self.decoded, inverted, |value| {
            view.level(declared.modality.measure(value))
        })
    }
}

fn linear(centre: f64, width: f64) -> View {
    View::Window(Window {
        centre,
        width,
        curve: Curve::LinearExact,
    })
}

fn scale(depth: Depth) -> Scale {
    Scale::of(Number::Unsigned(depth.bits()))
}

fn stretched(decoded: &Decoded, stretch: Stretch) -> View {
    let declared = &decoded.declared;
    let mut stored: Vec<f32> = (0..decoded.samples.len())
        .map(|index| decoded.samples.get(index))
        .filter(|&value| value.is_finite() && !declared.is_padding(value))
        .map(|value| value as f32)
        .collect();
    let measure = |&value: &f32| declared.modality.measure(value.into());
    let black = percentile(&mut stored, stretch.low, measure);
    let white = percentile(&mut stored, stretch.high, measure);
    match black.zip(white) {
        Some((black, white)) if black < white => linear(black.midpoint(white), white - black),
        // There is nothing to stretch, and an endless window shows that as one level.
        _ => linear(0.0, f64::INFINITY),
    }
}

/// Interpolates between the two nearest ranks, which is numpy's default.
fn percentile(values: &mut [f32], percent: f64, measure: impl Fn(&f32) -> f64) -> Option<f64> {
    let last = values.len().checked_sub(1)?;
    let rank = percent / 100.0 * last as f64;
    let (_, lower, larger) = values
        .select_nth_unstable_by((rank as usize).min(last), |first, second| {
            measure(first).total_cmp(&measure(second))
        });
    let lower = measure(lower);
    let upper = larger.iter().map(measure).reduce(f64::min).unwrap_or(lower);
    Some(lower + (upper - lower) * rank.fract())
}
