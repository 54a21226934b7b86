//! Antialiased scaling that matches PIL to the bit: an axis at a time, with 22-bit weights.
//!
//! The resizing crates round differently, and a model should see what it was trained on.

use std::ops::Range;

use crate::Filter;

const WEIGHT_BITS: u32 = 22;
/// Added before the weights' fraction is dropped, to round to the nearest level.
const HALF_LEVEL: i32 = 1 << (WEIGHT_BITS - 1);

/// The taps of each output position along one axis.
pub(super) struct Kernel {
    taps: Vec<Taps>,
    /// The samples by which scaling shortens the axis.
    shrinkage: usize,
}

#[derive(Default)]
struct Taps {
    first: usize,
    weights: Vec<i32>,
}

impl Kernel {
    /// Scales an axis of `from` samples to `to`, and keeps the given `positions`; `None` is black.
    pub(super) fn new(
        filter: Filter,
        from: usize,
        to: usize,
        positions: impl Iterator<Item = Option<usize>>,
    ) -> Self {
        let (radius, curve): (f64, fn(f64) -> f64) = match filter {
            Filter::Bilinear => (1.0, triangle),
            Filter::Bicubic => (2.0, catmull_rom),
        };
        let step = from as f64 / to as f64;
        let stretch = step.max(1.0);
        let taps = |position: usize| {
            let centre = (position as f64 + 0.5) * step;
            let first = (centre - radius * stretch + 0.5) as usize;
            let end = ((centre + radius * stretch + 0.5) as usize).min(from);
            let height =
                |source: usize| curve(((source as f64 - centre + 0.5) * stretch.recip()).abs());
            let total: f64 = (first..end).map(height).sum();
            let weights = (first..end)
                .map(|source| (height(source) / total * f64::from(1 << WEIGHT_BITS)).round() as i32)
                .collect();
            Taps { first, weights }
        };
        Self {
            taps: positions
                .map(|position| position.map(taps).unwrap_or_default())
                .collect(),
            shrinkage: from.saturating_sub(to),
        }
    }

    /// The samples that any tap reads.
    fn reach(&self) -> Range<usize> {
        let used = || self.taps.iter().filter(|taps| !taps.weights.is_empty());
        let start = used().map(|taps| taps.first).min();
        let end = used().map(|taps| taps.first + taps.weights.len()).max();
        start.unwrap_or(0)..end.unwrap_or(0)
    }

    fn scale_rows(&self, plane: &[u8], width: usize) -> Vec<u8> {
        plane
            .chunks_exact(width)
            .flat_map(|row| {
                self.taps
                    .iter()
                    .map(|taps| taps.apply(row[taps.first..].iter()))
            })
            .collect()
    }

    /// `plane` starts at row `top`.
    fn scale_columns(&self, plane: &[u8], width: usize, top: usize) -> Vec<u8> {
        let row = |taps: &Taps| {
            let rows = &plane[taps.first.saturating_sub(top) * width..];
            (0..width)
                .map(|column| taps.apply(rows.iter().skip(column).step_by(width)))
                .collect::<Vec<_>>()
        };
        self.taps.iter().flat_map(row).collect()
    }
}

/// Scales one plane whose rows are `width` long.
pub(super) fn resample(plane: &[u8], width: usize, across: &Kernel, down: &Kernel) -> Vec<u8> {
    let rows = down.reach();
    let plane = &plane[rows.start * width..rows.end * width];
    // Each pass rounds, so the order shows in the result. This is the choice of Pillow 13.
    if down.shrinkage > 2 * across.shrinkage {
        across.scale_rows(&down.scale_columns(plane, width, rows.start), width)
    } else {
        down.scale_columns(
            &across.scale_rows(plane, width),
            across.taps.len(),
            rows.start,
        )
    }
}

impl Taps {
    fn apply<'a>(&self, samples: impl Iterator<Item = &'a u8>) -> u8 {
        // The magnitudes of the weights sum to less than 2, so the total fits in 31 bits.
        const { assert!(((2 * 255_i64) << WEIGHT_BITS) + HALF_LEVEL as i64 <= i32::MAX as i64) };
        let total: i32 = self
            .weights
            .iter()
            .zip(samples)
            .map(|(weight, &sample)| weight * i32::from(sample))
            .sum();
        let level = (total + HALF_LEVEL) >> WEIGHT_BITS;
        level.clamp(0, 255) as u8
    }
}

fn triangle(distance: f64) -> f64 {
    (1.0 - distance).max(0.0)
}

fn catmull_rom(distance: f64) -> f64 {
    match distance {
        ..1.0 => (1.5 * distance - 2.5) * distance * distance + 1.0,
        ..2.0 => (((distance - 5.0) * distance + 8.0) * distance - 4.0) * -0.5,
        _ => 0.0,
    }
}
