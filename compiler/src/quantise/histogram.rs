//! Where the values of a channel lie, and the range that its grid should cover.

use onn_model::limits;

use crate::float::{Curve, Interval};

pub const BINS: usize = 128;
/// Values that are cut off tend to be the telling ones, and come in patches, so their error counts
/// this many times more than that of rounding.
pub const CUTTING_WEIGHT: f64 = 4.0;

/// How far past the calibration's extremes a range reaches, in usual gaps between the two most
/// extreme images. With an exponential tail, one in `e^this` of the images that pass them passes that too.
const GAPS: f32 = 4.0;

/// Gradients are known for few images, so this share of a histogram's weight ignores them.
const PLAIN_SHARE: f64 = 0.05;

/// The extremes and the first two moments of the values of some images.
#[derive(Clone, Copy)]
pub struct Moments {
    hull: Interval,
    /// The extremes without the most extreme image on each side.
    runners_up: Interval,
    images: usize,
    count: f64,
    sum: f64,
    squares: f64,
}

impl Moments {
    pub const NONE: Self = Self {
        hull: Interval::EMPTY,
        runners_up: Interval::EMPTY,
        images: 0,
        count: 0.0,
        sum: 0.0,
        squares: 0.0,
    };

    /// Takes in one image.
    pub fn add(&mut self, values: &[f32]) {
        let own = Interval::around(values);
        self.runners_up = self.runners_up.join(Interval::new(
            own.low.max(self.hull.low),
            own.high.min(self.hull.high),
        ));
        self.hull = self.hull.join(own);
        self.images += 1;
        self.count += values.len() as f64;
        for value in values.iter().copied().map(f64::from) {
            self.sum += value;
            self.squares += value * value;
        }
    }

    pub fn are_finite(self) -> bool {
        self.squares < 1e60
    }

    fn mean(self) -> f32 {
        (self.sum / self.count) as f32
    }

    /// The gaps behind the lowest and the highest image, as parts of their distance from the mean.
    fn gaps(self) -> [f32; 2] {
        let gap = |extreme: f32, next: f32| {
            if extreme == next {
                0.0
            } else {
                ((extreme - next) / (extreme - self.mean())).abs().min(1.0)
            }
        };
        [
            gap(self.hull.low, self.runners_up.low),
            gap(self.hull.high, self.runners_up.high),
        ]
    }
}

/// For each of a layer's `bands`, what unseen images may give once cut off at its `bounds`.
///
/// One gap says little, so the layer's are averaged. A channel that never woke in calibration still
/// gets room in proportion to how its sum varies.
pub fn reaches(bands: &[Moments], bounds: &[Interval], curve: &Curve) -> Vec<Interval> {
    let usual_gaps = [0, 1]
        .map(|side| bands.iter().map(|band| band.gaps()[side]).sum::<f32>() / bands.len() as f32);
    // An unseen image passes the extremes of about so many bands. In the last layers they are those
    // of its own class, so a wide layer takes more gaps, to keep it as rare that any is cut off.
    let records = bands.len() as f32 / bands[0].images as f32;
    let gaps = GAPS + records.ln().max(0.0);
    let reach = |(band, &bounds): (&Moments, &Interval)| {
        let mean = band.mean();
        let deviation = (band.squares / band.count - (band.sum / band.count).powi(2))
            .max(0.0)
            .sqrt() as f32;
        let side = |side: usize, seen: f32| {
            let distance = (seen - mean).abs().max(3.0 * deviation)
                * (1.1 + (gaps * usual_gaps[side]).max(band.gaps()[side]));
            let further = mean + [-distance, distance][side];
            bounds.clamp(if curve.at(further).is_finite() {
                further
            } else {
                seen
            })
        };
        let least = (2.0 * deviation).max(1e-3 * mean.abs()).max(1e-12);
        Interval::new(side(0, band.hull.low), side(1, band.hull.high)).widened(least, bounds)
    };
    bands.iter().zip(bounds).map(reach).collect()
}

/// Counts of the values within a reach.
#[derive(Clone)]
pub struct Histogram<const N: usize = BINS> {
    pub reach: Interval,
    pub counts: [f64; N],
}

/// For the argument of a table, whose curve may bend in a small part of the reach.
pub type FineHistogram = Histogram<4096>;

impl<const N: usize> Histogram<N> {
    /// It starts with one value at each end, which stands for the images that calibration lacks.
    pub fn new(reach: Interval) -> Self {
        Self {
            reach,
            counts: std::array::from_fn(|bin| f64::from(bin == 0 || bin == N - 1)),
        }
    }

    pub fn add(&mut self, values: &[f32]) {
        self.add_weighted(values.iter().map(|&value| (value, 1.0)));
    }

    pub fn add_weighted(&mut self, values: impl Iterator<Item = (f32, f64)>) {
        let reach = self.reach;
        let scale = N as f32 / self.reach.width();
        for (value, weight) in values.filter(|&(value, _)| reach.surrounds(value)) {
            self.counts[(((value - reach.low) * scale) as usize).min(N - 1)] += weight;
        }
    }

    /// That of the values' magnitudes.
    pub fn folded(&self) -> Self {
        let mut folded = Self::new(Interval::new(0.0, self.reach.high.max(-self.reach.low)));
        let centres = (0..N).map(|bin| self.at(bin as f32 + 0.5).abs());
        folded.add_weighted(centres.zip(self.counts));
        folded
    }

    /// Moves most of its weight to where that of `emphases` lies, which began as it did.
    pub fn emphasise(&mut self, emphases: &Self) {
        let mut weights = emphases.counts;
        let start = Self::new(self.reach).counts;
        (weights.iter_mut().zip(start)).for_each(|(weight, start)| *weight -= start);
        let scale = self.counts.iter().sum::<f64>() / weights.iter().sum::<f64>();
        if scale.is_finite() {
            for ((count, weight), start) in self.counts.iter_mut().zip(weights).zip(start) {
                *count = (PLAIN_SHARE * *count).max(start) + (1.0 - PLAIN_SHARE) * scale * weight;
            }
        }
    }

    /// The value at a position that is counted in bins.
    pub fn at(&self, position: f32) -> f32 {
        if position >= N as f32 {
            self.reach.high
        } else {
            self.reach.low + self.reach.width() * position / N as f32
        }
    }
}

impl Histogram {
    /// The variance that cutting its values off at a `range` is worth.
    pub fn cut_error(&self, range: Interval) -> f64 {
        let squared = |(bin, count): (usize, &f64)| {
            let value = self.at(bin as f32 + 0.5);
            count * f64::from(value - range.clamp(value)).powi(2)
        };
        let total: f64 = self.counts.iter().sum();
        CUTTING_WEIGHT * self.counts.iter().enumerate().map(squared).sum::<f64>() / total
    }

    /// For each number of bits, the range that gives `curve` of the values its least error from
    /// rounding and cutting off together. A side that lies at one of the `bounds` stays there.
    pub fn ranges(&self, bounds: Interval, curve: &Curve) -> Vec<Interval> {
        let halves: Vec<f32> = (0..=2 * BINS)
            .map(|half| self.at(half as f32 / 2.0))
            .collect();
        let results = curve.map(&halves);
        let squared = |bin: usize, from: usize, to: usize| {
            self.counts[bin] * f64::from(results[from] - results[to]).powi(2)
        };
        let cut = |edge: usize, bins: std::ops::Range<usize>| {
            CUTTING_WEIGHT
                * bins
                    .map(|bin| squared(bin, 2 * bin + 1, 2 * edge))
                    .sum::<f64>()
        };
        let lows: Vec<f64> = (0..if self.reach.low == bounds.low {
            1
        } else {
            BINS
        })
            .map(|edge| cut(edge, 0..edge))
            .collect();
        let highs: Vec<f64> = (0..if self.reach.high == bounds.high {
            1
        } else {
            BINS
        })
            .map(|back| cut(BINS - back, BINS - back..BINS))
            .collect();
        let rounding_per_bin = (0..BINS)
            .map(|bin| squared(bin, 2 * bin, 2 * bin + 2))
            .sum::<f64>()
            / 12.0;
        (0..=limits::VALUE_BITS)
            .map(|bits| {
                let rounding = rounding_per_bin / f64::from(1 << (2 * bits));
                let trim = |cuts: &[f64], other: usize| {
                    let error = |bins: &usize| {
                        cuts[*bins] + rounding * ((BINS - other - bins) as f64).powi(2)
                    };
                    (0..cuts.len().min(BINS - other))
                        .min_by(|a, b| error(a).total_cmp(&error(b)))
                        .unwrap_or(0)
                };
                let low = trim(&lows, trim(&highs, trim(&lows, 0)));
                Interval::new(halves[2 * low], halves[2 * (BINS - trim(&highs, low))])
            })
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reach_of(images: impl Iterator<Item = f32>) -> Interval {
        let mut moments = Moments::NONE;
        images.for_each(|value| moments.add(&[value]));
        reaches(
            &[moments],
            &[Interval::new(0.0, f32::INFINITY)],
            &Curve::argument(),
        )[0]
    }

    #[test]
    fn a_dead_channel_has_room_to_wake() {
        let reach = reach_of((0..20).map(|step| -100.0 + step as f32));
        assert!(reach.low == 0.0 && reach.high > 10.0, "{reach:?}");
    }

    #[test]
    fn a_wide_layer_gets_more_headroom_than_a_narrow_one() {
        let mut moments = Moments::NONE;
        (0..=20).for_each(|step| moments.add(&[step as f32]));
        let [narrow, wide] = [21, 2100].map(|bands| {
            let bounds = vec![Interval::ALL; bands];
            reaches(&vec![moments; bands], &bounds, &Curve::argument())[0].high
        });
        // Three deviations are 18.17, and a gap is a tenth of the distance from the mean.
        assert!((wide - narrow - 1.817 * 100f32.ln()).abs() < 0.01);
    }

    #[test]
    fn a_heavy_tail_gets_more_headroom_than_a_light_one() {
        let [light, heavy] =
            [1, 16].map(|power| reach_of((0..=20).map(|step| (step as f32 / 20.0).powi(power))));
        assert!(
            1.0 < light.high && light.high < 2.0 && heavy.high > 3.0,
            "{light:?} {heavy:?}"
        );
    }
}
