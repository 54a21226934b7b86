//! Made-up samples, for a calibration set that says too little about ranges and margins.

use onn_encoding::row::{Entry, Kind};
use onn_model::{Row, Shape};
use rand::prelude::*;

use crate::table::row_size;

/// Images whose pixels all lie within so many levels leave most of a model's range untried.
const DIM_LEVELS: u8 = 64;
/// In noise, neighbouring pixels differ as much as distant ones. In pictures, by less than this part.
const NOISE_ROUGHNESS: f64 = 0.9;

/// The most columns of a made-up row that are changed.
const CHANGED_COLUMNS: usize = 3;

/// One of `samples`, each of which ends in a `row`, with any valid values in a few columns. Clients
/// may send such rows, so the ranges must hold them.
pub fn outlier(samples: &[Vec<u8>], row: &Row, rng: &mut impl Rng) -> Vec<u8> {
    let sample = &samples[rng.random_range(0..samples.len())];
    let size = row_size(&row.layout());
    let (image, values) = sample.split_at(sample.len() - size);
    let mut entries = row.decode(&Vec::from_iter(values.iter().copied().map(u16::from)));
    for _ in 0..rng.random_range(1..=CHANGED_COLUMNS) {
        let column = rng.random_range(0..entries.len());
        entries[column] = match &row.columns[column].kind {
            Kind::Bounded {
                is_optional: true, ..
            } if rng.random_ratio(1, 4) => Entry::Missing,
            Kind::Bounded { low, high, .. } => Entry::Number(rng.random_range(*low..=*high)),
            Kind::Category(names) => Entry::Category(rng.random_range(0..names.len())),
            Kind::Exact { .. } => unreachable!("a network's numbers are bounded"),
        };
    }
    let values = row.encode(&entries).into_iter().map(|value| value as u8);
    image.iter().copied().chain(values).collect()
}

/// Whether `images` are noise or nearly flat, and so drive a model less far than pictures do.
pub fn lack_structure(images: &[Vec<u8>], shape: Shape) -> bool {
    let pixels = || images.iter().flatten().copied();
    let difference = |distance: usize| {
        let planes = images.iter().flat_map(|image| image.chunks(shape.area()));
        let pairs = planes.flat_map(|plane| plane.iter().zip(plane.iter().cycle().skip(distance)));
        pairs.map(|(&a, &b)| u64::from(a.abs_diff(b))).sum::<u64>() as f64
    };
    let levels = pixels().max().unwrap_or(0) - pixels().min().unwrap_or(0);
    // About half the height down, and a third of the width across.
    let distant = shape.area() / 2 + shape.width / 3;
    levels < DIM_LEVELS || difference(1) >= NOISE_ROUGHNESS * difference(distant)
}

/// Rectangles of all sizes on a plain ground: edges and even areas, in greys or in colours.
pub fn drawing(shape: Shape, rng: &mut impl Rng) -> Vec<u8> {
    let mut image = vec![0; shape.size()];
    let is_grey = rng.random();
    for index in 0..rng.random_range(4..40) {
        let mut span = |extent: usize| {
            let length = match index {
                0 => extent,
                _ => (extent as f32).powf(rng.random_range(0.2..0.95)) as usize,
            };
            let start = rng.random_range(0..=extent - length);
            start..start + length
        };
        let rows = span(shape.height);
        let columns = span(shape.width);
        // A sixth of the levels are black, and a sixth white.
        let mut level = || rng.random_range(-64..320).clamp(0, 255) as u8;
        let grey = level();
        for plane in image.chunks_mut(shape.area()) {
            let level = if is_grey { grey } else { level() };
            for row in rows.clone() {
                plane[row * shape.width..][columns.clone()].fill(level);
            }
        }
    }
    image
}

/// The faint image with this `number`: one of `images` at a third to a twenty-seventh of its brightness.
pub fn dimmed(images: &[Vec<u8>], number: usize) -> Vec<u8> {
    let divisor = [27, 9, 3][number % 3];
    let image = &images[number % images.len()];
    image.iter().map(|pixel| pixel / divisor).collect()
}

/// Two of `images`, one of them moved a little, blended and with another contrast.
pub fn blend(images: &[Vec<u8>], shape: Shape, rng: &mut impl Rng) -> Vec<u8> {
    let moved = &images[rng.random_range(0..images.len())];
    let still = &images[rng.random_range(0..images.len())];
    let [rows, columns] = [shape.height, shape.width].map(|extent| {
        let shift = rng.random_range(0..=extent / 4);
        move |at: usize| (at + shift).saturating_sub(extent / 8).min(extent - 1)
    });
    let share = rng.random_range(0.0..0.5f32);
    let gain = rng.random_range(0.8..1.4);
    (0..shape.size())
        .map(|at| {
            let plane = at - at % shape.area();
            let place = at % shape.area();
            let from =
                plane + rows(place / shape.width) * shape.width + columns(place % shape.width);
            let blended = (1.0 - share) * f32::from(moved[from]) + share * f32::from(still[at]);
            (gain * blended) as u8
        })
        .collect()
}
