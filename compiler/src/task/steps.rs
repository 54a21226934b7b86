//! The steps in which a regression's values are counted.

use onn_model::Scale;

use super::rivalry::moments;
use crate::float::{Network, Step};

/// A step is about this share of its output's standard deviation.
const STEP: f64 = 0.01;
/// An output that varies by less than this share of itself shows only the rounding of an `f32`.
const CONSTANT: f64 = 1e-6;

/// `unscaled`, each with the step and offset that suit its column of the finite `outputs`.
pub fn scales(unscaled: &[Scale], outputs: &[Vec<f32>]) -> Vec<Scale> {
    let fitted = |(index, scale): (usize, &Scale)| {
        let (mean, variance) = moments(outputs.iter().map(|row| row[index]));
        let step = round_step(STEP * spread(mean, variance.sqrt()));
        Scale {
            // A client is told the middle of a step, which this makes a multiple of the step.
            offset: step * ((mean / step).round() - 0.5),
            step,
            unit: scale.unit.clone(),
        }
    };
    unscaled.iter().enumerate().map(fitted).collect()
}

/// Changes a `network` that gives values into one whose logits count their steps.
pub fn count_in_steps(network: &mut Network, scales: &[Scale]) {
    let Some(Step::Clamp(last, _)) = network.layers.last_mut().map(|layer| &mut layer.step) else {
        unreachable!("a network ends in an unbounded clamp");
    };
    for (bias, scale) in last.bias.iter_mut().zip(scales) {
        *bias = ((f64::from(*bias) - scale.offset) / scale.step) as f32;
    }
    for convolution in &mut last.convolutions {
        let rows = convolution.weights.chunks_mut(convolution.term.fan_in());
        for (row, scale) in rows.zip(&scales[convolution.term.outputs.clone()]) {
            for weight in row {
                *weight = (f64::from(*weight) / scale.step) as f32;
            }
        }
    }
}

/// The standard `deviation`, or for a constant output one that keeps three of its digits.
fn spread(mean: f64, deviation: f64) -> f64 {
    if deviation > CONSTANT * mean.abs() {
        deviation
    } else if mean == 0.0 {
        1.0
    } else {
        mean.abs() / 10.0
    }
}

/// The 1, 2 or 5 × 10^n whose ratio to `wanted` is nearest to one, within what a plan allows.
pub fn round_step(wanted: f64) -> f64 {
    let wanted = wanted.clamp(1e-28, 1e28);
    let exponent = wanted.log10().floor();
    // Parsing gives the float nearest to the decimal, which a product with 10^n may miss.
    let steps = [1, 2, 5, 10].map(|digits| format!("{digits}e{exponent}").parse::<f64>());
    let distance = |step: &f64| (step / wanted).ln().abs();
    steps
        .into_iter()
        .flatten()
        .min_by(|one, other| distance(one).total_cmp(&distance(other)))
        .unwrap_or(wanted)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_are_round_and_their_middles_are_multiples() {
        let unscaled = [Scale {
            offset: 0.0,
            step: 1.0,
            unit: String::new(),
        }];
        for ([low, high], step, middle) in [
            ([86.0, 168.0], 0.5, 127.0),
            ([-0.3, 0.1], 0.002, -0.1),
            ([0.0, 1600.0], 10.0, 800.0),
            ([36.6, 36.6], 0.05, 36.6),
            ([0.0, 0.0], 0.01, 0.0),
        ] {
            let scale = &scales(&unscaled, &[vec![low], vec![high]])[0];
            assert_eq!((scale.step, scale.value(0.5)), (step, middle));
        }
    }
}
