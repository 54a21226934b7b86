//! How widely a regression's values vary, which is what their errors are measured against.

use crate::task::moments;

/// The mean absolute error that a value may have, as a share of its standard deviation.
pub const VALUE_TOLERANCE: f64 = 0.01;
/// An output that varies by fewer steps than this is constant.
const CONSTANT_STEPS: f64 = 0.01;

/// The standard deviation of each output, in steps.
#[derive(Clone)]
pub struct Spreads(Vec<f64>);

impl Spreads {
    /// From the float `logits` of at least one image.
    pub fn new(logits: &[&[f32]]) -> Self {
        let spread = |output: usize| {
            let (_, variance) = moments(logits.iter().map(|logits| logits[output]));
            if variance.sqrt() < CONSTANT_STEPS {
                // That lets a constant be off by a step.
                VALUE_TOLERANCE.recip()
            } else {
                variance.sqrt()
            }
        };
        Self((0..logits[0].len()).map(spread).collect())
    }

    pub fn least(&self) -> f64 {
        self.0.iter().copied().fold(f64::INFINITY, f64::min)
    }

    /// The absolute error of each of one image's values, as a share of its spread.
    pub fn errors(&self, expected: &[f32], found: &[f32]) -> Vec<f64> {
        let pairs = expected.iter().zip(found).zip(&self.0);
        pairs
            .map(|((expected, found), spread)| f64::from(expected - found).abs() / spread)
            .collect()
    }

    /// The mean of those errors over some images, for the output where it is largest.
    pub fn worst_mean_error(&self, expected: &[Vec<f32>], found: &[Vec<f32>]) -> f64 {
        let mut totals = vec![0.0; self.0.len()];
        for (expected, found) in expected.iter().zip(found) {
            for (total, error) in totals.iter_mut().zip(self.errors(expected, found)) {
                *total += error;
            }
        }
        totals.into_iter().fold(0.0, f64::max) / found.len() as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_output_is_measured_against_its_own_spread() {
        let expected = [vec![-50.0, 0.0, 7.0], vec![50.0, 400.0, 7.0]];
        let spreads = Spreads::new(&[&expected[0], &expected[1]]);
        let found = [vec![-49.0, 2.0, 7.5], vec![50.5, 402.0, 7.5]];
        assert_eq!(spreads.errors(&expected[0], &found[0]), [0.02, 0.01, 0.005]);
        assert_eq!(spreads.worst_mean_error(&expected, &found), 0.015);
    }
}
