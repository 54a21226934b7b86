//! One term of a linear stage in floating point, forwards and transposed.

use std::borrow::Cow;
use std::ops::Range;

use onn_model::{Axis, Pool, Shape, Term};

use super::matrix::Matrix;

/// About so many output positions are unrolled at a time.
const TILE: usize = 512;

/// A term with real weights.
#[derive(Clone)]
pub struct Convolution {
    pub term: Term,
    pub weights: Vec<f32>,
}

impl Convolution {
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
        let (source, shape) = (self.source(input, values), self.term.source_shape(input));
        let totals = totals[planes(&self.term.outputs, output)]
            .chunks_mut(self.term.group_outputs() * output.area());
        let sources = source.chunks(self.term.group_inputs() * shape.area());
        let mut unrolled = Vec::new();
        for ((kernel, source), totals) in self.kernels().zip(sources).zip(totals) {
            for rows in tiles(output) {
                self.unroll(shape, source, output.width, rows.clone(), &mut unrolled);
                let columns = Matrix::new(&unrolled, rows.len() * output.width);
                kernel.multiply_add(
                    columns,
                    &mut totals[rows.start * output.width..],
                    output.area(),
                );
            }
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
            for rows in tiles(output) {
                let places = rows.start * output.width..rows.end * output.width;
                let tile: Vec<f32> = gradient
                    .chunks(output.area())
                    .flat_map(|plane| &plane[places.clone()])
                    .copied()
                    .collect();
                let mut unrolled = vec![0.0; self.term.fan_in() * places.len()];
                if places.len() == 1 {
                    Matrix::new(&tile, tile.len()).multiply_add(
                        kernel,
                        &mut unrolled,
                        self.term.fan_in(),
                    );
                } else {
                    kernel.transposed().multiply_add(
                        Matrix::new(&tile, places.len()),
                        &mut unrolled,
                        places.len(),
                    );
                }
                self.runs(shape, output.width, rows, |run, first| {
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
            Some(pool) => pool_taps(pool, input, shape.channels, |to, from, factor| {
                totals[from] += factor * source[to]
            }),
            None => super::add_scaled(totals, 1.0, &source),
        }
    }

    /// Lays out one group's `source` with a row for each weight and a column for each position of
    /// the output's `rows`.
    pub fn unroll(
        &self,
        shape: Shape,
        source: &[f32],
        width: usize,
        rows: impl ExactSizeIterator<Item = usize> + Clone,
        unrolled: &mut Vec<f32>,
    ) {
        unrolled.clear();
        unrolled.resize(self.term.fan_in() * rows.len() * width, 0.0);
        self.runs(shape, width, rows, |run, first| {
            match self.term.window.columns.stride {
                1 => unrolled[run.clone()].copy_from_slice(&source[first..][..run.len()]),
                stride => (0..)
                    .zip(&mut unrolled[run])
                    .for_each(|(step, value)| *value = source[first + step * stride]),
            }
        });
    }

    /// Visits each run of the unrolled matrix that is not padding, with its first index in the source.
    fn runs(
        &self,
        shape: Shape,
        width: usize,
        rows: impl Iterator<Item = usize> + Clone,
        mut visit: impl FnMut(Range<usize>, usize),
    ) {
        let window = self.term.window;
        let spans: Vec<_> = (0..window.columns.size)
            .map(|tap| span(window.columns, tap, width, shape.width))
            .collect();
        let mut start = 0;
        for channel in 0..self.term.group_inputs() {
            for row_tap in 0..window.rows.size {
                for span in &spans {
                    for y in rows.clone() {
                        if let (Some(row), Some((places, column))) =
                            (window.rows.source(y, row_tap, shape.height), span)
                        {
                            visit(
                                start + places.start..start + places.end,
                                (channel * shape.height + row) * shape.width + column,
                            );
                        }
                        start += width;
                    }
                }
            }
        }
    }

    fn kernels(&self) -> impl Iterator<Item = Matrix<'_>> {
        let fan_in = self.term.fan_in();
        self.weights
            .chunks(self.term.group_outputs() * fan_in)
            .map(move |kernel| Matrix::new(kernel, fan_in))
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
    pool_taps(pool, input, channels, |to, from, factor| {
        totals[to] += factor * values[from]
    });
    totals
}

/// The most that a pool can multiply a value by, as a plan's widths reckon it.
pub fn pool_gain(pool: &Pool) -> f32 {
    pool.gain() as f32
}

/// Visits each tap of a pool with its index in the result, its index in the input and its factor.
fn pool_taps(pool: &Pool, input: Shape, channels: usize, mut visit: impl FnMut(usize, usize, f32)) {
    let (rows, columns) = (pool.window.rows, pool.window.columns);
    let mut to = 0;
    for channel in 0..channels {
        for (y, &row_factor) in pool.row_factors.iter().enumerate() {
            for (x, &column_factor) in pool.column_factors.iter().enumerate() {
                let factor = f32::from(row_factor) * f32::from(column_factor);
                for row in (0..rows.size).filter_map(|tap| rows.source(y, tap, input.height)) {
                    for column in
                        (0..columns.size).filter_map(|tap| columns.source(x, tap, input.width))
                    {
                        visit(
                            to,
                            (channel * input.height + row) * input.width + column,
                            factor,
                        );
                    }
                }
                to += 1;
            }
        }
    }
}

/// The outputs whose `tap` lies within the input, and the position that the first of them reads.
fn span(axis: Axis, tap: usize, length: usize, extent: usize) -> Option<(Range<usize>, usize)> {
    let mut inside =
        (0..length).filter_map(|output| Some((output, axis.source(output, tap, extent)?)));
    let (first, position) = inside.next()?;
    Some((
        first..inside.next_back().map_or(first, |(last, _)| last) + 1,
        position,
    ))
}

fn planes(channels: &Range<usize>, shape: Shape) -> Range<usize> {
    channels.start * shape.area()..channels.end * shape.area()
}

fn tiles(output: Shape) -> impl Iterator<Item = Range<usize>> {
    let rows = TILE.div_ceil(output.width);
    (0..output.height)
        .step_by(rows)
        .map(move |first| first..output.height.min(first + rows))
}

#[cfg(test)]
mod tests {
    use onn_model::Window;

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
            };
            let (input, convolution) = (
                Shape::new(6, 5, 7),
                Convolution {
                    weights: waves(term.weights(), 0.7),
                    term,
                },
            );
            let (x, y) = (waves(input.size(), 1.3), waves(output.size(), 2.9));
            let (mut forwards, mut backwards) = (vec![0.0; y.len()], vec![0.0; x.len()]);
            convolution.add_to(input, &x, output, &mut forwards);
            convolution.propagate(output, &y, input, &mut backwards);
            assert!(dot(&forwards, &forwards) > 0.1);
            assert!((dot(&forwards, &y) - dot(&backwards, &x)).abs() < 1e-3);
        }
    }
}
