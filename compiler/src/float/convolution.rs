//! One term of a linear stage in floating point, forwards and transposed.

use std::borrow::Cow;
use std::ops::Range;

use ndarray::s;
use onn_model::{Pool, Shape, Term, matrix};

/// A term with real weights.
#[derive(Clone)]
pub struct Convolution {
    pub term: Term,
    pub weights: Vec<f32>,
}

impl Convolution {
    /// Each of the first `channels` of a tensor, times one `weight`.
    pub fn scaling(input: usize, channels: usize, weight: f32) -> Self {
        Self {
            term: Term {
                groups: channels,
                ..Term::dense(input, 0..channels, channels)
            },
            weights: vec![weight; channels],
        }
    }

    /// The values that the kernel slides over.
    pub fn source<'a>(&self, input: Shape, values: &'a [f32]) -> Cow<'a, [f32]> {
        let chosen = &values[planes(&self.term.channels, input)];
        self.term
            .pool
            .as_ref()
            .map_or(chosen.into(), |pool| pooled(pool, input, chosen).into())
    }

    /// Adds the result to `totals`.
    pub fn add_to(&self, input: Shape, values: &[f32], output: Shape, totals: &mut [f32]) {
        if self.term.is_look_up {
            let entries = self.term.entries(input, values, |value| value as u8);
            let totals = &mut totals[planes(&self.term.outputs, output)];
            return self.term.add_entries(&self.weights, &entries, totals);
        }
        let source = self.source(input, values);
        let shape = self.term.source_shape(input);
        let totals = totals[planes(&self.term.outputs, output)]
            .chunks_mut(self.term.group_outputs() * output.area());
        let sources = source.chunks(self.term.group_inputs() * shape.area());
        for ((kernel, source), totals) in self.kernels().zip(sources).zip(totals) {
            self.term
                .convolve_group(kernel, shape, source, output, totals);
        }
    }

    /// Adds to the gradient of the input what follows from the gradient of the output.
    pub fn propagate(&self, output: Shape, gradient: &[f32], input: Shape, totals: &mut [f32]) {
        let shape = self.term.source_shape(input);
        let mut source = vec![0.0; shape.size()];
        let gradients = gradient[planes(&self.term.outputs, output)]
            .chunks(self.term.group_outputs() * output.area());
        let sources = source.chunks_mut(self.term.group_inputs() * shape.area());
        for ((kernel, gradient), source) in self.kernels().zip(gradients).zip(sources) {
            let kernel = matrix::view(kernel, self.term.fan_in());
            let gradient = matrix::view(gradient, output.area());
            for rows in Term::tiles(output) {
                let places = rows.start * output.width..rows.end * output.width;
                let tile = gradient.slice(s![.., places]);
                let mut unrolled = vec![0.0; kernel.ncols() * tile.ncols()];
                if tile.ncols() == 1 {
                    // The same product, transposed so that it reads the weights in order.
                    matrix::multiply_add(tile.t(), kernel, &mut unrolled, kernel.ncols());
                } else {
                    matrix::multiply_add(kernel.t(), tile, &mut unrolled, tile.ncols());
                }
                self.term
                    .for_each_run(shape, output.width, rows, |run, first| {
                        let targets = source[first..]
                            .iter_mut()
                            .step_by(self.term.window.columns.stride);
                        targets
                            .zip(&unrolled[run])
                            .for_each(|(total, value)| *total += value);
                    });
            }
        }
        let totals = &mut totals[planes(&self.term.channels, input)];
        match &self.term.pool {
            Some(pool) => pool.for_each_tap(input, shape.channels, |to, from, factor| {
                totals[from] += f32::from(factor) * source[to]
            }),
            None => super::add_scaled(totals, 1.0, &source),
        }
    }

    /// The weights of each group.
    fn kernels(&self) -> impl Iterator<Item = &[f32]> {
        self.weights
            .chunks(self.term.group_outputs() * self.term.fan_in())
    }

    /// Whether any output channel has weights on more than one input channel.
    pub fn mixes_channels(&self) -> bool {
        let is_read = |taps: &&[f32]| taps.iter().any(|&weight| weight != 0.0);
        self.rows().any(|(.., weights)| {
            weights
                .chunks(self.term.window.taps())
                .filter(is_read)
                .count()
                > 1
        })
    }

    /// For each output channel: its index, the first input channel that it reads, and its weights.
    pub fn rows(&self) -> impl Iterator<Item = (usize, usize, &[f32])> {
        let term = &self.term;
        self.weights
            .chunks(term.fan_in())
            .enumerate()
            .map(|(row, weights)| {
                (
                    term.outputs.start + row,
                    term.channels.start + row / term.group_outputs() * term.group_inputs(),
                    weights,
                )
            })
    }
}

/// Pools whole channels of `input`'s height and width.
pub fn pooled(pool: &Pool, input: Shape, values: &[f32]) -> Vec<f32> {
    let channels = values.len() / input.area();
    let mut totals = vec![0.0; channels * pool.shape(input).area()];
    pool.for_each_tap(input, channels, |to, from, factor| {
        totals[to] += f32::from(factor) * values[from]
    });
    totals
}

/// The most that a pool can multiply a value by, as a plan's widths reckon it.
pub fn pool_gain(pool: &Pool) -> f32 {
    pool.gain() as f32
}

fn planes(channels: &Range<usize>, shape: Shape) -> Range<usize> {
    channels.start * shape.area()..channels.end * shape.area()
}

#[cfg(test)]
mod tests {
    use onn_model::{Axis, Window};

    use super::*;
    use crate::float::dot;

    #[test]
    fn propagating_is_the_transpose() {
        let waves = |count: usize, rate: f32| {
            (0..count)
                .map(|at| ((at * at) as f32 * rate).sin())
                .collect::<Vec<_>>()
        };
        let axis = Axis {
            size: 3,
            stride: 2,
            dilation: 2,
            padding: 2,
        };
        let pool = Pool {
            window: Window::dense(2, 2),
            row_factors: vec![1, 1, 1, 1, 2],
            column_factors: vec![1; 6],
        };
        for (pool, groups, output) in [
            (None, 2, Shape::new(5, 3, 4)),
            (Some(pool), 1, Shape::new(5, 3, 3)),
            (None, 4, Shape::new(5, 1, 1)),
        ] {
            let term = Term {
                input: 0,
                channels: 1..5,
                pool,
                window: Window {
                    rows: axis,
                    columns: axis,
                },
                groups,
                outputs: 1..5,
                is_look_up: false,
            };
            let input = Shape::new(6, 5, 7);
            let convolution = Convolution {
                weights: waves(term.weights(), 0.7),
                term,
            };
            let x = waves(input.size(), 1.3);
            let y = waves(output.size(), 2.9);
            let mut forwards = vec![0.0; y.len()];
            let mut backwards = vec![0.0; x.len()];
            convolution.add_to(input, &x, output, &mut forwards);
            convolution.propagate(output, &y, input, &mut backwards);
            assert!(dot(&forwards, &forwards) > 0.1);
            assert!((dot(&forwards, &y) - dot(&backwards, &x)).abs() < 1e-3);
        }
    }
}
