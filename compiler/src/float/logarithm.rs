//! Regressions that end in an exponential, as those of counts and costs do.

use super::{Layer, Network, Step};

/// Arguments at which a curve's logarithm must lie on a line, and how closely.
const ARGUMENTS: [f32; 7] = [-8.0, -3.0, -0.5, 0.25, 2.0, 5.0, 8.0];
const TOLERANCE: f64 = 1e-4;

impl Network {
    /// If the network has one output, which is a multiple of an exponential, makes it give that output's
    /// natural logarithm instead. It says whether it did.
    pub fn take_logarithms(&mut self) -> bool {
        let Some((slope, intercept)) = self.final_exponent() else {
            return false;
        };
        self.layers.truncate(self.layers.len() - 2);
        if let Some(Layer {
            step: Step::Clamp(linear, _),
            ..
        }) = self.layers.last_mut()
        {
            let weights = linear
                .convolutions
                .iter_mut()
                .flat_map(|convolution| &mut convolution.weights);
            for weight in weights {
                *weight *= slope;
            }
            linear.bias[0] = linear.bias[0] * slope + intercept;
        }
        true
    }

    /// The line whose exponential the last two layers are, in the one value of the layer before them.
    fn final_exponent(&self) -> Option<(f32, f32)> {
        let [.., argument, table, last] = &self.layers[..] else {
            return None;
        };
        let (Step::Table(input, curve), Step::Clamp(linear, _)) = (&table.step, &last.step) else {
            return None;
        };
        let is_chain = *input == self.layers.len() - 2 && last.step.inputs() == [input + 1];
        if !is_chain || argument.shape.size() != 1 || last.shape.size() != 1 {
            return None;
        }
        let logarithm =
            |at: f32| f64::from(linear.apply(self, last.shape, |_| [curve.at(at)])[0]).ln();
        let intercept = logarithm(0.0);
        let slope = logarithm(1.0) - intercept;
        // The plain exponential keeps its argument exactly.
        let slope = if (slope - 1.0).abs() < TOLERANCE {
            1.0
        } else {
            slope
        };
        let is_on_line =
            |&at: &f32| (logarithm(at) - intercept - slope * f64::from(at)).abs() < TOLERANCE;
        ARGUMENTS
            .iter()
            .all(is_on_line)
            .then_some((slope as f32, intercept as f32))
    }
}
