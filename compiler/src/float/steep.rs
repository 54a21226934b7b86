//! Curves such as `1/√x`, whose arguments span more than one table can resolve.
//!
//! A few ramps first take the argument to a rough logarithm, and the table then undoes just that. So
//! the network computes what it did before, and each octave gets a like share of the entries.

use rayon::prelude::*;

use super::{Convolution, Curve, Interval, Layer, Linear, Network, Step};
use onn_model::Term;

/// Each ramp ends so many times further from zero than it starts.
const RATIO: f32 = 8.0;
const MOST_RAMPS: usize = 6;
/// The first and last ramps have open ends, so so many samples say enough about the knots.
const SAMPLES: usize = 8;

impl Network {
    /// The same network with its steep tables in two steps, if it has any.
    pub fn with_steep_tables_eased(&self, samples: &[Vec<u8>]) -> Option<Self> {
        let steep: Vec<usize> = (0..self.layers.len())
            .filter(|&index| self.is_steep(index))
            .collect();
        if steep.is_empty() {
            return None;
        }
        let hulls_of = |sample: &Vec<u8>| {
            let trace = self.run(sample);
            let argument = |&index: &usize| &trace.values[self.layers[index].step.inputs()[0]];
            Vec::from_iter(steep.iter().map(|index| Interval::around(argument(index))))
        };
        let chosen = samples.par_iter().step_by(samples.len().div_ceil(SAMPLES));
        let hulls: Vec<Vec<Interval>> = chosen.map(hulls_of).collect();
        let mut network = self.clone();
        // From the last, since new layers move those after them.
        for (place, &index) in steep.iter().enumerate().rev() {
            let hull = (hulls.iter()).fold(Interval::EMPTY, |hull, own| hull.join(own[place]));
            let knots = knots(hull);
            if knots.len() > 1 {
                network.ease(index, &knots);
            }
        }
        network.prune();
        Some(network)
    }

    /// Whether it is a table that is singular at zero, in a network that has products.
    fn is_steep(&self, index: usize) -> bool {
        let Step::Table(_, curve) = &self.layers[index].step else {
            return false;
        };
        let is_singular =
            !curve.at(-1.0).is_finite() || curve.at(0.0).abs() > 1e2 * curve.at(1.0).abs();
        is_singular && self.layers.iter().any(|layer| layer.product().is_some())
    }

    /// Gives the table at `index` a new argument, which rises by 1 from each of the `knots` to the next.
    fn ease(&mut self, index: usize, knots: &[f32]) {
        let Step::Table(argument, curve) = self.layers[index].step.clone() else {
            return;
        };
        let argument = self.layers[argument - 1].clone();
        let Step::Clamp(linear, _) = &argument.step else {
            return;
        };
        let (shape, channels) = (argument.shape, argument.shape.channels);
        let layer = |linear: Linear, bounds: Interval| Layer {
            step: Step::Clamp(linear, vec![bounds; channels]),
            ..argument.clone()
        };
        let (mut added, mut logarithm) =
            (Vec::new(), Linear::new(Vec::new(), vec![0.0; shape.size()]));
        let mut inverse = Curve::from(0.0);
        for (ramp, &start) in knots.iter().enumerate() {
            let end = knots.get(ramp + 1).copied();
            let width = end.unwrap_or(RATIO * start) - start;
            let bounds = Interval::new(start, end.unwrap_or(f32::INFINITY));
            added.push(layer(linear.clone(), bounds));
            logarithm.convolutions.push(Convolution {
                term: Term {
                    groups: channels,
                    ..Term::dense(index + added.len(), 0..channels, channels)
                },
                weights: vec![1.0 / width; channels],
            });
            (logarithm.bias.iter_mut()).for_each(|bias| *bias -= start / width);
            let climbed = (Curve::argument() - ramp as f32).max(0.0);
            inverse = inverse
                + if end.is_some() {
                    climbed.min(1.0)
                } else {
                    climbed
                } * width;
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
        // The curve is kept off its pole, far below any argument that was seen.
        let inverse = inverse.max(knots[1] / RATIO.powi(3));
        self.layers[index].step = Step::Table(index + count, curve.of(&inverse));
        self.layers.splice(index..index, added);
    }
}

/// Where each ramp starts, for arguments in this `hull`. The first starts at zero.
fn knots(hull: Interval) -> Vec<f32> {
    let least = hull.low.max(hull.high / RATIO.powi(MOST_RAMPS as i32));
    let ratio = hull.high / least;
    if !(ratio.is_finite() && least > 0.0) {
        return Vec::new();
    }
    let ramps = ratio.log(RATIO).ceil().max(1.0) as i32;
    let later = (1..ramps).map(|ramp| least * ratio.powf(ramp as f32 / ramps as f32));
    [0.0].into_iter().chain(later).collect()
}
