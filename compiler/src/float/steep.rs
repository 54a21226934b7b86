//! Curves such as `1/√x`, whose arguments span more than one table can resolve.
//!
//! A few ramps first take the argument to a rough logarithm, and the table then undoes just that. So
//! the network computes what it did before, and small arguments get their share of the entries.

use rayon::prelude::*;

use super::{Convolution, Curve, Interval, Layer, Linear, Network, Step};

/// Each ramp ends at most so many times further from zero than it starts.
const RAMP_RATIO: f32 = 8.0;
const MOST_RAMPS: i32 = 6;
/// So many of them may be spent on samples fainter than those of calibration.
const FAINT_RAMPS: i32 = 4;
/// A heavy network is run on so many samples, and any other on all.
const HEAVY_SAMPLES: usize = 32;
/// Of each sample's arguments, so many are kept beside the least and the greatest.
const KEPT_ARGUMENTS: usize = 1024;
/// A curve is level from so many times below the least argument that was seen, to keep it off its pole.
const FLOOR_RATIO: f32 = 8.0;
/// A curve that is so many times larger at 0 than at 1 counts as having a pole there.
const POLE_RATIO: f32 = 1e2;
/// A ramp in which no argument was seen counts as having this share of them.
const LEAST_SHARE: f32 = 0.004;

/// From `start`, it rises by `rise` over `width`. The last runs on.
struct Ramp {
    start: f32,
    width: f32,
    rise: f32,
}

impl Network {
    /// The same network with its steep tables in two steps, if it has any.
    pub fn with_steep_tables_eased(&self, samples: &[Vec<u8>]) -> Option<Self> {
        let steep = self.steep_tables();
        if steep.is_empty() {
            return None;
        }
        let arguments = self.arguments(&steep, samples);
        let mut network = self.clone();
        // From the last, since new layers move those after them.
        for (&index, seen) in steep.iter().zip(arguments).rev() {
            if let Some(ramps) = ramps(&seen) {
                network.ease(index, &ramps);
            }
        }
        network.prune();
        Some(network)
    }

    /// Whether some `others` take the argument of a steep table to where the `usual` samples would
    /// leave it level, as a faint image does to a norm that has no bias before it. It does not count
    /// if any argument falls past all ramps, as when a ReLU leaves a norm nothing to scale up.
    pub fn is_fainter(&self, others: &[Vec<u8>], usual: &[Vec<u8>]) -> bool {
        let steep = self.steep_tables();
        if steep.is_empty() {
            return false;
        }
        let least = |samples| {
            let arguments = self.arguments(&steep, samples).into_iter();
            arguments.map(|seen| Interval::around(&seen).low)
        };
        let falls = least(usual)
            .zip(least(others))
            .map(|(usual, other)| usual / other);
        let fall = falls.fold(1.0, f32::max);
        FLOOR_RATIO < fall && fall < RAMP_RATIO.powi(FAINT_RAMPS)
    }

    fn steep_tables(&self) -> Vec<usize> {
        (0..self.layers.len())
            .filter(|&index| self.is_steep(index))
            .collect()
    }

    /// For each of the `steep` tables, some of its arguments on the `samples`, with the extremes.
    fn arguments(&self, steep: &[usize], samples: &[Vec<u8>]) -> Vec<Vec<f32>> {
        let arguments_of = |sample: &Vec<u8>| {
            let values = self.run(sample).values;
            let argument = |&index: &usize| {
                let all = &values[self.layers[index].step.inputs()[0]];
                let Interval { low, high } = Interval::around(all);
                let some = all
                    .iter()
                    .copied()
                    .step_by(all.len().div_ceil(KEPT_ARGUMENTS));
                Vec::from_iter(some.chain([low, high]))
            };
            Vec::from_iter(steep.iter().map(argument))
        };
        let stride = if self.is_heavy() {
            samples.len().div_ceil(HEAVY_SAMPLES)
        } else {
            1
        };
        let chosen = samples.par_iter().step_by(stride);
        let arguments: Vec<Vec<Vec<f32>>> = chosen.map(arguments_of).collect();
        let of_table = |place: usize| arguments.iter().flat_map(move |own| &own[place]).copied();
        (0..steep.len())
            .map(|place| of_table(place).collect())
            .collect()
    }

    /// Whether it is a table that is singular at zero or falls as a power, in a network that has products.
    fn is_steep(&self, index: usize) -> bool {
        let Step::Table(_, curve) = &self.layers[index].step else {
            return false;
        };
        let at_minus_one = curve.at(-1.0);
        let is_singular =
            !at_minus_one.is_finite() || curve.at(0.0).abs() > POLE_RATIO * curve.at(1.0).abs();
        // A power falls by one ratio over each step of a geometric series.
        let [near, middle, far] = [4.0, 32.0, 256.0].map(|argument| curve.at(argument));
        let is_power = (near * far / (middle * middle) - 1.0).abs() < 0.01;
        let falls = near / middle > 2.0 && is_power;
        let is_of_positives = at_minus_one.is_nan() || at_minus_one == curve.at(0.0) || falls;
        (is_singular || falls) && is_of_positives && self.has_products()
    }

    /// Gives the table at `index` a new argument, which is the sum of the `ramps`.
    fn ease(&mut self, index: usize, ramps: &[Ramp]) {
        let Step::Table(argument, curve) = self.layers[index].step.clone() else {
            return;
        };
        if let [only] = ramps {
            let floored = curve.of(&Curve::argument().max(only.start));
            self.layers[index].step = Step::Table(argument, floored);
            return;
        }
        let argument = self.layers[argument - 1].clone();
        let Step::Clamp(linear, _) = &argument.step else {
            return;
        };
        let channels = argument.shape.channels;
        let layer = |linear: Linear, bounds: Interval| Layer {
            step: Step::Clamp(linear, vec![bounds; channels]),
            ..argument.clone()
        };
        let mut added = Vec::new();
        let mut logarithm = Linear::new(Vec::new(), vec![0.0; argument.shape.size()]);
        let mut inverse = Curve::from(ramps[0].start);
        let mut height = 0.0;
        for (number, &Ramp { start, width, rise }) in (1..).zip(ramps) {
            let open = if number == ramps.len() {
                f32::INFINITY
            } else {
                0.0
            };
            added.push(layer(
                linear.clone(),
                Interval::new(start, start + width + open),
            ));
            logarithm.convolutions.push(Convolution::scaling(
                index + number,
                channels,
                rise / width,
            ));
            for bias in &mut logarithm.bias {
                *bias -= start * rise / width;
            }
            let climbed = (Curve::argument() - height).max(0.0).min(rise + open);
            inverse = inverse + climbed * (width / rise);
            height += rise;
        }
        added.push(layer(logarithm, Interval::ALL));
        let count = added.len();
        self.redirect(|tensor| {
            if tensor > index {
                tensor + count
            } else {
                tensor
            }
        });
        self.layers[index].step = Step::Table(index + count, curve.of(&inverse));
        self.layers.splice(index..index, added);
    }
}

/// Those for arguments like the `seen`, unless these are not all positive or zero.
fn ramps(seen: &[f32]) -> Option<Vec<Ramp>> {
    let hull = Interval::around(seen);
    let least = hull.low.max(hull.high / RAMP_RATIO.powi(MOST_RAMPS));
    let ratio = Some(hull.high / least).filter(|ratio| ratio.is_finite() && hull.low >= 0.0)?;
    let count = ratio.log(RAMP_RATIO).ceil().max(1.0) as i32;
    let knot = |number: i32| match number {
        0 => least / FLOOR_RATIO,
        _ => least * ratio.powf(number as f32 / count as f32),
    };
    let ramp = |number: i32| {
        let start = knot(number);
        let end = knot(number + 1);
        let inside = seen
            .iter()
            .filter(|argument| (start..=end).contains(argument))
            .count();
        // Squared errors are least when entries are as dense as the cube root of the arguments.
        let rise = (inside as f32 / seen.len() as f32).max(LEAST_SHARE).cbrt();
        Ramp {
            start,
            width: end - start,
            rise,
        }
    };
    Some((0..count).map(ramp).collect())
}
