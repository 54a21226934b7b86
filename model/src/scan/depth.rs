//! Deep pixels, in a file that does not say which of their values to show.

use std::ops::RangeInclusive;

/// `samples` of a type whose range is `declared`, in 8 bits.
pub(super) fn levels(
    samples: impl Iterator<Item = i32> + Clone,
    declared: RangeInclusive<i32>,
) -> Vec<u8> {
    let scale = full_scale(samples.clone(), declared);
    samples.map(|sample| level(sample, &scale)).collect()
}

/// The values that span black to white, for `samples` of a type whose range is `declared`.
///
/// Detectors of 8 to 14 bits are often stored unscaled in 16, which would show as a black image.
pub(super) fn full_scale(
    samples: impl Iterator<Item = i32> + Clone,
    declared: RangeInclusive<i32>,
) -> RangeInclusive<i32> {
    let (floor, ceiling) = (*declared.start(), *declared.end());
    let low = samples.clone().min().unwrap_or(floor);
    let high = samples.clone().max().unwrap_or(ceiling);
    let widened_from_eight = |step| samples.clone().all(|sample| (sample - floor) % step == 0);
    if ceiling - floor < 1 << 12 || widened_from_eight(256) || widened_from_eight(257) {
        return declared;
    }
    if low < 0 {
        return if low.abs().max(high) < 1 << 12 {
            low..=high
        } else {
            declared
        };
    }
    let tops = [8, 10, 12, 14].map(|bits| (1 << bits) - 1);
    0..=tops
        .into_iter()
        .find(|&top| high <= top)
        .unwrap_or(ceiling)
        .min(ceiling)
}

/// Which of 256 equal parts of `scale` holds `sample`. It undoes both ways of widening 8 bits.
pub(super) fn level(sample: i32, scale: &RangeInclusive<i32>) -> u8 {
    ((sample - scale.start()) * 256 / (scale.end() - scale.start() + 1)).clamp(0, 255) as u8
}
