//! Rounds weights so that their errors cancel on inputs like the calibration images.
//!
//! With the inputs' covariance factored as L·D·Lᵀ, weight errors e add a variance of
//! Σ D_k·(e_k + Σ_{j>k} L_jk·e_j)². Rounding from the last weight to the first, each to the value
//! that makes its bracket least, is the method known as GPTQ or LDLQ. Only blocks of neighbouring
//! weights are treated together, which keeps it quick.

use onn_model::{Shape, matrix};
use rayon::prelude::*;

use crate::float::{Convolution, add_scaled, dot};

/// The most weights in a block.
const BLOCK: usize = 576;
/// The most covariances for one convolution.
const ENTRIES: usize = 1 << 23;
/// About so many positions of each image are sampled.
const POSITIONS: usize = 64;
/// Every input is taken to vary by at least this share of its range, whatever calibration showed.
const LEAST_DEVIATION: f32 = 0.02;

/// The covariance of one convolution's inputs, by group and block.
pub struct Covariance {
    block: usize,
    blocks: Vec<Vec<f32>>,
    samples: usize,
}

/// A factored [`Covariance`]: each block holds L below its diagonal.
pub struct Rounder {
    factors: Covariance,
    /// For each channel that is read, the sum of D over its taps.
    pub variances: Vec<f32>,
}

impl Covariance {
    pub fn new(convolution: &Convolution) -> Self {
        let fan_in = convolution.term.fan_in();
        let groups = convolution.term.groups;
        let block = fan_in.div_ceil(fan_in.div_ceil((ENTRIES / (fan_in * groups)).clamp(1, BLOCK)));
        // A look-up reads one weight at a time, so no errors can cancel.
        let groups = if convolution.term.is_look_up {
            0
        } else {
            groups
        };
        let sizes = (0..groups).flat_map(|_| {
            (0..fan_in)
                .step_by(block)
                .map(|first| block.min(fan_in - first))
        });
        Self {
            block,
            blocks: sizes.map(|size| vec![0.0; size * size]).collect(),
            samples: 0,
        }
    }

    /// Samples the `centred` input of the image with this `number`.
    pub fn add(
        &mut self,
        convolution: &Convolution,
        input: Shape,
        centred: &[f32],
        output: Shape,
        number: usize,
    ) {
        let term = &convolution.term;
        if term.is_look_up {
            return;
        }
        let source = convolution.source(input, centred);
        let shape = term.source_shape(input);
        let count = POSITIONS.div_ceil(output.width).min(output.height);
        // A large prime scatters the first row over the plane.
        let rows =
            (0..count).map(|index| (number * 7919 + index * output.height / count) % output.height);
        let columns = count * output.width;
        let mut unrolled = Vec::new();
        let mut blocks = self.blocks.iter_mut();
        for source in source.chunks(term.group_inputs() * shape.area()) {
            term.unroll(shape, source, output.width, rows.clone(), &mut unrolled);
            for (inputs, block) in unrolled.chunks(self.block * columns).zip(&mut blocks) {
                let inputs = matrix::view(inputs, columns);
                matrix::multiply_add(inputs, inputs.t(), block, inputs.nrows());
            }
        }
        self.samples += columns;
    }

    /// `widths` are those of the ranges of the input's channels.
    pub fn factor(mut self, convolution: &Convolution, widths: &[f32]) -> Rounder {
        let term = &convolution.term;
        if term.is_look_up {
            return Rounder {
                factors: self,
                variances: Vec::new(),
            };
        }
        let taps = term.window.taps();
        let pooled = term.pool.as_ref().map_or(1, |pool| pool.window.taps());
        // The fewer samples there are for each weight, the less their correlations are believed.
        let damping = 1.01 + 0.1 * self.block as f32 / self.samples as f32;
        let mut variances = vec![0.0; term.channels.len()];
        let mut channels =
            (0..variances.len()).flat_map(|channel| std::iter::repeat_n(channel, taps));
        for block in &mut self.blocks {
            let size = block.len().isqrt();
            block
                .iter_mut()
                .for_each(|entry| *entry /= self.samples as f32);
            let mut pivots: Vec<f32> = Vec::with_capacity(size);
            for (row, channel) in (0..size).zip(&mut channels) {
                let (done, rest) = block.split_at_mut(row * size);
                // First L·D for this row, then L.
                for column in 0..row {
                    rest[column] -= dot(&rest[..column], &done[column * size..][..column]);
                }
                let floor = ((LEAST_DEVIATION * widths[term.channels.start + channel]).powi(2)
                    * pooled as f32)
                    .max(1e-30);
                let explained: f32 = rest
                    .iter()
                    .zip(&pivots)
                    .map(|(entry, pivot)| entry * (entry / pivot))
                    .sum();
                rest.iter_mut()
                    .zip(&pivots)
                    .for_each(|(entry, pivot)| *entry /= pivot);
                pivots.push((rest[row] * damping - explained).max(0.0) + floor);
                variances[channel] += pivots[row];
            }
        }
        Rounder {
            factors: self,
            variances,
        }
    }
}

impl Rounder {
    /// Whole-number weights, given the real size of one unit of each input and each output channel.
    pub fn round(
        &self,
        convolution: &Convolution,
        input_units: &[f32],
        output_units: &[f32],
    ) -> Vec<f32> {
        let (term, Covariance { block, blocks, .. }) = (&convolution.term, &self.factors);
        if term.is_look_up {
            let rows = convolution.rows().flat_map(|(output, _, weights)| {
                weights
                    .iter()
                    .map(move |weight| (weight / output_units[output]).round_ties_even())
            });
            return rows.collect();
        }
        let taps = term.window.taps();
        let group_blocks = blocks.len() / term.groups;
        let mut rounded = vec![0.0; convolution.weights.len()];
        let rows: Vec<_> = convolution.rows().collect();
        rounded.par_chunks_mut(term.fan_in()).zip(rows).for_each(
            |(rounded, (output, first, weights))| {
                let factors =
                    &blocks[(output - term.outputs.start) / term.group_outputs() * group_blocks..];
                for (index, ((rounded, weights), factor)) in rounded
                    .chunks_mut(*block)
                    .zip(weights.chunks(*block))
                    .zip(factors)
                    .enumerate()
                {
                    // Until its turn, a weight's place gathers the correction that it is to carry.
                    for at in (0..weights.len()).rev() {
                        let unit =
                            output_units[output] / input_units[first + (index * block + at) / taps];
                        rounded[at] = ((weights[at] + rounded[at]) / unit).round_ties_even();
                        let error = weights[at] - rounded[at] * unit;
                        add_scaled(&mut rounded[..at], error, &factor[at * weights.len()..]);
                    }
                }
            },
        );
        rounded
    }
}
